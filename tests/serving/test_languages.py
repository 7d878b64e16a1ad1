"""What a client's language code means."""

import pytest
from starlette.exceptions import HTTPException

from nmt.serving.languages import find_language, language_name


def test_a_code_may_differ_by_region_but_not_by_script():
    served = ["pt", "pt-BR", "zh", "src", "en-GB"]
    asked = ["pb", "pt-br", "pt-PT", "zh-Hans", "SRC", "en"]
    assert [find_language(code, served) for code in asked] == ["pt-BR", "pt-BR", "pt", "zh", "src", "en-GB"]
    assert language_name("src") == "src"
    with pytest.raises(HTTPException, match="zt is not supported"):
        find_language("zt", served)

"""The page at `/`."""

import secrets
from typing import Any

from nmt.display.page import asset, whole_page
from nmt.serving.limits import MAX_CHARACTERS
from nmt.serving.models import ServedModel, by_direction


def page_setup(models: list[ServedModel], has_key: bool) -> dict[str, Any]:
    """Returns what the page must know of the server. By `instance`, an open page sees that it was restarted."""
    pairs = [
        {
            "source": source,
            "target": target,
            "attends": any(model.translator.has_attention for model in members),
            "demo": any(model.is_demo for model in members),
        }
        for (source, target), members in by_direction(models).items()
    ]
    return {"instance": secrets.token_hex(8), "pairs": pairs, "needsKey": has_key, "maxCharacters": MAX_CHARACTERS}


def render_page(setup: dict[str, Any]) -> str:
    form, script = asset("nmt.serving", "page.html"), asset("nmt.serving", "page.js")
    return whole_page("Translate with nmt", [form], script, setup, is_served=True)

"""Tells what a column holds from its cells alone."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, TypeVar

from nmt.corpora.formats.labels import is_known
from nmt.support.languages import canonical

T = TypeVar("T")
Cells = Sequence[str]
Kind = Literal["text", "language", "data"]

NUMBER = re.compile(r"[-+(]?[\d.,]*\d[-+\d.,:/ eETZ)]*(%|[AP]M)?|true|false|nan|null|none|n/a|-", re.IGNORECASE)
_SENTENCE_END = re.compile(r"""[.!?…。！？؟।۔]["'”“’»«)」]*$""")
_LINK = re.compile(r"(\w+://|www\.)\S+( \w+://\S+)*|[^\s@]+@[^\s@]+\.\w+")
_KEY = re.compile(r"(?=.*(\d|\w[_./:]\w))[!-~]*[^\s.!?]|[0-9a-f]{8,}")
_ATTRIBUTION = re.compile(r".*(\bCC[- ]?(BY|0)|tatoeba\.org).*|tatoeba|(attribution\b|©).*", re.IGNORECASE)


def filled(cells: Iterable[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def values_of(rows: Iterable[Cells], place: int) -> list[str]:
    """Returns the cells of one column that are not blank, cut to a length that is quick to judge."""
    return [cell[:300] for cells in rows if place < len(cells) and (cell := cells[place].strip())]


def mostly(test: Callable[[T], object], values: Sequence[T]) -> bool:
    return sum(1 for value in values if test(value)) >= 0.8 * len(values) > 0


def narrowed(items: list[T], test: Callable[[T], object]) -> list[T]:
    """Returns the items that pass the test, or all items if fewer than two pass."""
    passed = list(filter(test, items))
    return passed if len(passed) > 1 else items


def kind_of(values: Cells) -> Kind:
    """Tells text from the names of languages, and from data such as numbers, links, keys and attributions."""
    # Nearly any short word is the code of some rare language, so a rare code counts only if it repeats.
    if mostly(languages_in, values) and (is_repetitive(values) or any(map(is_known, languages_in(values[0])))):
        return "language"
    is_data = mostly(lambda cell: any(form.fullmatch(cell) for form in (NUMBER, _LINK, _KEY, _ATTRIBUTION)), values)
    return "data" if is_data else "text"


def languages_in(cell: str) -> list[str]:
    """Returns two languages for a direction such as `de-en`, one for `de`, `pt-br` or `German`, and else none."""
    codes = re.split(r" ?(?:->|→|[-_>|2]) ?", cell.lower()) if len(cell) < 12 else []
    is_regional = canonical(cell) and not ("en" in codes and (cell.islower() or cell.isupper()))
    if len(codes) == 2 and all(map(is_known, codes)) and not is_regional:
        return codes
    return [cell] if canonical(cell) else []


def is_sentence(cell: str) -> bool:
    return _SENTENCE_END.search(cell.rstrip()[-10:]) is not None or len(cell.split(maxsplit=4)) > 3


def is_repetitive(values: Cells) -> bool:
    """Tells whether a column repeats one value, or a few labels such as `news` or `Genesis 1:3`."""
    if any(map(is_sentence, values)):
        return len(set(values)) == 1 < len(values)
    distinct = len({re.sub(r"\d+", "", value) for value in values})
    return distinct == 1 < len(values) or 0 < 4 * distinct <= len(values)

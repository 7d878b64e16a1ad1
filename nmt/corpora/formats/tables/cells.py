"""What a column holds, to judge by its cells alone."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto

from nmt.corpora.formats.labels import is_code, is_known
from nmt.support.languages import canonical

MOST = 0.8
JUDGED_CHARACTERS = 300

Cells = Sequence[str]

_NUMBER = re.compile(r"[-+(]?[\d.,]*\d[-+\d.,:/ eETZ)]*(%|[AP]M)?|true|false|nan|null|none|n/a|-", re.IGNORECASE)
_LINK = re.compile(r"(\w+://|www\.)\S+( \w+://\S+)*|[^\s@]+@[^\s@]+\.\w+")
_IDENTIFIER = re.compile(r"(?=.*(\d|\w[_./:]\w))[!-~]+|[0-9a-f]{8,}")
_ATTRIBUTION = re.compile(r"\bCC[- ]?(BY|0)|tatoeba\.org|^tatoeba$|^attribution\b|^©", re.IGNORECASE)
_SENTENCE_END = re.compile(r"""[.!?…。！？؟।۔]["'”“’»«)」]*$""")


class Kind(Enum):
    TEXT = auto()
    NUMBER = auto()
    IDENTIFIER = auto()
    """Also a link, an attribution, or numbers that count the rows."""
    LANGUAGE = auto()


def filled(cells: Iterable[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def columns_of(rows: Iterable[Cells]) -> dict[int, list[str]]:
    """The starts of the cells that are not blank, by column."""
    columns = defaultdict(list)
    for cells in rows:
        for index, cell in enumerate(cells):
            if cell := cell.strip():
                columns[index].append(cell[:JUDGED_CHARACTERS])
    return columns


def kind_of(values: Sequence[str]) -> Kind | None:
    def mostly(test: Callable[[str], object]) -> bool:
        return sum(1 for value in values if test(value)) >= MOST * len(values)

    if not values:
        return None
    if mostly(is_number):
        numbers = [int(value) for value in values if value.isdecimal() and len(value) < 20]
        counts_rows = len(numbers) > 1 and numbers == list(range(numbers[0], numbers[0] + len(values)))
        return Kind.IDENTIFIER if counts_rows else Kind.NUMBER
    # Nearly any word of three letters is some language's code.
    if mostly(languages_in) and (is_repetitive(values) or not all(map(_is_rare_code, values))):
        return Kind.LANGUAGE
    return Kind.IDENTIFIER if mostly(_is_identifier) else Kind.TEXT


def languages_in(cell: str) -> list[str]:
    """Two for a direction such as `de-en`, one for a code or a name, or none."""
    codes = re.split(r" ?(?:->|→|[-_>|2]) ?", cell) if len(cell) < 12 else []
    if len(codes) == 2 and all(map(is_known, codes)) and codes[0].islower() == codes[1].islower():
        is_region = not {"en", "eng"} & {code.lower() for code in codes} and canonical(cell)  # pt-br
        if not is_region:
            return codes
    return [cell] if canonical(cell) else []


def _is_rare_code(value: str) -> bool:
    return is_code(value) and value.isalpha() and not is_known(value)


def _is_identifier(value: str) -> bool:
    if _LINK.fullmatch(value) or _ATTRIBUTION.search(value):
        return True
    return _IDENTIFIER.fullmatch(value) is not None and not is_sentence_end(value)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()[:40]) is not None


def is_sentence_end(cell: str) -> bool:
    return _SENTENCE_END.search(cell.rstrip()[-10:]) is not None


def is_sentence(cell: str) -> bool:
    return is_sentence_end(cell) or len(cell[:JUDGED_CHARACTERS].split()) > 2


def is_repetitive(values: Sequence[str]) -> bool:
    """One value throughout, or a few short ones apart from their numbers, as with domains or `Genesis 1:3`."""
    if any(map(is_sentence, values)):
        return len(set(values)) == 1 < len(values)
    distinct = len({re.sub(r"\d+", "", value) for value in values})
    return distinct == 1 < len(values) or 0 < 4 * distinct <= len(values)

"""The misreadings of nmt's first release. A run that began on one cannot resume, and is told which it was."""

from collections.abc import Iterable

from nmt.support.languages import length_unit

HEADER = "a header or a title was taken for a pair"
COLUMNS = "other columns were taken for the two sides"
DIRECTION = "the direction that the file or its name states was ignored"
QUOTES_KEPT = "a spreadsheet's quotes were kept as text"
QUOTES_LOST = "quotation marks were dropped from a cell"
TAGS = "markup was taken for sentences"
BREAKS = "the words around a line break were glued together"
BLANK_REFERENCE = "a blank reference hid a filled one"
FILES = "other files of the folder were read"

_FIRST_UNSPACED = frozenset("zh zho chi cmn yue ja jpn th tha lo lao km khm my mya bo bod dz".split())  # noqa: SIM905


def of_lengths(languages: Iterable[str]) -> list[str]:
    """For the languages whose sentences were filtered by the wrong unit."""
    return [
        f"{language} was not measured in {length_unit(language)}"
        for language in languages
        if (language.lower().replace("_", "-").partition("-")[0] in _FIRST_UNSPACED)
        != (length_unit(language) == "characters")
    ]

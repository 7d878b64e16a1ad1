"""Readers for the document formats. Each reader's library is imported only when that reader is used."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, get_args

from nmt.support.errors import NmtError, UsageError, require_extra
from nmt.support.text import display_name, format_of, read_text, read_whole
from nmt.text.passages import Document

Format = Literal["lines", "prose", "markdown", "html", "srt", "vtt", "po", "docx"]
PLAIN = (None, "lines", "prose")
"""Plain text, which is translated as a stream. None means `lines` or `prose`, whichever the text looks like."""
MAX_CHARACTERS = 10_000_000
SUFFIXES: dict[str, Format] = {
    **dict.fromkeys((".md", ".markdown"), "markdown"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".po", ".pot"), "po"),
    ".srt": "srt",
    ".vtt": "vtt",
    ".docx": "docx",
}
DATA_SUFFIXES = (".csv", ".json", ".jsonl", ".yaml", ".yml", ".toml", ".tex")
"""Formats that are refused, because their syntax would be translated along with their text."""


def format_by_name(path: str | Path) -> Format | None:
    return SUFFIXES.get(format_of(Path(path))) if Path(path).name else None


def parse_document(text: str, format: str | None, languages: tuple[str, str] | None = None) -> Document:
    """Parses text in any format but docx.

    With `languages` (source, target), a document that declares its language is written with the target language.
    """
    if len(text) > MAX_CHARACTERS:
        raise NmtError(f"it has more than the limit of {MAX_CHARACTERS:,} characters for a document. Split it.")
    if format in PLAIN:
        from nmt.text.formats.prose import read_plain

        return read_plain(text, format)
    text = text.removeprefix("\ufeff")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise NmtError(f"line {line}: a NUL byte, so the file is damaged or is not text")
    if format == "markdown":
        from nmt.text.formats.markdown import read_markdown

        return read_markdown(text, languages)
    if format == "html":
        from nmt.text.formats.html import read_html

        return read_html(text, languages)
    if format == "po":
        from nmt.text.formats.po import PoDocument

        return PoDocument(text, languages)
    if format in ("srt", "vtt"):
        from nmt.text.formats.subtitles import read_subtitles

        return read_subtitles(text, is_vtt=format == "vtt")
    raise UsageError(f"the format of a text is one of {', '.join(get_args(Format)[:-1])}, not {format!r}")


def read_document(path: str, format: str | None, encoding: str | None, languages: tuple[str, str] | None) -> Document:
    """Reads and parses a file, or stdin for `-`. In a text format, every line then ends in LF."""
    if format == "docx":
        require_extra("documents", "a Word document", "docx")
        from nmt.text.formats.docx import MAX_MEGABYTES, WordDocument

        content = read_whole(path, MAX_MEGABYTES)
        with named(path):
            return WordDocument(content, languages)
    if format == "po" and not encoding and Path(path).is_file():  # A pipe cannot be read twice.
        from nmt.text.formats.po_syntax import file_encoding

        encoding = file_encoding(read_whole(path, 4 * MAX_CHARACTERS // 10**6))
    text = ""
    for chunk in read_text(path, encoding):
        if len(text := text + chunk) > MAX_CHARACTERS:
            break
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text and not text.endswith("\n"):
        text += "\n"
    with named(path):
        return parse_document(text, format, languages)


@contextmanager
def named(path: str) -> Iterator[None]:
    """Puts the file's name before an error about its content."""
    try:
        yield
    except NmtError as error:
        separator = "," if str(error).startswith("line") else ":"
        raise NmtError(f"{display_name(path)}{separator} {error}") from error

"""One side of a corpus: lines of text, IWSLT's tagged text, or the SGML and XML of mteval."""

import html
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from nmt.corpora.formats.reader import one_line
from nmt.corpora.formats.xml_units import declared_encoding
from nmt.support.errors import NmtError, UsageError
from nmt.support.text import MAX_LINE_CHARACTERS, file_on_disk, format_of, read_bytes, read_lines

SGML = (".sgm", ".sgml")
NOT_LINES = (".tmx", ".xlf", ".xliff", ".sdlxliff", ".po", ".srt", ".vtt")
HEAD_BYTES = 2000
_PROLOG = r"\s*(?:(?:<\?[^>]*>|<!--.*?-->|<!DOCTYPE[^>]*>)\s*)*+"
_MTEVAL = re.compile(rf"{_PROLOG}<(mteval|srcset|refset|tstset)[\s>]", re.IGNORECASE | re.DOTALL)
_BOTH_SIDES = re.compile(rf"{_PROLOG}<(tmx|xliff|dataset)[\s>]", re.DOTALL)
_TALK_START = re.compile(r"\s*<(url>|talkid>|keywords>|doc docid=)")
_TALK_TAGS = "url|talkid|keywords|speaker|title|description|reviewer|translator|doc"
_TALK_LINE = re.compile(rf"\s*</?({_TALK_TAGS})[\s>]")
_TRANSCRIPT = re.compile("</?transcript>")
_SEGMENT_TAG = re.compile(r"<(/?)seg(?:\s[^<>]*?)?(/?)>", re.IGNORECASE)
_ENTITY = re.compile(r"&(amp|lt|gt|quot|apos|nbsp|#\d{1,7}|#x[0-9a-fA-F]{1,6});")


def _head(path: Path) -> str:
    """The ASCII that a file starts with, in any encoding. A pipe can be read only once, so it has none."""
    if str(path) == "-" or not file_on_disk(path).is_file():
        return ""
    return next(read_bytes(path), b"")[:HEAD_BYTES].replace(b"\0", b"").decode("ascii", "ignore")


def is_mteval(path: Path) -> bool:
    return _MTEVAL.match(_head(path)) is not None


def has_markup(path: Path) -> bool:
    """Whether its segments are other than its lines, although its name does not say so."""
    return format_of(path) not in SGML and (is_mteval(path) or _is_tagged(path))


def _is_tagged(path: Path) -> bool:
    return _TALK_START.match(_head(path)) is not None or path.name.startswith("train.tags.")


def read_segments(path: Path | str, encoding: str | None = None, errors: str = "strict") -> Iterator[str]:
    """The sentences of a file that holds one side, or of stdin for `-`."""
    file = Path(path)
    if format_of(file) in SGML or is_mteval(file):
        return _read_sgml(file, encoding)
    if format_of(file) in NOT_LINES or _BOTH_SIDES.match(_head(file)):
        raise NmtError(f"{path} is not text with a sentence on each line. A file with both sides goes to --data.")
    lines = read_lines(path, encoding, errors)
    return _without_talk_tags(lines) if _is_tagged(file) else lines


def _without_talk_tags(lines: Iterable[str]) -> Iterator[str]:
    """Each side by itself, since only one may name a translator."""
    for line in lines:
        text = _TRANSCRIPT.sub("", line)  # Early editions wrap a talk's first and last sentence in it.
        if not _TALK_LINE.match(text) and (text == line or text.strip()):
            yield text


def _read_sgml(path: Path, encoding: str | None) -> Iterator[str]:
    """The text of each <seg>. WMT's SGML is not XML, nor is all of IWSLT's: a bare & or < is text."""
    opened_on, text, found = 0, "", False
    for number, line in enumerate(_markup_lines(path, encoding), 1):
        position = 0
        for tag in _SEGMENT_TAG.finditer(line):
            if bool(tag[1]) != bool(opened_on):
                fault = "<seg> is not closed" if opened_on else "</seg> without <seg>"
                raise NmtError(f"{path}, line {opened_on or number}: {fault}")
            if opened_on or tag[2]:
                yield _unescaped(text + line[position : tag.start()]) if opened_on else ""
            opened_on, text, position, found = 0 if opened_on or tag[2] else number, "", tag.end(), True
        if opened_on:
            text += line[position:] + " "
            if len(text) > MAX_LINE_CHARACTERS:
                limit = f"the limit of {MAX_LINE_CHARACTERS:,} characters"
                raise NmtError(f"{path}, line {opened_on}: <seg> is not closed within {limit}")
    if opened_on:
        raise NmtError(f"{path}, line {opened_on}: <seg> is not closed")
    if not found:
        raise NmtError(f"{path} has no <seg>: it is not mteval's SGML or XML")


def _markup_lines(path: Path, encoding: str | None) -> Iterator[str]:
    try:
        yield from read_lines(path, encoding or (declared_encoding(path) if _head(path) else None))
    except UsageError as error:
        raise NmtError(f"{path}: {error}") from error


def _unescaped(text: str) -> str:
    text = text.strip(" \t")
    if text.startswith("<![CDATA[") and text.endswith("]]>"):
        return text.removeprefix("<![CDATA[").removesuffix("]]>").strip(" \t")
    return one_line(_ENTITY.sub(lambda entity: html.unescape(entity[0]), text)).strip(" \t")

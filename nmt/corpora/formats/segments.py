"""Reads one side of a corpus: lines of text, IWSLT's tagged text, or the SGML and XML of mteval."""

import html
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from nmt.corpora.formats.reader import one_line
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
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding=["']([\w.-]+)["']""")
_ENTITY = re.compile(r"&(amp|lt|gt|quot|apos|nbsp|#\d{1,7}|#x[0-9a-fA-F]{1,6});")


def _head(path: Path) -> str:
    """Returns the ASCII that a file starts with, in any encoding. A pipe can be read only once, so it gives none."""
    if str(path) == "-" or not file_on_disk(path).is_file():
        return ""
    return next(read_bytes(path), b"")[:HEAD_BYTES].replace(b"\0", b"").decode("ascii", "ignore")


def is_mteval(path: Path) -> bool:
    return _MTEVAL.match(_head(path)) is not None


def declared_encoding(path: Path) -> str | None:
    """Returns the encoding that the XML declaration names, unless that is one of Unicode's."""
    declared = _DECLARED_ENCODING.match(next(read_bytes(path), b""))
    # A declaration that can be read as ASCII is not in UTF-16, whatever it says: the file was converted.
    return declared[1].decode() if declared and not declared[1].lower().startswith(b"utf") else None


def _is_tagged(path: Path) -> bool:
    return _TALK_START.match(_head(path)) is not None or path.name.startswith("train.tags.")


def read_segments(
    path: Path | str, encoding: str | None = None, errors: str = "strict", trust_suffix: bool = True
) -> Iterator[str]:
    """Reads the sentences of a file that holds one side, or of stdin for `-`.

    Turn `trust_suffix` off where the suffix is a language's code, which may look like the name of a format.
    """
    file = Path(path)
    suffix = format_of(file) if trust_suffix else ""
    if suffix in SGML or is_mteval(file):
        return _read_sgml(file, encoding)
    if suffix in NOT_LINES or _BOTH_SIDES.match(_head(file)):
        raise NmtError(f"{path} is not text with a sentence on each line. A file with both sides goes to --data.")
    lines = read_lines(path, encoding, errors)
    return _without_talk_tags(lines) if _is_tagged(file) else lines


def _without_talk_tags(lines: Iterable[str]) -> Iterator[str]:
    """Leaves out the lines of metadata in IWSLT's talks. The two sides may differ in these lines."""
    for line in lines:
        text = _TRANSCRIPT.sub("", line)  # Early editions wrap a talk's first and last sentence in it.
        if not _TALK_LINE.match(text) and (text == line or text.strip()):
            yield text


def _read_sgml(path: Path, encoding: str | None) -> Iterator[str]:
    """Yields the text of each <seg>. WMT's SGML is not XML, nor is all of IWSLT's: a bare & or < is text."""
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

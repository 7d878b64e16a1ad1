"""gettext's PO files. Empty entries are filled and marked fuzzy, and every other line stays as it is."""

import gettext
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polib
import regex

from nmt.support.errors import NmtError
from nmt.support.languages import Languages, base_language, canonical
from nmt.text.formats.prose import read_plain
from nmt.text.passages import Passage, TextDocument, Translated

WIDTH = 78  # As gettext wraps its strings.

_KEYWORD = regex.compile(r"\s*(msgctxt|msgid_plural|msgid|msgstr)\b")
_STRING = regex.compile(r'\s*(?:msg\w+(?:\[\d+\])?\s*)?"(?:[^"\\]|\\.)*+"\s*')
_PRINTF = regex.compile(r"%(?:\([^()]*\)|\d+\$)?[-+#0 ',]*[\d*]*(?:\.[\d*]+)?[hlLjzt]*[a-zA-Z@%]|%\d+|%")
_BRACES = regex.compile(r"\{\{|\}\}|\{[^{}]*\}|[{}]")
_BRACE_FORMATS = {"python-brace-format", "csharp-format"}
_ACCELERATOR = regex.compile(r"^(?=[^&_\n]{0,40}[&_][^&_\n]{1,40}$).*?\K(?:&(?!\w+;)|(?<!\S)_)(?=\p{Ll}|\p{Lu}\p{Ll})")
"""Marks the letter of a menu's entry that a key selects, as in `&File`, `E&xit` or `_Open`."""
_CHARSET = regex.compile(r'(?i)(?<=^"Content-Type:.*charset=)(?!utf-8)[\w-]+')
_NO_LANGUAGE = regex.compile(r'^"Language: *\\n"')


class _Lines(str):
    """polib splits its text with this method, which would also cut at U+2028."""

    def splitlines(self, keepends: bool = False) -> list[str]:
        return self.split("\n")


def parse_po(text: str) -> Any:
    """A polib catalogue, or an error that names the line."""
    try:
        return polib.pofile(_Lines(text + "\n"), encoding="utf-8")
    except (OSError, ValueError, LookupError) as error:
        line = regex.search(r"line \d+", str(error))
        raise NmtError(f"{f'{line[0]}: ' if line else ''}not a valid PO file") from error


@dataclass
class _Place:
    """The lines of an entry, from 0."""

    first: int
    msgid: int
    msgstr: int = 0
    end: int = 0


@dataclass
class _Blank:
    """An entry to fill."""

    entry: Any
    place: _Place
    sources: list[TextDocument]  # The singular, and any plural.


class PoDocument:
    def __init__(self, text: str, languages: Languages | None = None) -> None:
        self.lines, self.languages = text.replace("\r\n", "\n").split("\n"), languages
        places, self.catalog = _places(self.lines), parse_po(text)
        entries = [entry for entry in self.catalog if not entry.obsolete]
        if len(places) == len(entries) + 1:  # polib takes the header out.
            header = next(place for place in places if self._is_header(place))
            self._update_header(header)
            places.remove(header)
        self.blanks = [
            _Blank(entry, place, [read_plain(_ACCELERATOR.sub("", source, 1)) for source in _sources(entry)])
            for entry, place in zip(entries, places, strict=True)
            if entry.msgid not in ("", "translator-credits") and not (entry.msgstr or any(entry.msgstr_plural.values()))
        ]
        for blank in self.blanks:
            for passage in (passage for source in blank.sources for passage in source.passages):
                passage.line = blank.place.msgid + 1

    @property
    def passages(self) -> list[Passage]:
        return [passage for blank in self.blanks for source in blank.sources for passage in source.passages]

    def write(self, translated: Translated) -> str:
        lines: list[str] = []
        position = 0
        for blank in self.blanks:
            place = blank.place
            lines += self.lines[position : place.first] + _marked_fuzzy(self.lines[place.first : place.msgstr])
            lines += self._msgstr_lines(blank, translated)
            position = place.end
        return "\n".join(lines + self.lines[position:])

    def _is_header(self, place: _Place) -> bool:
        return regex.fullmatch(r'\s*msgid(?:\s*"")+\s*', "".join(self.lines[place.msgid : place.msgstr])) is not None

    def _update_header(self, header: _Place) -> None:
        """The file is written in UTF-8, and a template gets its language."""
        stated = self.catalog.metadata.get("Language", "").partition("@")[0]
        target = self.languages[1] if self.languages and canonical(self.languages[1]) else ""
        if target and canonical(stated) and base_language(stated) != base_language(target):
            raise NmtError(f"its header says `Language: {stated}`, and the model translates into {target}")
        for number in range(header.msgstr, header.end):
            line = _CHARSET.sub("UTF-8", self.lines[number])
            self.lines[number] = (
                f'"Language: {target.replace("-", "_")}\\n"' if target and _NO_LANGUAGE.match(line) else line
            )

    def _msgstr_lines(self, blank: _Blank, translated: Translated) -> Iterator[str]:
        entry = blank.entry
        texts = [
            _as_format_string(_with_accelerator(document, translated, source), source, entry.flags)
            for document, source in zip(blank.sources, _sources(entry), strict=True)
        ]
        filled = polib.POEntry(msgstr=texts[0])
        if entry.msgid_plural:
            forms = _singular_forms(self.catalog.metadata.get("Plural-Forms", ""), len(entry.msgstr_plural))
            filled = polib.POEntry(msgstr_plural={form: texts[not is_one] for form, is_one in enumerate(forms)})
        yield from filled.__unicode__(WIDTH).split("\n")[1:-1]


def _sources(entry: Any) -> list[str]:
    return [entry.msgid, entry.msgid_plural] if entry.msgid_plural else [entry.msgid]


def _places(lines: list[str]) -> list[_Place]:
    """Where each entry lies. polib keeps no lines, and takes a string that was cut off for a whole one."""
    places: list[_Place] = []
    first = 0
    for number, line in enumerate(lines):
        if not line.strip() or line.lstrip().startswith("#"):
            first = number + 1 if line.startswith("#~") or (not line.strip() and first == number) else first
            continue
        keyword = (_KEYWORD.match(line) or [None, None])[1]
        if not _STRING.fullmatch(line) or (keyword not in ("msgctxt", "msgid") and not places and first == number):
            raise NmtError(f"line {number + 1}: not a valid PO file")
        if keyword == "msgid":
            places.append(_Place(first, number))
        elif places and (keyword == "msgstr" or (not keyword and places[-1].end == first == number)):
            places[-1].msgstr, places[-1].end = places[-1].msgstr or number, number + 1
            first = number + 1
    if unfinished := next((place for place in places if not place.msgstr), None):
        raise NmtError(f"line {unfinished.msgid + 1}: not a valid PO file: this msgid has no msgstr")
    return places


def _marked_fuzzy(head: list[str]) -> list[str]:
    """The lines of an entry before its msgstr, with the flag that asks a person to check it."""
    flags = [place for place, line in enumerate(head) if line.startswith("#,")]
    if any(regex.search(r"[, ]fuzzy\b", head[place]) for place in flags):
        return head
    if flags:
        return [*head[: flags[0]], "#, fuzzy," + head[flags[0]][2:], *head[flags[0] + 1 :]]
    place = next(place for place, line in enumerate(head) if line.startswith("#|") or _KEYWORD.match(line))
    return [*head[:place], "#, fuzzy", *head[place:]]


def _singular_forms(plural_forms: str, given: int) -> list[bool]:
    """For each plural form, whether it takes the singular. A language with one form takes the plural."""
    if not (stated := regex.search(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=([^;]+)", plural_forms)):
        return [form == 0 for form in range(max(given, 2))]
    try:
        of_one = gettext.c2py(stated[2].strip())(1)
    except (ValueError, ZeroDivisionError):
        raise NmtError(f"its header's Plural-Forms cannot be read: {plural_forms:.100}") from None
    return [form == of_one and stated[1] != "1" for form in range(int(stated[1]))]


def _with_accelerator(document: TextDocument, translated: Translated, source: str) -> str:
    """The translation, with any accelerator on the same letter as in the source, or else on its first."""
    text, mark = document.write(translated), _ACCELERATOR.search(source)
    if not mark:
        return text
    if text == document.write({}):
        return source
    start = regex.search(rf"(?i)(?<![\w%{{]){source[mark.end()]}", text) or regex.search(r"(?<![\w%{])\p{L}", text)
    return text[: start.start()] + mark[0] + text[start.start() :] if start else text


def _as_format_string(text: str, source: str, flags: list[str]) -> str:
    """Doubles each % or brace of ours, which the program would take for a placeholder."""
    formats = {flag for flag in flags if flag.endswith("-format") and not flag.startswith("no-")}
    if not formats or text == source:
        return text
    pattern = _BRACES if formats & _BRACE_FORMATS else _PRINTF
    own = Counter(pattern.findall(source))

    def escaped(found: regex.Match) -> str:
        own[found[0]] -= 1
        is_meant = own[found[0]] >= 0 or found[0] in ("%%", "{{", "}}")
        return found[0] if is_meant else regex.sub(r"[%{}]", r"\g<0>\g<0>", found[0])

    return pattern.sub(escaped, text)

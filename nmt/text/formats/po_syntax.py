"""Parses gettext's PO files, for documents to translate and for corpora alike.

polib's parser is not used: it leaves octal and hexadecimal escapes in the text, keeps no line numbers, and takes a
string that was cut off for a whole one.
"""

import codecs
import gettext
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

from nmt.support.errors import NmtError

COUNTS = range(200)
"""The numbers of things for which a plural rule is evaluated. Every language's rule repeats after 100."""

_STRING = re.compile(r'"((?:[^"\\]++|\\.)*+)"')
_LINE = re.compile(
    rf"(msgctxt|msgid_plural|msgid|msgstr)?\s*+(?:(?<=msgstr)\[\s*(\d\d?)\s*\])?((?:\s*+{_STRING.pattern})*+)"
)
_MAY_FOLLOW = {
    "msgctxt": ("", "msgstr"),
    "msgid": ("", "msgstr", "msgctxt"),
    "msgid_plural": ("msgid",),
    "msgstr": ("msgid", "msgid_plural", "msgstr"),
}
_OBSOLETE_MSGID = re.compile(r"^[ \t]*#~[ \t]*msgid\b", re.MULTILINE)
_ESCAPE = re.compile(r"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|(.))")
_SIMPLE_ESCAPES = dict(zip("abfnrtv\\\"'?", "\a\b\f\n\r\t\v\\\"'?", strict=True))
_ESCAPED_BYTES = re.compile("[\udc80-\udcff][\0-\x7f\udc80-\udcff]*")  # In Shift JIS, a second byte may be ASCII.
_CHARSET = re.compile(r"Content-Type:[^\n]{0,100}?charset=\s*([\w.:-]+)", re.IGNORECASE)
_CREDITS = ("translator-credits", "translator_credits", "NAME OF TRANSLATORS", "EMAIL OF TRANSLATORS")


@dataclass
class PoEntry:
    """One message of a catalogue, with the lines on which it stands, counted from 0."""

    first_line: int
    flags: list[str]
    msgid_line: int = 0
    msgstr_line: int = 0
    end_line: int = 0
    """The line after its last."""
    context: str | None = None
    sources: list[str] = field(default_factory=list)
    """The msgid, and any msgid_plural."""
    translations: dict[int, str] = field(default_factory=dict)
    """Each msgstr, by the number of its plural form."""

    @property
    def is_header(self) -> bool:
        return self.sources == [""] and self.context is None

    @property
    def is_message(self) -> bool:
        """Whether it holds text to translate, unlike the header and the entries in which translators sign."""
        return self.sources[0] not in ("", *_CREDITS) and self.context not in _CREDITS


@dataclass
class Catalog:
    entries: list[PoEntry]
    """All but the header and the obsolete ones."""
    header: PoEntry | None
    obsolete_count: int
    charset: str
    """The encoding of the bytes that octal and hexadecimal escapes spell."""

    def stated(self, name: str) -> str:
        """Returns the value of a field of the header, such as `Language`, or "" if there is none."""
        fields = self.header.translations.get(0, "") if self.header else ""
        found = re.search(rf"^{name}:(.*)", fields, re.MULTILINE | re.IGNORECASE)
        return found[1].strip() if found else ""


@dataclass(frozen=True)
class PluralRule:
    form_count: int
    forms: list[int]
    """The plural form for each of the `COUNTS`."""


def plural_rule(catalog: Catalog) -> PluralRule | None:
    """Evaluates the header's `Plural-Forms`. Returns None if it states no rule, as in a template."""
    return parse_plural_rule(catalog.stated("Plural-Forms"))


def parse_plural_rule(stated: str) -> PluralRule | None:
    form_count = re.search(r"nplurals\s*=\s*([1-9]\d?)\b", stated)
    expression = re.search(r"\bplural\s*=([^;]+)", stated)
    if not (form_count and expression):
        return None
    try:
        form_of = gettext.c2py(expression[1].strip())
        return PluralRule(int(form_count[1]), [form_of(count) for count in COUNTS])
    except (ValueError, SyntaxError, ZeroDivisionError):
        raise NmtError(f"its header's Plural-Forms cannot be read: {stated:.100}") from None


def file_encoding(content: bytes) -> str:
    """Returns the encoding of a PO file: the header's charset, unless an editor has since saved the file as UTF-8."""
    try:
        content.decode("utf-8")
    except UnicodeDecodeError:
        return _stated_charset(content.decode("latin-1"))
    return "UTF-8"


def _stated_charset(text: str) -> str:
    """Returns UTF-8 where the header names no known charset. A template has the word CHARSET there."""
    start = max(text.find("Content-Type:"), 0)
    stated = _CHARSET.search(re.sub(r'"\s+"', "", text[start : start + 1000]))
    try:
        return stated[1] if stated and "a".encode(stated[1]) == b"a" else "UTF-8"
    except (LookupError, ValueError):
        return "UTF-8"


def parse_po(text: str) -> Catalog:
    """Parses a catalogue, or raises an error that names the line at fault."""
    charset = _stated_charset(text)
    entries = list(_entries(text.split("\n"), charset))
    header = next((entry for entry in entries if entry.is_header), None)
    others = [entry for entry in entries if entry is not header]
    return Catalog(others, header, len(_OBSOLETE_MSGID.findall(text)), charset)


@dataclass
class _Field:
    """A keyword with its strings, and what the comments before it say."""

    keyword: str
    form: int
    flags: list[str]
    first_line: int
    """That of the comments before it."""
    line: int
    end_line: int = 0
    strings: list[str] = field(default_factory=list)


def _fields(lines: list[str]) -> list[_Field]:
    fields: list[_Field] = []
    flags: list[str] = []
    first_line = 0
    for number, line in enumerate(map(str.strip, lines)):
        if line.startswith("#~") or (not line and first_line == number):
            first_line, flags = number + 1, []  # The comments so far were those of an obsolete entry.
        elif line.startswith(("#,", "#=")):
            flags += line[2:].replace(",", " ").split()
        elif line and not line.startswith("#"):
            parts = _LINE.fullmatch(line)
            if not parts or not (parts[1] or (fields and first_line == number)):
                raise _invalid(number)
            if parts[1]:
                fields.append(_Field(parts[1], int(parts[2] or 0), flags, first_line, number))
            fields[-1].strings += _STRING.findall(parts[3])
            fields[-1].end_line = first_line = number + 1
            flags = []
    return fields


def _entries(lines: list[str], charset: str) -> Iterator[PoEntry]:
    entry, previous = PoEntry(0, []), ""
    for part in _fields(lines):
        if previous in ("msgid", "msgid_plural") and part.keyword in ("msgctxt", "msgid"):
            raise _invalid(entry.msgid_line, ": this msgid has no msgstr")
        is_repeated = part.keyword == "msgstr" and part.form in entry.translations
        if previous not in _MAY_FOLLOW[part.keyword] or not part.strings or is_repeated:
            raise _invalid(part.line)
        if part.keyword != "msgstr" and previous in ("", "msgstr"):
            if previous:
                yield entry
            entry = PoEntry(part.first_line, part.flags, msgid_line=part.line)
        text = _unescaped(part.strings, charset, part.line)
        if part.keyword == "msgctxt":
            entry.context = text
        elif part.keyword == "msgstr":
            entry.msgstr_line = entry.msgstr_line or part.line
            entry.translations[part.form] = text
        else:
            entry.msgid_line = entry.msgid_line if entry.sources else part.line
            entry.sources.append(text)
        entry.end_line, previous = part.end_line, part.keyword
    if previous == "msgstr":
        yield entry
    elif previous:
        raise _invalid(entry.msgid_line, ": this msgid has no msgstr")


def _invalid(line: int, cause: str = "") -> NmtError:
    return NmtError(f"line {line + 1}: not a valid PO file{cause}")


def _unescaped(strings: list[str], charset: str, line: int) -> str:
    """Joins the strings of a keyword, and resolves their C escapes. The bytes of one character may span two strings."""
    if not any("\\" in string for string in strings):
        return "".join(strings)
    text = "".join(_ESCAPE.sub(_character, string) for string in strings)
    try:
        return _ESCAPED_BYTES.sub(lambda run: run[0].encode("ascii", "surrogateescape").decode(charset), text)
    except UnicodeError:
        raise _invalid(line, f": its escaped bytes are not {charset}. Check the header's charset.") from None


def _character(escape: re.Match[str]) -> str:
    """Returns what an escape stands for, or the escape itself if it spells no text.

    A byte past ASCII becomes a lone surrogate, as with Python's `surrogateescape`, until its neighbours are known.
    """
    octal, hexadecimal, short_code, long_code, letter = escape.groups()
    if letter:
        return _SIMPLE_ESCAPES.get(letter, escape[0])
    code = int(octal, 8) if octal else int(hexadecimal or short_code or long_code, 16)
    if octal or hexadecimal:
        return bytes([code]).decode("ascii", "surrogateescape") if 0 < code < 256 else escape[0]
    return chr(code) if 0 < code <= sys.maxunicode and not 0xD800 <= code <= 0xDFFF else escape[0]


def in_utf8(line: str, charset: str) -> str:
    """Rewrites a line for a file in UTF-8, where its escaped bytes would no longer spell the same characters."""
    if codecs.lookup(charset).name == "utf-8" or line.lstrip().startswith("#"):
        return line

    def as_byte(escape: re.Match[str]) -> str:
        character = _character(escape)
        return character if _ESCAPED_BYTES.match(character) else escape[0]

    line = _ESCAPE.sub(as_byte, line)
    return _ESCAPED_BYTES.sub(lambda run: run[0].encode("ascii", "surrogateescape").decode(charset, "replace"), line)

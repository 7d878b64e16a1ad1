"""Translates gettext's PO files. Empty entries are filled and marked fuzzy, and every other line stays as it is."""

from collections import Counter
from dataclasses import dataclass

import polib
import regex

from nmt.support.errors import NmtError
from nmt.support.languages import Languages, base_language, canonical
from nmt.text.formats.po_syntax import PluralRule, PoEntry, in_utf8, parse_po, plural_rule
from nmt.text.formats.prose import read_plain
from nmt.text.passages import Passage, TextDocument, Translated

WIDTH = 78  # As gettext wraps its strings.

_KEYWORD = regex.compile(r"\s*(msgctxt|msgid_plural|msgid|msgstr)\b")
_PRINTF = regex.compile(r"%(?:\([^()]*\)|\d+\$)?[-+#0 ',]*[\d*]*(?:\.[\d*]+)?[hlLjzt]*[a-zA-Z@%]|%\d+|%")
_BRACES = regex.compile(r"\{\{|\}\}|\{[^{}]*\}|[{}]")
_BRACE_FORMATS = {"python-brace-format", "csharp-format"}
_ACCELERATOR = regex.compile(r"^(?=[^&_\n]{0,40}[&_][^&_\n]{1,40}$).*?\K(?:&(?!\w+;)|(?<!\S)_)(?=\p{Ll}|\p{Lu}\p{Ll})")
"""Marks the letter of a menu's entry that a key selects, as in `&File`, `E&xit` or `_Open`."""
_CHARSET = regex.compile(r"(?i)(?<=charset=)(?!utf-8)[\w.:-]+")
_NO_LANGUAGE = regex.compile(r'^"Language: *\\n"')


@dataclass
class _Blank:
    """An entry to fill."""

    entry: PoEntry
    sources: list[TextDocument]  # The singular, and any plural.


class PoDocument:
    def __init__(self, text: str, languages: Languages | None = None) -> None:
        self.catalog, self.languages = parse_po(text), languages
        self.lines = [in_utf8(line, self.catalog.charset) for line in text.replace("\r\n", "\n").split("\n")]
        if self.catalog.header:
            self._update_header(self.catalog.header)
        self.blanks = [
            _Blank(entry, [read_plain(_ACCELERATOR.sub("", source, 1)) for source in entry.sources])
            for entry in self.catalog.entries
            if entry.is_message and not any(entry.translations.values())
        ]
        has_plurals = any(len(blank.sources) > 1 for blank in self.blanks)
        self.plural_rule = plural_rule(self.catalog) if has_plurals else None
        for blank in self.blanks:
            for passage in (passage for source in blank.sources for passage in source.passages):
                passage.line = blank.entry.msgid_line + 1

    @property
    def passages(self) -> list[Passage]:
        return [passage for blank in self.blanks for source in blank.sources for passage in source.passages]

    def write(self, translated: Translated) -> str:
        lines: list[str] = []
        position = 0
        for blank in self.blanks:
            entry = blank.entry
            head = self.lines[entry.first_line : entry.msgstr_line]
            lines += self.lines[position : entry.first_line]
            lines += head if "fuzzy" in entry.flags else _marked_fuzzy(head)
            lines += self._msgstr_lines(blank, translated)
            position = entry.end_line
        return "\n".join(lines + self.lines[position:])

    def _update_header(self, header: PoEntry) -> None:
        """Sets the charset to UTF-8, in which the file is written, and gives a template its language."""
        stated = self.catalog.stated("Language").partition("@")[0]
        target = self.languages[1] if self.languages and canonical(self.languages[1]) else ""
        if target and canonical(stated) and base_language(stated) != base_language(target):
            raise NmtError(f"its header says `Language: {stated}`, and the model translates into {target}")
        for number in range(header.msgstr_line, header.end_line):
            line = _CHARSET.sub("UTF-8", self.lines[number])
            self.lines[number] = (
                f'"Language: {target.replace("-", "_")}\\n"' if target and _NO_LANGUAGE.match(line) else line
            )

    def _msgstr_lines(self, blank: _Blank, translated: Translated) -> list[str]:
        entry = blank.entry
        texts = [
            _as_format_string(_with_accelerator(document, translated, source), source, entry.flags)
            for document, source in zip(blank.sources, entry.sources, strict=True)
        ]
        filled = polib.POEntry(msgstr=texts[0])
        if len(texts) > 1:
            forms = enumerate(_singular_forms(self.plural_rule, entry))
            filled = polib.POEntry(msgstr_plural={form: texts[0 if is_singular else 1] for form, is_singular in forms})
        return filled.__unicode__(WIDTH).split("\n")[1:-1]


def _marked_fuzzy(head: list[str]) -> list[str]:
    """Adds the flag that asks a person to check an entry to the lines before its msgstr."""
    flags = [place for place, line in enumerate(head) if line.startswith("#,")]
    if flags:
        return [*head[: flags[0]], "#, fuzzy," + head[flags[0]][2:], *head[flags[0] + 1 :]]
    place = next(place for place, line in enumerate(head) if line.startswith("#|") or _KEYWORD.match(line))
    return [*head[:place], "#, fuzzy", *head[place:]]


def _singular_forms(rule: PluralRule | None, entry: PoEntry) -> list[bool]:
    """Returns, for each plural form, whether it takes the translation of the singular.

    A language with one form takes the plural. So does a form that also serves 21, as in Russian, if the singular has no
    placeholder for the number.
    """
    if not rule:
        return [form == 0 for form in range(max(len(entry.translations), 2))]
    singular, plural = (set(_PRINTF.findall(source) + _BRACES.findall(source)) for source in entry.sources)
    lacks_the_number = rule.forms[1] in rule.forms[2:] and not plural <= singular
    takes_singular = rule.form_count > 1 and not lacks_the_number
    return [takes_singular and form == rule.forms[1] for form in range(rule.form_count)]


def _with_accelerator(document: TextDocument, translated: Translated, source: str) -> str:
    """Returns the translation, with any accelerator on the same letter as in the source, or else on its first."""
    text, mark = document.write(translated), _ACCELERATOR.search(source)
    if not mark:
        return text
    if text == document.write({}):
        return source
    start = regex.search(rf"(?i)(?<![\w%{{]){source[mark.end()]}", text) or regex.search(r"(?<![\w%{])\p{L}", text)
    return text[: start.start()] + mark[0] + text[start.start() :] if start else text


def _as_format_string(text: str, source: str, flags: list[str]) -> str:
    """Doubles each % or brace that the model added, which the program would take for a placeholder."""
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

"""Reads text in one language, for a teacher to translate or for back-translation."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from nmt.corpora.formats.segments import read_segments
from nmt.corpora.identify import is_identifiable, is_kind_of, other_language
from nmt.support.cache import locked_entry, stamp
from nmt.support.console import progress, warn
from nmt.support.errors import NmtError
from nmt.support.files import atomic
from nmt.support.languages import Languages
from nmt.support.text import format_of, normalize
from nmt.text.draft import Draft
from nmt.text.formats import DATA_SUFFIXES, format_by_name, named, read_document
from nmt.text.formats.plain import Line, paragraph_parts, read_line
from nmt.text.formats.prose import SAMPLE_LINES, paragraphs, wrapping_width
from nmt.text.passages import Document, TextDocument
from nmt.text.translation import TextRules

CHECKED_LINES = 1000
SENTENCES_FILE = "sentences.txt"


def check_language(path: str, lines: Iterable[str], languages: Languages, needed: str) -> None:
    """Checks that a text is in the first of `languages`. `needed` ends each message.

    It refuses a table, and text in the second language. For any other language it warns.
    """
    wanted, opposite = languages
    lines = list(filter(None, map(str.strip, islice(lines, CHECKED_LINES))))
    if sum("\t" in line for line in lines) > len(lines) / 2:
        raise NmtError(f"{path} has columns. {needed}.")
    found = other_language(lines, wanted)
    if found and is_identifiable(wanted):
        if is_kind_of(found, opposite):
            raise NmtError(f"{path} looks like {found}. {needed}.")
        warn(f"{path} looks like {found}. {needed}.")


@dataclass(frozen=True)
class Sentences:
    """The different sentences of some texts, in a file of the cache."""

    file: Path
    count: int

    def __iter__(self) -> Iterator[str]:
        with self.file.open(encoding="utf-8", newline="\n") as lines:
            yield from (line[:-1] for line in lines)


def sentences_of(paths: list[str], languages: Languages, encoding: str | None) -> Sentences:
    """Cuts plain texts and documents in the source language into sentences, as `nmt translate` would."""
    for path in paths:
        if not Path(path).is_file():
            cause = "it is a folder. Name its files, as in docs/*.md" if Path(path).is_dir() else "no such file"
            raise NmtError(f"cannot read {path}: {cause}")
    with locked_entry("sentences", [paths, languages, encoding], stamp(map(Path, paths))) as entry:
        if not (metadata := entry.metadata()):
            entry.clear()
            found = chain.from_iterable(_read_sentences(path, languages, encoding) for path in paths)
            metadata = {"count": _write_each_once(found, entry.folder / SENTENCES_FILE)}
            entry.finish(metadata)
        return Sentences(entry.folder / SENTENCES_FILE, metadata["count"])


def sentences_of_line(line: str, language: str) -> Iterator[str]:
    """Yields what `sentences_of` makes of one line of plain text."""
    return _cut(read_line(line), TextRules(language))


def _write_each_once(sentences: Iterable[str], path: Path) -> int:
    seen: set[int] = set()
    with (
        atomic(path) as partial,
        partial.open("w", encoding="utf-8", newline="\n") as file,
        progress("Reading sentences") as update,
    ):
        for sentence in sentences:
            if hash(sentence) not in seen:
                seen.add(hash(sentence))
                file.write(sentence + "\n")
                update(len(seen))
    return len(seen)


def _read_sentences(path: str, languages: Languages, encoding: str | None) -> Iterator[str]:
    needed = f"--text takes plain text or documents in the source language, {languages[0]}. Pairs go to --data"
    if format_of(Path(path)) in DATA_SUFFIXES:
        raise NmtError(f"{path} is a file of data. {needed}.")
    rules = TextRules(languages[0])
    if format := format_by_name(path):
        document = read_document(path, format, encoding, None)
        with named(path):
            sentences = list(_cut(document, rules))
        check_language(path, sentences, languages, needed)
        yield from sentences
        return
    lines = read_segments(path, encoding)
    head = list(islice(lines, SAMPLE_LINES))
    check_language(path, head, languages, needed)
    width = wrapping_width(head)
    lines = chain(head, lines)
    number = 1
    for paragraph in paragraphs(lines, width) if width else ([Line.of(line)] for line in lines):
        with named(path):
            yield from _cut(TextDocument(paragraph_parts(paragraph, number)), rules)
        number += len(paragraph)


def _cut(document: Document, rules: TextRules) -> Iterator[str]:
    """Yields the sentences that have a letter, without their markup."""
    draft = Draft(document, rules)
    texts = (normalize(draft.readable(sentence.text, index)) for index, sentence in enumerate(draft.sentences))
    return (text for text in texts if any(map(str.isalpha, text)))

"""gettext's PO files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nmt.corpora.formats.labels import is_known, stated_direction
from nmt.corpora.formats.reader import Pair, Reader, Request, note_skipped, one_line
from nmt.support.errors import NmtError, UsageError
from nmt.support.text import read_lines, read_whole, uncompressed
from nmt.text.formats import named

MAX_MEGABYTES = 20


def open_po(path: Path, request: Request) -> Reader:
    catalog = _parse(path, request.encoding)
    source = catalog.metadata.get("X-Source-Language", "")
    target = catalog.metadata.get("Language", "").partition("@")[0] or _language_in_path(path)
    languages, is_turned = stated_direction((source, target), request.languages, path, usual_source="en")
    entries = [entry for entry in catalog if entry.msgid not in ("", "translator-credits") and not entry.obsolete]
    finished = [entry for entry in entries if entry.translated()]
    pairs = [pair[::-1] if is_turned else pair for entry in finished for pair in _pairs(entry)]
    notes: list[str] = []
    note_skipped(notes, path, len(entries) - len(finished), "untranslated or fuzzy")
    return Reader(languages, lambda: pairs, [path], notes=notes)


def _parse(path: Path, encoding: str | None) -> Any:
    import polib

    from nmt.text.formats.po import parse_po

    head = read_whole(path, MAX_MEGABYTES)[:20_000].decode("ascii", "replace")
    try:
        text = "\n".join(read_lines(path, encoding or polib.detect_encoding(head)))
    except UsageError as error:
        raise NmtError(f"{path}: {error}") from error
    with named(str(path)):
        return parse_po(text)


def _language_in_path(path: Path) -> str:
    """As in `de.po`, `app.pt_BR.po` or `de/LC_MESSAGES/app.po`."""
    names = [uncompressed(path).stem.rpartition(".")[2]]
    names += [path.parent.parent.name] if path.parent.name == "LC_MESSAGES" else []
    return next(filter(is_known, names), "")


def _pairs(entry: Any) -> Iterator[Pair]:
    """A language without plurals has one form for both."""
    forms = [text for _, text in sorted(entry.msgstr_plural.items())] or [entry.msgstr]
    yield one_line(entry.msgid), one_line(forms[0])
    if entry.msgid_plural:
        yield one_line(entry.msgid_plural), one_line(forms[:2][-1])

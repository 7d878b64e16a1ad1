"""Reads the finished translations of a gettext PO file as pairs."""

from collections import Counter
from pathlib import Path

from nmt.corpora.formats.labels import is_known, stated_direction
from nmt.corpora.formats.plurals import UNEXPLAINED, forms_to_pair
from nmt.corpora.formats.reader import Pair, Reader, Request, note_skipped, one_line
from nmt.support.text import read_lines, read_whole, uncompressed
from nmt.text.formats import named
from nmt.text.formats.po_syntax import Catalog, PoEntry, file_encoding, parse_po

MAX_MEGABYTES = 20


def open_po(path: Path, request: Request) -> Reader:
    content = read_whole(path, MAX_MEGABYTES)
    text = "\n".join(read_lines(path, request.encoding or file_encoding(content)))
    with named(str(path)):
        catalog = parse_po(text)
    source = catalog.stated("X-Source-Language")
    target = catalog.stated("Language").partition("@")[0] or _language_in_path(path)
    languages, is_turned = stated_direction((source, target), request.languages, path, usual_source="en")
    pairs, skipped = _pairs(catalog)
    if is_turned:
        pairs = [(target, source) for source, target in pairs]
    notes: list[str] = []
    for reason, count in skipped.items():
        note_skipped(notes, path, count, reason)
    return Reader(languages, lambda: pairs, [path], notes=notes)


def _language_in_path(path: Path) -> str:
    """Returns the language that a path such as `de.po`, `app.pt_BR.po` or `de/LC_MESSAGES/app.po` names, or ""."""
    names = [uncompressed(path).stem.rpartition(".")[2]]
    names += [path.parent.parent.name] if path.parent.name == "LC_MESSAGES" else []
    return next(filter(is_known, names), "")


def _pairs(catalog: Catalog) -> tuple[list[Pair], Counter[str]]:
    """Returns a pair for each translated msgid and msgid_plural, and the count of the others by reason."""
    plural_forms = catalog.stated("Plural-Forms")
    pairs: list[Pair] = []
    skipped: Counter[str] = Counter()
    for entry in catalog.entries:
        if not entry.is_message:
            skipped["with no message, such as translators' credits"] += 1
        elif not any(entry.translations.values()):
            skipped["untranslated"] += len(entry.sources)
        elif "fuzzy" in entry.flags:
            skipped["fuzzy"] += len(entry.sources)
        elif not (forms := _forms(entry, plural_forms)):
            skipped[UNEXPLAINED] += len(entry.sources)
        else:
            for source, form in zip(entry.sources, forms, strict=True):
                if translation := entry.translations.get(form):
                    pairs.append((one_line(source), one_line(translation)))
                else:
                    skipped["untranslated"] += 1
    skipped["obsolete"] = catalog.obsolete_count
    return pairs, skipped


def _forms(entry: PoEntry, plural_forms: str) -> tuple[int, ...] | None:
    """Returns the form that translates each source of an entry, or None if that cannot be told."""
    return (0,) if len(entry.sources) == 1 else forms_to_pair(plural_forms, max(entry.translations))

"""Tells from its name what a file holds: both sides in some format, or one side in some language."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from nmt.corpora.formats.catalogs import open_po
from nmt.corpora.formats.labels import SIDE_WORDS, choose_labels, is_known, is_language, matching
from nmt.corpora.formats.markup import open_xml
from nmt.corpora.formats.reader import OneSideError, Pair, Reader, Request
from nmt.corpora.formats.records import open_jsonl, open_parquet
from nmt.corpora.formats.segments import SGML, is_mteval, read_segments
from nmt.corpora.formats.tables.delimited import open_delimited
from nmt.corpora.formats.tables.spreadsheets import open_spreadsheet
from nmt.support.errors import NmtError
from nmt.support.languages import Languages, canonical
from nmt.support.text import NotTextError, format_of, uncompressed, unequal_lengths

FORMATS: dict[str, Callable[[Path, Request], Reader]] = {
    **dict.fromkeys((".tsv", ".tab", ".csv", ".txt"), open_delimited),
    ".xlsx": open_spreadsheet,
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), open_jsonl),
    ".parquet": open_parquet,
    **dict.fromkeys((".tmx", ".xml", ".xlf", ".xliff", ".sdlxliff"), open_xml),
    ".po": open_po,
}
"""Files that hold both sides, by suffix."""
OTHER_FORMATS = frozenset("tar tgz rar pdf xls doc docx ods odt rtf htm html srt vtt pot".split())  # noqa: SIM905
OTHER_EXTENSIONS = OTHER_FORMATS | {"md", "py", "sh", "log", "zip", "bak", "ids", "yml", "bin", "tmp"}
BENCHMARK_SPLITS = ("dev", "devtest")
SHARD = re.compile(r"[-_.](\d{1,9})-of-(\d{1,9})[^.]*")


class SideFile(NamedTuple):
    """What the name of a file with one language says: the corpus that it belongs to, and its language."""

    stem: str
    label: str
    is_benchmark: bool = False


def side_of(path: Path, wanted: Languages | None) -> SideFile | None:
    """Reads a name such as `train.en`, `train.en.txt`, `news-src.en.sgm` or FLORES's `eng_Latn.dev`.

    Returns None for any other name. A suffix that is also a file extension, such as `tar` (Tarahumara) or `bak`
    (Bashkir), is a language only if it is one of the `wanted` ones.
    """
    name = Path(SHARD.sub("", uncompressed(path).name) or "_")
    wrapper = name.suffix.lower()
    if wrapper[1:] in BENCHMARK_SPLITS and (name.stem in (wanted or ()) or _is_flores_label(name.stem)):
        return SideFile(wrapper[1:], name.stem, is_benchmark=True)
    is_wrapped = wrapper in (".txt", *SGML) or (wrapper == ".xml" and is_mteval(path))
    if is_wrapped and wrapper[1:] not in (wanted or ()):
        name = name.with_suffix("")
    label = name.suffix[1:]
    if _is_extension(label):
        is_side = any(matching(language, [label]) for language in wanted or ())
    elif wrapper == ".txt":
        is_side = is_known(label) or label.lower() in SIDE_WORDS
    else:
        is_side = is_language(label)
    if is_side or label in (wanted or ()):
        return SideFile(re.sub(r"[-.](src|ref)$", "", name.stem), label, is_benchmark=name.stem == "devtest")
    return None


def _is_extension(label: str) -> bool:
    return f".{label.lower()}" in FORMATS or label.lower() in OTHER_EXTENSIONS


def _is_flores_label(label: str) -> bool:
    return is_language(label) and canonical(label) is not None


def shard_of(path: Path) -> tuple[int, int] | None:
    """Returns the number of a shard and the count of shards, or None for a file that is no shard."""
    match = SHARD.search(path.name)
    return (int(match[1]), int(match[2])) if match else None


def not_a_format(path: Path, kind: str = "") -> NmtError:
    return NmtError(
        f"{path} is {kind and f'{kind}, '}not a format that nmt reads. A corpus is a folder or a .zip of one, a file "
        f"NAME.SRC beside NAME.TGT (also with .sgm or .xml), or a file that ends in {', '.join(FORMATS)}."
    )


def open_both_sides(path: Path, request: Request) -> Reader:
    if format_of(path) not in FORMATS:
        raise not_a_format(path)
    try:
        return FORMATS[format_of(path)](path, request)
    except NotTextError as error:
        raise not_a_format(path, f"{error.kind} under another name") from error


def open_sides(files: Sequence[Path], request: Request) -> Reader:
    """Pairs the lines of two of these files, which hold one text in several languages."""
    sides = [side for file in files if (side := side_of(file, request.languages))]
    labels = [side.label for side in sides]
    if len(files) < 2:
        raise OneSideError(
            f"{files[0]} is one side of a corpus, and no file with the other language lies beside it. "
            "If that language's code looks like a file extension, as tar does, name it with --langs."
        )
    languages, *chosen = choose_labels(labels, request.languages, files[0].with_name(f"{sides[0].stem}.*"))
    paths = [files[labels.index(label)] for label in chosen]

    def segments(path: Path) -> Iterator[str]:
        suffix_is_language = format_of(path)[1:] in map(str.lower, chosen)
        return read_segments(path, request.encoding, trust_suffix=not suffix_is_language)

    def count(path: Path) -> int:
        return sum(1 for _ in segments(path))

    def pairs() -> Iterator[Pair]:
        for source, target in zip_longest(*map(segments, paths)):
            if source is not None and target is not None:
                yield source, target
            elif (source or target or "").strip():  # An editor may leave blank lines at the end of one.
                counts = {str(path): count(path) for path in paths}
                raise unequal_lengths(counts) if all(counts.values()) else OneSideError(str(unequal_lengths(counts)))

    return Reader(languages, pairs, paths, lambda: count(paths[0]))

"""Opens what `--data` names as a corpus: every command gets its pairs this way."""

import csv
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

from nmt.corpora.formats import hub
from nmt.corpora.formats.benchmarks import benchmark_name, is_benchmark, open_benchmark
from nmt.corpora.formats.folders import corpus_stem, open_file, open_folder
from nmt.corpora.formats.prepared import PreparedFolder
from nmt.corpora.formats.reader import SPLITS, Pair, Reader, Request, Splits
from nmt.runs.teacher_record import TeacherRecord
from nmt.support.cache import locked_entry, stamp
from nmt.support.errors import NmtError, UsageError, suggest
from nmt.support.languages import Languages, base_language, split_langs
from nmt.support.text import file_on_disk

MAX_NAME_CHARACTERS = 60


@dataclass(frozen=True)
class Corpus:
    name: str
    """Safe as a file name."""
    sources: list[str]
    """As a config records them: paths are absolute."""
    languages: Languages
    request: Request
    splits: Splits
    origins: dict[int, int] = field(default_factory=dict)
    """By the `id` of each reader, the number of its source."""
    teacher: TeacherRecord | None = None
    synthetic_key: list[Any] = field(default_factory=list)
    """Whatever a teacher's pairs depend on, besides their files."""

    def pairs(self, split: str) -> Iterator[Pair]:
        """Yields the unfiltered pairs of `train`, `valid` or `test`, or none if the sources lack that split."""
        return chain.from_iterable(reader.pairs() for reader in self.splits[split])

    def count(self) -> int:
        """Counts the pairs of the training split, before any filter."""
        with locked_entry("count", self.key, self.stamp()) as entry:
            metadata = entry.metadata()
            if not metadata:
                metadata = {"pairs": sum(reader.count() for reader in self.splits["train"])}
                entry.clear()
                entry.finish(metadata)
            return int(metadata["pairs"])

    def count_real(self) -> int:
        """Counts the pairs of the training split that come before a teacher's."""
        return sum(reader.count() for reader in self.splits["train"] if not reader.is_synthetic)

    def count_originals(self) -> int | None:
        """Counts the pairs of the training split that come before the derived ones, or returns None if none is."""
        readers = self.splits["train"]
        has_derived = any(reader.is_derived for reader in readers)
        return sum(reader.count() for reader in readers if not reader.is_derived) if has_derived else None

    def weight_of(self, reader: Reader, weights: list[float]) -> float:
        """Returns how often an epoch sees a reader's pairs. `weights` has a number for each source."""
        return 1 if reader.is_synthetic else weights[self.origins[id(reader)]]

    @property
    def is_built_in(self) -> bool:
        return self.sources == ["demo"]

    @cached_property
    def prepared(self) -> PreparedFolder | None:
        """Returns its source, if that is a folder that `nmt train --prepare` wrote."""
        return PreparedFolder.find(Path(self.sources[0])) if len(self.sources) == 1 else None

    @property
    def readers(self) -> list[Reader]:
        return list(chain(*self.splits.values()))

    @property
    def notes(self) -> list[str]:
        return [text for reader in self.readers for text in reader.notes]

    @property
    def files(self) -> list[Path]:
        return [file_on_disk(file) for reader in self.readers for file in reader.files]

    @property
    def key(self) -> list[Any]:
        """Returns what identifies this corpus in the cache."""
        return [self.sources, self.languages, self.request.encoding, self.request.columns, *self.synthetic_key]

    def stamp(self) -> str:
        """Returns a value that changes whenever one of the corpus's files does."""
        return stamp(self.files)


def as_given(sources: Iterable[str | Path] | None) -> list[str] | None:
    """Returns `--data` as a setting. In settings `demo` is the built-in corpus, so a path of that name gets `./`."""
    names = map(str, sources or [])
    return ["./demo" if name == "demo" and Path(name).exists() else name for name in names] or None


def split_columns(columns: str) -> tuple[str, str]:
    """Splits `--columns` in two. A name that holds a comma goes in quotes, as in CSV."""
    names = [name.strip() for name in next(csv.reader([" ".join(columns[:1000].splitlines())], skipinitialspace=True))]
    if len(names) != 2 or not all(names):
        raise UsageError(f"--columns takes SRC,TGT: two header names, or two numbers from 1; not {columns[:100]!r}")
    return names[0], names[1]


def open_corpus(
    sources: list[str], langs: str | None, encoding: str | None, columns: str | None = None, for_testing: bool = False
) -> Corpus:
    """Opens the sources as one corpus, split by split. Without `langs`, the first source settles the languages.

    Test sets such as `newstest2014` are a corpus on their own only `for_testing`.
    """
    if sources and not for_testing and all(map(names_benchmark, sources)):
        advice = "Give it to `nmt eval --data`, or in a further --data beside a corpus to train on."
        raise NmtError(f"{sources[0]} is a test set, and has no pairs to train on. {advice}")
    languages = split_langs(langs) if langs else None
    request = Request(languages, encoding, None if columns is None else split_columns(columns))
    names, recorded, origins = list[str](), list[str](), dict[int, int]()
    splits: Splits = {split: [] for split in SPLITS}
    for source in sources:
        try:
            name, record, found = _open_source(source, request)
        except OSError as error:
            raise NmtError(f"cannot read {error.filename or source}: {error.strerror or error}") from error
        names.append(name)
        origins |= {id(reader): len(recorded) for reader in chain(*found.values())}
        recorded.append(record)
        for split, readers in found.items():
            for reader in readers:
                if same := [other for other in splits[split] if reader.files and other.files == reader.files]:
                    same[0].notes.append(f"{Path(source).name} names pairs that are already read. They count once.")
                else:
                    splits[split].append(reader)
            request = replace(request, languages=request.languages or readers[0].languages)
    assert request.languages
    if training := [reader for reader in splits["train"] if not reader.is_test_set]:
        splits["test"] += [reader for reader in splits["train"] if reader.is_test_set]
        splits["train"] = training
    corpus = Corpus(corpus_name(names), recorded, request.languages, request, splits, origins)
    if columns and not any(reader.has_columns for reader in corpus.readers):
        corpus.readers[0].notes.append(f"--columns has no effect: {corpus.name} is not a table.")
    return corpus


def names_benchmark(source: str) -> bool:
    """Returns whether the source is one of sacreBLEU's test sets, and not a path of the same name."""
    return is_benchmark(source) and not os.path.exists(source)


def corpus_name(names: list[str]) -> str:
    """Joins the names of sources into one that is safe as a file name."""
    return "+".join(re.sub(r"[^\w.-]+", "_", name).strip("._-") or "corpus" for name in names)[:MAX_NAME_CHARACTERS]


def _open_source(source: str, request: Request) -> tuple[str, str, Splits]:
    """Returns a source's name, its form in a config, and its readers. An existing path wins over a hub's name."""
    if source == "demo":
        return source, source, _open_demo(request.languages or ("en", "fr"))
    path = Path(source).expanduser() if source.startswith("~/") else Path(source)
    if source and path.is_dir():
        path = path.resolve()
        if prepared := PreparedFolder.find(path):
            return prepared.name, str(path), prepared.splits(request.languages)
        return path.name, str(path), hub.open_copy(path, request) or open_folder(path, request)
    if path.is_file():
        # The file itself is not resolved: the name of a link tells the format, and the other side lies beside it.
        path = path.parent.resolve() / path.name
        return corpus_stem(path), str(path), open_file(path, request)
    if source in hub.NAMED or source.startswith("hf:"):
        repository = source.removeprefix("hf:").partition(":")[0]
        return repository.rpartition("/")[2], source, hub.open_hub(source, request)
    if names_benchmark(source):
        return benchmark_name(source), source, {"test": [open_benchmark(source, request.languages)]}
    if source == "-" or (source and path.exists()):
        raise NmtError(f"a corpus is read more than once, so it cannot be a pipe: save {source} as a file")
    names = ["demo", *hub.NAMED]
    hint = f"Did you mean {suggest(source, [*names, 'newstest2014'])}? " if source.isalnum() else ""
    if is_benchmark(path.stem):
        hint = f"The name {path.stem} alone downloads that test set. "
    known = f"The corpora: {', '.join(names)}, hf:OWNER/NAME. The test sets: newstestYEAR, sacrebleu:NAME."
    raise NmtError(f"{source}: no such file, folder or corpus. {hint}{known}")


def _open_demo(languages: Languages) -> Splits:
    from nmt.corpora import grammar

    if sorted(map(base_language, languages)) != ["en", "fr"]:
        raise NmtError(f"the built-in corpus is en-fr or fr-en. For {'-'.join(languages)}, name a corpus with --data.")

    @cache
    def pairs(split: str) -> list[Pair]:
        made = grammar.demo_pairs(split)
        return made if base_language(languages[0]) == "en" else [(french, english) for english, french in made]

    files = [Path(grammar.__file__)]  # A changed grammar is a changed corpus.
    return {split: [Reader(languages, partial(pairs, split), files)] for split in SPLITS}

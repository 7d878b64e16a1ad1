"""`evaluate()`, which collects the systems and the test set from runs and files, and scores the systems."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from nmt.evaluation.buckets import DEFAULT_EDGES, check_edges
from nmt.evaluation.frequencies import Frequencies, find_frequencies
from nmt.evaluation.given_scores import GivenScores, given_tallies
from nmt.evaluation.groups import Group, default_models, expand_folders, group_by_seed, grouped
from nmt.evaluation.labels import Location, Locations, as_strings, label_systems
from nmt.evaluation.measures import BLEU, USUAL_KEYS, Tally
from nmt.evaluation.report import build_report
from nmt.evaluation.result import Evaluation
from nmt.evaluation.similarity import SIMILARITY, open_encoder, similarity_tally
from nmt.evaluation.systems import CachedTranslator, System
from nmt.evaluation.ter import TER, EditCounter
from nmt.evaluation.texts import read_texts
from nmt.evaluation.tokenizers import load_bleu
from nmt.evaluation.words import WordCounter, reference_words
from nmt.runs.folder import search_settings
from nmt.support.errors import UsageError

MEASURE_KEYS = [*USUAL_KEYS, TER.key, SIMILARITY.key]


def evaluate(
    models: Locations = (),
    hypotheses: Locations = (),
    *,
    data: Location | None = None,
    source: Location | None = None,
    references: Locations = (),
    langs: str | None = None,
    tokenize: str | None = None,
    lowercase: bool = False,
    measures: str | Sequence[str] = (),
    encoder: Location | None = None,
    scores: GivenScores | None = None,
    by_length: bool = False,
    buckets: Sequence[int] | None = None,
    errors: bool = False,
    by_position: bool = False,
    by_frequency: bool = False,
    training_text: Location | None = None,
    baseline: str | None = None,
    columns: str | None = None,
    encoding: str | None = None,
    device: str = "auto",
    threads: int | None = None,
    **search: Any,
) -> Evaluation:
    """Scores run folders and files of translations, as `nmt eval` does.

    The result's `as_dict()` is what `nmt eval --json` prints. Other keyword arguments override the runs' search
    settings, such as `beam=1`.
    """
    # Whatever can be refused is refused before anything is translated.
    search_settings([], search)
    chosen = _measure_keys(measures, encoder)
    by_length = by_length or buckets is not None
    by_frequency = by_frequency or training_text is not None
    if buckets is not None:
        check_edges(buckets)
    if tokenize is not None:
        load_bleu(tokenize)
    hypothesis_specs, reference_paths = as_strings(hypotheses), as_strings(references)
    found = expand_folders(as_strings(models), by_test_set=data is None and not reference_paths)
    if not found and not hypothesis_specs:
        found = default_models()
    labelled = label_systems([model.spec for model in found], hypothesis_specs)
    names, paths = list(labelled), list(labelled.values())
    opened = [CachedTranslator.open(path, search, device, threads, langs) for path in paths[: len(found)]]
    groups = group_by_seed(found, [model.runs for model in opened], names)
    baseline_index = _find_baseline(baseline, names, paths, groups)

    runs = [run for model in opened for run in model.runs]
    test_set, files = read_texts(runs, paths[len(opened) :], data, source, reference_paths, langs, encoding, columns)
    if test_set.sources is None and (opened or by_length):
        raise UsageError(f"{'translating' if opened else 'scoring by length'} needs the source text: give --src FILE")
    given = given_tallies(scores or {}, labelled, len(test_set.references[0]), encoding)
    wanted = reference_words(test_set.references) if errors or by_position or by_frequency else []
    frequencies = None
    if by_frequency:
        text_path = None if training_text is None else os.fspath(training_text)
        frequencies = find_frequencies(text_path, runs, wanted, encoding, threads)
    edits = EditCounter(test_set.references, test_set.target_language) if TER.key in chosen else None
    sentence_encoder = open_encoder(encoder) if SIMILARITY.key in chosen else None

    systems = [model.system(name, test_set.sources or []) for name, model in zip(names, opened, strict=False)]
    systems += map(System, names[len(opened) :], files)
    outputs = [system.outputs for system in systems]
    tallies = [edits.tally(outputs)] if edits else []
    if sentence_encoder:
        tallies.append(similarity_tally(sentence_encoder, test_set.references, outputs, device, threads))
    tallies += given
    if wanted:
        tallies += _word_tallies(WordCounter(wanted, outputs), errors, by_position, frequencies)

    edges, shown = None, []
    if test_set.sources is not None and (by_length or chosen or errors):
        edges = DEFAULT_EDGES if buckets is None else buckets
    if edges and (by_length or chosen):
        shown = [*(chosen or [BLEU.key]), *(tally.measure.key for tally in given)]
    each = build_report(test_set, systems, edges, baseline_index, tokenize, lowercase, tallies)
    each = replace(each, shown=shown, frequency_source=frequencies and frequencies.source)
    report = grouped(each, groups, baseline_index) if [group.name for group in groups] != names else each
    return Evaluation(**vars(report), each=each, groups=groups)


def _measure_keys(measures: str | Sequence[str], encoder: Location | None) -> list[str]:
    """Returns the key of each measure that is asked for. Naming an encoder asks for the similarity."""
    keys = [str(name).replace("-", "_") for name in ([measures] if isinstance(measures, str) else measures)]
    for key in keys:
        if key not in MEASURE_KEYS:
            raise UsageError(f"unknown measure {key[:40]!r}. There are {', '.join(MEASURE_KEYS)}.")
    return list(dict.fromkeys(keys if encoder is None else [*keys, SIMILARITY.key]))


def _word_tallies(counter: WordCounter, errors: bool, positions: bool, frequencies: Frequencies | None) -> list[Tally]:
    tallies = [*(counter.errors() if errors else []), *(counter.by_position() if positions else [])]
    if frequencies:
        first, *others = counter.by_frequency(frequencies.counts)
        tallies += [replace(first, notes=frequencies.notes), *others]
    return tallies


def _find_baseline(baseline: str | None, names: Sequence[str], paths: Sequence[str], groups: Sequence[Group]) -> int:
    """Returns the index of the system that `baseline` gives by its name or path, or by its group's name or folder."""
    if baseline is None:
        return 0
    if baseline in names:
        return names.index(baseline)
    if Path(baseline) in (places := [Path(path) for path in paths]):
        return places.index(Path(baseline))
    folder = os.path.realpath(baseline)
    inside = {index for index, path in enumerate(paths) if Path(os.path.realpath(path)).is_relative_to(folder)}
    for group in groups:
        if baseline == group.name or inside == set(group.systems):
            return group.systems[0]
    raise UsageError(f"--baseline {baseline} is not one of the systems: {', '.join(group.name for group in groups)}")

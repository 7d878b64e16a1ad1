"""Finds the models for `nmt align`, and runs them on plain or on tokenized text."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from nmt.comparison import Model, split_label, system_names
from nmt.console import note
from nmt.errors import NmtError, UsageError
from nmt.evaluation.tokenized import between_tokens, detokenize
from nmt.runs import find_runs

if TYPE_CHECKING:
    from nmt.decoding.alignment import Alignment


def open_aligners(specs: Sequence[str], search: dict[str, Any], device: str, threads: int | None) -> dict[str, Model]:
    """Runs with attention, by name: those given, or else the newest."""
    if not specs:
        runs = find_runs()
        specs = [str(next((run for run in reversed(runs) if run.config.model.attention != "none"), runs[-1]).path)]
        note(f"Using {specs[0]}")
    labels, paths = zip(*map(split_label, specs), strict=True)
    models = [Model.open(path, search, device, threads) for path in paths]
    for path, model in zip(paths, models, strict=True):
        if not model.has_attention:
            raise NmtError(f"{path} has no attention, so it links no words. Train a model with --attention bahdanau.")
    return dict(zip(system_names(labels, [model.name for model in models], paths), models, strict=True))


def align_tokenized(model: Model, sources: list[str], targets: list[str], shift: int) -> "list[Alignment]":
    """Like `Translator.align`, but the model reads plain text, and its subwords are merged into the lines' tokens.

    Merging into plain words first would lose which of `l'` and `homme` attended to what.
    """
    if len(model.runs) > 1:
        raise UsageError("--tokenized takes single runs, not an ensemble")
    import torch

    from nmt.checkpoint import load_model
    from nmt.data.batches import by_length
    from nmt.decoding.alignment import Alignment, subword_attention
    from nmt.decoding.translator import MAX_SUBWORDS
    from nmt.hardware import find_device, use_threads

    (run,) = model.runs
    use_threads(model.threads)
    network, vocabulary = load_model(run, find_device(model.device))
    plain = [list(map(detokenize, pair, run.languages)) for pair in zip(sources, targets, strict=True)]
    ids = [vocabulary.encode([source.text, target.text]) for source, target in plain]
    lengths = [max(map(len, pair)) for pair in ids]
    if (longest := max(lengths, default=0)) > MAX_SUBWORDS:
        raise NmtError(f"line {lengths.index(longest) + 1} has {longest:,} subwords, and the limit is {MAX_SUBWORDS:,}")

    found = {}
    for group in by_length(lengths, max_sentences=128, max_tokens=MAX_SUBWORDS):
        with torch.inference_mode():
            attention = subword_attention(network, [(ids[line][0], ids[line][1]) for line in group], shift)
        for line, (weights, window) in zip(group, attention, strict=True):
            overlaps = [
                side.overlap(vocabulary.pieces(each)) for side, each in zip(plain[line], ids[line], strict=True)
            ]
            found[line] = Alignment(
                sources[line].split(),
                targets[line].split(),
                between_tokens(weights, *overlaps),
                None if window is None else between_tokens(window, *overlaps) > 0,
            )
    return [found[line] for line in range(len(sources))]

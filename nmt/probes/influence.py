"""How strongly each source position moves each output of a trained model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from nmt.evaluation.labels import label_systems
from nmt.evaluation.texts import read_texts
from nmt.model.build import load_model
from nmt.model.encoder_decoder import EncoderDecoder
from nmt.model.ops import Ops
from nmt.model.packing import Batch, Ids
from nmt.probes.sweep import Measurement, Row
from nmt.runs.folder import Run
from nmt.support.console import progress
from nmt.support.errors import NmtError
from nmt.support.hardware import adapt_threads
from nmt.support.languages import text_length

OUTPUTS_AT_ONCE = 32
PARTS = 10  # Of a sentence.
LONGEST_SOURCE = 200  # Time grows with the cube of the length.


def influence(model: EncoderDecoder, source: Ids, target: Ids) -> np.ndarray:
    """Returns (T, S) the norm of the gradient of each target subword's log-odds at each source subword's embedding.

    The gradient of the log-probability would vanish wherever a model is sure. The pair is copied once for each
    output, so that one backward pass serves many.
    """
    rows, ops = [], Ops()
    for outputs in torch.arange(len(target) + 1, device=model.device).split(OUTPUTS_AT_ONCE):
        batch = Batch.of([(source, target[: int(outputs[-1]) + 1])] * len(outputs), model.device)
        embedded = model.embed(Ops(), model.source_embedding, batch.source.tokens).detach().requires_grad_()
        features = model.follow(ops, model.start(ops, batch.source, embedded), batch.target)
        own = outputs * len(outputs) + outputs - outputs[0]  # Copy i at step outputs[i].
        logits, wanted = ops.linear(features[own], model.output), batch.target.tokens[own, None]
        log_odds = logits.gather(1, wanted)[:, 0] - logits.scatter(1, wanted, -torch.inf).logsumexp(1)
        (gradient,) = torch.autograd.grad(log_odds.sum(), embedded)
        rows.append(batch.source.pad(gradient).cpu().double().norm(dim=-1))
    return torch.cat(rows).numpy()


def measure_influence(
    models: Sequence[str], length: int, count: int, device: torch.device, **files: Any
) -> Measurement:
    """Measures each model on the `count` pairs whose source is nearest to `length`. `read_texts` gets `files`."""
    runs = {name: Run.open(path) for name, path in label_systems(models).items()}
    test_set, _ = read_texts([*runs.values()], **files)
    lengths, sources, targets = test_set.lengths, test_set.sources or [], test_set.references[0]
    usable = [line for line, target in enumerate(targets) if target.strip() and 0 < lengths[line] <= LONGEST_SOURCE]
    if not usable:
        raise NmtError(f"no pair has a reference and a source of 1 to {LONGEST_SOURCE} words")
    lines = sorted(usable, key=lambda line: abs(lengths[line] - length))[:count]
    pairs = [(sources[line], targets[line]) for line in lines]
    rows = [_measure_run(name, run, pairs, device) for name, run in runs.items()]
    return Measurement("influence", {"length": length, "lines": [line + 1 for line in lines]}, rows)


def _measure_run(name: str, run: Run, pairs: Sequence[tuple[str, str]], device: torch.device) -> Row:
    """Returns the first pair's matrix, and means over all pairs, with each sentence cut into `PARTS` equal parts."""
    model, vocabulary = load_model(run, device)
    assert isinstance(model, EncoderDecoder)
    model.requires_grad_(False)
    readings = [vocabulary.read(source) for source, _ in pairs]
    encoded = [(read.ids, vocabulary.encode_target(pair[1], read)) for read, pair in zip(readings, pairs, strict=True)]
    matrices: list[np.ndarray] = []
    with progress(name, len(pairs)) as show:
        for source, target in encoded:
            adapt_threads()
            matrices.append(influence(model, source, target))
            show(len(matrices))

    def averaging(length: int) -> np.ndarray:
        """Returns (PARTS, length) the fraction of each part that each position fills."""
        return np.eye(length).repeat(PARTS, axis=0).reshape(PARTS, length, length).mean(1)

    def by_output(values: list[np.ndarray]) -> np.ndarray:
        return np.mean([averaging(len(value)) @ value for value in values], axis=0)

    source_pieces, target_pieces = ([*shown, "</s>"] for shown in vocabulary.shown(readings[0], encoded[0][1]))
    shares = [matrix / np.maximum(matrix.sum(1, keepdims=True), np.finfo(float).tiny) for matrix in matrices]
    return {
        "name": name,
        "attention": model.settings.attention,
        "source_words": [text_length(source, run.languages[0]) for source, _ in pairs],
        "example": {"source": source_pieces, "target": target_pieces, "sizes": matrices[0].tolist()},
        "mean_sizes": by_output([matrix @ averaging(matrix.shape[1]).T for matrix in matrices]).tolist(),
        "strongest": by_output([matrix.max(1) for matrix in matrices]).tolist(),
        "strongest_share": by_output([share.max(1) for share in shares]).tolist(),
    }

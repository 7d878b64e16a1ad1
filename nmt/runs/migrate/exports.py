"""Runs and replaces older exports. In those of release 0.2.0, the graphs have no version and the card has no digest."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from nmt.runs.export import Export

UNVERSIONED = 2**63 - 1  # The version that ONNX Runtime reports for a graph that has none.
OLDER_VERSIONS = (UNVERSIONED, 1)
Tensors = dict[str, np.ndarray]
_CARD = re.compile(
    r"---\nlanguage:( \[\]|(\n- \S+)+)\npipeline_tag: translation\ntags:\n- onnx\n- nmt\n---\n\n"
    r"# A translator from \S+ to \S+\n\n"
    r"Made with `nmt export`\. It translates one sentence a line, and needs no torch:\n\n"
    r"    nmt translate -m FOLDER text\.\S+\n\n\*\*About it\*\*\n\n\| what +\| +value \|\n\|:-+\|-+:\|\n"
    r"\| model +\| +attention \S+, [\d,]+ parameters \|\n"
    r"\| weights +\| +(float32|int8)(, with a shortlist)? \|\n"
    r"\| trained on +\| +(?P<sources>.*) \|\n"
    r"\| training +\| +[\d,]+ target tokens, on sources of up to \d+ words \|\n"
    r"(\| validation BLEU of the run, greedy +\| +[\d.]+ \|\n)?"
    r"(\| test BLEU of this export, beam \d+ +\| +[\d.]+, on the first [\d,]+ lines of \S+ \(\S+\) \|\n)?"
    r"\nThe scores hold for text like its corpus\. On other text, expect worse\.\n"
)
_METADATA_KEYS = {"format", "started", "code", "step", "parameters", "longest_source", "trained_with"}
_METADATA_KEYS |= {"valid_loss", "valid_bleu", "valid_same_output", "int8", "shortlist", "digests"}


def encode_by_length(encode: Callable[[Tensors], Tensors], version: int, given: Tensors) -> Tensors:
    """Runs an older encoder, which knows no padding, on each run of sentences of one length."""
    counts, groups = given["token_counts"], []
    for rows in np.split(np.arange(len(counts)), np.flatnonzero(np.diff(counts)) + 1):
        tokens = given["tokens"][rows, : counts[rows[0]]]
        encoded = encode(given | {"tokens": tokens})
        groups.append(_padded(encoded, tokens, len(given["positions"])) if version == UNVERSIONED else encoded)
    return {name: np.concatenate([group[name] for group in groups]) for name in groups[0]}


def _padded(encoded: Tensors, tokens: np.ndarray, width: int) -> Tensors:
    """Pads the outputs of release 0.2.0's encoder to `width` positions, and adds the mask that its decoder reads."""
    sentences, length = tokens.shape
    padded = dict(encoded)
    for name, tensor in encoded.items():
        if name.startswith(("position.", "state.traces")):
            padded[name] = np.pad(tensor, [(0, 0)] * (tensor.ndim - 2) + [(0, width - length), (0, 0)])
    padded["lengths"] = np.full((sentences, 1, 1), length, np.float32)
    padded["padding"] = np.zeros((sentences, 1, 1, width), np.float32)
    padded["padding"][..., length:] = -np.inf
    return padded


def unrecorded_files(export: Export) -> set[Path]:
    """Returns the files that 0.2.0 wrote into an export without listing them in `export.json`."""
    cache = export.path / "cache"  # Its `nmt eval` kept results there, in any export.
    results = {*cache.glob("translations-*.json"), *cache.glob("attention-*.json")}
    files = results | ({cache} if results and results == set(cache.iterdir()) else set())
    if export.card_file.name not in export.metadata["digests"]:
        files |= {export.card_file, export.config_file, *export.test_files}
    return files


def has_edited_unrecorded_metadata(export: Export) -> bool:
    """Tells whether an `export.json` with no digest of its own has a key that 0.2.0 never wrote."""
    return not _METADATA_KEYS.issuperset(export.metadata)


def has_edited_unrecorded_card(export: Export) -> bool:
    """Tells whether a card with no digest differs from the form in which 0.2.0 wrote it."""
    if export.card_file.name in export.metadata["digests"] or not export.card_file.exists():
        return False
    card = _CARD.fullmatch(export.card_file.read_text("utf-8", errors="replace"))
    return not card or card["sources"].replace("\\", "") != ", ".join(export.config.data.sources)

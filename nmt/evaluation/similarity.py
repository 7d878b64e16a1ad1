"""Measures how alike an output and its reference are in meaning: the cosine of their sentence encoder's vectors."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nmt.evaluation.labels import Location
from nmt.evaluation.measures import Measure, Tally, mean_tally
from nmt.evaluation.metrics import present_references
from nmt.pretrained.encoder_layout import EncoderLayout
from nmt.runs import hub
from nmt.runs.lineage import public_name
from nmt.support.cache import load_result, save_result, stamp
from nmt.support.console import counted
from nmt.support.digests import dependency_digest, value_digest
from nmt.support.errors import NmtError, UsageError, require_extra
from nmt.support.files import cache_folder
from nmt.support.text import normalize, printable

SIMILARITY = Measure(
    "similarity",
    "Similarity",
    bounds=(-1.0, 1.0),
    decimals=3,
    meaning="the mean cosine between the sentence vectors of an output and its reference",
)
USUAL_ENCODER = "hf:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class Encoder(NamedTuple):
    """A sentence encoder whose files are on this machine. It is loaded only if some score is not in the cache."""

    layout: EncoderLayout
    signature: str
    version: str  # It changes whenever the files do.


def open_encoder(name: Location | None) -> Encoder:
    """Opens a folder, or `hf:OWNER/NAME`. Without a name it opens the usual encoder, but never downloads it."""
    require_extra("pretrained", "--measure similarity", "tokenizers", "transformers")
    if name is None and not hub.cached_encoder(USUAL_ENCODER):
        advice = f"--encoder {USUAL_ENCODER} downloads one of 480 MB, which is then the default."
        raise UsageError(f"--measure similarity needs a sentence encoder. {advice}")
    name = USUAL_ENCODER if name is None else os.fspath(name)
    if os.path.isdir(name):
        folder = Path(name)
    elif name.startswith(hub.PREFIX):
        folder = hub.fetch_encoder(name)
    else:
        raise NmtError(f"--encoder {name} is not a folder. A model on the hub is named hf:OWNER/NAME.")
    layout = EncoderLayout(folder, name)
    files = [path for path in sorted([*folder.glob("*"), *folder.glob("*/*")]) if path.is_file()]
    layout.large_files([path.relative_to(folder).as_posix() for path in files])
    if listing := hub.read_listing(folder):
        return Encoder(layout, f"encoder:{listing.repository}@{listing.commit[:7]}", listing.commit)
    return Encoder(layout, f"encoder:{printable(public_name(str(folder.resolve())))}", stamp(files))


def similarity_tally(
    encoder: Encoder,
    references: Sequence[Sequence[str]],
    outputs: Sequence[Sequence[str]],
    device: str,
    threads: int | None,
) -> Tally:
    """Scores each output by its nearest reference, and a blank one as 0. A line with no reference is left out."""
    wanted = [list(map(normalize, lines)) for lines in present_references(references)]
    written = [list(map(normalize, lines)) for lines in outputs]
    code = dependency_digest(__name__)
    keys = [value_digest([code, encoder.version, wanted, lines]) for lines in written]
    paths = [cache_folder() / "similarity" / f"{key}.json" for key in keys]
    results = list(map(load_result, paths, keys))
    if absent := [index for index, result in enumerate(results) if result is None]:
        computed = _similarities(encoder.layout, wanted, [written[index] for index in absent], device, threads)
        for index, result in zip(absent, computed, strict=True):
            results[index] = result
            with suppress(NmtError):
                save_result(paths[index], keys[index], result)
    tally = mean_tally(SIMILARITY, np.array([result["scores"] for result in results], float).T)
    cut = {line for result in results for line in result["cut"]}
    limit = f"the encoder reads only {encoder.layout.max_tokens} subwords"
    notes = [f"{limit}, so the similarity ignores the end of {counted(len(cut), 'line')}"] if cut else []
    return replace(tally, signature=encoder.signature, notes=notes)


def _similarities(
    layout: EncoderLayout, wanted: list[list[str]], written: list[list[str]], device: str, threads: int | None
) -> list[dict[str, Any]]:
    """Returns for each system its `scores`, and the lines on which a text was `cut`. Each text is encoded once."""
    from nmt.pretrained.encoder import SentenceEncoder
    from nmt.support.hardware import find_device, use_threads

    use_threads(threads)
    texts = list(dict.fromkeys(text for lines in (*wanted, *written) for text in lines if text))
    vectors, is_cut = SentenceEncoder(layout, find_device(device)).encode(texts)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    vector_of = dict(zip(texts, vectors, strict=True))
    cut = {text for text, was_cut in zip(texts, is_cut, strict=True) if was_cut}

    def score(references: list[str], output: str) -> float | None:
        if not all(references):
            return None
        cosines = (float(vector_of[reference] @ vector_of[output]) for reference in references)
        return min(max(cosines), 1.0) if output else 0.0

    return [
        {
            "scores": list(map(score, wanted, lines)),
            "cut": [line for line, output in enumerate(lines) if not cut.isdisjoint([output, *wanted[line]])],
        }
        for lines in written
    ]

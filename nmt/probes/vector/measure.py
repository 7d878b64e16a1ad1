"""Probes each run's final state, and two controls: an untrained encoder and the mean of the embeddings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from nmt.backends import Backend
from nmt.data.batches import by_length
from nmt.data.vocabulary import Vocabulary
from nmt.decoding.encoding import encode_batch, require_recurrent
from nmt.evaluation.buckets import THIN_BELOW, split_by_length
from nmt.model.build import load_model
from nmt.model.packing import Ids
from nmt.model.seq2seq import Seq2Seq
from nmt.probes.sweep import Measurement, Row
from nmt.probes.vector.questions import CHANCE, TASKS, Questions, accuracy
from nmt.probes.vector.readout import read_out
from nmt.probes.vector.sentences import Facts, SentenceRequest, choose_sentences, probed_words
from nmt.runs.folder import Run
from nmt.settings.plugins import uses_plugins
from nmt.support.console import counted, progress
from nmt.support.errors import NmtError
from nmt.support.languages import length_unit, same_languages

VECTORS = ("trained", "untrained", "embeddings")
FIFTHS = 5
SENTENCES_AT_ONCE, SUBWORDS_AT_ONCE = 256, 8192


@dataclass(frozen=True)
class Exam:
    """The facts to fit on, and the questions on the test sentences. Every vector gets the same."""

    fitted: Facts
    tested: Facts
    edges: Sequence[int]
    questions: Questions

    @classmethod
    def of(
        cls, fitted: list[str], tested: list[str], language: str, edges: Sequence[int], random: np.random.Generator
    ) -> "Exam":
        words = probed_words(fitted)
        test_facts = Facts.of(tested, words, language)
        return cls(Facts.of(fitted, words, language), test_facts, edges, Questions.draw(test_facts, edges, random))

    def score(self, vectors: np.ndarray) -> Row:
        """Returns the accuracies of probes on `vectors` (N, D): those of the fitted sentences, then the tested."""
        fitted, tested = np.split(vectors, [len(self.fitted.lengths)])
        marks = self.questions.mark(read_out(fitted, self.fitted, tested))

        def by_task(sentences: np.ndarray) -> Row:
            pairs = vars(self.questions)
            scores = {task: accuracy(pairs[task], marks[task], np.isin(pairs[task].first, sentences)) for task in TASKS}
            return {"sentences": len(sentences), **scores}

        buckets = split_by_length(self.tested.lengths.tolist(), self.edges)
        return {
            "size": vectors.shape[1],
            "overall": by_task(np.arange(len(tested))),
            "buckets": [{"min": bucket.min, "max": bucket.max, **by_task(bucket.lines)} for bucket in buckets],
            "positions": list(self._by_position(marks["words"])),
        }

    def _by_position(self, marks: np.ndarray) -> Iterator[Row]:
        """Yields the accuracy on words in each fifth of a sentence, for the shorter half of them and the longer."""
        pairs, median = self.questions.words, int(np.median(self.tested.lengths))
        fifths = (FIFTHS * self.tested.places[pairs.first, pairs.words[:, 0]]).astype(int)
        is_short = self.tested.lengths[pairs.first] <= median
        for shortest, longest, is_in_half in ((1, median, is_short), (median + 1, None, ~is_short)):
            for fifth in range(FIFTHS):
                where = {"min": shortest, "max": longest, "from": fifth / FIFTHS, "to": (fifth + 1) / FIFTHS}
                yield where | {"words": accuracy(pairs, marks, is_in_half & (fifths == fifth))}


def measure_vectors(
    runs: Mapping[str, Run], request: SentenceRequest, edges: Sequence[int], seed: int, device: torch.device
) -> Measurement:
    """Returns a row for each run and each of `VECTORS`."""
    first, *_ = runs.values()
    language, loaded = first.languages[0], {}
    for name, run in runs.items():
        if not same_languages(run.languages[:1], [language]):
            raise NmtError(f"{first.path} reads {language} and {run.path} {run.languages[0]}. Probe them one by one.")
        model, vocabulary = load_model(run, device)
        loaded[name] = require_recurrent(model, str(run.path)), vocabulary
    random = np.random.default_rng(seed)
    fitted, tested = choose_sentences([*runs.values()], request, edges, random)
    if len(tested) < THIN_BELOW:
        found = f"the probes need {THIN_BELOW} sentences to test on, and have {counted(len(tested), 'sentence')}"
        raise NmtError(f"{found}. Give more with --src FILE.")
    exam, rows = Exam.of(fitted, tested, language, edges, random), list[Row]()
    if not len(exam.questions.words.first):
        cause = "the test sentences share too few words with those to fit on, or no two have the same length"
        raise NmtError(f"there is nothing to ask: {cause}. Give other text with --src FILE.")
    with progress("probing", len(runs) * len(VECTORS)) as show:
        for name, (recurrent, vocabulary) in loaded.items():
            for kind, vectors in zip(VECTORS, _vectors(recurrent, vocabulary, fitted + tested, seed), strict=True):
                rows.append({"name": name, "vector": kind, "unit": length_unit(language), **exam.score(vectors)})
                show(len(rows))
    counts = {"fitted": len(fitted), "tested": len(tested), "words": exam.fitted.places.shape[1]}
    return Measurement("vector", {**counts, "chance": CHANCE, "seed": seed}, rows)


def _vectors(model: Seq2Seq, vocabulary: Vocabulary, lines: list[str], seed: int) -> Iterator[np.ndarray]:
    """Yields the lines' vectors (N, D) of each kind in `VECTORS`."""
    sources = [vocabulary.read(line).ids for line in lines]
    yield _final_states(model, sources)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        untrained = type(model)(model.settings, len(vocabulary))
    yield _final_states(untrained.to(model.device).eval(), sources)
    table = model.source_embedding.detach().cpu().numpy()
    yield np.stack([table[ids].mean(0) for ids in sources])


def _final_states(model: Seq2Seq, sources: Sequence[Ids]) -> np.ndarray:
    ops = Backend.of(fast=not uses_plugins(model.settings)).ops()
    batches = list(by_length([len(ids) for ids in sources], SENTENCES_AT_ONCE, SUBWORDS_AT_ONCE))
    vectors = [encode_batch(model, ops, [sources[index] for index in batch])[1] for batch in batches]
    return np.concatenate(vectors)[np.argsort(np.concatenate(batches))]

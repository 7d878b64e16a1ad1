"""A lexical shortlist: search scores the common subwords, and the few that the corpus pairs with a sentence's own.

Each sentence has its own list, so that its translation does not depend on the batch. Shapes: F common subwords, and
C of the sentence's own.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from nmt.corpora.corpus import open_corpus
from nmt.data.lexicon import Side, cooccurrences
from nmt.data.marks.vocabulary import load_vocabulary
from nmt.data.prepare import prepare
from nmt.data.vocabulary import FIRST_SUBWORD
from nmt.exporting.graph import FLOAT, INT8, INTEGER, Value
from nmt.exporting.layers import INPUT_STEP, ZERO_INPUT, Layers, by_rows, integer_product, rounded
from nmt.runs.folder import Run
from nmt.support.console import warn
from nmt.support.errors import NmtError

COUNTED_PAIRS = 100_000
COMMON = 508  # Beside the bytes, which search finds by their place. Together they fill whole blocks of a product.
TRANSLATIONS = 24  # Kept for each source subword.
PRIOR_PAIRS = 5  # So that one pair makes no certainty.
COPYING = 0.1  # The chance that a subword is given of being its own translation, as in a name.


class Shortlist(NamedTuple):
    common: np.ndarray  # (F,)
    translations: np.ndarray  # (V, TRANSLATIONS)
    chances: np.ndarray  # Likewise, in 255ths: that a target has it, if its source has the row's subword.

    @classmethod
    def of(cls, run: Run) -> Self:
        settings, vocabulary = run.config.data, load_vocabulary(run.vocabulary_file)
        progress = run.read_progress()
        try:
            corpus = open_corpus(settings.sources, settings.langs, settings.encoding, settings.columns)
            data = prepare(corpus, settings, vocabulary, rules=run.data_rules)
        except NmtError as error:
            raise NmtError(f"--shortlist needs the run's corpus, and --int8 does not: {error}") from error
        store = data.train
        if run.config.training.init or (progress and progress.data != data.fingerprint):
            warn("the run learned from other text than its shortlist is counted on. Compare its card with --int8's.")
        places = range(0, len(store), len(store) // COUNTED_PAIRS + 1)
        return cls.learn([(store.source(place), store.target(place)) for place in places], len(vocabulary))

    @classmethod
    def learn(cls, pairs: Sequence[tuple[np.ndarray, np.ndarray]], size: int) -> Self:
        source, target = (Side.of([pair[side] for pair in pairs]) for side in (0, 1))
        lexicon, in_source, in_target = cooccurrences(source, target, size)
        by_frequency = FIRST_SUBWORD + np.argsort(-in_target[FIRST_SUBWORD:], kind="stable")
        common, rare = np.split(by_frequency, [min(COMMON, len(by_frequency) // 2)])
        lexicon = lexicon.where(np.isin(lexicon.targets, rare))
        tie_break = in_target[lexicon.targets].astype(float) / (len(pairs) + 1)  # Below 1, and larger if commoner.
        best, ranks = lexicon.best(lexicon.counts + tie_break, TRANSLATIONS - 1)
        translations = np.repeat(np.arange(size)[:, None], TRANSLATIONS, axis=1)
        translations[best.sources, 1 + ranks] = best.targets
        chances = np.zeros(translations.shape)
        chances[:, 0] = COPYING
        chances[best.sources, 1 + ranks] = best.counts / (in_source[best.sources] + PRIOR_PAIRS)
        stored = translations.astype(np.min_scalar_type(size)), np.ceil(chances * 255).astype(np.uint8)
        return cls(np.concatenate([np.arange(FIRST_SUBWORD), common]), *stored)

    def choose(self, layers: Layers) -> dict[str, Value]:
        """For the encoder: each sentence's subwords (B, F + C), and its part of the output layer."""
        tokens, size = Value(layers, "tokens"), len(self.chances)
        count = layers.input("own_count", [1], INTEGER).op("Min", size - len(self.common))
        offers, chances = (
            layers.op("Gather", table, tokens).reshape(0, -1).op("Cast", to=kind)
            for table, kind in ((self.translations, INTEGER), (self.chances, FLOAT))
        )
        excluded = np.where(np.isin(np.arange(size), self.common), -np.inf, 0)
        votes = (layers.zeros(tokens, 1) + excluded).op("ScatterElements", offers, chances, axis=1, reduction="add")
        _, own = layers.node("TopK", [votes, count], 2)
        subwords = layers.join([layers.zeros(tokens, 1).op("Cast", to=INTEGER) + self.common, own])
        matrix, scales = layers.matrix("output.weight")
        return {
            "sentence.subwords": subwords,
            "sentence.output": matrix.permute(1, 0).op("Gather", own).permute(0, 2, 1),
            "sentence.scales": layers.op("Gather", scales, own).unsqueeze(1),
            "sentence.bias": layers.op("Gather", layers.weights["output.bias"], subwords).unsqueeze(1),
        }

    def predict(self, layers: Layers, features: Value) -> Value:
        """For the decoder: (B, K, E) -> log-probabilities (L, F + C), of the rows that the input `listed` names."""
        matrix, scales = layers.matrix("output.weight")
        inputs, row_scales = by_rows(features)
        levels = rounded(inputs)
        common, common_scales = (layers.op("Gather", part, self.common, axis=-1) for part in (matrix, scales))
        own = levels.op("MatMulInteger", layers.input("sentence.output", ("B", None, "C"), INT8), ZERO_INPUT)
        own = own.op("Cast", to=FLOAT) * (layers.input("sentence.scales", ("B", 1, "C")) * INPUT_STEP)
        logits = layers.join([integer_product(levels, common, common_scales), own]) * row_scales
        logits += layers.input("sentence.bias", ("B", 1, None))
        rows = logits.op("Flatten", axis=2).op("Gather", layers.input("listed", ["L2"], INTEGER))
        return rows.op("LogSoftmax", axis=-1)

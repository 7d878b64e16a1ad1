"""A lexical shortlist: search scores the common subwords, and the few that the corpus pairs with a sentence's own.

Each sentence has its own list, so that its translation does not depend on the batch. Shapes: F common subwords, and
C of the sentence's own.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nmt.corpora.teacher import open_training_corpus
from nmt.data.lexicon import Side, cooccurrences
from nmt.data.marks.vocabulary import load_vocabulary
from nmt.data.prepare import prepare
from nmt.data.rare import MIN_SENTENCES
from nmt.data.vocabulary import FIRST_SUBWORD
from nmt.exporting.int8 import ZERO_LEVEL, Int8Matrix, Int8Ops, onnx_op
from nmt.exporting.onnx_graph import Input, Named
from nmt.runs.folder import Run
from nmt.support.console import warn
from nmt.support.errors import NmtError

COUNTED_PAIRS = 100_000
COMMON = 508  # Beside the bytes, which search finds by their place. Together they fill whole blocks of a product.
TRANSLATIONS = 24  # Kept for each source subword.
PRIOR_PAIRS = 5  # So that one pair makes no certainty.
COPYING = 0.1  # The chance that a subword is given of being its own translation, as in a name.
EXAMPLE_COUNT = 17  # The C that graphs are traced with. They serve any other too.


class Shortlist(NamedTuple):
    common: np.ndarray  # (F,)
    translations: np.ndarray  # (V, TRANSLATIONS)
    chances: np.ndarray  # Likewise, in 255ths: that a target has it, if its source has the row's subword.

    @classmethod
    def of(cls, run: Run) -> Self:
        settings, vocabulary = run.config.data, load_vocabulary(run.vocabulary_file)
        progress = run.read_progress()
        try:
            corpus = open_training_corpus(settings)
            data = prepare(corpus, settings, vocabulary, rules=run.data_rules)
        except NmtError as error:
            raise NmtError(f"--shortlist needs the run's corpus, and --int8 does not: {error}") from error
        store = data.train
        if run.config.training.init or (progress and progress.data != data.fingerprint):
            warn("the run learned from other text than its shortlist is counted on. Compare its card with --int8's.")
        places = range(0, len(store), len(store) // COUNTED_PAIRS + 1)
        pairs = [(store.source(place), store.target(place)) for place in places]
        shortlist = cls.learn(pairs, len(vocabulary))
        # The translations of a subword from just one or two sentences would be the words of those sentences.
        originals = [pair for place, pair in zip(places, pairs, strict=True) if place < data.originals]
        rare = np.flatnonzero(_different_targets(originals, len(vocabulary)) < MIN_SENTENCES)
        shortlist.translations[rare], shortlist.chances[rare, 1:] = rare[:, None], 0
        return shortlist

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


def _different_targets(pairs: Sequence[tuple[np.ndarray, np.ndarray]], size: int) -> np.ndarray:
    """Returns for each source subword (V,) the number of different target sentences that it is paired with."""
    subwords_by_target: dict[bytes, set[int]] = defaultdict(set)
    for source, target in pairs:
        subwords_by_target[target.tobytes()].update(source.tolist())
    return np.bincount(np.fromiter(chain.from_iterable(subwords_by_target.values()), int), minlength=size)


class ShortlistLayer:
    """The int8 output layer, cut down to each sentence's list."""

    def __init__(self, shortlist: Shortlist, ops: Int8Ops) -> None:
        self.ops, self.output = ops, ops.model.output
        self.matrix, self.bias = ops.matrices[self.output.weight], self.output.bias
        # Each column's product with inputs that are all 0, and so at `ZERO_LEVEL`.
        self.zeros = self.matrix.levels.sum(0, dtype=torch.int32) * int(ZERO_LEVEL)
        self.common, self.translations, self.chances = map(torch.from_numpy, shortlist)

    def encoder_inputs(self) -> dict[str, Input]:
        """Returns an example of what `choose` reads beside the tokens: C."""
        return {"own_count": Input(torch.tensor([EXAMPLE_COUNT]), {})}

    def decoder_inputs(self, sentences: int) -> dict[str, Input]:
        """Returns examples of what `predict` reads."""
        columns = torch.zeros(sentences, len(self.matrix.levels), EXAMPLE_COUNT, dtype=torch.int8)
        return {
            "listed": Input(torch.arange(2), {0: "listed"}),
            "sentence.output": Input(columns, {0: "B", 2: "C"}),
            "sentence.zeros": Input(torch.ones(sentences, 1, EXAMPLE_COUNT, dtype=torch.int32), {0: "B", 2: "C"}),
            "sentence.scales": Input(torch.ones(sentences, 1, EXAMPLE_COUNT), {0: "B", 2: "C"}),
            "sentence.bias": Input(torch.ones(sentences, 1, EXAMPLE_COUNT), {0: "B", 2: "C"}),
        }

    def choose(self, inputs: Named) -> Named:
        """Returns each sentence's subwords (B, F + C), and the output layer's columns for the C of its own."""
        tokens, size = inputs["tokens"], len(self.chances)
        offers, chances = (F.embedding(tokens, table).flatten(1) for table in (self.translations, self.chances))
        votes = torch.zeros(size).index_fill(0, self.common, -torch.inf).expand(tokens.shape[0], size)
        votes = votes.scatter_add(1, offers.long(), chances.float())
        count = inputs["own_count"].clamp(max=size - len(self.common)).item()
        own = votes.topk(count, sorted=False).indices  # type: ignore[arg-type]
        return {
            "sentence.subwords": torch.cat([self.common.expand(tokens.shape[0], -1), own], dim=1),
            "sentence.output": F.embedding(own, self.matrix.levels.T).mT,
            "sentence.zeros": self.zeros[own][:, None],
            "sentence.scales": self.matrix.scales[own][:, None],
            "sentence.bias": self.bias[own][:, None],
        }

    def predict(self, features: Tensor, inputs: Named) -> Tensor:
        """Turns features (B, K, E) into log-probabilities (L, F + C) for the rows that the input `listed` names."""
        rounded = self.ops.rounded(features, self.output)
        common_columns = Int8Matrix(*(part.index_select(-1, self.common) for part in self.matrix))
        common = common_columns.multiply(rounded, self.bias.index_select(0, self.common))
        shape = (*features.shape[:2], inputs["sentence.output"].shape[2])
        # ONNX Runtime has a fast kernel for a single row, but only if the caller subtracts the zero level.
        own = onnx_op("MatMulInteger", [rounded.levels, inputs["sentence.output"]], torch.int32, shape)
        own = own - inputs["sentence.zeros"]
        steps = rounded.step if rounded.row_scales is None else rounded.step * rounded.row_scales
        own = own.float() * steps * inputs["sentence.scales"] + inputs["sentence.bias"]
        return torch.cat([common, own], dim=-1).flatten(0, 1).index_select(0, inputs["listed"]).log_softmax(-1)

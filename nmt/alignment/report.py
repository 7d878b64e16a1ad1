"""`nmt align`: the links that several models find in one text, as heatmaps and against gold links."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Protocol

from nmt.alignment.gold import Gold, LinkScores, TokenPair, diagonal, read_gold, score_links
from nmt.alignment.links import Alignment, SubwordAttention, merged, regrouped
from nmt.alignment.tokenized import detokenize
from nmt.data.vocabulary import Vocabulary
from nmt.display.heatmaps import MAX_WORDS, Heatmap
from nmt.display.tables import Table
from nmt.runs.folder import Run
from nmt.support.console import note
from nmt.support.errors import NmtError
from nmt.support.files import JSON_FORMAT

MAX_DRAWN = 5
MAX_PICTURE_WORDS = 2400  # Of all its heatmaps together: each word takes some milliseconds to draw.


class Aligner(Protocol):
    """The part of a `Translator` that `nmt align` uses."""

    run: Run | None
    vocabulary: Vocabulary

    def align(self, sources: list[str], targets: list[str] | None, shift: int) -> list[Alignment]: ...

    def attend(self, sources: list[str], targets: list[str], shift: int) -> list[SubwordAttention]: ...


@dataclass(frozen=True)
class TextToAlign:
    """The sentences to align. Without `targets`, each model aligns its own translations."""

    lines: list[int]  # Which of the files' lines these are, from 0.
    sources: list[str]
    targets: list[str] | None
    gold: Sequence[Gold] = ()
    gold_tokens: Sequence[TokenPair] = ()


@dataclass(frozen=True)
class AlignmentReport:
    """Each model's alignments of one text."""

    text: TextToAlign
    by_model: dict[str, list[Alignment]]

    def pharaoh(self) -> str:
        """Returns the links in Pharaoh format: a line for each pair, with a tab between models."""
        rows = zip(*self.by_model.values(), strict=True)
        return "".join("\t".join(each.pharaoh() for each in row) + "\n" for row in rows)

    def heatmaps(self, as_picture: bool = False) -> list[list[Heatmap]]:
        """Returns a row for each of the first sentences that can be drawn, with a heatmap for each model."""
        rows: list[list[Heatmap]] = []
        room = MAX_PICTURE_WORDS if as_picture else math.inf
        for place, found in enumerate(zip(*self.by_model.values(), strict=True)):
            sizes = [size for one in found for size in one.weights.shape]
            if len(rows) < MAX_DRAWN and min(sizes) > 0 and max(sizes) <= MAX_WORDS and sum(sizes) <= room:
                room -= sum(sizes)
                rows.append([self._heatmap(name, place) for name in self.by_model])
        limits = f"a heatmap needs 1 to {MAX_WORDS} words on each side"
        if as_picture:
            limits += f", and a picture holds {MAX_PICTURE_WORDS:,} in all"
        if not rows:
            raise NmtError(f"there is nothing to draw: {limits}")
        if len(rows) < (count := len(self.text.lines)):
            advice = f"Choose up to {MAX_DRAWN} with --lines" if len(rows) == MAX_DRAWN else limits.capitalize()
            note(f"Drawing {len(rows)} of {count:,} lines. {advice}.")
        return rows

    def _heatmap(self, name: str, place: int) -> Heatmap:
        gold = vars(self.text.gold[place]) if self.text.gold else {}
        return Heatmap(f"{name}, line {self.text.lines[place] + 1}", **vars(self.by_model[name][place]), **gold)

    def as_dict(self) -> dict[str, Any]:
        """Returns the error against the gold links, as `nmt align --json` prints it."""
        *models, (_, baseline) = self._errors()
        systems = [{"name": name, **asdict(scores)} for name, scores in models]
        sentences = len(self.text.gold)
        return {"format": JSON_FORMAT, "sentences": sentences, "systems": systems, "diagonal": asdict(baseline)}

    def error_table(self) -> Table:
        rows = [
            [name, *("-" if value is None else f"{value:.3f}" for value in asdict(scores).values())]
            for name, scores in self._errors()
        ]
        title = f"Alignment error on {len(self.text.gold):,} of the gold pairs"
        return Table(title, ["system", "precision", "recall", "AER"], rows)

    def _errors(self) -> list[tuple[str, LinkScores]]:
        """Returns the scores of each model, and then those of the diagonal baseline."""
        links = [(name, [each.links for each in found]) for name, found in self.by_model.items()]
        pairs = next(iter(self.by_model.values()))
        links.append(("diagonal", [diagonal(len(each.source_words), len(each.target_words)) for each in pairs]))
        return [(name, score_links(found, self.text.gold)) for name, found in links]


def choose_text(
    sides: list[list[str]],
    lines: list[int],
    gold: str | None = None,
    gold_base: int | None = None,
    encoding: str | None = None,
) -> TextToAlign:
    """Returns these `lines` of the sources and of the targets, if `sides` has both, with their links in `gold`."""
    sources, *targets = ([side[line] for line in lines] for side in sides)
    if not gold:
        return TextToAlign(lines, sources, targets[0] if targets else None)
    texts = list(zip(*sides, strict=True))
    file = read_gold(gold, texts, gold_base, encoding)
    if gold_base is None:
        note(f"Reading the gold links as {file.base}-based: only then do they all fit the text.")
    for line in lines:
        if list(map(len, file.tokens[line])) != [len(side.split()) for side in texts[line]]:
            note(f"Only plain spaces separate the gold links' tokens: line {line + 1} holds a space of another kind.")
            break
    links, tokens = [file.pairs[line] for line in lines], [file.tokens[line] for line in lines]
    return TextToAlign(lines, sources, targets[0], links, tokens)


def align(text: TextToAlign, model: Aligner, shift: int, tokenized: bool) -> list[Alignment]:
    """Returns one model's alignment of each pair. With gold links, it is between the tokens that they count."""
    if tokenized:
        found = align_tokenized(model, text.sources, text.targets or [], shift)
    else:
        found = model.align(text.sources, text.targets, shift)
    return [regrouped(*pair) for pair in zip(found, text.gold_tokens, strict=True)] if text.gold else found


def align_tokenized(model: Aligner, sources: list[str], targets: list[str], shift: int) -> list[Alignment]:
    """Aligns tokenized lines. The model reads them as plain text, and its subwords are merged into their tokens.

    Merging into plain words first would lose which of `l'` and `homme` attended to what.
    """
    assert model.run
    languages = model.run.languages
    plain = [list(map(detokenize, pair, languages)) for pair in zip(sources, targets, strict=True)]
    attention = model.attend([source.text for source, _ in plain], [target.text for _, target in plain], shift)
    found = []
    for source, target, sides, (ids, weights, window) in zip(sources, targets, plain, attention, strict=True):
        pieces = model.vocabulary.shown(model.vocabulary.read(sides[0].text), ids[1])
        overlaps = [side.overlap(shown) for side, shown in zip(sides, pieces, strict=True)]
        found.append(merged([source.split(), target.split()], overlaps, weights, window))
    return found

"""`nmt align`: the links that several models find in one text, as heatmaps and against gold links."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from nmt.alignment.gold import Gold, LinkScores, TokenPair, diagonal, read_gold, score_links
from nmt.alignment.links import Alignment, merged, regrouped
from nmt.alignment.tokenized import detokenize
from nmt.display.heatmaps import MAX_WORDS, Heatmap
from nmt.display.tables import Table
from nmt.evaluation.labels import label_systems
from nmt.evaluation.systems import CachedTranslator
from nmt.evaluation.texts import read_files
from nmt.runs.folder import find_runs
from nmt.support.console import note
from nmt.support.errors import NmtError
from nmt.support.files import JSON_FORMAT

MAX_DRAWN = 5
MAX_PICTURE_WORDS = 2400  # Of all its heatmaps together: each word takes some milliseconds to draw.


@dataclass(frozen=True)
class TextToAlign:
    lines: list[int]  # Which of the files' lines these are, from 0.
    sources: list[str]
    targets: list[str] | None
    gold: Sequence[Gold] = ()
    gold_tokens: Sequence[TokenPair] = ()


@dataclass(frozen=True)
class AlignmentReport:
    text: TextToAlign
    by_model: dict[str, list[Alignment]]

    def pharaoh(self) -> str:
        """A line for each pair, with a tab between models."""
        rows = zip(*self.by_model.values(), strict=True)
        return "".join("\t".join(each.pharaoh() for each in row) + "\n" for row in rows)

    def heatmaps(self, as_picture: bool = False) -> list[list[Heatmap]]:
        """A row for each of the first sentences that can be drawn, with a heatmap for each model."""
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
        """The error against the gold links, as `nmt align --json` prints it."""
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
        """Each model's, and then the diagonal's."""
        links = [(name, [each.links for each in found]) for name, found in self.by_model.items()]
        pairs = next(iter(self.by_model.values()))
        links.append(("diagonal", [diagonal(len(each.source_words), len(each.target_words)) for each in pairs]))
        return [(name, score_links(found, self.text.gold)) for name, found in links]


def read_text_to_align(
    source: str,
    reference: str | None,
    choose_lines: Callable[[int], list[int]],
    gold: str | None = None,
    gold_base: int | None = None,
    encoding: str | None = None,
) -> TextToAlign:
    """`choose_lines` gets the files' count of lines."""
    sides = read_files([("--src", source), *([("--ref", reference)] if reference else [])], encoding)
    lines = choose_lines(len(sides[0]))
    sources, *targets = ([side[line] for line in lines] for side in sides)
    if not gold:
        return TextToAlign(lines, sources, targets[0] if targets else None)
    texts = list(zip(*sides, strict=True))
    file = read_gold(gold, texts, gold_base, encoding)
    if gold_base is None:
        note(f"Reading the gold links as {file.base}-based: only then do they all fit the text.")
    for line in lines:
        if list(map(len, file.tokens[line])) != [len(side.split()) for side in texts[line]]:
            note(f"Only plain spaces part the gold links' tokens: line {line + 1} holds a space of another kind.")
            break
    links, tokens = [file.pairs[line] for line in lines], [file.tokens[line] for line in lines]
    return TextToAlign(lines, sources, targets[0], links, tokens)


def open_aligners(
    specs: Sequence[str], search: dict[str, Any], device: str, threads: int | None
) -> dict[str, CachedTranslator]:
    """Runs with attention, by name: those given, or else the newest."""
    if not specs:
        runs = find_runs()
        specs = [str(next((run for run in reversed(runs) if run.has_attention), runs[-1]).path)]
        note(f"Using {specs[0]}")
    models = {}
    for name, path in label_systems(specs).items():
        models[name] = CachedTranslator.open(path, search, device, threads)
        if not models[name].has_attention:
            raise NmtError(f"{path} has no attention, so it links no words. Train a model with --attention bahdanau.")
    return models


def align(text: TextToAlign, models: dict[str, CachedTranslator], shift: int, tokenized: bool) -> AlignmentReport:
    from nmt.decoding.limits import numbered_as

    found = {}
    with numbered_as(text.lines):
        for name, model in models.items():
            if tokenized:
                found[name] = align_tokenized(model, text.sources, text.targets or [], shift)
            else:
                found[name] = model.load().align(text.sources, text.targets, shift)
            if text.gold:
                found[name] = [regrouped(*pair) for pair in zip(found[name], text.gold_tokens, strict=True)]
    return AlignmentReport(text, found)


def align_tokenized(model: CachedTranslator, sources: list[str], targets: list[str], shift: int) -> list[Alignment]:
    """Like `Translator.align`, but the model reads plain text, and its subwords are merged into the lines' tokens.

    Merging into plain words first would lose which of `l'` and `homme` attended to what.
    """
    translator, languages = model.load(), model.runs[0].languages
    plain = [list(map(detokenize, pair, languages)) for pair in zip(sources, targets, strict=True)]
    attention = translator.attend([source.text for source, _ in plain], [target.text for _, target in plain], shift)
    found = []
    for source, target, sides, (ids, weights, window) in zip(sources, targets, plain, attention, strict=True):
        pieces = translator.vocabulary.shown(translator.vocabulary.read(sides[0].text), ids[1])
        overlaps = [side.overlap(shown) for side, shown in zip(sides, pieces, strict=True)]
        found.append(merged([source.split(), target.split()], overlaps, weights, window))
    return found

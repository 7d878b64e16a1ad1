"""The summary table of a study, with the notes that a reader needs to interpret it."""

from collections.abc import Iterator, Sequence
from typing import Any

from nmt.display.tables import Table
from nmt.evaluation.measures import BLEU
from nmt.evaluation.report import EvaluationReport
from nmt.evaluation.tables import score_cell
from nmt.studies.controls import FLOOR
from nmt.studies.plan import StudyPlan, TestSet
from nmt.support.console import duration


def summary_table(
    plan: StudyPlan, test: TestSet, variants: EvaluationReport, means: Sequence[dict[str, Any]], remarks: Sequence[str]
) -> Table:
    """Returns a table with a row for each variant, without empty columns. `means` has each variant's JSON."""
    rows = []
    for result, mean in zip(variants.results, means, strict=True):
        published, spread = plan.recipe.study.variant(mean["name"]).published, mean["bleu_sd"]
        searched = mean["search_sentences_per_second"]
        by_seed = ", ".join(f"{seed.overall.bleu:.1f}" for seed in result.members)
        rows.append(
            {
                "variant": mean["name"],
                "parameters": f"{mean['parameters'] / 1e6:.2f}M",
                "numbers held": _held_cell(mean["held_fixed"], mean["held_per_token"]),
                "tokens/s": f"{mean['tokens_per_second']:,.0f}" if mean["seconds"] else "",
                "time": duration(mean["seconds"]) if mean["seconds"] else "",
                "search, lines/s": f"{searched:,.1f}" if searched else "",
                "BLEU": score_cell(result.overall, BLEU),
                "sd": "" if spread is None else f"{spread:.1f}",
                "by seed": "" if spread is None else by_seed,
                "published": "" if published is None else str(published),
            }
        )
    header = [key for key in rows[0] if any(row[key] for row in rows)]
    cells = [[row[key] or "-" for key in header] for row in rows]
    title = f"{plan.name}: {variants.sentences:,} sentences of {test.name}"
    return Table(title, header, cells, [*_notes(plan, variants), *remarks])


def _held_cell(fixed: int, per_token: int) -> str:
    """Writes the numbers that a decoder is given about a source of S subwords, as in `512 + 256 S`."""
    terms = []
    if fixed:
        terms.append(f"{fixed:,}")
    if per_token:
        terms.append(f"{per_token:,} S")
    return " + ".join(terms)


def _notes(plan: StudyPlan, variants: EvaluationReport) -> Iterator[str]:
    first, corpus = next(iter(plan.setups.values())), plan.corpus
    config = first.config
    which = "a synthetic corpus that" if corpus.is_built_in else "which"
    yield (
        f"Unless noted below, the runs use cased sacreBLEU, beam {config.search.beam}, the preset {config.preset}, "
        f"{len(first.data.vocabulary):,} subwords, and {config.training.max_tokens:,} target tokens each "
        f"from {corpus.name}, {which} holds {plan.data.report.read:,} pairs."
    )
    yield (
        "Numbers held counts what the decoder is given about a source of S subwords, including its initial state. "
        "Tokens/s and time are those of training."
    )
    if paper := plan.recipe.study.paper:
        yield f"Published: {paper}"
    yield from _seed_notes(variants)
    if curriculum_end := config.training.short_first:
        yield (
            f"The length curriculum (training.short_first) holds the longest sentences back until {curriculum_end:.0%} "
            "of the budget, so every variant has trained on them least."
        )
    best = {one.system.name: max(each.bleu or 0 for each in one.by_length) for one in variants.results}
    if weak := [name for name, bleu in best.items() if bleu < FLOOR]:
        yield f"Undertrained, with less than {FLOOR:.0f} BLEU at every length: {', '.join(weak)}."


def _seed_notes(variants: EvaluationReport) -> Iterator[str]:
    single = [result.system.name for result in variants.results if len(result.members) == 1]
    mark = f"* marks a difference from {variants.baseline.system.name}"
    if single == variants.names:
        yield f"There is one seed. Intervals (95%) cover the choice of test sentences, not the seed, and {mark}."
        return
    yield (
        "Figures are means over seeds, and sd is the standard deviation between them. "
        f"Intervals (95%) cover both the seed and the choice of test sentences, and {mark}."
    )
    if single:
        yield f"These have one seed only, so no interval or test covers the choice of seed: {', '.join(single)}."

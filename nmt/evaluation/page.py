"""A report as a web page: its tables, its curves, and the sentences that tell the systems apart."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, compress, groupby
from operator import itemgetter
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from nmt.display.curves import TRAINING_CURVES, draw_lengths, draw_training
from nmt.display.heatmaps import MAX_WORDS
from nmt.display.page import asset, element, html_table, image, remark, side_by_side, whole_page
from nmt.display.pictures import COLORS, picture_style
from nmt.display.tables import Table
from nmt.evaluation.curves import FIGURES, description, length_curves
from nmt.evaluation.diagnosis import TITLE, diagnoses
from nmt.evaluation.matching import INVENTED, MISSING, REPEATED, marked
from nmt.evaluation.metrics import present_references
from nmt.evaluation.report import EvaluationReport
from nmt.evaluation.scoring import SystemResult
from nmt.evaluation.systems import System, Weights
from nmt.evaluation.tables import analysis_tables, length_table, overall_table, signature_lines
from nmt.text.words import shown_words, spaced_words

SENTENCES_PER_BUCKET = 20
CURVES_INCHES = 4.4  # Narrow enough that a phone shows the labels at nearly their size.
HEADINGS = {"errors": "Kinds of error", "position": "Along the sentence", "frequency": "By frequency"}
LENGTH_FILTER = '<label>Source length <select id="length"><option value="">any</option></select></label>'
MARKS_SWITCH = '<label><input type="checkbox" id="marks" checked> Mark words that are {}, {} or {}</label>'.format(
    *(element("mark", kind, f' class="{kind}"') for kind in (MISSING, REPEATED, INVENTED))
)


def render_page(
    report: EvaluationReport,
    title: str | None = None,
    lead: Sequence[Table | Figure] = (),
    drawn: EvaluationReport | None = None,
) -> str:
    """Returns the page for a report.

    The tables and figures of `lead` stand first. Curves and sentences come from `drawn`, if it is given.
    """
    drawn = drawn or report
    single_runs = replace(drawn, results=[(result.members or [result])[0] for result in drawn.results])
    with picture_style():
        parts = [side_by_side(_lead_part(block)) for block in lead]
        parts += [html_table(overall_table(report)), *map(remark, report.notes + signature_lines(report))]
        parts += diagnosis_parts(report)
        parts += _length_parts(report, drawn) if report.buckets else []
        for kind in report.analyses:
            picture = image(FIGURES[kind](report, None), description(report, kind))
            tables = map(html_table, analysis_tables(report, [kind]))
            parts += [element("h2", HEADINGS[kind]), side_by_side(picture), side_by_side(*tables)]
        if pictures := _training_pictures(single_runs):
            parts += [element("h2", "Training"), side_by_side(*pictures)]
            if unlogged := [result.system.name for result in single_runs.results if not result.system.log]:
                parts.append(remark(f"No training log to show: {', '.join(unlogged)}."))
    data = _sentence_data(single_runs)
    parts += _sentences_heading(data)
    return whole_page(title or " vs ".join(report.names), parts, asset("nmt.evaluation", "page.js"), data)


def diagnosis_parts(report: EvaluationReport) -> Iterator[str]:
    for name, sentences in diagnoses(report).items():
        yield element("h3", f"{TITLE} in {name}")
        yield f"<ul>{''.join(element('li', sentence) for sentence in sentences)}</ul>"


def _length_parts(report: EvaluationReport, drawn: EvaluationReport) -> Iterator[str]:
    yield element("h2", "By length")
    yield from map(remark, _cap_remarks(drawn))
    for measure in report.metrics:
        figure = draw_lengths(length_curves(drawn, [measure.key]), CURVES_INCHES)
        picture = image(figure, f"{measure.title} by source length")
        yield side_by_side(picture, html_table(length_table(report, measure.key)))


def _lead_part(block: Table | Figure) -> str:
    return html_table(block) if isinstance(block, Table) else image(block, "Curves of the figures in the tables")


def _cap_remarks(report: EvaluationReport) -> Iterator[str]:
    if caps := " or ".join(map(str, report.training_caps)):
        yield (
            f"The training cap, a dashed line, is the longest source that a model trained on: here {caps} "
            f"{report.length_unit}. Past it, a score may fall only because the model has seen nothing so long."
        )


def _training_pictures(report: EvaluationReport) -> list[str]:
    """Returns a picture for each training curve, so that a phone can stack them."""
    logs = {result.system.name + result.system.validated_against: result.system.log for result in report.results}
    figures = {name: draw_training(logs, [key]) for key, name in TRAINING_CURVES.items()}
    return [image(figure, f"{name} by target tokens") for name, figure in figures.items() if figure]


def _sentences_heading(data: dict[str, Any]) -> list[str]:
    title = "Sentences where the systems differ most" if len(data["systems"]) > 1 else "Sentences with the lowest chrF"
    without_attention = [
        name
        for index, name in enumerate(data["systems"])
        if not any(sentence["outputs"][index]["attention"] for sentence in data["sentences"])
    ]
    where = " of each bucket" if data["buckets"] else ""
    remarks = [f"Up to {SENTENCES_PER_BUCKET} sentences{where} are listed, chosen by chrF."]
    if len(without_attention) < len(data["systems"]):
        remarks.append(
            "Point at a word of a translation, or reach it with Tab and the arrow keys, to light up what it "
            f"attended to. Lines of over {MAX_WORDS} words do not light up."
        )
    if without_attention:
        remarks.append(f"No attention to show: {', '.join(without_attention)}.")
    return [element("h2", title), *map(remark, remarks), f'<p class="controls">{MARKS_SWITCH}{LENGTH_FILTER}</p>']


def _telling_lines(report: EvaluationReport) -> dict[int, str]:
    """Returns the lines to list, each with its bucket: where chrF differs most, or a lone system's is lowest."""
    scores = np.array([report.scorer.chrf(result.statistics) for result in report.results])
    dullness = (-np.ptp(scores, axis=0) if len(scores) > 1 else scores[0]).__getitem__
    chosen = {
        line: bucket.label
        for bucket in report.buckets or report.parts[:1]
        for line in sorted(bucket.lines.tolist(), key=dullness)[:SENTENCES_PER_BUCKET]
    }
    return {line: chosen[line] for line in sorted(chosen, key=dullness)}


def _sentence_data(report: EvaluationReport) -> dict[str, Any]:
    test_set, lines = report.test_set, _telling_lines(report)
    sources = [test_set.sources[line] if test_set.sources else "" for line in lines]
    outputs = [_outputs(report, result, list(lines), sources) for result in report.results]
    sentences = [
        {
            "line": line + 1,
            "bucket": lines[line],
            "source": spaced_words(source),
            "references": [texts[line] for texts in test_set.references if texts[line].strip()],
            "outputs": translations,
        }
        for line, source, *translations in zip(lines, sources, *outputs, strict=True)
    ]
    buckets = [bucket.label for bucket in report.buckets if bucket.sentences]
    return {
        "unit": report.length_unit,
        "buckets": buckets,
        "systems": report.names,
        "colors": COLORS,
        "sentences": sentences,
    }


def _outputs(report: EvaluationReport, result: SystemResult, lines: list[int], sources: list[str]) -> list[dict]:
    system = result.system
    texts, scores = [system.outputs[line] for line in lines], report.scorer.chrf(result.statistics[lines])
    attention = _attention(system, sources, texts)
    references = present_references(report.test_set.references)
    return [
        {"words": spaced_words(text), "chrf": round(score, 1), "attention": weights} | _marks(references[line][0], text)
        for line, text, score, weights in zip(lines, texts, scores, attention, strict=True)
    ]


def _marks(reference: str, output: str) -> dict[str, Any]:
    """Returns the pieces of each output word that has a mark, by its place, and the reference in pieces."""
    wanted, written = marked(spaced_words(reference), [word.rstrip() for word in spaced_words(output)])
    surplus = {place: pieces for place, pieces in enumerate(written) if any(kind for _, kind in pieces)}
    by_kind = groupby(chain.from_iterable(wanted), key=itemgetter(1))
    return {"surplus": surplus, "missing": [("".join(text for text, _ in run), kind) for kind, run in by_kind]}


def _attention(system: System, sources: list[str], outputs: list[str]) -> list[Weights | None]:
    """Returns each pair's attention. A pair too long for a heatmap gets None, as its weights would swell the page."""
    fits = [max(len(shown_words(side)) for side in pair) <= MAX_WORDS for pair in zip(sources, outputs, strict=True)]
    found = system.attention and system.attention(list(compress(sources, fits)), list(compress(outputs, fits)))
    remaining = iter(found or [])
    return [next(remaining, None) if fit else None for fit in fits]

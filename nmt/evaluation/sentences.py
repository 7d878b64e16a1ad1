"""Lists each line's translations and scores, for `nmt eval --sentences`."""

import math
from typing import Any

from nmt.evaluation.measures import BLEU
from nmt.evaluation.report import BAND_MEASURES, EvaluationReport
from nmt.evaluation.scoring import SystemResult


def sentence_records(report: EvaluationReport) -> list[dict[str, Any]]:
    """Returns a row for each line and system. The systems of a line stand together."""
    test_set, records = report.test_set, []
    scores = [_sentence_scores(report, result) for result in report.results]
    first, *others = test_set.references
    for line, length in enumerate(test_set.lengths):
        texts = {} if test_set.sources is None else {"length": length, "source": test_set.sources[line]}
        texts["reference"] = first[line]
        texts |= {f"reference_{number}": lines[line] for number, lines in enumerate(others, start=2)}
        for result, by_measure in zip(report.results, scores, strict=True):
            place = {"line": line + 1, "system": result.system.name}
            own = {key: None if math.isnan(values[line]) else values[line] for key, values in by_measure.items()}
            records.append(place | texts | {"translation": result.system.outputs[line]} | own)
    return records


def _sentence_scores(report: EvaluationReport, result: SystemResult) -> dict[str, list[float]]:
    scorer, statistics = report.scorer, result.statistics
    return {
        key: (scorer.sentence_bleu(statistics) if measure == BLEU else scorer.score(measure, statistics)).tolist()
        for key, measure in report.measures.items()
        if measure not in BAND_MEASURES
    }

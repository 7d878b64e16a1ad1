"""Says in plain sentences what the analyses show of a system.

A score is said to rise or fall only if the two 95% intervals do not overlap, and neither is thin.
"""

from collections.abc import Iterator
from statistics import fmean

from nmt.evaluation.matching import words_of
from nmt.evaluation.measures import Estimate
from nmt.evaluation.report import EvaluationReport
from nmt.evaluation.scoring import SystemResult
from nmt.evaluation.tables import differs
from nmt.evaluation.words import ERRORS, POSITIONS

TITLE = "What goes wrong"
LOST_BELOW = 0.75  # An end of a sentence is "lost" if its recall is under this share of the other fifths' mean.


def diagnoses(report: EvaluationReport) -> dict[str, list[str]]:
    """Returns the sentences about each system, by its name. A system of which nothing can be said is left out."""
    return {result.system.name: sentences for result in report.results if (sentences := _diagnose(report, result))}


def _diagnose(report: EvaluationReport, result: SystemResult) -> list[str]:
    if report.analyses and not any(words_of(line) for run in result.members or [result] for line in run.system.outputs):
        return [f"It writes no {report.test_set.word_unit} at all."]
    sentences: list[str] = []
    if report.has_errors:
        sentences += [*_errors(report, result), *_errors_by_length(report, result), *_against_baseline(report, result)]
    if report.has_positions:
        sentences += _positions(report, result)
    if report.has_frequencies:
        sentences += _frequencies(report, result)
    return sentences


def _errors(report: EvaluationReport, result: SystemResult) -> Iterator[str]:
    missing, repeated, invented = (result.overall[measure.key] for measure in ERRORS)
    if missing.value is not None and repeated.value is not None:
        yield (
            f"It misses {_percent(missing)} of the reference's {report.test_set.word_unit}. "
            f"Of its own, {_percent(repeated)} are repeated and {_percent(invented)} invented."
        )


def _errors_by_length(report: EvaluationReport, result: SystemResult) -> Iterator[str]:
    short, long = result.by_quarter
    if not all(_is_reliable(scores[measure.key]) for scores in (short, long) for measure in ERRORS):
        return
    changes = [
        _change(f"{measure.key} {report.test_set.word_unit}", short[measure.key], long[measure.key])
        for measure in ERRORS
        if _direction(short[measure.key], long[measure.key])
    ]
    lengths = [f"{quarter.label} {report.length_unit}" for quarter in report.quarters]
    what = _listed(changes) or "no kind of error clearly changes"
    yield f"From short sentences ({lengths[0]}) to long ones ({lengths[1]}), {what}."


def _against_baseline(report: EvaluationReport, result: SystemResult) -> Iterator[str]:
    if all(result.overall[measure.key].p is None for measure in ERRORS):
        return
    differences = []
    for measure in ERRORS:
        own, other = result.overall[measure.key], report.baseline.overall[measure.key]
        if differs(own):
            gap = 100 * ((own.value or 0) - (other.value or 0))
            differences.append(f"{abs(gap):.1f} {'more' if gap > 0 else 'fewer'} {measure.key}")
    baseline, unit = report.baseline.system.name, report.test_set.word_unit
    if differences:
        yield f"For each 100 {unit}, it has {_listed(differences)} than {baseline}."
    else:
        yield f"It does not clearly differ from {baseline} in any kind of error."


def _positions(report: EvaluationReport, result: SystemResult) -> Iterator[str]:
    """Describes the long sentences, with the short ones' figures beside them, or else the short ones alone."""
    reliable = {}
    for place, name, _ in report.named_quarters:
        fifths = [result.parts[place][band.measure.key] for band in POSITIONS]
        if all(map(_is_reliable, fifths[::2])):
            reliable[name] = fifths
    if not reliable:
        return
    name, fifths = reliable.popitem()
    first, middle, last = map(_percent, fifths[::2])
    figures = f"{first} of the first fifth, {middle} of the middle one and {last} of the last"
    for other, recalls in reliable.items():
        figures += f" ({other} sentences: {_listed([_percent(recall) for recall in recalls[::2]])})"
    yield f"{_slope(name, fifths)}: it finds {figures}."


def _slope(name: str, fifths: list[Estimate]) -> str:
    """Compares a sentence's two ends. To be lost, an end must be far below all the rest, and not just the other end."""
    direction = _direction(fifths[0], fifths[-1])
    if not direction:
        return f"The end of {name} sentences is not clearly worse or better than their beginning"
    recalls = [fifth.value or 0 for fifth in fifths]
    worse_end = recalls.pop(-1 if direction < 0 else 0)
    if worse_end < LOST_BELOW * fmean(recalls):
        return f"It loses the {'end' if direction < 0 else 'beginning'} of {name} sentences"
    return f"The end of {name} sentences is {'worse' if direction < 0 else 'better'} than their beginning"


def _frequencies(report: EvaluationReport, result: SystemResult) -> Iterator[str]:
    recalls = {band.measure.title: result.overall[band.measure.key] for band in report.frequency_bands}
    seen = [label for label, recall in recalls.items() if label != "0" and _is_reliable(recall)]
    if len(seen) > 1:
        rarest, commonest = seen[0], seen[-1]
        yield (
            f"It finds {_percent(recalls[commonest])} of the {report.test_set.word_unit} that occur {commonest} times "
            f"in {report.frequency_source}, and {_percent(recalls[rarest])} of those that occur {rarest} times."
        )


def _change(name: str, before: Estimate, after: Estimate) -> str:
    verb = "rise" if _direction(before, after) > 0 else "fall"
    return f"{name} {verb} from {_percent(before)} to {_percent(after)}"


def _direction(before: Estimate, after: Estimate) -> int:
    """Returns 1 for a clear rise, -1 for a clear fall, and 0 if the intervals overlap."""
    return int((after.low or 0) > (before.high or 0)) - int((after.high or 0) < (before.low or 0))


def _is_reliable(estimate: Estimate) -> bool:
    return estimate.value is not None and not estimate.thin


def _percent(estimate: Estimate) -> str:
    share = estimate.value or 0
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))

"""Finds the runs in a folder, and groups those that differ only in their seed."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from nmt.evaluation.labels import split_label, unused_name
from nmt.evaluation.report import EvaluationReport
from nmt.evaluation.seeds import over_seeds
from nmt.runs.folder import Run
from nmt.runs.listing import find_runs, is_folder_of_runs
from nmt.support.console import note, warn
from nmt.support.digests import file_digest, value_digest
from nmt.support.errors import NmtError
from nmt.support.languages import canonical
from nmt.support.text import printable

_SEED_IN_NAME = r"[-_. /\\]?(?<![a-z])(seed|s)[-_=]?0*{seed}(?!\d)|[-_. /\\]?(?<![\d.])0*{seed}$"


class Model(NamedTuple):
    """One model to score."""

    spec: str  # [NAME=]DIR[+DIR]
    given_name: str | None = None  # The NAME that the user gave it, or gave its folder of runs.


@dataclass
class Group:
    """Systems that are shown as one: several runs that differ only in their seed, or any single system."""

    name: str
    systems: list[int]  # Their indices among all systems.
    seeds: list[int] = field(default_factory=list)  # Empty for a system that is not a finished run.


def default_models() -> list[Model]:
    """Returns the newest run and all runs with the same languages and test set, oldest first."""
    kinds = _kinds(find_runs(), by_test_set=True)
    newest = list(kinds)[-1]
    reason = f"its test set is not that of the newest run, {newest.path}"
    return [Model(str(run.path)) for run in _runs_of_kind(kinds, kinds[newest], reason)]


def expand_folders(specs: Sequence[str], by_test_set: bool) -> list[Model]:
    """Replaces each folder of runs by those of its runs that can be compared, oldest first.

    They are the most that share their languages, and with `by_test_set` also their test set.
    """
    models = []
    for spec in specs:
        name, path = split_label(spec)
        if not is_folder_of_runs(Path(path)):
            models.append(Model(spec, name))
            continue
        kinds = _kinds(find_runs(Path(path)), by_test_set)
        ((commonest, _),) = Counter(reversed(kinds.values())).most_common(1)
        reason = f"most runs in {path} have {'another test set' if by_test_set else 'other languages'}"
        models += [Model(str(run.path), name) for run in _runs_of_kind(kinds, commonest, reason)]
    return models


def group_by_seed(models: Sequence[Model], runs: Sequence[Sequence[Run]], names: Sequence[str]) -> list[Group]:
    """Returns the groups of all systems, whose `names` begin with those of the `models`.

    `runs` has each model's runs. Models that the user gave different names stay apart.
    """
    groups: list[Group] = []
    by_key: dict[tuple[str | None, str], Group] = {}
    for index, name in enumerate(names):
        settings = _settings_but_seed(runs[index]) if index < len(models) else None
        if settings is None:
            groups.append(Group(name, [index]))
            continue
        key, seed = (models[index].given_name, settings), runs[index][0].config.training.seed
        if key in by_key and seed not in by_key[key].seeds:
            by_key[key].systems.append(index)
            by_key[key].seeds.append(seed)
        else:
            groups.append(Group(name, [index], [seed]))
            by_key.setdefault(key, groups[-1])
    _name_groups(groups, models, runs, names)
    return groups


def grouped(report: EvaluationReport, groups: Sequence[Group], baseline: int) -> EvaluationReport:
    """Returns a report with each group's mean, tested against the group of the system at index `baseline`."""
    means = [over_seeds(report, group.name, [report.results[index] for index in group.systems]) for group in groups]
    return report.subset(means, next(place for place, group in enumerate(groups) if baseline in group.systems))


def _kinds(runs: Sequence[Run], by_test_set: bool) -> dict[Run, str]:
    """Returns for each readable run a key that comparable runs share."""
    kinds, errors = {}, []
    for run in runs:
        try:
            languages = [canonical(code) or code for code in run.languages]
            kinds[run] = value_digest([languages, by_test_set and run.test_digests])
        except NmtError as error:
            errors.append((run, error))
    if not kinds:
        raise errors[-1][1]
    for run, cause in errors:
        warn(f"skipping {run.path}: {cause}")
    return kinds


def _runs_of_kind(kinds: dict[Run, str], wanted: str, reason: str) -> list[Run]:
    for run, kind in kinds.items():
        if kind != wanted:
            note(f"Leaving out {run.path}: {reason}.")
    return [run for run, kind in kinds.items() if kind == wanted]


def _settings_but_seed(runs: Sequence[Run]) -> str | None:
    """Returns a digest of all that made a run but its seed, or None for anything but one finished run.

    The vocabulary stands for the corpus, which may have changed under its name.
    """
    run = runs[0]
    if len(runs) > 1 or run.is_pretrained or run.is_export or run.is_checkpoint:
        return None
    with suppress(NmtError):
        if (progress := run.read_progress()) and not progress.finished:
            return None
    settings = run.config.model_dump(mode="json", exclude={"training": {"seed"}})
    return value_digest([settings, file_digest(run.vocabulary_file)])


def _name_groups(
    groups: Sequence[Group], models: Sequence[Model], runs: Sequence[Sequence[Run]], names: Sequence[str]
) -> None:
    """Gives each group of several seeds its runs' name without the seed, or the name that the user gave its folder."""
    given = [models[group.systems[0]].given_name if group.systems[0] < len(models) else None for group in groups]
    for group, given_name in zip(groups, given, strict=True):
        name = group.name
        if len(group.systems) > 1:
            members = zip(group.systems, group.seeds, strict=True)
            stems = set.intersection(*({names[index], _without_seed(names[index], seed)} for index, seed in members))
            folder = Path(os.path.realpath(runs[group.systems[0]][0].path)).parent.name
            name = (stems.pop() or printable(folder)) if stems else f"{name} and others"
        if given_name and printable(given_name) != group.name:
            name = printable(given_name if given.count(given_name) == 1 else f"{given_name}/{name}")
        group.name = unused_name(name, [other.name for other in groups if other is not group])


def _without_seed(name: str, seed: int) -> str:
    """Removes `-seed2`, `_s2` or a final `2`, and their like. The default seed is often left out of a name."""
    return re.sub(_SEED_IN_NAME.format(seed=seed), "", name, count=1, flags=re.IGNORECASE).lstrip("-_")

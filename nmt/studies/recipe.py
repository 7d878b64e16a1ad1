"""Finds what a study's settings are resolved from: its preset, its file and the user's flags.

A study's folder records the preset and the shipped study, so that it resumes unchanged after a new release of nmt has
tuned them.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import yaml
from pydantic import Field

from nmt.runs import migrate
from nmt.runs.folder import Run
from nmt.runs.listing import STUDY_MARK
from nmt.runs.migrate.data_rules import CURRENT_RULES, DataRules, data_rules_of
from nmt.runs.requests import read_request
from nmt.settings.fields import Settings
from nmt.settings.kinds import takes_score
from nmt.settings.layers import Layer, overlay, validated, without
from nmt.settings.presets import Preset
from nmt.settings.resolve import SettingsRequest
from nmt.settings.schema import FORMAT, MARK_SETTINGS
from nmt.settings.shipped import study_files
from nmt.studies.study import Study, read_study, validated_file
from nmt.support.errors import NmtError
from nmt.support.files import write_atomic
from nmt.training.plan import RunPlan, plan_request

STUDIES_FOLDER = Path("studies")
SCORE = "model.score"
NO_MARKS = {f"data.{name}": False for name in MARK_SETTINGS}
"""A study turns case marks and span protection off, whatever its preset says, because the papers had neither."""


@dataclass(frozen=True)
class StudyRequest:
    """What the user asks of `nmt reproduce`."""

    study: Path
    config: str | None = None
    choices: Sequence[Layer] = ()
    seeds: Sequence[int] | None = None
    tests: Sequence[str] = ()
    out: Path | None = None


class StudyRecord(Settings):
    """The preset and the shipped study with which a folder began."""

    format: int = FORMAT
    preset: str | None
    """None if the user's own file takes the place of a shipped preset."""
    settings: Layer = Field(default_factory=dict)
    attentions: dict[str, Layer] = Field(default_factory=dict)
    studies: dict[str, Study] = Field(default_factory=dict)
    """The shipped study, by its name. A user's own file is not recorded, since they may want to change it."""
    data_rules: int = CURRENT_RULES.version
    """The version of the rules by which all its runs prepare their data."""
    allows_twins: bool = False
    """Whether identical variants share their runs, instead of being refused."""

    def write(self, folder: Path) -> None:
        write_atomic(folder / STUDY_MARK, yaml.safe_dump(self.model_dump(), sort_keys=False))


@dataclass(frozen=True)
class Recipe:
    """A study with its folder and its common settings. The config of each of its runs is resolved from this."""

    study: Study
    folder: Path
    request: SettingsRequest
    """The settings that all variants start from."""
    record: StudyRecord
    score: str | None
    """The user's `--score`. It applies to each variant that accepts it and does not set its own."""
    afresh: bool

    @property
    def data_rules(self) -> DataRules:
        return data_rules_of(self.record.data_rules, self.folder)

    def resolve(self, *layers: Layer) -> RunPlan:
        """Plans a run whose settings are the common ones, overridden by `layers`."""
        plan = plan_request(self.request.with_choices(*layers))
        sets_score = any(SCORE in layer for layer in layers)
        if self.score and not sets_score and takes_score(plan.config.model.attention, self.score):
            return self.resolve(*layers, {SCORE: self.score})
        return plan


def find_recipe(asked: StudyRequest, afresh: bool = False) -> Recipe:
    """Returns the recipe under which the study's folder began, or with `afresh` the one for a new folder."""
    name, study = asked.study.stem, read_study(asked.study)
    base = read_request("translation", asked.config or study.base, [])
    current = plan_request(_common_request(base, study, asked.choices))
    folder = asked.out or STUDIES_FOLDER / "-".join([name, current.corpus.name, *current.corpus.languages])
    record = None if afresh else _read_record(folder)
    data_rules = record.data_rules if record else CURRENT_RULES.version
    is_shipped = asked.study == study_files().get(name)
    if record and is_shipped:
        study = record.studies.get(name, study)

    request, preset = _common_request(base, study, asked.choices), current.preset
    if record and record.preset and preset.is_shipped and (base.preset is None or preset.name == record.preset):
        preset = Preset(record.preset, record.settings, record.attentions)
        found = {f"data.{key}": getattr(current.config.data, key) for key in ("sources", "langs")}
        request = request.with_choices(found)  # The recorded preset may name another corpus than the current one does.
    elif preset.is_shipped:
        record = StudyRecord(preset=preset.name, settings=preset.settings, attentions=preset.by_attention)
    else:
        record = StudyRecord(preset=None)
    record = record.model_copy(update={"studies": {name: study} if is_shipped else {}, "data_rules": data_rules})
    score = overlay({}, *asked.choices).get(SCORE)
    return Recipe(study, folder, replace(request, preset=preset), record, score, afresh)


def _common_request(base: SettingsRequest, study: Study, choices: Sequence[Layer]) -> SettingsRequest:
    """Returns the common request: the study's settings override its base, and the user's choices override both."""
    request = replace(base, asked=NO_MARKS | base.asked)
    return request.with_choices(study.common, *(without(choice, [SCORE]) for choice in choices))


def _read_record(folder: Path) -> StudyRecord | None:
    """Returns the folder's record, or None for a new folder. For a folder from before records, it is inferred."""
    path = folder / STUDY_MARK
    if path.is_file() and path.stat().st_size:
        return validated_file(
            StudyRecord, path, "the record of the study's settings is damaged", migrate.upgraded_study_record
        )
    for run in map(Run, sorted(folder.glob("runs/*"))):
        with suppress(NmtError):
            if record := migrate.study_record(run.config.preset):
                return validated(StudyRecord, record)
    return None

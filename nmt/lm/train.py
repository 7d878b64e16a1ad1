"""Plans `nmt lm train`: its text, settings and run folder. The training itself is that of `nmt train`."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

from nmt.lm.task import LanguageTask
from nmt.lm.text import TextFiles, prepare_text
from nmt.lm.vocabulary import TextVocabulary
from nmt.runs.folder import RUNS_FOLDER, Run
from nmt.runs.requests import read_request
from nmt.settings.layers import Layer
from nmt.settings.presets import load_preset
from nmt.settings.resolve import SettingsRequest, resolve
from nmt.settings.schema import Config
from nmt.support.errors import NmtError, UsageError
from nmt.support.files import full_path
from nmt.training.continuation import check_init, check_resumable, open_init, resuming

PRESET_BY_UNIT = {"characters": "characters", "subwords": "wikitext"}


@dataclass(frozen=True)
class LanguagePlan:
    """A language model's run that is ready to start: its resolved settings, its text and its folder."""

    config: Config
    files: TextFiles
    run: Run
    why_preset: str = ""

    def load_task(self, origin: Run | None, threads: int | None, deadline: float = math.inf) -> LanguageTask:
        given = TextVocabulary.load(origin.vocabulary_file) if origin else None
        return LanguageTask(self.config, self.files, prepare_text(self.files, self.config.data, given))


def plan_language(config: str | None, choices: list[Layer], out: Path | None, resume: bool) -> LanguagePlan:
    """Plans a run from `config`, which is a preset's name or a file. Each of `choices` overrides what precedes it."""
    request = read_request("language", config, choices)
    if resume:
        run = Run(out) if out else _plan(request, None).run
        if run.exists:
            plan = _plan(resuming(request, run), run.path)
            check_resumable(run, plan.config)
            return plan
    return _plan(request, out)


def _plan(request: SettingsRequest, out: Path | None) -> LanguagePlan:
    if request.preset is None:
        name = PRESET_BY_UNIT.get(str(request.asked.get("data.unit")), "characters")
        request = replace(request, preset=load_preset(name, "language"))
    first, *others = request.preview().data.sources
    if others:
        raise UsageError("a language model trains on one text: join the files first")
    files, init = TextFiles.find(first), open_init(request)
    config = resolve(request, {"data.sources": [str(files.source)]}, init.config if init else None)
    seed = config.training.seed
    name = f"{files.name}-{config.data.unit}-{config.model.cell}" + (f"-seed{seed}" if seed != 1 else "")
    run = Run(out or RUNS_FOLDER / name)
    if init:
        check_init(init, config, run)
    if {full_path(path) for path in run.own_files()} & set(files.read):
        raise NmtError(f"{run.path} holds the text, and a run would replace it. Name another --out.")
    return LanguagePlan(config, files, run)

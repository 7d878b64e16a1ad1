"""`nmt lm train`: its settings and its folder. The rest is `nmt train`'s."""

import os
from dataclasses import dataclass
from pathlib import Path

from nmt.lm.task import LanguageTask
from nmt.lm.text import TextFiles, prepare_text
from nmt.lm.vocabulary import TextVocabulary
from nmt.runs.folder import RUNS_FOLDER, Run
from nmt.settings.layers import HEADER_KEYS, KEYS, Layer, as_layer, build_config, overlay, preset_layer
from nmt.settings.presets import LANGUAGE_PRESETS
from nmt.settings.schema import Config
from nmt.support.errors import NmtError, UsageError
from nmt.support.files import full_path
from nmt.training.plan import (
    check_init,
    check_resumable,
    completed,
    for_fine_tuning,
    inherited_from,
    read_request,
    stored_under,
)

ALWAYS = {"model.task": "language", "model.attention": "none", "model.bidirectional": False}
PRESET_BY_UNIT = {"characters": "characters", "subwords": "wikitext"}
MODEL_KEYS = "cell embedding_size hidden_size layers memory_span cache_size tie_embeddings residual layer_norm dropout"
TRANSLATORS_TRAINING_KEYS = {"training.count_embeddings", "training.short_first", "training.tokenize"}
KEYS_IN_USE = {
    *HEADER_KEYS,
    *(f"data.{name}" for name in ("sources", "encoding", "unit", "vocabulary_size")),
    *(f"model.{name}" for name in MODEL_KEYS.split()),
    *(key for key in KEYS if key.startswith("training.") and key not in TRANSLATORS_TRAINING_KEYS),
    *(f"search.{name}" for name in ("temperature", "top_k", "seed", "fast")),
}


@dataclass(frozen=True)
class LanguagePlan:
    config: Config
    files: TextFiles
    run: Run
    why_preset: str = ""

    def load_task(self, origin: Run | None, threads: int | None) -> LanguageTask:
        given = TextVocabulary.load(origin.vocabulary_file) if origin else None
        return LanguageTask(self.config, self.files, prepare_text(self.files, self.config.data, given))


def plan_language(config: str | None, choices: list[Layer], out: Path | None, resume: bool) -> LanguagePlan:
    """`config` is a preset or a file; `choices` apply over it, in order."""
    preset, asked = read_request(config, choices, LANGUAGE_PRESETS)
    if resume and out is not None and Run(out).exists:
        return _resumed(Run(out), preset, asked)
    preset_or_default = preset or preset_layer(_default_preset(asked), LANGUAGE_PRESETS)
    init = Run.open(os.path.expanduser(asked["training.init"]), "language") if asked.get("training.init") else None
    plan = _resolve(overlay(for_fine_tuning(preset_or_default, init), inherited_from(init)), asked, out)
    if resume and plan.run.exists:
        return _resumed(plan.run, preset, asked)
    check_init(init, plan.config, plan.run)
    return plan


def _default_preset(asked: Layer) -> str:
    return PRESET_BY_UNIT.get(str(asked.get("data.unit")), "characters")


def _resumed(run: Run, preset: Layer, asked: Layer) -> LanguagePlan:
    run.require_task("language")
    plan = _resolve(stored_under(run, preset), asked, run.path)
    check_resumable(run, plan.config)
    return plan


def _resolve(base: Layer, asked: Layer, out: Path | None) -> LanguagePlan:
    layer = overlay(ALWAYS | base, asked)
    _refuse_unused(layer)
    first, *others = build_config(layer).data.sources
    if others:
        raise UsageError("a language model trains on one text: join the files first")
    files = TextFiles.find(first)
    config = completed(layer | {"data.sources": [str(files.source)]})
    seed = config.training.seed
    name = f"{files.name}-{config.data.unit}-{config.model.cell}" + (f"-seed{seed}" if seed != 1 else "")
    run = Run(out or RUNS_FOLDER / name)
    if {full_path(path) for path in run.own_files()} & set(files.read):
        raise NmtError(f"{run.path} holds the text, and a run would replace it. Name another --out.")
    return LanguagePlan(config, files, run)


def _refuse_unused(layer: Layer) -> None:
    """A stored config lists every setting, so one that says what holds anyway passes."""
    usual = as_layer(build_config(ALWAYS))
    for key in layer.keys() - KEYS_IN_USE:
        try:
            is_usual = as_layer(build_config(ALWAYS | {key: layer[key]}))[key] == usual[key]
        except NmtError:
            if key not in KEYS:
                raise
            is_usual = False
        if not is_usual:
            raise UsageError(f"{key} is a translator's setting, and means nothing for a language model")

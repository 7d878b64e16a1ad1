"""Turns what the user asks of `nmt train` into a corpus, resolved settings and a run folder. Needs no torch."""

from dataclasses import dataclass, replace
from pathlib import Path

from nmt.corpora.corpus import Corpus
from nmt.corpora.teacher import Teacher, open_real_pairs
from nmt.data.marks.vocabulary import load_vocabulary
from nmt.runs.folder import RUNS_FOLDER, Run
from nmt.runs.requests import read_request
from nmt.settings.kinds import takes_score, wrong_score
from nmt.settings.layers import Layer, as_layer, attention_of, build_config, overlay, unused_keys, values_of
from nmt.settings.presets import Preset
from nmt.settings.resolve import SettingsRequest, resolve
from nmt.settings.schema import MARK_SETTINGS, Config, DataSettings
from nmt.support.errors import NmtError, UsageError
from nmt.support.files import full_path
from nmt.support.languages import UNNAMED, join_langs
from nmt.training.continuation import check_init, check_resumable, open_init, resuming
from nmt.training.presets import Hardware, choose_preset


@dataclass(frozen=True)
class RunPlan:
    """The resolved settings of a translation run, with its corpus, its folder and its preset."""

    config: Config
    corpus: Corpus
    run: Run
    preset: Preset
    ignored: list[str]
    """The keys that were asked for, but for which this model has no use."""
    why_preset: str = ""
    """Why the preset was chosen, if the user named none."""
    teacher: Teacher | None = None


def make_plan(
    config: str | Path | None,
    choices: list[Layer],
    out: str | Path | None,
    resume: bool,
    hardware: Hardware | None = None,
) -> RunPlan:
    """Plans a run from `config`, which is a preset's name or a file. Each of `choices` overrides what precedes it.

    Where no preset is named, the corpus's size and `hardware` choose one.
    """
    request = read_request("translation", config, choices)
    _check_score(request, overlay({}, *choices).get("model.score"), resume)
    if resume and (run := _begun_run(request, out, hardware)):
        plan = plan_request(resuming(request, run), run.path)
        check_resumable(run, plan.config)
        return plan
    return plan_request(request, out, hardware)


def plan_request(request: SettingsRequest, out: str | Path | None = None, hardware: Hardware | None = None) -> RunPlan:
    """Opens the request's inputs, chooses a preset if it has none, and resolves the settings."""
    data, why_preset = request.preview().data, ""
    if data.weights and len(data.weights) != len(data.sources):
        raise UsageError(f"--weight needs one number for each --data: {len(data.sources)}, not {len(data.weights)}")
    init = open_init(request)
    if init and data.vocabulary:
        raise UsageError("--init brings its own vocabulary, so data.vocabulary cannot be set")
    langs = data.langs or (init.config.data.langs if init else None)
    corpus = open_real_pairs(data.model_copy(update={"langs": langs}))
    preset = request.preset
    if preset is None:
        preset, why_preset = choose_preset(corpus, data, hardware)
    found = {"data.sources": corpus.sources, "data.langs": join_langs(*corpus.languages)}
    of_inputs = {} if request.is_resumed else _settings_of_inputs(corpus, data)
    config = resolve(replace(request, preset=preset), found, init.config if init else None, of_inputs)
    teacher = Teacher.of(config.data, corpus) if config.data.teacher else None
    corpus = teacher.corpus() if teacher else corpus
    run = Run(RUNS_FOLDER / run_name(corpus, config, preset) if out is None else Path(out))
    if init:
        check_init(init, config, run)
    _check_corpus_is_safe(corpus, run)
    if teacher and full_path(teacher.run.path).is_relative_to(full_path(run.path)):
        raise NmtError(f"{run.path} holds the teacher, which the student would replace. Name another --out.")
    return RunPlan(config, corpus, run, preset, _ignored_keys(request, config), why_preset, teacher)


def _check_score(request: SettingsRequest, score: str | None, resume: bool) -> None:
    """Refuses a `--score` that the attention cannot take, as wrong usage."""
    layer = overlay(request.preset_layer(), request.asked)
    is_attention_known = "model.attention" in layer or not (resume or layer.get("training.init"))
    if score and is_attention_known and not takes_score(attention_of(layer), score):
        raise UsageError(wrong_score(attention_of(layer), score))


def _begun_run(request: SettingsRequest, out: str | Path | None, hardware: Hardware | None) -> Run | None:
    """Finds the run that `--resume` goes on with: the one in `out`, or else the one that these settings name."""
    if out is not None:
        candidates = [Run(Path(out))]
    else:
        plan = plan_request(request, None, hardware)
        candidates = [plan.run]
        if not request.preview().data.langs:  # The corpus may not have shown its languages when the run began.
            unnamed = replace(plan.corpus, languages=UNNAMED)
            candidates.append(Run(RUNS_FOLDER / run_name(unnamed, plan.config, plan.preset)))
    return next((run for run in candidates if run.exists), None)


def _settings_of_inputs(corpus: Corpus, data: DataSettings) -> Layer:
    """Returns the settings with which a prepared corpus or a given vocabulary was made."""
    of_inputs = corpus.prepared.layer if corpus.prepared else {}
    if data.vocabulary and full_path(data.vocabulary).is_file():
        vocabulary = load_vocabulary(full_path(data.vocabulary))
        of_inputs |= {f"data.{name}": getattr(vocabulary, name) for name in MARK_SETTINGS}
    return of_inputs


def _check_corpus_is_safe(corpus: Corpus, run: Run) -> None:
    """Refuses a run folder in which the run's test files would overwrite the corpus."""
    tests = {full_path(run.path / f"test.{language}") for language in corpus.languages}
    if str(full_path(run.path)) in corpus.sources or tests & {file.resolve() for file in corpus.files}:
        raise NmtError(f"{run.path} holds the corpus, and a run would replace its test files. Name another --out.")


def _ignored_keys(request: SettingsRequest, config: Config) -> list[str]:
    """Returns the settings that were asked for, but that have no effect on this model."""
    keys = unused_keys(request.asked, config.model.attention)
    if not request.is_complete:
        return keys
    # A config that nmt wrote lists every key, so only those count that differ from their defaults.
    given = as_layer(build_config({key: request.asked[key] for key in keys if key != "model.score"}))
    return [key for key, used in values_of(config, keys).items() if given[key] != used]


def run_name(corpus: Corpus, config: Config, preset: Preset) -> str:
    """Names a run's folder after its corpus and attention, and after whatever else sets it apart."""
    model, seed, join = config.model, config.training.seed, config.data.join
    parts = [corpus.name, *corpus.languages, model.attention]
    default_scores = (model.kind.score, preset.by_attention.get(model.attention, {}).get("model.score"))
    if model.score and model.score not in default_scores:
        parts.append(model.score)
    if model.cell != "lstm":
        parts.append(model.cell)
    if config.data.teacher:
        parts.append("student")
    if config.data.monolingual:
        parts.append("back-translated")
    if join > 1:
        parts.append(f"join{join}")
    if seed != 1:
        parts.append(f"seed{seed}")
    return "-".join(part for part in parts if part)

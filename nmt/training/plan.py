"""From what the user asked for to a corpus, resolved settings and a folder. Needs no torch."""

import filecmp
import os
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

from nmt.corpora.corpus import Corpus, open_corpus
from nmt.data.marks.vocabulary import load_vocabulary
from nmt.runs import hub
from nmt.runs.checksums import FREE_MODEL_SETTINGS
from nmt.runs.folder import RUNS_FOLDER, Run
from nmt.settings.kinds import takes_score, wrong_score
from nmt.settings.layers import (
    HEADER_KEYS,
    Layer,
    as_layer,
    attention_layers,
    attention_of,
    build_config,
    is_complete,
    meaningless,
    overlay,
    preset_layer,
    read_layer,
)
from nmt.settings.plugins import plugin_records, require_plugins
from nmt.settings.schema import BUDGETS, MARK_SETTINGS, Config
from nmt.support.errors import NmtError, UsageError
from nmt.support.files import full_path
from nmt.support.languages import UNNAMED, join_langs
from nmt.training.presets import Hardware, choose_preset

DEFAULT_EPOCHS = 10
FINE_TUNING_RATE = 0.25  # Of a rate for training from scratch.
SIZES = {f"model.{part}_size" for part in ("embedding", "hidden", "encoder", "attention")}
INTERDEPENDENT = {"model.score", "model.heads", *SIZES}  # A preset or flag may yet make them fit.
INHERITED_WITH_INIT = ("model.", "data.vocabulary_size", "data.unit", "data.case_marks", "data.protect_spans")
"""With all that decides how text becomes ids."""
LANGUAGE_KEYS = ("model.task", "model.cache_size", "data.unit", "training.truncation")
FIXED_TRAINING_KEYS = ("init", "seed", "optimizer", "batch_tokens", "average", "tokenize", "truncation")
FREE_WITH_INIT = {*FREE_MODEL_SETTINGS, "data.vocabulary_size"}
FIXED_WITH_RESUME = ("data.", "model.", *(f"training.{key}" for key in FIXED_TRAINING_KEYS))


@dataclass(frozen=True)
class Plan:
    config: Config
    corpus: Corpus
    run: Run
    ignored: list[str]  # The keys that were asked for, and mean nothing for this model.
    why_preset: str = ""  # If the user named none.


def make_plan(
    config: str | Path | None,
    choices: list[Layer],
    out: str | Path | None,
    resume: bool,
    hardware: Hardware | None = None,
) -> Plan:
    """`config` is a preset or a file; `choices` apply over it, in order.

    Where no preset is named, the corpus's size and `hardware` choose one.
    """
    preset, asked = read_request(config, choices)
    chosen: Layer = reduce(overlay, choices, {})
    inherits = resume or asked.get("training.init")  # Then a run's own attention is not known yet.
    so_far, score = overlay(preset, asked), chosen.get("model.score")
    if score and ("model.attention" in so_far or not inherits) and not takes_score(attention_of(so_far), score):
        raise UsageError(wrong_score(attention_of(so_far), score))
    if resume and out is not None and Run(Path(out)).exists:
        return _resumed(Run(Path(out)), preset, asked)
    if resume and out is None and (run := _default_run(preset, asked, hardware)):
        return _resumed(run, preset, asked)
    return _resolve(preset, asked, out, hardware=hardware)


def _default_run(preset: Layer, asked: Layer, hardware: Hardware | None) -> Run | None:
    """The run that these settings name. It may have begun before nmt could tell the corpus's languages."""
    plan = _resolve(preset, asked, None, hardware=hardware)
    unnamed = Run(RUNS_FOLDER / run_name(replace(plan.corpus, languages=UNNAMED), plan.config))
    runs = [plan.run] if overlay(preset, asked).get("data.langs") else [plan.run, unnamed]
    return next((run for run in runs if run.exists), None)


def _resumed(run: Run, preset: Layer, asked: Layer) -> Plan:
    run.require_task("translation")
    plan = _resolve(stored_under(run, preset), asked, run.path, resuming=True)
    check_resumable(run, plan.config)
    return plan


def stored_under(run: Run, preset: Layer) -> Layer:
    run.require_plugins()
    stored = as_layer(run.config)
    if preset.get("preset") == stored["preset"]:
        preset = {}  # The run goes on as it began, also if a later nmt has tuned its preset.
    if stored["training.init"]:
        preset = _without(preset, INHERITED_WITH_INIT)
    return overlay(stored, preset)


def check_resumable(run: Run, config: Config) -> None:
    if changes := changed_settings(run.config, config, FIXED_WITH_RESUME, _moved(run, config)):
        raise NmtError(f"cannot resume {run.path} with other settings: {changes}. Use another --out, or --overwrite.")


def _moved(run: Run, config: Config) -> set[str]:
    """The paths that may differ from the run's, since they lead to nothing else. The corpus is checked once read."""
    moved, first, init = {"data.sources", "data.columns"}, run.config.training.init, config.training.init
    if run.config.data.monolingual and config.data.monolingual:
        moved |= {"data.monolingual", "data.reverse"}
    if not (config.data.vocabulary and _differ(run.vocabulary_file, Path(config.data.vocabulary))):
        moved.add("data.vocabulary")
    if first and init and not _differ(Run(Path(first)).weights_file, Run(Path(init)).weights_file):
        moved.add("training.init")
    return moved


def _differ(first: Path, second: Path) -> bool:
    return first.is_file() and second.is_file() and not filecmp.cmp(first, second, shallow=False)


def read_request(config: str | Path | None, choices: list[Layer], presets: str = "") -> tuple[Layer, Layer]:
    """The preset, if one is named, and all that the user asked for: a file's settings under the flags."""
    chosen: Layer = reduce(overlay, choices, {})
    if chosen.keys() & HEADER_KEYS:
        raise UsageError("--set takes keys of the groups data, model, training and search. For a preset, use -c.")
    from_file = _read_file(Path(config), chosen) if config is not None and Path(config).is_file() else None
    name, asked = config if from_file is None else from_file.get("preset"), overlay(from_file or {}, chosen)
    if from_file and is_complete(from_file):
        return {"preset": name}, asked  # What its preset has gained since does not belong to it.
    preset = {} if name is None else preset_layer(str(name), presets)
    if "data.sources" in asked:
        preset.pop("data.langs", None)  # A preset's languages are those of its own corpus.
    return preset, asked


def _read_file(path: Path, chosen: Layer) -> Layer:
    layer = read_layer(path)
    build_config({key: value for key, value in layer.items() if key not in INTERDEPENDENT}, f"{path}: ")
    if layer.get("plugins"):
        require_plugins(build_config(overlay(layer, chosen)), path)
    run, vocabulary = Run(path.parent), layer.get("data.vocabulary")
    if vocabulary and path == run.config_file and run.exists and not full_path(vocabulary).exists():
        layer["data.vocabulary"] = str(run.vocabulary_file)  # The same bytes, in a run that has moved.
    return layer


def _resolve(
    base: Layer,
    asked: Layer,
    out: str | Path | None,
    resuming: bool = False,
    hardware: Hardware | None = None,
) -> Plan:
    so_far = build_config(_without(overlay(base, asked), ("model.",)))
    _refuse_language_settings(overlay(base, asked), so_far)
    data, init, inherited = so_far.data, None, {}
    if so_far.training.init and not resuming:
        if data.vocabulary:
            raise UsageError("--init brings its own vocabulary, so data.vocabulary cannot be set")
        init = Run.open(os.path.expanduser(so_far.training.init))
        inherited = inherited_from(init)
    elif data.vocabulary and not resuming and full_path(data.vocabulary).is_file():
        given = load_vocabulary(full_path(data.vocabulary))
        inherited = {f"data.{name}": getattr(given, name) for name in MARK_SETTINGS}
    if data.weights and len(data.weights) != len(data.sources):
        raise UsageError(f"--weight needs one number for each --data: {len(data.sources)}, not {len(data.weights)}")
    langs = data.langs or (init.config.data.langs if init else None)
    corpus = open_corpus(data.sources, langs, data.encoding, data.columns)
    base, why_preset = (base, "") if base else choose_preset(corpus, data.max_pairs, hardware)
    if corpus.prepared and not resuming:
        inherited = corpus.prepared.layer | inherited
    attention = attention_of(base | inherited | asked)
    suited = {} if resuming else attention_layers(base.get("preset")).get(attention, {})
    config = _completed(overlay(overlay(for_fine_tuning(base | suited, init), inherited), asked), corpus)
    run = Run(RUNS_FOLDER / run_name(corpus, config) if out is None else Path(out))
    check_init(init, config, run)
    tests = {full_path(run.path / f"test.{language}") for language in corpus.languages}
    if str(full_path(run.path)) in corpus.sources or tests & {file.resolve() for file in corpus.files}:
        raise NmtError(f"{run.path} holds the corpus, and a run would replace its test files. Name another --out.")
    return Plan(config, corpus, run, _ignored(asked, config), why_preset)


def _ignored(asked: Layer, config: Config) -> list[str]:
    """A config that nmt wrote holds every key, the meaningless ones at their defaults."""
    keys = meaningless(asked, config.model.attention)
    if is_complete(dict.fromkeys(HEADER_KEYS) | asked):
        given = as_layer(build_config({key: asked[key] for key in keys if key != "model.score"}))
        return [key for key in keys if given[key] != as_layer(config)[key]]
    return keys


def _refuse_language_settings(layer: Layer, config: Config) -> None:
    usual = as_layer(Config())
    given = as_layer(config) | {key: layer[key] for key in LANGUAGE_KEYS if key.startswith("model.") and key in layer}
    for key in LANGUAGE_KEYS:
        if str(given[key]) != str(usual[key]):
            raise UsageError(f"{key}: {given[key]} is for a language model, which `nmt lm train` trains")


def inherited_from(init: Run | None) -> Layer:
    if init is None:
        return {}
    init.require_plugins()
    return {key: value for key, value in as_layer(init.config).items() if key.startswith(INHERITED_WITH_INIT)}


def for_fine_tuning(preset: Layer, init: Run | None) -> Layer:
    """A preset's rate would undo what the weights know. They need no short sentences, and keep their way to search."""
    if init is None:
        return preset
    usual, earlier = as_layer(Config()) | preset, init.config.training
    rate = FINE_TUNING_RATE * float(usual["training.learning_rate"])
    if usual["training.optimizer"] == earlier.optimizer:  # A small corpus's preset knows nothing of a wide model.
        rate = min(rate, earlier.learning_rate * (1 if earlier.init else FINE_TUNING_RATE))
    search = {key: value for key, value in as_layer(init.config).items() if key.startswith("search.")}
    return preset | search | {"training.learning_rate": rate, "training.short_first": 0}


def check_init(init: Run | None, config: Config, run: Run) -> None:
    if init and (changes := changed_settings(init.config, config, INHERITED_WITH_INIT, FREE_WITH_INIT)):
        raise NmtError(f"--init takes its model from {init.path}, so these cannot change: {changes}")
    if init and full_path(init.path) == full_path(run.path):
        raise NmtError(f"--init {init.path} would train into that same folder. Name another with --out.")
    if init and full_path(init.path) in [full_path(checkpoint.path) for checkpoint in run.checkpoints]:
        raise NmtError(f"--init {init.path} is a checkpoint of {run.path}, and would be deleted. Name another --out.")


def _completed(layer: Layer, corpus: Corpus) -> Config:
    return completed(layer | {"data.sources": corpus.sources, "data.langs": join_langs(*corpus.languages)})


def completed(layer: Layer) -> Config:
    """With nothing left implicit, so that it means the same in any folder and to any later nmt."""
    unused = meaningless(layer, attention_of(layer))
    layer = {key: value for key, value in layer.items() if key not in unused}
    if not any(layer.get(f"training.{budget}") for budget in BUDGETS):
        layer["training.epochs"] = DEFAULT_EPOCHS
    for key in ("training.init", "data.vocabulary", "data.monolingual", "data.reverse"):
        if layer.get(key) and not layer[key].startswith(hub.PREFIX):
            layer[key] = str(full_path(layer[key]))
    model = build_config(layer).model
    if model.kind.takes_score:
        layer["model.score"] = model.kinds["score"]
    elif model.score == model.kind.score:
        layer["model.score"] = None
    return build_config(layer | {"plugins": plugin_records(model)})


def _without(layer: Layer, prefixes: tuple[str, ...]) -> Layer:
    return {key: value for key, value in layer.items() if not key.startswith(prefixes)}


def changed_settings(earlier: Config, config: Config, fixed: tuple[str, ...], free: set[str]) -> str:
    """The differences in keys that start with one of `fixed` and are not `free`, in words."""
    before = as_layer(earlier)
    return "; ".join(
        f"{key} was {before[key]}, not {value}"
        for key, value in as_layer(config).items()
        if key.startswith(fixed) and key not in free and before[key] != value
    )


def run_name(corpus: Corpus, config: Config) -> str:
    model, seed, join = config.model, config.training.seed, config.data.join
    presets_score = attention_layers(config.preset).get(model.attention, {}).get("model.score")
    parts = [
        corpus.name,
        *corpus.languages,
        model.attention,
        model.score not in (model.kind.score, presets_score) and model.score,
        model.cell != "lstm" and model.cell,
        config.data.monolingual and "back-translated",
        join > 1 and f"join{join}",
        seed != 1 and f"seed{seed}",
    ]
    return "-".join(part for part in parts if part)

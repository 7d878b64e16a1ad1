"""`nmt train`: turns its arguments into a plan, and the plan into a translation task with prepared data."""

import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from nmt.corpora.corpus import Corpus, as_given
from nmt.corpora.formats.prepared import check_destination, write_prepared
from nmt.corpora.teacher import Teacher
from nmt.data.marks.vocabulary import load_vocabulary
from nmt.data.prepare import Prepared, prepare
from nmt.data.vocabulary import Vocabulary
from nmt.evaluation.tokenizers import load_bleu
from nmt.runs.folder import Run
from nmt.runs.migrate.data_rules import CURRENT_RULES, DataRules
from nmt.settings.layers import build_config, flattened, refuse_unused
from nmt.settings.schema import BUDGETS, Config
from nmt.support.console import note
from nmt.support.errors import as_usage
from nmt.support.hardware import find_device
from nmt.training.backtranslation import reverse_run, with_back_translations
from nmt.training.distillation import run_teacher
from nmt.training.launch import launch
from nmt.training.plan import make_plan
from nmt.training.presets import hardware_of
from nmt.training.tasks.translation import TranslationTask

# The setting that each argument of `train` stands for.
FLAGS = {
    "data": "data.sources",
    **{
        name: f"data.{name}" for name in ("langs", "encoding", "columns", "max_pairs", "join", "monolingual", "reverse")
    },
    "teacher": "data.teacher",
    "text": "data.texts",
    "weight": "data.weights",
    **{name: f"model.{name}" for name in ("attention", "score", "cell")},
    **{name: f"training.{name}" for name in (*BUDGETS, "seed", "init")},
}


def train(
    config: str | Path | None = None,
    *,
    data: str | Path | Sequence[str | Path] | None = None,
    langs: str | None = None,
    encoding: str | None = None,
    columns: str | None = None,
    max_pairs: int | None = None,
    join: int | None = None,
    weight: Sequence[float] | None = None,
    monolingual: str | Path | None = None,
    reverse: str | Path | None = None,
    teacher: str | Path | None = None,
    text: str | Path | Sequence[str | Path] | None = None,
    attention: str | None = None,
    score: str | None = None,
    cell: str | None = None,
    max_tokens: int | None = None,
    max_steps: int | None = None,
    epochs: float | None = None,
    seed: int | None = None,
    init: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    max_minutes: float | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> Path:
    """Trains a model, and returns its run folder. The arguments are the flags of `nmt train`; `settings` is `--set`."""
    arguments = dict(locals())
    return launch(partial(plan_training, **arguments), resume, overwrite, max_minutes, device, threads)


def plan_training(
    config: str | Path | None,
    data: str | Path | Sequence[str | Path] | None,
    settings: Mapping[str, Any] | None,
    out: str | Path | None,
    resume: bool,
    device: str,
    **arguments: Any,
) -> "TranslationPlan":
    """Turns the arguments of `train` into a plan. It only caches the corpus's size and a text's sentences."""
    arguments["data"] = as_given([data] if isinstance(data, str | Path) else data)
    text = arguments["text"]
    arguments["text"] = list(map(str, [text] if isinstance(text, str | Path) else text or [])) or None
    for name in ("init", "monolingual", "reverse", "teacher"):
        if arguments[name]:
            arguments[name] = str(arguments[name])
    flags = {key: arguments[name] for name, key in FLAGS.items() if arguments[name] is not None}
    with as_usage():  # A flag with a wrong value is wrong usage. `make_plan` checks the score against the attention.
        build_config({key: value for key, value in flags.items() if key != "model.score"})
    assigned = {key: _paths_as_text(value) for key, value in flattened(settings or {}, "").items()}
    plan = make_plan(config, [flags, assigned], out, resume, hardware_of(find_device(device)))
    refuse_unused(plan.ignored, plan.config.model.attention)
    return TranslationPlan(plan.config, plan.corpus, plan.run, device, plan.why_preset, teacher=plan.teacher)


def _paths_as_text(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_paths_as_text, value))
    return str(value) if isinstance(value, Path) else value


@dataclass(frozen=True)
class TranslationPlan:
    """A translation run that is ready to start: its resolved settings, its corpus and its folder."""

    config: Config
    corpus: Corpus
    run: Run
    device: str = "auto"  # The device that a teacher and back-translation run on.
    why_preset: str = ""
    data_rules: DataRules = CURRENT_RULES  # For a new run. A resumed one keeps its own.
    teacher: Teacher | None = None

    def prepare_into(self, folder: Path, threads: int | None) -> None:
        """Cleans and tokenizes the corpus, and writes it to a folder that `--data` accepts on any machine."""
        check_destination(folder)
        note(", ".join(filter(None, [f"Preparing for the preset {self.config.preset}", self.why_preset])))
        if self.teacher:
            run_teacher(self.teacher, self.device, threads)
        data = prepare(self.corpus, self.config.data, self.given_vocabulary(), threads)
        write_prepared(folder, self.corpus.name, self.config, data.folder, data.metadata)
        command = f"nmt train --data {shlex.quote(str(folder))}"
        advice = f"Next, on any machine, with your flags for the model and the budget: {command}"
        note("\n".join([*data.report.lines(), advice]))

    def given_vocabulary(self) -> Vocabulary | None:
        """Returns the vocabulary of `--init` or of `data.vocabulary`, or None if a new one is to be learned."""
        init = self.config.training.init
        given = Run.open(init).vocabulary_file if init else self.config.data.vocabulary
        return load_vocabulary(Path(given)) if given else None

    def load_task(self, origin: Run | None, threads: int | None, deadline: float = math.inf) -> TranslationTask:
        """Prepares the data. `origin` is the run that this one resumes or fine-tunes, if any."""
        if self.config.training.tokenize is not None:
            load_bleu(self.config.training.tokenize)  # Refuses a tokenizer that is unknown or not installed.
        reverse = reverse_run(self.config.data, self.corpus.languages)
        vocabulary = load_vocabulary(origin.vocabulary_file) if origin else self.given_vocabulary()
        rules = self.run.data_rules if origin == self.run else self.data_rules
        if self.teacher:
            run_teacher(self.teacher, self.device, threads, deadline)
        data = prepare(self.corpus, self.config.data, vocabulary, threads, rules)
        if reverse:
            data = with_back_translations(data, self.config.data, reverse, self.device, threads, rules, deadline)
        if origin and origin != self.run:
            warnings = data.report.warnings + _fine_tuning_warnings(data, self.corpus, origin)
            data = replace(data, report=replace(data.report, warnings=warnings))
        return TranslationTask(self.config, data, self.corpus.languages, origin, rules)


def _fine_tuning_warnings(data: Prepared, corpus: Corpus, init: Run) -> list[str]:
    """Returns a warning if validation cannot tell whether the fine-tuned weights are better than those of `init`."""
    earlier = init.config.data.sources
    if not data.valid:
        return [f"with no validation set, the last weights are kept even if they are worse than those of {init.path}."]
    if data.report.held_out and set(earlier) > set(corpus.sources):
        return [f"{init.path} may have trained on the pairs that are held out here, so it may score too well."]
    return []

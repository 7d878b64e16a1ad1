"""`nmt train --dry-run`: estimates a run's time, memory and disk from a sample of its corpus and a few real updates."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
import yaml

from nmt.corpora.corpus import Corpus
from nmt.corpora.formats.reader import Reader
from nmt.corpora.noise.rules import judge, repaired
from nmt.corpora.teacher import count_pairs
from nmt.corpora.workers import worker_count
from nmt.data.marks.augmentation import Augmenter
from nmt.data.marks.vocabulary import load_vocabulary
from nmt.data.prepare import Prepared, is_prepared, prepare
from nmt.data.vocabulary import Vocabulary
from nmt.model.build import build_model
from nmt.settings.schema import Config, TrainingSettings
from nmt.support.console import duration, note, warn
from nmt.support.files import scratch_cache
from nmt.support.hardware import find_device, find_precision, peak_memory_gb, use_threads
from nmt.training.distillation import check_text, teacher_job
from nmt.training.distributed import Processes
from nmt.training.graphs import GraphUpdater, build_updater
from nmt.training.synthesis import estimate_seconds
from nmt.training.tasks import TrainingBatch
from nmt.training.tasks.translation import TranslationTask
from nmt.training.train import TranslationPlan
from nmt.training.update import Updater

SAMPLE_PAIRS = 30_000
TIMED_PAIRS = 3000
CORPUS_PASSES = 4  # How often the corpus is read while it is prepared.
STAGES = 10  # The budget is sampled in so many stages, since a length curriculum changes the batches over time.
BATCHES_PER_STAGE = 40
TIMING_SECONDS = 15
VALIDATED_PAIRS = 300
# On a CPU, a run's memory grows by this fraction at first, and then stays: see "Growth" in docs/performance.md.
MEMORY_GROWTH = 0.28
GROWTH_SECONDS = 21 * 60


@dataclass(frozen=True)
class Forecast:
    """The estimates for one run, with its resolved settings."""

    config: Config
    path: str
    why_preset: str
    hardware: str
    parameters: int
    steps: int
    target_tokens: int
    teacher_seconds: float
    preparation_seconds: float
    training_seconds: float
    """This includes the validations."""
    memory_gb: float | None
    disk_gb: float

    @property
    def seconds(self) -> float:
        return self.teacher_seconds + self.preparation_seconds + self.training_seconds

    def as_json(self) -> dict[str, Any]:
        return {
            "settings": self.config.model_dump(),
            **{name: getattr(self, name) for name in ("path", "hardware", "parameters", "steps", "target_tokens")},
            "minutes": self.seconds / 60,
            "teacher_minutes": self.teacher_seconds / 60,
            "preparation_minutes": self.preparation_seconds / 60,
            "memory_gb": self.memory_gb,
            "disk_gb": self.disk_gb,
        }

    def lines(self) -> list[str]:
        times = f"{duration(self.preparation_seconds)} to prepare, and {duration(self.training_seconds)} to train"
        if self.teacher_seconds:
            times = f"{duration(self.teacher_seconds)} for the teacher, {times}"
        return [
            yaml.safe_dump(self.config.model_dump(), sort_keys=False, allow_unicode=True),
            f"Run:        {self.path}",
            f"Preset:     {', '.join(filter(None, [self.config.preset or 'none', self.why_preset]))}",
            f"Model:      {self.config.model.label}, {self.parameters:,} parameters, {self.hardware}",
            f"Steps:      {self.steps:,}, with {self.target_tokens:,} target tokens",
            f"Time:       {duration(self.seconds)}: {times}",
            f"Memory:     {'unknown' if self.memory_gb is None else f'{self.memory_gb:.1f} GB'}",
            f"Disk:       {self.disk_gb:.2f} GB, for the run and the cache",
        ]


class _Sample(NamedTuple):
    data: Prepared
    scale: float  # How many of the run's pairs each pair of the sample stands for.
    seconds: float  # The time that the whole corpus will take to prepare.
    weight: float = 1  # How often a pair comes in an epoch, on average, if the sample has no weights of its own.


def forecast(plan: TranslationPlan, resume: bool, threads: int | None) -> Forecast:
    """Estimates what the planned run will take on this machine. With `resume`, it estimates the rest of the run."""
    config, settings, device = plan.config, plan.config.training, find_device(plan.device)
    use_threads(threads)
    if config.data.monolingual:
        warn("back-translation is left out of these figures.")
    teacher_seconds = 0.0
    if plan.teacher:
        check_text(plan.teacher)
        note("Timing the teacher.")
        teacher_seconds = estimate_seconds(teacher_job(plan.teacher, plan.device), plan.teacher.sentences, threads)
        plan = replace(plan, corpus=plan.teacher.corpus(is_estimate=teacher_seconds > 0))
    progress = plan.run.read_progress() if resume else None
    vocabulary = load_vocabulary(plan.run.vocabulary_file) if progress else plan.given_vocabulary()
    with _sampled(plan, vocabulary, threads) as sample:
        note("Timing a few updates.")
        task = TranslationTask(config, sample.data, plan.corpus.languages)
        model = build_model(config.model, len(task.vocabulary))
        began = time.monotonic()
        if settings.count_embeddings and not settings.init:
            task.initialize(model)
        set_up = time.monotonic() - began
        dtype = find_precision(settings.precision, device)
        updater = build_updater(model.to(device), settings, dtype, Processes(), task.shapes)
        stages = _stages(task)
        epoch_size = task.epoch_size * sample.scale * sample.weight
        steps, tokens = _budget(settings, stages, epoch_size)
        seconds = tokens * _seconds_per_token(updater, stages)
        seconds += settings.validations * _validation_seconds(task, updater)
        disk = _disk_bytes(sample, updater)
    fraction_left = 1 - progress.fraction_spent(settings.budgets, epoch_size) if progress else 1
    return Forecast(
        config=config,
        path=str(plan.run.path),
        why_preset=plan.why_preset,
        hardware=f"{str(dtype).removeprefix('torch.')} on {device}",
        parameters=model.parameter_count,
        steps=round(fraction_left * steps),
        target_tokens=round(fraction_left * tokens),
        teacher_seconds=teacher_seconds,
        preparation_seconds=sample.seconds + (0 if progress else set_up),
        training_seconds=fraction_left * seconds,
        memory_gb=_memory_gb(updater, fraction_left * seconds),
        disk_gb=disk / 1e9,
    )


@contextmanager
def _sampled(plan: TranslationPlan, vocabulary: Vocabulary | None, threads: int | None) -> Iterator[_Sample]:
    """Yields the prepared corpus if it is cached, and else evenly spaced pairs of it, prepared in a scratch folder."""
    corpus, settings = plan.corpus, plan.config.data
    if corpus.prepared or is_prepared(corpus, settings, vocabulary):
        yield _Sample(prepare(corpus, settings, vocabulary, threads), 1, 0)
        return
    total, began = corpus.count(), time.monotonic()
    stride = max(1, total // SAMPLE_PAIRS)
    pairs = list(islice(corpus.pairs("train"), 0, None, stride))
    reading = time.monotonic() - began
    max_pairs = count_pairs(plan.teacher.real, settings) if plan.teacher else settings.max_pairs
    fraction = min(1, (max_pairs or total) / max(total, 1))
    part = replace(corpus, splits=corpus.splits | {"train": [Reader(corpus.languages, lambda: pairs)]}, teacher=None)
    whole = stride == 1
    with scratch_cache():
        began = time.monotonic()
        part_settings = settings.model_copy(update={"weights": None, "max_pairs": max_pairs if whole else None})
        data = prepare(part, part_settings, vocabulary, threads)
        seconds = time.monotonic() - began
        if whole:
            yield _Sample(data, 1, seconds, _mean_weight(corpus, settings.weights))
            return
        scale = min(stride, (max_pairs or math.inf) / len(data.train))
        work = _seconds_per_pair(part, data, plan.config) * max(0, fraction * total - len(pairs))
        yield _Sample(
            data,
            scale,
            seconds + CORPUS_PASSES * reading + work / worker_count(round(fraction * total), threads),
            _mean_weight(corpus, settings.weights),
        )


def _mean_weight(corpus: Corpus, weights: list[float] | None) -> float:
    if not weights:
        return 1
    weighted = (corpus.weight_of(reader, weights) * reader.count() for reader in corpus.splits["train"])
    return sum(weighted) / corpus.count()


def _seconds_per_pair(corpus: Corpus, data: Prepared, config: Config) -> float:
    """Measures the time to clean and tokenize one pair, once most words are in the tokenizer's cache."""
    pairs, settings = list(corpus.pairs("train")), config.data
    augmenter = Augmenter(data.vocabulary.model, pairs[:TIMED_PAIRS]) if settings.has_marks else None
    timed, began = pairs[-TIMED_PAIRS:], time.monotonic()
    if settings.clean:
        judge(corpus.languages, repaired(timed)[0])
    for pair in timed:
        _ = augmenter.encode(pair) if augmenter else data.vocabulary.encode(list(pair))
    return (time.monotonic() - began) / len(timed)


def _stages(task: TranslationTask) -> list[list[TrainingBatch]]:
    """Returns some batches from each stage of the budget, as training would draw them."""
    stages: list[list[TrainingBatch]] = []
    batches = task.batches((), lambda: (len(stages) + 0.5) / STAGES)
    while len(stages) < STAGES:
        stages.append(list(islice(batches, BATCHES_PER_STAGE)))
    return stages


def _budget(settings: TrainingSettings, stages: list[list[TrainingBatch]], epoch_size: float) -> tuple[float, float]:
    """Returns the steps and the target tokens that the run takes until one of its limits is reached."""
    budgets = np.array([budget or math.inf for budget in settings.budgets])
    used = np.zeros(3)  # Tokens, steps and epochs, in the order of the budgets.
    for number, batches in enumerate(stages, 1):
        per_step = np.mean([(one.examples.target_tokens, 1, one.corpus_items / epoch_size) for one in batches], axis=0)
        steps_in_stage = ((budgets * number / STAGES - used) / per_step).min()
        used += per_step * steps_in_stage
    return used[1], used[0]


def _seconds_per_token(updater: Updater, stages: list[list[TrainingBatch]]) -> float:
    """Measures the training time per target token, on batches from all stages in turn.

    The largest batch goes first and is not counted. It warms up the device, and shows the peak of memory.
    """

    def timed(batch: TrainingBatch) -> float:
        updater.check_backend(batch.examples)
        if isinstance(updater, GraphUpdater):
            for _ in range(2):  # A shape's first two steps record and check its CUDA graph.
                updater.update(batch.examples, 0.0, 1)
        updater.take_report()  # It waits for the device.
        began = time.monotonic()
        updater.update(batch.examples, 0.0, 1)
        updater.take_report()
        return time.monotonic() - began

    timed(max(stages[-1], key=lambda batch: batch.examples.size))
    seconds, tokens = 0.0, 0
    for batch in (batch for column in zip(*(stages[::-1]), strict=True) for batch in column):
        seconds += timed(batch)
        tokens += batch.examples.target_tokens
        if seconds > TIMING_SECONDS:
            break
    return seconds / tokens


def _validation_seconds(task: TranslationTask, updater: Updater) -> float:
    """Estimates the time of one validation from a part of the validation set.

    An untrained model writes until the length limit, so that is set to about the length of a real translation.
    """
    count = len(task.validation)
    task.validation = task.validation[:VALIDATED_PAIRS]
    task.greedy = task.greedy.model_copy(update={"max_output_ratio": 0.7})
    began = time.monotonic()
    task.validate(updater.kept_model, updater.backend)
    return (time.monotonic() - began) * count / max(len(task.validation), 1)


def _memory_gb(updater: Updater, training_seconds: float) -> float | None:
    """Estimates the run's peak memory from the peak so far.

    On a CPU, saving a checkpoint adds two copies of the state, and the process grows for a while.
    """
    peak = peak_memory_gb(updater.device)
    if peak is None or updater.device.type != "cpu":
        return peak
    growth = MEMORY_GROWTH * min(training_seconds / GROWTH_SECONDS, 1)
    return (peak + 2 * _state_bytes(updater) / 1e9) * (1 + growth)


def _state_bytes(updater: Updater) -> int:
    return sum(tensor.nbytes for tensor in updater.state().values())


def _disk_bytes(sample: _Sample, updater: Updater) -> float:
    """Estimates the peak use of the disk.

    The resume state counts twice, since a new one is written beside the old one. So does a token store that is still to
    be built, since it is written beside its parts.
    """
    store = sum(file.stat().st_size for file in sample.data.folder.glob("*.bin")) * sample.scale
    weights = updater.model.parameter_count * torch.float32.itemsize * (1 + updater.settings.keep_checkpoints)
    return weights + 2 * _state_bytes(updater) + (2 * store if sample.seconds else store)

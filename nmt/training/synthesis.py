"""Has a model translate a large text into the cache, on all cores. Distillation and back-translation both use it."""

import math
import random
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice

from nmt.corpora.translations import Output, TranslationCache
from nmt.corpora.workers import MAX_WORKERS
from nmt.data.marks.vocabulary import under_rules
from nmt.decoding.translator import Translator
from nmt.runs.folder import Run
from nmt.runs.migrate.data_rules import CURRENT_RULES, DataRules
from nmt.runs.pretrained import Pretrained
from nmt.settings.schema import SearchSettings
from nmt.support.cache import locked_entry
from nmt.support.console import counted, duration, note, progress
from nmt.support.cores import usable_cores
from nmt.support.errors import NmtError, OutOfTime
from nmt.support.hardware import find_device
from nmt.support.processes import ProcessPool, caught_signals

PART_SENTENCES = 256  # They are saved together, so a kill loses no more than these for each worker.
SORTED_SENTENCES = 80 * PART_SENTENCES  # So many are sorted by length, so that a part needs little padding.
CHARACTERS_PER_WORKER = 200_000  # With fewer, starting a process and loading the model costs more than it saves.
TIMING_SECONDS = 8

Part = list[str]


@dataclass(frozen=True)
class Job:
    """A model, and how it translates. A worker process is sent this, and loads the model itself."""

    run: Run
    search: SearchSettings
    translate: Callable[[Translator, Part], list[Output]]
    cache: TranslationCache
    device: str
    rules: DataRules = CURRENT_RULES

    def load(self, threads: int | None) -> Translator:
        loaded = Translator.load([self.run], "cpu" if self.is_on_cpu else self.device, threads, **dict(self.search))
        loaded.vocabulary = under_rules(loaded.vocabulary, self.rules)
        return loaded

    @property
    def is_on_cpu(self) -> bool:
        return self.run.is_export or self.run.is_pretrained or find_device(self.device).type == "cpu"

    def worker_count(self, characters: int, threads: int | None) -> int:
        """Returns the number of processes. One thread each is faster than one process with all the threads."""
        cores = (threads or usable_cores()) if self.is_on_cpu else 1
        return max(1, min(cores, MAX_WORKERS, characters // CHARACTERS_PER_WORKER))


def translate_missing(
    job: Job, sentences: Callable[[], Iterable[str]], label: str, threads: int | None, deadline: float = math.inf
) -> None:
    """Translates and saves the sentences that the cache lacks. Past `deadline`, by `time.monotonic`, it stops."""
    with suppress(NmtError):  # A damaged cache is dealt with below.
        if next(job.cache.missing(sentences()), None) is None:
            return  # It need not wait for a process that has the same model translate another text.
    with locked_entry("translating", job.cache.key, ""):  # A second process waits, and then finds the work done.
        job.cache.discard_if_damaged()
        saved, count, characters = _count(job.cache, sentences())
        if not count:
            return
        if isinstance(job.run, Pretrained):
            job.run.converted()  # The download and its errors belong to this process, not to each worker.
        workers = job.worker_count(characters, threads)
        earlier = f", and {saved:,} are done already" if saved else ""
        processes = f" in {workers} processes" if workers > 1 else ""
        note(f"{label}{processes}: {counted(count, 'sentence')}{earlier}. If it is stopped, the same command goes on.")
        parts = _parts(job.cache.missing(sentences()))
        finished = _in_processes(job, parts, workers) if workers > 1 else _in_this_process(job, parts, threads)
        with closing(finished):
            _follow(finished, label, count, characters, deadline)


def _follow(finished: Iterator[Part], label: str, count: int, characters: int, deadline: float) -> None:
    """Shows the progress as the parts are finished, until all are, or the deadline passes, or a signal comes."""
    began, done, sentences = time.monotonic(), 0, 0
    with caught_signals(interrupts=True) as signals, progress(label, characters) as update:
        try:
            for part in finished:
                sentences += len(part)
                done += sum(map(len, part))
                seconds_left = (time.monotonic() - began) * max(0, characters - done) / done
                update(done, f"{duration(seconds_left)} left")
                if time.monotonic() > deadline and done < characters:
                    raise OutOfTime(_what_is_left(count - sentences))
        except KeyboardInterrupt:
            if not signals:
                raise
            left = _what_is_left(count - sentences)
            raise NmtError(f"stopped by {signals[0]} {left}, and saved. To go on: the same command.") from None
    note(f"Translated {counted(sentences, 'sentence')} in {duration(time.monotonic() - began)}.")


def _what_is_left(sentences: int) -> str:
    return f"with {counted(sentences, 'sentence')} still to translate"


def estimate_seconds(job: Job, sentences: Callable[[], Iterable[str]], threads: int | None) -> float:
    """Returns how long `translate_missing` would take. It times a few parts, and saves their translations too."""
    job.cache.discard_if_damaged()
    _, count, characters = _count(job.cache, sentences())
    if not count:
        return 0
    workers = job.worker_count(characters, threads)
    translator = job.load(1 if workers > 1 else threads)
    began, done = time.monotonic(), 0
    for part in _parts(job.cache.missing(sentences())):
        job.cache.add(part, job.translate(translator, part))
        done += sum(map(len, part))
        if time.monotonic() - began > TIMING_SECONDS:
            break
    return (time.monotonic() - began) * max(0, characters - done) / done / workers


def _count(cache: TranslationCache, sentences: Iterable[str]) -> tuple[int, int, int]:
    """Returns the number of sentences that are saved, the number that are missing, and the characters of those."""
    saved = missing = characters = 0
    for sentence, output in cache.look_up(sentences):
        if output is None:
            missing += 1
            characters += len(sentence)
        else:
            saved += 1
    return saved, missing, characters


def _parts(sentences: Iterator[str]) -> Iterator[Part]:
    """Yields parts whose sentences are of like length. Their order is shuffled, so that the speed so far is typical."""
    while window := sorted(dict.fromkeys(islice(sentences, SORTED_SENTENCES)), key=len):
        parts = [window[start : start + PART_SENTENCES] for start in range(0, len(window), PART_SENTENCES)]
        random.Random(0).shuffle(parts)
        yield from parts


def _in_this_process(job: Job, parts: Iterator[Part], threads: int | None) -> Generator[Part, None, None]:
    """Translates and saves each part, and then yields it."""
    translator = job.load(threads)
    for part in parts:
        job.cache.add(part, job.translate(translator, part))
        yield part


def _in_processes(job: Job, parts: Iterator[Part], workers: int) -> Generator[Part, None, None]:
    """Does the same in several processes. Each part is saved as soon as it is done, in whatever order."""
    running: dict[Future[list[Output]], Part] = {}
    with ProcessPool(workers) as pool:
        while True:
            for part in islice(parts, 2 * workers - len(running)):
                running[pool.submit(_work, job, part)] = part
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                part = running.pop(future)
                job.cache.add(part, future.result())
                yield part


_translator: Translator | None = None  # In a worker process.


def _work(job: Job, part: Part) -> list[Output]:
    global _translator
    _translator = _translator or job.load(threads=1)
    return job.translate(_translator, part)

"""Sequence-level distillation (Kim and Rush 2016): a student is trained on a teacher's translations."""

import math
import sys
from functools import partial

from nmt.corpora.teacher import Teacher
from nmt.corpora.translations import Output
from nmt.decoding.limits import within_limit
from nmt.decoding.review import is_foreign
from nmt.decoding.translator import Translator
from nmt.support.console import warn
from nmt.support.errors import NmtError
from nmt.text.review import LONG_SOURCE, Reviewer
from nmt.text.translation import Sentence, Translation
from nmt.training.synthesis import Job, translate_missing

FEW_SENTENCES = 5000


def teacher_job(teacher: Teacher, device: str) -> Job:
    return Job(teacher.run, teacher.search, _translate, teacher.cache, device)


def run_teacher(teacher: Teacher, device: str, threads: int | None, deadline: float = math.inf) -> None:
    """Has the teacher translate whatever of its sentences it has not translated before."""
    check_text(teacher)
    translate_missing(teacher_job(teacher, device), teacher.sentences, "The teacher translates", threads, deadline)


def check_text(teacher: Teacher) -> None:
    """Refuses a text with no sentence to translate, and warns of one with few."""
    count = sum(1 for _ in teacher.sentences())
    if not count:
        texts = ", ".join(teacher.settings.texts or teacher.settings.sources)
        raise NmtError(f"{texts} has no sentence for the teacher within data.max_length, {teacher.settings.max_length}")
    if count < FEW_SENTENCES and not teacher.real.sources:
        warn(f"a student learns little from {count:,} sentences. It needs tens of thousands, of any text like yours.")


def _translate(translator: Translator, sentences: list[str]) -> list[Output]:
    assert translator.run
    # The teacher's confidence and its training cap say little about a translation, so neither is checked.
    reviewer = Reviewer(translator.rules(), -math.inf, sys.maxsize, partial(is_foreign, translator.run))
    fitting = [sentence if within_limit(translator.vocabulary, sentence) else "" for sentence in sentences]
    return [
        Output(best.text, flaw_of(sentence, best, reviewer) if sentence else LONG_SOURCE)
        for sentence, (best, *_) in zip(fitting, translator.search_whole(fitting), strict=True)
    ]


def flaw_of(source: str, translation: Translation, reviewer: Reviewer) -> str:
    """Returns why a student should not learn from a translation, or "" if there is no reason."""
    return next(iter(reviewer.reasons(Sentence(source), translation)), "")

"""From settings or a run folder to a model, and from a user's class to a name that settings can choose."""

import re
from collections.abc import Callable
from typing import TypeVar

import torch

from nmt.data.marks.vocabulary import load_vocabulary
from nmt.data.vocabulary import Vocabulary
from nmt.model.attention import Monotonic, Score
from nmt.model.cells import Cell
from nmt.model.decoder import Bahdanau, Decoder, FixedVector
from nmt.model.interface import Model
from nmt.model.language import LanguageModel
from nmt.runs.checkpoint import load_tensors, load_weights
from nmt.runs.folder import Run
from nmt.settings.kinds import ALIASES, ATTENTIONS, BUILT_IN, LUONG, REGISTRIES, resolve
from nmt.settings.schema import ModelSettings
from nmt.support.errors import NmtError

Kind = TypeVar("Kind", bound=type)


def build_model(settings: ModelSettings, vocabulary_size: int) -> Model:
    kind = LanguageModel if settings.task == "language" else resolve(settings.kind.model)
    return kind(settings, vocabulary_size)


def load_model(run: Run, device: torch.device) -> tuple[Model, Vocabulary]:
    run.require_plugins()
    run.verify_model()
    vocabulary = load_vocabulary(run.vocabulary_file)
    with torch.random.fork_rng(devices=[]):
        model = build_model(run.config.model, len(vocabulary))
    load_weights(model, load_tensors(run.weights_file)[0], run.weights_file)
    return model.to(device).eval(), vocabulary


def register(name: str, *, attends: bool = True) -> Callable[[Kind], Kind]:
    """Returns a class decorator that gives a name to a score, window, cell or decoder.

    Pass `attends=False` for a decoder that gives no attention weights.
    """
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise NmtError(f"{name!r} cannot name a kind: it becomes part of a folder's name")

    def add(kind: Kind) -> Kind:
        setting, entry = _entry(kind, attends)
        if name in BUILT_IN[setting] or name in ALIASES:
            raise NmtError(f"{name} is a built-in {setting}: give yours another name")
        REGISTRIES[setting][name] = entry
        return kind

    return add


def _entry(kind: type, attends: bool) -> tuple[str, object]:
    if issubclass(kind, Score | Cell):
        return "score" if issubclass(kind, Score) else "cell", kind
    if issubclass(kind, Monotonic):
        return "attention", LUONG._replace(window=kind)
    if issubclass(kind, Decoder):
        likest = "none" if issubclass(kind, FixedVector) or not attends else "luong-global"
        parent = ATTENTIONS["bahdanau" if issubclass(kind, Bahdanau) else likest]
        return "attention", parent._replace(decoder=kind)
    raise NmtError(f"{kind.__name__} must be a subclass of Score, Monotonic, Cell or Decoder")

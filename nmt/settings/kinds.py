"""The registries of the attention types, score functions and cells that settings can name.

The code calls each of these a kind. A built-in class is imported only when it is used, so listing names needs no torch.
"""

from collections import UserDict
from pkgutil import resolve_name
from typing import Any, NamedTuple

from nmt.support.errors import NmtError, suggest

Reference = type | str  # A class, or for a built-in class its "module:Name" within `nmt.model`.


def resolve(reference: Any) -> Any:
    """Imports the class that a string refers to. Anything else is returned as it is."""
    return resolve_name(f"nmt.model.{reference}") if isinstance(reference, str) else reference


class AttentionKind(NamedTuple):
    """An attention type: the classes that build it, and the settings that it accepts."""

    decoder: Reference | None
    window: Reference | None = None  # For local attention, the class that places the window.
    score: str | None = None  # The default score function.
    takes_score: bool = False  # Whether settings may choose any other score function.
    attends: bool = True  # Whether it gives attention weights.
    model: Reference = "seq2seq:Seq2Seq"
    other_scores: tuple[str, ...] = ()  # The score functions that settings may choose even without `takes_score`.
    settings: tuple[str, ...] | None = None  # If given, these are the only model settings that have an effect.


class Registry(UserDict[str, Any]):
    """Kinds by name. Looking up a built-in class imports it."""

    def __getitem__(self, name: str) -> Any:
        return resolve(self.data[name])


LUONG = AttentionKind("decoder:Luong", score="general", takes_score=True)
TRANSFORMER_SIZES = ("embedding_size", "hidden_size", "attention_size", "layers", "heads")
TRANSFORMER_SETTINGS = (*TRANSFORMER_SIZES, "positions", "tie_embeddings", "scale_embeddings", "dropout")
ATTENTIONS = Registry(
    {
        "none": AttentionKind("decoder:FixedVector", attends=False),
        "bahdanau": AttentionKind("decoder:Bahdanau", score="concat", other_scores=("multi-head",)),
        "luong-global": LUONG,
        "luong-local-m": LUONG._replace(window="attention:Monotonic"),
        "luong-local-p": LUONG._replace(window="attention:Predictive"),
        "memory": AttentionKind("memory_decoder:MemoryDecoder", attends=False),
        "transformer": AttentionKind(None, model="transformer:Transformer", settings=TRANSFORMER_SETTINGS),
    }
)
SCORES = Registry(
    {
        "dot": "attention:Score",
        "general": "attention:General",
        "concat": "attention:Additive",
        "location": "attention:Location",
        "multi-head": "multi_head:MultiHead",
        "structural": "structural:Structural",
    }
)
CELLS = Registry(
    lstm="cells:LSTM", gru="cells:GRU", elman="cells:Elman", linear="cells:Linear", memory="memory_cell:MemoryCell"
)

REGISTRIES = {"attention": ATTENTIONS, "score": SCORES, "cell": CELLS}  # By the model setting that chooses from each.
BUILT_IN = {setting: dict(registry.data) for setting, registry in REGISTRIES.items()}
ALIASES = {"luong": "luong-global", "luong-local": "luong-local-p"}


def unknown_kind(setting: str, name: str) -> str:
    """Returns the error message for a name that is not registered."""
    nearest = suggest(name, REGISTRIES[setting])
    return f"model.{setting} cannot be {name!r}. Did you mean {nearest}? One of your own needs --plugin FILE."


def find_kind(setting: str, name: str) -> Any:
    if name not in REGISTRIES[setting]:
        raise NmtError(unknown_kind(setting, name))
    return REGISTRIES[setting][name]


def takes_score(attention: str, score: object) -> bool:
    """Tells whether the attention type accepts the score function.

    An unknown attention type accepts any, since it is refused later with a better message.
    """
    kind = ATTENTIONS.get(ALIASES.get(attention, attention))
    return kind is None or kind.takes_score or score in (kind.score, *kind.other_scores)


def wrong_score(attention: str, score: object) -> str:
    """Returns the error message for a score function that the attention type does not accept."""
    kind = ATTENTIONS[attention]
    taken = " or ".join(filter(None, (kind.score, *kind.other_scores))) or "no score"
    return f"model.score (--score) cannot be {score} with the attention {attention}, which takes {taken}"


def reads(attention: str, setting: str) -> bool:
    """Tells whether a model setting can have an effect with this attention type."""
    kind = ATTENTIONS.get(attention)
    return kind is None or kind.settings is None or setting in ("attention", *kind.settings)

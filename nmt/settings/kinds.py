"""The attentions, scores and cells that settings can name, and what each can do. Reading the names needs no torch."""

from collections import UserDict
from pkgutil import resolve_name
from typing import Any, NamedTuple

from nmt.support.errors import NmtError, suggest

Reference = type | str  # A class, or for a built-in one where to find it in `nmt.model`.


def resolve(reference: Any) -> Any:
    return resolve_name(f"nmt.model.{reference}") if isinstance(reference, str) else reference


class AttentionKind(NamedTuple):
    decoder: Reference | None
    window: Reference | None = None
    score: str | None = None  # Unless `takes_score` lets settings choose another.
    takes_score: bool = False
    attends: bool = True  # Whether it gives attention weights.
    model: Reference = "seq2seq:Seq2Seq"
    other_scores: tuple[str, ...] = ()  # Those that settings may choose even without `takes_score`.
    settings: tuple[str, ...] | None = None  # If given, no other model setting means anything for it.


class Registry(UserDict[str, Any]):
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
    nearest = suggest(name, REGISTRIES[setting])
    return f"model.{setting} cannot be {name!r}. Did you mean {nearest}? One of your own needs --plugin FILE."


def find_kind(setting: str, name: str) -> Any:
    if name not in REGISTRIES[setting]:
        raise NmtError(unknown_kind(setting, name))
    return REGISTRIES[setting][name]


def takes_score(attention: str, score: object) -> bool:
    """An unknown attention is given the benefit of the doubt: it is refused later, by its name."""
    kind = ATTENTIONS.get(ALIASES.get(attention, attention))
    return kind is None or kind.takes_score or score in (kind.score, *kind.other_scores)


def wrong_score(attention: str, score: object) -> str:
    kind = ATTENTIONS[attention]
    taken = " or ".join(filter(None, (kind.score, *kind.other_scores))) or "no score"
    return f"model.score (--score) cannot be {score} with the attention {attention}, which takes {taken}"


def reads(attention: str, setting: str) -> bool:
    """False if the model setting can mean nothing for this attention's architecture."""
    kind = ATTENTIONS.get(attention)
    return kind is None or kind.settings is None or setting in ("attention", *kind.settings)

"""Builds the messages for a mistyped key and for a value that does not fit."""

import re
from collections.abc import Mapping
from functools import reduce
from typing import Any, get_args

from nmt.settings.fields import Settings
from nmt.settings.keys import KEYS, RULES, description
from nmt.settings.synonyms import meant_by
from nmt.support.errors import suggest


def explain_unknown_key(key: str) -> str:
    """Suggests a key. For another toolkit's name it adds what ours means, since the units may differ."""
    name, nearest = key.rpartition(".")[2], _nearest_key(key)
    is_meant = nearest in RULES and (nearest.endswith(f".{name}") or _keys_meant_by(name))
    return f"unknown setting {key}. Did you mean {nearest}?" + (f" {description(nearest)}" if is_meant else "")


def _nearest_key(mistyped: str) -> str:
    """Tries another toolkit's name, the same name in another group, these initials, and last the closest spelling."""
    group, _, name = mistyped.rpartition(".")
    if known := _keys_meant_by(name):
        return known[0]
    namesakes = [key for key in KEYS if key.endswith(f".{name}")]
    neighbours = [key for key in KEYS if key.startswith(f"{group}.")]
    candidates = namesakes or neighbours or KEYS
    abbreviated = [key for key in candidates if "".join(re.findall(r"[._](.)", key)) == name]
    return suggest(mistyped, abbreviated or candidates)


def _keys_meant_by(name: str) -> list[str]:
    meanings = [meant.lstrip("-").replace("-", "_") for meant in meant_by(name)]
    return [key for meant in meanings for key in KEYS if f".{key}".endswith(f".{meant}")]


def explain_value(fault: Mapping[str, Any], kind: type[Settings]) -> str:
    """Turns one of pydantic's errors into a message that names the key."""
    cause, path = fault["msg"], list(map(str, fault["loc"]))
    key = ".".join(path)
    if fault["type"] == "value_error":
        return cause.removeprefix("Value error, ")
    if fault["type"] == "missing":
        return f"{key} is missing"
    if fault["type"] == "extra_forbidden":
        group = reduce(_group_of, [part for part in path[:-1] if not part.isdigit()], kind)
        return f"{key} is not a setting. Did you mean {suggest(path[-1], group.model_fields)}?"
    cause = re.sub(r"\d{20,}", lambda digits: f"{int(digits[0]):.0e}", cause)
    given = "a list or a group" if isinstance(fault["input"], list | dict) else repr(fault["input"])[:60]
    message = f"{key} cannot be {given}: {cause[0].lower()}{cause[1:]}."
    if key == "training.warmup":
        message += " It is a fraction of the budget, not a number of steps: 4,000 of 100,000 steps are 0.04."
    if fault["type"] == "literal_error":
        choices = re.split(", | or ", fault["ctx"]["expected"])
        message += f" Did you mean {suggest(given, choices)}?"
    return message


def _group_of(kind: type[Settings], name: str) -> Any:
    annotation = kind.model_fields[name].annotation
    return (get_args(annotation) or [annotation])[0]  # Of `Group | None`, the group.

"""A layer is a dictionary of settings by dotted key. This module reads layers, stacks them, and checks their types."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import ValidationError

from nmt.settings.fields import Settings
from nmt.settings.keys import GROUPS, KEYS, RULES
from nmt.settings.kinds import reads, takes_score
from nmt.settings.mistakes import explain_unknown_key, explain_value
from nmt.settings.schema import BUDGETS, FORMAT, Config, ModelSettings
from nmt.settings.yaml_text import parse_yaml, read_yaml
from nmt.support.errors import NmtError, UsageError

Layer = dict[str, Any]
"""Settings by dotted key, such as `model.layers`."""
S = TypeVar("S", bound=Settings)


def read_layer(path: Path) -> Layer:
    """Reads the settings that one file gives."""
    content = read_yaml(path)
    if not isinstance(content, dict | None):
        raise NmtError(f"{path}: a config holds the groups {', '.join(GROUPS)}")
    check_format((content or {}).get("format", FORMAT), path)
    return flattened(content or {}, f"{path}: ")


def is_complete(layer: Layer) -> bool:
    """Tells whether a layer gives every setting, as a config that nmt wrote does."""
    return layer.keys() >= RULES.keys()


def flattened(content: Mapping[Any, Any], origin: str) -> Layer:
    """Turns settings in groups into a layer, and refuses unknown keys. Messages begin with `origin`."""
    layer: Layer = {}
    for key, value in content.items():
        if key not in GROUPS:
            layer[str(key)] = value
        elif isinstance(value, dict | None):
            layer.update({f"{key}.{name}": setting for name, setting in (value or {}).items()})
        else:
            example = next(iter(GROUPS[key].model_fields))
            raise NmtError(f"{origin}{key} is a group of settings, such as {key}.{example}")
    _check_keys(layer, origin)
    return layer


def check_format(version: object, path: Path) -> None:
    if isinstance(version, str | int) and str(version) != str(FORMAT):
        raise NmtError(
            f"{path} has format {version}; this nmt reads format {FORMAT}. A newer format needs a newer nmt."
        )


def attention_of(layer: Layer) -> str:
    return str(layer.get("model.attention", ModelSettings.model_fields["attention"].default))


def unused_keys(layer: Layer, attention: str) -> list[str]:
    """Returns the keys that this attention's architecture has no use for."""
    return [key for key in layer if key.startswith("model.") and not reads(attention, key.removeprefix("model."))]


def refuse_unused(keys: list[str], attention: str) -> None:
    if keys:
        raise UsageError(f"with the attention {attention}, there is no use for {', '.join(keys)}")


def parse_assignments(assignments: list[str]) -> Layer:
    """Parses the arguments of `--set KEY=VALUE`."""
    layer: Layer = {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise UsageError(f"--set takes KEY=VALUE, such as model.layers=2, not {assignment}")
        layer[key] = parse_yaml(value, f"--set {key}") if value[:1] in "[~" or value == "null" else value
    return layer


def overlay(base: Layer, *layers: Layer) -> Layer:
    """Lays each layer over those before it.

    A budget replaces the budgets under it, and an attention removes a score that it cannot take.
    """
    budgets = [f"training.{budget}" for budget in BUDGETS]
    for top in layers:
        if any(top.get(budget) is not None for budget in budgets):
            base = without(base, budgets)
        if not takes_score(str(top.get("model.attention")), base.get("model.score")):
            base = without(base, ["model.score"])
        base = base | top
    return base


def without(layer: Layer, keys: Collection[str]) -> Layer:
    return {key: value for key, value in layer.items() if key not in keys}


def _check_keys(layer: Layer, origin: str) -> None:
    for key in layer:
        if key not in KEYS:
            raise NmtError(origin + explain_unknown_key(key))


def validated(kind: type[S], values: Mapping[str, Any], origin: str = "") -> S:
    """Converts `values` to typed settings, or raises an error that names the key."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        # A misspelt key is also a missing one.
        fault = min(error.errors(), key=lambda one: one["type"] == "missing")
        raise NmtError(origin + explain_value(fault, kind)) from None


def build_config(layer: Layer, origin: str = "") -> Config:
    _check_keys(layer, origin)
    nested: dict[str, Any] = {}
    for key, value in layer.items():
        group, dot, name = key.partition(".")
        if dot:
            nested.setdefault(group, {})[name] = value
        else:
            nested[key] = value
    return validated(Config, nested, origin)


def as_layer(config: Config) -> Layer:
    grouped = {f"{name}.{key}": value for name in GROUPS for key, value in getattr(config, name)}
    return {"preset": config.preset, **grouped}


def values_of(config: Config, keys: Iterable[str]) -> Layer:
    """Returns the layer that holds only these keys of `config`."""
    layer = as_layer(config)
    return {key: layer[key] for key in keys}


def read_config(path: Path) -> Config:
    return build_config(read_layer(path), f"{path}: ")


def dump_config(config: Config) -> str:
    return yaml.safe_dump(config.model_dump(), sort_keys=False, allow_unicode=True)

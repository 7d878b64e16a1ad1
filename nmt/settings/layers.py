"""Reads, layers and writes settings: a preset or file, then flags, then `--set`."""

import re
from collections.abc import Mapping
from copy import deepcopy
from functools import lru_cache, reduce
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import ValidationError

from nmt.settings.kinds import reads, takes_score
from nmt.settings.presets import LANGUAGE_PRESETS, attention_files, presets
from nmt.settings.schema import BUDGETS, FORMAT, LATER_KEYS, Config, ModelSettings, Settings
from nmt.settings.synonyms import meant_by
from nmt.support.errors import NmtError, UsageError, suggest
from nmt.support.text import read_lines

MAX_NESTING = 20
MAX_CONFIG_CHARACTERS = 1_000_000

Layer = dict[str, Any]
"""Settings by dotted key, such as `model.layers`."""
S = TypeVar("S", bound=Settings)

GROUPS = {name: type(group) for name, group in Config() if isinstance(group, Settings)}
HEADER_KEYS = [key for key in Config.model_fields if key not in GROUPS]
KEYS = HEADER_KEYS + [f"{name}.{key}" for name, group in GROUPS.items() for key in group.model_fields]


class _TextLoader(yaml.SafeLoader):
    """Leaves every scalar but null as text for its setting's type to read: `no` is a language, `1e-3` a number."""

    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise yaml.YAMLError(f"nested more than {MAX_NESTING} deep")
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        if len(set(keys)) < len(keys):
            raise yaml.YAMLError(f"{max(set(keys), key=keys.count)} is given twice")
        return super().construct_mapping(node, deep)


_TextLoader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(":null")]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}


def _parse_yaml(text: str, origin: str) -> Any:
    if len(text) > MAX_CONFIG_CHARACTERS:
        raise NmtError(f"{origin} is too large to be a config: the limit is {MAX_CONFIG_CHARACTERS:,} characters")
    try:
        return yaml.load(text, _TextLoader)
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError) as error:  # Tags raise all of these.
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        raise NmtError(f"{origin}{where}: not valid YAML: {getattr(error, 'problem', None) or error}") from error


_parse_file = lru_cache(maxsize=64)(_parse_yaml)  # A study reads the same few files hundreds of times.


def read_yaml(path: Path) -> Any:
    return deepcopy(_parse_file("\n".join(read_lines(path)), str(path)))


def read_layer(path: Path) -> Layer:
    """The settings that one file gives."""
    content = read_yaml(path)
    if not isinstance(content, dict | None):
        raise NmtError(f"{path}: a config holds the groups {', '.join(GROUPS)}")
    check_format((content or {}).get("format", FORMAT), path)
    return flattened(content or {}, f"{path}: ")


def is_complete(layer: Layer) -> bool:
    """Whether it leaves nothing to a preset, like every config that nmt writes."""
    return layer.keys() >= set(KEYS) - LATER_KEYS


def flattened(content: Mapping[Any, Any], origin: str) -> Layer:
    """Settings in groups, or by dotted keys, as a layer of known keys."""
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


def preset_layer(name: str, kind: str = "") -> Layer:
    known = presets(kind)
    if name not in known:
        other, command = ("", "nmt train") if kind else (LANGUAGE_PRESETS, "nmt lm train")
        problem = f"a preset of `{command}`" if name in presets(other) else "neither a file nor a preset"
        raise NmtError(f"{name} is {problem}. The presets: {', '.join(known)}.")
    return {**read_layer(known[name]), "preset": name}


def attention_layers(preset: str | None) -> dict[str, Layer]:
    """The sizes and rates that come with each attention that has any, over this preset."""
    layers = {}
    for attention, path in attention_files().items():
        entries = read_yaml(path)
        common, own = (flattened(entries.get(name, {}), f"{path}: ") for name in ("all", preset))
        layers[attention] = common | own
    return layers


def attention_of(layer: Layer) -> str:
    return str(layer.get("model.attention", ModelSettings.model_fields["attention"].default))


def meaningless(layer: Layer, attention: str) -> list[str]:
    """The keys that this attention's architecture has no use for."""
    return [key for key in layer if key.startswith("model.") and not reads(attention, key.removeprefix("model."))]


def refuse_meaningless(keys: list[str], attention: str) -> None:
    if keys:
        raise UsageError(f"with the attention {attention}, there is no use for {', '.join(keys)}")


def parse_assignments(assignments: list[str]) -> Layer:
    """What `--set KEY=VALUE` gives."""
    layer: Layer = {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise UsageError(f"--set takes KEY=VALUE, such as model.layers=2, not {assignment}")
        layer[key] = _parse_yaml(value, f"--set {key}") if value[:1] in "[~" or value == "null" else value
    return layer


def overlay(base: Layer, top: Layer) -> Layer:
    """`top` over `base`, less what `top` makes void: another budget, another attention's score."""
    void: list[str] = []
    budgets = [f"training.{budget}" for budget in BUDGETS]
    if any(top.get(budget) is not None for budget in budgets):
        void += budgets
    if not takes_score(str(top.get("model.attention")), base.get("model.score")):
        void.append("model.score")
    return {key: value for key, value in base.items() if key not in void} | top


def _check_keys(layer: Layer, origin: str) -> None:
    for key in layer:
        if key not in KEYS:
            raise NmtError(f"{origin}unknown setting {key}. Did you mean {_nearest_key(key)}?{_meaning(key)}")


def _nearest_key(mistyped: str) -> str:
    """Ours for another toolkit's name, the same name in another group, one with these initials, or the likest."""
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


def _meaning(mistyped: str) -> str:
    """What the nearest key means, if this is its name or another toolkit's: its unit may be another than theirs."""
    from nmt.settings.descriptions import descriptions

    name, (group, _, nearest) = mistyped.rpartition(".")[2], _nearest_key(mistyped).partition(".")
    is_meant = nearest and (name == nearest or _keys_meant_by(name))
    return f" {descriptions(GROUPS[group])[nearest]}" if is_meant else ""


def validated(kind: type[S], values: Mapping[str, Any], origin: str = "") -> S:
    """`values` as typed settings, or an error that names the key."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        # A misspelt key is also a missing one.
        fault = min(error.errors(), key=lambda one: one["type"] == "missing")
        raise NmtError(origin + _explained(fault, kind)) from None


def _explained(fault: Mapping[str, Any], kind: type[Settings]) -> str:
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
        message += " It is a share of the budget, not a number of steps: 4,000 of 100,000 steps are 0.04."
    if fault["type"] == "literal_error":
        choices = re.split(", | or ", fault["ctx"]["expected"])
        message += f" Did you mean {suggest(given, choices)}?"
    return message


def _group_of(kind: type[Settings], name: str) -> Any:
    annotation = kind.model_fields[name].annotation
    return (get_args(annotation) or [annotation])[0]  # Of `Group | None`, the group.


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


def read_config(path: Path) -> Config:
    return build_config(read_layer(path), f"{path}: ")


def dump_config(config: Config) -> str:
    return yaml.safe_dump(config.model_dump(), sort_keys=False, allow_unicode=True)

"""Looks up the schema by dotted key, such as `model.layers`: which keys exist, their rules, and what they mean."""

import ast
import inspect
from dataclasses import replace
from itertools import pairwise
from typing import Any, cast

from nmt.settings.fields import Rules, Settings
from nmt.settings.schema import Config, DataSettings

GROUPS = {name: type(group) for name, group in Config() if isinstance(group, Settings)}
HEADER_KEYS = [key for key in Config.model_fields if key not in GROUPS]
RULES: dict[str, Rules] = {
    f"{name}.{key}": replace(group.usual_rules, **cast(dict[str, Any], field.json_schema_extra or {}))
    for name, group in GROUPS.items()
    for key, field in group.model_fields.items()
}
KEYS = [*HEADER_KEYS, *RULES]


def keys_with(**wanted: object) -> list[str]:
    """Returns the keys whose rules have these values, as in `keys_with(fixed=True)`."""
    return [key for key, rules in RULES.items() if all(getattr(rules, rule) == wanted[rule] for rule in wanted)]


def shaping_settings(data: DataSettings) -> dict[str, Any]:
    """Returns the data settings on which the tokenized corpus depends."""
    return {name: value for name, value in data if RULES[f"data.{name}"].shapes_data}


def description(key: str) -> str:
    """Returns the docstring under a setting. It is read on demand, since parsing the source takes 30 ms."""
    group, _, name = key.partition(".")
    (definition,) = ast.parse(inspect.getsource(GROUPS[group])).body
    for statements in pairwise(cast(ast.ClassDef, definition).body):
        match statements:
            case ast.AnnAssign(target=ast.Name(declared)), ast.Expr(ast.Constant(str(text))) if declared == name:
                return inspect.cleandoc(text)
    raise LookupError(f"{key} has no docstring")

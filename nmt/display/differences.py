"""Finds the settings in which runs differ, and formats them for `nmt info`."""

import json
from collections.abc import Sequence
from typing import Any

from nmt.display.runs import Summary
from nmt.settings.layers import flattened
from nmt.support.text import printable

WIDEST_ALIGNED = 40  # A longer setting, such as a path, moves only its own line's runs.
MOST_NAMED = 3  # The commonest value's runs are only counted if there are more.


def differing_settings(runs: Sequence[Summary]) -> dict[str, list[Any]]:
    """Returns each run's value of every setting that is not the same in all, by its dotted key."""
    layers = [flattened(run["settings"], "") for run in runs]
    values = {key: [layer[key] for layer in layers] for key in (layers[0] if layers else ())}
    return {key: own for key, own in values.items() if any(value != own[0] for value in own)}


def differences_text(names: Sequence[str], differences: dict[str, list[Any]]) -> str:
    """Returns a line for each value of each setting, with the runs that have it, so that any number of runs fits."""
    rows = []
    for key, values in differences.items():
        by_value: dict[str, list[str]] = {}
        for name, value in zip(names, values, strict=True):
            by_value.setdefault(_as_written(value), []).append(name)
        *rarer, (commonest, its_runs) = sorted(by_value.items(), key=lambda item: len(item[1]))
        rows += [[f"{key}={value}", ", ".join(group)] for value, group in rarer]
        is_usual = len(its_runs) > max(MOST_NAMED, *(len(group) for _, group in rarer))
        rows.append([f"{key}={commonest}", f"the other {len(its_runs)}" if is_usual else ", ".join(its_runs)])
    width = min(WIDEST_ALIGNED, max(len(setting) for setting, _ in rows))
    return "\n".join(
        ["The settings in which they differ", *(f"  {setting:<{width}}  {group}" for setting, group in rows)]
    )


def _as_written(value: Any) -> str:
    """Returns a value as `--set` takes it."""
    return printable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))

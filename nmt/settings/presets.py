"""A preset is a named set of settings from which a run starts. Its one file holds all of it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nmt.settings.fields import TaskName
from nmt.settings.kinds import ALIASES
from nmt.settings.layers import Layer, attention_of, check_format, flattened
from nmt.settings.schema import FORMAT
from nmt.settings.shipped import preset_files
from nmt.settings.yaml_text import read_yaml
from nmt.support.errors import NmtError

PRESET_KEY = "is_preset"
"""The key by which a file says that it is a preset, and so starts from no other."""
BY_ATTENTION_KEY = "by_attention"


@dataclass(frozen=True)
class Preset:
    name: str | None
    settings: Layer = field(default_factory=dict)
    by_attention: dict[str, Layer] = field(default_factory=dict)
    """Further settings that apply with one attention only, such as a Transformer's sizes."""
    is_shipped: bool = False

    def layer(self, attention: str | None = None) -> Layer:
        """Returns the settings for a model with this attention, or else with the preset's own."""
        chosen = str(attention or attention_of(self.settings))
        return {"preset": self.name} | self.settings | self.by_attention.get(ALIASES.get(chosen, chosen), {})


def load_preset(name: str, task: TaskName = "translation") -> Preset:
    """Reads a shipped preset."""
    known = preset_files(task)
    if name not in known:
        other, command = ("translation", "nmt train") if task == "language" else ("language", "nmt lm train")
        problem = f"a preset of `{command}`" if name in preset_files(other) else "neither a file nor a preset"
        raise NmtError(f"{name} is {problem}. The presets: {', '.join(known)}.")
    return replace(_parsed(known[name], read_yaml(known[name])), is_shipped=True)


def read_preset(path: Path, task: TaskName = "translation") -> Preset | None:
    """Reads a file that says `is_preset: true`. Returns None for any other file."""
    content = read_yaml(path)
    if not isinstance(content, dict) or PRESET_KEY not in content:
        return None
    preset = _parsed(path, content)
    shipped = load_preset(path.stem, task) if path.stem in preset_files(task) else None
    return shipped if shipped == replace(preset, is_shipped=True) else preset


def _parsed(path: Path, content: dict[str, Any]) -> Preset:
    check_format(content.pop("format", FORMAT), path)
    if str(content.pop(PRESET_KEY)).lower() != "true" or "preset" in content:
        raise NmtError(f"{path}: a file either says `{PRESET_KEY}: true` or starts from another with `preset: NAME`")
    sections = content.pop(BY_ATTENTION_KEY, None) or {}
    if not isinstance(sections, dict) or not all(isinstance(section, dict) for section in sections.values()):
        raise NmtError(f"{path}: {BY_ATTENTION_KEY} holds the name of each attention, with its settings")
    by_attention = {ALIASES.get(name) or name: flattened(section, f"{path}: ") for name, section in sections.items()}
    return Preset(path.stem, flattened(content, f"{path}: "), by_attention)

"""Reads the settings that a command asks for, from `-c`, flags and `--set`."""

from pathlib import Path

from nmt.runs.folder import Run
from nmt.runs.migrate import upgraded_config
from nmt.settings.fields import TaskName
from nmt.settings.layers import Layer, build_config, is_complete, overlay, read_layer, without
from nmt.settings.plugins import require_plugins
from nmt.settings.presets import Preset, load_preset, read_preset
from nmt.settings.resolve import SettingsRequest
from nmt.settings.shipped import preset_files
from nmt.support.files import full_path


def read_request(task: TaskName, config: str | Path | None, choices: list[Layer]) -> SettingsRequest:
    """Returns the request for `config`, a preset's name or a file. Each of `choices` overrides what precedes it."""
    return _read_config(task, config, overlay({}, *choices)).with_choices(*choices)


def _read_config(task: TaskName, config: str | Path | None, chosen: Layer) -> SettingsRequest:
    if config is None or not Path(config).is_file():
        return SettingsRequest(task, None if config is None else load_preset(str(config), task), {})
    if preset := read_preset(Path(config), task):
        for layer in (preset.settings, *preset.by_attention.values()):
            _check_values(layer, Path(config))
        return SettingsRequest(task, preset, {})
    from_file = _read_config_file(Path(config), chosen)
    name = from_file.get("preset")
    if is_complete(from_file):
        # A complete config takes no settings from its preset. The preset's sections for each attention are needed only
        # to name the run's folder, which leaves out a score that is the preset's own.
        sections = load_preset(name, task).by_attention if name in preset_files(task) else {}
        return SettingsRequest(task, Preset(name, by_attention=sections), from_file, is_complete=True)
    return SettingsRequest(task, None if name is None else load_preset(str(name), task), from_file)


def _read_config_file(path: Path, chosen: Layer) -> Layer:
    layer = upgraded_config(read_layer(path))
    _check_values(layer, path)
    if layer.get("plugins"):
        require_plugins(build_config(overlay(layer, chosen)), path)
    run, vocabulary = Run(path.parent), layer.get("data.vocabulary")
    if vocabulary and path == run.config_file and run.exists and not full_path(vocabulary).exists():
        layer["data.vocabulary"] = str(run.vocabulary_file)  # The run has moved, but holds a copy of that file.
    return layer


def _check_values(layer: Layer, path: Path) -> None:
    """Refuses a wrong value, and names the file. Sizes and the score are checked later, as flags may change them."""
    sizes = [f"model.{part}_size" for part in ("embedding", "hidden", "encoder", "attention")]
    build_config(without(layer, ["model.score", "model.heads", *sizes]), f"{path}: ")

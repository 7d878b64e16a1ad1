"""Finds the presets and studies that ship with nmt. The help lists them, so this module imports nothing slow."""

from pathlib import Path

PRESET_FOLDERS = {"translation": ("general", "."), "language": ("lm",)}
"""Under `configs/`. The general presets name no corpus, and the recipes beside that folder each name one."""


def preset_files(task: str = "translation") -> dict[str, Path]:
    """Returns each preset's file by its name."""
    return {name: path for folder in PRESET_FOLDERS[task] for name, path in _files_in(folder).items()}


def study_files() -> dict[str, Path]:
    """Returns each study's file by its name."""
    return _files_in("studies")


def _files_in(folder: str) -> dict[str, Path]:
    package = Path(__file__).parents[1]
    configs = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted((configs / folder).glob("*.yaml"))}

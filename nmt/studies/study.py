"""The schema of a study's file, and how to find and read one."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from nmt.settings.fields import Seed, Settings
from nmt.settings.keys import HEADER_KEYS, keys_with
from nmt.settings.layers import Layer, S, check_format, flattened, overlay, validated
from nmt.settings.schema import FORMAT
from nmt.settings.shipped import study_files
from nmt.settings.yaml_text import read_yaml
from nmt.support.errors import NmtError, suggest

MAX_SEEDS = 100


class Variant(Settings):
    """One variant of a study. Any key other than those below is a setting, or a group of settings."""

    model_config = ConfigDict(extra="allow")

    extends: str | None = None
    """An earlier variant, whose settings this one starts from."""
    ensemble: list[str] = []
    """Earlier variants that translate together. Nothing is trained."""
    published: float | None = None
    """The paper's BLEU."""


class Controls(Settings):
    """The two variants that the controls compare: a model with a fixed vector, and one with attention."""

    fixed: str
    attention: str
    budgets: list[Annotated[float, Field(gt=0, lt=1)]] = []
    """The pair is trained again on these fractions of the budget."""
    join: Annotated[int, Field(ge=2, le=6)] | None = None
    """The pair is trained again on up to this many short sentences joined together, at the largest of `budgets`."""


class Study(Settings):
    """A study's file: its variants, the settings that they share, and what its report shows."""

    format: int = FORMAT
    title: str | None = None
    paper: str | None = None
    """Where the published figures come from, and at what scale."""
    base: str | None = None
    """A preset, or a config file beside the study. By default, the preset for the corpus's size."""
    settings: dict[str, Any] = {}
    seeds: list[Seed] = []
    """A count of seeds, or a list of them. `--seeds` overrides it."""
    variants: dict[str, Variant | None] = Field(min_length=1)
    figure: list[str] = []
    """The variants that the length figure shows. By default, all."""
    compare: Controls | None = None

    @field_validator("seeds", mode="before")
    @classmethod
    def _count_or_list(cls, value: Any) -> Any:
        if isinstance(value, list):
            return value
        if not (re.fullmatch(r"[0-9]{1,3}", str(value)) and 1 <= int(value) <= MAX_SEEDS):
            raise ValueError(f"seeds is a count from 1 to {MAX_SEEDS}, or a list of seeds, such as [1, 2, 7]")
        return list(range(1, int(value) + 1))

    @field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: list[int]) -> list[int]:
        return list(dict.fromkeys(seeds))

    @model_validator(mode="after")
    def _check_variants(self) -> Self:
        """Checks that each name can be a folder's, each reference is valid, and no shared setting is overridden."""
        trained: list[str] = []
        folders = [name.lower() for name in self.variants]
        for name in self.variants:
            if not re.fullmatch(r"\w[\w.-]{0,59}", name) or folders.count(name.lower()) > 1:
                rule = "use letters, digits, - and ., and no name twice"
                raise ValueError(f"the variant {name!r} names a folder: {rule}")
            variant = self.variant(name)
            if variant.ensemble and (variant.extends or variant.model_extra):
                raise ValueError(f"{name} is an ensemble, which has no settings of its own")
            parents = [variant.extends] if variant.extends else variant.ensemble
            _check_among(trained, parents, f"a variant trained before {name}")
            if shared := sorted(self.layer(name).keys() & {*HEADER_KEYS, *keys_with(shared=True)}):
                raise ValueError(f"the variant {name} sets {shared[0]}, which all runs of a study share")
            if not variant.ensemble:
                trained.append(name)
        _check_among(list(self.variants), self.figure, "a variant")
        if self.compare:
            _check_among(trained, [self.compare.fixed, self.compare.attention], "a trained variant")
            if self.compare.fixed == self.compare.attention:
                raise ValueError("compare needs two different variants")
        return self

    @property
    def common(self) -> Layer:
        """The settings that all variants share."""
        return flattened(self.settings, "settings: ")

    def variant(self, name: str) -> Variant:
        return self.variants[name] or Variant()

    def layer(self, name: str) -> Layer:
        """Returns a variant's own settings, with those of the variant that it extends."""
        variant = self.variant(name)
        own = flattened(variant.model_extra or {}, f"variant {name}: ")
        return overlay(self.layer(variant.extends), own) if variant.extends else own


def _check_among(known: list[str], names: list[str], what: str) -> None:
    for name in names:
        if name not in known:
            hint = f" Did you mean {suggest(name, known)}?" if known else ""
            raise ValueError(f"{name} is not {what}.{hint}")


def find_study(name: str) -> Path:
    """Returns the file `name` if it exists, and else the file of the shipped study with that name."""
    known = study_files()
    if not Path(name).is_file() and name not in known:
        raise NmtError(f"{name} is neither a file nor a study. The studies: {', '.join(known)}.")
    return Path(name) if Path(name).is_file() else known[name]


def validated_file(kind: type[S], path: Path, if_no_mapping: str, upgrade: Callable[[Layer], Layer] = dict) -> S:
    """Reads a YAML file as a `kind`. `if_no_mapping` is the error message for a file that holds no mapping."""
    content = read_yaml(path)
    if not isinstance(content, dict):
        raise NmtError(f"{path}: {if_no_mapping}")
    check_format(content.get("format", FORMAT), path)
    return validated(kind, upgrade(content), f"{path}: ")


def read_study(path: Path) -> Study:
    """Reads a study's file. If its `base` names a file beside it, `base` becomes that file's path."""
    study = validated_file(Study, path, "a study holds `variants`, each with the settings that set it apart")
    beside = path.parent / (study.base or "")
    return study.model_copy(update={"base": str(beside)}) if beside.is_file() else study

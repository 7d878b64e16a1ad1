"""The parts from which the schema declares a setting: its type, and the rules that commands follow for it."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

TaskName = Literal["translation", "language"]
MAX_FACTOR = 1e30  # What multiplies a tensor must fit float32, with room to spare.


@dataclass(frozen=True)
class Rules:
    """What a setting means to the commands. Each group has usual rules, and a setting states where it differs."""

    only_for: TaskName | None = None
    """The one task that reads it. The other task refuses any value but the default."""
    fixed: bool = False
    """`--resume` refuses another value."""
    inherited: bool = False
    """`--init` takes the value from the run that it starts from."""
    defines_weights: bool = False
    """Trained weights fit no other value. A checkpoint records it, and if it is inherited, it cannot be changed."""
    shapes_data: bool = False
    """The tokenized corpus depends on it, so it is part of the cache's key and of a `--prepare` folder."""
    identifies_run: bool = True
    """In a study, two runs that differ in it are different runs."""
    shared: bool = False
    """In a study, all runs have the same value, so no variant may set it."""
    is_path: bool = False
    """It names a run, a file or a list of files. A run stores the absolute path, and an export leaves it out."""


def setting(default: Any, **rules: Any) -> Any:
    """Declares a setting whose `Rules` differ from those of its group."""
    return Field(default=default, json_schema_extra=rules)


class Settings(BaseModel):
    """A group of settings, which is immutable and refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
    usual_rules: ClassVar[Rules] = Rules()


def _from_exponent(value: Any) -> Any:
    """Lets a count be written as `2e6`."""
    return float(value) if isinstance(value, str) and re.fullmatch(r"\d+\.?\d*[eE]\+?\d+", value) else value


Count = Annotated[int, Field(ge=1, le=2**62), BeforeValidator(_from_exponent)]
Width = Annotated[int, Field(ge=1, le=2**16)]
Positive = Annotated[float, Field(gt=0)]
Factor = Annotated[float, Field(ge=0, le=MAX_FACTOR)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]

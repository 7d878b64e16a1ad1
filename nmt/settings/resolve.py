"""Resolves a run's settings, for translators, language models and studies alike.

They apply in this order, each over those before it:

1. the preset, and its section for the chosen attention; or, for a resumed run, the stored settings;
2. with `--init`, the changes for fine-tuning;
3. what the inputs bring along: a prepared corpus, a given vocabulary, the run of `--init`;
4. what the user asked for: a config file, then flags, then `--set`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from nmt.settings.fields import TaskName
from nmt.settings.keys import HEADER_KEYS, KEYS, RULES, keys_with
from nmt.settings.layers import Layer, as_layer, attention_of, build_config, overlay, unused_keys, values_of, without
from nmt.settings.plugins import plugin_records
from nmt.settings.presets import Preset
from nmt.settings.schema import BUDGETS, Config
from nmt.support.errors import NmtError, UsageError
from nmt.support.files import full_path

DEFAULT_EPOCHS = 10
FINE_TUNING_RATE = 0.25  # Relative to the learning rate for training from scratch.
SET_BY_TASK: dict[TaskName, Layer] = {
    "translation": {"model.task": "translation"},
    "language": {"model.task": "language", "model.attention": "none", "model.bidirectional": False},
}


@dataclass(frozen=True)
class SettingsRequest:
    """What a command says about the settings, before any corpus is read."""

    task: TaskName
    preset: Preset | None
    """None if the command names none, so that one is still to be chosen."""
    asked: Layer
    """The config file, the flags and `--set`, laid over one another."""
    is_complete: bool = False
    """Whether the config file gives every setting, so that no preset has anything to add."""
    is_resumed: bool = False
    """Whether `preset` holds the stored settings of a run that goes on."""

    def with_choices(self, *choices: Layer) -> Self:
        """Returns the request with further settings laid over it."""
        if any(choice.keys() & HEADER_KEYS for choice in choices):
            raise UsageError("--set takes keys of the groups data, model, training and search. For a preset, use -c.")
        return replace(self, asked=overlay(self.asked, *choices))

    def resuming(self, stored: Config) -> Self:
        """Returns the request for going on with a run: what the command does not set stays as the run has it."""
        # The preset may have been tuned since the run began. Naming it again asks for no change.
        is_new = self.preset and self.preset.name != stored.preset
        changed = self.preset_layer(stored.model.attention) if is_new else {}
        if stored.training.init:
            changed = without(changed, keys_with(inherited=True))
        settings = overlay(as_layer(stored), changed)
        return replace(self, preset=Preset(settings.pop("preset"), settings), is_resumed=True)

    def preset_layer(self, attention: str | None = None) -> Layer:
        """Returns the preset's settings for the attention that is asked for, or else `attention`, or else its own."""
        if self.preset is None:
            return {}
        layer = self.preset.layer(self.asked.get("model.attention", attention))
        # A preset's languages are those of its own corpus.
        has_other_corpus = "data.sources" in self.asked and not self.is_resumed
        return without(layer, ["data.langs"]) if has_other_corpus else layer

    def preview(self) -> Config:
        """Returns enough of the settings to open the inputs. The model's settings are left at their defaults."""
        layer = overlay(self.preset_layer(), self.asked)
        _refuse_other_task(self.task, layer)
        if layer.get("data.teacher"):
            layer.setdefault("data.sources", [])  # And not the built-in corpus.
        layer = _with_full_paths(layer)
        return build_config(without(layer, [key for key in KEYS if key.startswith("model.")]))


def resolve(request: SettingsRequest, found: Layer, init: Config | None = None, brought: Layer | None = None) -> Config:
    """Returns a run's settings, with nothing left implicit.

    `found` has the corpus's paths and languages as they were found, `init` the settings of the run of `--init`, and
    `brought` those that come with the other inputs.
    """
    inherited = dict(brought or {})
    if init:
        inherited |= values_of(init, keys_with(inherited=True))
    base = SET_BY_TASK[request.task] | request.preset_layer(inherited.get("model.attention"))
    if init:
        base |= _fine_tuning(base, init)
    layer = overlay(base, inherited, request.asked)
    _refuse_other_task(request.task, layer)
    return _completed(layer | found)


def changes(before: Config, after: Config, keys: Iterable[str]) -> str:
    """Says in words which of these keys differ. The text is empty if none does."""
    old, new = as_layer(before), as_layer(after)
    return "; ".join(f"{key} was {old[key]}, not {new[key]}" for key in keys if old[key] != new[key])


def _fine_tuning(preset: Layer, init: Config) -> Layer:
    """Fine-tuning lowers the learning rate, turns off the length curriculum, and inherits the search settings."""
    usual, earlier = as_layer(Config()) | preset, init.training
    rate = FINE_TUNING_RATE * float(usual["training.learning_rate"])
    if usual["training.optimizer"] == earlier.optimizer:
        # A small corpus gets a small model's preset, whose rate may be too high for a wide model.
        rate = min(rate, earlier.learning_rate * (1 if earlier.init else FINE_TUNING_RATE))
    search = {key: value for key, value in as_layer(init).items() if key.startswith("search.")}
    return search | {"training.learning_rate": rate, "training.short_first": 0}


def _refuse_other_task(task: TaskName, layer: Layer) -> None:
    """Refuses a setting that only the other task reads. Its default passes, since a stored config lists every key."""
    usual = as_layer(build_config(SET_BY_TASK[task]))
    for key, value in layer.items():
        if key not in RULES or (RULES[key].only_for in (None, task) and key not in SET_BY_TASK[task]):
            continue
        if value == usual[key] or _typed(key, value, task) == usual[key]:
            continue
        if task == "language":
            raise UsageError(f"{key} is a translator's setting, and means nothing for a language model")
        raise UsageError(f"{key}: {value} is for a language model, which `nmt lm train` trains")


def _typed(key: str, value: object, task: TaskName) -> object:
    """Returns the value as its setting reads it, or unchanged if it does not fit."""
    try:
        return as_layer(build_config(SET_BY_TASK[task] | {key: value}))[key]
    except NmtError:
        return value


def _with_full_paths(layer: Layer) -> Layer:
    def completed(value: object) -> object:
        if isinstance(value, list):
            return list(map(completed, value))
        return str(full_path(value)) if isinstance(value, str) and not value.startswith("hf:") else value

    return layer | {key: completed(layer[key]) for key in keys_with(is_path=True) if layer.get(key)}


def _completed(layer: Layer) -> Config:
    """Fills in what is implicit, so that the settings mean the same in any folder and to any later version."""
    layer = without(layer, unused_keys(layer, attention_of(layer)))
    if not any(layer.get(f"training.{budget}") for budget in BUDGETS):
        layer["training.epochs"] = DEFAULT_EPOCHS
    layer = _with_full_paths(layer)
    model = build_config(layer).model
    if model.kind.takes_score:
        layer["model.score"] = model.kinds["score"]
    elif model.score == model.kind.score:
        layer["model.score"] = None
    return build_config(layer | {"plugins": plugin_records(model)})

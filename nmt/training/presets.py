"""Chooses a preset for a user who names none, by the size of the corpus and by the device."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from nmt.corpora.corpus import Corpus
from nmt.corpora.teacher import count_pairs
from nmt.settings.presets import Preset, load_preset
from nmt.settings.schema import DataSettings
from nmt.settings.shipped import preset_files

if TYPE_CHECKING:
    import torch

Hardware = Literal["cpu", "cpu with bf16", "gpu"]

_ON_A_CPU = {"small": 60_000, "medium": 150_000, "large": math.inf}
_WMT = {"wmt14-en-de": 15_000_000, "wmt14-en-fr": math.inf}
PRESET_BELOW_PAIRS: dict[Hardware | None, dict[str, float]] = {
    "cpu": _ON_A_CPU,
    "cpu with bf16": _ON_A_CPU,
    "gpu": {"small": 60_000, "gpu-medium": 600_000, "gpu-large": 2_500_000, **_WMT},
    None: {"small": 60_000, "medium": 150_000, "europarl": 2_500_000, **_WMT},
}
"""For each kind of hardware, the presets in order. A corpus gets the first whose limit is above its number of pairs.

The key None is for studies, whose results must not depend on the machine.
"""
STUDENT_PRESET_BELOW_PAIRS = {"student": 80_000, "student-large": math.inf}


def hardware_of(device: "torch.device") -> Hardware:
    from nmt.support.hardware import has_bf16

    if device.type == "cuda":
        return "gpu"
    return "cpu with bf16" if has_bf16(device) else "cpu"


def choose_preset(corpus: Corpus, data: DataSettings, hardware: Hardware | None) -> tuple[Preset, str]:
    """Returns the preset, and the reason for it in words. `corpus` holds the real pairs."""
    if corpus.is_built_in:
        return load_preset("demo"), ""
    if corpus.prepared and corpus.prepared.preset in preset_files():
        return load_preset(corpus.prepared.preset), "which the corpus was prepared with"
    pairs = count_pairs(corpus, data)
    limits = STUDENT_PRESET_BELOW_PAIRS if data.teacher else PRESET_BELOW_PAIRS[hardware]
    name = next(name for name, limit in limits.items() if pairs < limit)
    preset = load_preset(name)
    device = "GPU" if hardware == "gpu" else "CPU"
    reason = f"chosen for a student of {pairs:,} pairs" if data.teacher else f"chosen for {pairs:,} pairs on a {device}"
    if name == "large" and hardware == "cpu":
        budget = int(preset.settings["training.max_tokens"]) // 2
        preset = replace(preset, settings=preset.settings | {"training.max_tokens": budget})
        reason += " without bf16, which gets half of its budget"
    return preset, f"{reason}. -c names another"

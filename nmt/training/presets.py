"""Chooses a preset for a user who names none, by the size of the corpus and by the device."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from nmt.corpora.corpus import Corpus
from nmt.settings.presets import Preset, load_preset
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


def hardware_of(device: "torch.device") -> Hardware:
    from nmt.support.hardware import has_bf16

    if device.type == "cuda":
        return "gpu"
    return "cpu with bf16" if has_bf16(device) else "cpu"


def choose_preset(corpus: Corpus, max_pairs: int | None, hardware: Hardware | None) -> tuple[Preset, str]:
    """Returns the preset, and the reason for it in words."""
    if corpus.is_built_in:
        return load_preset("demo"), ""
    if corpus.prepared and corpus.prepared.preset in preset_files():
        return load_preset(corpus.prepared.preset), "which the corpus was prepared with"
    pairs = min(corpus.count(), max_pairs or math.inf)
    name = next(name for name, limit in PRESET_BELOW_PAIRS[hardware].items() if pairs < limit)
    preset = load_preset(name)
    reason = f"chosen for {pairs:,} pairs on a {'GPU' if hardware == 'gpu' else 'CPU'}"
    if name == "large" and hardware == "cpu":
        budget = int(preset.settings["training.max_tokens"]) // 2
        preset = replace(preset, settings=preset.settings | {"training.max_tokens": budget})
        reason += " without bf16, which gets half of its budget"
    return preset, f"{reason}. -c names another"

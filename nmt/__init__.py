"""Recurrent neural machine translation with switchable attention."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nmt.support.errors import NmtError

if TYPE_CHECKING:
    from nmt.decoding.translator import Translator
    from nmt.evaluation.comparison import evaluate
    from nmt.evaluation.notebook import training_curves
    from nmt.model.build import register
    from nmt.settings.plugins import load_plugin
    from nmt.training.train import train

__version__ = "0.3.0"
__all__ = ["NmtError", "Translator", "__version__", "evaluate", "load_plugin", "register", "train", "training_curves"]

_HOMES = {
    "Translator": "nmt.decoding.translator",
    "evaluate": "nmt.evaluation.comparison",
    "load_plugin": "nmt.settings.plugins",
    "register": "nmt.model.build",
    "train": "nmt.training.train",
    "training_curves": "nmt.evaluation.notebook",
}


def __getattr__(name: str) -> Any:
    """Imports on first use: torch takes seconds, and `nmt --help` must not."""
    if name not in _HOMES:
        raise AttributeError(f"module 'nmt' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)

"""Builds a model of `transformers` so that nothing in its folder can make code run.

The caller chooses the class, only tensors are read from the weights' files, and of the config only the
architecture's own settings are passed on.
"""

import pickle
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file

from nmt.pretrained.families import weight_files
from nmt.support.errors import NmtError

GENERAL_SETTINGS = {"tie_word_embeddings", "decoder_start_token_id"}


def load_model(model_class: Any, folder: Path, config: Mapping[str, Any], name: str, **options: Any) -> Any:
    """Returns the model in float32. `name` is for messages, and `options` go to the class."""
    # Other keys can name code or kernels to fetch, or another file to take the weights from.
    own_settings = model_class.config_class().to_dict().keys() | GENERAL_SETTINGS
    settings = {key: value for key, value in config.items() if key in own_settings and key[0] != "_"}
    weights: dict[str, Any] = {}
    for file in weight_files([path.name for path in folder.iterdir()], name):
        weights |= _read_tensors(folder / file, name)
    loaded, report = model_class.from_pretrained(
        None, config=model_class.config_class(**settings), state_dict=weights, output_loading_info=True, **options
    )
    if missing := sorted(report["missing_keys"]):  # The library would fill them with random numbers.
        raise NmtError(f"the weights of {name} are incomplete: {missing[0]} is missing")
    return loaded.float()


def _read_tensors(path: Path, name: str) -> dict[str, Any]:
    if path.suffix == ".safetensors":
        return load_file(path)
    try:
        return torch.load(path, "cpu", weights_only=True)  # This unpickler builds tensors, and calls nothing else.
    except pickle.UnpicklingError:
        raise NmtError(f"{path.name} of {name} is not loaded: it is damaged, or holds more than tensors") from None


@contextmanager
def quietly() -> Iterator[None]:
    """Hides the libraries' progress bars and their advice to programmers, such as to install an unused package."""
    verbosity = transformers.logging.get_verbosity()
    had_bars = transformers.logging.is_progress_bar_enabled()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        transformers.logging.set_verbosity(verbosity)
        if had_bars:
            transformers.logging.enable_progress_bar()

"""Converts a model from the format of `transformers` to that of CTranslate2, with 8-bit weights.

Nothing in the model's folder can make code run. The classes are chosen here, only tensors are read from the
weights' files, and of the config only the architecture's own settings are passed on.
"""

import pickle
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from ctranslate2.converters import TransformersConverter
from safetensors.torch import load_file

from nmt.pretrained.families import Description, weight_files
from nmt.pretrained.subwords import SENTENCEPIECE_FILE, TOKENIZER_FILE
from nmt.support.errors import NmtError, first_line, is_out_of_memory
from nmt.text.words import script_of_letter, scripts_in

LEAST_SCRIPT_LETTERS = 200  # In a vocabulary of 200 languages, a script that the model knows may be under 1%.
GENERAL_SETTINGS = {"tie_word_embeddings", "decoder_start_token_id"}


def convert(model: Description, folder: Path) -> dict[str, Any]:
    """Writes the converted model and its tokenizer to `folder`, and returns what else is needed to run it."""
    converter = _Converter(model)
    try:
        with _quietly():
            converter.convert(str(folder), quantization="int8", force=True)
    except (NmtError, OSError):
        raise
    except Exception as error:  # The libraries' errors have no common class.
        if is_out_of_memory(error):
            raise
        raise NmtError(f"cannot convert {model.name}, whose files may be damaged: {first_line(error)}") from error
    tokenizer = converter.tokenizer
    if tokenizer.is_fast:
        (folder / TOKENIZER_FILE).write_text(tokenizer.backend_tokenizer.to_str(), "utf-8")
    else:
        processor = tokenizer.spm_source if model.model_type == "marian" else tokenizer.sp_model
        (folder / SENTENCEPIECE_FILE).write_bytes(processor.serialized_model_proto())
    special = sorted({*tokenizer.all_special_tokens, *getattr(tokenizer, "lang_token_to_id", ())})
    scripts = _scripts(list(tokenizer.get_vocab().keys() - special))
    return {"end": tokenizer.eos_token, "special": special, "scripts": scripts}


class _Converter(TransformersConverter):
    def __init__(self, model: Description) -> None:
        super().__init__(str(model.folder), trust_remote_code=False)
        self.model = model

    def _load(self) -> Any:
        """Makes the model report the mean attention of its last layer but one, which links words best."""
        spec = super()._load()
        spec.decoder.alignment_layer = np.int16(max(len(spec.decoder.layer) - 2, 0))
        spec.decoder.alignment_heads = np.int16(0)  # All of them.
        return spec

    def load_model(self, model_class: Any, *_: Any, **__: Any) -> Any:
        folder, name = self.model.folder, self.model.name
        # Other keys can name code or kernels to fetch, or another file to take the weights from.
        own_settings = model_class.config_class().to_dict().keys() | GENERAL_SETTINGS
        settings = {key: value for key, value in self.model.config.items() if key in own_settings and key[0] != "_"}
        weights: dict[str, Any] = {}
        for file in weight_files([path.name for path in folder.iterdir()], name):
            weights |= _read_tensors(folder / file, name)
        loaded, report = model_class.from_pretrained(
            None, config=model_class.config_class(**settings), state_dict=weights, output_loading_info=True
        )
        if missing := sorted(report["missing_keys"]):  # The library would fill them with random numbers.
            raise NmtError(f"the weights of {name} are incomplete: {missing[0]} is missing")
        return loaded.float()

    def load_tokenizer(self, *_: Any, **__: Any) -> Any:
        folder = self.model.folder
        class_name = {"marian": "MarianTokenizer", "t5": "T5Tokenizer"}.get(str(self.model.model_type))
        class_name = class_name or ("M2M100Tokenizer" if (folder / "vocab.json").exists() else "NllbTokenizer")
        if not any((folder / file).is_file() for file in getattr(transformers, class_name).vocab_files_names.values()):
            raise NmtError(f"{self.model.name} has no tokenizer")  # The library would make an empty one.
        self.tokenizer = getattr(transformers, class_name).from_pretrained(folder, local_files_only=True)
        if class_name == "M2M100Tokenizer":  # Its own list of tokens may lack those of the languages.
            self.tokenizer.get_vocab = lambda: self.tokenizer.encoder | self.tokenizer.lang_token_to_id
        return self.tokenizer


def _read_tensors(path: Path, name: str) -> dict[str, Any]:
    if path.suffix == ".safetensors":
        return load_file(path)
    try:
        return torch.load(path, "cpu", weights_only=True)  # This unpickler builds tensors, and calls nothing else.
    except pickle.UnpicklingError:
        raise NmtError(f"{path.name} of {name} is not loaded: it is damaged, or holds more than tensors") from None


@contextmanager
def _quietly() -> Iterator[None]:
    """Hides the libraries' advice to programmers, such as to install a package that they never call."""
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    had_bars = transformers.logging.is_progress_bar_enabled()
    transformers.logging.disable_progress_bar()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        transformers.logging.set_verbosity(verbosity)
        if had_bars:
            transformers.logging.enable_progress_bar()


def _scripts(subwords: list[str]) -> list[str]:
    letters = Counter(filter(None, map(script_of_letter, "".join(subwords))))
    return sorted(scripts_in(subwords) | {script for script in letters if letters[script] >= LEAST_SCRIPT_LETTERS})

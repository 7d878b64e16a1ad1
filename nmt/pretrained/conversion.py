"""Converts a model from the format of `transformers` to that of CTranslate2, with 8-bit weights.

Nothing in the model's folder can make code run. The classes are chosen here, and `loading.py` builds the model.
"""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import transformers
from ctranslate2.converters import TransformersConverter

from nmt.pretrained.families import Description
from nmt.pretrained.loading import load_model, quietly
from nmt.pretrained.subwords import SENTENCEPIECE_FILE, TOKENIZER_FILE
from nmt.support.errors import NmtError, first_line, is_out_of_memory
from nmt.text.words import script_of_letter, scripts_in

LEAST_SCRIPT_LETTERS = 200  # In a vocabulary of 200 languages, a script that the model knows may be under 1%.


def convert(model: Description, folder: Path) -> dict[str, Any]:
    """Writes the converted model and its tokenizer to `folder`, and returns what else is needed to run it."""
    converter = _Converter(model)
    try:
        with quietly():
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
        return load_model(model_class, self.model.folder, self.model.config, self.model.name)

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


def _scripts(subwords: list[str]) -> list[str]:
    letters = Counter(filter(None, map(script_of_letter, "".join(subwords))))
    return sorted(scripts_in(subwords) | {script for script in letters if letters[script] >= LEAST_SCRIPT_LETTERS})

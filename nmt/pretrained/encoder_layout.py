"""Reads how a sentence encoder in the format of `sentence-transformers` is put together, from its JSON files."""

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from nmt.pretrained.families import CONFIG_FILE, weight_files
from nmt.support.errors import NmtError

MODULES_FILE, TOKENIZER_FILE = "modules.json", "tokenizer.json"
MODEL_CLASSES = {  # By `model_type`, the classes of `transformers`.
    "bert": "BertModel",
    "distilbert": "DistilBertModel",
    "mpnet": "MPNetModel",
    "roberta": "RobertaModel",
    "xlm-roberta": "XLMRobertaModel",
}
POOLING_FLAGS = {  # Older files name each mode by a flag. Several modes are concatenated in this order.
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
}
ACTIVATIONS = ("Identity", "Tanh", "ReLU", "GELU", "Sigmoid")
_MODULE_TYPE = re.compile(r"sentence_transformers\.[\w.]*\b(Transformer|Pooling|Dense|Normalize)")


class Module(NamedTuple):
    kind: str  # Transformer, Pooling, Dense or Normalize.
    path: str  # Its folder within the model's.
    config: dict[str, Any]


def is_description_file(file: str) -> bool:
    """Tells whether a repository's file is one of the small ones that `EncoderLayout` reads."""
    return file == MODULES_FILE or bool(re.fullmatch(r"(\d\w*/)?\w*config\w*\.json", file))


class EncoderLayout:
    """A Transformer, its pooling, and any dense and normalising modules. Anything else is refused."""

    def __init__(self, folder: Path, name: str) -> None:
        self.folder, self.name = folder, name
        if not (folder / MODULES_FILE).is_file():
            raise NmtError(f"{name} is no sentence encoder in the format of sentence-transformers: no {MODULES_FILE}")
        try:
            self.modules = [self._module(entry) for entry in json.loads((folder / MODULES_FILE).read_bytes())]
            kinds = " ".join(module.kind for module in self.modules)
            if not re.fullmatch("Transformer Pooling( Dense| Normalize)*", kinds):
                raise self._refusal(f"the modules {kinds}")
            self.transformer, pooling, *self.heads = self.modules
            self._read_transformer()
            self.pooling_modes = self._pooling_modes(pooling.config)
        except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise NmtError(f"a JSON file of {name} is missing or damaged") from None

    def large_files(self, files: Collection[str]) -> list[str]:
        """Returns those of the model's files that hold its tokenizer and its weights, or refuses if it lacks one."""
        needed = [_joined(self.transformer.path, TOKENIZER_FILE)]
        if needed[0] not in files:
            raise NmtError(f"{self.name} has no {TOKENIZER_FILE}")
        for module in self.modules:
            if module.kind in ("Transformer", "Dense"):
                own = [file.rpartition("/")[2] for file in files if file.rpartition("/")[0] == module.path]
                weights = weight_files(own, self.name)
                if not weights[0].endswith(".safetensors"):
                    raise NmtError(f"{self.name} has weights only as a pickle. A sentence encoder needs safetensors.")
                needed += [_joined(module.path, file) for file in weights]
        return needed

    def _module(self, entry: dict[str, str]) -> Module:
        kind, path = _MODULE_TYPE.fullmatch(entry["type"]), entry["path"]
        if not kind or not re.fullmatch(r"\w*", path):
            raise self._refusal(f"a module of the type {entry['type']:.80} in {path[:40]!r}")
        if kind[1] == "Normalize":
            return Module(kind[1], path, {})
        config = dict(json.loads((self.folder / path / CONFIG_FILE).read_bytes()))
        if kind[1] == "Dense":
            config["activation"] = config.get("activation_function", "Tanh").rpartition(".")[2]
            reads_sentence = config.get("module_input_name", "sentence_embedding") == "sentence_embedding"
            if config["activation"] not in ACTIVATIONS or config.get("use_residual") or not reads_sentence:
                raise self._refusal("a dense module of an unusual kind")
        return Module(kind[1], path, config)

    def _read_transformer(self) -> None:
        config, folder = self.transformer.config, self.folder / self.transformer.path
        if config.get("model_type") not in MODEL_CLASSES or "auto_map" in config:
            own_code = " with code of its own" if "auto_map" in config else ""
            raise self._refusal(f"a Transformer of the type {config.get('model_type')!s:.40}{own_code}")
        self.class_name = MODEL_CLASSES[config["model_type"]]
        settings = _optional_json(folder / "sentence_bert_config.json")
        self.lowercase = bool(settings.get("do_lower_case"))
        # The position numbers of all but BERT and DistilBERT begin at 2.
        positions = config.get("max_position_embeddings", 512) - 2 * (
            config["model_type"] not in ("bert", "distilbert")
        )
        stated = settings.get("max_seq_length") or _optional_json(folder / "tokenizer_config.json").get(
            "model_max_length"
        )
        self.max_tokens = int(min(stated or positions, positions))
        general = _optional_json(self.folder / "config_sentence_transformers.json")
        self.prompt = str(general["prompts"][name]) if (name := general.get("default_prompt_name")) else ""

    def _pooling_modes(self, config: dict[str, Any]) -> list[str]:
        names = {flag: mode for mode, flag in POOLING_FLAGS.items()}
        flagged = [names.get(flag, flag) for flag in [*names, *config] if "pooling_mode_" in flag and config.get(flag)]
        stated = config.get("pooling_mode") or list(dict.fromkeys(flagged)) or "mean"
        modes = [stated] if isinstance(stated, str) else list(stated)
        if unknown := [mode for mode in modes if mode not in POOLING_FLAGS]:
            raise self._refusal(f"the pooling {unknown[0]!s:.40}")
        if self.prompt and not config.get("include_prompt", True):
            raise self._refusal("a prompt that is left out of the pooling")
        return modes

    def _refusal(self, what: str) -> NmtError:
        known = f"It runs {', '.join(MODEL_CLASSES)} with pooling, dense and normalising modules, and no model's code."
        return NmtError(f"{self.name} has {what}, which nmt does not run. {known}")


def _optional_json(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes())) if path.is_file() else {}


def _joined(folder: str, file: str) -> str:
    return f"{folder}/{file}" if folder else file

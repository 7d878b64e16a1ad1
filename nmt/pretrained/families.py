"""Tells from a model's JSON files which family it is of, which languages it knows, and how it is asked for a pair."""

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from nmt.support.errors import NmtError, UsageError
from nmt.support.languages import Languages, base_language, canonical, join_langs, script_of, split_langs

CONFIG_FILE = "config.json"
CARD_FILE = "README.md"
LANGUAGE_FILES = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "vocab.json")
TOKENIZER_FILES = ("tokenizer.json", "spiece.model", "source.spm", "target.spm", "sentencepiece.bpe.model")
FAMILIES = "Marian (OPUS-MT), T5, M2M100 and NLLB"
DEFAULT_POSITIONS = 512  # T5 has no hard limit, and was trained on this many.
MOST_LISTED = 12  # Languages in a message.

_WEIGHTS = re.compile(r"model(-\d+-of-\d+)?\.safetensors")
_TORCH_WEIGHTS = re.compile(r"pytorch_model(-\d+-of-\d+)?\.bin")
_T5_TASK = re.compile(r"translation_([a-z]{2,3})_to_([a-z]{2,3})")
_MARIAN_TOKEN = re.compile(r'"(>>(\w{2,12})<<)"')
_M2M100_TOKEN = re.compile(r'"(__([a-z]{2,3})__)"')
_NLLB_TOKEN = re.compile(r'"(([a-z]{3}_[A-Z][a-z]{3}))"')


class Prompt(NamedTuple):
    """What tells a model to translate between two `languages`."""

    languages: Languages
    text: str = ""  # Comes before the source, as words.
    source_tokens: tuple[str, ...] = ()  # Come before the source, as they are.
    target_tokens: tuple[str, ...] = ()  # The output is forced to begin with them.


class Description:
    """What a model's small files say about it. A model of another family is refused. `name` is for messages."""

    def __init__(self, folder: Path, name: str) -> None:
        self.folder, self.name = folder, name
        self.config = self._json(CONFIG_FILE)
        self.model_type = self.config.get("model_type")
        if self.model_type not in ("marian", "t5", "m2m_100"):  # NLLB has M2M100's architecture.
            what = f"a model of the type {self.model_type!s:.40}" if self.model_type else "a model of no known type"
            raise NmtError(f"{name} is {what}. The pretrained translators that nmt runs are {FAMILIES}.")

    @property
    def positions(self) -> int:
        """The most tokens that a source or an output can have."""
        stated = self.config.get("max_position_embeddings")
        return stated if isinstance(stated, int) else DEFAULT_POSITIONS

    def prompt(self, langs: str | None) -> Prompt:
        """Returns the prompt for `SRC-TGT`, which may be None for a model of one pair. Refuses an unknown pair."""
        asked = split_langs(langs) if langs else None
        if self.model_type == "t5":
            return self._t5_prompt(asked)
        return self._marian_prompt(asked) if self.model_type == "marian" else self._multilingual_prompt(asked)

    def _t5_prompt(self, asked: Languages | None) -> Prompt:
        tasks = self.config.get("task_specific_params")
        prompts = [
            Prompt((pair[1], pair[2]), str(task["prefix"]))
            for name, task in (tasks.items() if isinstance(tasks, dict) else ())
            if (pair := _T5_TASK.fullmatch(name)) and isinstance(task, dict) and "prefix" in task
        ]
        if not prompts:
            raise NmtError(f"{self.name} is a T5 model whose {CONFIG_FILE} names no translation task")
        if not asked and len(prompts) == 1:
            return prompts[0]
        for prompt in prompts if asked else ():
            if asked and all(_match(code, [own]) for code, own in zip(asked, prompt.languages, strict=True)):
                return prompt._replace(languages=asked)
        raise self._refusal(asked, _listed([join_langs(*prompt.languages) for prompt in prompts]))

    def _marian_prompt(self, asked: Languages | None) -> Prompt:
        """A model with several target languages has a token for each. No file lists its several source languages."""
        settings = self._json("tokenizer_config.json")
        if settings.get("separate_vocabs"):
            raise NmtError(f"{self.name} has a vocabulary for each side, which CTranslate2 cannot convert")
        source, target = (_one_language(settings.get(key)) for key in ("source_lang", "target_lang"))
        tokens = self._language_tokens(_MARIAN_TOKEN)
        targets = list(tokens) or ([target] if target else [])
        if not asked and source and len(targets) == 1:
            asked = source, targets[0]
        if asked and (not source or _match(asked[0], [source])):
            found = _match(asked[1], targets)
            if found or not targets:
                return Prompt(asked, source_tokens=(tokens[found],) if found in tokens else ())
        unstated = "languages that its files do not name"
        raise self._refusal(asked, f"from {source or unstated} into {_listed(targets) or unstated}")

    def _multilingual_prompt(self, asked: Languages | None) -> Prompt:
        tokens = self._language_tokens(_M2M100_TOKEN) or self._language_tokens(_NLLB_TOKEN)
        if not tokens and (family := self._json("tokenizer_config.json").get("language_codes")):
            # Since version 5, transformers saves only the name of its list of M2M100's languages.
            from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES

            tokens = {code: f"__{code}__" for code in FAIRSEQ_LANGUAGE_CODES.get(str(family), ())}
        if not tokens:
            raise NmtError(f"the tokenizer of {self.name} names no languages")
        source, target = (_match(code, tokens) for code in asked) if asked else (None, None)
        if asked and source and target and source != target:
            return Prompt(asked, source_tokens=(tokens[source],), target_tokens=(tokens[target],))
        raise self._refusal(asked, f"between {_listed(list(tokens))}")

    def _refusal(self, asked: Languages | None, known: str) -> NmtError:
        if asked:
            return NmtError(f"{self.name} does not know {join_langs(*asked)}. It translates {known}.")
        return UsageError(f"{self.name} translates {known}. Choose a pair with --langs SRC-TGT.")

    def _language_tokens(self, pattern: re.Pattern) -> dict[str, str]:
        """Returns each language's token by its code. Which file lists them depends on the version that saved it."""
        paths = [self.folder / name for name in LANGUAGE_FILES]
        text = "".join(path.read_text("utf-8", "replace") for path in paths if path.is_file())
        return {code: token for token, code in sorted(pattern.findall(text))}

    def _json(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder / name).read_bytes()))
        except (OSError, ValueError, TypeError, RecursionError):
            raise NmtError(f"the {name} of {self.name} is missing or damaged") from None


def weight_files(files: Collection[str], name: str) -> list[str]:
    """Returns those of a model's files that hold its weights: safetensors, or in an older repository torch's own."""
    for pattern in (_WEIGHTS, _TORCH_WEIGHTS):
        if weights := sorted(filter(pattern.fullmatch, files)):
            return weights
    raise NmtError(f"{name} has no weights: model.safetensors is missing")


def _match(asked: str, codes: Collection[str]) -> str | None:
    """Returns the model's code for a language, or None. A region may differ, but a script that is stated may not."""
    if asked in codes:
        return asked
    related = [code for code in codes if base_language(code) == base_language(asked)]
    same_tag = [code for code in related if canonical(code) == canonical(asked)]
    same_script = [code for code in related if script_of(code) == script_of(asked)]
    in_any_script = related if canonical(asked) == base_language(asked) and len(related) == 1 else []
    return next(iter(same_tag or same_script or in_any_script), None)


def _one_language(code: object) -> str | None:
    """Returns the code if it names one language, and None for a group such as `roa` or `ROMANCE`."""
    from langcodes import Language

    tag = canonical(code) if isinstance(code, str) and code.islower() else None
    return tag if tag and "languages" not in Language.get(tag).display_name() else None


def _listed(names: list[str]) -> str:
    rest = len(names) - MOST_LISTED
    return ", ".join(names[:MOST_LISTED]) + (f" and {rest} more" if rest > 0 else "")

"""The models that are served, and which of them answers a request."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException

from nmt.decoding.translator import Translator
from nmt.display.names import shortened
from nmt.evaluation.labels import ensemble_members, label_systems
from nmt.runs.listing import find_runs
from nmt.runs.opening import open_translators
from nmt.runs.teacher_record import scored_against
from nmt.serving.languages import listed_code
from nmt.support.console import note, warn
from nmt.support.errors import NmtError, UsageError
from nmt.support.languages import join_langs, same_languages, split_langs
from nmt.text.draft import Draft
from nmt.text.formats import parse_document
from nmt.text.translation import Sentence


@dataclass(frozen=True, eq=False)
class ServedModel:
    name: str
    translator: Translator
    source: str
    target: str
    valid_bleus: Sequence[float | None]  # One for each run. An ensemble as a whole was never validated.
    is_demo: bool

    @classmethod
    def load(
        cls, name: str, path: str, glossaries: Mapping[str, str], columns: str | None, langs: str | None, **options: Any
    ) -> "ServedModel":
        runs = open_translators(ensemble_members(path), langs)
        fitting = ((file, columns) for pair, file in glossaries.items() if _is_for(pair, runs[0].languages))
        translator = Translator.load(runs, glossary=next(fitting, None), **options)
        source, target = map(listed_code, runs[0].languages)
        # A score against a teacher is far higher than one against real translations, and would win every comparison.
        valid_bleus = [None if scored_against(run.teacher) else run.metadata.get("valid_bleu") for run in runs]
        is_demo = runs[0].config.data.is_demo
        return cls(name, translator, source, target, valid_bleus, is_demo)

    @property
    def description(self) -> str:
        details = [] if self.translator.has_attention else ["no attention"]
        if self.translator.run and self.translator.run.is_pretrained:
            details = ["pretrained"]
        if len(self.valid_bleus) > 1:
            details.append(f"ensemble of {len(self.valid_bleus)}")
        elif self.valid_bleus[0] is not None:
            details.append(f"validation BLEU {self.valid_bleus[0]:.1f}")
        return f"{self.name} ({', '.join(details)})" if details else self.name

    def draft(self, text: str, format: str | None = None) -> tuple[Draft, list[int]]:
        """Cuts a text into sentences for this model. Returns the draft, and each sentence's length."""
        draft = Draft(parse_document(text, format, (self.source, self.target)), self.translator.rules())
        return draft, self.lengths(draft.sentences)

    def lengths(self, sentences: Sequence[Sentence]) -> list[int]:
        """Returns each sentence's length in subwords."""
        return list(map(len, self.translator.vocabulary.encode([sentence.text for sentence in sentences])))


def load_models(
    labels: Sequence[str],
    glossaries: Sequence[str] = (),
    columns: str | None = None,
    langs: str | None = None,
    **options: Any,
) -> list[ServedModel]:
    """Loads each `[NAME=]DIR[+DIR]`, or else every run under runs/ that loads.

    Each glossary is `[SRC-TGT=]FILE`, read by `columns`, and `langs` and `options` are `Translator.load`'s.
    """
    models, by_langs = [], _by_langs(glossaries)
    for name, path in label_systems(labels or [str(run.path) for run in find_runs()]).items():
        try:
            model = ServedModel.load(name, path, by_langs, columns, langs, **options)
        except NmtError as error:
            if labels or isinstance(error, UsageError):
                raise
            warn(f"skipping {path}: {error}")
        else:
            note(f"Serving {model.source} to {model.target}: {model.description}")
            models.append(model)
    if not models:
        raise NmtError("no run could be loaded, so there is nothing to serve")
    _check_glossaries(by_langs, set(by_direction(models)))
    for (source, target), members in by_direction(models).items():
        if len(members) > 1:
            note(f"A request for {source} to {target} that names no model gets {default_model(members).name}.")
    return models


def _by_langs(glossaries: Sequence[str]) -> dict[str, str]:
    """Returns each glossary's file by its direction, which is empty if none was named."""
    files: dict[str, str] = {}
    for given in glossaries:
        langs, _, file = ("", "", given) if "=" not in given or Path(given).exists() else given.partition("=")
        if not Path(file).is_file():
            raise NmtError(f"cannot read the glossary {file}: no such file")
        if files.setdefault(langs, file) != file:
            raise UsageError("--glossary takes one file for each direction, as in --glossary en-de=terms.tsv")
    return files


def _is_for(langs: str, languages: Sequence[str]) -> bool:
    return not langs or same_languages(split_langs(langs), languages)


def _check_glossaries(by_langs: Mapping[str, str], served: set[tuple[str, str]]) -> None:
    for langs, file in by_langs.items():
        if not langs and len(served) + len(by_langs) > 2:
            example = f"--glossary {join_langs(*min(served))}={file}"
            raise UsageError(f"with several directions or glossaries, say which each is for, as in {example}")
        if not any(_is_for(langs, languages) for languages in served):
            raise UsageError(f"--glossary {langs}={file} is for a direction that is not served")


def served_languages(models: list[ServedModel]) -> list[str]:
    return list(dict.fromkeys(code for model in models for code in (model.source, model.target)))


def by_direction(models: list[ServedModel]) -> dict[tuple[str, str], list[ServedModel]]:
    grouped: dict[tuple[str, str], list[ServedModel]] = {}
    for model in models:
        grouped.setdefault((model.source, model.target), []).append(model)
    return grouped


def models_named(models: list[ServedModel], name: str | None) -> list[ServedModel]:
    """Returns the model of this name, or all of them if no name is given."""
    named = [model for model in models if not name or model.name == name]
    if not named:
        known = ", ".join(model.name for model in models)
        raise HTTPException(400, f"model {shortened(name or '')} is not served. These are: {known}")
    return named


def models_for(models: list[ServedModel], source: str, target: str) -> list[ServedModel]:
    fitting = [model for model in models if (model.source, model.target) == (source, target)]
    if not fitting:
        pairs = ", ".join(dict.fromkeys(f"{model.source} to {model.target}" for model in models))
        raise HTTPException(400, f"{target} is not available as a target language from {source}. There is: {pairs}")
    return fitting


def default_model(models: list[ServedModel]) -> ServedModel:
    """Returns the first model with the best validation BLEU. An ensemble ranks as its best member does.

    Models of the built-in corpus come last, because they score near 100 on it and know only its few words.
    """
    return max(models, key=lambda model: (not model.is_demo, max(bleu or 0 for bleu in model.valid_bleus)))

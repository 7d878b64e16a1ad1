"""Each variant's settings, vocabulary and budget, and which variant's runs it translates with."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from nmt.corpora.corpus import Corpus
from nmt.data.marks.vocabulary import load_vocabulary
from nmt.data.prepare import Prepared, prepare
from nmt.data.vocabulary import Vocabulary
from nmt.runs.folder import VOCABULARY_FILE, Run
from nmt.settings.keys import keys_with
from nmt.settings.layers import Layer, as_layer, overlay, refuse_unused, unused_keys
from nmt.settings.resolve import changes
from nmt.settings.schema import BUDGETS, Config, DataSettings
from nmt.studies.recipe import Recipe
from nmt.support.console import warn
from nmt.support.errors import NmtError, UsageError


@dataclass(frozen=True)
class Setup:
    """A variant as it came out."""

    layers: list[Layer]  # Over the recipe's. They give its budget in tokens, and its vocabulary's file.
    config: Config
    data: Prepared  # With its own vocabulary and `max_pairs`, at the study's common length cap.
    trained_by: list[str]  # The variants whose runs it uses: itself, an earlier one, or an ensemble's members.


class Corpora:
    """The study's corpus in each vocabulary size that is asked for."""

    def __init__(self, recipe: Recipe, corpus: Corpus, common: DataSettings, threads: int | None) -> None:
        self.recipe, self.corpus, self.common, self.threads = recipe, corpus, common, threads
        self.by_size: dict[int, Prepared] = {}

    def file(self, size: int) -> Path:
        name = VOCABULARY_FILE if size == self.common.vocabulary_size else f"sentencepiece-{size}.model"
        return self.recipe.folder / name

    def whole(self, size: int) -> Prepared:
        if size not in self.by_size:
            given = self.common.vocabulary
            vocabulary = load_vocabulary(Path(given)) if given else self._vocabulary_in_use(size)
            settings = self.common.model_copy(update={"vocabulary_size": size})
            self.by_size[size] = prepare(self.corpus, settings, vocabulary, self.threads)
        return self.by_size[size]

    def sample(self, size: int, max_pairs: int | None) -> Prepared:
        if max_pairs == self.common.max_pairs:
            return self.whole(size)
        settings = self.common.model_copy(update={"vocabulary_size": size, "max_pairs": max_pairs})
        return prepare(self.corpus, settings, self.whole(size).vocabulary, self.threads)

    def _vocabulary_in_use(self, size: int) -> Vocabulary | None:
        """That of the runs which have begun at this size, on this corpus. A later nmt might learn another."""
        kept = [] if self.recipe.afresh else sorted(self.recipe.folder.glob("sentencepiece*.model"))
        for file, run in product(kept, map(Run, self.recipe.folder.glob("runs/*"))):
            with suppress(NmtError, OSError):
                if run.config.data.vocabulary_size != size:
                    continue
                if is_trained_on(run, self.corpus, vocabulary := load_vocabulary(file), self.threads):
                    return vocabulary
        return None


def is_trained_on(run: Run, corpus: Corpus, vocabulary: Vocabulary, threads: int | None) -> bool:
    is_same = run.vocabulary_file.read_bytes() == vocabulary.model
    with suppress(NmtError, OSError):  # A run that has lost its resume state cannot tell, and is believed.
        if is_same and (progress := run.read_progress()):
            return (
                progress.data
                == prepare(corpus, run.config.data, vocabulary, threads, progress.legacy_spans).fingerprint
            )
    return is_same


def training_changes(earlier: Config, config: Config, free: Collection[str] = ()) -> str:
    """Says in words what makes two runs different runs, apart from the keys in `free`."""
    return changes(earlier, config, (key for key in keys_with(identifies_run=True) if key not in free))


def resolve_variants(recipe: Recipe, common: Config) -> dict[str, Config]:
    """All but the ensembles. A mistake shows here, before the corpus is read."""
    if common.training.init:
        raise UsageError("a study trains from scratch, so training.init cannot be set")
    study, configs = recipe.study, {}
    for name in [name for name in study.variants if not study.variant(name).ensemble]:
        try:
            configs[name] = recipe.resolve(study.layer(name)).config
            attention = configs[name].model.attention
            refuse_unused(unused_keys(study.layer(name), attention), attention)
        except NmtError as error:
            raise NmtError(f"variant {name}: {error}") from None
        if common.data.vocabulary and configs[name].data.vocabulary_size != common.data.vocabulary_size:
            raise NmtError(f"variant {name}: data.vocabulary is given, so data.vocabulary_size cannot differ")
    for name in study.variants:
        if len({configs[member].data.vocabulary_size for member in study.variant(name).ensemble}) > 1:
            raise NmtError(f"variant {name}: the members of an ensemble must have one data.vocabulary_size")
    return configs


def overruled_choices(recipe: Recipe, choices: Sequence[Layer], configs: dict[str, Config]) -> Iterator[str]:
    """A warning for each of the user's settings that some variant does not get."""

    def reaches(name: str, key: str, layers: Sequence[Layer]) -> bool:
        if key == "model.score":
            return configs[name].model.kinds.get("score") == layers[0][key]
        if unused_keys({key: None}, configs[name].model.attention):
            return False
        final = overlay(*layers, recipe.study.layer(name), {"training.patience": None})
        return key in final and str(final[key]) == str(layers[0][key])

    for place, choice in enumerate(choices):
        for key in choice:
            missed = [name for name in configs if not reaches(name, key, choices[place:])]
            if len(missed) == len(configs):
                yield f"{key} has no effect here: the study or another flag overrules it, or no model has a use for it"
            elif missed:
                yield f"{key} has no effect on {', '.join(missed)}: the study overrules it, or it has no use there"


def set_up_variants(recipe: Recipe, common: Config, configs: dict[str, Config], corpora: Corpora) -> dict[str, Setup]:
    setups: dict[str, Setup] = {}
    for name in recipe.study.variants:
        if members := recipe.study.variant(name).ensemble:
            trained_by = [setups[member].trained_by[0] for member in members]
            setup = replace(setups[members[0]], trained_by=trained_by)
        else:
            setup = _set_up(recipe, name, configs[name], common, corpora)
            parents = (other for other in setups if _trains_alike(setups[other], setup))
            setup = replace(setup, trained_by=[next(parents, name)])
        _check_distinct(name, setup, setups, recipe.record.allows_twins)
        setups[name] = setup
    return setups


def _set_up(recipe: Recipe, name: str, config: Config, common: Config, corpora: Corpora) -> Setup:
    layer, size = recipe.study.layer(name), config.data.vocabulary_size
    data = corpora.sample(size, config.data.max_pairs)
    has_budget = any(layer.get(f"training.{budget}") for budget in BUDGETS)
    tokens = _budget_in_tokens(config, data) if has_budget else _budget_in_tokens(common, corpora.whole(size))
    fixed = {"training.max_tokens": tokens, "training.patience": None, "data.vocabulary": str(corpora.file(size))}
    return Setup([layer, fixed], recipe.resolve(layer, fixed).config, data, [name])


def _budget_in_tokens(config: Config, data: Prepared) -> int:
    """Equal steps or epochs would give a variant with a lower cap fewer tokens."""
    tokens_in_one = (1, config.training.batch_tokens, data.train.target_tokens)
    budgets = zip(config.training.budgets, tokens_in_one, strict=True)
    return max(1, round(min(count * tokens for count, tokens in budgets if count)))


def _trains_alike(one: Setup, other: Setup) -> bool:
    """The two sizes are ceilings, so what counts is the data that came of them."""
    changed = training_changes(one.config, other.config, {"data.vocabulary_size", "data.max_pairs"})
    sizes = {(len(setup.data.vocabulary), len(setup.data.train)) for setup in (one, other)}
    return not changed and len(sizes) == 1


def _check_distinct(name: str, setup: Setup, earlier: dict[str, Setup], only_warn: bool) -> None:
    for other, theirs in earlier.items():
        if sorted(theirs.trained_by) == sorted(setup.trained_by) and theirs.config.search == setup.config.search:
            message = f"the variants {other} and {name} come out identical"
            if not only_warn:
                raise NmtError(f"{message}: with this corpus, preset and flags, nothing sets them apart")
            warn(f"{message}, and share their runs")


def difference_notes(setups: dict[str, Setup]) -> Iterator[str]:
    """Where a variant is not on equal terms with the first."""
    (first_name, first), *others = setups.items()
    usual = _terms(first)
    for name, setup in others:
        terms = [term for key, term in _terms(setup).items() if term != usual[key]]
        shared = f" It translates with the runs of {', '.join(setup.trained_by)}." * (setup.trained_by != [name])
        if terms:
            yield f"Unlike {first_name}, {name} has {', '.join(terms)}.{shared}"
        elif shared:
            yield f"{name} translates with the runs of {', '.join(setup.trained_by)}."
    if len({len(setup.data.vocabulary) for setup in setups.values()}) > 1:
        yield "Tokens of different vocabularies hold different amounts of text. A budget in epochs gives equal text."


def _terms(setup: Setup) -> dict[str, str]:
    search = {key: f"{key} {value}" for key, value in as_layer(setup.config).items() if key.startswith("search.")}
    return {
        "vocabulary": f"{len(setup.data.vocabulary):,} subwords",
        "budget": f"{setup.config.training.max_tokens:,} target tokens",
        "pairs": f"{len(setup.data.train):,} training pairs",
        **search,
    }

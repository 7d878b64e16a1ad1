"""Sets up each variant of a study: its settings, its vocabulary, its budget, and the runs that it translates with."""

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
    """A variant with its settings resolved and its data prepared."""

    layers: list[Layer]  # Its settings on top of the recipe's, with its budget in tokens and its vocabulary's file.
    config: Config
    data: Prepared  # The corpus with its own vocabulary and `max_pairs`, but with the study's common training cap.
    trained_by: list[str]  # The variants whose runs it uses: itself, an earlier one, or an ensemble's members.


class Corpora:
    """Prepares the study's corpus once for each vocabulary size that a variant asks for."""

    def __init__(self, recipe: Recipe, corpus: Corpus, common: DataSettings, threads: int | None) -> None:
        self.recipe, self.corpus, self.common, self.threads = recipe, corpus, common, threads
        self.by_size: dict[int, Prepared] = {}

    def file(self, size: int) -> Path:
        """Returns the file in the study's folder for the vocabulary of this size."""
        name = VOCABULARY_FILE if size == self.common.vocabulary_size else f"sentencepiece-{size}.model"
        return self.recipe.folder / name

    def whole(self, size: int) -> Prepared:
        """Returns the corpus with the study's common settings, and a vocabulary of this size."""
        if size not in self.by_size:
            given = self.common.vocabulary
            vocabulary = load_vocabulary(Path(given)) if given else self._vocabulary_in_use(size)
            settings = self.common.model_copy(update={"vocabulary_size": size})
            self.by_size[size] = prepare(self.corpus, settings, vocabulary, self.threads, self.recipe.data_rules)
        return self.by_size[size]

    def sample(self, size: int, max_pairs: int | None) -> Prepared:
        """Returns the corpus limited to `max_pairs`, with the vocabulary that `whole` has at this size."""
        if max_pairs == self.common.max_pairs:
            return self.whole(size)
        settings = self.common.model_copy(update={"vocabulary_size": size, "max_pairs": max_pairs})
        return prepare(self.corpus, settings, self.whole(size).vocabulary, self.threads, self.recipe.data_rules)

    def _vocabulary_in_use(self, size: int) -> Vocabulary | None:
        """Returns the vocabulary of this size that the folder's runs already use on this corpus, if any.

        It is reused because a later release of nmt might learn a different one.
        """
        kept = [] if self.recipe.afresh else sorted(self.recipe.folder.glob("sentencepiece*.model"))
        for file, run in product(kept, map(Run, self.recipe.folder.glob("runs/*"))):
            with suppress(NmtError, OSError):
                if run.config.data.vocabulary_size != size:
                    continue
                if is_trained_on(run, self.corpus, vocabulary := load_vocabulary(file), self.threads):
                    return vocabulary
        return None


def is_trained_on(run: Run, corpus: Corpus, vocabulary: Vocabulary, threads: int | None) -> bool:
    """Tells whether the run has this vocabulary, and was trained on this corpus as it is now."""
    if run.vocabulary_file.read_bytes() != vocabulary.model:
        return False
    with suppress(NmtError, OSError):
        if progress := run.read_progress():
            data = prepare(corpus, run.config.data, vocabulary, threads, run.data_rules)
            return progress.data == data.fingerprint
    return True  # Without a resume state the corpus cannot be checked, so it is assumed to be the same.


def training_changes(earlier: Config, config: Config, ignored: Collection[str] = ()) -> str:
    """Describes the settings that make two configs train different runs, apart from the `ignored` keys."""
    return changes(earlier, config, (key for key in keys_with(identifies_run=True) if key not in ignored))


def resolve_variants(recipe: Recipe, common: Config) -> dict[str, Config]:
    """Returns the config of each variant that is no ensemble. It reports mistakes before the corpus is read."""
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
    """Yields a warning for each of the user's settings that has no effect on some variant."""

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
    """Sets up every variant. One that would train the same run as an earlier variant uses that variant's run."""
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
    """Prepares a variant's data, and pins its budget in tokens and its vocabulary. Early stopping is turned off."""
    layer, size = recipe.study.layer(name), config.data.vocabulary_size
    data = corpora.sample(size, config.data.max_pairs)
    has_budget = any(layer.get(f"training.{budget}") for budget in BUDGETS)
    tokens = _budget_in_tokens(config, data) if has_budget else _budget_in_tokens(common, corpora.whole(size))
    pinned = {"training.max_tokens": tokens, "training.patience": None, "data.vocabulary": str(corpora.file(size))}
    return Setup([layer, pinned], recipe.resolve(layer, pinned).config, data, [name])


def _budget_in_tokens(config: Config, data: Prepared) -> int:
    """Converts a budget in steps or epochs to target tokens.

    With equal steps or epochs, a variant with a lower training cap would get fewer tokens.
    """
    tokens_in_one = (1, config.training.batch_tokens, data.train.target_tokens)
    budgets = zip(config.training.budgets, tokens_in_one, strict=True)
    return max(1, round(min(count * tokens for count, tokens in budgets if count)))


def _trains_alike(one: Setup, other: Setup) -> bool:
    """Tells whether two variants would train the same run.

    `vocabulary_size` and `max_pairs` are only upper limits, so the sizes that they resulted in are compared instead.
    """
    changed = training_changes(one.config, other.config, {"data.vocabulary_size", "data.max_pairs"})
    sizes = {(len(setup.data.vocabulary), len(setup.data.train)) for setup in (one, other)}
    return not changed and len(sizes) == 1


def _check_distinct(name: str, setup: Setup, earlier: dict[str, Setup], only_warn: bool) -> None:
    """Refuses a variant that has the same runs and the same search as an earlier one."""
    for other, theirs in earlier.items():
        if sorted(theirs.trained_by) == sorted(setup.trained_by) and theirs.config.search == setup.config.search:
            message = f"the variants {other} and {name} come out identical"
            if not only_warn:
                raise NmtError(f"{message}: with this corpus, preset and flags, nothing sets them apart")
            warn(f"{message}, and share their runs")


def difference_notes(setups: dict[str, Setup]) -> Iterator[str]:
    """Yields a note for each variant that is not on equal terms with the first."""
    (first_name, first), *others = setups.items()
    usual = _conditions(first)
    for name, setup in others:
        differences = [condition for key, condition in _conditions(setup).items() if condition != usual[key]]
        shares_runs = setup.trained_by != [name]
        sharing = f"translates with the runs of {', '.join(setup.trained_by)}."
        if differences:
            unlike = f"Unlike {first_name}, {name} has {', '.join(differences)}."
            yield f"{unlike} It {sharing}" if shares_runs else unlike
        elif shares_runs:
            yield f"{name} {sharing}"
    if len({len(setup.data.vocabulary) for setup in setups.values()}) > 1:
        yield "Tokens of different vocabularies hold different amounts of text. A budget in epochs gives equal text."


def _conditions(setup: Setup) -> dict[str, str]:
    """Returns a phrase for each condition that must be equal in a fair comparison."""
    search = {key: f"{key} {value}" for key, value in as_layer(setup.config).items() if key.startswith("search.")}
    return {
        "vocabulary": f"{len(setup.data.vocabulary):,} subwords",
        "budget": f"{setup.config.training.max_tokens:,} target tokens",
        "pairs": f"{len(setup.data.train):,} training pairs",
        **search,
    }

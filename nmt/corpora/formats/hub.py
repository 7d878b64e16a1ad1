"""Opens corpora on the Hugging Face hub, and local copies in its layout, through the `datasets` library."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from nmt.corpora.formats.download import load_local, load_remote
from nmt.corpora.formats.folders import SPLIT_NAMES, check_shards, open_folder
from nmt.corpora.formats.labels import choose_languages
from nmt.corpora.formats.reader import SPLITS, Pair, Reader, Request, Splits
from nmt.corpora.formats.records import open_arrow
from nmt.support.cache import cache_folder, stamp
from nmt.support.errors import NmtError
from nmt.support.languages import Languages, base_language, same_languages

WMT_PAIRS = {
    "wmt14": "cs-en de-en fr-en hi-en ru-en",
    "wmt15": "cs-en de-en fi-en fr-en ru-en",
    "wmt16": "cs-en de-en fi-en ro-en ru-en tr-en",
    "wmt17": "cs-en de-en fi-en lv-en ru-en tr-en zh-en",
    "wmt18": "cs-en de-en et-en fi-en ru-en tr-en zh-en",
    "wmt19": "cs-en de-en fi-en fr-de gu-en kk-en lt-en ru-en zh-en",
}
NAMED = {
    **{name: f"wmt/{name}" for name in WMT_PAIRS},
    "europarl": "Helsinki-NLP/europarl",
    "multi30k": "bentrevett/multi30k",
}
_PAIR_NAME = re.compile(r"[a-z]{2,3}(_\w+)?-[a-z]{2,3}(_\w+)?")


def open_hub(source: str, request: Request) -> Splits:
    """Opens a named corpus, or `hf:OWNER/NAME[:CONFIG]`."""
    wanted = request.languages
    if source in WMT_PAIRS:
        config, wanted = _choose_config(WMT_PAIRS[source].split(), wanted, source)
        return _open_dataset(NAMED[source], config, replace(request, languages=wanted), [])
    if source == "europarl":
        if not wanted:
            raise NmtError("europarl has the 21 languages of the European Parliament. Choose two, as in --langs en-fr.")
        return _open_dataset(NAMED[source], "-".join(sorted(map(base_language, wanted))), request, [])
    if source == "multi30k":
        wanted = choose_languages(["en", "de"], wanted, source)
        return _open_dataset(NAMED[source], "default", replace(request, languages=wanted), [])
    parts = re.fullmatch(r"hf:(\w[\w.-]*/\w[\w.-]*)(?::([^:]+))?", source)
    if not parts:
        raise NmtError(f"{source}: a Hugging Face dataset is named hf:OWNER/NAME or hf:OWNER/NAME:CONFIG")
    return _open_dataset(parts[1], parts[2], request, [])


def open_copy(folder: Path, request: Request) -> Splits | None:
    """Opens a folder in the hub's layout, with subfolders such as `de-en` or `data`. Returns None for any other."""
    shards = [path for path in sorted(folder.glob("*/*.parquet")) if not path.parent.name.startswith(".")]
    configs = sorted({path.parent.name for path in shards})
    if (
        not shards
        or any(folder.glob("train.*"))
        or not (configs == ["data"] or any(map(_PAIR_NAME.fullmatch, configs)))
    ):
        return None
    config, wanted = _choose_config(configs, request.languages, folder)
    request = replace(request, languages=wanted)
    card = folder / "README.md"
    # `datasets` would mix the pairs of a folder without a card. With one, it needs the files of the card's first pair.
    if config != "data" or not (card.is_file() and re.search(rb"^configs:", card.read_bytes(), re.MULTILINE)):
        return open_folder(folder / config, request)
    files = [card, *(path for path in shards if path.parent.name == config)]
    check_shards(files)
    return _open_dataset(str(folder), None, request, files)


def _choose_config(configs: list[str], wanted: Languages | None, origin: object) -> tuple[str, Languages | None]:
    """Returns the config for the wanted languages, and those languages. One config serves both directions."""
    for config in ["-".join(wanted), "-".join(wanted[::-1])] if wanted else []:
        if config in configs:
            return config, wanted
    for config in filter(_PAIR_NAME.fullmatch, configs) if wanted else []:
        if any(same_languages(config.split("-"), way) for way in (wanted or (), (wanted or ())[::-1])):
            return config, wanted
    if len(configs) == 1 and not (wanted and _PAIR_NAME.fullmatch(configs[0])):
        if _PAIR_NAME.fullmatch(configs[0]):
            wanted = choose_languages(configs[0].split("-"), None, origin)
        return configs[0], wanted
    listed = ", ".join(configs[:40]) + (", ..." if len(configs) > 40 else "")
    how = "--langs, in either direction" if any(map(_PAIR_NAME.fullmatch, configs)) else "hf:OWNER/NAME:CONFIG"
    raise NmtError(f"{origin} has {listed}. Choose one with {how}.")


def _config_names(datasets: Any, repository: str) -> list[str]:
    """Returns a dataset's configs. Those of a cached copy are read from its folders: the library says `default`."""
    names = datasets.get_dataset_config_names(repository)
    if names != ["default"] or not datasets.config.HF_HUB_OFFLINE or Path(repository).is_dir():
        return names
    owner, _, name = repository.partition("/")
    cached = Path(datasets.config.HF_DATASETS_CACHE, f"{owner}___{datasets.naming.camelcase_to_snakecase(name)}")
    return sorted(path.name for path in cached.iterdir() if path.is_dir())


def _open_dataset(repository: str, config: str | None, request: Request, files: list[Path]) -> Splits:
    """Returns a reader for each split.

    If the languages are known, nothing is loaded until a pair is needed, so a prepared corpus needs no network.
    """
    wanted, notes = request.languages, {split: list[str]() for split in SPLITS}

    def load_with(datasets: Any) -> Any:
        name = config or _choose_config(_config_names(datasets, repository), wanted, repository)[0]
        # The library's own cache knows a local folder only by its name and card, and would miss a change.
        cache_dir = str(cache_folder() / f"arrow-{stamp(files)}") if files else None
        return datasets.load_dataset(repository, name, cache_dir=cache_dir)

    @cache
    def load() -> dict[str, Any]:
        loaded = (load_local if files else load_remote)(repository, load_with)
        found = {split: loaded[name] for split in SPLITS for name in SPLIT_NAMES[split][::-1] if name in loaded}
        if not found:
            raise NmtError(f"{repository} has no train, validation or test split, only {', '.join(loaded)}")
        return found

    def table(split: str, languages: Languages | None) -> Reader:
        rows, asked = load()[split], replace(request, languages=languages)
        return open_arrow(Path(repository), rows.data.schema, rows.with_format("arrow").iter, len(rows), asked)

    def pairs(split: str) -> Iterator[Pair]:
        if split in load():
            found = table(split, languages)
            yield from found.pairs()
            notes[split] += [text for text in found.notes if text not in notes[split]]

    def count(split: str) -> int:
        return len(load().get(split, ()))

    languages = wanted or table(next(iter(load())), None).languages
    reader = partial(Reader, languages, has_columns=True)
    return {split: [reader(partial(pairs, split), files, partial(count, split), notes[split])] for split in SPLITS}

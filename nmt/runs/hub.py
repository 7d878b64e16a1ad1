"""Downloads a model from the Hugging Face hub, for `-m hf:OWNER/NAME[@REVISION]`. It fetches data, never code."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from nmt.pretrained.encoder_layout import EncoderLayout, is_description_file
from nmt.pretrained.families import (
    CARD_FILE,
    CONFIG_FILE,
    FAMILIES,
    LANGUAGE_FILES,
    TOKENIZER_FILES,
    Description,
    weight_files,
)
from nmt.support.console import note
from nmt.support.errors import NmtError, first_line
from nmt.support.files import cache_folder, write_atomic

PREFIX = "hf:"
FILES = ["config.yaml", "sentencepiece.model", "model.safetensors", "log.jsonl", "export.json", "test.*", "*coder.onnx"]
NEEDED, WEIGHTS = {"config.yaml", "sentencepiece.model"}, {"model.safetensors", "decoder.onnx"}
QUICK_SECONDS, PATIENT_SECONDS = 3, 30  # How long to wait for the hub, with a cached copy and without one.
IGNORED_FILES = ["*/*", "*.py"]
LISTING_FILE = "nmt-listing.json"

_NAME = re.compile(rf"{PREFIX}(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w./-]*))?")


class Listing(NamedTuple):
    """The files of a repository at one commit."""

    repository: str
    commit: str
    files: list[str]


def fetch(name: str) -> Path:
    """Returns the folder of a model's copy in the cache.

    A run or an export is updated, unless the hub does not answer. Of a pretrained translator, only the small files that
    describe it are fetched, once: `fetch_weights` fetches the rest.
    """
    repository, revision, place = _parse(name)
    folder, pretrained_folder = cache_folder() / "models" / place, cache_folder() / "pretrained" / place
    if read_listing(pretrained_folder) and (pretrained_folder / CONFIG_FILE).exists():
        return pretrained_folder
    has_copy = _is_a_model({path.name for path in folder.glob("*")})
    try:
        with _hub_errors(name):
            listing = _listing(repository, revision, QUICK_SECONDS if has_copy else PATIENT_SECONDS)
            if _is_a_model(set(listing.files)):
                _update(folder, listing)
                return folder
            _fetch_description(pretrained_folder, listing, name)
            return pretrained_folder
    except _NotFetched:
        if not has_copy:
            raise
        note(f"Using the copy of {name} in the cache, since the hub does not answer.")
        return folder


def is_fetched(name: str) -> bool:
    """Tells whether `fetch` has made a copy of this model."""
    return any((cache_folder() / kind / _parse(name)[2]).is_dir() for kind in ("models", "pretrained"))


def read_listing(folder: Path) -> Listing | None:
    """Returns the origin of a pretrained model's folder, or None if it was not fetched from the hub."""
    with suppress(OSError, ValueError, TypeError):
        if folder.resolve().is_relative_to(cache_folder().resolve()):  # No folder from elsewhere may start a download.
            return Listing(*json.loads((folder / LISTING_FILE).read_bytes()))
    return None


def fetch_weights(folder: Path) -> None:
    """Fetches what a pretrained translator's copy still lacks. A folder of the user's own is left as it is."""
    if not (listing := read_listing(folder)):
        return
    name = PREFIX + listing.repository
    needed = [*(file for file in TOKENIZER_FILES if file in listing.files), *weight_files(listing.files, name)]
    _download_absent(folder, listing, needed, name)


def fetch_encoder(name: str) -> Path:
    """Returns the folder of a sentence encoder's copy in the cache. Once that is whole, the hub is not asked again."""
    if folder := cached_encoder(name):
        return folder
    repository, revision, place = _parse(name)
    folder = cache_folder() / "encoders" / place
    with _hub_errors(name):
        listing = _listing(repository, revision, PATIENT_SECONDS)
        _download(folder, listing, filter(is_description_file, listing.files))
    _download_absent(folder, listing, EncoderLayout(folder, name).large_files(listing.files), name)
    write_atomic(folder / LISTING_FILE, json.dumps(listing))
    return folder


def cached_encoder(name: str) -> Path | None:
    """Returns the folder of a sentence encoder's copy in the cache, or None unless it has all of its files."""
    folder = cache_folder() / "encoders" / _parse(name)[2]
    with suppress(NmtError):
        if listing := read_listing(folder):
            needed = EncoderLayout(folder, name).large_files(listing.files)
            return folder if all((folder / file).is_file() for file in needed) else None
    return None


def _parse(name: str) -> tuple[str, str | None, str]:
    """Returns a model's repository, its revision, and its place within the cache."""
    if not (parts := _NAME.fullmatch(name)):
        raise NmtError(f"a model on a hub is named hf:OWNER/NAME or hf:OWNER/NAME@REVISION, not {name}")
    repository, revision = parts.groups()
    return repository, revision, f"{repository}@{quote(revision, safe='')}" if revision else repository


def _download_absent(folder: Path, listing: Listing, needed: Iterable[str], name: str) -> None:
    """Downloads the large files that the folder lacks, after a note of their size."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    if absent := [file for file in needed if not (folder / file).exists()]:
        with _hub_errors(name):
            urls = [hf_hub_url(listing.repository, file, revision=listing.commit) for file in absent]
            size = sum(get_hf_file_metadata(url, timeout=PATIENT_SECONDS).size or 0 for url in urls)
            note(f"Downloading {name}: {size / 1e6:,.0f} MB")
            _download(folder, listing, absent)


class _NotFetched(NmtError):
    """The hub did not answer, or its answer could not be saved."""


@contextmanager
def _hub_errors(name: str) -> Iterator[None]:
    from huggingface_hub.errors import RepositoryNotFoundError, RevisionNotFoundError

    try:
        yield
    except NmtError:
        raise
    except (RepositoryNotFoundError, RevisionNotFoundError) as error:
        advice = "Check the name. For a private or gated model, log in with `hf auth login`."
        raise NmtError(f"the hub shows no model {name.removeprefix(PREFIX)}. {advice}") from error
    except Exception as error:  # The library raises its HTTP client's errors, and that client varies by version.
        raise _NotFetched(f"cannot fetch {name}: {first_line(error)}") from error


def _listing(repository: str, revision: str | None, timeout: float) -> Listing:
    """Lists the repository's files. Unlike the library's download, this request has a time limit."""
    from huggingface_hub import HfApi

    info = HfApi().model_info(repository, revision=revision, timeout=timeout)
    return Listing(repository, str(info.sha), [file.rfilename for file in info.siblings or []])


def _update(folder: Path, listing: Listing) -> None:
    """Brings the copy of a run or an export up to date."""
    from huggingface_hub import snapshot_download

    snapshot_download(
        listing.repository,
        revision=listing.commit,
        local_dir=folder,
        allow_patterns=FILES,
        ignore_patterns=IGNORED_FILES,
    )
    for path in folder.iterdir():
        if path.is_file() and path.name not in listing.files:  # The hub's latest version no longer has this file.
            path.unlink()


def _fetch_description(folder: Path, listing: Listing, name: str) -> None:
    """Fetches the files that describe a pretrained translator, and refuses a repository of any other kind."""
    if CONFIG_FILE not in listing.files:
        lacking = " and ".join(sorted(NEEDED - set(listing.files))) or "weights"
        ours = f"{name} is not a run or an export of nmt: it lacks {lacking}"
        raise NmtError(f"{ours}. Without {CONFIG_FILE} it is no pretrained translator either ({FAMILIES}).")
    _download(folder, listing, [CONFIG_FILE])
    Description(folder, name)
    weight_files(listing.files, name)
    _download(folder, listing, [file for file in (CARD_FILE, *LANGUAGE_FILES) if file in listing.files])
    write_atomic(folder / LISTING_FILE, json.dumps(listing))


def _download(folder: Path, listing: Listing, files: Iterable[str]) -> None:
    from huggingface_hub import hf_hub_download

    for file in files:
        hf_hub_download(listing.repository, file, revision=listing.commit, local_dir=folder)


def _is_a_model(files: set[str]) -> bool:
    return files >= NEEDED and not files.isdisjoint(WEIGHTS)

"""Downloads a run or an export from the Hugging Face hub, for `-m hf:OWNER/NAME`. It fetches data, never code."""

import re
from pathlib import Path

from nmt.support.console import note
from nmt.support.errors import NmtError, first_line
from nmt.support.files import cache_folder

PREFIX = "hf:"
FILES = ["config.yaml", "sentencepiece.model", "model.safetensors", "log.jsonl", "export.json", "test.*", "*coder.onnx"]
NEEDED, WEIGHTS = {"config.yaml", "sentencepiece.model"}, {"model.safetensors", "decoder.onnx"}
QUICK_SECONDS, PATIENT_SECONDS = 3, 30  # How long to wait for the hub, with a cached copy and without one.
IGNORED_FILES = ["*/*", "*.py"]


def fetch(name: str) -> Path:
    """Updates the cached copy of a model, and returns its folder.

    If the hub does not answer, the copy is used as it is.
    """
    repository = name.removeprefix(PREFIX)
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", repository):
        raise NmtError(f"a model on a hub is named hf:OWNER/NAME, not {name}")
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import RepositoryNotFoundError

    folder = cache_folder() / "models" / repository
    has_copy = _is_a_model({path.name for path in folder.glob("*")})
    try:
        files = _file_names(repository, QUICK_SECONDS if has_copy else PATIENT_SECONDS)
        if not _is_a_model(files):
            lacking = " and ".join(sorted(NEEDED - files)) or "weights"
            raise NmtError(f"{name} is not a run or an export of nmt: it lacks {lacking}")
        snapshot_download(repository, local_dir=folder, allow_patterns=FILES, ignore_patterns=IGNORED_FILES)
        for path in folder.iterdir():
            if path.is_file() and path.name not in files:  # The hub's latest version no longer has this file.
                path.unlink()
    except NmtError:
        raise
    except RepositoryNotFoundError as error:
        advice = "Check the name. For a private or gated model, log in with `hf auth login`."
        raise NmtError(f"the hub shows no model {repository}. {advice}") from error
    except Exception as error:  # The library raises its HTTP client's errors, and that client varies by version.
        if not has_copy:
            raise NmtError(f"cannot fetch {name}: {first_line(error)}") from error
        note(f"Using the copy of {name} in the cache, since the hub does not answer.")
    return folder


def _file_names(repository: str, timeout: float) -> set[str]:
    """Lists the repository's files. Unlike the library's download, this request has a time limit."""
    from huggingface_hub import HfApi

    return {file.rfilename for file in HfApi().model_info(repository, timeout=timeout).siblings or []}


def _is_a_model(files: set[str]) -> bool:
    return files >= NEEDED and not files.isdisjoint(WEIGHTS)

"""Calls the `datasets` library, online or from its cache.

`datasets` and `huggingface_hub` retry and resume downloads themselves. One quick request comes first, because without
a network they would go on trying for minutes, even where a cached copy could serve.
"""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from json import JSONDecodeError
from typing import Any, NamedTuple, TypeVar

from nmt.support.console import duration, note
from nmt.support.errors import NmtError

QUICK_SECONDS, PATIENT_SECONDS = 5, 40
MAX_WAIT_SECONDS = 300  # The hub counts requests over five minutes.
LOG_IN = "log in with `hf auth login`, or set HF_TOKEN"

Loaded = TypeVar("Loaded")


class Fault(NamedTuple):
    """A failed request to the hub."""

    cause: str
    advice: str = ""
    """Empty if the best advice is to fetch the files elsewhere."""
    is_final: bool = False
    """Whether there is no point in letting the libraries try."""
    wait: int = 0
    """The seconds after which the fault may have passed, or 0 if it will last."""


SLOW = Fault("Hugging Face is slow to answer", "Try again later.", is_final=True)


def load_local(folder: str, load: Callable[[Any], Loaded]) -> Loaded:
    """Returns `load(datasets)`, with the library kept off the network."""
    try:
        with _offline() as datasets:
            return load(datasets)
    except NmtError:
        raise
    except Exception as error:  # The library passes on whatever its YAML and Arrow layers raise.
        raise NmtError(f"cannot load {folder}: {_summary(error.__cause__ or error)}") from error


def load_remote(repository: str, load: Callable[[Any], Loaded]) -> Loaded:
    """Returns `load(datasets)` from the hub. Where that fails, a cached copy serves before anyone waits."""
    fault = _check_hub(repository, QUICK_SECONDS)
    if fault:
        with suppress(Exception), _offline() as datasets:
            return load(datasets)
    if fault == SLOW:
        fault = _check_hub(repository, PATIENT_SECONDS)
    if fault and fault.is_final:
        raise _failure(repository, fault)
    is_last_try = False
    while True:  # The libraries retry a file, but not every listing of files. So this retries once.
        try:
            return load(_library())
        except NmtError:
            raise
        except Exception as error:  # They also pass on the errors of their HTTP client.
            with suppress(Exception), _offline() as datasets:
                return load(datasets)
            failure = _refusal(error) or fault
            if not failure:
                raise NmtError(f"cannot load {repository}: {_summary(error.__cause__ or error)}") from error
        if is_last_try or failure.is_final or not failure.wait:
            raise _failure(repository, failure)
        note(f"{repository}: {failure.cause}. Trying again in {duration(failure.wait)}.")
        time.sleep(failure.wait)
        is_last_try = True


def _check_hub(repository: str, seconds: int) -> Fault | None:
    """Asks the hub about a dataset once, with a time limit. Returns None if it answers as it should."""
    from huggingface_hub import HfApi, constants

    if _library().config.HF_HUB_OFFLINE or constants.HF_HUB_OFFLINE:  # The first also reads HF_DATASETS_OFFLINE.
        return Fault("HF_DATASETS_OFFLINE or HF_HUB_OFFLINE forbids a download", is_final=True)
    try:
        HfApi().dataset_info(repository, timeout=seconds, expand=["sha"])
    except JSONDecodeError:
        return Fault("the answer is not Hugging Face's, but perhaps a network's login page", is_final=True)
    except Exception as error:
        kind = type(error).__name__  # By name, because the HTTP client differs between versions of huggingface_hub.
        if kind.startswith(("Connect", "Proxy", "SSL")):
            return Fault(f"Hugging Face is out of reach ({_summary(error)})", is_final=True)
        if kind == "ReadTimeout":
            return SLOW
        return _refusal(error) or Fault(
            f"the request to Hugging Face broke off ({_summary(error)})", wait=QUICK_SECONDS
        )
    return None


def _refusal(error: BaseException | None) -> Fault | None:
    """Returns the HTTP error behind an error, if there is one. `datasets` reports many as a missing file."""
    from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError

    while error is not None:
        # An optional file that is missing is no fault, although later errors arise while that is handled.
        if isinstance(error, HfHubHTTPError) and not isinstance(error, EntryNotFoundError):
            return _explained(error.response.status_code, error.response.headers)
        error = error.__cause__ or error.__context__
    return None


def _explained(status: int, headers: Any) -> Fault:
    if headers.get("X-Error-Code") == "GatedRepo":
        return Fault(f"the dataset is gated (HTTP {status})", f"Ask for access on its page, and {LOG_IN}.")
    if status == 401 and "Invalid credentials" in headers.get("X-Error-Message", ""):
        return Fault("Hugging Face rejects the token (HTTP 401)", f"With a new one, {LOG_IN}.")
    if status in (401, 404):  # The hub does not tell a stranger which private names exist.
        advice = f"Check the name. For a private dataset, {LOG_IN}."
        return Fault(f"Hugging Face shows no dataset of that name (HTTP {status})", advice)
    if status == 403:
        return Fault("access is forbidden (HTTP 403)", "Check that your token may read it, and any proxy's rules.")
    if status not in (408, 429) and status < 500:
        return Fault(f"Hugging Face refuses the request (HTTP {status})")
    asked = re.fullmatch(r"(\d{1,9})", headers.get("Retry-After", ""))
    asked = asked or re.search(r"\br=0;\s*t=(\d{1,9})", headers.get("RateLimit", ""))  # r counts the requests left.
    wait = max(int(asked[1]) if asked else 0, 2)
    advice = f"Try again in {duration(wait)}." if asked else "Try again later."
    cause = "Hugging Face has a fault or is overloaded"
    if status == 429:
        cause, advice = "Hugging Face limits the rate of requests", f"{advice} For a higher limit, {LOG_IN}."
    return Fault(f"{cause} (HTTP {status})", advice, is_final=wait > MAX_WAIT_SECONDS, wait=wait)


def _failure(repository: str, fault: Fault) -> NmtError:
    advice = fault.advice or (
        f"To use local files, fetch them with `hf download {repository} --repo-type dataset --local-dir FOLDER` "
        "where there is a network (--include picks one language pair), and give --data FOLDER."
    )
    return NmtError(f"cannot load {repository}: {fault.cause}, and no copy is cached. {advice}")


def _summary(error: BaseException) -> str:
    return " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__


def _library() -> Any:
    import datasets

    if not sys.stderr.isatty():
        datasets.disable_progress_bars()
    return datasets


@contextmanager
def _offline() -> Iterator[Any]:
    from huggingface_hub import constants

    datasets = _library()
    before = datasets.config.HF_HUB_OFFLINE, constants.HF_HUB_OFFLINE
    datasets.config.HF_HUB_OFFLINE = constants.HF_HUB_OFFLINE = True
    try:
        yield datasets
    finally:
        datasets.config.HF_HUB_OFFLINE, constants.HF_HUB_OFFLINE = before

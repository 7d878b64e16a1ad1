"""Calls the `datasets` library: online with retries, or from its cache, and with each failure's own cause."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from json import JSONDecodeError
from typing import Any, TypeVar

from nmt.support.console import duration, note
from nmt.support.errors import NmtError

TRIES = 4
FIRST_TIMEOUT = 5  # Seconds. This and the pause double with each try.
FIRST_PAUSE = 2
MAX_PAUSE = 300  # The hub counts requests over five minutes.
LOG_IN = "log in with `hf auth login`, or set HF_TOKEN"
# By name, because the HTTP library differs between versions of huggingface_hub.
TIMEOUTS = {"ReadTimeout", "ReadTimeoutError"}
BREAKS = {"ReadError", "RemoteProtocolError", "RemoteDisconnected", "ChunkedEncodingError", "ConnectionResetError"}
NO_CONNECTION = {"ConnectError", "ConnectTimeout", "ConnectionError", "ProxyError", "SSLError"}

Loaded = TypeVar("Loaded")


class Unavailable(Exception):
    """`advice` is for where a download elsewhere would not help; `wait` is the seconds that the hub asks for."""

    def __init__(self, cause: str, advice: str = "", may_pass: bool = False, wait: int = 0) -> None:
        self.cause, self.advice, self.may_pass, self.wait = cause, advice, may_pass, wait


def load_local(folder: str, load: Callable[[Any], Loaded]) -> Loaded:
    """`load(datasets)`, kept off the network."""
    try:
        with _offline() as datasets:
            return load(datasets)
    except NmtError:
        raise
    except Exception as error:  # The library passes on whatever its YAML and Arrow layers raise.
        raise _other_failure(folder, error) from error


def load_remote(repository: str, load: Callable[[Any], Loaded]) -> Loaded:
    """`load(datasets)` from the hub. Where that fails, a cached copy serves before anyone waits."""
    for attempt in range(TRIES):
        try:
            return _load_online(repository, load, FIRST_TIMEOUT * 2**attempt)
        except Unavailable as error:
            failure = error
        with suppress(Exception), _offline() as datasets:
            return load(datasets)
        if not failure.may_pass or failure.wait > MAX_PAUSE or attempt == TRIES - 1:
            break
        pause = max(failure.wait, FIRST_PAUSE * 2**attempt)
        note(f"{repository}: {failure.cause}. Trying again in {duration(pause)}.")
        time.sleep(pause)
    advice = failure.advice or (
        f"To use local files, fetch them with `hf download {repository} --repo-type dataset --local-dir FOLDER` "
        "where there is a network (--include picks one language pair), and give --data FOLDER."
    )
    raise NmtError(f"cannot load {repository}: {failure.cause}, and no copy is cached. {advice}") from failure


def _load_online(repository: str, load: Callable[[Any], Loaded], timeout: int) -> Loaded:
    from huggingface_hub import constants

    datasets = _library()
    if datasets.config.HF_HUB_OFFLINE or constants.HF_HUB_OFFLINE:  # The first also reads HF_DATASETS_OFFLINE.
        raise Unavailable("HF_DATASETS_OFFLINE or HF_HUB_OFFLINE forbids a download")
    refusal = _ask_about(repository, timeout)
    try:
        return load(datasets)
    except NmtError:
        raise
    except Exception as error:
        if refusal and isinstance(error, datasets.exceptions.DatasetNotFoundError):  # It has dropped the answer.
            raise refusal from error
        raise _network_failure(error) or _other_failure(repository, error) from error


def _ask_about(repository: str, timeout: int) -> Unavailable | None:
    """One quick request, because without a network `datasets` would go on trying for minutes.

    A lasting refusal is returned and not raised, since a mirror or a proxy may refuse this request alone.
    """
    from huggingface_hub import HfApi
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError

    try:
        HfApi().dataset_info(repository, timeout=timeout, expand=["sha"])
    except HfHubHTTPError as error:
        refusal = _refusal(error.response)
        if refusal.may_pass:
            raise refusal from error
        return refusal
    except JSONDecodeError as error:
        raise Unavailable("the answer is not Hugging Face's, but perhaps a network's login page") from error
    except HFValidationError as error:
        raise _other_failure(repository, error) from error
    except Exception as error:
        if _kinds(error) & (TIMEOUTS | BREAKS):
            raise _interruption(error) from error
        raise Unavailable(f"Hugging Face is out of reach ({_summary(_chain(error)[-1])})") from error
    return None


def _network_failure(error: Exception) -> Unavailable | None:
    """Of a hub that has just answered. `datasets` wraps such an error in others of its own."""
    from huggingface_hub.errors import EntryNotFoundError

    for link in _chain(error):
        response = getattr(link, "response", None)
        # Later errors arise while the lack of an optional file is being handled.
        if getattr(response, "status_code", 0) >= 400 and not isinstance(link, EntryNotFoundError):
            return _refusal(response)
    return _interruption(error) if _kinds(error) & (TIMEOUTS | BREAKS | NO_CONNECTION) else None


def _other_failure(repository: str, error: Exception) -> NmtError:
    return NmtError(f"cannot load {repository}: {_summary(error.__cause__ or error)}")


def _interruption(error: Exception) -> Unavailable:
    if _kinds(error) & TIMEOUTS:
        return Unavailable("Hugging Face is slow to answer", "Try again later.", may_pass=True)
    return Unavailable("the connection to Hugging Face broke off", may_pass=True)


def _refusal(response: Any) -> Unavailable:
    status, headers = response.status_code, response.headers
    # RateLimit comes with any answer, and means a wait only once no request remains.
    asked = re.fullmatch(r"(\d{1,9})", headers.get("Retry-After", ""))
    asked = asked or re.search(r"\br=0;\s*t=(\d{1,9})", headers.get("RateLimit", ""))
    wait = int(asked[1]) if asked else 0
    later = f"Try again in {duration(wait)}" if wait else "Try again later"
    if headers.get("X-Error-Code") == "GatedRepo":
        return Unavailable(f"the dataset is gated (HTTP {status})", f"Ask for access on its page, and {LOG_IN}.")
    if status == 401 and "Invalid credentials" in headers.get("X-Error-Message", ""):
        return Unavailable("Hugging Face rejects the token (HTTP 401)", f"With a new one, {LOG_IN}.")
    if status in (401, 404):  # The hub does not tell a stranger which private names exist.
        advice = f"Check the name. For a private dataset, {LOG_IN}."
        return Unavailable(f"Hugging Face shows no dataset of that name (HTTP {status})", advice)
    if status == 403:
        return Unavailable(
            "access is forbidden (HTTP 403)", "Check that your token may read it, and any proxy's rules."
        )
    if status == 429:
        advice = f"{later}. For a higher limit, {LOG_IN}."
        return Unavailable("Hugging Face limits the rate of requests (HTTP 429)", advice, True, wait)
    if status == 408 or status >= 500:
        return Unavailable(f"Hugging Face has a fault or is overloaded (HTTP {status})", f"{later}.", True, wait)
    return Unavailable(f"Hugging Face refuses the request (HTTP {status})")


def _chain(error: BaseException | None) -> list[BaseException]:
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def _kinds(error: Exception) -> set[str]:
    return {type(link).__name__ for link in _chain(error)}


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

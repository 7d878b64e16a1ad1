"""Opens WMT's test sets, and sacreBLEU's others, by name. sacreBLEU downloads them into its own folder."""

import logging
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from nmt.corpora.formats.reader import Pair, Reader
from nmt.support.console import note
from nmt.support.errors import NmtError, first_cause, first_line, suggest
from nmt.support.languages import Languages, base_language, join_langs, split_langs
from nmt.support.text import read_lines

PREFIX = "sacrebleu:"
TIMEOUT_SECONDS = 10  # For a connection, and for each piece of an answer. sacreBLEU itself would wait for ever.
_WMT_NAME = re.compile(r"(?:newstest|wmttest)20(\d\d)")


def is_benchmark(source: str) -> bool:
    return source.startswith(PREFIX) or bool(_WMT_NAME.fullmatch(source))


def benchmark_name(source: str) -> str:
    """Returns a name for the test set that is safe in a file's name."""
    return source.removeprefix(PREFIX).replace("/", "-")


def open_benchmark(source: str, wanted: Languages | None) -> Reader:
    """Returns the reader of a test set. Nothing is downloaded until a pair is needed."""
    name = _sacrebleu_name(source)
    direction = _choose_direction(source, name, wanted)

    @cache
    def texts() -> list[list[str]]:
        return _load(source, name, direction)

    def pairs() -> Iterator[Pair]:
        return zip(texts()[0], texts()[1], strict=True)

    notes = [f"{source} is sacreBLEU's test set {name}, {direction}."]
    return Reader(wanted or split_langs(direction), pairs, notes=notes, further_references=lambda: texts()[2:])


def _sacrebleu_name(source: str) -> str:
    from sacrebleu.dataset import DATASETS

    if year := _WMT_NAME.fullmatch(source):
        # sacreBLEU's plain wmt14 lacks some lines in some pairs. Most papers use all 3,003.
        name = "wmt14/full" if year[1] == "14" else f"wmt{year[1]}"
        if name not in DATASETS:
            years = sorted(known[3:] for known in DATASETS if re.fullmatch(r"wmt\d\d", known))
            raise NmtError(f"{source}: sacreBLEU has WMT's test sets from 20{years[0]} to 20{years[-1]}")
        return name
    name = source.removeprefix(PREFIX)
    if name not in DATASETS:
        hint = f"Did you mean {PREFIX}{suggest(name[:100], DATASETS)}? `sacrebleu --list` names them all."
        raise NmtError(f"{source}: sacreBLEU has no such test set. {hint}")
    return name


def _choose_direction(source: str, name: str, wanted: Languages | None) -> str:
    """Returns sacreBLEU's name for the direction. A set is never turned round: most years have two different ones."""
    from sacrebleu.dataset import DATASETS

    directions = sorted(DATASETS[name].langpairs)
    if wanted is None:
        if len(directions) == 1:
            return directions[0]
        raise NmtError(f"{source} has {', '.join(directions)}. Choose one with --langs.")
    for direction in directions:
        if [*map(base_language, direction.split("-"))] == [*map(base_language, wanted)]:
            return direction
    raise NmtError(f"{source} has no {join_langs(*wanted)}, only {', '.join(directions)}")


def _load(source: str, name: str, direction: str) -> list[list[str]]:
    """Returns the lines of the source, and of each reference that `sacrebleu -t NAME` scores against."""
    from sacrebleu import utils

    folder = Path(utils.SACREBLEU_DIR, name)
    is_new = not _downloads(folder)
    if is_new:
        note(f"Downloading {source} with sacreBLEU, into {folder}")
    start_again = f"Delete {folder}, and it is downloaded again."
    try:
        with _guarded_download(folder):
            references = sorted(utils.get_reference_files(name, direction))  # Their own order can vary by process.
            files = [utils.get_source_file(name, direction), *references]
    except (Exception, SystemExit) as error:  # sacreBLEU exits on a wrong checksum, and raises bare exceptions.
        if not is_new and isinstance(error, FileNotFoundError):
            raise NmtError(f"cannot load {source}: {error.filename} is missing. {start_again}") from error
        advice = (
            f"Where there is a network, run `sacrebleu --download {name} -l {direction}`, and copy the folder "
            f"~/.sacrebleu/{name} from there to {folder}. Or name your own files of the test set in its place."
        )
        raise NmtError(f"cannot download {source}: {_cause(error)}. {advice}") from error
    texts = [list(read_lines(file)) for file in files]
    if len(texts) < 2:
        raise NmtError(f"sacreBLEU has no reference for {source} in {direction}")
    if not texts[0] or len({*map(len, texts)}) > 1:
        counts = " and ".join(f"{len(lines):,}" for lines in texts)
        raise NmtError(f"the files of {source} are damaged: they have {counts} lines. {start_again}")
    return texts


def _cause(error: BaseException) -> str:
    if isinstance(error, SystemExit) and not error.__context__:
        return "what came has the wrong checksum, and may be a network's login page"
    return first_line(first_cause(error)).rstrip(".")


def _downloads(folder: Path) -> set[Path]:
    """Returns the archives that sacreBLEU has downloaded for one test set."""
    return {path for path in folder.glob("raw/*") if path.is_file() and path.stat().st_size}


@contextmanager
def _guarded_download(folder: Path) -> Iterator[None]:
    """Gives sacreBLEU a time limit, and removes what a failed download leaves, since sacreBLEU would trust it later."""
    logger, earlier = logging.getLogger("sacrebleu"), _downloads(folder)
    timeout, was_disabled = socket.getdefaulttimeout(), logger.disabled
    socket.setdefaulttimeout(TIMEOUT_SECONDS)
    logger.disabled = True  # It would advise deleting the file that is removed here.
    try:
        yield
    except BaseException:
        for path in _downloads(folder) - earlier:
            path.unlink()
        raise
    finally:
        socket.setdefaulttimeout(timeout)
        logger.disabled = was_disabled

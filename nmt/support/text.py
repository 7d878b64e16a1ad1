"""The one way to read lines, and to make text plain or safe to show."""

import codecs
import json
import re
import sys
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

from nmt.support.errors import NmtError, UsageError

MAX_LINE_CHARACTERS = 1_000_000
CHUNK_BYTES = 1 << 16
COMPRESSIONS = (".gz", ".xz", ".bz2", ".zst")
MARKS_AT_ONCE = 200

_DOCUMENTS = {
    b"PK\x03\x04": "a zip archive or an office document",
    b"\xd0\xcf\x11\xe0": "an old or encrypted office document",
    b"%PDF-1": "a PDF",
    b"PAR1\x15": "a parquet file",
}
_MANY_MARKS = re.compile(rf"(?<![^\w\s])[^\w\s]{{{MARKS_AT_ONCE},}}")


class NotTextError(NmtError):
    """A file whose first bytes show that no `--encoding` would help."""

    kind = ""


MOSES_ESCAPE = re.compile(r"&(?:amp|lt|gt|apos|quot|#91|#93|#124);")


def display_name(path: Path | str) -> str:
    return "stdin" if str(path) == "-" else str(path)


def file_on_disk(path: Path) -> Path:
    """The path itself, or for a member such as `corpus.zip/train.en` its archive."""
    return next((parent for parent in path.parents if parent.suffix.lower() == ".zip" and parent.is_file()), path)


def _open_raw(path: Path | str, files: ExitStack) -> Any:
    from zipfile import ZipFile

    if str(path) == "-":  # Not sys.stdin itself: Python aborts at exit if a thread is still reading that.
        return files.enter_context(open(sys.stdin.fileno(), "rb", closefd=False))
    if (archive := file_on_disk(Path(path))) == Path(path):
        return files.enter_context(open(path, "rb"))
    member = Path(path).relative_to(archive).as_posix()
    return files.enter_context(files.enter_context(ZipFile(archive)).open(member))


def read_bytes(path: Path | str) -> Iterator[bytes]:
    """The content of a file, decompressed, in chunks as they arrive."""
    from xopen import xopen

    if str(path) == "-" and sys.stdin is None:
        raise NmtError("cannot read stdin: it is closed")
    try:
        with ExitStack() as files:
            stream: Any = files.enter_context(xopen(_open_raw(path, files), "rb", threads=0))
            while chunk := stream.read1(CHUNK_BYTES):
                yield chunk
    except MemoryError:
        raise
    except Exception as error:  # Each of the decompressors has errors of its own.
        cause = getattr(error, "strerror", None) or f"it is truncated or damaged ({error})"
        raise NmtError(f"cannot read {display_name(path)}: {cause}") from error


def uncompressed(path: Path) -> Path:
    """The name that tells a file's format."""
    return path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path


def format_of(path: Path) -> str:
    """The suffix that tells a file's format."""
    return uncompressed(path).suffix.lower()


def read_whole(path: Path | str, megabytes: int) -> bytes:
    """The content of a file, for a format that cannot be streamed."""
    content = bytearray()
    for chunk in read_bytes(path):
        content += chunk
        if len(content) > megabytes * 10**6:
            limit = f"the limit of {megabytes:,} MB for such a file"
            raise NmtError(f"{display_name(path)} holds more than {limit}. Unpack or split it.")
    return bytes(content)


def read_text(path: Path | str, encoding: str | None = None, errors: str = "strict") -> Iterator[str]:
    """The text of a file, in chunks as they arrive. A byte order mark wins over `encoding`."""
    name, chunks, head = display_name(path), read_bytes(path), b""
    for chunk in chunks:
        head += chunk
        if len(head) >= 4 or b"\n" in head:
            break
    if kind := next((kind for start, kind in _DOCUMENTS.items() if head.startswith(start)), None):
        refusal = NotTextError(f"{name} is {kind}, not text")
        refusal.kind = kind
        raise refusal
    shown = json.detect_encoding(head)
    if shown.endswith(("-le", "-be")) and not encoding and head[:4].count(0) > 1:  # It might pass for UTF-8.
        raise NmtError(f"{name}, line 1: not UTF-8. Try --encoding {shown}.")
    encoding = shown if shown in ("utf-8-sig", "utf-16", "utf-32") else encoding or "UTF-8"
    try:
        "a".encode(encoding)  # Unlike a look-up, this also refuses codecs that are not for text.
    except (LookupError, ValueError):
        raise UsageError(f"unknown encoding {encoding}. Some known ones: utf-8, utf-16, cp1252, latin-1.") from None
    decoder, line = codecs.getincrementaldecoder(encoding)(errors), 1
    try:
        for chunk in chain([head], chunks):
            text = decoder.decode(chunk)
            line += text.count("\n")
            yield text
        yield decoder.decode(b"", final=True)
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].decode(encoding, "replace").count("\n")
        raise NmtError(
            f"{name}, line {line}: not {encoding}. Name the file's encoding with --encoding, such as --encoding cp1252."
        ) from error


def read_lines(path: Path | str, encoding: str | None = None, errors: str = "strict") -> Iterator[str]:
    """The lines of a file, or of stdin for `-`, each as soon as it has arrived.

    Only LF ends a line, with any CRs before it. CR alone does so in a file that has no LF.
    A byte order mark that starts a line, as `cat` leaves it, is dropped.
    """
    pending, count, ends_by_cr = "", 0, False
    for text in read_text(path, encoding, errors):
        pending += text
        ends_by_cr = ends_by_cr or (not count and len(pending) > MAX_LINE_CHARACTERS and "\n" not in pending)
        *lines, pending = re.split("\r\n?|\n", pending) if ends_by_cr else pending.split("\n")
        if len(pending) > MAX_LINE_CHARACTERS or (lines and len(lines[0]) > MAX_LINE_CHARACTERS):
            raise NmtError(
                f"{display_name(path)}, line {count + 1}: longer than the limit of {MAX_LINE_CHARACTERS:,} characters"
            )
        count += len(lines)
        for line in lines:
            yield line.rstrip("\r").lstrip("\ufeff")
    if pending:
        for line in [pending.rstrip("\r")] if count else pending.removesuffix("\r").split("\r"):
            yield line.lstrip("\ufeff")


def read_parallel(
    paths: Mapping[str, Path | str], encoding: str | None = None, read: Callable[..., Iterator[str]] = read_lines
) -> list[list[str]]:
    """Whole files, by their labels in messages, that must have as many lines as each other."""
    sides = [list(read(path, encoding)) for path in paths.values()]
    if len({len(side) for side in sides}) > 1:
        names = [label if str(path) in label else f"{label} {display_name(path)}" for label, path in paths.items()]
        raise unequal_lengths(dict(zip(names, map(len, sides), strict=True)))
    return sides


def unequal_lengths(counts: Mapping[str, int]) -> NmtError:
    listed = ", ".join(f"{name} has {count:,}" for name, count in counts.items())
    return NmtError(f"unequal numbers of lines: {listed}. Line N of each must belong to the same sentence.")


def composed(text: str) -> str:
    """NFC. Sorting a run of combining marks takes quadratic time, so one longer than any script's is done in parts."""
    if len(text) < 10 * MARKS_AT_ONCE or text.isascii():
        return unicodedata.normalize("NFC", text)
    runs = _MANY_MARKS.finditer(text)
    cuts = [cut for run in runs for cut in range(run.start() + MARKS_AT_ONCE, run.end(), MARKS_AT_ONCE)]
    return "".join(unicodedata.normalize("NFC", text[start:end]) for start, end in pairwise([0, *cuts, len(text)]))


def normalize(line: str) -> str:
    """Composed accents and single plain spaces. Unlike NFKC, this changes no word's look."""
    line = composed(line)
    is_plainly_spaced = line.isprintable() and "  " not in line  # No other white space is printable.
    return line.strip(" ") if is_plainly_spaced else " ".join(line.split())


def printable(text: str) -> str:
    """Without control characters, which a terminal would obey, and without a file name's undecodable bytes."""
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", text)


def looks_tokenized(lines: Sequence[str], share: float) -> bool:
    """Whether more than this share of the lines end in a detached full stop."""
    return sum(line.rstrip().endswith(" .") for line in lines) > share * len(lines)

"""Zip archives, such as OPUS's. They are read in place, and a member has a path such as `corpus.zip/train.en`."""

from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from nmt.corpora.formats.reader import shortened
from nmt.support.errors import NmtError

MAX_RATIO = 100
"""Text packs to a third or a tenth."""
FREE_MEGABYTES = 20


def open_archive(path: Path, content: IO[bytes] | None = None) -> ZipFile:
    """Opens an archive whose members are stored or deflated. Those never unpack to more than their stated size."""
    try:
        archive = ZipFile(content or path)
    except (BadZipFile, ValueError, NotImplementedError) as error:
        raise NmtError(f"{path} is truncated, damaged or not what its name says: {shortened(str(error))}") from error
    for member in archive.infolist():
        if member.flag_bits & 1 or member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            archive.close()
            raise NmtError(f"{path} is encrypted, or packed by another method than deflate. Unpack it first.")
    return archive


def members(path: Path) -> list[Path]:
    """Returns the paths of the visible files in an archive, unless it unpacks to more than the limit."""
    with open_archive(path) as archive:
        files = [member for member in archive.infolist() if not member.is_dir()]
    size = sum(member.file_size for member in files)
    if size > max(FREE_MEGABYTES * 10**6, MAX_RATIO * path.stat().st_size):
        limit = f"the limit of {MAX_RATIO} times its size, or {FREE_MEGABYTES} MB"
        raise NmtError(f"{path} unpacks to {size / 10**6:,.0f} MB, past {limit}. If it is a corpus, unpack it first.")
    names = [PurePosixPath(member.filename) for member in files]
    is_hidden = [name.is_absolute() or any(part.startswith((".", "__MACOSX")) for part in name.parts) for name in names]
    return [path / name for name, hidden in zip(names, is_hidden, strict=True) if not hidden]

"""A checkpoint's checksum, and its record of its settings. They reveal a damaged file or a mixed-up folder."""

import zlib
from pathlib import Path
from typing import Any

from nmt.runs import migrate
from nmt.settings.keys import keys_with
from nmt.settings.layers import as_layer, values_of
from nmt.settings.schema import Config
from nmt.support.errors import NmtError
from nmt.support.languages import base_language, split_langs

CHECKSUM_PLACEHOLDER = "crc32:--------"  # It stands in the header while the checksum is computed.
BLOCK_BYTES = 1 << 20


def fill_checksum(content: bytearray) -> None:
    """Replaces the placeholder in a checkpoint's bytes with their checksum."""
    start = content.index(CHECKSUM_PLACEHOLDER.encode())
    content[start : start + len(CHECKSUM_PLACEHOLDER)] = _as_text(zlib.crc32(content)).encode()


def verify_checksum(path: Path, metadata: dict[str, Any]) -> None:
    """Refuses a file whose bytes, the header included, do not match its checksum."""
    if not migrate.has_checksum(metadata):
        return
    recorded = str(metadata.get("checksum"))
    with path.open("rb") as file:
        first_block = file.read(BLOCK_BYTES)
        crc = zlib.crc32(first_block.replace(recorded.encode(errors="replace"), CHECKSUM_PLACEHOLDER.encode(), 1))
        while block := file.read(BLOCK_BYTES):
            crc = zlib.crc32(block, crc)
    if _as_text(crc) != recorded:
        raise NmtError(f"{path} is damaged, or was changed: it does not match its checksum. Restore it from a copy.")


def _as_text(crc: int) -> str:
    return f"crc32:{crc:08x}"


def training_record(config: Config, vocabulary_digest: str, *further_keys: str) -> dict[str, Any]:
    """Returns what a checkpoint records of the vocabulary and settings that its weights were trained with."""
    settings = values_of(config, (*keys_with(defines_weights=True), *further_keys))
    return {"vocabulary": vocabulary_digest, "settings": settings}


def changes_since(recorded: dict[str, Any], config: Config) -> str:
    """Describes how `config` differs from the recorded settings. A setting that the record lacks had its default."""
    defaults = values_of(Config(), keys_with(defines_weights=True))
    then, now = defaults | migrate.upgraded_trained_settings(recorded, config), as_layer(config)
    changed = [key for key in then if key in now and not _means_the_same(key, then[key], now[key])]
    return "; ".join(f"{key} was {then[key]}, not {now[key]}" for key in changed)


def _means_the_same(key: str, then: Any, now: Any) -> bool:
    """Tells whether two values of a setting are equal, or are two ways to name the same languages."""
    if then == now:  # This is the usual case, and it avoids loading the tables of languages.
        return True
    return key == "data.langs" and bool(then and now) and _languages(then) == _languages(now)


def _languages(langs: str) -> list[str]:
    return list(map(base_language, split_langs(langs)))

"""What a file of tensors records about itself, so that damage or a mixed-up folder shows. Needs no torch."""

import zlib
from pathlib import Path
from typing import Any

from nmt.runs import migrate
from nmt.settings.keys import keys_with
from nmt.settings.layers import as_layer
from nmt.settings.schema import Config
from nmt.support.errors import NmtError
from nmt.support.languages import base_language, split_langs

BLANK = "crc32:--------"  # Stands in the header while the file is summed.
BLOCK_BYTES = 1 << 20


def fill_checksum(content: bytearray) -> None:
    start = content.index(BLANK.encode())
    content[start : start + len(BLANK)] = _spelled(zlib.crc32(content)).encode()


def verify_checksum(path: Path, facts: dict[str, Any]) -> None:
    """Refuses a file whose bytes, the header included, do not match its checksum."""
    if not migrate.has_checksum(facts):
        return
    recorded = str(facts.get("checksum"))
    with path.open("rb") as file:
        crc = zlib.crc32(file.read(BLOCK_BYTES).replace(recorded.encode(errors="replace"), BLANK.encode(), 1))
        while block := file.read(BLOCK_BYTES):
            crc = zlib.crc32(block, crc)
    if _spelled(crc) != recorded:
        raise NmtError(f"{path} is damaged, or was changed: it does not match its checksum. Restore it from a copy.")


def _spelled(crc: int) -> str:
    return f"crc32:{crc:08x}"


def training_record(config: Config, vocabulary_digest: str, *further_keys: str) -> dict[str, Any]:
    """Returns what a checkpoint records of the vocabulary and settings that its weights were trained with."""
    settings = {key: as_layer(config)[key] for key in (*keys_with(defines_weights=True), *further_keys)}
    return {"vocabulary": vocabulary_digest, "settings": settings}


def changes_since(recorded: dict[str, Any], config: Config) -> str:
    """Says in words how `config` differs from the recorded settings. A setting that they lack had its default."""
    defaults = {key: as_layer(Config())[key] for key in keys_with(defines_weights=True)}
    then, now = defaults | migrate.upgraded_trained_settings(recorded, config), as_layer(config)
    changed = [key for key in then if key in now and not _means_the_same(key, then[key], now[key])]
    return "; ".join(f"{key} was {then[key]}, not {now[key]}" for key in changed)


def _means_the_same(key: str, then: Any, now: Any) -> bool:
    if then == now:  # As nearly always, which spares loading the tables of languages.
        return True
    return key == "data.langs" and bool(then and now) and _languages(then) == _languages(now)


def _languages(langs: str) -> list[str]:
    return list(map(base_language, split_langs(langs)))

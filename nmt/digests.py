"""Hashes that tell whether something is still the same."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def value_digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:24]


@cache
def code_digest(*patterns: str) -> str:
    """Of these files in the package. Whoever changes a cell must not be shown the old one's results."""
    package = Path(__file__).parent
    return value_digest([file_digest(path) for pattern in patterns for path in sorted(package.glob(pattern))])

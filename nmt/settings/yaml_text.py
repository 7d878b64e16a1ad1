"""Parses YAML without guessing types: each value stays text until its setting reads it."""

from pathlib import Path
from typing import Any

import yaml

from nmt.support.errors import NmtError
from nmt.support.text import read_lines

MAX_NESTING = 20
MAX_CONFIG_CHARACTERS = 1_000_000


class _TextLoader(yaml.SafeLoader):
    """Leaves every scalar but null as text. Plain YAML would read the language `no` as false."""

    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise yaml.YAMLError(f"nested more than {MAX_NESTING} deep")
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value if isinstance(key, yaml.ScalarNode)]
        if len(set(keys)) < len(keys):
            raise yaml.YAMLError(f"{max(set(keys), key=keys.count)} is given twice")
        return super().construct_mapping(node, deep)


_TextLoader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(":null")]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}


def parse_yaml(text: str, origin: str) -> Any:
    if len(text) > MAX_CONFIG_CHARACTERS:
        raise NmtError(f"{origin} is too large to be a config: the limit is {MAX_CONFIG_CHARACTERS:,} characters")
    try:
        return yaml.load(text, _TextLoader)
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, TypeError) as error:  # Tags raise all of these.
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        raise NmtError(f"{origin}{where}: not valid YAML: {getattr(error, 'problem', None) or error}") from error


def read_yaml(path: Path) -> Any:
    return parse_yaml("\n".join(read_lines(path)), str(path))

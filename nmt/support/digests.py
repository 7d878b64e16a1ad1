"""Hashes that tell whether a file, a value or nmt's own code has changed."""

import ast
import hashlib
import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parents[1]
PRESENTING_PACKAGES = ("cli", "display")  # They show results, and never change one.
READING_PACKAGES = ("corpora",)  # A cached result's key holds its input, so how that was read does not matter.


def file_digest(path: Path) -> str:
    """Returns the SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def value_digest(value: Any) -> str:
    """Returns a short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:24]


@cache
def code_digest() -> str:
    """Returns a hash of nmt's source text, which names this version of the code. It takes milliseconds."""
    return value_digest([file_digest(path) for path in _source_files(PRESENTING_PACKAGES).values()])


@cache
def dependency_digest(*roots: str) -> str:
    """Returns a hash of the modules or packages `roots`, and of every module of nmt that they import in turn.

    Comments, docstrings and layout do not count. So a result that is cached under this hash stays valid until code
    that could have computed it changes. Parsing that code takes a few tenths of a second.
    """
    files = _source_files(PRESENTING_PACKAGES + READING_PACKAGES)
    waiting = {name for name in files for root in roots if name == root or name.startswith(f"{root}.")}
    syntax: dict[str, str] = {}
    while waiting:
        name = waiting.pop()
        tree = ast.parse(files[name].read_bytes())
        _remove_inert_statements(tree)
        syntax[name] = ast.dump(tree)
        waiting |= (set(_imported_names(tree)) & files.keys()) - syntax.keys()
    return value_digest(sorted(syntax.items()))


def _source_files(left_out: tuple[str, ...]) -> dict[str, Path]:
    """Returns the file of each module outside the packages `left_out`, by the module's name."""
    files = {}
    for path in sorted(PACKAGE.rglob("*.py")):
        parts = path.relative_to(PACKAGE).with_suffix("").parts
        if parts[0] not in left_out:
            files[".".join(["nmt", *parts]).removesuffix(".__init__")] = path
    return files


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Yields what `ast.walk` does, without the expressions. They are most of a tree, and hold no statement."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _statements(child)


def _remove_inert_statements(tree: ast.Module) -> None:
    """Removes what does nothing when the code runs: docstrings, and blocks under `if TYPE_CHECKING`."""

    def is_inert(statement: ast.stmt) -> bool:
        match statement:
            case ast.Expr(ast.Constant()) | ast.If(test=ast.Name("TYPE_CHECKING"), orelse=[]):
                return True
        return False

    for node in _statements(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            node.body = [statement for statement in node.body if not is_inert(statement)]


def _imported_names(tree: ast.Module) -> Iterator[str]:
    """Yields every name that may be an imported module, also of imports inside functions."""
    for node in _statements(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)

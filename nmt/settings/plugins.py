"""Loads plug-ins, which register a user's own attention, score or cell, and records which of them a run uses."""

import hashlib
import inspect
import sys
import traceback
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any
from uuid import uuid4

from nmt.settings.kinds import BUILT_IN, REGISTRIES, AttentionKind, find_kind
from nmt.settings.schema import Config, ModelSettings, PluginRecord
from nmt.support.console import warn
from nmt.support.digests import file_digest, value_digest
from nmt.support.errors import NmtError

MODULE_PREFIX = "nmt_plugin_"
LIBRARIES = ("nmt", "torch", "builtins")

_digests: dict[Path, str] = {}  # The digest of each plug-in file, at the time it was loaded.
_import_digests: dict[str, str] = {}  # By plug-in file, the digest of the modules that it imported from its folder.
_files: dict[tuple[str, Any], Path] = {}  # The file that registered each (name, kind).
_warn_once = cache(warn)


def load_plugin(path: str | Path) -> None:
    """Runs a Python file that registers attention types, score functions or cells, as `--plugin` does."""
    file = Path(path).resolve()
    if not file.is_file():
        raise NmtError(f"cannot load the plug-in {path}: there is no such file")
    _run_plugin(file, file.read_bytes())


def _run_plugin(file: Path, source: bytes) -> None:
    """Executes the source as a module, records what it registered, and has worker processes execute it too."""
    digest = hashlib.sha256(source).hexdigest()
    before = _named_kinds()
    module = ModuleType(MODULE_PREFIX + digest[:12])
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    if str(file.parent) not in sys.path:
        # The plug-in may import modules beside it. Its folder comes last, so that `coverage.py` hides no library.
        sys.path.append(str(file.parent))
    try:
        exec(compile(source, file, "exec"), vars(module))
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        where = f", line {lines[-1]}" if lines else ""
        raise NmtError(f"cannot load the plug-in {file}{where}: {type(error).__name__}: {error}") from error
    _files.update(dict.fromkeys(_named_kinds() - before, file))
    _digests[file] = digest
    _import_digests[str(file)] = value_digest(list(map(file_digest, _imported_from(file.parent))))
    from nmt.support.processes import WORKER_SETUP  # Imported late, since it would slow every command's start.

    # Workers get the source as it is now, so that an edit during a study does not reach its later runs.
    WORKER_SETUP.append(partial(_run_plugin, file, source))


def _imported_from(folder: Path) -> list[Path]:
    """Returns the files of the modules and packages that have been imported from this folder, other than libraries."""
    files = []
    for name, module in list(sys.modules.items()):
        package, file = name.partition(".")[0], inspect.getattr_static(module, "__file__", None)
        if package not in LIBRARIES and isinstance(file, str):
            path = Path(file)
            if (path == folder / f"{package}.py" or path.is_relative_to(folder / package)) and path.is_file():
                files.append(path)
    return sorted(files)


def _named_kinds() -> set[tuple[str, Any]]:
    return {entry for registry in REGISTRIES.values() for entry in registry.data.items()}


def uses_plugins(model: ModelSettings) -> bool:
    """Tells whether a user's code may be at work. Any loaded file counts, since it may have changed anything."""
    return bool(_digests or plugin_records(model))


def plugin_records(model: ModelSettings) -> list[PluginRecord]:
    """Returns a record for each part of the model that a user has registered."""
    return [_record(setting, name) for setting, name in model.kinds.items() if not _is_built_in(setting, name)]


def _record(setting: str, name: str) -> PluginRecord:
    kind = find_kind(setting, name)
    file = _files.get((name, kind))
    parts = kind if isinstance(kind, AttentionKind) else [kind]
    sources = [_source_digest(part, from_plugin=bool(file)) for part in parts if isinstance(part, type)]
    digest = value_digest([file and _digests[file], sources])
    return PluginRecord(setting=setting, name=name, file=str(file) if file else None, digest=digest)


def _is_built_in(setting: str, name: str) -> bool:
    """Tells whether this name still leads to nmt's own class, and not to one that a user has put in its place."""
    return name in BUILT_IN[setting] and REGISTRIES[setting].data.get(name) is BUILT_IN[setting][name]


def plugin_digest(model: ModelSettings) -> str:
    """Returns a digest that changes with the user's code, for use in cache keys."""
    return value_digest([[record.digest, _import_digests.get(record.file or "")] for record in plugin_records(model)])


@cache
def _source_digest(kind: type, from_plugin: bool) -> str:
    """Returns a digest of the files that define a class and its user-written bases.

    A class from a notebook or a function has no file that defines it, so it gets a random digest.
    """
    bases = [base for base in kind.__mro__ if base.__module__.partition(".")[0] not in LIBRARIES]
    importable = all(getattr(sys.modules.get(base.__module__), base.__qualname__, None) is base for base in bases)
    if from_plugin or importable:
        with suppress(OSError, TypeError):
            return value_digest([kind.__qualname__, list(map(_module_digest, bases))])
    return uuid4().hex


def _module_digest(kind: type) -> str:
    """Returns a digest of the class's module. A plug-in's module has that digest in its name."""
    return kind.__module__ if kind.__module__.startswith(MODULE_PREFIX) else file_digest(Path(inspect.getfile(kind)))


def require_plugins(config: Config, origin: object) -> None:
    """Refuses settings that need a plug-in that is not loaded, and warns if a plug-in has changed since training.

    It loads nothing itself, because opening a run from elsewhere must never execute code.
    """
    needed = [record for record in config.plugins if config.model.kinds.get(record.setting) == record.name]
    for record in needed:
        if record.name not in REGISTRIES[record.setting] or _is_built_in(record.setting, record.name):
            file = record.file or "FILE, with a file that registers it"
            raise NmtError(f"{origin} uses the {record.setting} {record.name}, of a plug-in. Give --plugin {file}")
    loaded = {record.setting: record for record in plugin_records(config.model)}
    for record in needed:
        now = loaded[record.setting]
        if record.file and now.file and now.digest != record.digest:
            _warn_once(f"{now.file} has changed since {origin} was trained with it")

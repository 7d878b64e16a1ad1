"""From a run folder to an export's."""

import json
import shutil
from pathlib import Path
from typing import Any

import torch

from nmt.exporting.card import model_card
from nmt.exporting.earlier import OWN_DIGEST, check_replaceable, copy_added_files
from nmt.exporting.graphs import graphs
from nmt.exporting.privacy import check_vocabulary
from nmt.exporting.shortlist import Shortlist
from nmt.exporting.swap import replacing_folder
from nmt.model.build import load_model
from nmt.model.encoder_decoder import EncoderDecoder
from nmt.runs.export import Export
from nmt.runs.folder import Run
from nmt.runs.lineage import learned_from, public_name, text_names
from nmt.settings.keys import keys_with
from nmt.settings.layers import as_layer, build_config, dump_config
from nmt.settings.plugins import uses_plugins
from nmt.settings.schema import FORMAT, Config
from nmt.support.console import note
from nmt.support.digests import file_digest, value_digest
from nmt.support.errors import NmtError, first_line

LARGEST_WEIGHTS = 2_000_000_000  # Bytes. An ONNX file holds no more.
PRIVATE_SETTINGS = ("data.columns", *keys_with(is_path=True))


def export(
    run: Run,
    folder: Path,
    int8: bool,
    shortlist: bool = False,
    with_test_set: bool = False,
    overwrite: bool = False,
    with_rare_text: bool = False,
) -> Export:
    """Writes the run as an export, which replaces an earlier one in `folder` as a whole. A shortlist needs `int8`."""
    _check(run, int8, with_test_set)
    if not with_rare_text:
        check_vocabulary(run)
    with replacing_folder(folder) as new:
        check_replaceable(folder, overwrite)
        made = Export(new)
        encoder, decoder = _graphs_of(run, int8, Shortlist.of(run) if shortlist else None)
        made.encoder_file.write_bytes(encoder)
        made.weights_file.write_bytes(decoder)
        made.config_file.write_bytes(dump_config(_public_config(run)).encode())
        for path in (run.vocabulary_file, *(run.test_files if with_test_set else ())):
            shutil.copyfile(path, new / path.name)

        metadata = {name: value for name, value in run.metadata.items() if name != "checksum"}
        metadata |= {"format": FORMAT, "int8": int8, "shortlist": shortlist, "learned_from": learned_from(run)}
        metadata["has_attention"] = run.has_attention
        _write_metadata(made, metadata)  # The card's test score comes from loading the export, which needs these.
        made.card_file.write_bytes(model_card(run, made).encode())
        _write_metadata(made, metadata)
        copy_added_files(folder, new, overwrite)
    return Export(folder)


def _check(run: Run, int8: bool, with_test_set: bool) -> None:
    run.require_plugins()
    if run.weights_file.stat().st_size > LARGEST_WEIGHTS * (4 if int8 else 1):
        raise NmtError(f"{run.path} is past the limit of 2 GB for an ONNX graph" + ("" if int8 else ". Try --int8."))
    if with_test_set and not all(path.is_file() for path in run.test_files):
        raise NmtError(f"{run.path} has no test set. Leave out --with-test-set.")
    run.verify_model()


def _graphs_of(run: Run, int8: bool, shortlist: Shortlist | None) -> tuple[bytes, bytes]:
    model, _ = load_model(run, torch.device("cpu"))
    assert isinstance(model, EncoderDecoder)
    note("Tracing the model, which takes some seconds.")
    try:
        return graphs(model, int8, shortlist)
    except Exception as error:  # The tracer's errors have no common class, and a plug-in may raise any.
        if not uses_plugins(model.settings):
            raise
        raise NmtError(
            f"cannot trace the plug-in of {run.path}. The usual causes are len(tensor), and an `if` on a size or a "
            f"value: see 'Plug-ins' in docs/exporting.md. The cause here: {first_line(error.__cause__ or error)}"
        ) from error


def _write_metadata(made: Export, metadata: dict[str, Any]) -> None:
    """Writes `export.json`, with a digest of every other file in the folder, and one of its own content."""
    digests = {path.name: file_digest(path) for path in sorted(made.path.iterdir()) if path != made.metadata_file}
    content = metadata | {"digests": digests}
    made.metadata_file.write_bytes(json.dumps(content | {OWN_DIGEST: value_digest(content)}, indent=1).encode())


def _public_config(run: Run) -> Config:
    """Returns the run's settings without its owner's paths, and without the headers of the owner's tables."""
    names = list(map(public_name, run.config.data.sources)) or text_names(run.config.data.texts)
    plugins = [record.model_copy(update={"file": None}) for record in run.config.plugins]
    public = {"data.sources": names, "plugins": plugins} | dict.fromkeys(PRIVATE_SETTINGS)
    return build_config(as_layer(run.config) | public)

"""From a run folder to an export's."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from nmt.exporting import recurrent, transformer
from nmt.exporting.card import model_card
from nmt.exporting.earlier import check_replaceable, copy_added_files
from nmt.exporting.layers import Layers
from nmt.exporting.shortlist import Shortlist
from nmt.exporting.swap import replacing_folder
from nmt.runs.export import Export
from nmt.runs.folder import Run
from nmt.runs.lineage import learned_from, public_name
from nmt.settings.keys import keys_with
from nmt.settings.layers import as_layer, build_config, dump_config
from nmt.settings.plugins import uses_plugins
from nmt.settings.schema import FORMAT, Config, ModelSettings
from nmt.support.digests import file_digest
from nmt.support.errors import NmtError

LARGEST_WEIGHTS = 2_000_000_000  # Bytes. An ONNX file holds no more.
PRIVATE_SETTINGS = ("data.columns", *keys_with(is_path=True))


def graphs(
    settings: ModelSettings, weights: Mapping[str, np.ndarray], int8: bool, shortlist: Shortlist | None = None
) -> tuple[bytes, bytes]:
    """The encoder, and one step of the decoder."""
    kind = transformer if settings.attention == "transformer" else recurrent
    first, second = Layers(settings, weights, int8), Layers(settings, weights, int8)
    encoded, stepped = kind.encoder(first), kind.decoder(second)
    features = stepped.pop("features")
    stepped["log_probs"] = second.predict(features)
    if shortlist:
        encoded |= shortlist.choose(first)
        stepped["listed_log_probs"] = shortlist.predict(second, features)
    return first.model("encoder", encoded), second.model("decoder", stepped)


def export(
    run: Run, folder: Path, int8: bool, shortlist: bool = False, with_test_set: bool = False, overwrite: bool = False
) -> Export:
    """Writes the run as an export, which replaces an earlier one in `folder` as a whole. A shortlist needs `int8`."""
    _check(run, int8, with_test_set)
    with replacing_folder(folder) as new:
        check_replaceable(folder, overwrite)
        made = Export(new)
        listed = Shortlist.of(run) if shortlist else None
        encoder, decoder = graphs(run.config.model, load_file(run.weights_file), int8, listed)
        made.encoder_file.write_bytes(encoder)
        made.weights_file.write_bytes(decoder)
        made.config_file.write_bytes(dump_config(_public_config(run)).encode())
        for path in (run.vocabulary_file, *(run.test_files if with_test_set else ())):
            shutil.copyfile(path, new / path.name)

        facts = {name: value for name, value in run.facts.items() if name != "checksum"}
        facts |= {"format": FORMAT, "int8": int8, "shortlist": shortlist, "learned_from": learned_from(run)}
        _write_facts(made, facts)  # The card's test score comes from loading the export, which needs these.
        made.card_file.write_bytes(model_card(run, made).encode())
        _write_facts(made, facts)
        copy_added_files(folder, new, overwrite)
    return Export(folder)


def _check(run: Run, int8: bool, with_test_set: bool) -> None:
    if uses_plugins(run.config.model):
        raise NmtError(f"{run.path} uses a plug-in, and only the built-in kinds can be exported")
    if run.weights_file.stat().st_size > LARGEST_WEIGHTS * (4 if int8 else 1):
        raise NmtError(f"{run.path} is past the limit of 2 GB for an ONNX graph" + ("" if int8 else ". Try --int8."))
    if with_test_set and not all(path.is_file() for path in run.test_files):
        raise NmtError(f"{run.path} has no test set. Leave out --with-test-set.")
    run.verify_model()


def _write_facts(made: Export, facts: dict[str, Any]) -> None:
    """Writes `export.json`, with a digest of every other file in the folder."""
    digests = {path.name: file_digest(path) for path in sorted(made.path.iterdir()) if path != made.facts_file}
    made.facts_file.write_bytes(json.dumps(facts | {"digests": digests}, indent=1).encode())


def _public_config(run: Run) -> Config:
    """Returns the run's settings without its owner's paths, and without the headers of the owner's tables."""
    names = [public_name(source) for source in run.config.data.sources]
    return build_config(as_layer(run.config) | {"data.sources": names} | dict.fromkeys(PRIVATE_SETTINGS))

"""From a run folder to an export's."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from nmt.exporting import recurrent, transformer
from nmt.exporting.card import model_card
from nmt.exporting.layers import Layers
from nmt.exporting.shortlist import Shortlist
from nmt.runs.export import Export
from nmt.runs.folder import Run
from nmt.settings.layers import as_layer, build_config, dump_config
from nmt.settings.plugins import uses_plugins
from nmt.settings.schema import FORMAT, ModelSettings
from nmt.support.digests import file_digest
from nmt.support.errors import NmtError
from nmt.support.files import check_writable, is_partial, write_atomic

LARGEST_WEIGHTS = 2_000_000_000  # Bytes. An ONNX file holds no more.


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


def export(run: Run, folder: Path, int8: bool, shortlist: bool = False) -> Export:
    """An earlier export in `folder` is replaced. A `shortlist` needs `int8`."""
    _check(run, made := Export(folder), int8)
    listed = Shortlist.of(run) if shortlist else None
    encoder, decoder = graphs(run.config.model, load_file(run.weights_file), int8, listed)
    files = {
        made.encoder_file: encoder,
        made.weights_file: decoder,
        made.vocabulary_file: run.vocabulary_file.read_bytes(),
    }
    write_atomic(made.facts_file, "{}")  # Should this be cut short, the folder is still known for an export's.
    for path, content in files.items():
        write_atomic(path, content)
    write_atomic(made.config_file, dump_config(build_config(as_layer(run.config) | _without_paths(run))))
    for test in filter(Path.is_file, run.test_files):
        write_atomic(folder / test.name, test.read_bytes())
    facts = {name: value for name, value in run.facts.items() if name != "checksum"}
    facts |= {"format": FORMAT, "int8": int8, "shortlist": shortlist}
    facts["digests"] = {path.name: file_digest(path) for path in files}
    write_atomic(made.facts_file, json.dumps(facts, indent=1))
    write_atomic(made.card_file, model_card(run, made))
    return made


def _check(run: Run, made: Export, int8: bool) -> None:
    if uses_plugins(run.config.model):
        raise NmtError(f"{run.path} uses a plug-in, and only the built-in kinds can be exported")
    if run.weights_file.stat().st_size > LARGEST_WEIGHTS * (4 if int8 else 1):
        raise NmtError(f"{run.path} is past the limit of 2 GB for an ONNX graph" + ("" if int8 else ". Try --int8."))
    check_writable(made.facts_file)
    others = [path for path in made.path.glob("*") if not is_partial(path)]
    if others and not made.facts_file.exists():
        raise NmtError(f"{made.path} holds other files, such as {others[0].name}. Name a new folder.")
    run.verify_model()


def _without_paths(run: Run) -> dict[str, object]:
    """An export is for others, who should not learn where its owner keeps files."""
    names = [Path(source).name if Path(source).is_absolute() else source for source in run.config.data.sources]
    return {"data.sources": names} | dict.fromkeys(
        ["data.vocabulary", "data.monolingual", "data.reverse", "training.init"]
    )

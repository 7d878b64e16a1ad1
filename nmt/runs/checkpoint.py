"""Saves and loads checkpoints: safetensors files with JSON metadata in the header. Nothing is pickled."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from nmt.runs import migrate
from nmt.runs.checksums import CHECKSUM_PLACEHOLDER, fill_checksum
from nmt.runs.folder import read_metadata
from nmt.settings.schema import FORMAT
from nmt.support.errors import NmtError
from nmt.support.files import write_atomic


def save_tensors(path: Path, tensors: Mapping[str, Tensor], metadata: Mapping[str, Any]) -> None:
    on_host = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    header = {"format": FORMAT, "checksum": CHECKSUM_PLACEHOLDER}
    header |= {key: value for key, value in metadata.items() if key != "checksum"}
    content = bytearray(safetensors.torch.save(on_host, {"nmt": json.dumps(header)}))
    fill_checksum(content)
    write_atomic(path, content)


def load_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Returns a checkpoint's tensors and its metadata.

    The tensors are copies. A memory map of the file would, on Windows, keep a training run from replacing it.
    """
    metadata = read_metadata(path)
    return {name: tensor.clone() for name, tensor in safetensors.torch.load_file(path).items()}, metadata


def weights_of(model: nn.Module) -> dict[str, Tensor]:
    """Returns the parameters and the persistent buffers by name. A tied matrix is listed once."""
    return dict(model.named_parameters()) | buffers_of(model)


def buffers_of(model: nn.Module) -> dict[str, Tensor]:
    """Returns the persistent buffers by name."""
    persistent = model.state_dict().keys()
    return {name: buffer for name, buffer in model.named_buffers() if name in persistent}


def load_weights(model: nn.Module, tensors: Mapping[str, Tensor], origin: Path) -> None:
    """Copies saved tensors into the model. `origin` is their file, for messages."""
    copy_tensors(weights_of(model), migrate.upgraded_weights(tensors, buffers_of(model)), origin)


@torch.no_grad()
def copy_tensors(into: Mapping[str, Tensor], tensors: Mapping[str, Tensor], origin: Path) -> None:
    """Copies saved tensors in place, and refuses them unless all names and shapes match."""
    for name in sorted(into.keys() | tensors.keys()):
        if name not in into or name not in tensors or into[name].shape != tensors[name].shape:
            raise NmtError(f"{origin} does not fit the run's model settings or vocabulary: {name} differs")
        into[name].copy_(tensors[name])

"""Tensors on disk, as safetensors with JSON facts in the header. Nothing is pickled."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from nmt.runs import migrate
from nmt.runs.checksums import BLANK, fill_checksum
from nmt.runs.folder import read_facts
from nmt.settings.schema import FORMAT
from nmt.support.errors import NmtError
from nmt.support.files import write_atomic


def save_tensors(path: Path, tensors: Mapping[str, Tensor], facts: Mapping[str, Any]) -> None:
    on_host = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    header = {"format": FORMAT, "checksum": BLANK} | {key: facts[key] for key in facts if key != "checksum"}
    content = bytearray(safetensors.torch.save(on_host, {"nmt": json.dumps(header)}))
    fill_checksum(content)
    write_atomic(path, content)


def load_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """They are copies, not a map of the file: on Windows, that would keep a live run from saving."""
    facts = read_facts(path)
    return {name: tensor.clone() for name, tensor in safetensors.torch.load_file(path).items()}, facts


def weights_of(model: nn.Module) -> dict[str, Tensor]:
    """Parameters and buffers by name, with tied matrices once."""
    return dict(model.named_parameters()) | buffers_of(model)


def buffers_of(model: nn.Module) -> dict[str, Tensor]:
    persistent = model.state_dict().keys()
    return {name: buffer for name, buffer in model.named_buffers() if name in persistent}


def load_weights(model: nn.Module, tensors: Mapping[str, Tensor], origin: Path) -> None:
    """Copies saved tensors into the model. `origin` is their file, for messages."""
    copy_tensors(weights_of(model), migrate.upgraded_weights(tensors, buffers_of(model)), origin)


@torch.no_grad()
def copy_tensors(into: Mapping[str, Tensor], tensors: Mapping[str, Tensor], origin: Path) -> None:
    for name in sorted(into.keys() | tensors.keys()):
        if name not in into or name not in tensors or into[name].shape != tensors[name].shape:
            raise NmtError(f"{origin} does not fit the run's model settings or vocabulary: {name} differs")
        into[name].copy_(tensors[name])

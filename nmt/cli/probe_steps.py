"""The steps that all probes share: check the picture's path, choose the device, and show what was found."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from nmt.cli.outputs import check_outputs
from nmt.support.console import note
from nmt.support.files import JSON_FORMAT

if TYPE_CHECKING:
    import torch

    from nmt.probes.sweep import Measurement

Plot = Annotated[Path | None, Option(metavar="FILE", help="The picture: .png, .svg or .pdf. [default: probe-NAME.png]")]


def plot_path(name: str, plot: Path | None, inputs: Sequence[str | None] = ()) -> Path:
    """Returns the path for the probe's picture. It is checked now, so that a bad one fails before the work is done."""
    from nmt.display.pictures import check_picture_path

    plot = plot or Path(f"probe-{name}.png")
    check_picture_path(plot)
    check_outputs([plot], inputs)
    return plot


def print_and_plot(found: "Measurement", plot: Path, as_json: bool) -> None:
    from nmt.display.pictures import picture_style, save_picture
    from nmt.display.tables import as_text
    from nmt.probes.pictures import FIGURES
    from nmt.probes.tables import tables_of

    record = {"format": JSON_FORMAT, **found._asdict()}
    text = json.dumps(record, ensure_ascii=False) if as_json else "\n\n".join(map(as_text, tables_of(found)))
    print(text, flush=True)
    with picture_style():
        save_picture(FIGURES[found.probe](found.results), plot)
    note(f"Wrote {plot}")


def set_up_device(device: str, threads: int | None) -> "torch.device":
    from nmt.support.hardware import find_device, use_threads

    use_threads(threads)
    return find_device(device)

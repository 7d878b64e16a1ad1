"""The style that all pictures share, and how they are saved."""

import io
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from matplotlib import font_manager, style
from matplotlib.figure import Figure

from nmt.support.console import warn
from nmt.support.errors import UsageError
from nmt.support.files import write_atomic

# Okabe and Ito's colours, which colour-blind readers can tell apart. The markers do the same in grey print.
COLORS = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333")
MARKERS = "os^DvPX<>p"
DOTS_PER_INCH, LEGIBLE_DOTS_PER_INCH = 200, 60
MOST_PIXELS, LONGEST_SIDE = 9_000_000, 30_000  # A larger picture gets fewer dots an inch.
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# Each format, and the metadata to leave out so that the same picture gives the same bytes.
_FORMATS: dict[str, dict[str, None]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_FALLBACK_FONTS = ("Noto Sans CJK JP", "Noto Sans", "Arial Unicode MS", "Microsoft YaHei")
_STYLE: dict[str, Any] = {
    "text.parse_math": False,  # `$x$` in a user's text is no formula.
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "0.9",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "svg.fonttype": "none",
    "svg.hashsalt": "nmt",
}


@contextmanager
def picture_style() -> Iterator[None]:
    """Applies nmt's style in place of the user's matplotlib settings. Draw and save a picture inside this block."""
    installed = set(font_manager.get_font_names())
    fonts = ["sans-serif", *(name for name in _FALLBACK_FONTS if name in installed)]
    with style.context(["default", _STYLE | {"font.family": fonts}]), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    if any("missing from" in str(warning.message) for warning in caught):
        warn("no installed font has all characters of the picture. An .svg uses the fonts of the program showing it.")


def line_style(index: int) -> dict[str, Any]:
    """Returns the colour and the marker for the line with this index."""
    return {"color": COLORS[index % len(COLORS)], "marker": MARKERS[index % len(MARKERS)], "markersize": 4.5}


def check_picture_path(path: Path) -> None:
    if path.suffix[1:].lower() not in _FORMATS:
        raise UsageError(f"{path}: a picture's name must end in .png, .svg or .pdf")


def save_picture(figure: Figure, path: Path) -> None:
    """Saves the figure as PNG, SVG or PDF, by the file's extension."""
    check_picture_path(path)
    write_atomic(path, picture_bytes(figure, path.suffix[1:].lower()))


def picture_bytes(figure: Figure, format: str) -> bytes:
    """Renders the figure in memory, since matplotlib's PDF writer crashes if a write to a file fails."""
    width, height = figure.get_size_inches()
    dpi = min(DOTS_PER_INCH, math.sqrt(MOST_PIXELS / (width * height)), LONGEST_SIDE / max(width, height))
    if format == "png" and dpi < LEGIBLE_DOTS_PER_INCH:
        warn(
            "this picture is so large that as a .png its text is too small to read. An .svg or a .pdf can be enlarged."
        )
    drawn = io.BytesIO()
    figure.savefig(drawn, format=format, metadata=_FORMATS[format], dpi=dpi, bbox_inches="tight")
    if format == "svg":
        return _NOT_IN_XML.sub("\ufffd", drawn.getvalue().decode()).encode()
    return drawn.getvalue()

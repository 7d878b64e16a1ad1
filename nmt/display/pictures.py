"""The style that all pictures share, and how they are saved."""

import io
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from matplotlib import font_manager, rcParams, style
from matplotlib.figure import Figure

from nmt.support.console import warn
from nmt.support.errors import UsageError, suggest
from nmt.support.files import write_atomic

# Okabe and Ito's colours, which colour-blind readers can tell apart. The markers do the same in grey print.
COLORS = ("#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333")
MARKERS = "os^DvPX<>p"
DOTS_PER_INCH, LEGIBLE_DOTS_PER_INCH = 200, 60
MOST_PIXELS, LONGEST_SIDE = 9_000_000, 30_000  # A larger picture gets fewer dots an inch.
FONT_POINTS, CHARACTERS_PER_INCH = 9, 15.8  # The usual size of text, and about how much of it fits an inch.
INCHES_PER_UNIT = {"in": 1, "cm": 1 / 2.54, "mm": 1 / 25.4, "pt": 1 / 72.27}  # The point is TeX's.
GENERIC_FONTS = ("serif", "sans-serif", "monospace")
_SIZE = re.compile(r"(\d*\.?\d+)(in|cm|mm|pt)?[x×](\d*\.?\d+)(in|cm|mm|pt)?")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# Each format, and the metadata to leave out so that the same picture gives the same bytes.
_FORMATS: dict[str, dict[str, None]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
_FALLBACK_FONTS = ("Noto Sans CJK JP", "Noto Sans", "Arial Unicode MS", "Microsoft YaHei")
_STYLE: dict[str, Any] = {
    "text.parse_math": False,  # `$x$` in a user's text is no formula.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "0.9",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "svg.fonttype": "none",
    "svg.hashsalt": "nmt",
}


Inches = tuple[float, float]  # A width and a height.


@dataclass(frozen=True)
class Look:
    """What a user may set about a picture. Without a size, it gets one that suits its content."""

    size: Inches | None = None
    font: str = "sans-serif"
    font_size: float = FONT_POINTS

    @classmethod
    def of(cls, size: str | Sequence[float] | None, font: str | None, font_size: float | None) -> Self:
        """Checks the user's choices. `size` is text such as `8x6cm`, or two numbers of inches."""
        if font_size is not None and not 4 <= font_size <= 40:
            raise UsageError(f"--font-size takes 4 to 40 points, not {font_size}")
        inches = None if size is None else _inches(size if isinstance(size, str) else "x".join(map(str, size)))
        return cls(inches, cls.font if font is None else _installed_font(font), font_size or cls.font_size)


def _inches(size: str) -> Inches:
    if match := _SIZE.fullmatch(size.replace(" ", "").lower()):
        width, width_unit, height, unit = match.groups()
        inches = float(width) * INCHES_PER_UNIT[width_unit or unit or "in"]
        both = inches, float(height) * INCHES_PER_UNIT[unit or width_unit or "in"]
        if min(both) >= 1 and max(both) <= 50:
            return both
    raise UsageError(f"--figure-size takes WIDTHxHEIGHT of 1 to 50 inches, as 3.3x2.5 or 8x6cm, not {size[:40]!r}")


def _installed_font(name: str) -> str:
    fonts = {font.lower(): font for font in (*font_manager.get_font_names(), *GENERIC_FONTS)}
    if name.lower() not in fonts:
        advice = f"The nearest name is {fonts[suggest(name.lower(), fonts)]}. `serif` and `STIXGeneral` always work."
        raise UsageError(f"the font {name[:60]!r} is not installed. {advice}")
    return fonts[name.lower()]


def characters_per_inch() -> float:
    """Returns about how many characters of the present font size fit an inch."""
    return float(CHARACTERS_PER_INCH * FONT_POINTS / rcParams["font.size"])


@contextmanager
def picture_style(look: Look | None = None) -> Iterator[None]:
    """Applies nmt's style in place of the user's matplotlib settings. Draw and save a picture inside this block."""
    installed = set(font_manager.get_font_names())
    look = look or Look()
    fonts = [look.font, *(name for name in _FALLBACK_FONTS if name in installed)]
    chosen = {"font.family": fonts, "font.size": look.font_size}
    with style.context(["default", _STYLE | chosen]), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    if any("missing from" in str(warning.message) for warning in caught):
        warn("no installed font has all characters of the picture. An .svg uses the fonts of the program showing it.")
    if look.size and any("collapsed" in str(warning.message) for warning in caught):
        warn("the picture is too small for its text. Give a larger --figure-size, or a smaller --font-size.")


def line_style(index: int) -> dict[str, Any]:
    """Returns the colour and the marker for the line with this index."""
    return {"color": COLORS[index % len(COLORS)], "marker": MARKERS[index % len(MARKERS)], "markersize": 4.5}


def check_picture_path(path: Path) -> None:
    if path.suffix[1:].lower() not in _FORMATS:
        raise UsageError(f"{path}: a picture's name must end in .png, .svg or .pdf")


def save_picture(figure: Figure, path: Path, crop: bool = True) -> None:
    """Saves the figure as PNG, SVG or PDF, by the file's extension. Unless it is cropped, it keeps its exact size."""
    check_picture_path(path)
    write_atomic(path, picture_bytes(figure, path.suffix[1:].lower(), crop))


def picture_bytes(figure: Figure, format: str, crop: bool = True) -> bytes:
    """Renders the figure in memory, since matplotlib's PDF writer crashes if a write to a file fails."""
    width, height = figure.get_size_inches()
    dpi = min(DOTS_PER_INCH, math.sqrt(MOST_PIXELS / (width * height)), LONGEST_SIDE / max(width, height))
    if format == "png" and dpi < LEGIBLE_DOTS_PER_INCH:
        warn(
            "this picture is so large that as a .png its text is too small to read. An .svg or a .pdf can be enlarged."
        )
    drawn = io.BytesIO()
    figure.savefig(drawn, format=format, metadata=_FORMATS[format], dpi=dpi, bbox_inches="tight" if crop else None)
    if format == "svg":
        return _NOT_IN_XML.sub("\ufffd", drawn.getvalue().decode()).encode()
    return drawn.getvalue()

"""Web pages that need no other file and no network. Each function returns escaped HTML."""

import base64
import html
import json
import re
from importlib.resources import files
from string import Template
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

from nmt.display.tables import Table, draw_grid

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_INTERVAL = re.compile(r"\(-?[\d.]+(-| to -?)[\d.]+\)")


def asset(package: str, name: str) -> str:
    return (files(package) / name).read_text(encoding="utf-8")


def whole_page(title: str, parts: list[str], script: str, data: dict[str, Any], is_served: bool = False) -> str:
    """Returns a page of the HTML `parts`. Below them, `script` shows the sentences of `data` with attention.js."""
    encoded = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    return Template(asset("nmt.display", "page.html")).substitute(
        title=html.escape(title),
        connect="'self'" if is_served else "'none'",
        style=asset("nmt.display", "page.css"),
        body="\n".join(parts),
        data=encoded.replace("<", "\\u003c"),  # Inside a script element, only `<` can end the data.
        attention=asset("nmt.display", "attention.js"),
        script=script,
    )


def side_by_side(*parts: str) -> str:
    return f'<div class="pair">{"".join(parts)}</div>'


def element(tag: str, text: str, attributes: str = "") -> str:
    return f"<{tag}{attributes}>{html.escape(text)}</{tag}>"


def remark(text: str) -> str:
    return element("p", text, ' class="remark"')


def image(figure: "Figure", description: str) -> str:
    from nmt.display.pictures import picture_bytes  # The server draws nothing, and starts without matplotlib.

    drawn = picture_bytes(figure, "svg")
    width = ElementTree.fromstring(drawn).attrib["width"]
    address = f"data:image/svg+xml;base64,{base64.b64encode(drawn).decode()}"
    return _scrolling(f'<img alt="{html.escape(description)}" style="--width: {width}" src="{address}">')


def html_table(table: Table) -> str:
    grid = draw_grid([table.header, *table.rows], "html", aligned=False)
    grid = _INTERVAL.sub(r'<span class="interval">\g<0></span>', grid)  # A cell wraps before it, not at its hyphen.
    captioned = grid.replace("<table>", f"<table>{element('caption', table.title)}", 1)
    return f"<div>{_scrolling(captioned)}{''.join(map(remark, table.footnotes))}</div>"


def _scrolling(part: str) -> str:
    """Wraps a table or a picture that may be wider than the screen. The report's script then shows the hint."""
    hint = '<p class="remark scroll-hint" hidden>↔ Scroll sideways to see all of it.</p>'
    return f'<div class="wide">{hint}<div class="scrolls">{part}</div></div>'

"""What HTML's tags mean inside a passage, in every format that may hold them."""

import html
from collections import Counter
from collections.abc import Iterable

import regex

from nmt.text.passages import Item, Kind, Part


def _names(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


BLOCKS = _names(
    "address article aside blockquote body button caption center dd details dialog div dl dt fieldset figcaption "
    "figure footer form h1 h2 h3 h4 h5 h6 head header hgroup hr html input label legend li link main menu meta "
    "nav noscript ol optgroup option p pre section select summary table tbody "
    "td textarea tfoot th thead title tr ul"
)
"""These end a sentence. Any other element lies inside one."""
KEPT = _names("code kbd math pre rt samp script style svg textarea tt var")
"""Nothing inside these is translated."""
VOID = _names("area base br col embed hr img input link meta param source track wbr")
_INLINE = _names("a b em font i s small span strong u")

_NAME = regex.compile(r"</?([\w:-]*)")
_NOT_TO_TRANSLATE = regex.compile(
    r"""\s(?:translate\s*=\s*["']?no\b|class\s*=\s*(?:"[^"]*|'[^']*)?(?<![\w-])(?:notranslate(?![\w-])|material-(?:icons|symbols)))""",
    regex.I,
)
_DECIMAL_REFERENCE = regex.compile(r"&#0*([0-9]{1,8})[0-9]*")
_WORD = regex.compile(r"\p{L}{4}")
_BASE_OF_A_POWER = regex.compile(r"(?r)(?:(?<!\w)\w{1,2}|\d)$")


def unescaped(text: str) -> str:
    """Decodes character references. Eight digits are already past Unicode, and Python would refuse thousands."""
    return html.unescape(_DECIMAL_REFERENCE.sub(r"&#\1", text))


def is_kept(name: str, tag: str) -> bool:
    """Whether the element that this tag opens stays as it is, with all inside it."""
    return name in KEPT or bool(_NOT_TO_TRANSLATE.search(tag))


def tag_item(tag: str, source: Part | None = None) -> Item:
    """The item for a tag or a comment, before `nested` has found its partner. It is written as `source`, if given."""
    name, source = _NAME.match(tag)[1].lower(), tag if source is None else source
    if name == "wbr":
        return Item(Kind.TEXT, source)
    if name == "br":
        return Item(Kind.BREAK, source)
    if not name or name in VOID or tag.endswith("/>"):
        return Item(Kind.CUT if name in BLOCKS else Kind.POINT, source)
    return Item(Kind.CLOSE if tag.startswith("</") else Kind.OPEN, source, name)


def nested(items: Iterable[Item]) -> list[Item]:
    """The items with their tags paired by name. A kept element becomes one object."""
    result: list[Item] = []
    opened: list[int] = []
    open_names: Counter[str] = Counter()

    def pop() -> int:
        open_names[result[opened[-1]].text] -= 1
        return opened.pop()

    for item in items:
        result.append(item)
        if item.kind == Kind.OPEN:
            opened.append(len(result) - 1)
            open_names[item.text] += 1
        elif item.kind == Kind.CLOSE and not open_names[item.text]:
            result[-1] = _alone(item)
        elif item.kind == Kind.CLOSE:
            while result[start := pop()].text != item.text:
                result[start] = _alone(result[start])
            _settle(result, start)
    for start in opened:
        result[start] = _alone(result[start])
    return result


def _alone(tag: Item) -> Item:
    """A tag without a partner bears on all the text on one side of it, so no word may cross it."""
    return Item(Kind.CUT if tag.text in BLOCKS | _INLINE else Kind.POINT, tag.source)


def _settle(items: list[Item], start: int) -> None:
    """Decides what the element is that reaches from `start` to the end of the items."""
    opening = items[start]
    if is_kept(opening.text, opening.source if isinstance(opening.source, str) else ""):
        items[start:] = [_as_one(Kind.CUT if opening.text in BLOCKS else Kind.OBJECT, items[start:])]
    elif opening.text in BLOCKS:
        items[start], items[-1] = _alone(opening), _alone(items[-1])
    elif opening.text in ("sup", "sub") and not _WORD.search(_text_of(items[start:])):
        kind = superscript_kind(_text_of(items[max(start - 1, 0) : start])) if opening.text == "sup" else Kind.OBJECT
        items[start:] = [_as_one(kind, items[start:])]


def superscript_kind(before: str) -> Kind:
    """A superscript is part of a formula such as x², and otherwise the mark of a footnote."""
    return Kind.OBJECT if _BASE_OF_A_POWER.search(before) else Kind.POINT


def _as_one(kind: Kind, items: list[Item]) -> Item:
    return Item(kind, [item.source for item in items], _text_of(items))


def _text_of(items: Iterable[Item]) -> str:
    return "".join(item.text for item in items if item.kind in (Kind.TEXT, Kind.OBJECT, Kind.WRAP))

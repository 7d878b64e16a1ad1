"""Turns HTML tags into the items of a passage, for every format that may hold such tags."""

import html
from collections import Counter
from collections.abc import Iterable

import regex

from nmt.text.passages import Item, ItemKind, Part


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
    """Decodes character references.

    A number is first cut to eight digits. That is already beyond Unicode, and Python would refuse thousands of digits.
    """
    return html.unescape(_DECIMAL_REFERENCE.sub(r"&#\1", text))


def is_kept(name: str, tag: str) -> bool:
    """Returns whether the element that this tag opens is left untranslated, with everything inside it."""
    return name in KEPT or bool(_NOT_TO_TRANSLATE.search(tag))


def tag_item(tag: str, source: Part | None = None) -> Item:
    """Returns the item for a tag or a comment, not yet paired by `nested`. It is written as `source`, if given."""
    name = _NAME.match(tag)[1].lower()
    if source is None:
        source = tag
    if name == "wbr":
        return Item(ItemKind.TEXT, source)
    if name == "br":
        return Item(ItemKind.BREAK, source)
    if not name or name in VOID or tag.endswith("/>"):
        return Item(ItemKind.CUT if name in BLOCKS else ItemKind.POINT, source)
    return Item(ItemKind.CLOSE if tag.startswith("</") else ItemKind.OPEN, source, name)


def nested(items: Iterable[Item]) -> list[Item]:
    """Pairs opening and closing tags by name. An element that is left untranslated becomes one item."""
    result: list[Item] = []
    opened: list[int] = []
    open_names: Counter[str] = Counter()

    def pop() -> int:
        open_names[result[opened[-1]].text] -= 1
        return opened.pop()

    for item in items:
        result.append(item)
        if item.kind == ItemKind.OPEN:
            opened.append(len(result) - 1)
            open_names[item.text] += 1
        elif item.kind == ItemKind.CLOSE and not open_names[item.text]:
            result[-1] = _unpaired(item)
        elif item.kind == ItemKind.CLOSE:
            while result[start := pop()].text != item.text:
                result[start] = _unpaired(result[start])
            _classify_element(result, start)
    for start in opened:
        result[start] = _unpaired(result[start])
    return result


def _unpaired(tag: Item) -> Item:
    """Returns the item for a tag that has no partner.

    A block or formatting tag affects all text on one side of it, so it becomes a `CUT`, which no word can cross.
    """
    return Item(ItemKind.CUT if tag.text in BLOCKS | _INLINE else ItemKind.POINT, tag.source)


def _classify_element(items: list[Item], start: int) -> None:
    """Rewrites the element `items[start:]` in place, if it is untranslated, a block, a superscript or a subscript."""
    opening = items[start]
    if is_kept(opening.text, opening.source if isinstance(opening.source, str) else ""):
        items[start:] = [_as_one(ItemKind.CUT if opening.text in BLOCKS else ItemKind.OBJECT, items[start:])]
    elif opening.text in BLOCKS:
        items[start], items[-1] = _unpaired(opening), _unpaired(items[-1])
    elif opening.text in ("sup", "sub") and not _WORD.search(_text_of(items[start:])):
        kind = (
            superscript_kind(_text_of(items[max(start - 1, 0) : start])) if opening.text == "sup" else ItemKind.OBJECT
        )
        items[start:] = [_as_one(kind, items[start:])]


def superscript_kind(before: str) -> ItemKind:
    """Returns whether a superscript after this text is part of a formula, as in x², or a footnote's mark."""
    return ItemKind.OBJECT if _BASE_OF_A_POWER.search(before) else ItemKind.POINT


def _as_one(kind: ItemKind, items: list[Item]) -> Item:
    return Item(kind, [item.source for item in items], _text_of(items))


def _text_of(items: Iterable[Item]) -> str:
    return "".join(item.text for item in items if item.kind in (ItemKind.TEXT, ItemKind.OBJECT, ItemKind.WRAP))

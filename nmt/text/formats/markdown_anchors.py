"""Keeps a link such as `[Usage](#usage)` working when its heading is translated, and so gets another anchor."""

from collections import Counter
from collections.abc import Iterator
from urllib.parse import unquote

import regex
from markdown_it.token import Token

from nmt.text.formats.markdown_parser import Environment, block_tokens, inline_tokens

_FRAGMENT = regex.compile(r"""(?<=\]\( ?<?#|\]: {0,9}<?#|href=["']#)[^\s)>"']+""")
"""Matches the anchor in a link to the same page, and also in code that only shows such a link."""
_MARKER = "anchor-marker-"


def with_links_to_headings(original: str, translated: str) -> str:
    """Returns the translated document, with each link to a heading of the original leading to its translation."""
    if not _FRAGMENT.search(translated):
        return translated
    renamed = dict(zip(_anchors(original), _anchors(translated), strict=False))
    links = _link_offsets(translated)

    def follow(fragment: regex.Match) -> str:
        anchor = unquote(fragment[0]).lower()
        has_changed = fragment.start() in links and renamed.get(anchor, anchor) != anchor
        return renamed[anchor] if has_changed else fragment[0]

    return _FRAGMENT.sub(follow, translated)


def _anchors(text: str) -> Iterator[str]:
    """Yields each heading's anchor by GitHub's rule, which numbers those that repeat."""
    environment: Environment = {}
    tokens, seen = block_tokens(text, environment), Counter[str]()
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            inline = inline_tokens(tokens[index + 1].content, environment)
            title = "".join(one.content for one in inline if one.type in ("text", "text_special", "code_inline"))
            anchor = regex.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
            yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1


def _link_offsets(text: str) -> set[int]:
    """Returns where those matches of `_FRAGMENT` start that the parser takes for links."""
    environment: Environment = {}
    marked = _FRAGMENT.sub(lambda fragment: f"{_MARKER}{fragment.start()}", text)
    tokens: list[Token] = []
    for block in block_tokens(marked, environment):
        tokens += inline_tokens(block.content, environment) if block.type == "inline" else [block]
    targets = [str(token.attrs.get("href", "")) for token in tokens]
    targets += [token.content for token in tokens if token.type in ("html_inline", "html_block")]
    return set(map(int, regex.findall(rf"#{_MARKER}(\d+)", " ".join(targets))))

"""Writes a translated passage as Markdown, so that its text is read as text and its markup as markup."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import regex
from markdown_it.token import Token

from nmt.text.formats.markdown_parser import Environment, block_tokens, inline_tokens
from nmt.text.passages import Item, ItemKind, Passage, Translated

EMPHASES = {"*": "em", "_": "em", "**": "strong", "__": "strong", "~~": "del"}

_SPECIAL = regex.compile(
    r"""
    [\\`\[\]|] | \*(?! \ ) | (?<! \ ) \* | (?<! [^\W_] ) _ | _ (?! [^\W_] ) | ~ (?= ~ ) | (?<= ~ ) ~
    | < (?! [\d ] ) | & (?= \#? \w+ ; ) | \$ (?! [\d ] ) (?<! \d\ ?\$ ) | (?<= \  ) \# (?= \#* $ )
    """,
    regex.VERBOSE,
)
_STARTS_A_BLOCK = regex.compile(r"^ *(?:\d{1,9}(?=[.)](?: |$))|(?=[-+*#]+(?: |$)|=+ *$|>))")


def escape_markdown(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)


@dataclass(eq=False)
class MarkdownPassage(Passage):
    environment: Environment = field(default_factory=dict)
    starts_line: bool = False
    """Whether the passage begins a line, where its text could be read as the start of a list or another block."""
    labels: dict[int, str] = field(default_factory=dict)
    """The label of each link of the form `[label]`, by the `id()` of its closing item. A translation must name it."""

    def write(self, items: Sequence[Item], translated: Translated) -> str:
        if self not in translated:
            return super().write(items, translated)
        written = self._written(items, translated)
        if self._reads_as_before(written):
            return written
        return self._written(items, translated, is_careful=True)

    def _written(self, items: Sequence[Item], translated: Translated, is_careful: bool = False) -> str:
        """Returns the items as Markdown.

        With `is_careful`, lines are not wrapped, and emphasis is written as HTML, since `*` fails beside some
        punctuation.
        """
        parts: list[str] = []
        starts_line = self.starts_line
        for item in items:
            text = self.write_item(item, translated)
            if is_careful and item.kind == ItemKind.WRAP:
                text = item.text
            elif is_careful and item.kind in (ItemKind.OPEN, ItemKind.CLOSE) and text in EMPHASES:
                text = f"</{EMPHASES[text]}>" if item.kind == ItemKind.CLOSE else f"<{EMPHASES[text]}>"
            elif id(item) in self.labels:
                text = f"][{self.labels[id(item)]}]"
            elif item.source is None and starts_line:
                text = _STARTS_A_BLOCK.sub(r"\g<0>\\", text)
            if parts and parts[-1].endswith("!") and text.startswith("["):  # `![` would turn the link into a picture.
                parts[-1] = parts[-1][:-1] + "\\!"
            parts.append(text)
            if item.kind in (ItemKind.WRAP, ItemKind.BREAK):
                starts_line = "\n" in text
            elif text:
                starts_line = False
        return "".join(parts)

    def _reads_as_before(self, written: str) -> bool:
        """Returns whether the written translation parses to the same markup as the source passage."""
        before, after = (regex.sub(r"\n[ \t>]*", "\n", text) for text in (super().write(self.items, {}), written))
        old, new = (_markup(inline_tokens(text, self.environment)) for text in (before, after))
        return old == new and (not self.starts_line or _blocks(before) == _blocks(after))


def _markup(tokens: Iterable[Token]) -> Counter[str]:
    return Counter(token.type for token in tokens if token.type not in ("text", "text_special", "softbreak"))


def _blocks(text: str) -> list[str]:
    return [token.type for token in block_tokens(text, {})]

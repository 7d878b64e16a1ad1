"""Writes a translated passage as Markdown, so that our text stays text and its markup is still read as such."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import regex
from markdown_it.token import Token

from nmt.text.formats.markdown_parser import Environment, block_tokens, inline_tokens
from nmt.text.passages import Item, Kind, Passage, Translated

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
    """Whether what it starts with could be read as the start of a list or another block."""
    labels: dict[int, str] = field(default_factory=dict)
    """By the `id` of its closing item, the label of each link that is named by its own text, as `[label]` is."""

    def write(self, items: Sequence[Item], translated: Translated) -> str:
        if self not in translated:
            return super().write(items, translated)
        written = self._written(items, translated)
        return written if self._reads_as_before(written) else self._written(items, translated, is_careful=True)

    def _written(self, items: Sequence[Item], translated: Translated, is_careful: bool = False) -> str:
        """Writes the items. `is_careful` uses HTML's tags and no wraps, since `*` fails beside some punctuation."""
        parts: list[str] = []
        starts_line = self.starts_line
        for item in items:
            text = self.write_item(item, translated)
            if is_careful and item.kind == Kind.WRAP:
                text = item.text
            elif is_careful and item.kind in (Kind.OPEN, Kind.CLOSE) and text in EMPHASES:
                text = f"<{'/' * (item.kind == Kind.CLOSE)}{EMPHASES[text]}>"
            elif id(item) in self.labels:
                text = f"][{self.labels[id(item)]}]"
            elif item.source is None and starts_line:
                text = _STARTS_A_BLOCK.sub(r"\g<0>\\", text)
            if parts and parts[-1].endswith("!") and text.startswith("["):  # That would make a picture of a link.
                parts[-1] = parts[-1][:-1] + "\\!"
            parts.append(text)
            starts_line = "\n" in text if item.kind in (Kind.WRAP, Kind.BREAK) else starts_line and not text
        return "".join(parts)

    def _reads_as_before(self, written: str) -> bool:
        before, after = (regex.sub(r"\n[ \t>]*", "\n", text) for text in (super().write(self.items, {}), written))
        old, new = (_markup(inline_tokens(text, self.environment)) for text in (before, after))
        return old == new and (not self.starts_line or _blocks(before) == _blocks(after))


def _markup(tokens: Iterable[Token]) -> Counter[str]:
    return Counter(token.type for token in tokens if token.type not in ("text", "text_special", "softbreak"))


def _blocks(text: str) -> list[str]:
    return [token.type for token in block_tokens(text, {})]

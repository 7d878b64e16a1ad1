"""A parser for CommonMark with GitHub's extensions, whose inline tokens record where they end in the source."""

from collections.abc import Callable
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin

from nmt.text.markup import MAX_DEPTH

Rule = Callable[[StateInline, bool], bool]
Environment = dict[str, Any]
"""The link references and the footnotes of a document."""
VERBATIM_RULES = ("text", "emphasis", "strikethrough")  # Their tokens hold their source as it is.


def block_tokens(text: str, environment: Environment) -> list[Token]:
    """Returns the blocks of a document, with their inline content left unparsed."""
    tokens: list[Token] = []
    _parser().block.parse(text, _parser(), environment, tokens)
    return tokens


def inline_tokens(text: str, environment: Environment) -> list[Token]:
    return _parser().inline.parse(text, _parser(), environment, [])


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": MAX_DEPTH}).enable(["table", "strikethrough"])
    parser.use(front_matter_plugin).use(dollarmath_plugin, allow_space=False, allow_digits=False)
    parser.use(footnote_plugin, inline=False, move_to_end=False).disable("text_join")
    rules = parser.inline.ruler
    for name, rule in list(zip(rules.get_active_rules(), rules.getRules(""), strict=True)):
        if name not in VERBATIM_RULES:
            rules.at(name, _recording_end(rule))
    return parser


def _recording_end(rule: Rule) -> Rule:
    """Wraps an inline rule, so that its last token gets its end offset as `meta["end"]`."""

    def recording(state: StateInline, silent: bool) -> bool:
        count = len(state.tokens)
        matched = rule(state, silent)
        if len(state.tokens) > count:
            state.tokens[-1].meta["end"] = state.pos
        return matched

    return recording

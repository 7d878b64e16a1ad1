"""A shortcut for plain lines must give what the full rule gives."""

import re
from random import Random

import pytest

from nmt.data.marks import CAPITAL, CASE_MARKS
from nmt.data.marks.case import Casing
from nmt.text import spans
from nmt.text.formats import plain

PARTS = [
    *'aAé .!?,"(¿<>*_{}$[]`&;\\|\t\n^1-',
    ". ",
    "   ",
    " | ",
    ".....",
    "dog ",
    "The ",
    "<b>",
    "^[a]",
    "\\(a\\)",
    "&a;",
]


def random_lines(parts):
    random = Random(0)
    return ["".join(random.choices(parts, k=random.randint(1, 6))) for _ in range(4000)]


def test_the_quick_test_for_markup_misses_none():
    with_markup = list(filter(plain._MARKUP.search, random_lines(PARTS)))
    assert with_markup
    assert all(map(plain._MAY_HAVE_MARKUP.search, with_markup))


@pytest.mark.parametrize("scripts", [None, frozenset({"CYRILLIC"})])
def test_a_line_of_plain_words_has_the_spans_that_the_full_search_finds(monkeypatch, scripts):
    lines = list(filter(spans._PLAIN_LINE.fullmatch, random_lines(PARTS + ["a", "B", "m", " ", "."] * 10)))
    found = [spans.find_spans(line, scripts) for line in lines]
    monkeypatch.setattr(spans, "_PLAIN_LINE", re.compile("(?!)"))
    assert len(lines) > 50
    assert found == [spans.find_spans(line, scripts) for line in lines]


def test_case_is_restored_word_by_word_as_in_the_whole_line():
    casing = Casing(lambda word: CAPITAL if word == "dog" else CASE_MARKS[0])
    lines = random_lines([*PARTS, *CASE_MARKS * 3])
    assert list(map(casing.restore, lines)) == list(map(casing._restore, lines))

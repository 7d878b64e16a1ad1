"""A shortcut for plain lines must give what the full rule gives."""

import re
from random import Random

import pytest

from nmt.data.marks import CAPITAL, CASE_MARKS
from nmt.data.marks.case import Casing
from nmt.text import draft, segments, spans
from nmt.text.formats import plain
from nmt.text.translation import TextRules, Translation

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


def test_a_plain_sentence_is_cut_and_repaired_as_by_the_full_rules(monkeypatch):
    lines = random_lines(PARTS + ["A", "b", " ", "'", "7", "%s", "{}", "1\xa0000", "\U000f0000", "é", "-", "."] * 4)

    def translated(line):
        own = draft.Draft(plain.read_line(line), TextRules())
        outputs = [Translation(" ".join(reversed(sentence.text.split())) + ".") for sentence in own.sentences]
        return own.sentences, own.written(outputs)

    assert sum(bool(segments._PLAIN_SENTENCE.fullmatch(line)) for line in lines) > 100
    found = list(map(translated, lines))
    monkeypatch.setattr(segments, "_PLAIN_SENTENCE", re.compile("(?!)"))
    monkeypatch.setattr(draft, "_MAY_NEED_REPAIR", re.compile(""))
    assert found == list(map(translated, lines))


def test_case_is_restored_word_by_word_as_in_the_whole_line():
    casing = Casing(lambda word: CAPITAL if word == "dog" else CASE_MARKS[0])
    lines = random_lines([*PARTS, *CASE_MARKS * 3])
    assert list(map(casing.restore, lines)) == list(map(casing._restore, lines))

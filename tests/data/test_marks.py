"""Case marks and protected spans, apart from any model."""

import re
import zlib
from collections import Counter
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sentencepiece import SentencePieceProcessor

from nmt.alignment.links import word_overlap
from nmt.data.marks import LINE_IN_CAPITALS, SLOTS, byte_of
from nmt.data.marks.augmentation import Augmenter
from nmt.data.marks.case import in_capitals, words_to_mark
from nmt.data.marks.vocabulary import MarkedVocabulary
from nmt.data.vocabulary import FIRST_BYTE, FIRST_SUBWORD
from nmt.runs.migrate.data_rules import RULES_BY_VERSION
from nmt.settings.schema import DataSettings
from nmt.support.errors import NmtError
from nmt.support.text import normalize
from nmt.text.glossary import Glossary
from nmt.text.numbers import NumberStyle

NOUNS = {"dog": "Hund", "house": "Haus", "street": "Straße", "child": "Kind", "river": "Fluss", "garden": "Garten"}
PAIRS = [
    (
        f"We see one {first} and one {second} for {n},500.",
        f"Wir sehen hier {NOUNS[first]} und {NOUNS[second]} für {n}.500.",
    )
    for n in range(1, 9)
    for first in NOUNS
    for second in NOUNS
]
BOTH = DataSettings(vocabulary_size=420, case_marks=True, protect_spans=True)
SLOT_IDS = [FIRST_BYTE + byte_of(mark) for mark in SLOTS]
HARD = [
    "ß",
    "ẞ",
    "STRAßE",
    "İstanbul",
    "IŞIK",
    "ı",
    "ΟΔΟΣ",
    "οδος",
    "Σ",
    "iPhone",
    "NGOs",
    "ǅ",
    "ŉ",
    "ﬁ",
    "K",
    "e\u0301",
]
HARD += [
    " ",
    " ",
    ". ",
    "(",
    "▁",
    "Hund",
    "hund",
    "HUND",
    "A",
    "<b>",
    "</b>",
    "{x}",
    "2014",
    "7",
    "AX-307",
    "👍🏽",
    "a.com",
]
LINES = st.lists(st.sampled_from(HARD) | st.text(max_size=4), max_size=12).map("".join)


@pytest.fixture(scope="module")
def vocabulary():
    return MarkedVocabulary.learn(PAIRS, ("en", "de"), BOTH)


@pytest.fixture(scope="module", params=[("en", "de"), ("tr", "tr")], ids=["en-de", "tr"])
def case_only(request):
    return MarkedVocabulary.learn(PAIRS, request.param, BOTH.model_copy(update={"protect_spans": False}))


def subwords(ids):
    return [index for index in ids if index >= FIRST_SUBWORD]


@settings(max_examples=300)
@given(LINES)
def test_case_comes_back_on_both_sides(case_only, line):
    plain = case_only.read("we see")
    assert case_only.decode(case_only.read(line).ids) == normalize(line)
    assert case_only.write(case_only.encode_target(line, plain), plain) == normalize(line)


@settings(max_examples=300)
@given(LINES)
def test_a_line_with_spans_comes_back_and_each_id_knows_its_words(vocabulary, line):
    reading = vocabulary.read(f"we {line}")
    copy = vocabulary.encode_target(reading.copy, reading)
    assert vocabulary.write(copy, reading) == reading.copy
    for text, pieces in zip((f"we {line}", reading.copy), vocabulary.shown(reading, copy), strict=True):
        overlap = word_overlap(len(text.split()), pieces)
        assert overlap.any(0).all() and overlap.any(1).all()
        assert sum(piece.count("▁") for piece in pieces) == len(text.split())


@settings(max_examples=300)
@given(LINES, st.sampled_from(["", LINE_IN_CAPITALS]))
def test_marking_word_by_word_is_marking_the_line(case_only, line, line_mark):
    casing, line = case_only.source_case, normalize(line)
    assert " ".join(casing.mark_word(word, line_mark) for word in words_to_mark(line)) == casing.mark(line, line_mark)


@given(st.data())
def test_whatever_a_model_writes_each_span_comes_once_and_whole(vocabulary, data):
    spans = ["https://a.org/B?c=1", "AX-307", "{name}", "%1$d", "🙂", "20481", "me@b.org"]
    reading = vocabulary.read("See " + " and ".join(spans))
    ids = data.draw(st.lists(st.sampled_from(SLOT_IDS) | st.integers(FIRST_SUBWORD, len(vocabulary) - 1)))
    text = vocabulary.write([*vocabulary.split(" wir"), *ids], reading)
    assert [text.count(span) for span in spans] == [1] * len(spans)
    assert not any(f"{digit}20481" in text or f"20481{digit}" in text for digit in "0123456789")


@pytest.mark.parametrize("recase", [str.upper, str.title, str.lower])
def test_every_case_gives_the_model_the_same_subwords(vocabulary, recase):
    line = "We see one dog, and οδος."
    assert subwords(vocabulary.read(recase(line)).ids) == subwords(vocabulary.read(line).ids)
    assert len(vocabulary.read(recase(line)).ids) == len(vocabulary.read(line).ids) + 1


def test_a_word_has_the_same_subwords_inside_a_tag(vocabulary):
    reading = vocabulary.read("We see <b>one</b>")
    assert set(vocabulary.split(" one")) <= set(reading.ids)
    assert set(vocabulary.split(" hund")) <= set(ids := vocabulary.encode_target("Ein <b>Hund</b>", reading))
    assert vocabulary.write(ids, reading) == "Ein <b>Hund</b>"
    assert vocabulary.write([*ids[:-1], *vocabulary.split(" "), ids[-1]], reading) == "Ein <b>Hund</b>"


def test_a_usual_capital_costs_no_mark_and_capitals_get_capitals(vocabulary):
    ids = vocabulary.encode_target("Wir sehen hier Straße und Hund", vocabulary.read("We see"))
    assert ids == vocabulary.split(" wir sehen hier straße und hund")
    reading = vocabulary.read("WE SEE www.a.org/b")
    assert vocabulary.write([*ids, SLOT_IDS[0]], reading) == "WIR SEHEN HIER STRAẞE UND HUND www.a.org/b"
    assert not in_capitals("我们看到 NATO")


def test_numbers_are_rewritten_as_the_corpus_does_and_keep_their_value(vocabulary):
    numbers = {"1,000.5": "1.000,5", "12,345,000": "12.345.000", "-$1,000.5": "-$1.000,5", "1,500kg": "1.500kg"}
    numbers |= {"1,200-1,500": "1.200-1.500", "1,200 – 1,500": "1.200 – 1.500", "$1,200,300": "$1.200.300"}
    in_doubt = ["10.15", "1,2345", "2014", "3.141", "0.125", "100,200,300", "1,500-2.5", "AX-1,500", "10.100.200"]
    numbers |= {number: number for number in in_doubt}
    assert {number: vocabulary.read(number).copy for number in numbers} == numbers
    german = NumberStyle(".", ",")
    assert [german.rewritten("2.100", before) for before in ("kostet ", "Version ")] == ["2,100", "2.100"]
    assert german.rewritten("192.168.100.200") == "192.168.100.200"
    assert NumberStyle.learn([("1,000 men", "1,000 Mann")] * 20) is None
    assert NumberStyle.learn([("1,000 men", "1 000 hommes")] * 20).rewritten("2,500.75") == "2 500,75"


def test_terms_match_whole_words_and_the_longest_wins(vocabulary):
    terms = {"dog": "Köter", "hot dog": "Hotdog", "dog house door": "Klappe", "Apple": "Apple Inc.", "猫": "Katze"}
    cases = {
        "a hot dog, dogs, a Dog": [("hot dog", "Hotdog"), ("Dog", "Köter")],
        "the hot dog house door": [("dog house door", "Klappe")],
        "an apple at www.dog.org": [("www.dog.org", "www.dog.org")],
        "APPLE 的猫在": [("APPLE", "Apple Inc."), ("的", "的"), ("猫", "Katze"), ("在", "在")],
    }
    for line, expected in cases.items():
        assert [(slot.source, slot.output) for slot in vocabulary.read(line, Glossary(terms.items())).slots] == expected


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ([("dog", "Hund"), ("dog", "Köter")], "entry 2 .* an earlier one as 'Hund'"),
        ([("dog", " ")], "lacks its translation"),
        ([("dog", 7)], "not plain text"),
        ([("Mr\xa0Miller", "می\u200cخواهم"), ("dog", "b\x1b[2J")], "entry 2 .* not plain text"),
        ([("dog", "x" * 201)], "limit of 200"),
    ],
)
def test_a_bad_glossary_is_refused(entries, cause):
    with pytest.raises(NmtError, match=cause):
        Glossary(entries)


def test_no_text_spells_a_mark(case_only):
    vocabulary = case_only
    assert not {FIRST_BYTE + byte for byte in range(0xF5, 0x100)} & set(vocabulary.read("We õ ö \x01 ▁ \ufffd").ids)
    with pytest.raises(NmtError, match="lone surrogate"):
        vocabulary.read("we" + SLOTS[0])


def test_the_file_is_still_a_sentencepiece_model(vocabulary):
    assert SentencePieceProcessor(model_proto=vocabulary.model).encode(" hund") == vocabulary.split(" hund")


def test_planted_tags_enclose_words_that_translate_each_other(vocabulary):
    augmenter, sizes = Augmenter(vocabulary.model, PAIRS), set()
    for seed in range(300):
        source, target, _ = augmenter.with_spans("dog river house child", "Hund Haus Fluss Kind", Random(seed))
        if inside := re.search("<g0>(.*)</g0>", source):
            words = re.findall("[a-z]{3,}", inside[1])
            theirs = re.findall(r"[A-Z]\w+", re.search("<g0>(.*)</g0>", target)[1])
            assert {NOUNS[word] for word in words} == set(theirs)
            sizes.add(len(words))
    assert {1, 4} <= sizes


def test_augmentation_teaches_the_spans_that_search_finds(vocabulary):
    source, target = Augmenter(vocabulary.model, PAIRS).encode(("We see 7 dogs.", "Wir sehen 7 Hunde."))
    assert source == vocabulary.read("We see 7 dogs.").ids and SLOT_IDS[0] in source and SLOT_IDS[0] in target


@pytest.mark.parametrize(("version", "checksum"), [(1, 1092919804), (2, 2407390753)])
def test_augmentation_puts_the_same_slots_on_both_sides_and_never_changes(vocabulary, version, checksum):
    augmenter = Augmenter(vocabulary.model, PAIRS, RULES_BY_VERSION[version])
    assert {noun: augmenter.lexicon[noun][0] for noun in NOUNS} == {noun: word.lower() for noun, word in NOUNS.items()}
    encoded = list(map(augmenter.encode, PAIRS))
    slots = [[Counter(index for index in side if index in SLOT_IDS) for side in pair] for pair in encoded]
    assert all(source == target for source, target in slots)
    assert 0.05 < np.mean([source.total() > 1 for source, _ in slots]) < 0.15
    # A stored run resumes only if its corpus gives the ids that it began with.
    spelled = [[vocabulary._spelled(side) for side in pair] for pair in encoded]
    assert zlib.crc32(ascii(spelled).encode()) == checksum

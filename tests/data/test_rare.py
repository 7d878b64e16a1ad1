"""A new vocabulary holds no subword that fewer than three different sentences contain."""

import random
from itertools import chain

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.data.marks.vocabulary import MarkedVocabulary
from nmt.data.rare import rare_subwords
from nmt.data.vocabulary import FIRST_SUBWORD, Vocabulary
from nmt.settings.schema import DataSettings

LINES = st.lists(st.text("ab 猫𠀀", max_size=24), max_size=40)


def subwords_of(vocabulary):
    return vocabulary.pieces(list(range(FIRST_SUBWORD, len(vocabulary))))


def sentences_with(subword, lines):
    return sum(subword in sentence for sentence in {"▁" + "▁".join(line.split()) for line in lines})


@given(LINES)
def test_exactly_the_rare_subwords_go_and_the_others_keep_their_order(lines):
    unpruned = Vocabulary(Vocabulary._unpruned_model(lines, 400, True))
    expected = [one for one in subwords_of(unpruned) if len(one) == 1 or sentences_with(one, lines) >= 3]
    vocabulary = Vocabulary.train(lines, 400)
    assert subwords_of(vocabulary) == expected
    assert [vocabulary.decode(ids) for ids in vocabulary.encode(lines)] == [" ".join(line.split()) for line in lines]


def test_a_vocabulary_with_no_rare_subword_is_sentencepieces_own():
    lines = [f"{one} {other}" for one in ("cats", "dogs", "birds") for other in ("eat", "sleep", "play")]
    assert Vocabulary.train(lines, 400).model == Vocabulary._unpruned_model(lines, 400, True)


def test_the_longest_subwords_can_be_removed():
    lines = ["".join(chr(0x20000 + 40 * line + place) for place in range(40)) for line in range(2)]
    assert max(len(one.encode()) for one in subwords_of(Vocabulary(Vocabulary._unpruned_model(lines, 900, True)))) > 50
    assert {len(one) for one in subwords_of(Vocabulary.train(lines, 900))} == {1}


def test_a_sentence_counts_once_however_it_is_repeated_or_spaced():
    lines = ["the café", " the  cafe\u0301 ", "the café", "café café café"] * 50
    assert rare_subwords([" café"], lines) == {" café"}
    assert not rare_subwords([" café"], [*lines, "a café"])


@pytest.mark.parametrize("marked", [False, True])
def test_a_small_corpus_leaves_no_sentence_and_no_rare_name_in_the_file(marked):
    rng = random.Random(0)
    pairs = [(f"The teacher has {n}", "老师" + "".join(rng.sample("天地人山水火木金土日月星", 7))) for n in range(60)]
    pairs += [("Zbigniew resigned", "张伟辞职了")] * 20
    if marked:
        vocabulary = MarkedVocabulary.learn(pairs, ("en", "zh"), DataSettings(case_marks=True, protect_spans=True))
    else:
        vocabulary = Vocabulary.train(chain(*pairs), 4000)
    assert [text for text in ("bigniew", *(target for _, target in pairs)) if text.encode() in vocabulary.model] == []
    assert {"▁teacher", "▁老师"} <= set(subwords_of(vocabulary))
    assert vocabulary.decode(vocabulary.encode(["Zbigniew resigned"])[0]) == "Zbigniew resigned"

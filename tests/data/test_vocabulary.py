import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.alignment.links import word_overlap
from nmt.data.vocabulary import BOS, EOS, FIRST_BYTE, PAD, UNK, Vocabulary
from nmt.support.errors import NmtError
from nmt.support.text import normalize

CORPUS = [
    "the cat sees the dog.",
    "le chat voit l'été.",
    "a </s> b <unk> <s> <pad> <0x41>",
    "x\u2581y \u2585 \0\x1b",
]
CORPUS = [f"{line} {number}" for line in CORPUS for number in range(5)]
ANY_LINE = st.text(st.characters(codec="utf-8") | st.sampled_from("the cat \u2581\u2585\u0301\t\n"))


@pytest.fixture(scope="module")
def vocabulary():
    return Vocabulary.train(CORPUS, 8000)


def test_the_size_is_a_ceiling(vocabulary):
    assert 260 < len(vocabulary) < 500
    assert vocabulary.pieces(vocabulary.encode(["the cat"])[0]) == ["▁the", "▁cat"]


@pytest.mark.parametrize("lines", [[], [""], ["a"], ["\0"], ["x" * 100_000]])
def test_the_smallest_corpora_train(lines):
    vocabulary = Vocabulary.train(lines, 300)
    assert vocabulary.decode(vocabulary.encode(["any text"])[0]) == "any text"


def test_an_alphabet_larger_than_the_size_trains():
    draw = random.Random(1)
    lines = ["".join(chr(0x4E00 + draw.randrange(3000)) for _ in range(30)) for _ in range(300)]
    vocabulary = Vocabulary.train(lines, 500)
    assert 260 + 180 <= len(vocabulary) <= 500  # Three quarters of the free ids are characters.
    assert [vocabulary.decode(ids) for ids in vocabulary.encode(lines)] == lines


def test_thinning_rare_words_keeps_what_they_share(monkeypatch):
    monkeypatch.setattr("nmt.data.vocabulary.MAX_TRAINING_CHARACTERS", 2000)
    vocabulary = Vocabulary.train([f"the {number}schaft" for number in range(2000)], 300)
    pieces = vocabulary.pieces(vocabulary.encode(["the 7schaft"])[0])
    assert (pieces[0], pieces[-1]) == ("▁the", "schaft")


def test_the_model_depends_on_the_text_alone(vocabulary):
    assert Vocabulary.train(reversed(CORPUS), 8000).model == vocabulary.model


@pytest.mark.parametrize(
    "line",
    ["می\u200cخواهم", "ශ්\u200dරී", "m² … ＡＢ ﬁ", "a </s> <unk> <s> <pad> <0x41>", "[bold] $x$ <b>", "▁a b▁c ▁", "😀 ᚠ"],
)
def test_text_comes_back_unchanged(vocabulary, line):
    (ids,) = vocabulary.encode([line])
    assert vocabulary.decode(ids) == line
    assert not {PAD, UNK, BOS, EOS} & set(ids)


def test_accents_and_spaces_are_normalised(vocabulary):
    assert vocabulary.encode(["l'e\u0301te\u0301\u00a0chat "]) == vocabulary.encode(["l'été chat"])


@given(ANY_LINE, ANY_LINE)
def test_round_trip_and_joining(vocabulary, first, second):
    ids, other_ids, joined = vocabulary.encode([first, second, f"{first} {second}"])
    assert vocabulary.decode(ids) == normalize(first)
    assert joined == ids + other_ids


@given(ANY_LINE)
def test_each_id_knows_its_word(vocabulary, line):
    expected = [index for index, ids in enumerate(vocabulary.encode(line.split())) for _ in ids]
    overlap = word_overlap(len(line.split()), vocabulary.pieces(vocabulary.encode([line])[0]))
    assert [np.flatnonzero(column).tolist() for column in overlap.T] == [[index] for index in expected]


@given(st.data())
def test_any_ids_give_one_line(vocabulary, data):
    ids = data.draw(st.lists(st.integers(0, len(vocabulary) - 1)))
    line = vocabulary.decode(ids)
    assert len(line.splitlines()) <= 1 and "\t" not in line


def test_stray_spaces_and_spelled_line_breaks(vocabulary):
    (the, cat), space = vocabulary.encode(["the cat"])[0], vocabulary.encode(["ᚠ"])[0][0]
    line_separator = [FIRST_BYTE + byte for byte in "\u2028x".encode()]
    ids = [space, the, space, space, cat, *line_separator, space, EOS]
    assert vocabulary.decode(ids) == "the cat x"


def test_marks_and_control_bytes_are_unwritable(vocabulary):
    assert {"<pad>", "<unk>", "<s>", "<0x0A>", "<0x0D>", "<0x09>"} <= set(vocabulary.pieces(vocabulary.unwritable))
    assert EOS not in vocabulary.unwritable


def test_a_damaged_file_is_named(vocabulary, tmp_path):
    path = tmp_path / "sentencepiece.model"
    path.write_bytes(vocabulary.model)
    assert Vocabulary.load(path).model == vocabulary.model
    for content in (b"", b"junk", vocabulary.model[:1000], vocabulary.model[:-3]):
        path.write_bytes(content)
        with pytest.raises(NmtError, match=r"sentencepiece\.model is truncated or damaged"):
            Vocabulary.load(path)

"""Errors, positions and frequencies: on planted damage, and against a separate count."""

import random
from collections import Counter
from itertools import chain
from unittest.mock import patch

import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from nmt.evaluation import significance
from nmt.evaluation.buckets import short_and_long
from nmt.evaluation.diagnosis import diagnoses
from nmt.evaluation.frequencies import count_words
from nmt.evaluation.matching import credits, marked, words_of
from nmt.evaluation.report import EvaluationSet, System, build_report
from nmt.evaluation.words import WordCounter, reference_words
from nmt.text.words import spaced_words

COMMON, RARE = [f"common{n}" for n in range(400)], [f"rare{n}" for n in range(400)]
COUNTS = dict.fromkeys(COMMON, 5000) | dict.fromkeys(RARE, 3)
WORDS = st.lists(st.sampled_from("abcde"), max_size=12)
DAMAGE = {
    "none": lambda words: words,
    "cut": lambda words: words[: len(words) * 3 // 5],
    "loop": lambda words: words + words[-2:] * 3,
    "swapped": lambda words: words[len(words) // 2 :] + words[: len(words) // 2],
    "rare": lambda words: ["unknown" if word in RARE else word for word in words],
}


def analysed(references, outputs, counts=COUNTS, resamples=40):
    """Returns the report with all three analyses. `outputs` has each system's lines, by its name."""
    counter = WordCounter(reference_words([references]), list(outputs.values()))
    tallies = [*counter.errors(), *counter.by_position(), *counter.by_frequency(counts)]
    systems = [System(name, lines) for name, lines in outputs.items()]
    with patch.object(significance, "RESAMPLES", resamples):
        return build_report(EvaluationSet([references], references), systems, [15], tallies=tallies)


def recalls(part, bands):
    return [band["recall"] for band in part[bands] if band["words"]]


@pytest.fixture(scope="module")
def planted():
    """Sentences of 10 and of 20 different words. One word in each run of five is rare."""
    draw, sentences = random.Random(0), []
    for length in [10, 20] * 60:
        words = draw.sample(COMMON, length)
        for start, rare in zip(range(0, length, 5), draw.sample(RARE, length // 5), strict=True):
            words[start + draw.randrange(5)] = rare
        sentences.append(words)
    outputs = {name: [" ".join(damage(words)) for words in sentences] for name, damage in DAMAGE.items()}
    return analysed(outputs["none"], outputs, resamples=200)


@pytest.mark.parametrize(
    ("name", "errors", "positions", "frequencies"),
    [
        ("none", [0, 0, 0], [1] * 5, [1, 1]),
        ("cut", [0.4, 0, 0], [1, 1, 1, 0, 0], pytest.approx([0.6, 0.6], abs=0.05)),
        ("loop", [0, 6 / 21, 0], [1] * 5, [1, 1]),
        ("swapped", [0, 0, 0], [1] * 5, [1, 1]),
        ("rare", [0.2, 0, 0.2], pytest.approx([0.8] * 5, abs=0.05), [0, 1]),
    ],
)
def test_each_kind_of_damage_shows_in_its_own_measure_and_in_no_other(planted, name, errors, positions, frequencies):
    system = planted.as_dict()["systems"][list(DAMAGE).index(name)]
    kinds = ("missing", "repeated", "invented")
    assert [system[kind] for kind in kinds] == pytest.approx(errors)
    assert (recalls(system, "positions"), recalls(system, "frequencies")) == (positions, frequencies)
    if name != "none":
        assert [system[f"{kind}_p"] < 0.05 for kind in kinds] == [bool(share) for share in errors]
        assert [band["recall_p"] < 0.05 for band in system["positions"]] == [
            band["recall"] < 1 for band in system["positions"]
        ]


def test_only_the_longer_n_grams_show_swapped_halves(planted):
    _, cut, _, swapped, _ = planted.as_dict()["systems"]
    keys = [f"precision_{order}" for order in (1, 2, 3, 4)]
    assert [cut[key] for key in keys] == [1] * 4
    assert [swapped["buckets"][0][key] for key in keys] == pytest.approx([1, 8 / 9, 6 / 8, 4 / 7])
    theirs = sacrebleu.corpus_bleu(planted.results[3].system.outputs, planted.test_set.references)
    assert [100 * swapped[key] for key in keys] == pytest.approx(theirs.precisions)


def test_the_diagnosis_names_the_planted_damage_and_no_other(planted):
    said = {name: " ".join(sentences) for name, sentences in diagnoses(planted).items()}
    assert [name for name in said if "loses the end of long sentences" in said[name]] == ["cut"]
    assert [name for name in said if "more repeated" in said[name]] == ["loop"]
    assert [name for name in said if "more invented" in said[name]] == ["rare"]
    assert "40.0 more missing than none" in said["cut"] and "does not clearly differ from none" in said["swapped"]
    assert "(1-10 words) to long ones (20+ words), repeated words fall from 38% to 23%" in said["loop"]
    assert "finds 100% of the words that occur 1,000-9,999 times" in said["rare"] and "and 0% of those" in said["rare"]


@pytest.mark.parametrize(
    ("kept", "finding"),
    [
        ([5, 3, 3, 3, 3], "is worse than their beginning: it finds 100% of the first fifth, 60% of the middle one"),
        ([5, 5, 4, 3, 2], "It loses the end"),
        ([5, 0, 0, 0, 0], "It loses the end"),
        ([0, 5, 5, 5, 5], "It loses the beginning"),
        ([3, 3, 3, 3, 5], "is better than their beginning"),
    ],
)
def test_an_end_is_lost_only_if_it_is_far_below_the_rest_of_the_sentence(kept, finding):
    output = [COMMON[5 * fifth + place] for fifth, count in enumerate(kept) for place in range(count)]
    report = analysed([" ".join(COMMON[:25])] * 30, {"a": [" ".join(output)] * 30})
    assert finding in diagnoses(report)["a"][-1]


def test_a_note_says_that_only_the_first_reference_counts():
    references = [["a b c d"], ["a b c e"]]
    tallies = WordCounter(reference_words(references), [references[1]]).errors()
    report = build_report(EvaluationSet(references), [System("a", references[1])], tallies=tallies)
    assert report.results[0].overall["missing"].value == 0.25 and "first reference alone" in report.notes[0]


def test_an_interval_is_that_of_a_binomial_share_where_words_are_independent():
    draw = random.Random(1)
    sentences = [draw.sample(COMMON, 10) for _ in range(200)]
    outputs = [" ".join(word for word in words if draw.random() < 0.7) for words in sentences]
    missing = analysed(list(map(" ".join, sentences)), {"a": outputs}, resamples=400).results[0].overall["missing"]
    assert missing.low < 0.3 < missing.high
    assert (missing.high - missing.low) / 2 == pytest.approx(1.96 * (0.3 * 0.7 / 2000) ** 0.5, rel=0.2)


@given(st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=6))
def test_the_counts_equal_those_of_striking_words_off_a_list(pairs):
    frequencies, bands = {"a": 1, "b": 9, "c": 10, "d": 10_000}, {"e": 0, "a": 1, "b": 1, "c": 2, "d": 5}
    wanted, found, errors = np.zeros(6), np.zeros(6), Counter()
    for reference, output in pairs:
        left = list(reference)
        for place, word in enumerate(output):
            starts = range(max(place - 2, 0), min(place + 1, len(output) - 2))
            loops = any("".join(output).index("".join(output[start : start + 3])) < start for start in starts)
            if word in left:
                left.remove(word)
                found[bands[word]] += 1
            else:
                errors["repeated" if word in reference or loops else "invented"] += 1
        errors["missing"] += len(left)
        np.add.at(wanted, [bands[word] for word in reference], 1)
    counter = WordCounter([pair[0] for pair in pairs], [[" ".join(pair[1]) for pair in pairs]])
    written = sum(len(output) for _, output in pairs)
    assert [tally.counts.sum((0, 1)).tolist() for tally in counter.errors()] == [
        [errors["missing"], wanted.sum()],
        [errors["repeated"], written],
        [errors["invented"], written],
    ]
    by_frequency = [tally.counts.sum((0, 1)) for tally in counter.by_frequency(frequencies)]
    np.testing.assert_allclose(by_frequency, np.transpose([found, wanted]))
    by_position = sum(tally.counts.sum((0, 1)) for tally in counter.by_position())
    np.testing.assert_allclose(by_position, [found.sum(), wanted.sum()])


@given(WORDS, WORDS)
def test_matching_favours_neither_end_of_a_sentence(reference, output):
    assert credits(reference, output) == credits(reference[::-1], output[::-1])[::-1]
    forward, backward = (WordCounter([reference[::way]], [[" ".join(output[::way])]]).by_position() for way in (1, -1))
    np.testing.assert_allclose([one.counts for one in forward], [one.counts for one in backward[::-1]])


def test_the_occurrence_whose_neighbours_agree_is_the_one_matched():
    reference = words_of("the cat sees the dog")
    assert credits(reference, ["the", "cat"]) == [1, 1, 0, 0, 0]
    assert credits(reference, ["the", "dog", "x"]) == [0.5, 0, 0, 0.5, 1]
    assert credits(reference, ["x", "the", "dog"]) == [0, 0, 0, 1, 1]


def test_a_loop_of_wrong_words_is_invented_once_and_then_repeated():
    _, written = marked(["a", "b"], spaced_words("x a x b the story of the story of the story"))
    assert "".join(word[0][1][:1] or "-" for word in written) == "i-i-iiirrrrr"


def test_words_ignore_case_punctuation_and_how_accents_are_composed():
    assert words_of("« L'E\u0301te\u0301, 3 fois ! »") == ["l", "été", "3", "fois"]
    assert words_of("猫は、iPhoneが好き。") == ["猫", "は", "iphone", "が", "好", "き"]
    assert (words_of("น้ำดี"), words_of("हिन्दी भाषा")) == (["น้", "ำ", "ดี"], ["हिन्दी", "भाषा"])
    lines = ["The cat, the dog.", "l'été 猫猫"]
    assert count_words(lines) == Counter(chain.from_iterable(map(words_of, lines)))


def test_text_without_spaces_is_matched_by_characters():
    record = analysed(["我们今天去北京。"], {"a": ["我们去去上海。"]}).as_dict()
    (system,) = record["systems"]
    assert record["word_unit"] == "characters"
    assert [system[kind] for kind in ("missing", "repeated", "invented")] == [4 / 7, 1 / 6, 2 / 6]


def test_a_blank_output_misses_everything_and_has_no_share_of_its_own():
    report = analysed(["a b c"] * 40, {"blank": [""] * 40, "right": ["a b c"] * 40})
    blank, right = report.as_dict()["systems"]
    assert (blank["missing"], blank["repeated"], blank["invented_low"], right["invented_p"]) == (1, None, None, None)
    assert right["long"]["sentences"] == 0 and diagnoses(report)["blank"] == ["It writes no words at all."]


def test_a_band_of_few_sentences_is_thin_and_not_tested():
    references = ["common1 common2"] * 35 + ["common1 rare1"] * 5
    report = analysed(references, {"right": references, "wrong": ["x"] * 40})
    rare, common = (band for band in report.as_dict()["systems"][1]["frequencies"] if band["words"])
    assert (rare["words"], rare["recall"], rare["recall_p"], common["words"]) == (5, 0, None, 75)
    assert common["recall_p"] < 0.05


def test_marks_lie_on_the_words_and_not_on_their_punctuation():
    wanted, written = marked(spaced_words("L'homme voit le chat."), spaced_words("l'ours voit, voit le"))
    assert [piece for word in wanted for piece in word if piece[1]] == [("homme", "missing"), ("chat", "missing")]
    assert written[:2] == [[("l'", ""), ("ours", "invented"), (" ", "")], [("voit", "repeated"), (", ", "")]]


@given(*[st.text("ab É,'猫İ", max_size=20)] * 2)
def test_marks_keep_the_text_and_agree_with_the_counts(reference, output):
    sides = spaced_words(reference), spaced_words(output)
    pieces = marked(*sides)
    assert tuple(["".join(text for text, _ in word) for word in side] for side in pieces) == sides
    kinds = Counter(kind for side in pieces for word in side for _, kind in word)
    tallies = WordCounter([words_of(reference)], [[output]]).errors()
    assert [kinds[tally.measure.key] for tally in tallies] == [tally.counts[0, 0, 0] for tally in tallies]


@given(st.lists(st.integers(0, 30), min_size=1))
def test_the_short_and_the_long_quarter_are_apart(lengths):
    short, long = short_and_long(lengths)
    assert not set(short.lines) & set(long.lines) and short.sentences >= len(lengths) / 4
    assert list(long.lines) == [line for line, length in enumerate(lengths) if length >= long.min]
    assert long.sentences >= len(lengths) / 4 or short.sentences + long.sentences == len(lengths)

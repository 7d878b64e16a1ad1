import re
from itertools import accumulate, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.text.sentences import sentence_starts
from nmt.text.spans import find_spans


def split_sentences(line, language=None):
    starts = sentence_starts(line, language, find_spans(line))
    return [line[start:end].strip() for start, end in pairwise([*starts, len(line)])]


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Who met J. Smith at 3.5 km, e.g. here.", '"Why?" he asked.', "Go!"],
        ["« Non ! »", "Élise part.", "¿Qué?"],
        ["你好。", "他说：“好。”", "“再见！”"],
        ["It works.", "🎉 We are done!👍🏽", "— Good.", "* Next point."],
        ["He turned 30.", "She was born in 1990.", "I didn't.", "They left at 10:30.", "Fine."],
        ["Sie kam am 12. Juni.", "Es war im 19. Jahrhundert.", "„Gut.“", "Er ging."],
        ["1. Open the box.", "2. Close it."],
        ["a dog runs.", "a man sits, etc. and so on.", "is it so?", "yes"],
        ["It sits.[1]", "It runs.²", "example.org says so.", "{name} agrees.", "iPhone users too."],
        ["See No. 5 of Jan. 3, approx. 40 pages.", "He said no.", "It is 5 m.", "Then it ends."],
        ['It says {{ "Stop. Go." }} and <img alt="A dog. It runs."> here.', "Fine."],
        ["It is in the U.S.", "A girl has plan B.", "The U.S. Army met J. A. Smith on Baker St.", "He left."],
        ["ეს კარგია.", "ის მოდის."],
        ["ＧＤＰは３．５％だ．", "高い．"],
    ],
)
def test_sentence_splitting(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


@pytest.mark.parametrize("space", ["", " "])
@pytest.mark.parametrize(
    "sentence", ["وہ آیا۔", "هل جاء؟", "वह आया।", "Նա եկավ։", "መጣ።", "သူလာတယ်။", "គាត់មក។", "ཁོ་ཡོང།", "来た。", "ᐃᓄᒃ᙮"]
)
def test_every_scripts_full_stop_cuts(sentence, space):
    assert split_sentences(sentence + space + sentence) == [sentence] * 2


def test_the_language_says_whether_a_number_with_a_dot_is_an_ordinal():
    line = "Montag, 3. Mai"
    assert split_sentences(line, "de-AT") == [line] and len(split_sentences(line, "en")) == 2


@given(st.text(st.sampled_from(list('aB1 .!?。"»“🙂')) | st.characters()))
def test_splitting_loses_no_character(line):
    assert "".join("".join(split_sentences(line)).split()) == "".join(line.split())


@pytest.mark.parametrize("unit", [".", "a", "!)", " "])
def test_a_long_run_of_one_thing_is_one_sentence(unit):
    assert len(split_sentences("a." + unit * 200_000)) == 1


@pytest.mark.parametrize("language", ["en", "de"])
def test_real_sentences_are_found_again_in_paragraphs(language, corpora):
    lines = (corpora / f"news-commentary/test.{language}").read_text("utf-8").split("\n")
    lines = [line for line in lines if re.search('[.!?]["”»“)]*$', line)]
    found = split_sentences(" ".join(lines), language)
    true, cut = (set(accumulate(len("".join(text.split())) for text in texts)) for texts in (lines, found))
    assert len(true) > 2000 and len(true ^ cut) < 0.015 * len(true)

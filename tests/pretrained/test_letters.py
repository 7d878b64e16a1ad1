"""Letters that a pretrained vocabulary lacks are put back in place of its unknown token."""

import re

import pytest

from nmt.pretrained.letters import MissingLetters

LACKING = "ÄÖÀÂÇÊœëïŞŢ"  # As in T5's vocabulary.


def restored(text, language):
    letters = MissingLetters(language, lambda letter: letter not in LACKING)
    return letters.restore(re.sub(f"[{LACKING}]", "<unk>", text))


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("de", "Ältere Ärzte in Österreich und Ägypten äußern Ärger über Nordsee-Öl und „Änderungen“ am Ölterminal."),
        ("de-AT", "Die Öffentlichkeit, Ökonomen, Äste und die Ästhetik einer Ära. Örtliche Ämter."),
        (
            "fr",
            "À Noël, ma sœur a un œuf. Ça va. À Haïti, en Israël, l'ambiguïté aiguë d'une œuvre naïve. Êtes-vous là?",
        ),
        ("ro", "Şi Ţara are o Şansă. Ştiţi?"),
    ],
)
def test_the_neighbours_decide_the_letter(language, text):
    assert restored(text, language) == text


def test_a_token_that_no_letter_fits_stays_visible():
    assert restored("Siehe <unk> 3, <unk>nicht wahr, Ko<unk>ice.", "de") == "Siehe ⁇ 3, ⁇nicht wahr, Ko⁇ice."


def test_a_model_that_has_the_letters_misses_none():
    assert not MissingLetters("de", lambda _: True) and not MissingLetters("vi", lambda _: False)


@pytest.mark.parametrize("file", ["news-commentary/valid.de", "newstest/newstest2013.fr"])
def test_the_letters_of_real_news_come_back(file, corpora):
    text = (corpora / file).read_text("utf-8")
    lines = [line for line in text.split("\n") if set(line) & set(LACKING)]
    outputs = [restored(line, file[-2:]) for line in lines]
    wrong = [(line, output) for line, output in zip(lines, outputs, strict=True) if line != output]
    assert len(lines) > 50 and len(wrong) < 0.1 * len(lines), wrong
    assert len([output for _, output in wrong if "⁇" not in output]) < 0.02 * len(lines), wrong

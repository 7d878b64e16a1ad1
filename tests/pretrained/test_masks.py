"""Spans come through a model that has no marks."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.pretrained.masks import mask_spans
from nmt.text.spans import find_spans

VALUES = ["{name}", "%s", "a@b.org", "https://a.org/X1", "$5m", "3.11", "9:30", "G20", "X2", "12", "1", "-7"]


def masked(source):
    return mask_spans(source, find_spans(source), [], ("en", "de"))


@pytest.mark.parametrize(
    ("source", "seen", "output", "restored"),
    [
        ("Pay 1,500 now.", None, "Zahle 1.500 jetzt.", "Zahle 1.500 jetzt."),
        ("Get Python 3.11 by 9:30.", None, "Hol Python 3,11 bis 9.30.", "Hol Python 3.11 bis 9:30."),
        ("Get version 2.100 now.", None, "Hol Version 2,100.", "Hol Version 2.100."),
        ("In 2011 some 180 came.", None, "Es kamen 2011 180.", "Es kamen 2011 180."),
        ("Under A$35,000; 18% of us.", "Under X1; 18% of us.", "Unter X1; 18 %.", "Unter A$35.000; 18 %."),
        ("It cost $2.6 billion.", None, "Es kostete 2,6 Milliarden Dollar.", "Es kostete 2,6 Milliarden Dollar."),
        ("Pay $3 million or €20.", None, "Zahl 3 Millionen Dollar oder 20 €.", "Zahl 3 Millionen Dollar oder 20 €."),
        ("Pay $1,250.50 now.", None, "Zahl $1,250,50 jetzt.", "Zahl $1.250,50 jetzt."),
        ("Pay $2,500 or $3.11.", None, "Zahl $2,500 oder 3.11 USD.", "Zahl $2.500 oder 3,11 USD."),
        ("Pay €1.250,50 now.", None, "Zahl 1,250.50 Euro.", "Zahl 1.250,50 Euro."),
        ("Some 1,500 came.", None, "Es kamen 1,500.", "Es kamen 1.500."),
        ("Pay £7 or ¥900.", None, "Zahl 7 Pfund oder 900 Yen.", "Zahl 7 Pfund oder 900 Yen."),
        ("You have $2 messages.", "You have X1 messages.", "Du hast X1 Nachrichten.", "Du hast $2 Nachrichten."),
        ("Come today & tomorrow.", None, "Komm heute und morgen.", "Komm heute und morgen."),
        ("The X1 needs %s.", "The X1 needs XZ1.", "XZ1 braucht der X1.", "%s braucht der X1."),
        ("Call %s.", "Call X1.", "Ruf X1 X1 X2 an.", "Ruf %s an."),
    ],
)
def test_a_kept_span_is_restored(source, seen, output, restored):
    sentence = masked(source)
    assert (sentence.text, sentence.restore(output)) == (seen or source, (restored, ()))


@pytest.mark.parametrize(
    ("source", "output", "lost"),
    [
        ("It is 1.5 long.", "Es ist 15 lang.", "1.5"),
        ("It is 20 long.", "Es ist 120 lang.", "20"),
        ("It is 20 long.", "Es ist G20 lang.", "20"),
        ("Use 1234 5678 now.", "Nimm 5678 1234.", "1234 5678"),
        ("Both 7 cats and 7 dogs.", "Je 7 Katzen und Hunde.", "7"),
        ("It cost $230 billion.", "Es kostete 1 Milliarde.", "$230"),
        ("Pay £12 or €14.", "Zahl 12 € oder 14 €.", "£12"),
        ("Pay Europeans €20.", "Zahl Europeans 20 Dollar.", "€20"),
        ("The G20 met.", "Die G8 tagte.", "G20"),
    ],
)
def test_a_changed_value_is_noticed(source, output, lost):
    assert masked(source).restore(output).unplaced == (lost,)


@pytest.mark.parametrize(("language", "amount"), [("fr", "1 250,50"), ("ja", "1,250.50"), ("de-CH", "1,250.50")])
def test_an_amount_gets_the_targets_separators_or_else_keeps_its_own(language, amount):
    sentence = mask_spans(source := "Pay $1,250.50.", find_spans(source), [], ("en", language))
    assert sentence.restore("Paie 1.250.50 $.") == (f"Paie {amount} $.", ())


def test_a_second_try_leaves_visible_the_amounts_that_came_through():
    sentence = masked("It paid 10 times €300 million and $20.")
    lost = sentence.restore("Es zahlte zehnmal 300 Millionen Euro.").unplaced
    assert sentence.second_try(lost).text == "It paid X1 times €300 million and X2."


@given(st.lists(st.sampled_from(VALUES), min_size=1, max_size=12), st.randoms())
def test_every_span_is_written_once_whatever_the_model_does(values, rng):
    sentence = masked(" and ".join(values)).fully_masked()
    words = sentence.text.split()
    output = " ".join(["und", *rng.choices(words, k=rng.randrange(2 * len(words)))])
    written = sentence.restore(output).text.split()
    assert sorted(word for word in written if word not in ("and", "und")) == sorted(values)

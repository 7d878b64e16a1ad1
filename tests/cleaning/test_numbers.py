"""Numbers are compared by their values."""

from decimal import Decimal

import pytest
from babel.numbers import format_compact_decimal, format_decimal
from hypothesis import given
from hypothesis import strategies as st

from nmt.corpora.noise.numbers import numbers_disagree
from nmt.support.text import normalize


def disagree(english, other, language="de"):
    """The answer may not depend on the direction."""
    english, other = (normalize(f"so: {text}").lower() for text in (english, other))
    found = numbers_disagree(english, other, ("en", language))
    assert found == numbers_disagree(other, english, (language, "en"))
    return found


@pytest.mark.parametrize(
    ("english", "language", "right", "wrong"),
    [
        ("7 mg", "de", "7 mg", "7.000 mg"),
        ("2.5 ml", "de", "2,50 ml", "25 ml"),
        ("2.5 ml", "de", "2,5 ml", "5,2 ml"),
        ("$5.00", "de", "5 $", "500 $"),
        ("a .75 share", "de", "ein Anteil von 0,75", "ein Anteil von 7,5"),
        ("4 dogs", "de", "vier Hunde", "16 Hunde"),
        ("200 euros", "de", "200 Euro", "1400 Euro"),
        ("1950 euros", "de", "1.950 Euro", "50 Euro"),
        ("row 45, seat 6", "de", "Platz 6, Reihe 45", "Reihe 4, Platz 56"),
        ("3 cats and 3 dogs", "de", "je 3 Katzen und Hunde", "3 Katzen und 8 Hunde"),
        ("to -12 degrees", "de", "auf minus 12 Grad", "auf 12 Grad"),
        ("to −12 degrees", "de", "auf -12 Grad", "auf 12 Grad"),
        ("pages 10-12", "de", "Seiten 10 bis 12", "Seiten 10 bis 13"),
        ("1.5 km", "de", "1500 m", "150 m"),
        ("90 miles", "de", "145 km", "175 km"),
        ("2½ cups", "de", "2,5 Tassen", "3,5 Tassen"),
        ("call 555 0123 456", "de", "Telefon 5550-123456", "Telefon 5550-123457"),
        ("version 1.2.3", "de", "Version 1.2.3", "Version 1.2.4"),
        ("March 4, 2021", "de", "04.03.2021", "04.03.2022"),
        ("March 4, 2021", "de", "4.3.21", "04.06.2021"),
        ("2021-03-04", "de", "4.3.2021", "5.3.2021"),
        ("03/04/21", "de", "04.03.2021", "04.06.2021"),
        ("March 4", "de", "4.3.", "5.3."),
        ("in 2007-08", "de", "2007/2008", "2007/2009"),
        ("the 1970s", "de", "die siebziger Jahre des 20. Jahrhunderts", "die 80er Jahre"),
        ("3:30 p.m.", "de", "15:30 Uhr", "15:45 Uhr"),
        ("3:30 p.m.", "de", "15.30 Uhr", "16.30 Uhr"),
        ("4 a.m.", "de", "04:00 Uhr", "16 Uhr"),
        ("9:00", "de", "9 Uhr", "8 Uhr"),
        ("10:15-11:45", "de", "10.15 bis 11.45 Uhr", "10.15 bis 11.55 Uhr"),
        ("5.30 p.m.", "fr", "17 h 30", "17 h 45"),
        ("1.5 million on day 7", "de", "1.500.000 am siebten Tag", "1.600.000 am siebten Tag"),
        ("6 billion people", "de", "6 Mrd. Menschen", "6 Billionen Menschen"),
        ("6 million people", "de", "6 Mill. Menschen", "6 Menschen"),
        ("$2.5bn", "de", "2500 Millionen Dollar", "25 Millionen Dollar"),
        ("7.5 million", "fr", "7, 5 millions", "8, 5 millions"),
        ("4 billion", "es", "4 mil millones", "4 millones"),
        ("with 3,000,000", "ru", "с 3 миллионами", "с 3 миллиардами"),
        ("12 million", "zh", "有 1200 万人", "有 120 万人"),
        ("2 to 3 million", "zh", "200万至300万", "200万至400万"),
        ("350 million", "ja", "3億5000万人", "3億6000万人"),
        ("in 2014", "zh", "二〇一四年", "那一年"),
        ("25 rooms", "ar", "٢٥ غرفة", "٢٦ غرفة"),
        ("3 million", "tgt", "3.000.000", "4.000.000"),
    ],
)
def test_a_value_may_be_written_as_each_language_does_but_not_changed(english, language, right, wrong):
    assert not disagree(english, right, language) and disagree(english, wrong, language)


@given(
    st.integers(1, 999), st.integers(-2, 9), st.sampled_from(["de", "fr", "es", "ru", "zh", "ja", "hi"]), st.booleans()
)
def test_an_amount_agrees_with_itself_in_any_locale_and_not_with_ten_times_itself(digits, power, language, is_compact):
    def written(amount, locale):
        if is_compact and locale != "en" and amount >= 10**6:
            return format_compact_decimal(amount, format_type="long", locale=locale, fraction_digits=2)
        return format_decimal(amount, locale=locale)

    amount = Decimal(digits).scaleb(power)
    assert not disagree(written(amount, "en"), written(amount, language), language)
    assert disagree(written(amount, "en"), written(10 * amount, language), language)


@given(st.lists(st.sampled_from([*"0129٣ .,:-/'h½万", " million", " pm", "000", " km"]), max_size=14).map("".join))
def test_any_text_agrees_with_itself_beside_a_spelled_number(text):
    assert not numbers_disagree(f"{text} and 7 more", f"{text} and seven more", ("en", "en"))


def test_every_number_of_a_long_row_counts():
    row = " and ".join(str(number) for number in range(1001, 4000, 3))
    assert not disagree(row, " und ".join(reversed(row.split(" and ")))) and disagree(row, row + "1")

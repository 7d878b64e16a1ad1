"""Numbers are compared by their values."""

from decimal import Decimal

import pytest
from babel.numbers import format_compact_decimal, format_decimal
from babel.units import format_unit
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
        ("90 miles", "de", "145 km", "145 Meilen"),
        ("10 to 15 miles", "de", "16 bis 24 km", "16 bis 24 Meilen"),
        ("3 weeks", "de", "in 21 Tagen", "in 21 Wochen"),
        ("3 weeks", "ru", "21 день", "21 доллар"),
        ("36 months", "fr", "3 ans", "3 mois"),
        ("150 minutes", "de", "2,5 Stunden", "2,5 Minuten"),
        ("1 hour 45 minutes", "de", "105 Minuten", "105 Gäste"),
        ("5 years and 3 months", "de", "5 Jahre und 3 Monate", "7 Jahre und 3 Monate"),
        ("86 degrees Fahrenheit", "de", "30 Grad Celsius", "30 Grad Fahrenheit"),
        ("425°F", "de", "220 °C", "220 °F"),
        ("375 °F (190 °C)", "de", "190 °C", "190 °C (395 °F)"),
        ("5'9\"", "de", "1,75 m", "1,75 kg"),
        ("155 miles (or so) an hour", "de", "250 km/h", "250 Meilen"),
        ("4 oz", "de", "115 g", "115 Unzen"),
        ("75 cents", "de", "0,75 €", "0,75 Cent"),
        ("$120", "de", "105 Euro", "105 Dollar"),
        ("£2.5 million", "de", "2,9 Mio. Euro", "2,9 Mio. Pfund"),
        ("€40 million", "fr", "45 millions de dollars", "45 millions d'euros"),
        ("40% off", "zh", "打6折", "优惠6%"),
        ("70%", "ja", "7割が", "7%が"),
        ("3 1/2 hours", "de", "3,5 Stunden", "4,5 Stunden"),
        ("1 ¾ km", "de", "1750 m", "1,25 km"),
        ("3/4 l", "de", "750 ml", "0,25 l"),
        ("on 3/4", "de", "am 4.3.", "am 5.3."),
        ("in 1998", "ja", "平成10年に", "平成11年に"),
        ("in 2019", "ja", "令和元年に", "平成元年に"),
        ("in 2001", "zh", "民國90年", "民國91年"),
        ("in 1997", "th", "ในปี พ.ศ. 2540", "ในปี พ.ศ. 2541"),
        ("20 mg", "de", "20 mg", "20 g"),
        ("1,250 g", "de", "1,250 kg", "1,350 kg"),
        ("7 June 2011", "de", "7. Juni 2011", "7. Juli 2011"),
        ("June 7, 2011", "es", "7 de junio de 2011", "7 de julio de 2011"),
        ("“June 2011”", "de", "„Juni 2011“", "im Juli 2011"),
        ("in June 2011 and in May", "de", "im Juni und Mai 2011", "im Juli und April 2011"),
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


@pytest.mark.parametrize("language", ["de", "fr", "es", "ru", "pl", "tr", "zh", "ja"])
@pytest.mark.parametrize(("unit", "other", "factor"), [("week", "day", 7), ("length-mile", "kilometer", 1.6)])
def test_another_value_needs_another_unit(language, unit, other, factor):
    for amount in (5, 15, 35):
        english = format_unit(amount, unit, locale="en")
        assert not disagree(english, format_unit(amount * factor, other, locale=language), language)
        assert disagree(english, format_unit(amount * factor, unit, locale=language), language)


@given(st.lists(st.sampled_from([*"0129٣ .,:-/'h½万", " million", " pm", "000", " km"]), max_size=14).map("".join))
def test_any_text_agrees_with_itself_beside_a_spelled_number(text):
    assert not numbers_disagree(f"{text} and 7 more", f"{text} and seven more", ("en", "en"))


def test_every_number_of_a_long_row_counts():
    row = " and ".join(str(number) for number in range(1001, 4000, 3))
    assert not disagree(row, " und ".join(reversed(row.split(" and ")))) and disagree(row, row + "1")

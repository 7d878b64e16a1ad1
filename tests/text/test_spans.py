"""What is no word, and where a glossary's terms stand."""

import pytest

from nmt.text.glossary import Glossary
from nmt.text.spans import find_spans
from nmt.text.words import scripts_in, without_invisibles

LATIN = frozenset({"LATIN"})


def spans(line, scripts=None, terms=None):
    return [span.output for span in find_spans(line, scripts, Glossary(terms.items()).find(line) if terms else ())]


@pytest.mark.parametrize(
    "span",
    [
        *("https://example.org/a_(b)?c=1&d=%20#e", "WWW.EXAMPLE.ORG", "example.com.au", "first.last+tag@mail.co.uk"),
        *("münchen.de", "example.ch", "https://de.wikipedia.org/wiki/東京", "o'brien@example.org", "a.org/ab,cd--ef"),
        *("{name}", "{}", "{{ user.name | title }}", "{count, plural, one {# dog} other {# dogs}}", "${HOME}", "%s"),
        *("%1$,d", "%zu", "%(count)d", "%.2f", "$(date -u)", "<your name>", "[[Main Page]]", ":smile:", "@ann", "#tag"),
        *('<a href="x y">', "</b>", "<0>", "AX-307", "COVID-19", "x86_64", "v2.1.3", "C++", "f(x)", "a['x']", "iPhone"),
        *("~/.config", "C:\\Users\\Ann", "--force", "`ls -l`", "snake_case", 'name="x"', "🙂", "👨‍👩‍👧", "🇫🇷", "1️⃣"),
        *("7", "250", "0.5 l", "20%", "9:30", "-1,000.50", "10 000", "12.10.2014", "١٢٣٤", "½", "3 x 4", "10 - 20"),
        *("$5m", "£250k", "US$7.50", "€ 5", "9,99 €", "5 mg", "+49 30 555 0142", "DE00 1234 5678 9012 3456 00"),
        *(
            "GB29 NWBK 6016 1331 9268 19",
            "SW1A 1AA",
            "5, 10, 15",
            "ABCD-EFGH",
            "[NAME]",
            "&amp;",
            "9:30 PM",
            "'%s'",
            "(020) 7946 0958",
        ),
    ],
)
@pytest.mark.parametrize("frame", ["See {}.", "(see {}), then", "“{}” is", "见{}。", "it—{}—is"])
def test_a_span_is_found_whole_and_without_its_punctuation(span, frame):
    assert spans(frame.format(span)) == [span]


@pytest.mark.parametrize(
    "line",
    [
        "The U.S.-led team, e.g. a Ph.D. at noon, isn't “well-known” (or is it?) – no...",
        "Ein- und Ausgang, Männer und -frauen; ¿qué? l'homme; col·lecció; red,green -- file(s)",
        "他说：“你好！” वह आया। هل جاء؟ می\u200cخواهم",
    ],
)
def test_ordinary_text_has_no_span(line):
    assert not spans(line)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("A 20-year-old of the 19th century, in the mid-1990s", ["20", "19", "1990"]),
        ("G20's aim, and l'A320 and {name}'s {n}-day trip", ["G20", "A320", "{name}", "{n}"]),
        ("In 2014, 300 came.[1] Hello,{name}", ["2014, 300", "[1]", "{name}"]),
        ("2014年3月 2014년 <b>5</b>", ["2014", "3", "2014", "<b>", "5", "</b>"]),
    ],
)
def test_the_words_beside_a_span_are_left_to_translate(line, expected):
    assert spans(line) == expected


def test_a_script_that_the_model_never_saw_is_a_span():
    assert spans("It says 東京, or «Привет, мир», in Łódź.", LATIN) == ["東京", "Привет, мир"]
    assert scripts_in(["▁dog"] * 100 + ["д", "5"]) == LATIN and scripts_in(["dog", "犬"]) == {"LATIN", "CJK"}


def test_invisible_characters_go_unless_they_part_words():
    assert without_invisibles("gui\xadtar skate\u200bboard\ufeff สวัส\u200bดี") == "guitar skateboard สวัส\u200bดี"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("a children’s playground, a children's playground", ["Tobeplatz", "Tobeplatz"]),
        ("He can't, can’t, and it is five o'clock", []),
        ("The can's lid, l'eau, Ankara'da", ["Dose", "Wasser", "Angora"]),
        ("Windows 10 22H2 at www.can.org", ["W10", "22H2", "www.can.org"]),
    ],
)
def test_a_term_is_a_whole_word_whatever_its_apostrophe(line, expected):
    terms = {"children's playground": "Tobeplatz", "can": "Dose", "clock": "Uhr", "eau": "Wasser", "Ankara": "Angora"}
    assert spans(line, LATIN, terms | {"Windows 10": "W10"}) == expected

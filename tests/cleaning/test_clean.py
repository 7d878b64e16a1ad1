"""`nmt clean`, and the same rules in training."""

import unicodedata
from itertools import compress, islice
from types import SimpleNamespace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from nmt.cleaning.clean import write_pairs
from nmt.cleaning.misaligned import find_misaligned
from nmt.corpora.corpus import open_corpus
from nmt.corpora.identify import _glance, are_plainly_in, identifier
from nmt.corpora.noise import Noise, judge
from nmt.data.prepare import survey
from nmt.data.vocabulary import Vocabulary
from nmt.decoding.sentences import ForcedScore
from nmt.settings.schema import DataSettings
from nmt.support.errors import NmtError
from nmt.support.text import read_lines

ENGLISH, GERMAN = "The weather has been rather bad this week", "Das Wetter war in dieser Woche ziemlich schlecht"
GOOD = [
    (ENGLISH, GERMAN),
    ("It cost 1,000.5 euros in the 1990s, for 10 of us.", "In den 90ern kostete es 1.000,5 Euro, für zehn von uns."),
    ("We counted 10 000 people and 3 < 4 dogs.", "Wir zählten 10.000 Menschen und 3 < 4 Hunde."),
    ("New York", "New York"),
    ("At 6 pm, 1,500,000 of us paid 1.5 euros <in cash>", "Um 18 Uhr zahlten 1,5 Millionen 1,50 Euro („víš“)"),
    ("It &apos;s what we have always said .", "Das ist , was wir immer gesagt haben ."),
    ("They say “PÅ” and « café » in that part of the town", "Dort sagen sie „groß“ und «\xa0café\xa0» zu dem Haus"),
]
BAD = {
    (ENGLISH, " "): "blank",
    (ENGLISH, "Das Wetter war schÃ¶n"): "mojibake",
    ("It wasnâ€™t good", GERMAN): "mojibake",
    (ENGLISH, "Das Wetter war sch\ufffdn"): "mojibake",
    (f"<p>{ENGLISH}</p>", GERMAN): "markup",
    (ENGLISH, f"{GERMAN}&nbsp;heute"): "markup",
    (ENGLISH, f"{ENGLISH}!"): "untranslated",
    (GERMAN, ENGLISH): "swapped",
    (ENGLISH, "Le temps a été plutôt mauvais pendant toute cette semaine"): "wrong language",
    (f"{ENGLISH}, with 5 storms", f"{GERMAN}, mit 6 Stürmen"): "numbers",
    (f"{ENGLISH} for 100 of us", f"{GERMAN} für 1000 von uns"): "numbers",
    (f"{ENGLISH} of 2014", GERMAN): "numbers",
    (ENGLISH.upper(), f" {GERMAN}"): "duplicate",
}


@pytest.fixture
def noisy(tmp_path):
    path = tmp_path / "noisy.tsv"
    path.write_text("".join("\t".join(pair) + "\n" for pair in [("en", "de"), *GOOD, *BAD]), "utf-8")
    return path


def rows(path):
    return [tuple(line.split("\t")) for line in path.read_text("utf-8").split("\n")[:-1]]


def test_each_kind_of_noise_goes_with_its_reason_and_the_rest_stays(noisy, nmt, tmp_path):
    done = nmt("clean", noisy, "-o", "kept.tsv", "--rejected", "gone.tsv")
    assert rows(tmp_path / "kept.tsv") == [("en", "de"), *GOOD]
    assert rows(tmp_path / "gone.tsv") == [("en", "de", "reason"), *((*pair, reason) for pair, reason in BAD.items())]
    assert "Kept 7 of 20 pairs" in done.stdout and " 3  mojibake" in done.stdout
    assert "is an input" in nmt("clean", noisy, "-o", noisy, status=2).stderr


def test_training_applies_the_same_rules_or_says_what_they_would_drop(noisy):
    corpus = open_corpus([str(noisy)], None, None)
    assert survey(corpus, DataSettings(clean=True)).pairs["train"] == len(GOOD)
    noisy.write_text("en\tde\n" + "".join(f"{ENGLISH} {n}\t{GERMAN} {n + (n % 20 < 10)}\n" for n in range(38)))
    (note,) = [text for text in survey(corpus, DataSettings(max_pairs=1)).notes if "nmt clean" in text]
    assert "about 100% of the pairs" in note


def test_decomposed_accents_change_no_verdict():
    pairs = [*GOOD, *BAD]
    decomposed = [tuple(unicodedata.normalize("NFD", side) for side in pair) for pair in pairs]
    assert decomposed != pairs
    for ours, theirs in zip(judge(("en", "de"), decomposed), judge(("en", "de"), pairs), strict=True):
        assert ours.tolist() == theirs.tolist()


def test_a_language_that_cannot_be_identified_is_never_dropped():
    pair = (ENGLISH, "Ka pai te rangi i tenei wiki, engari he makariri")
    assert [Noise(judge(("en", code), [pair])[0][0]) for code in ("rar", "tgt", "de")] == [0, 0, Noise.WRONG_LANGUAGE]
    assert judge(("en", "zh"), [("It has 100,000 people", "那里一共有10万人口居住")])[0][0] == Noise.NONE


CELLS = st.text(st.sampled_from('ab ",;'), min_size=1, max_size=5).filter(str.strip)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=4))
@example([('"Yes, sir"', '"Ja, Herr"'), ("No", "Nein")])
def test_what_is_kept_is_read_back_unchanged(tmp_path_factory, pairs):
    path = tmp_path_factory.mktemp("kept") / "kept.tsv"
    corpus = SimpleNamespace(languages=("en", "de"), pairs=lambda _: pairs)
    write_pairs(corpus, [0] * len(pairs), path, rejected=False)
    assert list(open_corpus([str(path)], None, None).pairs("train")) == pairs


@pytest.mark.parametrize(
    ("english", "german", "wrong"),
    [
        ("March 4, 2021", "04.03.2021", "04.03.2022"),
        ("2021-03-04", "4.3.2021", "5.3.2021"),
        ("03/04/21", "04.03.2021", "04.06.2021"),
        ("March 4", "4.3.", "5.3."),
        ("3:30 p.m.", "15:30 Uhr", "15:45 Uhr"),
        ("3:30 p.m.", "15.30 Uhr", "16.30 Uhr"),
        ("9:00", "9 Uhr", "8 Uhr"),
        ("$5.00", "5 $", "6 $"),
        ("1.5 million on day 7", "1.500.000 am siebten Tag", "1.600.000 am siebten Tag"),
    ],
)
def test_dates_times_and_prices_may_be_written_as_each_language_does(english, german, wrong):
    pairs = [(f"{ENGLISH}: {english}", f"{GERMAN}: {ending}") for ending in (german, wrong)]
    assert judge(("en", "de"), pairs)[0].tolist() == [Noise.NONE, Noise.NUMBERS]


def test_a_pair_is_misaligned_if_its_source_does_not_help(capsys):
    def score(sources, targets):
        """A model that knows the right source, and finds some targets hard anyway."""
        pairs = zip(sources, targets, strict=True)
        return [ForcedScore(["x"], [-int(target) % 7 - 9 + 3 * (source == target)]) for source, target in pairs]

    model = SimpleNamespace(score=score, vocabulary=Vocabulary.train(["1 2 3"], 300))
    pairs = [(str(number), str(number + 100 * (number % 3 == 0))) for number in range(30)]
    assert find_misaligned(model, pairs, 30).tolist() == [number % 3 == 0 for number in range(30)]
    assert "33% of the scored pairs" in capsys.readouterr().err
    find_misaligned(model, [pair for pair in pairs if pair[0] == pair[1]] + pairs[:1], 21)
    assert "warning" not in capsys.readouterr().err
    with pytest.raises(NmtError, match="too weak"):
        find_misaligned(model, [(source, "-1") for source, _ in pairs], 30)


def test_languages_are_scored_in_bulk_as_the_library_scores_them(corpora):
    files = ("multi30k/valid.en", "multi30k/valid.de", "iwslt15/test.vi", "europarl/valid.fr")
    lines = [line for file in files for line in islice(read_lines(corpora / file), 200)]
    lines += ["", "12", "ДОБРЫЙ ДЕНЬ ВСЕМ ВАМ", "今天天气很好，我们去公园散步吧。"]
    for language in ("en", "de", "zh"):
        cleared = are_plainly_in(lines, language)
        named = [identifier().classify(_glance(line))[0] == language for line in lines]
        assert all(compress(named, cleared)) and sum(cleared) >= 0.8 * sum(named) > 0

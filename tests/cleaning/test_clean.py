"""`nmt clean`, and the same rules in training."""

import random
import unicodedata
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from nmt.cleaning.clean import Verdicts, write_kept
from nmt.cleaning.misaligned import find_misaligned
from nmt.corpora.corpus import open_corpus
from nmt.corpora.identify import wrong_language, wrong_languages
from nmt.corpora.noise.repair import repair
from nmt.corpora.noise.rules import Noise, judge, repaired
from nmt.corpora.selection import select
from nmt.data.prepare import prepare, survey
from nmt.data.vocabulary import Vocabulary
from nmt.decoding.scores import ForcedScore
from nmt.settings.schema import DataSettings
from nmt.support.errors import NmtError
from nmt.support.text import normalize, read_lines

ENGLISH, GERMAN = "The weather has been rather bad this week", "Das Wetter war in dieser Woche ziemlich schlecht"
GOOD = [
    (ENGLISH, GERMAN),
    ("It cost 1,000.5 euros in the 1990s, for 10 of us.", "In den 90ern kostete es 1.000,5 Euro, für zehn von uns."),
    ("We counted 10 000 people and 3 < 4 dogs.", "Wir zählten 10.000 Menschen und 3 < 4 Hunde."),
    ("New York", "New York"),
    ("At 6 pm, 1,500,000 of us paid 1.5 euros <in cash>", "Um 18 Uhr zahlten 1,5 Millionen 1,50 Euro („víš“)"),
    ("It &apos;s what we have always said .", "Das ist , was wir immer gesagt haben ."),
    ("They say “PÅ” and « café » in that part of the town", "Dort sagen sie „groß“ und «\xa0café\xa0» zu dem Haus"),
    ('Open <a href="/en">the menu</a> first.', 'Öffnen Sie zuerst <a href="/de">das Menü</a>.'),
    ("Hold <Shift> while you drag the file.", "Halten Sie beim Ziehen der Datei die Umschalttaste."),
    ("Syntax: move <table> <folder>", "Aufruf: move <Tabelle> <Ordner>"),
    ("Write <code>&lt;br&gt;</code> for a new line.", "Schreiben Sie <code>&lt;br&gt;</code> für eine neue Zeile."),
    ("See example.org/find?all for more.", "Mehr steht unter example.org/find?all bereit."),
    ("No, no, no, no, no!", "Nein, nein, nein, nein!"),
    ("Not applicable", "N/A"),
    ("%(first_name)s %(last_name)s (%(user_id)s)", "%(first_name)s %(last_name)s (%(user_id)s)"),
    ("Johann Sebastian Bach", "Johann Sebastian Bach"),
    ("Only Zdeněk Křížek and Jiří Dvořák", "Nur Zdeněk Křížek und Jiří Dvořák"),
    ("June", "Juni"),
    ("June", "Juni"),
]
DAMAGED = {
    ("The salt &amp; pepper are here.", "Salz&nbsp;und Pfeffer sind hier."): (
        "The salt & pepper are here.",
        "Salz\xa0und Pfeffer sind hier.",
    ),
    ("It&#39;s &amp;quot;free&amp;quot;&#10;today.", "Heute ist es gratis."): (
        'It\'s "free" today.',
        "Heute ist es gratis.",
    ),
    ("It wasnâ€™t nice.", "Es war nicht schÃ¶n."): ("It wasn’t nice.", "Es war nicht schön."),
    ("That isn\x92t mine.", "Das gehört mir nicht."): ("That isn’t mine.", "Das gehört mir nicht."),
}
BAD = {
    (ENGLISH, " "): "blank",
    (ENGLISH, "Das Wetter war sch\ufffdn"): "mojibake",
    (ENGLISH, "Das Wetter war ?beraus schlecht"): "mojibake",
    (ENGLISH, "?????? ???? ?????? ?? ???? ??????"): "mojibake",
    (ENGLISH, "#REF!"): "no translation",
    ("It rains.", "n/a"): "no translation",
    ("---", GERMAN): "no translation",
    (ENGLISH, "Das Wetter war in der Woche in der Woche in der Woche in der Woche"): "loop",
    (f"{ENGLISH}, and nobody expects it to get any better soon", "Gut."): "length",
    (f"<i>{ENGLISH}</i>", f"{GERMAN}<br>"): "markup",
    (f"<p>{ENGLISH}</p>", GERMAN): "markup",
    (ENGLISH, f"{ENGLISH}!"): "untranslated",
    (GERMAN, ENGLISH): "swapped",
    (ENGLISH, "Le temps a été plutôt mauvais pendant toute cette semaine"): "wrong language",
    (f"{ENGLISH}, with 5 storms", f"{GERMAN}, mit 6 Stürmen"): "numbers",
    (f"{ENGLISH} for 100 of us", f"{GERMAN} für 1000 von uns"): "numbers",
    (f"{ENGLISH} of 2014", GERMAN): "numbers",
    (ENGLISH.upper(), f" {GERMAN}"): "duplicate",
    ("The salt &#38; pepper are here.", "Salz und Pfeffer sind hier."): "duplicate",
}


@pytest.fixture
def noisy(tmp_path):
    path = tmp_path / "noisy.tsv"
    path.write_text("".join("\t".join(pair) + "\n" for pair in [("en", "de"), *GOOD, *DAMAGED, *BAD]), "utf-8")
    return path


def rows(path):
    return [tuple(line.split("\t")) for line in path.read_text("utf-8").split("\n")[:-1]]


def reasons(pairs, languages=("en", "de")):
    return [Noise(kind).reason for kind in judge(languages, repaired(pairs)[0])]


def test_each_kind_of_noise_goes_with_its_reason_and_the_rest_stays(noisy, nmt, tmp_path):
    done = nmt("clean", noisy, "-o", "kept.tsv", "--rejected", "gone.tsv")
    assert rows(tmp_path / "kept.tsv") == [("en", "de"), *GOOD, *DAMAGED.values()]
    assert rows(tmp_path / "gone.tsv") == [("en", "de", "reason"), *((*pair, reason) for pair, reason in BAD.items())]
    assert "Kept 23 of 42 pairs (54.8%), 4 of them repaired." in done.stdout and " 3  mojibake" in done.stdout
    assert "is an input" in nmt("clean", noisy, "-o", noisy, status=2).stderr


def test_either_table_can_go_to_stdout_which_then_holds_nothing_else(noisy, nmt, tmp_path):
    done = nmt("clean", noisy, "-o", "-")
    assert done.stdout == "".join("\t".join(pair) + "\n" for pair in [("en", "de"), *GOOD, *DAMAGED.values()])
    assert "Kept 23" in done.stderr and not (tmp_path / "-").exists()
    assert "only one" in nmt("clean", noisy, "-o", "-", "--rejected", "-", status=2).stderr


@pytest.mark.parametrize("sample_size", [2, 1000])
def test_training_gets_the_repaired_pairs(noisy, monkeypatch, sample_size):
    monkeypatch.setattr("nmt.data.prepare.VOCABULARY_SAMPLE", sample_size)  # Past the sample, pairs are read again.
    monkeypatch.setattr("nmt.corpora.selection.MAX_HELD_OUT", 0)
    data = prepare(open_corpus([str(noisy)], None, None), DataSettings(clean=True, vocabulary_size=400 + sample_size))
    expected = [data.vocabulary.encode(list(pair)) for pair in [*GOOD, *DAMAGED.values()]]
    assert [[data.train.source(n).tolist(), data.train.target(n).tolist()] for n in range(len(data.train))] == expected
    assert "Repaired the entities or the mojibake of 4 training pairs (data.clean)." in data.report.notes


def test_a_repair_moves_no_pair_between_training_and_the_test_set(tmp_path):
    """`nmt eval --data` holds out the test set without cleaning."""
    (path := tmp_path / "c.tsv").write_text("en\tde\n" + "".join(f"Q&amp;A {n}\tFrage {n}\n" for n in range(300)))
    raw, clean = (select(open_corpus([str(path)], None, None), DataSettings(clean=on), 0) for on in (False, True))
    assert raw.test and clean.test == [(source.replace("&amp;", "&"), target) for source, target in raw.test]


def test_without_cleaning_the_report_says_what_would_go(noisy):
    corpus = open_corpus([str(noisy)], None, None)
    noisy.write_text("en\tde\n" + "".join(f"{ENGLISH} {n}\t{GERMAN} {n + (n % 20 < 10)}\n" for n in range(38)))
    (note,) = [text for text in survey(corpus, DataSettings(max_pairs=1)).notes if "nmt clean" in text]
    assert "about 100% of the pairs" in note


def test_decomposed_accents_change_no_verdict():
    pairs = [*GOOD, *DAMAGED, *BAD]
    decomposed = [tuple(unicodedata.normalize("NFD", side) for side in pair) for pair in pairs]
    assert decomposed != pairs
    assert repaired(decomposed)[0] == repaired(pairs)[0]


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252"])
@pytest.mark.parametrize("text", ["Größe und Maß", "Voilà déjà l’été", "Привет, мир", "天气好吗", "Good 👌 job"])
def test_mojibake_is_undone_and_sound_text_is_left(text, encoding):
    garbled = "".join(bytes([byte]).decode(encoding, "ignore") or chr(byte) for byte in text.encode())
    assert repair((garbled, text)) == (text, text)


@pytest.mark.parametrize("word", ["MANHÃ", "ROMÃ", "CAFÉ", "café", "PÅ", "Spaß", "YHTEENSÄ", "Úžas", "VÝŠ", "3 ×"])
def test_correct_text_that_happens_to_be_valid_utf_8_stays(word):
    endings = ["”", "»", "“", "…", "…”", "®", "—so", "’s", "\xa0!", "\xa0»", "²", " so"]
    pairs = [("So", f"So {opening}{word}{ending}") for opening in ("", "“", "«") for ending in endings]
    assert list(map(repair, pairs)) == pairs


@pytest.mark.parametrize("text", ["Até “AMANHÃ”", "Österreich", "ein Café", "20 °C", "£5", "İstanbul’da", "może"])
def test_one_garbled_character_is_enough_and_decoding_stops_at_correct_text(text):
    assert repair(("So", text.encode().decode("latin-1"))) == ("So", text)


def test_a_side_that_is_garbled_only_in_part_is_never_changed():
    pairs = [("The nice doors stay shut.", "Die schönen TÃ¼ren bleiben zu."), ("It is â \x80 \x94 so", "Es ist so")]
    assert list(map(repair, pairs)) == pairs and reasons(pairs) == ["mojibake"] * 2
    assert repair(("Europe", "châu Â Cái nào")) == ("Europe", "châu Â Cái nào")


def test_an_entity_that_both_sides_speak_of_stays():
    pairs = [("Type &shy; here.", "Tippe &shy;, bitte."), ("A reference (&#228;)", "Ein Verweis (&#228;)")]
    assert list(map(repair, pairs)) == pairs
    assert repair(("Up &ndash; down", "Auf und ab &#12x;")) == ("Up – down", "Auf und ab &#12x;")


def test_tags_that_mean_the_same_and_inner_line_breaks_are_no_markup():
    targets = ["<strong>Nie</strong> <em>mehr</em>", "<b>Nie</b><br /><i>mehr</i>", "<b>Nie</b> mehr"]
    targets += ["<b>Nie</b> <i>mehr</i><br>"]
    assert reasons([("<b>Never</b> <i>again</i>", target) for target in targets]) == ["none"] * 2 + ["markup"] * 2


def test_japanese_without_kana_is_not_taken_for_chinese():
    english = "Report of the committee on the environment"
    pairs = [(english, "地球環境問題対策委員会最終報告書"), (english, "这是环境问题委员会的最终报告书")]
    assert reasons(pairs, ("en", "ja")) == ["none", "wrong language"]


@pytest.mark.parametrize("filler", ["7", "n. a.", "[object Object]", "https://example.com/a/rather/long/address"])
def test_a_side_without_words_translates_no_sentence(filler):
    assert reasons([(f"{ENGLISH}.", filler), ("seven or so", filler)]) == ["no translation", "none"]


def test_an_acronym_may_be_spelled_out():
    assert reasons([("NATO", "Organisation des Nordatlantikvertrags von damals")]) == ["none"]


def test_a_language_that_cannot_be_identified_is_never_dropped():
    pair = (ENGLISH, "Ka pai te rangi i tenei wiki, engari he makariri")
    assert [reasons([pair], ("en", code))[0] for code in ("rar", "tgt", "de")] == ["none", "none", "wrong language"]


def test_length_and_loops_are_judged_in_a_script_without_spaces():
    english = "The committee will vote on the report at its next sitting."
    pairs = [
        (english, "委员会下次开会表决该报告。"),
        (english, "好。"),
        (english, "委员会将表决表决表决表决表决表决。"),
    ]
    assert reasons(pairs, ("en", "zh")) == ["none", "length", "loop"]


CELLS = st.text(st.sampled_from('ab ",;'), min_size=1, max_size=5).filter(str.strip)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=4))
@example([('"Yes, sir"', '"Ja, Herr"'), ("No", "Nein")])
@example([(" ;", '"'), ('"', ";")])
def test_what_is_kept_is_read_back_unchanged(tmp_path_factory, pairs):
    path = tmp_path_factory.mktemp("kept") / "kept.tsv"
    corpus = SimpleNamespace(languages=("en", "de"), pairs=lambda _: pairs)
    with path.open("w", encoding="utf-8", newline="\n") as file:
        write_kept(corpus, Verdicts(*np.zeros((2, len(pairs)), np.uint8)), file)
    assert list(open_corpus([str(path)], None, None).pairs("train")) == pairs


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
        find_misaligned(model, [(source, f"0{source}") for source, _ in pairs], 30)


def test_good_pairs_stay_beside_their_near_copies():
    def score(sources, targets):
        """A model that gains from each word of the target that the source has too."""
        pairs = zip(sources, targets, strict=True)
        return [ForcedScore(["x"], [len(set(source.split()) & set(target.split())) - 20]) for source, target in pairs]

    model, chance = SimpleNamespace(score=score, vocabulary=Vocabulary.train(["1 2 3"], 300)), random.Random(0)
    lines = [" ".join(str(chance.randrange(10**5)) for _ in range(10)) for _ in range(22)]
    pairs = [(f"{line} {ending}",) * 2 for line in lines[:20] for ending in "abc"] + [(lines[20], lines[21])]
    assert find_misaligned(model, pairs, 61).tolist() == [False] * 60 + [True]
    with pytest.raises(NmtError, match="too alike"):
        find_misaligned(model, [(f"{lines[0]} {number}",) * 2 for number in range(10)], 10)


def test_languages_are_judged_in_bulk_as_the_library_judges_them(corpora):
    files = ("multi30k/valid.en", "multi30k/valid.de", "iwslt15/test.vi", "europarl/valid.fr")
    lines = [normalize(line) for file in files for line in islice(read_lines(corpora / file), 100)]
    lines += ["", "12", "ДОБРЫЙ ДЕНЬ ВСЕМ ВАМ", "今天天气很好，我们去公园散步吧。", "Ово је веома леп дан за шетњу."]
    for language in ("en", "sr", "zh"):
        assert wrong_languages(lines, language) == [wrong_language(line, language) for line in lines]


def test_nearly_all_of_a_published_test_set_stays(corpora):
    english, german = (read_lines(corpora / f"news-commentary/valid.{code}") for code in ("en", "de"))
    assert reasons(list(zip(english, german, strict=True))).count("none") >= 0.99 * 3000

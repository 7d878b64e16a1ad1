"""Capitals, spans and a glossary, through a trained run."""

import csv
import gzip
import json

import docx
import numpy as np
import pytest
from models import train_toy
from server import Server

from nmt import NmtError, Translator
from nmt.data.marks import SLOTS, byte_of
from nmt.data.vocabulary import FIRST_BYTE
from nmt.evaluation.systems import CachedTranslator
from nmt.runs.folder import Run
from nmt.text.words import shown_words

SLOT_IDS = [FIRST_BYTE + byte_of(mark) for mark in SLOTS]
SPANS = ["https://a.org/B?c=1", "AX-307", "{name}", "🙂", "20481", "<b>", "</b>"]


@pytest.fixture(scope="module")
def run(short_corpus, tmp_path_factory):
    settings = {"model.dropout": 0, "training.learning_rate": 0.03, "training.validations": 1}
    settings |= {"model.embedding_size": 32, "model.hidden_size": 32}
    return train_toy(short_corpus, tmp_path_factory.mktemp("marks") / "run", settings, max_steps=120)


@pytest.fixture(scope="module")
def translator(run):
    return Translator.load(run)


def test_capitals_and_title_case_mean_the_same(translator):
    lines = ["Paul sees us often.", "PAUL SEES US OFTEN.", "Paul Sees Us Often."]
    assert translator.translate(lines) == [
        "Paul nous voit souvent.",
        "PAUL NOUS VOIT SOUVENT.",
        "Paul nous voit souvent.",
    ]


@pytest.mark.parametrize("search", [{"beam": 1}, {"beam": 3}, {"sample": True, "temperature": 3.0}])
def test_each_span_comes_once_and_search_writes_no_other_slot(translator, search):
    lines = ["He sees " + " us ".join(SPANS[:count]) + " here." for count in range(len(SPANS) + 1)]
    for count, results in enumerate(translator.search(lines, 3, **search)):
        for found in results:
            assert [found.text.count(span) for span in SPANS] == [1] * count + [0] * (len(SPANS) - count)
            assert np.isin(found.ids, SLOT_IDS).sum() <= count


@pytest.mark.parametrize(
    "value", ["7", "9:30", "$5m", "0.5 l", "(020) 7946 0958", "a.com.au", "%1$,d", "東京", "{a | b}"]
)
def test_whatever_is_no_word_passes_unchanged(translator, value):
    (text,) = translator.translate([f"She sees {value} here."])
    assert text.count(value) == 1 and text.startswith("Elle ")


def test_layout_and_markup_change_no_word(translator):
    first, second = translator.translate(["Paul sees us often.", "She hears you."])
    lines = {
        "  2. Paul sees us often. She hears you.": f"  2. {first} {second}",
        "- Paul sees us of\xadten.\tShe he\u200bars you.\ufeff": f"- {first}\t{second}",
        "<p><b>Paul sees us often.</b> She hears you.</p>": f"<p><b>{first}</b> {second}</p>",
        "Привет, мир!": "Привет, мир!",
        "She hears you.\r\n": second,
    }
    assert translator.translate(lines) == list(lines.values())
    assert translator.translate_text("Paul sees us **often**.", "markdown") == "Paul nous voit **souvent**."


def test_attention_is_by_characters_where_there_are_no_spaces(translator):
    (found,) = translator.align_tokens(["She sees 東京都."], ["Elle voit 東京都."], shown_words)
    assert found.source_words == ["She", "sees", "東", "京", "都", "."] and (found.weights > 0).all()


def test_n_best_lists_of_several_sentences_differ_and_are_ranked(translator):
    (found,) = translator.search(["1. Paul sees us. She hears you."], 3)
    assert len({one.text for one in found}) == 3 and all(one.text.startswith("1. ") for one in found)
    assert [one.score for one in found] == sorted((one.score for one in found), reverse=True)
    assert found[0].score == pytest.approx(
        sum(one[0].score for one in translator.search(["Paul sees us.", "She hears you."]))
    )


def test_links_count_the_words_of_the_whole_line(run, nmt):
    row = json.loads(nmt("translate", "-m", run, "--jsonl", "--align", stdin="- Paul sees us. Marie sees us.").stdout)
    assert row["translation"] == "- Paul nous voit. Marie nous voit."
    sentence_of = [0, 1, 1, 1, 2, 2, 2]
    assert [sentence_of[source] for source, _ in sorted(row["links"], key=lambda link: link[1])] == sentence_of


def test_a_run_on_joined_sentences_and_evaluation_never_cut(run, short_corpus, tmp_path):
    paragraph = "Paul sees us. She hears you."
    joined = Translator.load(train_toy(short_corpus, tmp_path / "joined", join=2, max_steps=1))
    assert (
        joined.translate([paragraph])
        == joined.translate_whole([paragraph])
        != joined.translate([paragraph], split=True)
    )
    (output,) = CachedTranslator.open(str(run), {}).system("run", [paragraph]).outputs
    assert (
        [output]
        == Translator.load(run).translate([paragraph], split=False)
        != Translator.load(run).translate([paragraph])
    )


def test_a_wrapped_file_goes_by_paragraphs_and_a_pipe_by_lines(run, translator, nmt, tmp_path):
    text = "Paul sees us often. She\nhears you here. Marie\nhelps me.\n"
    (tmp_path / "text").write_text(text)
    wrapped = nmt("translate", "text", "-m", run).stdout
    assert wrapped.count("\n") == 3 and wrapped.split() == translator.translate([" ".join(text.split())])[0].split()
    assert nmt("translate", "-m", run, "--format", "prose", stdin=text).stdout == wrapped
    by_lines = "\n".join(translator.translate(text.splitlines())) + "\n"
    assert nmt("translate", "-m", run, stdin=text).stdout == by_lines != wrapped
    assert nmt("translate", "text", "-m", run, "--format", "lines").stdout == by_lines
    assert len(nmt("translate", "text", "-m", run, "--scores").stdout.split("|||")) == 4


def test_a_document_is_known_by_its_name_however_it_was_saved(run, nmt, tmp_path):
    page = "# Paul sees us\n\n    She hears you.\n\n[She hears you.](a.html)"
    (tmp_path / "page.MD.gz").write_bytes(gzip.compress(page.replace("\n", "\r\n").encode("utf-16")))
    nmt("translate", "page.MD.gz", "-m", run, "-o", "out.md")
    expected = "# Paul nous voit\n\n    She hears you.\n\n[Elle vous entend.](a.html)\n"
    assert (tmp_path / "out.md").read_bytes().decode() == expected
    assert nmt("translate", "-m", run, "--format", "markdown", stdin=page).stdout == expected
    assert "each line" in nmt("translate", "-m", run, "--format", "srt", "--jsonl", status=2).stderr

    document = docx.Document()
    document.add_paragraph("She hears you.")
    document.save(tmp_path / "letter.docx")
    nmt("translate", "letter.docx", "-m", run, "-o", "lettre.docx")
    assert docx.Document(tmp_path / "lettre.docx").paragraphs[0].text == "Elle vous entend."


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.docx", "PK\x03\x04cut", "a.docx: not a Word document"),
        ("a.srt", "1\n00:00:01,000 --> 00:00:02,000\nHe\n\n2\n00:00:0", "a.srt, line 5: a cue lacks its times"),
        ("a.csv", "1,He sees us", "a.csv is in a format that nmt does not translate"),
        ("a.html", "<p>He sees us.</p>\n<p>" + "word " * 5000, "a.html, line 2 has"),
    ],
)
def test_a_damaged_document_is_refused_and_nothing_is_written(run, nmt, tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    assert cause in nmt("translate", name, "-m", run, "-o", "out", status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_the_review_lists_the_lines_to_distrust(run, tiny_runs, nmt, tmp_path):
    german = "=Der schnelle braune Fuchs springt über den faulen Hund."
    lines = f"Paul sees us.\n\n{german}\nПривет, мир!\n"
    done = nmt("translate", "-m", run, "--review", "review.tsv", stdin=lines)
    first, second = csv.DictReader((tmp_path / "review.tsv").read_text("utf-8").splitlines(), delimiter="\t")
    assert (first["line"], first["source"]) == ("3", f"'{german}") and "other language" in first["reason"]
    assert second == {"line": "4", "reason": "other language", "source": "Привет, мир!", "translation": "Привет, мир!"}
    assert (
        "check 2 of 3 lines" in done.stderr and "check 2 of 3 lines" in nmt("translate", "-m", run, stdin=lines).stderr
    )
    nmt("translate", "-m", tiny_runs["bahdanau"], "--review", "review.tsv", stdin="He sees 250 cats.")
    assert "1\tnumber or span differs" in (tmp_path / "review.tsv").read_text("utf-8")


def test_the_server_takes_a_glossary_and_html(run, tiny_runs, nmt, tmp_path):
    (tmp_path / "terms.tsv").write_text("Marie\tla Reine\n")
    with Server(tmp_path, "-m", run, "--glossary", "en-fr=terms.tsv") as server:
        assert server.post(q="Marie sees you.")["translatedText"].startswith("la Reine ")
        page = '<p>Paul sees us <a href="/x"><b>often</b></a>.<sup>1</sup> <i translate="no">He sees us.</i></p>'
        assert server.post(q=page, format="html")["translatedText"] == page.replace("sees us <", "nous voit <").replace(
            "often", "souvent"
        )
        assert "not valid HTML" in server.post(q=f"&#{'1' * 5000};", format="html", status=400)["error"]
    assert "not served" in nmt("serve", "--port", 0, "-m", run, "--glossary", "en-de=terms.tsv", status=2).stderr


def test_scores_and_links_speak_of_the_users_words(translator):
    source, target = 'She sees <a href="x y">PAUL</a> 2014.', 'Elle voit <a href="x y">PAUL</a> 2014.'
    (score,), (alignment,) = translator.score([source], [target]), translator.align([source], [target])
    assert "".join(score.tokens).replace("▁", " ") == f" {target}</s>" and len(score.token_log_probs) == len(
        score.tokens
    )
    assert (alignment.source_words, alignment.target_words) == (source.split(), target.split())
    assert alignment.weights.shape == (6, 6) and (alignment.weights > 0).all()
    source = "She sees PAUL 2014."
    ((found,),) = translator.search([source])
    assert translator.score([source], [found.ids])[0].log_prob == pytest.approx(found.log_prob, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "content"),
    [("terms.tsv", "Marie\tla Reine\nus\tnous-mêmes\n"), ("terms.csv", "\ufefffr;en\r\nla Reine;Marie\r\n")],
)
def test_a_glossary_is_followed(run, translator, nmt, tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    done = nmt("translate", "-m", run, "--glossary", name, "--jsonl", "--align", stdin="Marie sees you.\nMarie\n")
    first, second = (json.loads(line)["translation"] for line in done.stdout.splitlines())
    assert first.count("la Reine") == 1 and second == "la Reine"
    assert translator.translate(["Marie sees you."], glossary={"Marie": "la Reine"}) == [first]
    assert Translator.load(run, glossary=tmp_path / name).translate(["Marie sees you."]) == [first]


def test_an_ambiguous_glossary_needs_its_columns_and_tells_what_it_skipped(run, translator, nmt, tmp_path, capsys):
    path = tmp_path / "terms.tsv"
    path.write_text("Names\na queen\tMarie\tla Reine\n")
    assert "--columns" in nmt("translate", "-m", run, "--glossary", path, stdin="Marie\n", status=1).stderr
    done = nmt("translate", "-m", run, "--glossary", path, "--columns", "2,3", stdin="Marie\n")
    assert done.stdout == "la Reine\n" and "Skipped in terms.tsv: 1" in done.stderr
    assert translator.translate(["Marie"], glossary=(path, "2,3")) == ["la Reine"]
    assert "Skipped in terms.tsv: 1" in capsys.readouterr().err
    with Server(tmp_path, "-m", run, "--glossary", path, "--columns", "2,3") as server:
        assert server.post(q="Marie")["translatedText"] == "la Reine"


def test_a_glossary_skips_and_counts_its_rows_with_one_side(translator, tmp_path, capsys):
    path = tmp_path / "terms.tsv"
    path.write_text("en\tfr\nPeople\t\nMarie\tla Reine\nPaul\t \nPlaces\n\tla ville\nen\tfr\n")
    assert translator.translate(["Marie"], glossary=path) == ["la Reine"]
    assert "Skipped in terms.tsv: 4 without a term or a translation, such as 'People'." in capsys.readouterr().err
    path.write_text("en\tfr\nPeople\t\nMarie\tMary\nMarie\tMaria\n")
    with pytest.raises(NmtError, match="entry 3 "):
        translator.translate(["Marie"], glossary=path)


def test_a_glossary_that_cannot_be_followed_is_refused(run, tiny_runs, nmt, tmp_path):
    (tmp_path / "terms.tsv").write_text("Marie\tMary\nPaul\tPaolo\nMarie\tMaria\n")
    assert "an earlier one" in nmt("translate", "-m", run, "--glossary", "terms.tsv", status=1).stderr
    assert "data.protect_spans" in nmt("translate", "-m", tiny_runs["none"], "--glossary", "terms.tsv", status=1).stderr
    with pytest.raises(NmtError, match="no such file"):
        Translator.load(run, glossary=tmp_path / "absent.tsv")


def test_the_marks_go_with_the_vocabulary(run, short_corpus, tiny_runs, tmp_path):
    def marks(out, settings=None, **arguments):
        data = Run(train_toy(short_corpus, tmp_path / out, settings, max_steps=1, **arguments)).config.data
        return data.case_marks, data.protect_spans

    plain = {"data.vocabulary": tiny_runs["none"] / "sentencepiece.model"}
    assert marks("plain", plain) == marks("tuned", init=tmp_path / "plain") == (False, False)
    assert marks("marked", {"data.vocabulary": run / "sentencepiece.model"}, config="multi30k", langs="en-fr") == (
        True,
        True,
    )
    with pytest.raises(NmtError, match=r"data\.case_marks"):
        marks("mixed", plain | {"data.case_marks": True})

"""`nmt align`, on real models."""

import json
from pathlib import Path

import numpy as np
import pytest

from nmt.alignment.links import Alignment
from nmt.alignment.report import AlignmentReport, TextToAlign, align, align_tokenized, choose_text
from nmt.decoding.translator import Translator
from nmt.evaluation.systems import open_attention_models
from nmt.support.errors import NmtError

SOURCES = ["The  man sees zebras.", "", "A small cat sleeps."]
TARGETS = ["L'homme voit des zèbres.", "Rien", "Un petit chat dort."]
FILES = ("--src", "src", "--ref", "ref")


@pytest.fixture(autouse=True)
def texts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, lines in (("src", SOURCES), ("ref", TARGETS), ("gold", ["2-1 1p1 3-2 4-4", "", "1-1 2-2 3-3 4-4"])):
        Path(name).write_text("\n".join(lines) + "\n", encoding="utf-8")


def test_several_models_give_a_column_of_links_each_and_a_picture(nmt, tiny_runs):
    runs = tiny_runs["bahdanau"], tiny_runs["luong-local-p"]
    done = nmt("align", "-m", runs[0], "-m", f"local={runs[1]}", *FILES, "--shift", 1, "--plot", "a.svg")
    columns = [[each.pharaoh() for each in Translator.load(run).align(SOURCES, TARGETS, shift=1)] for run in runs]
    assert done.stdout.splitlines() == ["\t".join(row) for row in zip(*columns, strict=True)]
    assert all(text in Path("a.svg").read_text(encoding="utf-8") for text in ("local, line 3", "zèbres.", "window"))
    assert "Drawing 2 of 3 lines" in done.stderr


def test_gold_links_give_the_error_beside_the_diagonal(nmt, tiny_runs):
    done = nmt("align", "-m", tiny_runs["bahdanau"], *FILES, "--gold", "gold", "--lines", "3-", "--json", "-o", "links")
    right = len(set(Path("links").read_text().split()) & {"0-0", "1-1", "2-2", "3-3"}) / 4
    summary = json.loads(done.stdout)
    assert summary["systems"] == [
        {"name": tiny_runs["bahdanau"].name, "precision": right, "recall": right, "aer": 1 - right}
    ]
    assert (summary["sentences"], summary["diagonal"]) == (1, {"precision": 1, "recall": 1, "aer": 0})
    assert "1-based" in done.stderr


def test_a_blank_token_of_the_gold_links_moves_the_indices_and_not_the_error(tiny_runs):
    def aligned(source, links):
        Path("gold").write_text(links, encoding="utf-8")
        text = choose_text([[source], ["Un petit chat dort ."]], [0], "gold")
        return AlignmentReport(text, {"model": align(text, Translator.load(tiny_runs["bahdanau"]), 0, tokenized=True)})

    plain = aligned("A small cat sleeps .", "0-0 1-1 2-2 3-3 4-4")
    blank = aligned("A \u3000 small cat sleeps .", "0-0 2-1 3-2 4-3 5-4")
    ((plain_pair,),), ((blank_pair,),) = plain.by_model.values(), blank.by_model.values()
    assert blank_pair.links == [(source + (source > 0), target) for source, target in plain_pair.links]
    assert blank.as_dict()["systems"] == plain.as_dict()["systems"]


def test_a_picture_holds_the_lines_that_fit_its_limits(capsys):
    def drawn(lengths, models, as_picture=True):
        found = [Alignment(["a"] * length, ["b"] * length, np.eye(length)) for length in lengths]
        text = TextToAlign(list(range(len(lengths))), [], None)
        rows = AlignmentReport(text, dict.fromkeys("abcdefg"[:models], found)).heatmaps(as_picture)
        return [len(row[0].source_words) for row in rows]

    assert drawn([201, 200, 200, 1], models=3) == [200, 200]
    assert "a picture holds 2,400 in all" in capsys.readouterr().err
    assert drawn([200] * 6, models=7, as_picture=False) == [200] * 5
    with pytest.raises(NmtError, match="nothing to draw"):
        drawn([200], models=7)


def test_without_a_reference_the_heatmap_shows_the_models_own_translation(nmt, tiny_runs):
    done = nmt("align", "-m", tiny_runs["bahdanau"], "--src", "-", "--show", stdin=SOURCES[2])
    words = Translator.load(tiny_runs["bahdanau"]).translate(SOURCES[2:])[0].split()
    rows = done.stdout.splitlines()[-2 - len(words) : -2]
    assert [row.split()[0][:19] for row in rows] == [word[:19] for word in words]


def test_tokenized_text_gets_the_attention_of_its_plain_form(tiny_runs):
    model = Translator.load(tiny_runs["luong-local-p"])
    found, blank = align_tokenized(model, ["the man sees zebras .", ""], ["le homme voit de les zèbres", "rien"], 0)
    (plain,) = model.align(["The man sees zebras."], ["L'homme voit des zèbres"], shift=0)
    merged = np.column_stack([found.weights[:, :3], found.weights[:, 3:].sum(1)])
    np.testing.assert_allclose(merged[2:], plain.weights[[1, 2, 2, 3]], atol=1e-5)
    assert (found.source_words[-1], found.target_words[:2], found.window.shape) == (".", ["le", "homme"], (6, 5))
    assert blank.links == []


def test_the_default_is_the_newest_run_with_attention(tiny_runs, monkeypatch):
    monkeypatch.chdir(tiny_runs["none"].parent.parent)
    (model,) = open_attention_models([], {}, "cpu", 1).values()
    assert model.has_attention


def test_a_model_without_attention_is_refused(nmt, tiny_runs):
    assert f"{tiny_runs['none']} has no attention" in nmt("align", "-m", tiny_runs["none"], *FILES, status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--src", "src", "--gold", "gold"), "--gold needs --ref"),
        ((*FILES, "--json"), "go with --gold"),
        ((*FILES, "--lines", "2-9"), "lines 1 to 3"),
        ((*FILES, "--lines", "first"), "such as 3,10-20"),
        ((*FILES, "-o", "ref"), "is an input"),
        ((*FILES, "-o", "a.svg", "--plot", "a.svg"), "named for two outputs"),
    ],
)
def test_wrong_usage(nmt, arguments, message):
    assert message in nmt("align", *arguments, status=2).stderr


def test_a_refused_line_keeps_its_number_in_the_file(nmt, tiny_runs):
    text = "He sees us.\nShe sings.\n" + "he " * 5000
    done = nmt("align", "-m", tiny_runs["bahdanau"], "--src", "-", "--lines", "2-", stdin=text, status=1)
    assert "line 3 has" in done.stderr

"""TER, case, Moses's tokens, other programs' scores and the scores of single sentences."""

import csv
import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sacrebleu
from in_process import run_in_process
from sacrebleu.metrics import BLEU, CHRF, TER

from nmt import NmtError, evaluate
from nmt.evaluation import significance
from nmt.evaluation.systems import CachedTranslator
from nmt.evaluation.tokenizers import bleu_metric
from nmt.support.text import read_lines

WORDS = ["The", "the", "cat", "sees", "a", "big", "dog,", "été", "=1", "3.5"]


def write(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), "utf-8", newline="")
    return list(lines)


@pytest.fixture(autouse=True)
def texts(tmp_path, monkeypatch):
    """Forty random lines in each of five files."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(significance, "RESAMPLES", 80)
    draw = random.Random(0)
    names = ("src", "ref", "ref2", "a", "b")
    return {name: write(name, [" ".join(draw.choices(WORDS, k=2 + n % 7)) for n in range(40)]) for name in names}


def test_ter_equals_the_sacrebleu_command_and_each_bucket_its_function(texts):
    command = [sys.executable, "-m", "sacrebleu", "ref", "ref2", "-i", "a", "-m", "ter", "-w", "10"]
    theirs = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    record = evaluate(hypotheses="a", source="src", references=["ref", "ref2"], measures="ter", buckets=[4]).as_dict()
    (system,) = record["systems"]
    assert (system["ter"], record["signatures"]["ter"]) == (pytest.approx(theirs["score"]), theirs["signature"])
    output, *references = ([line for line in texts[name] if line.count(" ") < 4] for name in ("a", "ref", "ref2"))
    assert system["buckets"][0]["ter"] == pytest.approx(sacrebleu.corpus_ter(output, references).score)
    assert system["ter_low"] < system["ter"] < system["ter_high"]


def test_ter_counts_characters_where_there_are_no_spaces():
    def ter(reference, output, langs):
        write("r", [reference]), write("h", [output])
        return evaluate(hypotheses="h", references="r", measures="ter", langs=langs).as_dict()["systems"][0]["ter"]

    theirs = TER(normalized=True, asian_support=True).corpus_score(["我们明天去北京。"], [["我们今天去北京。"]])
    assert ter("我们今天去北京。", "我们明天去北京。", "en-zh") == theirs.score == 12.5
    assert ter("เราไปทะเล", "เขาไปทะเล", "en-th") == pytest.approx(100 / 9)
    with pytest.raises(NmtError, match="line 1 is too long for TER"):
        ter("a b", "word " * 1001, "en-de")


def test_a_reference_too_long_for_ter_is_refused_before_any_translation(tiny_runs, monkeypatch):
    monkeypatch.setattr(CachedTranslator, "system", lambda *_: pytest.fail("it translated"))
    write("s", ["He sees us.", "She helps me."]), write("r", ["Il nous voit.", "mot " * 1001])
    with pytest.raises(NmtError, match="line 2 is too long for TER"):
        evaluate(tiny_runs["none"], source="s", references="r", measures="ter")


def test_lowercase_is_sacrebleus(texts):
    record = evaluate(hypotheses="a", references="ref", lowercase=True).as_dict()
    for key, metric in (("bleu", BLEU), ("chrf", CHRF)):
        cased, lowered = (metric(lowercase=flag).corpus_score(texts["a"], [texts["ref"]]) for flag in (False, True))
        assert record["systems"][0][key] == lowered.score != cased.score
        assert "case:lc" in record["signatures"][key]


def test_moses_follows_the_language_and_warns_if_it_cannot_tell_it(capsys):
    line = "l'homme isn't <b> & co."
    assert bleu_metric("fra", tokenize="moses").tokenizer(line) == "l' homme isn' t < b > & co ."
    assert not capsys.readouterr().err
    assert bleu_metric("", ["1 2"], "moses").tokenizer(line) == "l 'homme isn 't < b > & co ."
    assert "rules for English" in capsys.readouterr().err


def test_moses_sees_the_capitals_even_if_bleu_ignores_case():
    write("r", ["Er kam spät. Sie ging heim."]), write("h", ["Er kam spät. Sie ging fort."])
    report = evaluate(hypotheses="h", references="r", tokenize="moses", langs="en-de", lowercase=True)
    by_hand = BLEU(tokenize="none").corpus_score(["er kam spät . sie ging fort ."], [["er kam spät . sie ging heim ."]])
    assert report.results[0].overall.bleu == by_hand.score and "case:lc" in report.signatures["bleu"]


def test_moses_gives_the_published_score_on_wmt22(corpora):
    outputs, references = (list(read_lines(corpora / "wmt22" / name)) for name in ("OpenNMT.de", "reference-A.de"))
    metric = bleu_metric("", references, "moses")
    assert round(metric.corpus_score(outputs, [references]).score, 2) == 36.07
    assert "tok:moses-de-" in str(metric.get_signature())


def test_given_scores_get_means_buckets_and_tests_from_files_lists_and_comets_output(texts):
    first = np.random.default_rng(0).normal(-0.2, 1, 40).round(4)
    second = (first + 0.1).round(4)
    write("a.txt", first)
    Path("b.txt").write_text("\r\n".join(["COMET", *map(str, second), "", ""]), "utf-16", newline="")
    rows = [
        f"{name}\tSegment {n}\tscore: {one[n]:.4f}" for n in range(40) for name, one in (("a", first), ("b", second))
    ]
    write("comet.log", [*rows, "a\tscore: 0.1", "b\tscore: 0.2"])
    reports = [
        evaluate(hypotheses=["a", "b"], source="src", references="ref", buckets=[4], scores={"comet": given})
        for given in (["a.txt", Path("b.txt")], [first, list(second)], "comet.log")
    ]
    assert reports[0].as_dict() == reports[1].as_dict() == reports[2].as_dict()
    one, other = reports[0].as_dict()["systems"]
    is_short = [len(line.split()) <= 4 for line in texts["src"]]
    assert (one["comet"], other["buckets"][0]["comet"]) == pytest.approx((first.mean(), second[is_short].mean()))
    assert one["comet_high"] > other["comet"] and other["comet_p"] < 0.05  # Only a paired test finds this gap.
    assert "comet by source length (words)" in str(reports[0]) and f"({one['comet_low']:.3f} to " in str(reports[0])


@pytest.mark.parametrize("files", [("./b", "a"), ("out/b", "out/a"), ("b", "other"), ("other", "a")])
def test_comets_scores_go_to_the_file_that_they_name(files):
    write("log", [f"{file}\tSegment {n}\tscore: {score}" for n in range(40) for score, file in enumerate(files)])
    record = evaluate(hypotheses=["mine=a", "b"], references="ref", scores={"comet": "log"}).as_dict()
    assert [system["comet"] for system in record["systems"]] == [1, 0]


@pytest.mark.parametrize(
    ("name", "lines", "message"),
    [
        ("comet", ["# score", *[0.5] * 39], "s has 39 scores"),
        ("comet", ["NaN", *[0.5] * 40], "line 1: 'NaN'"),
        ("comet", [0.5] * 39, "s has 39 scores, but the test set has 40"),
        ("comet", [0.5] * 41, "s has 41 scores"),
        ("comet", [0.5, "0,5"] * 20, "s, line 2: '0,5' is not a score"),
        ("comet", [0.5, "nan"] * 20, "line 2: 'nan'"),
        ("comet", ["1e999"] * 40, "line 1"),
        ("comet", ["", 0.5] * 20, "line 1: ''"),
        ("BLEU", [0.5] * 40, "cannot use the name"),
        ("name", [0.5] * 40, "cannot use the name"),
        ("comet_p", [0.5] * 40, "cannot use the name"),
        ("=x", [0.5] * 40, "cannot use the name"),
    ],
)
def test_bad_scores_are_explained(name, lines, message):
    write("s", lines)
    with pytest.raises(NmtError, match=message):
        evaluate(hypotheses="a", references="ref", scores={name: "s"})


def test_scores_are_needed_for_every_system():
    with pytest.raises(NmtError, match="once for each of these, in this order: a, b"):
        evaluate(hypotheses=["a", "b"], references="ref", scores={"comet": [0.5] * 40})


def test_each_sentence_has_sacrebleus_scores_and_its_text_stays_text(texts, tmp_path):
    outputs = write("a", ['=SUM(1), "so"\rthere', "", *texts["a"][2:]])
    write("s", range(40))
    options = ["--hyp", "a", "--hyp", "b", "--scores", "mine=s", "--scores", "mine=s", "--measure", "ter"]
    run_in_process(tmp_path, "eval", "--ref", "ref", *options, "--sentences", "lines.csv")
    with open("lines.csv", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["line"], row["system"]) for row in rows] == [(str(n), one) for n in range(1, 41) for one in "ab"]
    assert rows[0]["translation"] == "'" + outputs[0] and not list(tmp_path.glob("*.png"))
    for number, (row, output, reference) in enumerate(zip(rows[::2], outputs, texts["ref"], strict=True)):
        theirs = [getattr(sacrebleu, f"sentence_{key}")(output, [reference]).score for key in ("bleu", "chrf", "ter")]
        assert [float(row[key]) for key in ("bleu", "chrf", "ter", "mine")] == pytest.approx([*theirs, number])

"""Scores, buckets and significance, against sacreBLEU's public interface and its command."""

import json
import random
import subprocess
import sys
from unittest.mock import patch

import pytest
import sacrebleu
from hypothesis import given, settings
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.significance import PairedTest

from nmt.evaluation import significance
from nmt.evaluation.buckets import check_edges, parse_edges, split_by_length
from nmt.evaluation.comparison import evaluate
from nmt.evaluation.measures import MetricScores
from nmt.evaluation.report import EvaluationSet, System, build_report
from nmt.support.errors import UsageError
from nmt.support.text import read_lines

sentences = st.lists(st.sampled_from(["a", "b", "the", "cat.", "été,", "<b>", "&amp;", "3.5"]), max_size=9).map(
    " ".join
)


def report_on(references, *outputs, sources=None, edges=None, langs=("", ""), baseline=0):
    systems = [System(f"system{index}", lines) for index, lines in enumerate(outputs)]
    return build_report(EvaluationSet(references, sources, *langs), systems, edges, baseline)


def sacrebleu_command(reference, output):
    command = [sys.executable, "-m", "sacrebleu", reference, "-i", output, "-m", "bleu", "chrf", "-w", "10"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


@pytest.fixture(scope="module")
def wmt22(corpora):
    folder = corpora / "wmt22"

    def score(*references, **options):
        systems = [folder / "OpenNMT.de", folder / "JDExploreAcademy.de"]
        files = [folder / f"reference-{letter}.de" for letter in references]
        return evaluate(hypotheses=systems, source=folder / "source.en", references=files, **options)

    return score


@pytest.fixture(scope="module")
def wmt22_by_length(wmt22):
    return wmt22("A", by_length=True)


def test_official_wmt22_scores(wmt22, wmt22_by_length, monkeypatch):
    def scores(report, metric):
        return [round(system[metric], 3) for system in report.as_dict()["systems"]]

    assert scores(wmt22_by_length, "bleu") == [35.685, 37.792]
    assert scores(wmt22_by_length, "chrf") == [62.135, 64.322]
    monkeypatch.setattr(CHRF, "_preprocess_segment", lambda *_: "")  # The rest asks only for BLEU, the quick one.
    monkeypatch.setattr(significance, "RESAMPLES", 40)
    assert scores(wmt22("B"), "bleu") == [35.702, 38.165]
    assert scores(wmt22("A", "B"), "bleu") == [48.399, 51.615]


def test_each_wmt22_bucket_equals_the_sacrebleu_command_on_its_lines(corpora, wmt22_by_length, tmp_path):
    lengths = [len(line.split()) for line in read_lines(corpora / "wmt22/source.en")]
    report = wmt22_by_length.as_dict()
    assert len(report["systems"][0]["buckets"]) == 7
    for bucket in report["systems"][0]["buckets"]:
        for name in ("reference-A.de", "OpenNMT.de"):
            lines = zip(read_lines(corpora / "wmt22" / name), lengths, strict=True)
            kept = [line for line, length in lines if bucket["min"] <= length <= (bucket["max"] or length)]
            (tmp_path / name).write_text("\n".join(kept) + "\n", encoding="utf-8")
        bleu, chrf = sacrebleu_command(tmp_path / "reference-A.de", tmp_path / "OpenNMT.de")
        assert bucket["sentences"] == len(kept)
        assert (bucket["bleu"], bucket["chrf"]) == pytest.approx((bleu["score"], chrf["score"]), abs=1e-9)
        assert report["signatures"] == {"bleu": bleu["signature"], "chrf": chrf["signature"]}


def test_p_values_and_intervals_equal_sacrebleus_where_wmt22_systems_are_close(wmt22_by_length):
    report, place = wmt22_by_length, 4
    lines = report.buckets[place].lines
    systems = [(each.system.name, [each.system.outputs[line] for line in lines]) for each in report.results]
    references = [[report.test_set.references[0][line] for line in lines]]
    _, theirs = PairedTest(systems, {"BLEU": BLEU(), "chrF2": CHRF()}, references, test_type="bs", n_samples=1000)()
    ours, bleu, chrf = report.results[1].by_length[place], theirs["BLEU"][1], theirs["chrF2"][1]
    assert 0.05 < bleu.p_value < 0.5
    assert (ours["bleu"].p, ours["chrf"].p) == pytest.approx((bleu.p_value, chrf.p_value), abs=0.002)
    assert (ours["bleu"].high - ours["bleu"].low) / 2 == pytest.approx(bleu.ci, abs=1e-3)
    assert (ours["chrf"].high - ours["chrf"].low) / 2 == pytest.approx(chrf.ci, abs=1e-3)


@settings(max_examples=25)
@given(st.lists(st.tuples(sentences, sentences.filter(bool), sentences, sentences), min_size=1, max_size=12))
def test_every_bucket_equals_sacrebleu_on_its_lines(rows):
    sources, first, second, outputs = map(list, zip(*rows, strict=True))
    with patch.object(significance, "RESAMPLES", 40):
        result = report_on([first, second], outputs, sources=sources, edges=[3]).results[0]
    short = [row for row in rows if len(row[0].split()) <= 3]
    long = [row for row in rows if len(row[0].split()) > 3]
    for scores, kept in zip([result.overall, *result.by_length], [rows, short, long], strict=True):
        if not kept:
            assert scores == MetricScores()
            continue
        texts = [row[3] for row in kept], [[row[1] for row in kept], [row[2] or None for row in kept]]
        bleu = sacrebleu.corpus_bleu(*texts)
        assert (scores.bleu, scores["length_ratio"].value) == (bleu.score, bleu.ratio)
        assert scores.chrf == sacrebleu.corpus_chrf(*texts).score


@given(st.lists(st.integers(0, 80)), st.sets(st.integers(1, 70), min_size=1).map(sorted))
def test_buckets_hold_each_sentence_once_within_inclusive_bounds(lengths, edges):
    buckets = split_by_length(lengths, edges)
    assert [bucket.max for bucket in buckets] == [*edges, None]
    assert sorted(line for bucket in buckets for line in bucket.lines) == list(range(len(lengths)))
    for bucket in buckets:
        assert all(bucket.min <= max(lengths[line], 1) <= (bucket.max or 80) for line in bucket.lines)


@pytest.mark.parametrize("text", ["", "ten", "20,10", "10,10", "0,10", "-5", "1.5", "9" * 30])
def test_bad_edges_are_refused(text):
    with pytest.raises(UsageError, match="such as 10,20,30"):
        check_edges(parse_edges(text))


def test_a_system_differs_from_a_worse_one_and_not_from_itself():
    draw = random.Random(1)
    references = [" ".join(draw.choices("abcdefgh", k=12)) for _ in range(45)]
    good, bad = (
        [" ".join(w if draw.random() < kept else "x" for w in line.split()) for line in references]
        for kept in (0.9, 0.6)
    )
    report = report_on([references], bad, good, good, sources=["a"] * 40 + ["a b"] * 5, edges=[1], baseline=1)
    worse, baseline, same = report.results
    assert (same.overall["bleu"].p, same.overall["chrf"].p, same.by_length[0]["bleu"].p) == (1, 1, 1)
    assert worse.overall["bleu"].p == worse.by_length[0]["chrf"].p == 1 / 1001
    assert baseline.overall["bleu"].p is None
    assert report.buckets[1].thin and worse.by_length[1]["bleu"].p is None


def test_a_blank_second_reference_is_absent_and_not_of_length_zero():
    report = report_on([["a b c d e f g h i j", "k l m n"], [" ", "k l m n"]], ["a b c d", "k l m n"])
    assert report.results[0].overall["length_ratio"].value == 8 / 14
    assert report.signatures["bleu"].startswith("nrefs:var|")
    assert report.notes == ["reference 2 is blank on 1 of 2 lines, and counts as absent there"]


def test_a_line_with_no_reference_is_scored_as_sacrebleu_scores_it():
    references, outputs = ["a b c d e", ""], ["a b c d e", "x y"]
    report = report_on([references], outputs)
    assert report.results[0].overall.bleu == sacrebleu.corpus_bleu(outputs, [references]).score
    assert report.notes == ["1 of 2 lines have no reference, first line 2"]


def test_a_bucket_without_a_4_gram_scores_zero_with_a_note():
    lines = ["yes", "a b c d e"]
    report = report_on([lines], lines, sources=lines, edges=[3])
    assert [scores.bleu for scores in report.results[0].by_length] == [0, pytest.approx(100)]
    assert "no 4-gram at length 1-3" in report.notes[0]


def test_tokenized_output_gets_a_note():
    assert "looks tokenized" in report_on([["a b c d."]], ["a b c d ."]).notes[0]


def test_decomposed_accents_get_a_note():
    composed, decomposed = ["un \u00e9t\u00e9 tres chaud"], ["un e\u0301te\u0301 tres chaud"]
    assert report_on([composed], decomposed).notes[0].startswith("system0 is not in Unicode NFC on 1 of 1 lines")
    assert report_on([decomposed], composed).notes[0].startswith("reference 1 is not in Unicode NFC")


def test_a_subset_equals_a_report_on_those_systems_and_resamples_nothing(monkeypatch):
    draw = random.Random(2)
    references = [" ".join(draw.choices("abcdefgh", k=9)) for _ in range(40)]
    outputs = [[line.replace(draw.choice("abcdefgh"), "x") for line in references] for _ in range(3)]
    test_set = EvaluationSet([references], ["a"] * 35 + ["a b"] * 5)
    systems = [System(name, lines) for name, lines in zip("abc", outputs, strict=True)]
    whole, alone = (build_report(test_set, some, [1, 2]) for some in (systems, [systems[2], systems[0]]))
    monkeypatch.setattr("nmt.evaluation.scoring.resampled_sums", None)
    assert whole.subset([whole.results[2], whole.results[0]]).as_dict() == alone.as_dict()
    assert 0.001 < alone.results[1].by_length[0]["bleu"].p < 1

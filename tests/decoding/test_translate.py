import gzip
import itertools
import json
import math
import pickle
import shutil
import time
import unicodedata

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from models import train_toy
from oracle import Oracle
from program import CAN_FORK, start_program

from nmt import NmtError, Translator
from nmt.alignment.links import Alignment
from nmt.decoding.ensemble import Ensemble
from nmt.decoding.limits import CHUNK_LINES
from nmt.decoding.pipes import arriving_chunks
from nmt.decoding.review import Review
from nmt.decoding.streams import TranslationStream
from nmt.model.build import load_model
from nmt.runs.checkpoint import load_tensors, save_tensors
from nmt.runs.folder import Run

LINES = ["He sees us.", "", "12 + 3", "The happy students love a witch.", "  ", "She hides the café."]


@pytest.fixture(scope="module")
def run(tiny_runs):
    return tiny_runs["bahdanau"]


@pytest.fixture(scope="module")
def translator(run):
    return Translator.load(run, threads=1)


def test_n_lines_give_n_lines_however_the_file_was_saved(run, translator, nmt, tmp_path):
    expected = translator.translate(LINES)
    assert expected[1:3] == ["", "12 + 3"] and expected[4] == "  " and expected[0].startswith("Il ")
    odd = unicodedata.normalize("NFD", "\r\n".join(LINES)).replace("sees ", "sees\u00a0").replace("love ", "love\u2028")
    (tmp_path / "a é.txt.gz").write_bytes(gzip.compress(odd.encode("utf-16")))
    assert nmt("translate", "a é.txt.gz", "-m", run, "-o", "new/out.fr", "--batch-size", 1).stdout == ""
    piped = nmt(
        "translate",
        "-m",
        run,
        stdin="\n".join(LINES),
        env={"LANG": "C", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONIOENCODING": "cp437"},
    )
    assert piped.stdout == (tmp_path / "new/out.fr").read_text("utf-8") == "\n".join(expected) + "\n"
    assert "only the built-in grammar" in piped.stderr


@settings(max_examples=20)
@given(
    st.lists(st.text(max_size=12) | st.sampled_from(["</s> <unk>", "He  sees us. She  sees Zyx!"]), max_size=4),
    st.booleans(),
)
def test_any_unicode_gives_one_line_each_and_links_between_real_words(run, translator, lines, split):
    stream = TranslationStream(translator, rules := translator.rules(split), Review(Run(run), rules), align=True)
    results = stream.translate(lines)
    assert [result.source for result in results] == lines
    for line, result in zip(lines, results, strict=True):
        text = result.translation.text
        assert len(f"{text.lstrip()}.".splitlines()) == len(result.as_json().splitlines()) == 1
        assert bool(text.strip()) == bool(line.strip())
        assert sorted(target for _, target in result.links) == list(range(len(text.split())))
        assert all(0 <= source < len(line.split()) for source, _ in result.links)


def test_batch_size_and_neighbours_change_nothing(run, translator):
    lines = (run / "test.en").read_text("utf-8").splitlines()[:18]
    assert Translator.load(run, batch_size=1).translate(lines[::-1])[::-1] == translator.translate(lines)


def test_n_best_is_moses_format_and_widens_the_beam(run, nmt):
    output = nmt(
        "translate", "-m", run, "--beam", 1, "--n-best", 4, "--align", stdin="He sees us.\n\nShe sees me.\n"
    ).stdout
    rows = [line.split(" ||| ") for line in output.splitlines()]
    assert [row[0] for row in rows] == list("000012222") and {len(row) for row in rows} == {5}
    assert len({row[1] for row in rows[:4]}) == 4 and rows[0][2].startswith("log_prob= -")
    assert [float(row[3]) for row in rows[:4]] == sorted((float(row[3]) for row in rows[:4]), reverse=True)


def test_score_gives_what_the_search_found(run, translator, nmt, tmp_path):
    (found,) = translator.search(["The happy students love a witch."], n_best=3)
    forced = translator.score(["The happy students love a witch."] * 3, [one.ids for one in found])
    assert [one.log_prob for one in forced] == pytest.approx([one.log_prob for one in found], abs=1e-4)
    (tmp_path / "en").write_text("The happy students love a witch.\n\n")
    (tmp_path / "fr").write_text(found[0].text + "\n\n", "utf-8")
    done = nmt("score", "-m", run, "--src", "en", "--ref", "fr", "--jsonl")
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert rows[0]["log_prob"] == pytest.approx(found[0].log_prob, abs=1e-4) and rows[1]["tokens"] == ["</s>"]
    every = [value for row in rows for value in row["token_log_probs"]]
    assert f"Perplexity {math.exp(-np.mean(every)):.4g} " in done.stderr


@pytest.mark.parametrize("shift", [0, 1])
def test_alignment_merges_the_oracles_subword_attention(tiny_runs, shift):
    run, texts = tiny_runs["luong-local-p"], ["He sees  Zyx.", "Il voit Qzy."]
    model, vocabulary = load_model(Run(run), "cpu")
    weights = Oracle(model).run(*vocabulary.encode(texts))[1][shift:]
    source, target = (np.cumsum([0, *map(len, vocabulary.encode(text.split()))]) for text in texts)
    expected = [
        [weights[target[t] : target[t + 1], source[s] : source[s + 1]].sum(1).mean() for s in range(3)]
        for t in range(3)
    ]
    (found,) = Translator.load(run).align(texts[:1], texts[1:], shift)
    np.testing.assert_allclose(found.weights, expected, atol=1e-5)


def test_a_word_that_draws_everyones_attention_does_not_take_every_link():
    weights = np.array([[0.4, 0.6, 0], [0.05, 0.94, 0.01]])
    assert Alignment(["the", "house", "."], ["la", "maison"], weights).pharaoh() == "0-0 1-1"


def test_sentences_are_cut_unless_that_is_turned_off(run, translator, nmt):
    sentences = ["He sees us.", "She sees me.", "The students love a witch."]
    paragraph, expected = " ".join(sentences), " ".join(translator.translate(sentences))
    (whole,) = translator.translate_whole([paragraph])
    assert translator.translate([paragraph]) == [expected] != translator.translate([paragraph], split=False) == [whole]
    for options, text in (([], expected), (["--split"], expected), (["--no-split"], whole)):
        assert nmt("translate", "-m", run, *options, stdin=paragraph).stdout == text + "\n"


@pytest.mark.skipif(not CAN_FORK, reason="starts the program by forking")
def test_a_live_pipe_is_answered_line_by_line_and_a_closed_one_ends_quietly(run, translator, tmp_path):
    process, (stdin, stdout, stderr) = start_program(["translate", "-m", run], tmp_path)
    with stdin, stderr:
        for line in LINES[:3]:
            stdin.write(f"{line}\n".encode())
            stdin.flush()
            assert stdout.readline().decode() == translator.translate([line])[0] + "\n"
        stdout.close()
        stdin.write(b"He sees us.\n")
        stdin.flush()
        process.join(60)
        assert process.exitcode == 0
        assert len(stderr.read().splitlines()) == 1  # The note on the grammar.


def test_loops_stop_at_the_limit_and_are_counted(run, nmt, tmp_path):
    copy = shutil.copytree(run, tmp_path / "runs" / "looping")
    tensors, metadata = load_tensors(copy / "model.safetensors")
    tensors["output.bias"][[3, 4 + ord("\n"), 4 + ord("a")]] += torch.tensor([-99, 99, 50])
    save_tensors(copy / "model.safetensors", tensors, metadata)
    done = nmt("translate", stdin="He\n\n")
    assert done.stdout == "a" * 12 + "\n\n" and "check 1 of 1 line: loop (1)" in done.stderr
    assert "newest run, runs/looping" in done.stderr.replace("\\", "/")


def test_refusals_lose_nothing(run, tiny_runs, nmt, tmp_path):
    (tmp_path / "in.en").write_text("1\n" * CHUNK_LINES + "word " * 5000)
    (tmp_path / "out.fr").write_text("earlier")
    assert "is an input" in nmt("translate", "in.en", "-m", run, "-o", "./in.en", status=2).stderr
    assert f"line {CHUNK_LINES + 1} has" in nmt("translate", "in.en", "-m", run, "-o", "out.fr", status=1).stderr
    assert "belongs to a run" in nmt("translate", "in.en", "-m", run, "-o", run / "test.fr", status=2).stderr
    assert "missing.en" in nmt("translate", "missing.en", "-m", run, status=1).stderr
    assert "holds no model" in nmt("translate", "-m", ".", status=1).stderr
    assert "no trained model" in nmt("translate", status=1).stderr
    assert "needs attention" in nmt("translate", "-m", tiny_runs["none"], "--align", status=1).stderr
    assert (tmp_path / "out.fr.incomplete").read_text() == "1\n" * CHUNK_LINES
    assert (tmp_path / "out.fr").read_text() == "earlier" and (tmp_path / "in.en").stat().st_size > 25000


def test_ensembles_cross_kinds_but_not_vocabularies(tiny_runs, short_corpus, tmp_path):
    assert Translator.load(list(tiny_runs.values())).translate(["He sees us."])[0].startswith("Il ")
    with pytest.raises(NmtError, match=r"demo-en-fr-none and .*other have different vocabularies"):
        Translator.load([tiny_runs["none"], train_toy(short_corpus, tmp_path / "other", max_steps=1)])


def test_a_batch_that_runs_out_of_memory_is_halved(translator, monkeypatch):
    expected, start = translator.translate(LINES), Ensemble.start

    def cramped(ensemble, sources):
        if len(sources) > 1:
            raise torch.OutOfMemoryError
        return start(ensemble, sources)

    monkeypatch.setattr(Ensemble, "start", cramped)
    assert translator.translate(LINES) == expected


def test_a_steady_pipe_does_not_wait_for_a_full_window():
    def steady():
        for _ in range(CHUNK_LINES):
            time.sleep(0.005)
            yield "line"

    assert len(next(arriving_chunks(steady()))) < CHUNK_LINES


def test_a_long_input_is_read_no_further_ahead_than_two_windows():
    lines = itertools.count()
    first = next(arriving_chunks(str(number) for number in lines))
    time.sleep(0.2)
    assert first[0] == "0" and next(lines) <= 2 * CHUNK_LINES + 2


def test_bad_arguments_raise_errors_that_cross_processes(translator):
    with pytest.raises(NmtError, match="n_best"):
        translator.search(["He sees us."], 0)
    for ids in ([-1], [5, len(translator.vocabulary)]):
        with pytest.raises(NmtError, match="target 2 has an id outside"):
            translator.score(["a", "b"], ["c", ids])
    with pytest.raises(NmtError) as refused:
        translator.translate(["word " * 5000])
    assert str(pickle.loads(pickle.dumps(refused.value))) == str(refused.value)

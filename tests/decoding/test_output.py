"""What translating writes: whole characters, different texts, finite numbers, and all that was done before a stop."""

import json
import os
import shutil
import signal
import time
from functools import partial
from itertools import product

import numpy as np
import pytest
import torch
from program import CAN_FORK, finish_program, start_program
from stored import FIXTURES

from nmt import NmtError, Translator
from nmt.data.vocabulary import EOS, FIRST_BYTE, FIRST_SUBWORD
from nmt.decoding.ensemble import Ensemble
from nmt.decoding.limits import CHUNK_LINES
from nmt.decoding.spelling import WHOLE, banned_bytes, states_after
from nmt.runs.checkpoint import load_tensors, save_tensors

RUN = FIXTURES / "format-1"
forks = pytest.mark.skipif(not CAN_FORK, reason="starts the program by forking")


@pytest.fixture
def biased(tmp_path):
    """The stored run, with amounts added to the output biases of some ids."""

    def make(*changes):
        run = shutil.copytree(RUN, tmp_path / "biased")
        tensors, metadata = load_tensors(run / "model.safetensors")
        for ids, amount in changes:
            tensors["output.bias"][ids] += amount
        save_tensors(run / "model.safetensors", tensors, metadata)
        return run

    return make


def test_the_bytes_that_may_be_written_are_those_of_pythons_utf_8():
    states, spelled, whole = np.array([WHOLE]), np.array([0]), []
    for room in (4, 3, 2, 1):
        rows, high = np.nonzero(~banned_bytes(states, np.full(len(states), room)))
        states, spelled = states_after(states[rows], FIRST_BYTE + 0x80 + high), spelled[rows] * 256 + 0x80 + high
        whole += spelled[states == WHOLE].tolist()
        states, spelled = states[states != WHOLE], spelled[states != WHOLE]
    characters = [*range(0xA0, 0xD800), *range(0xE000, 0x110000)]
    assert not len(states) and whole == [int.from_bytes(chr(code).encode()) for code in characters]


@pytest.mark.parametrize("search", [{"sample": True, "temperature": 3}, {"sample": True, "top_k": 2}, {"beam": 1}])
def test_a_model_that_loves_bytes_still_writes_whole_characters(search, biased):
    translator = Translator.load(biased((slice(FIRST_BYTE + 0x80, FIRST_SUBWORD), 30)), **search)
    found = [one for best in translator.search_whole(["He", "He sees us.", "She sees me."], n_best=10) for one in best]
    assert len(found) == 30 and any(one.hit_limit for one in found)
    for one in found:
        spelled = bytes(index - FIRST_BYTE if index < FIRST_SUBWORD else 32 for index in one.ids)
        assert not spelled.decode().isascii() and "\ufffd" not in one.text


def test_n_best_gives_different_texts_where_subwords_spell_the_same(biased):
    a, space = FIRST_BYTE + ord("a"), FIRST_BYTE + ord(" ")
    translator = Translator.load(biased(([a, space, EOS], 40)))
    ids = [list(letters) for length in (1, 2, 3) for letters in product([a, space], repeat=length)]
    assert len({translator.vocabulary.decode(one) for one in ids}) < len(ids) / 2
    for best in translator.search(["He sees us.", "The students love a witch."], n_best=3):
        assert len({one.text for one in best}) == len(best) == 3
        assert [one.score for one in best] == sorted((one.score for one in best), reverse=True)


def test_a_diverged_model_gives_one_error_for_every_use(biased, nmt, tmp_path):
    run = biased()
    tensors, metadata = load_tensors(run / "model.safetensors")
    save_tensors(run / "model.safetensors", {name: tensor * torch.nan for name, tensor in tensors.items()}, metadata)
    translator, pair = Translator.load(run), (["He sees us."], ["Il nous voit."])
    uses = [partial(translator.translate, pair[0], sample=sample) for sample in (False, True)]
    for use in (*uses, partial(translator.score, *pair), partial(translator.align, *pair)):
        with pytest.raises(NmtError, match="not finite numbers: its training diverged"):
            use()
    done = nmt("score", "-m", run, "--src", run / "test.en", "--ref", run / "test.fr", "--jsonl", status=1)
    assert done.stdout == "" and "diverged" in done.stderr


def test_a_wide_beam_on_a_long_line_is_refused_before_any_search(monkeypatch):
    translator = Translator.load(RUN, beam=1000)
    monkeypatch.setattr(Ensemble, "start", None)
    with pytest.raises(NmtError, match="line 2 has 151 subwords, and with 1,000 hypotheses the limit is 150"):
        translator.translate(["He sees us.", "the " * 151])
    with pytest.raises(NmtError, match="with 500 hypotheses the limit is 300"):
        translator.search(["the " * 301], n_best=500, sample=True)
    with pytest.raises(NmtError, match="n_best cannot be 1001"):
        translator.search(["the"], n_best=1001)


def test_a_search_just_inside_the_limit_finishes_in_bounded_batches(monkeypatch):
    sizes, start = [], Ensemble.start
    monkeypatch.setattr(Ensemble, "start", lambda self, sources: sizes.append(len(sources)) or start(self, sources))
    translator = Translator.load(RUN, beam=1000, batch_size=1000, max_output_ratio=0.01)
    assert translator.translate(["the " * 150])[0]
    assert len(set(translator.translate(["He"] * 5))) == 1 and max(sizes) == 4


@forks
def test_a_bad_line_of_a_live_pipe_gets_an_error_record_and_the_pipe_goes_on(tmp_path):
    process, streams = start_program(["translate", "-m", RUN, "--jsonl"], tmp_path)

    def ask(*lines):
        streams[0].write(b"".join(line + b"\n" for line in lines))
        streams[0].flush()
        return [json.loads(streams[1].readline()) for _ in lines]

    rows = ask(b"caf\xe9") + ask(b"He sees us.", b"the " * 5000, "café".encode(), b"cut \xe2\x82") + ask(b"He sees us.")
    streams[0].close()
    status, messages = finish_program(process, streams)
    assert [row["id"] for row in rows] == list(range(6))
    assert ["error" in row for row in rows] == [True, False, True, False, True, False]
    assert "line 1: not UTF-8" in rows[0]["error"] and "line 3 has 5,000 subwords" in rows[2]["error"]
    assert rows[1]["translation"] == rows[5]["translation"] and rows[3]["source"] == "café"
    assert status == 1 and "3 lines got an error record" in messages


def test_a_pipe_with_error_records_keeps_its_encoding_and_a_file_still_ends_at_a_bad_line(nmt, tmp_path):
    done = nmt("translate", "-m", RUN, "--jsonl", "--encoding", "cp1252", stdin=b"caf\xe9\r\n\x81\r\n", status=1)
    good, bad = map(json.loads, done.stdout.splitlines())
    assert good["source"] == "café" and "not cp1252" in bad["error"]
    (tmp_path / "in").write_bytes(b"caf\xe9\n")
    assert nmt("translate", "in", "-m", RUN, "--jsonl", status=1).stdout == ""


@forks
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT", "SIGKILL"])
def test_a_signal_leaves_the_lines_so_far_in_plain_sight(name, tmp_path):
    (tmp_path / "out").write_text("earlier")
    process, streams = start_program(["translate", "-m", RUN, "-o", "out"], tmp_path)
    streams[0].write(b"1\n2\n")
    streams[0].flush()
    while process.is_alive() and not any(path.read_text() == "1\n2\n" for path in tmp_path.iterdir()):
        time.sleep(0.02)
    os.kill(process.pid, getattr(signal, name))
    status, messages = finish_program(process, streams)
    assert status and "Traceback" not in messages and (name == "SIGKILL" or "out.incomplete" in messages)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "out": "earlier",
        "out.incomplete": "1\n2\n",
    }


@forks
def test_a_full_disk_leaves_the_whole_lines_so_far_and_a_later_success_leaves_no_more(nmt, tmp_path):
    import resource

    (tmp_path / "in").write_text("12345\n" * 2 * CHUNK_LINES)
    (tmp_path / "out.incomplete").write_text("from an earlier try\n")
    fill_up = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (15_003, 15_003))
    status, messages = finish_program(
        *start_program(["translate", "in", "-m", RUN, "-o", "out"], tmp_path, before=fill_up)
    )
    assert status == 1 and "cannot write out" in messages
    assert (tmp_path / "out.incomplete").read_text() == "12345\n" * 2500
    assert "is an input" in nmt("translate", "out.incomplete", "-m", RUN, "-o", "out", status=2).stderr
    nmt("translate", "in", "-m", RUN, "-o", "again")
    assert {path.name for path in tmp_path.iterdir()} == {"in", "out.incomplete", "again"}

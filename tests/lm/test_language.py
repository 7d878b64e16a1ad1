"""`nmt lm`: its ids, its stream, its scores and its samples."""

import bz2
import json
import math
import signal
import sys
import unicodedata
from functools import partial
from itertools import islice

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from in_process import run_in_process
from memory_oracle import MemoryOracle
from models import CELLS, CPU, assert_same_run, random_model, weights_in
from oracle import softmax
from program import die_after, finish_program, start_program, two_workers

from nmt.backends import Backend
from nmt.lm.predictor import Predictor, draw
from nmt.lm.text import TextFiles, prepare_text
from nmt.lm.train import plan_language
from nmt.lm.vocabulary import LINE_END, TextVocabulary
from nmt.model.build import build_model
from nmt.model.language import parts_of
from nmt.model.ops import Ops
from nmt.probes.context import gate_values, losses_given
from nmt.runs.folder import Run
from nmt.settings.schema import DataSettings, SearchSettings

WORDS = ["the", "café", "cat", "dog", "sees", "hears", "a", "small", ",", ".", "naïve"]
TEXT = "".join(" ".join(np.random.default_rng(line).choice(WORDS, 7)) + "\n" for line in range(60))
SMALL = {"model.embedding_size": 8, "model.hidden_size": 12, "model.dropout": 0.1, "training.validations": 2}
SMALL |= {"training.batch_tokens": 32, "training.truncation": 8, "training.precision": "float32"}
FLAGS = ["--threads", 1, *(f"--set={key}={value}" for key, value in SMALL.items())]
CHARACTERS, SUBWORDS = (TextVocabulary.train([TEXT], 320, merging) for merging in (False, True))


@pytest.fixture
def lm(tmp_path):
    (tmp_path / "text.txt").write_text(TEXT, "utf-8")
    return partial(run_in_process, tmp_path, "lm")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder whose only run has learned the text's words."""
    folder = tmp_path_factory.mktemp("lm")
    (folder / "text.txt").write_text(TEXT, "utf-8")
    larger = ["--set=training.batch_tokens=128", "--set=model.hidden_size=32", "--set=training.learning_rate=0.03"]
    done = run_in_process(folder, "lm", "train", "text.txt", *FLAGS, *larger, "--max-steps", 100)
    assert len([line for line in done.stderr.splitlines() if line.startswith("  ")]) == 2  # A sample a validation.
    return folder


def predictor_of(fast=True, **settings):
    model = random_model(len(CHARACTERS), task="language", attention="none", **settings)
    for part in model.starts.buffers():
        part.normal_()
    return Predictor(model, CHARACTERS, Backend.of(fast))


def oracle_losses(model, ids, before=LINE_END):
    oracle, s, losses = MemoryOracle(model), model.settings, []
    seen = []
    states = [[part[0].numpy() for part in start.buffers()] for start in model.starts]
    if s.cell == "memory":  # The oracle's matrices map columns.
        states = [[*state[:2], np.stack(state[2:], 1).swapaxes(2, 3)[:, :, None]] for state in states]
    for token, following in zip([before, *ids], ids, strict=False):
        x = stream = oracle.w["embedding"][token] * math.sqrt(s.embedding_size)
        for layer in range(s.layers):
            states[layer] = oracle.cell(f"cells.{layer}", x, states[layer])
            stream = states[layer][0] + (stream if s.residual and len(stream) == s.hidden_size else 0)
            x = oracle.norm(f"norms.{layer}", stream)
        x = oracle.affine("narrow", x) if "narrow.weight" in oracle.w else x
        chance, key = softmax(oracle.affine("output", x))[following], x / np.linalg.norm(x)
        if recent := seen[-s.cache_size :] if s.cache_size else []:
            weights = softmax(np.array([16 * key @ earlier for earlier, _ in recent]))
            share = 0.25 * len(recent) / s.cache_size
            chance = (1 - share) * chance + share * weights @ [came == following for _, came in recent]
        seen.append((key, following))
        losses.append(-math.log(chance))
    return losses


@given(st.text(st.sampled_from(" \t\n\r\x00\xa0▁▅the cat") | st.characters(exclude_categories=["Cs"])), st.booleans())
def test_ids_spell_any_text_exactly(text, merging):
    vocabulary = SUBWORDS if merging else CHARACTERS
    assert vocabulary.spelled(vocabulary.ids(text)).decode() == text


def test_a_token_is_a_character_or_a_subword():
    assert (len(CHARACTERS.ids(" the café\n")), len(SUBWORDS.ids(" the café\n"))) == (10, 3)


@pytest.mark.parametrize(("cell", "cache_size"), [*((cell, 0) for cell in [*CELLS, "memory"]), ("lstm", 10)])
def test_a_score_is_the_oracles_however_the_text_is_cut(cell, cache_size):
    lines = ["the  cat\tsees 犬 .\n", "\n", " a small café , naïve\n"]  # Training saw no tab and no 犬.
    shape = {"layers": 2, "residual": True, "layer_norm": True} if cell != "gru" else {"tie_embeddings": False}
    predictor = predictor_of(cell=cell, fast=cell != "elman", cache_size=cache_size, **shape)
    nats = sum(oracle_losses(predictor.model, CHARACTERS.ids("".join(lines))))
    expected = {"tokens": 43, "loss": nats / 43, "characters": 41, "words": 13}
    expected |= {"bits_per_character": nats / math.log(2) / 41, "word_perplexity": math.exp(nats / 13)}
    for piece in (1, 7, 512):
        assert predictor.score(lines, piece).as_json() == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("prompt", ["", "the cat the"])
def test_a_sample_is_drawn_by_the_chances_that_scoring_gives(prompt, monkeypatch):
    predictor, wanted, losses = predictor_of(cache_size=6), CHARACTERS.ids(" cat the cat"), []

    def forced(log_probs, *_):
        losses.append(-log_probs[wanted[len(losses)]])
        return wanted[len(losses) - 1]

    monkeypatch.setattr("nmt.lm.predictor.draw", forced)
    assert "".join(predictor.sample(prompt, len(wanted), SearchSettings())) == " cat the cat"
    assert losses == pytest.approx(oracle_losses(predictor.model, CHARACTERS.ids(prompt) + wanted)[-len(wanted) :])


@pytest.mark.parametrize("length", [1, 2, 70])
def test_the_context_probe_gives_just_so_many_tokens(length):
    predictor, ids = predictor_of(cell="linear", memory_span=500), CHARACTERS.ids(TEXT[:90])
    found = losses_given(predictor, torch.tensor(ids), torch.tensor([70, 89]), length)
    windows = [ids[place - length : place + 1] for place in (70, 89)]
    expected = [oracle_losses(predictor.model, rest, first)[-1] for first, *rest in windows]
    assert found.tolist() == pytest.approx(expected)


@pytest.mark.parametrize("cell", ["lstm", "gru", "linear"])
def test_the_gate_called_keep_is_what_keeps_the_state(cell):
    """With the recurrent matrix at zero, it is the next state's slope in the last one."""
    (layer,) = predictor_of(cell=cell).model.stack
    if cell != "linear":
        layer.state.weight.data.zero_()
    share = torch.randn(1, layer.input.out_features).double()
    state = tuple(torch.randn_like(part).requires_grad_() for part in layer.zero_state(1))
    (slope,) = torch.autograd.grad(layer.step(Ops(), share, state)[-1].sum(), state[-1])
    torch.testing.assert_close(gate_values(Ops(), layer, share, state)["keep"], slope)


def test_streams_go_on_where_they_stopped_with_their_state(tmp_path, lm):
    choice = SMALL | {"data.sources": [str(tmp_path / "text.txt")], "model.dropout": 0}
    plan = plan_language(None, [choice], None, False)
    task = plan.load_task(None, 1)
    model = build_model(plan.config.model, len(task.vocabulary))
    first, read = model.start_states(task.streams), []
    task.carried_state(model)
    for examples, *_ in islice(task.batches((), None), 80):
        for piece in (examples[0::2], examples[1::2], examples[0::2]):  # As after running out of memory.
            model(Ops(), piece.batch(CPU))
        read.append(examples.tokens[:, :-1])
    streams, ring = np.hstack(read), task.vocabulary.spelled([*task.text.train] * 2)
    assert all(task.vocabulary.spelled(stream) in ring for stream in streams)
    assert len(set(map(bytes, streams))) == 4 and not any(part.requires_grad for part in parts_of(task.after))
    torch.testing.assert_close(task.after, model.read(Ops(), torch.tensor(streams.T).long(), first)[1])
    torch.testing.assert_close(model.start_states(1)[0][0], task.after[0][0][0::2].mean(0, keepdim=True))
    assert ring.decode()[: task.epoch_size] + task.text.valid == TEXT  # Its end is held out.


@pytest.mark.parametrize("cell", ["lstm", "memory"])
def test_a_killed_run_resumes_bit_for_bit(cell, lm, tmp_path):
    command = ["train", "text.txt", *FLAGS, "--cell", cell, "--set=training.save_every=2", "--max-steps", 10]
    lm(*command, "--out", "whole")
    status, _ = finish_program(*start_program(["lm", *command], tmp_path, before=partial(die_after, 10)))
    killed = tmp_path / f"runs/text-characters-{cell}"
    assert status == -signal.SIGKILL and 0 < Run(killed).read_progress().step < 10
    assert "Resuming at step" in lm(*command, "--resume").stderr
    assert_same_run(killed, tmp_path / "whole")
    assert weights_in(killed, "resume.safetensors")["carried.0"].all()


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_or_fixed_shapes_carry_the_same_state(lm, tmp_path):
    command = ["train", "text.txt", *FLAGS, "--set=model.dropout=0", "--set=training.optimizer=sgd", "--max-steps", 3]
    assert [status for status, _ in two_workers(["lm", *command, "--out", "two"], tmp_path)] == [0, 0]
    lm(*command, "--out", "one")
    assert "without CUDA graphs" not in lm(*command, "--out", "fixed", "--set=training.graphs=true").stderr
    one, *others = (weights_in(tmp_path / name, "resume.safetensors") for name in ("one", "two", "fixed"))
    for other in others:
        for name in ("carried.0", "model.embedding"):
            torch.testing.assert_close(other[name], one[name])


def test_a_text_is_the_same_however_it_was_saved(tmp_path):
    def prepared(name, content, encoding=None):
        (tmp_path / name).write_bytes(content)
        return prepare_text(TextFiles.find(str(tmp_path / name)), DataSettings(encoding=encoding), None).fingerprint

    found = {
        prepared("a.txt", TEXT.encode()),
        prepared("b.txt", TEXT.replace("\n", "\r\n").encode("utf-16")),
        prepared("c.txt.bz2", bz2.compress(unicodedata.normalize("NFD", TEXT[:-1]).encode("utf-8-sig"))),
        prepared("d.txt", TEXT.encode("cp1252"), "cp1252"),
    }
    assert len(found) == 1 and prepared("a.txt", TEXT.replace(" ", "  ").encode()) not in found


def test_a_folder_gives_its_splits_and_a_run_its_model(lm, tmp_path):
    (folder := tmp_path / "wiki").mkdir()
    for name, text in {"wiki.train.tokens": TEXT, "dev.txt": "a dog\n", "test.txt": "a cat\n"}.items():
        (folder / name).write_text(text, "utf-8")
    said = lm("train", "wiki", *FLAGS, "--unit", "subwords", "--max-steps", 2).stderr
    run = tmp_path / "runs/wiki-subwords-lstm"
    assert f"Read {len(TEXT):,} characters" in said and f"nmt lm score {folder / 'test.txt'}" in said
    assert (run / "held-out.txt").read_text() == "a dog\n"
    lm("train", "wiki", "-c", run / "config.yaml", "--out", "again")
    assert_same_run(run, tmp_path / "again")
    lm("train", "text.txt", "--init", run, "--max-steps", 1, "--set=training.learning_rate=1e-12", "--out", "tuned")
    torch.testing.assert_close(*(weights_in(one)["embedding"] for one in (run, tmp_path / "tuned")))
    (folder / "train.old").write_text(TEXT, "utf-8")
    assert "train.old, wiki.train.tokens" in lm("train", "wiki", status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ("lm train none.txt", 1, "does not exist"),
        ("lm train -", 1, "pipe"),
        ("lm train .", 1, "no file named train"),
        ("lm train short.txt", 1, "needs at least 100"),
        ("lm train text.txt --set model.attention=luong", 2, "model.attention is a translator's"),
        ("lm train text.txt --set training.short_first=0.5", 2, "training.short_first is a translator's"),
        ("lm train text.txt --set model.layer=2", 1, "Did you mean model.layers"),
        ("lm train text.txt -c multi30k", 1, "a preset of `nmt train`"),
        ("train -c wikitext", 1, "a preset of `nmt lm train`"),
        ("train --set training.truncation=5", 2, "`nmt lm train`"),
        ("train --set model.task=language", 2, "`nmt lm train`"),
        ("lm sample", 1, "no trained language model"),
    ],
)
def test_refusals_name_their_cause_and_leave_nothing(arguments, status, said, lm, tmp_path):
    (tmp_path / "short.txt").write_text("Too short.")
    assert said in run_in_process(tmp_path, *arguments.split(), status=status).stderr
    assert not (tmp_path / "runs").exists()


def test_neither_kind_of_run_is_taken_for_the_other(trained, tiny_runs):
    ours, theirs = trained / "runs/text-characters-gru", tiny_runs["none"]
    refused = partial(run_in_process, trained, status=1)
    for command in ("translate text.txt -m", "eval -m", "train --init", "train --resume --out"):
        assert "is a language model, not a translator" in refused(*command.split(), ours).stderr
    for command in ("sample -m", "train text.txt --init", "train text.txt --resume --out"):
        assert "is a translator, not a language model" in refused("lm", *command.split(), theirs).stderr
    assert "no trained model" in refused("translate", "text.txt").stderr
    assert "no trained language model" in run_in_process(theirs.parents[1], "lm", "sample", status=1).stderr
    assert "(language model)" in run_in_process(trained, "info", "runs").stdout
    assert "Validation: loss" in run_in_process(trained, "info").stdout


def test_it_learns_to_spell_and_samples_follow_their_flags(trained):
    def sample(*flags):
        return run_in_process(trained, "lm", "sample", "--length", 80, "--prompt", "the ca", *flags).stdout

    greedy = sample("--top-k", 1)
    assert greedy.startswith("the ca") and len(greedy) == 6 + 80 + 1 and set(greedy.split()[:-1]) <= set(WORDS)
    assert greedy == sample("--temperature", 0.0001, "--seed", 5) != sample()
    assert sample() == sample("--seed", 1) != sample("--seed", 2)
    score = json.loads(run_in_process(trained, "lm", "score", "text.txt", "--json").stdout)
    assert (score["format"], score["tokens"]) == (1, len(TEXT)) and 5 < score["word_perplexity"] < 40
    (trained / "empty.txt").touch()
    assert "is empty" in run_in_process(trained, "lm", "score", "empty.txt", status=1).stderr


def test_samples_hold_whole_characters_and_no_controls():
    predictor = predictor_of()  # Untrained, it draws mostly bytes.
    texts = ["".join(predictor.sample("", 20, SearchSettings(seed=seed))) for seed in range(10)]
    assert all(len(CHARACTERS.ids(text)) <= 20 <= len(text.encode()) for text in texts)
    assert not {character for character in "".join(texts) if unicodedata.category(character) == "Cc"} - {"\n", "\t"}


def test_draws_follow_the_tempered_distribution():
    random, settings = np.random.default_rng(0), SearchSettings(temperature=2, top_k=2)
    draws = [draw(np.log([0.04, 0.64, 0.16, 0.15]), settings, random) for _ in range(2000)]
    assert np.bincount(draws, minlength=4) / 2000 == pytest.approx([0, 2 / 3, 1 / 3, 0], abs=0.03)


def test_the_context_probe_finds_that_one_character_is_too_little(trained):
    command = ["probe", "context", "--text", "text.txt", "--lengths", "1,64", "--predictions", 100]
    (found,) = json.loads(run_in_process(trained, *command, "--json").stdout)["results"]
    assert found["contexts"][0]["excess"] > 0.2 and found["reach"] == 64 and "".join(found["passage"]) in TEXT
    assert [panel["gate"] for panel in found["gates"]] == ["reset", "keep", "output"]
    assert (trained / "probe-context.png").read_bytes().startswith(b"\x89PNG")
    assert "too few for a context of 512" in run_in_process(trained, "probe", "context", status=1).stderr

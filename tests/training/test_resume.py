"""No run is lost: kills, signals, full disks, and several processes."""

import errno
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pytest
import torch
from models import assert_same_run, toy_flags, train_toy, weights_in
from program import die_after, finish_program, free_port, start_program, two_workers

from nmt import NmtError, Translator, train
from nmt.runs.folder import Run, read_metadata
from nmt.settings.shipped import preset_files
from nmt.support.files import is_partial
from nmt.training.plan import make_plan

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


def saved_step(run):
    return (
        read_metadata(run / "resume.safetensors")["progress"]["step"] if (run / "resume.safetensors").exists() else -1
    )


@posix_only
@pytest.mark.long
def test_thirty_kills_end_in_the_weights_of_an_uninterrupted_run(short_corpus, tmp_path):
    settings = {"training.save_every": 2, "training.validations": 8, "training.batch_tokens": 400}
    settings |= {"training.average": 0.9, "training.short_first": 0.2}
    options = {"max_steps": 48, "join": 2, "resume": True}
    whole, out = train_toy(short_corpus, tmp_path / "whole", settings, **options), tmp_path / "killed"
    command = ["train", *toy_flags(short_corpus, settings), "--max-steps=48", "--join=2", "--resume", "--out", out]
    step_seconds = Run(whole).log()[-1]["seconds"] / options["max_steps"]
    dice, inside_a_save = random.Random(0), 0
    for kill in range(30):
        saves = kill if saved_step(out) < 0 else kill % 6  # A first start writes more files than a later one.
        seconds = dice.uniform(0, 2 * step_seconds)
        fate = partial(die_after, saves, seconds if dice.random() < 2 / 3 else None)
        process, streams = start_program(command, tmp_path, before=fate)
        status, messages = finish_program(process, streams)
        assert status == -signal.SIGKILL, messages
        inside_a_save += out.exists() and any(str(process.pid) in path.name for path in out.iterdir())
        if (out / "model.safetensors").exists():
            assert Translator.load(out, beam=1).translate(["He sees us."])[0]
    assert inside_a_save >= 3 and saved_step(out) > 15
    assert_same_run(train_toy(short_corpus, out, settings, **options), whole)
    assert [(row["step"], row["loss"]) for row in Run(out).log()] == [
        (row["step"], row["loss"]) for row in Run(whole).log()
    ]
    assert not any(map(is_partial, out.iterdir()))


@posix_only
@pytest.mark.parametrize("kind", ["SIGINT", "SIGTERM", "SIGUSR1"])
def test_a_signal_saves_says_how_to_resume_and_fails(kind, short_corpus, tmp_path):
    kind = getattr(signal, kind)
    flags = toy_flags(short_corpus, {"training.report_every": 5})
    process, streams = start_program(["train", *flags, "--max-steps", 100_000, "--out", tmp_path], tmp_path)
    while len(Run(tmp_path).log()) < 2 and process.is_alive():
        time.sleep(0.02)
    os.kill(process.pid, kind)
    status, messages = finish_program(process, streams)
    message = messages.splitlines()[-1]
    assert status == 1
    assert f"{kind.name} at step {saved_step(tmp_path):,}" in message and "--resume" in message
    assert Run.open(tmp_path).metadata["step"] == saved_step(tmp_path) >= 5


@pytest.mark.parametrize("optimizer", ["muon", "adam", "adadelta", "sgd"])
def test_a_full_disk_leaves_the_last_save_whole(optimizer, short_corpus, tmp_path, monkeypatch):
    settings = {"training.save_every": 2, "training.optimizer": optimizer, "training.weight_decay": 0}
    settings |= {"training.validations": 1}
    train_into, write = partial(train_toy, short_corpus, settings=settings, max_steps=6), Path.write_bytes
    whole = train_into(tmp_path / "whole")
    for victim in ("model.safetensors", "resume.safetensors"):
        out = tmp_path / victim.partition(".")[0]

        def fill_up(path, content, victim=victim, out=out):
            if victim in path.name and saved_step(out) >= 2:
                write(path, content[: len(content) // 2])
                raise OSError(errno.ENOSPC, "No space left on device")
            return write(path, content)

        with monkeypatch.context() as patch, pytest.raises(NmtError, match=f"{victim}: No space left"):
            patch.setattr(Path, "write_bytes", fill_up)
            train_into(out)
        assert saved_step(out) == 2 and Translator.load(out, beam=1).translate(["He sees us."])[0]
        assert_same_run(train_into(out, resume=True), whole)


def test_resume_leaves_a_finished_run_alone_until_its_budget_grows(short_corpus, tmp_path):
    train_toy(short_corpus, tmp_path, resume=True)
    before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.name != ".lock"}
    train_toy(short_corpus, tmp_path, resume=True)
    train(out=tmp_path, resume=True, max_steps=5)
    assert all(path.read_bytes() == content for path, content in before.items())
    train(out=tmp_path, resume=True, max_steps=20)
    assert saved_step(tmp_path) == Run(tmp_path).config.training.max_steps == 20
    (tmp_path / "resume.safetensors").unlink()
    with pytest.raises(NmtError, match=r"no resume state.*--init"):
        train(out=tmp_path, resume=True, max_steps=30)


def test_resume_refuses_other_settings_and_other_data_by_name(short_corpus, tmp_path):
    corpus, out = shutil.copytree(short_corpus, tmp_path / "corpus"), tmp_path / "run"
    train_toy(corpus, out, max_minutes=0)
    for key, value in {"model.layers": 2, "data.max_length": 7, "training.seed": 5}.items():
        with pytest.raises(NmtError, match=f"{key} was .*, not {value}"):
            train_toy(corpus, out, {key: value}, resume=True)
    (corpus / "train.fr").write_bytes((corpus / "train.fr").read_bytes().replace(b"Il ", b"On "))
    with pytest.raises(NmtError, match=r"data\.sources"):
        train_toy(corpus, out, resume=True)
    assert saved_step(train_toy(short_corpus, out, resume=True)) == 12  # The same pairs, from another folder.


def test_resume_refuses_another_origin_but_follows_a_moved_one(short_corpus, tmp_path):
    base, scratch = (train_toy(short_corpus, tmp_path / name, max_steps=1) for name in ("base", "scratch"))
    other = train_toy(short_corpus, tmp_path / "other", {"data.vocabulary_size": 320}, max_steps=1)
    tuned = train_toy(short_corpus, tmp_path / "tuned", init=base, max_steps=2)
    for run, init in ((scratch, base), (tuned, other)):
        with pytest.raises(NmtError, match=r"training\.init was"):
            train(out=run, init=init, resume=True, max_steps=3)
    with pytest.raises(NmtError, match=r"data\.vocabulary was"):
        train(out=scratch, settings={"data.vocabulary": Run(other).vocabulary_file}, resume=True)
    assert Run(scratch).config.training.init is None and saved_step(tuned) == 2
    train(out=scratch, settings={"data.vocabulary": Run(base).vocabulary_file}, resume=True)
    copy = shutil.copytree(base, tmp_path / "copy")
    assert saved_step(train(out=tuned, init=copy, resume=True, max_steps=3)) == 3
    assert saved_step(train(out=tuned, init=copy.rename(tmp_path / "moved"), resume=True, max_steps=4)) == 4


def test_a_run_goes_on_as_it_began_after_its_preset_was_tuned(short_corpus, tmp_path, monkeypatch):
    began = Run(train_toy(short_corpus, tmp_path / "run", config="small", max_minutes=0)).config
    (tmp_path / "small.yaml").write_text("is_preset: true\nmodel: {cell: gru}\ntraining: {learning_rate: 0.5}")
    monkeypatch.setattr("nmt.settings.presets.preset_files", lambda task: {"small": tmp_path / "small.yaml"})
    run = train_toy(short_corpus, tmp_path / "run", config="small", resume=True)
    assert Run(run).config == began and saved_step(run) == 12


@pytest.mark.parametrize("kind", ["name", "file", "own preset"])
def test_the_same_fine_tuning_command_resumes_with_the_same_settings(kind, tiny_runs, short_corpus, tmp_path):
    (tmp_path / "file.yaml").write_text("preset: small\nmodel: {dropout: 0.3}")
    own = shutil.copy(preset_files()["small"], tmp_path / "mine.yaml")
    config = {"name": "small", "file": tmp_path / "file.yaml", "own preset": own}[kind]
    run = train(config, data=short_corpus, init=tiny_runs["none"], out=tmp_path / "run", max_minutes=0, threads=1)
    flags = {"data.sources": [str(short_corpus)], "training.init": str(tiny_runs["none"])}
    assert make_plan(config, [flags], run, resume=True).config == Run(run).config
    assert Run(run).config.training.learning_rate == 0.006 / 4


def torchrun(command):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command = [*launcher, f"--master-port={free_port()}", "-m", "nmt", *map(str, command)]
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=250)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
@pytest.mark.long
def test_two_processes_give_the_update_of_one_and_survive_a_kill(short_corpus, tmp_path):
    settings = {"model.dropout": 0, "training.optimizer": "sgd", "training.learning_rate": 0.1}
    settings |= {"training.save_every": 4, "training.accumulate": 2}
    command = ["train", *toy_flags(short_corpus, settings), "--max-steps", 20, "--resume", "--out"]
    one = train_toy(short_corpus, tmp_path / "one", settings, max_steps=20)
    two, killed = tmp_path / "two", tmp_path / "killed"
    (leader_status, leader_said), (other_status, other_said) = two_workers([*command, two], tmp_path)
    assert (leader_status, other_status, other_said) == (0, 0, ""), leader_said
    torch.testing.assert_close(weights_in(two), weights_in(one), atol=1e-5, rtol=0)
    for name in ("target_tokens", "loss", "gradient_norm"):
        assert [row[name] for row in Run(two).log()] == pytest.approx([row[name] for row in Run(one).log()], rel=1e-4)

    (status, _), _ = two_workers([*command, killed], tmp_path, partial(die_after, 12))
    assert status == -signal.SIGKILL and 8 <= saved_step(killed) < 20
    messages = torchrun([*command, killed])
    assert "Resuming at step" in messages and messages.count("Trained on") == 1
    assert_same_run(killed, two)


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_give_a_transformer_the_update_of_one(short_corpus, tmp_path):
    settings = {"model.dropout": 0, "training.optimizer": "sgd", "model.attention": "transformer"}
    settings |= {"training.count_embeddings": True}  # The leader alone counts.
    one = train_toy(short_corpus, tmp_path / "one", settings, max_steps=3)
    results = two_workers(["train", *toy_flags(short_corpus, settings), "--max-steps", 3, "--out", "two"], tmp_path)
    assert [status for status, _ in results] == [0, 0], results
    torch.testing.assert_close(weights_in(tmp_path / "two"), weights_in(one), atol=1e-5, rtol=0)


def run_out_of_memory_late():
    """In the second process alone, in the backward pass of its last piece, when the first has finished its own."""
    from nmt.training.update import Updater

    backward = Updater.backward

    def cramped(updater, batch):
        loss = backward(updater, batch)
        if updater.processes.rank == 1 and updater.largest_micro_batch == float("inf"):
            raise torch.OutOfMemoryError
        return loss

    Updater.backward = cramped


def fail_alone():
    """`destroy_process_group` stands in for NCCL's, which would wait for the other process."""
    from nmt.training.update import Updater

    def fail(*_):
        raise NmtError("this process alone fails")

    torch.distributed.destroy_process_group = lambda: os._exit(99)
    if os.environ["RANK"] == "1":
        Updater.backward = fail


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_one_of_two_processes_runs_out_of_memory_with_a_plugin_or_fails(short_corpus, tmp_path, own_kinds):
    plugin = tmp_path / "mine.py"
    plugin.write_text("import nmt\nfrom nmt.model.cells import GRU\n@nmt.register('mine')\nclass Mine(GRU): pass")
    settings = {"model.dropout": 0, "training.optimizer": "sgd", "training.validations": 1}
    command = ["train", *toy_flags(short_corpus, settings), "--max-steps", 3, "--plugin", plugin, "--cell", "mine"]
    graphs = ["--set", "training.graphs=true"]
    leader, other = two_workers([*command, *graphs, "--out", "two"], tmp_path, run_out_of_memory_late)
    assert (leader[0], other[0]) == (0, 0) and "into 2 micro-batches" in other[1] and "without CUDA graphs" in leader[1]
    one = train_toy(short_corpus, tmp_path / "one", settings, max_steps=3, cell="gru")
    torch.testing.assert_close(weights_in(tmp_path / "two"), weights_in(one), atol=1e-6, rtol=0)
    _, (status, said) = two_workers([*command, "--out", "failing"], tmp_path, fail_alone)
    assert (status, said) == (1, "error: this process alone fails\n")

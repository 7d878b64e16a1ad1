"""The preset that a machine gets, preparing elsewhere, the dry run, and a run on a cluster."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from in_process import run_in_process
from models import TOY, assert_same_run, toy_flags, train_toy
from program import free_port

from nmt import NmtError, Translator, train
from nmt.corpora.corpus import Corpus
from nmt.runs.folder import Run
from nmt.runs.listing import find_runs
from nmt.settings.layers import build_config
from nmt.settings.synonyms import meant_by
from nmt.training import forecast
from nmt.training.plan import make_plan

MANUAL = (Path(__file__).parents[2] / "docs/clusters.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("pairs", "hardware", "preset", "tokens"),
    [
        (10, "gpu", "small", 6_000_000),
        (133_166, "cpu", "medium", 13_000_000),
        (4_508_785, "cpu with bf16", "large", 22_000_000),
        (40_000_000, "cpu", "large", 11_000_000),
        (270_000, "gpu", "gpu-medium", None),
        (2_000_000, "gpu", "gpu-large", None),
        (4_508_785, "gpu", "wmt14-en-de", None),
    ],
)
def test_the_preset_follows_the_corpus_and_the_device(pairs, hardware, preset, tokens, short_corpus, monkeypatch):
    monkeypatch.setattr(Corpus, "count", lambda _: pairs)
    choices = [{"data.sources": [str(short_corpus)]}]
    plan = make_plan(None, choices, None, False, hardware)
    assert (plan.config.preset, plan.config.training.max_tokens) == (preset, tokens)
    assert f"{pairs:,} pairs on a {hardware[:3].upper()}" in plan.why_preset
    assert make_plan("large", choices, None, False, hardware).config == make_plan("large", choices, None, False).config


def test_a_prepared_folder_trains_elsewhere_as_its_corpus_does(short_corpus, nmt, tmp_path, monkeypatch):
    corpus = shutil.copytree(short_corpus, tmp_path / "corpus")
    expected = train_toy(corpus, tmp_path / "expected")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/sentencepiece.model").write_text("mine")
    assert "other files" in nmt("train", *toy_flags(corpus), "--prepare", "mine", status=1).stderr
    nmt("train", *toy_flags(corpus), "--prepare", "prepared")
    assert not (tmp_path / "runs").exists()
    shutil.rmtree(corpus)
    folder = shutil.move(tmp_path / "prepared", tmp_path / "carried")
    monkeypatch.setenv("NMT_CACHE", str(tmp_path / "other-cache"))
    settings = {key: value for key, value in TOY.items() if not key.startswith("data.")}
    options = {"data": folder, "max_steps": 12, "threads": 1, "out": tmp_path / "run"}
    train(**options, settings=settings, max_minutes=0)
    assert_same_run(train(out=tmp_path / "run", resume=True, threads=1), expected)
    assert (tmp_path / "run/test.fr").read_bytes() == (short_corpus / "test.fr").read_bytes()

    with pytest.raises(NmtError, match=r"prepared with data\.max_length: 50"):
        train(**options, settings={"data.max_length": 9}, overwrite=True)
    with pytest.raises(NmtError, match="Give --weight to --prepare"):
        train(**options, weight=[5], overwrite=True)
    with pytest.raises(NmtError, match="prepared for en-fr"):
        train(**options, langs="fr-en", overwrite=True)
    os.truncate(folder / "tokens.bin", 100)
    with pytest.raises(NmtError, match=r"tokens\.bin is missing, cut off or damaged"):
        train(**options, overwrite=True)


@pytest.mark.parametrize("budget", [{"epochs": 3}, {"max_tokens": 20_000}])
@pytest.mark.parametrize("sample", [100, 1000], ids=["sampled", "whole"])
def test_a_dry_run_foretells_the_run_and_writes_none(budget, sample, short_corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("NMT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(forecast, "SAMPLE_PAIRS", sample)
    monkeypatch.setattr(forecast, "TIMING_SECONDS", 0.1)
    ((name, amount),) = budget.items()
    settings = {"training.short_first": 0.5, "training.validations": 1, "data.weights": [3]}
    flags = [*toy_flags(short_corpus, settings), f"--{name.replace('_', '-')}", amount, "--dry-run"]
    told = json.loads(run_in_process(tmp_path, "train", *flags, "--json").stdout)
    assert [path.name for path in tmp_path.iterdir()] == ["cache"] and not list(tmp_path.rglob("tokens.bin"))
    run = Run(train_toy(short_corpus, tmp_path / "run", settings, max_steps=None, **budget))
    summary = run.summary()
    assert told["settings"] == summary["settings"]
    for key, own in (("steps", "step"), ("target_tokens", "target_tokens"), ("parameters", "parameters")):
        assert told[key] == pytest.approx(summary[own], rel=0.15)
    assert 1 < told["disk_gb"] * 1e9 / sum(path.stat().st_size for path in run.path.iterdir()) < 2.5
    doubled = [*flags[:-2], 2 * amount, "--dry-run", "--json", "--out", run.path, "--resume"]
    assert json.loads(run_in_process(tmp_path, "train", *doubled).stdout)["steps"] == pytest.approx(
        told["steps"], rel=0.2
    )


def test_a_run_says_how_far_it_is_and_keeps_checkpoints(short_corpus, nmt, tmp_path, capsys):
    settings, run = {"training.validations": 4, "training.keep_checkpoints": 2}, Run(tmp_path / "runs/a")
    train_toy(short_corpus, run.path, settings, max_minutes=0)
    (row,) = run.log()
    assert not run.finished_file.exists() and run.summary()["seconds_left"] == pytest.approx(11 * row["seconds"])
    assert re.search(r"8% of its budget, \d+ s left", nmt("info", run.path).stdout)
    assert abs((datetime.now(UTC) - datetime.fromisoformat(row["time"])).total_seconds()) < 600
    assert 0.1 < row["peak_memory_gb"] < 24

    train(out=run.path, resume=True, threads=1)
    assert len(re.findall(r"validation loss .*\n  \w+ \w+ .*\.\n  \S", capsys.readouterr().err)) == 4
    assert run.finished_file.exists() and [one.metadata["step"] for one in run.checkpoints] == [9, 12]
    assert run.checkpoints[0].metadata["valid_loss"] == next(row["valid_loss"] for row in run.log() if row["step"] == 9)
    assert Translator.load(run.checkpoints[0].path).translate(["He sees us."]) and find_runs(tmp_path / "runs") == [run]
    assert "step-9" in nmt("eval", "-m", run.checkpoints[0].path).stdout
    assert "2 runs under" in nmt("info", run.path / "checkpoints").stdout

    with pytest.raises(NmtError, match="would be deleted"):
        train_toy(short_corpus, run.path, init=run.checkpoints[0].path, overwrite=True)
    train(out=run.path, resume=True, threads=1, max_steps=24, max_minutes=0)
    assert not run.finished_file.exists()
    train_toy(short_corpus, run.path, overwrite=True, max_steps=1)
    assert not run.checkpoints


STAND_INS = {
    "nmt": f'exec {sys.executable} -m nmt "$@" $FLAGS',
    "srun": "for id in $(seq 0 $((SLURM_NTASKS - 1))); do "
    'SLURM_PROCID=$id SLURM_LOCALID=$id "$@" & echo $! >>tasks; done; wait',
    "scancel": "kill -USR1 $(cat tasks); rm tasks",
    "scontrol": '[ "$1" = show ] && echo 127.0.0.1 || touch requeued',
}


@pytest.mark.long
@pytest.mark.skipif(os.name != "posix", reason="needs bash and POSIX signals")
@pytest.mark.parametrize("tasks", [1, 2])
def test_the_manuals_slurm_jobs_requeue_when_warned_and_then_finish(tasks, short_corpus, tmp_path):
    job, for_several = re.findall(r"```bash\n(.*?)```", MANUAL, re.DOTALL)
    (tmp_path / "job").write_text(job if tasks == 1 else re.sub("srun .*\n", lambda _: for_several, job))
    shutil.copytree(short_corpus, tmp_path / "wmt14-prepared")
    for name, code in STAND_INS.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{code}\n")
        (tmp_path / name).chmod(0o755)
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SLURM_NTASKS": str(tasks)}
    env |= {"GLOO_SOCKET_IFNAME": "lo", "PYTHONSAFEPATH": "1"}
    run = Run(tmp_path / "runs/wmt")

    def start(steps):
        flags = " ".join([*toy_flags(short_corpus)[2:], f"--max-steps={steps}", "--device=cpu"])
        return subprocess.Popen(
            ["bash", "job"], cwd=tmp_path, env=env | {"FLAGS": flags, "MASTER_PORT": str(free_port())}
        )

    with start(100_000) as first:
        while not run.log() and first.poll() is None:
            time.sleep(0.05)
        first.send_signal(signal.SIGUSR1)
    step = run.read_progress().step
    assert first.returncode == 0 and step and (tmp_path / "requeued").exists() and not run.finished_file.exists()
    (tmp_path / "requeued").unlink()
    assert start(step + 2).wait() == 0 and run.finished_file.exists() and not (tmp_path / "requeued").exists()


def test_each_name_in_the_table_of_other_toolkits_leads_to_ours():
    rows = re.findall(r"^\| (`.*) \| `([\w.-]+)`.* \|$", MANUAL.partition("## Coming from")[2], re.MULTILINE)
    assert len(rows) == 9
    for theirs, ours in rows:
        for name in re.findall(r"`([\w-]+)`", theirs):
            assert meant_by(name) == [ours.replace("--init", "training.init")]
    with pytest.raises(NmtError, match=r"Did you mean training\.patience\? Early stopping"):
        build_config({"early_stopping": "5"})
    for key in ("warmup", "training.warmup"):
        with pytest.raises(NmtError, match="fraction of the budget"):
            build_config({key: "4000"})


@pytest.mark.parametrize(("minutes", "gigabytes"), [(0, 1), (21, 1.28), (600, 1.28)])
def test_foretold_memory_on_a_cpu_grows_at_first_and_then_stays(minutes, gigabytes, monkeypatch):
    monkeypatch.setattr(forecast, "peak_memory_gb", lambda device: 1)
    updater = SimpleNamespace(device=torch.device("cpu"), state=dict)
    assert forecast._memory_gb(updater, minutes * 60) == pytest.approx(gigabytes)

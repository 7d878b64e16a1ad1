"""A run that release 0.2.0 began with `data.clean` goes on with the pairs that its rules kept."""

import shutil
from pathlib import Path

import torch
from models import weights_in

from nmt import train
from nmt.runs.folder import Run


def test_a_stopped_run_keeps_the_releases_cleaning_and_a_new_run_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "fixtures/stopped-clean", tmp_path / "copy"))
    anew = train(shutil.copy("run/config.yaml", "mine.yaml"), out="anew", threads=1)  # It fills the cache first.
    assert Run(anew).read_progress().data != Run(Path("run")).read_progress().data
    found, expected = weights_in(train(out="run", resume=True, threads=1)), weights_in(Path(), "whole.safetensors")
    assert torch.cat([(found[name] - expected[name]).flatten() for name in expected]).norm() < 1e-3

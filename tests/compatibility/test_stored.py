"""What users have stored opens in every later version. A failure here needs a migration, not a new fixture."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import yaml
from in_process import run_in_process
from models import random_model, weights_in

from nmt import Translator, train
from nmt.runs.checkpoint import weights_of
from nmt.runs.folder import Run
from nmt.settings.layers import as_layer

FIXTURES = Path(__file__).parent / "fixtures"
LAYOUTS = [json.loads(line) for line in (FIXTURES / "format-1.tensors.jsonl").read_text().splitlines()]


def test_a_format_1_run_still_opens_translates_and_fine_tunes(toy_corpus, tmp_path, monkeypatch):
    run = shutil.copytree(FIXTURES / "format-1", tmp_path / "moved")
    sources = (run / "test.en").read_text("utf-8").splitlines()
    assert (
        Translator.load(run).translate(sources) == (FIXTURES / "format-1.expected.fr").read_text("utf-8").splitlines()
    )
    assert Run(run).summary()["step"] == Run(run).config.training.max_steps
    tuned = train(
        data=toy_corpus, init=run, max_steps=3, out=tmp_path / "tuned", settings={"training.learning_rate": 1e-4}
    )
    assert Run(tuned).metadata["valid_bleu"] > 30
    monkeypatch.setattr("nmt.support.cache.VERSION", -1)  # The cache may change; the run goes on all the same.
    assert Run(train(out=run, resume=True, max_steps=303)).log()[-1]["step"] == 303


@pytest.fixture(params=["small", "luong2015", "bahdanau2015"])
def stopped(request, tmp_path, monkeypatch):
    """A copy of a stopped run, named after its preset, with its corpus in the current folder."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(FIXTURES / "corpus", "corpus")
    return shutil.copytree(FIXTURES / "stopped" / request.param, tmp_path / request.param)


@pytest.fixture(params=["as shipped", "retuned"])
def preset(request, stopped, tmp_path, monkeypatch):
    """Retuned, it differs in every switch, also in those that the release did not have."""
    if request.param == "retuned":
        stored = as_layer(Run(stopped).config)
        changes = {key: not value for key, value in stored.items() if isinstance(value, bool)}
        changes |= {"data.max_length": 5, "model.cell": "elman", "model.dropout": 0.5, "training.optimizer": "adam"}
        changes |= {"training.learning_rate": 0.5, "training.max_tokens": 100, "training.batch_tokens": 50}
        (tmp_path / f"{stopped.name}.yaml").write_text(yaml.safe_dump(changes | {"is_preset": True}))
        retuned = {stopped.name: tmp_path / f"{stopped.name}.yaml"}
        monkeypatch.setattr("nmt.settings.presets.preset_files", lambda task: retuned)
    return stopped.name


def assert_ends_as_released(run, preset):
    """Processors round differently. Kernels without AVX end 3e-5 away."""
    found, expected = weights_in(run), weights_in(FIXTURES / "stopped", f"{preset}.safetensors")
    assert found.keys() == expected.keys() and Run(run).metadata["step"] == 8
    distance = torch.cat([(found[name] - expected[name]).flatten() for name in expected]).norm()
    assert distance < 1e-3


def test_a_stopped_run_goes_on_to_the_releases_weights(stopped, preset):
    assert Run(stopped).summary()["step"] == 3
    assert_ends_as_released(train(preset, data="corpus", out=stopped, resume=True, threads=1), preset)


def test_a_stored_config_trains_the_releases_weights(stopped, preset):
    assert_ends_as_released(train(shutil.copy(stopped / "config.yaml", "mine.yaml"), threads=1), preset)


def test_a_stopped_run_with_marks_and_back_translation_goes_on_with_the_pairs_it_began_with(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES / "stopped-marks", tmp_path / "copy"))
    shutil.copytree(FIXTURES / "format-1", "reverse")
    found, expected = weights_in(train(out="run", resume=True, threads=1)), weights_in(Path(), "whole.safetensors")
    assert torch.cat([(found[name] - expected[name]).flatten() for name in expected]).norm() < 1e-3
    anew = train("run/config.yaml", out="anew", threads=1)
    assert Run(anew).read_progress().data != Run(Path("run")).read_progress().data
    assert Translator.load("run").translate(["Il voit 7 chats."])[0].count("7") == 1


def test_a_stopped_language_model_goes_on_to_the_releases_weights_and_score(tmp_path):
    shutil.copytree(FIXTURES / "stopped-lm", tmp_path, dirs_exist_ok=True)
    shutil.copy(FIXTURES / "corpus/train.en", tmp_path / "text.txt")
    run_in_process(tmp_path, "lm", "train", "text.txt", "--out", "run", "--resume", "--threads", 1)
    found, expected = weights_in(tmp_path / "run"), weights_in(tmp_path, "whole.safetensors")
    assert torch.cat([(found[name] - expected[name]).flatten() for name in expected]).norm() < 1e-3
    score = json.loads(run_in_process(tmp_path, "lm", "score", "text.txt", "-m", "run", "--json").stdout)
    assert score["loss"] == pytest.approx(5.54163, abs=1e-4)


@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: "-".join(map(str, layout["settings"].values())))
def test_every_kind_of_model_keeps_its_tensors_names_shapes_and_order(layout):
    """The order matters because an optimizer's state is stored by position."""
    model = random_model(**layout["settings"])
    assert {name: list(tensor.shape) for name, tensor in weights_of(model).items()} == layout["tensors"]
    assert [name for name, _ in model.named_parameters()] == list(layout["tensors"])

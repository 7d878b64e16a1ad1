"""A study's folder goes on under the settings that it began with. The first release wrote the fixture."""

import json
import shutil
from pathlib import Path

import pytest
import yaml
from in_process import run_in_process

from nmt.data.vocabulary import Vocabulary
from nmt.runs.folder import Run
from nmt.settings.layers import read_config
from nmt.settings.shipped import preset_files
from nmt.studies.folder import claimed
from nmt.studies.plan import plan_study
from nmt.studies.recipe import StudyRequest
from nmt.training.presets import PRESET_BELOW_PAIRS

FIXTURE = Path(__file__).parent / "fixtures/study-1"
COMMAND = ["reproduce", "narrow.yaml", "--data", "toy", "--threads", "1", "--set", "training.epochs=3"]


@pytest.fixture
def folder(tmp_path):
    """Of a study on the preset `small`, with the runs `done` and `stopped`. The variant `waiting` has not begun."""
    shutil.copytree(FIXTURE, tmp_path, dirs_exist_ok=True)
    (tmp_path / "studies").mkdir()
    return (tmp_path / "folder").rename(tmp_path / "studies/narrow-toy-en-fr")


@pytest.fixture
def shipped(tmp_path_factory, monkeypatch):
    """A copy of the presets and studies, which nmt reads in place of its own."""
    root = tmp_path_factory.mktemp("later-nmt")
    shutil.copytree(preset_files()["demo"].parent, root / "configs")
    monkeypatch.setattr("nmt.settings.shipped.__file__", str(root / "nmt/settings/shipped.py"))
    assert preset_files()["small"].is_relative_to(root)
    return root / "configs"


def tune(shipped, monkeypatch):
    """Changes a key, adds some and drops the rest, gives small corpora another preset, and alters a study."""
    tuned = {"model": {"dropout": 0.4, "cell": "gru"}, "data": {"max_length": 6}, "training": {"max_steps": 7}}
    (shipped / "general/small.yaml").write_text(yaml.safe_dump(tuned | {"is_preset": True}))
    monkeypatch.setitem(PRESET_BELOW_PAIRS[None], "small", 10)
    (shipped / "studies/width.yaml").write_text("variants: {none-64: {model.layers: 3}, other: {}}")


def test_a_half_finished_study_goes_on_to_its_report_after_all_is_tuned(folder, shipped, tmp_path, monkeypatch):
    tune(shipped, monkeypatch)
    monkeypatch.setattr(Vocabulary, "train", None)  # A later nmt might learn another.
    done, stopped, waiting = (Run(folder / "runs" / name) for name in ("done", "stopped", "waiting"))
    weights, log = done.weights_file.read_bytes(), stopped.log()
    ended = run_in_process(tmp_path, *COMMAND, "--json", drawn=())
    assert [system["name"] for system in json.loads(ended.stdout)["systems"]] == ["done", "stopped", "waiting"]
    assert done.weights_file.read_bytes() == weights and stopped.log()[: len(log)] == log
    assert {run.log()[-1]["target_tokens"] for run in (done, stopped, waiting)} == {16569}
    assert waiting.config.training == done.config.training and waiting.config.preset == "small"
    # The other two set their own dropout, so this one's is in no file of the folder.
    assert waiting.config.model == stopped.config.model.model_copy(update={"dropout": 0.2})
    assert "code trained done, stopped." in ended.stderr and "done, stopped." in (folder / "report.html").read_text()
    assert "All are done" in run_in_process(tmp_path, *COMMAND, "--estimate").stderr


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ([], None),
        (["-c", "small"], None),
        (["--set", "training.learning_rate=0.1"], "training.learning_rate was 0.006, not 0.1"),
        (["-c", "mine.yaml"], "model.cell was lstm, not gru"),
        (["-c", "bahdanau2015"], "training.optimizer was muon, not adadelta"),
        (["--set", "data.vocabulary_size=320"], "data.vocabulary_size was 330, not 320"),
    ],
)
def test_only_what_the_user_asks_for_differently_is_refused(more, said, folder, tmp_path):
    (tmp_path / "mine.yaml").write_text("model: {cell: gru}")
    answer = run_in_process(tmp_path, *COMMAND, *more, "--estimate", status=1 if said else 0)
    assert (said or "3 runs of up to 16,569 target tokens") in answer.stderr
    assert not (folder / ".study").read_bytes()


def test_a_setting_taken_out_of_the_users_file_is_a_change(folder, tmp_path):
    study = tmp_path / "narrow.yaml"
    study.write_text(study.read_text().replace(", model.layers: 2", ""))
    assert "model.layers was 2, not 1" in run_in_process(tmp_path, *COMMAND, status=1).stderr


@pytest.mark.parametrize("by_first_release", [False, True])
def test_a_shipped_study_keeps_its_variants(by_first_release, folder, shipped, tmp_path, monkeypatch):
    choices = [{"data.sources": [str(tmp_path / "toy")], "data.vocabulary_size": 330}]
    request = StudyRequest(
        shipped / "studies/width.yaml", choices=choices, out=folder if by_first_release else tmp_path / "new"
    )
    before = plan_study(request, 1)
    if not by_first_release:
        with claimed(before, []):
            pass
    tune(shipped, monkeypatch)
    assert plan_study(request, 1).jobs == before.jobs and len(before.jobs) == 7
    afresh = plan_study(request, 1, afresh=True).jobs
    assert [(job.name, job.config.preset) for job in afresh] == [("none-64", "medium"), ("other", "medium")]


def test_a_study_keeps_what_came_with_its_attentions(folder, shipped, tmp_path):
    choices = [{"data.sources": [str(tmp_path / "toy")], "data.vocabulary_size": 330}]
    request = StudyRequest(shipped / "studies/successors.yaml", choices=choices, out=tmp_path / "new")
    before = plan_study(request, 1)
    with claimed(before, []):
        pass
    small = shipped / "general/small.yaml"
    sections = {attention: {"model.layers": 5, "training.average": 0.9} for attention in ("transformer", "memory")}
    small.write_text(yaml.safe_dump(yaml.safe_load(small.read_text()) | {"by_attention": sections}))
    assert plan_study(request, 1).jobs == before.jobs
    assert [job.config.model.layers for job in plan_study(request, 1, afresh=True).jobs] == [1, 5, 5, 1, 5]


def test_identical_variants_do_not_stop_a_study_that_the_first_release_began(folder, tmp_path):
    with (tmp_path / "narrow.yaml").open("a") as study:
        study.write("  twin: {extends: waiting}\n")
    said = run_in_process(tmp_path, *COMMAND, "--estimate").stderr
    assert "waiting and twin come out identical, and share their runs" in said and "3 runs" in said


def test_a_damaged_record_is_named(folder, tmp_path):
    (folder / ".study").write_text("20")
    assert (
        ".study: the record of the study's settings is damaged" in run_in_process(tmp_path, *COMMAND, status=1).stderr
    )


def test_a_study_of_release_0_2_0_trains_its_further_runs_on_the_pairs_that_its_cleaning_kept(tmp_path):
    shutil.copytree(FIXTURE.with_name("study-2"), tmp_path, dirs_exist_ok=True)
    shutil.copy(FIXTURE.with_name("stopped-clean") / "corpus/pairs.tsv", tmp_path)
    with (tmp_path / "cleaned.yaml").open("a") as study:
        study.write("  added: {model.attention: bahdanau}\n")
    done, added = (Run(tmp_path / "folder/runs" / name) for name in ("done", "added"))
    weights = done.weights_file.read_bytes()
    command = ["reproduce", "cleaned.yaml", "--data", "pairs.tsv", "--langs", "en-fr", "--threads", 1]
    run_in_process(tmp_path, *command, "--out", "folder", drawn=())
    assert done.weights_file.read_bytes() == weights
    assert added.read_progress().data == done.read_progress().data and added.data_rules == done.data_rules
    assert added.config.training.max_tokens == done.config.training.max_tokens
    assert read_config(tmp_path / "folder/configs/added.yaml") == added.config

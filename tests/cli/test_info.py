"""`nmt info` on several runs."""

import json
import shutil

import pytest
import yaml
from in_process import run_in_process
from stored import FIXTURES


@pytest.fixture
def folder(tmp_path):
    """Five runs that have no weights yet. All but one have seed 1, and one has another rate."""
    changes = {"a": {}, "b": {"seed": 2}, "c": {}, "d": {}, "rate=1": {"learning_rate": 1.0}}
    for name, changed in changes.items():
        run = tmp_path / "runs" / name
        run.mkdir(parents=True)
        shutil.copy(FIXTURES / "format-1/sentencepiece.model", run)
        config = {"data": {"langs": "en-fr"}, "training": {"learning_rate": 0.5} | changed}
        (run / "config.yaml").write_text(yaml.safe_dump(config))
    return tmp_path


def test_a_folder_shows_only_the_settings_that_differ(folder):
    lines = run_in_process(folder, "info", "runs").stdout.partition("in which they differ\n")[2].splitlines()
    assert [" ".join(line.split()) for line in lines] == [
        "training.seed=2 b",
        "training.seed=1 the other 4",
        "training.learning_rate=1.0 rate=1",
        "training.learning_rate=0.5 the other 4",
    ]
    record = json.loads(run_in_process(folder, "info", "runs", "--json").stdout)
    assert record["path"] == "runs" and record["differences"]["training.seed"] == [1, 2, 1, 1, 1]


@pytest.mark.parametrize("named", ["runs/b runs/a", "-m runs/b -m runs/a", "runs/b -m runs/a -m ./runs/b"])
def test_runs_can_be_named_one_by_one(named, folder):
    record = json.loads(run_in_process(folder, "info", *named.split(), "--json").stdout)
    assert record["kind"] == "runs" and record["path"] is None and record["differences"] == {"training.seed": [2, 1]}


def test_equal_runs_are_called_so_and_what_is_no_run_is_refused(folder):
    assert run_in_process(folder, "info", "runs/a", "runs/c").stdout.endswith("They have the same settings.\n")
    assert "demo is not a run folder" in run_in_process(folder, "info", "runs/a", "demo", status=1).stderr
    assert "either runs or a corpus" in run_in_process(folder, "info", "runs/a", "--data", "demo", status=2).stderr

"""Folders of runs, and runs that differ only in their seed. The runs are copies, and their outputs are made up."""

import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from stored import FIXTURES

from nmt import NmtError, evaluate
from nmt.evaluation import significance
from nmt.evaluation.seeds import over_seeds
from nmt.evaluation.systems import CachedTranslator, System
from nmt.evaluation.tables import report_tables

LINES = [" ".join(f"w{line}x{word}" for word in range(5 + line % 3)) for line in range(40)]
UNTESTED = "One seed is not tested against several, so there is no test of single"


@pytest.fixture(autouse=True)
def made_up_outputs(tmp_path, monkeypatch):
    """A run garbles as many words as its dropout says, and its seed chooses them."""

    def system(model, name, sources):
        config = model.runs[0].config
        draw = random.Random(config.training.seed + config.model.dropout)
        kept = ([word for word in line.split() if draw.random() > config.model.dropout] for line in sources)
        return System(name, list(map(" ".join, kept)), model.search)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(CachedTranslator, "system", system)
    monkeypatch.setattr(significance, "RESAMPLES", 40)


def add_run(path, seed=1, dropout=0.1, lines=LINES, fixture="format-1"):
    run = Path(shutil.copytree(FIXTURES / fixture, path))
    config = yaml.safe_load((run / "config.yaml").read_text())
    config["training"]["seed"], config["model"]["dropout"] = seed, dropout
    (run / "config.yaml").write_text(yaml.safe_dump(config))
    for code in ("en", "fr"):
        (run / f"test.{code}").write_text("\n".join(lines) + "\n")
    return run


def test_seeds_in_a_folder_are_averaged_and_tested_as_in_a_study():
    for name, dropout in (("good", 0.1), ("poor", 0.5)):
        for seed, suffix in ((1, ""), (2, "-seed2"), (3, "-seed3")):
            add_run(f"sweep/{name}{suffix}", seed, dropout)
    add_run("sweep/single", dropout=0.3)
    report = evaluate("sweep", errors=True, baseline="poor")
    record = report.as_dict()
    good, poor, single = record["variants"]
    assert (report.names, len(record["systems"]), good["seeds"]) == (["good", "poor", "single"], 7, [1, 2, 3])
    for key in ("bleu", "missing"):
        assert good[key] == pytest.approx(
            np.mean([one[key] for one in record["systems"] if one["name"] in good["runs"]])
        )
    assert good["bleu_sd"] == pytest.approx(np.std([one["bleu"] for one in record["systems"][:3]], ddof=1))

    each = report.each
    study = each.subset([over_seeds(each, "", each.results[start : start + 3]) for start in (3, 0)])
    assert good["bleu_p"] == study.results[1].overall["bleu"].p < 0.05 and good["missing_p"] < 0.05
    assert (poor["bleu_p"], single["bleu_p"]) == (None, None)
    assert "differs from poor (t-test over seeds and sentences" in str(report)
    assert all(table.footnotes.count(UNTESTED) == 1 for table in report_tables(report))
    overall = [(row["system"], row["variant"], row["seeds"]) for row in report.records() if row["part"] == "all"]
    assert (overall[1], overall[7]) == (("good-seed2", "good", None), ("good (mean)", "good", 3))


@pytest.mark.parametrize(
    ("folders", "models", "names"),
    [
        (["d/a_s1", "d/a_s2"], "d", ["a"]),
        (["d/lr0.1-1", "d/lr0.1-2"], "d", ["lr0.1"]),
        (["d/layers1", "d/layers1_seed2"], "d", ["layers1"]),
        (["d/seed1", "d/seed2"], "d", ["d"]),
        (["d/x", "d/y"], "d", ["x and others"]),
        (["d/x", "d/y"], "mine=d", ["mine"]),
        (["d/a", "d/a-seed2"], ["d/a", "d/a-seed2"], ["a"]),
        (["d/a", "d/a-seed2"], ["one=d/a", "two=d/a-seed2"], ["one", "two"]),
        (["d/a"], ["d/a", "d/a"], ["a", "a (2)"]),
        (["runs/a", "runs/a-seed2"], [], ["a"]),
    ],
)
def test_a_group_is_named_without_its_seed_and_named_runs_stay_apart(folders, models, names):
    for seed, folder in enumerate(folders, start=1):
        add_run(folder, seed)
    assert evaluate(models).names == names


def test_the_baseline_may_be_the_folder_of_a_group():
    for name, dropout in (("a", 0.1), ("b", 0.5)):
        for seed in (1, 2):
            add_run(f"d/{name}/{seed}", seed, dropout)
    assert evaluate(["one=d/a", "two=d/b"], baseline="./d/b/").baseline.system.name == "two"
    with pytest.raises(NmtError, match="not one of the systems"):
        evaluate("d", baseline="d")


def test_a_run_that_is_unfinished_or_has_another_vocabulary_joins_no_group():
    for seed in (1, 2):
        add_run(f"stopped/{seed}", seed, fixture="stopped/small")
        run = add_run(f"changed/{seed}", seed)
    shutil.copy(FIXTURES / "stopped/small/sentencepiece.model", run)
    assert evaluate("stopped").names == evaluate("changed").names == ["1", "2"]


def test_a_folder_gives_the_runs_that_most_share_a_test_set(capsys):
    for name, dropout, lines in (("a", 0.1, LINES), ("b", 0.2, LINES), ("c", 0.3, LINES[1:])):
        add_run(f"d/{name}", 1, dropout, lines)
    assert evaluate("d").names == ["a", "b"] and "Leaving out d/c" in capsys.readouterr().err.replace("\\", "/")
    assert evaluate("x=d", source="d/a/test.en", references="d/a/test.fr").names == ["x/a", "x/b", "x/c"]

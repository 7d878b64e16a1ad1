"""How variants may differ, which flags reach them, and what the report says of both."""

import csv
import json
from statistics import mean, stdev

import pytest
from in_process import run_in_process

from nmt import train
from nmt.runs.folder import Run
from nmt.settings.layers import as_layer
from nmt.settings.shipped import study_files
from nmt.studies.plan import plan_study
from nmt.studies.recipe import StudyRequest
from nmt.support.errors import NmtError

COMMON = """
settings:
  data: {vocabulary_size: 320}
  model: {embedding_size: 16, hidden_size: 16, attention_size: 8}
  training: {batch_tokens: 200, learning_rate: 0.03, validations: 1, precision: float32, max_tokens: 1200}
  search: {beam: 2}
"""


@pytest.fixture
def planned(short_corpus, tmp_path):
    def plan(text, seeds=None, **choice):
        (tmp_path / "mine.yaml").write_text(COMMON + text)
        choices = [{"data.sources": [str(short_corpus)], **choice}]
        return plan_study(StudyRequest(tmp_path / "mine.yaml", choices=choices, seeds=seeds, out=tmp_path / "out"), 1)

    return plan


@pytest.fixture(scope="module")
def finished(short_corpus, tmp_path_factory):
    """A study's folder, what it printed, and a way to give its command again."""
    folder = tmp_path_factory.mktemp("study")
    other = "{data.vocabulary_size: 300, data.max_pairs: 100, training.max_steps: 2}"
    variants = f"variants: {{plain: {{}}, greedy: {{search.beam: 1}}, other: {other}}}"
    (folder / "mine.yaml").write_text(f"{COMMON}seeds: 5\n{variants}")

    def again(*more):
        return run_in_process(folder, "reproduce", "mine.yaml", "--data", short_corpus, "--out", "out", *more, drawn=())

    stopped = again("--max-minutes", 0)
    assert "Stopped by --max-minutes" in stopped.stderr and not stopped.stdout and not (folder / "out/runs").exists()
    return folder / "out", json.loads(again("--seeds", 2, "--json", "--threads", 1).stdout), again


def test_each_seed_trains_a_run_of_its_own_and_more_can_follow(finished, tmp_path):
    out, _, again = finished
    assert sorted(path.name for path in out.glob("runs/*")) == ["other", "other_seed2", "plain", "plain_seed2"]
    first, second = Run(out / "runs/plain"), Run(out / "runs/plain_seed2")
    assert first.log()[-1]["loss"] != second.log()[-1]["loss"]
    settings = {key: value for key, value in as_layer(first.config).items() if "." in key} | {"training.seed": 2}
    assert (
        Run(train(settings=settings, out=tmp_path / "alone", threads=1)).log()[-1]["loss"] == second.log()[-1]["loss"]
    )
    assert "All are done" in again("--seeds", "2,", "--estimate").stderr
    assert json.loads(again("--estimate", "--json").stdout)["runs"] == 10


def test_a_variant_gets_its_own_vocabulary_budget_pairs_or_search_and_the_report_says_so(finished):
    out, scores, _ = finished
    plain, other = Run(out / "runs/plain"), Run(out / "runs/other")
    assert plain.metadata["parameters"] - other.metadata["parameters"] == (320 - 300) * (16 + 1)
    assert other.vocabulary_file.read_bytes() == (out / "sentencepiece-300.model").read_bytes()
    assert (other.config.training.max_tokens, other.config.data.max_pairs, plain.config.search.beam) == (400, 100, 2)
    assert [system["search"]["beam"] for system in scores["variants"]] == [2, 1, 2]
    for said in (
        "other has 300 subwords, 400 target tokens, 100 training pairs.",
        "greedy has search.beam 1. It transl",
    ):
        assert said in (out / "report.html").read_text("utf-8") and any(said in note for note in scores["notes"])


def test_json_and_csv_hold_each_run_and_each_variant(finished):
    out, scores, _ = finished
    runs = {system["name"]: system for system in scores["systems"]}
    stored, system = Run(out / "runs/other_seed2"), runs["other_seed2"]
    last = stored.log()[-1]
    assert (system["variant"], system["seed"], system["parameters"]) == ("other", 2, stored.metadata["parameters"])
    assert (system["seconds"], system["tokens_per_second"]) == (
        last["seconds"],
        last["target_tokens"] / last["seconds"],
    )
    with (out / "scores.csv").open(encoding="utf-8") as file:
        rows = {(row["system"], row["min"]): row for row in csv.DictReader(file)}
    assert len(rows) == (6 + 3) * (1 + 7) and rows["other_seed2", "1"]["seed"] == "2"
    for variant in scores["variants"]:
        seeds, row = [runs[variant["name"]], runs[f"{variant['name']}_seed2"]], rows[f"{variant['name']} (mean)", ""]
        wanted = {key: mean(seed[key] for seed in seeds) for key in ("chrf", "bleu", "seconds", "parameters")}
        wanted["chrf_sd"] = stdev(seed["chrf"] for seed in seeds)
        assert (
            {key: variant[key] for key in wanted} == {key: float(row[key]) for key in wanted} == pytest.approx(wanted)
        )
        assert variant["seeds"] == [1, 2] and (row["variant"], row["seed"], row["seeds"]) == (variant["name"], "", "2")
        each = [1 / seed["search_sentences_per_second"] for seed in seeds]
        assert float(row["search_sentences_per_second"]) == pytest.approx(1 / mean(each)) and each[0] != each[1]
    assert scores["variants"][0]["chrf_sd"] > 0


def test_a_budget_in_epochs_means_equal_text_or_a_variants_own_pairs(planned):
    few = "few: {data.max_pairs: 50}, once: {extends: few, training.epochs: 1}"
    plan = planned(f"variants: {{a: {{}}, b: {{data.vocabulary_size: 300}}, {few}}}", **{"training.epochs": 2})
    passes = [job.tokens / plan.setups[job.name].data.train.target_tokens for job in plan.jobs]
    assert passes == [2, 2, pytest.approx(16, rel=0.1), 1] and plan.jobs[1].tokens > plan.jobs[0].tokens
    assert all(setup.data.test == plan.data.test for setup in plan.setups.values())


def test_an_ensemble_and_a_control_find_the_runs_behind_a_variant_of_search(planned):
    variants = "variants: {a: {}, b: {model.attention: none}, wide: {search.beam: 9}, both: {ensemble: [wide, b]}}\n"
    plan = planned(variants + "compare: {fixed: b, attention: wide, budgets: [0.5]}", seeds=[3])
    jobs = {job.arm.name: job for job in plan.jobs}
    assert jobs["wide"].members == ["a_seed3"] and jobs["both"].members == ["a_seed3", "b_seed3"]
    assert jobs["wide_budget0.5"].tokens == 600 and jobs["wide"].tokens == 0


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("variants: {a: {}, b: {model.hidden_size: 16}}", "a and b come out identical"),
        ("variants: {a: {}, b: {training.max_steps: 6, training.report_every: 1}}", "a and b come out identical"),
        ("variants: {a: {}, b: {data.max_pairs: 1e6}}", "a and b come out identical"),
        ("variants: {a: {data.vocabulary_size: 8000}, b: {data.vocabulary_size: 9000}}", "a and b come out identical"),
        ("variants: {a: {}, b: {search.beam: 1}, c: {search.beam: 1}}", "b and c come out identical"),
        ("variants: {a: {}, b: {ensemble: [a]}}", "a and b come out identical"),
        ("variants: {a: {}, b: {data.vocabulary_size: 300}, c: {ensemble: [a, b]}}", "c: the members of an ensemble"),
        ("variants: {a: {model: {attention: transformer, cell: gru}}}", "variant a: .* no use for model.cell"),
        ("variants: {a: {}}\nseeds: 0", "seeds is a count from 1 to 100, or a list"),
        ("variants: {a: {}}\nseeds: [1, x]", "seeds.1 cannot be"),
    ],
)
def test_variants_that_cannot_be_compared_are_refused(text, said, planned):
    with pytest.raises(NmtError, match=said):
        planned(text)


@pytest.mark.parametrize("preset", ["luong2015", "bahdanau2015"])
def test_the_papers_presets_make_no_twins_in_a_shipped_study(preset, short_corpus, tmp_path):
    choices = [{"data.sources": [str(short_corpus)], "model.start_from": "both", "model.encoder_size": None}]
    for study, runs in {"luong": 10, "width": 7}.items():
        plan = plan_study(StudyRequest(study_files()[study], preset, choices, out=tmp_path), 1)
        assert sum(job.trains for job in plan.jobs) == runs


def test_a_shared_setting_passes_over_a_variant_that_has_no_use_for_it(planned, capsys):
    rnn, transformer = planned("variants: {a: {}, b: {model.attention: transformer}}", **{"model.cell": "gru"}).jobs
    assert (rnn.config.model.cell, transformer.config.model.cell) == ("gru", "lstm")
    assert transformer.config.model.embedding_size == 16 and transformer.tokens == rnn.tokens
    assert "model.cell has no effect on b:" in capsys.readouterr().err


def test_flags_win_over_the_files_seeds(planned):
    def seeds(*arguments, **choice):
        return [job.config.training.seed for job in planned(*arguments, **choice).jobs]

    listed = "variants: {a: {}}\nseeds: [4, 0, 4]"
    assert seeds(listed) == [4, 0] and seeds(listed, [7]) == [7] and seeds(listed, **{"training.seed": 9}) == [9]
    with pytest.raises(NmtError, match="--seeds does not go with --seed"):
        seeds(listed, [7], **{"training.seed": 9})


def test_each_flag_of_train_reaches_a_variant_or_is_said_not_to(short_corpus, tmp_path, monkeypatch):
    variants = "variants: {a: {}, b: {model.attention: luong}, c: {model.cell: elman, training.max_tokens: 50}}"
    (tmp_path / "mine.yaml").write_text(COMMON + variants)
    configs = {}
    monkeypatch.setattr(
        "nmt.studies.reproduce.run_jobs", lambda jobs, *_: configs.update({j.name: j.config for j in jobs})
    )
    command = ["reproduce", "mine.yaml", "--data", short_corpus]
    command += ["--attention", "none", "--score", "dot", "--cell", "gru"]
    said = run_in_process(tmp_path, *command, "--max-steps", 3, "--join", 2, "--seed", 5).stderr
    got = {name: (*config.model.kinds.values(), config.training.max_tokens) for name, config in configs.items()}
    assert got == {
        "a_seed5": ("none", "gru", 600),
        "b_seed5": ("luong-global", "gru", "dot", 600),
        "c_seed5": ("none", "elman", 50),
    }
    assert configs["a_seed5"].data.join == 2 and said.count("has no effect") == 4
    for key, missed in {"attention": "b", "score": "a, c", "cell": "c", "max_steps": "c"}.items():
        assert f".{key} has no effect on {missed}:" in said
    said = run_in_process(tmp_path, *command, "--epochs", 1, "--set", "training.max_steps=2", "--estimate").stderr
    assert "training.epochs has no effect here" in said

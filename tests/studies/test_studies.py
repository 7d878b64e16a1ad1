"""Studies: their files, their fairness, their recovery, and the controls' verdicts on cases whose answer is known."""

import json
import shutil
import time
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st
from in_process import run_in_process
from leaky_cell import LEAKY_CELL
from program import finish_program, start_program

from nmt import train
from nmt.evaluation.report import EvaluationSet, System, build_report
from nmt.evaluation.seeds import over_seeds
from nmt.model.build import build_model
from nmt.runs.folder import Run
from nmt.settings.layers import as_layer
from nmt.settings.shipped import study_files
from nmt.studies import jobs
from nmt.studies.controls import Curve, Panel, controls_figure
from nmt.studies.estimate import parallel_seconds
from nmt.studies.folder import claimed, outdated_jobs
from nmt.studies.plan import plan_study
from nmt.studies.recipe import StudyRequest, find_recipe
from nmt.studies.study import read_study
from nmt.studies.variants import resolve_variants
from nmt.support.errors import NmtError

COMMON = """
settings:
  data: {vocabulary_size: 400, max_length: 12}
  model: {embedding_size: 24, hidden_size: 32, attention_size: 16, dropout: 0}
  training: {batch_tokens: 200, learning_rate: 0.02, validations: 1, precision: float32}
  search: {beam: 1}
"""
STUDY = (
    COMMON
    + """
title: A <b>small</b> study
paper: Nobody 1999.
variants:
  no: {model.attention: none, data.max_length: 7, published: 1e1}
  soft:
  both: {ensemble: [no, soft]}
"""
)


def study_of(text, folder):
    (folder / "mine.yaml").write_text(text, "utf-8")
    return folder / "mine.yaml"


def planned(study, corpus, **settings):
    return plan_study(StudyRequest(study, choices=[{"data.sources": [str(corpus)], **settings}], seeds=[1, 2]), 1)


@pytest.mark.parametrize("name", study_files())
def test_a_shipped_study_gives_its_runs_one_vocabulary_corpus_and_budget(name, toy_corpus):
    plan = planned(study_files()[name], toy_corpus, **{"training.epochs": 2})
    configs = [job.config for job in plan.jobs if job.trains and job.arm.budget == 1]
    assert {config.training.max_tokens for config in configs} == {2 * plan.data.train.target_tokens}
    assert len({(config.data.vocabulary, *config.data.sources, config.training.epochs) for config in configs}) == 1
    assert len({config.model_dump_json() for config in configs}) == len(configs) >= 8


@pytest.mark.parametrize("preset", ["demo", "europarl"])
def test_the_successors_have_about_equal_parameters_and_hold_ever_more(preset, toy_corpus):
    recipe = find_recipe(StudyRequest(study_files()["successors"], preset, [{"data.sources": [str(toy_corpus)]}]))
    configs = resolve_variants(recipe, recipe.resolve().config).values()
    models = [build_model(config.model, config.data.vocabulary_size) for config in configs]
    counts, width = [model.parameter_count for model in models], models[0].settings.hidden_size
    assert max(counts) < 1.2 * min(counts)
    held = [(3 * width, 0), (2 * width + 1024, 0), (2 * width + 9216, 0), (2 * width, width)]
    assert [model.held() for model in models] == [*held, (0, models[-1].settings.embedding_size)]


def test_the_ladder_adds_one_thing_at_a_time(toy_corpus):
    plan = planned(study_files()["luong"], toy_corpus)
    models = [dict(job.config.model) for job in plan.jobs if job.config.training.seed == 1]
    steps = [{key: after[key] for key in after if after[key] != before[key]} for before, after in pairwise(models[:6])]
    assert steps == [
        {"reverse_source": True},
        {"dropout": 0.2},
        {"attention": "luong-global", "score": "location", "input_feeding": False},
        {"input_feeding": True},
        {"attention": "luong-local-p", "score": "general"},
    ]
    assert plan.jobs[-1].paths[0].name == "local-p-general_seed2" and not plan.jobs[-1].trains


def test_the_join_control_holds_the_same_sentences_at_every_length(toy_corpus):
    plan = planned(study_files()["bottleneck"], toy_corpus)
    texts = {" ".join(plan.joined.pairs[line][0] for line in bucket.lines) for bucket in plan.joined.buckets}
    assert len(texts) == 1 and [bucket.sentences for bucket in plan.joined.buckets] == [12, 6, 4]
    assert {(job.config.data.join, job.config.data.max_length) for job in plan.jobs if job.arm.join} == {(3, 16)}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "holds `variants`"),
        ("variants: {}", "variants cannot be"),
        ("variant: {a: {}}", "yaml: variant is not a setting. Did you mean variants"),
        ("variants: {a: {}}\ncompare: {fixed: a}", "yaml: compare.attention is missing"),
        ("variants: {a: {}}\ncompare: {budget: [0.5]}", "compare.budget is not a setting. Did you mean budgets"),
        ("variants: {a: {model.atention: none}}", "Did you mean model.attention"),
        ("variants: {a: {training.seed: 5}}", "all runs of a study share"),
        ("variants: {a: {extends: a}}", "a is not a variant trained before a"),
        ("variants: {a: {}, b: {ensemble: [a], model.layers: 2}}", "no settings of its own"),
        ("variants: {../a: {}}", "names a folder"),
        ("variants: {a: {}, A: {}}", "no name twice"),
        ("variants: {a: {}}\ncompare: {fixed: a, attention: aa}", "Did you mean a"),
        ("variants: {a: {}}\ncompare: {fixed: a, attention: a}", "two different"),
        ("variants: {a: {}}\nformat: 2", "newer nmt"),
    ],
)
def test_a_faulty_study_is_explained(text, said, tmp_path):
    with pytest.raises(NmtError, match=said):
        read_study(study_of(text, tmp_path))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_study_reads_the_same_however_it_was_saved(encoding, tmp_path):
    (tmp_path / "saved.yaml").write_bytes(STUDY.replace("\n", "\r\n").encode(encoding))
    assert read_study(tmp_path / "saved.yaml") == read_study(study_of(STUDY, tmp_path))


def synthetic_report(**outputs):
    """80 sentences of 8 words and 80 of 28. A system maps the words of a reference, and dice, to an output."""
    random = np.random.default_rng(0)
    references = [[f"w{word}" for word in random.integers(1000, size=length)] for length in [8] * 80 + [28] * 80]
    lines = [" ".join(words) for words in references]
    systems = [
        System(name, [" ".join(write(words, random)) for words in references]) for name, write in outputs.items()
    ]
    return build_report(EvaluationSet([lines], lines), systems, [10, 30])


def garbling(short, long):
    return lambda words, random: [w if random.random() > (short if len(words) < 10 else long) else "x" for w in words]


def test_verdicts_tell_a_bottleneck_from_its_look_alikes():
    report = synthetic_report(
        attention=garbling(0.1, 0.3),
        as_hard_for_both=garbling(0.1, 0.3),
        bottleneck=garbling(0.1, 0.6),
        ends_early=lambda words, random: garbling(0.1, 0.3)(words, random)[:10],
        undertrained=garbling(0.7, 0.9),
    )
    attention, *others = report.results
    panel = Panel("cap", "", [], "words", report.buckets, cap=30)

    def verdicts(panel, **how):
        return [panel.verdict(Curve.of("", report, one, attention, **how)) for one in others]

    assert verdicts(panel) == ["no clear fall", "falls", "falls", "falls, near the floor"]
    assert verdicts(panel, brevity_penalty=False)[1:3] == ["falls", "no clear fall"]
    assert set(verdicts(replace(panel, cap=20))) == {"cannot tell"}  # The long ones were never seen in training.
    references = [report.test_set.references[0][80:]]
    part, whole = (sacrebleu.corpus_bleu(one.system.outputs[80:], references).score for one in (others[1], attention))
    share = Curve.of("", report, others[1], attention).ratios[1]
    assert share.value == pytest.approx(part / whole) and share.interval[0] < share.value < share.interval[1]


def test_a_share_of_next_to_nothing_does_not_flatten_the_picture():
    report = synthetic_report(good=garbling(0.1, 0.1), poor=garbling(0.9, 0.9))
    curve = Curve.of("", report, *report.results)
    (axes,) = controls_figure([Panel("cap", "", [curve], "words", report.buckets, cap=30)]).axes
    assert curve.ratios[0].value > 10 and axes.get_ylim() == (0, 2.1)


def test_a_fall_that_is_one_seeds_luck_is_no_clear_fall():
    long_ones = {"even": 0.1, "lucky": 0.05, "unlucky": 0.6, "bad": 0.55, "worse": 0.65}
    report = synthetic_report(**{name: garbling(0.1, long) for name, long in long_ones.items()})
    even, lucky, unlucky, bad, worse = report.results
    attention, panel = over_seeds(report, "", [even] * 3), Panel("cap", "", [], "words", report.buckets, cap=30)
    uneven, steady = (
        Curve.of("", report, over_seeds(report, "", seeds), attention)
        for seeds in ([even, lucky, unlucky], [unlucky, bad, worse])
    )
    assert panel.long_over_short(uneven).value < 0.85 and [panel.trend(uneven), panel.trend(steady)] == [
        "no clear fall",
        "falls",
    ]
    by_seed = [panel.long_over_short(Curve.of("", report, seed, even)).value for seed in (unlucky, bad, worse)]
    assert panel.long_over_short(steady).value == pytest.approx(np.mean(by_seed))
    assert replace(panel, curves=[steady]).table().rows[-2][1] == ", ".join(f"{value:.0%}" for value in by_seed)


@given(st.lists(st.integers(0, 100), max_size=12), st.integers(1, 5))
def test_the_estimate_lies_between_perfect_and_greedy_packing(seconds, slots):
    longest = max(seconds, default=0)
    assert max(longest, sum(seconds) / slots) <= parallel_seconds(seconds, slots) <= sum(seconds) / slots + longest


def test_jobs_get_a_gpu_or_a_core_each(monkeypatch):
    assert jobs.find_slots("cpu", 8, 3) == [("cpu", 2)] * 3 and jobs.find_slots("cpu", 2, 9) == [("cpu", 1)] * 2
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    monkeypatch.setattr("torch.cuda.set_device", lambda _: None)
    assert jobs.find_slots("cuda", 8, 9) == [("cuda:0", 4), ("cuda:1", 4)]
    assert jobs.find_slots("cuda:1", 8, 9) == [("cuda:1", 8)]
    assert jobs.find_slots("cuda", 8, 9, at_once=3) == [("cuda:0", 2), ("cuda:1", 2), ("cuda:0", 2)]
    assert jobs.find_slots("cuda:1", 8, 2, at_once=3) == [("cuda:1", 4)] * 2
    assert jobs.find_slots("cpu", 8, 9, at_once=1) == [("cpu", 8)]
    assert jobs.find_slots("cpu", 2, 9, at_once=9) == [("cpu", 1)] * 2


@pytest.mark.long
def test_a_study_survives_a_stop_and_a_failed_run_and_reports_as_eval_does(toy_corpus, tmp_path):
    nmt = partial(run_in_process, tmp_path, drawn=())
    controls = "compare: {fixed: no, attention: soft, budgets: [0.25]}\n"
    study_of(STUDY + "  broken: {training.learning_rate: 1e30}\n" + controls, tmp_path)
    for language in ("en", "fr"):
        shutil.copy(toy_corpus / f"valid.{language}", tmp_path / f"news.{language}")
    arguments = ["reproduce", "mine.yaml", "--data", str(toy_corpus), "--max-tokens", "2400", "--threads", "1"]
    arguments += ["--test", "news.en"]
    out = tmp_path / "studies/mine-toy-en-fr"
    process, streams = start_program(arguments, tmp_path)
    while process.is_alive() and not any(Run(run).log() for run in out.glob("runs/*")):
        time.sleep(0.02)
    process.terminate()
    status, said = finish_program(process, streams)
    assert status == 1 and " to go" in said and "stopped by SIGTERM" in said

    done = nmt(*arguments, "--json", status=1, drawn=["pdf"])
    assert "1 of 6 failed" in done.stderr and "broken: training diverged" in done.stderr
    no, soft = Run(out / "runs/no"), Run(out / "runs/soft")
    scored = nmt("eval", "--by-length", "--json", "-m", no.path, "-m", soft.path, "-m", f"both={no.path}+{soft.path}")
    ours, evals = json.loads(done.stdout), json.loads(scored.stdout)
    assert ours == json.loads((out / "scores.json").read_bytes()) and set(evals.pop("notes")) < set(ours["notes"])
    for system, theirs in zip(ours["systems"], evals.pop("systems"), strict=True):
        assert system.items() > theirs.items()
    assert ours.items() > evals.items()
    assert ours["systems"][2]["parameters"] == no.metadata["parameters"] + soft.metadata["parameters"]
    assert [(one["held_fixed"], one["held_per_token"]) for one in ours["systems"]] == [(96, 0), (64, 32), (160, 32)]
    assert len({system["chrf"] for system in json.loads(done.stdout)["systems"]}) == 3
    assert len({path.read_bytes() for path in out.glob("runs/*/sentencepiece.model")}) == 1
    assert all(2400 <= run.log()[-1]["target_tokens"] < 2700 for run in (no, soft))
    assert json.loads((out / "on-news/scores.json").read_bytes())["sentences"] == 10
    panels = {panel["control"]: panel["curves"] for panel in json.loads((out / "controls.json").read_bytes())["panels"]}
    assert list(panels) == ["cap", "ending", "budget"]
    assert [one["brevity_penalty"] for one in panels["ending"]] == [True, False]
    pairs = [("no_budget0.25", "soft_budget0.25"), ("no", "soft"), ("soft_budget0.25", "soft")]
    assert [(curve["system"], curve["over"]) for curve in panels["budget"]] == pairs
    page = (out / "report.html").read_text("utf-8")
    assert all(text in page for text in ("A &lt;b&gt;small", "Nobody 1999", "<td>10.0</td>", "broken failed"))
    assert "<b>" not in page and (out / "controls.pdf").stat().st_size and (out / "bleu-by-length.png").exists()

    study_of(STUDY, tmp_path)
    no.resume_file.unlink()
    written = soft.weights_file.stat().st_mtime_ns
    del arguments[-2:]
    said = nmt(*arguments).stderr
    assert "All are done" in said and "version of nmt's code" not in said and not (out / "controls.json").exists()
    study_of(STUDY.replace("data.max_length: 7", "data.max_length: 18"), tmp_path)
    assert "data.max_length was 7, not 18" in nmt(*arguments, status=1).stderr and no.config.data.max_length == 7
    study_of((tmp_path / "mine.yaml").read_text() + "compare: {fixed: no, attention: soft, join: 2}", tmp_path)
    assert "the same sentences, joined by" in nmt(*arguments, "--overwrite", "--beam", "2").stdout
    assert Run(soft.path).config.search.beam == 2
    assert Run(no.path).config.data.max_length == 18 and soft.weights_file.stat().st_mtime_ns == written


def test_replacing_every_run_starts_the_study_afresh(short_corpus, toy_corpus, tmp_path):
    study_of(COMMON + "variants: {soft: {}}", tmp_path)
    flags = ["--max-tokens", 100, "--out", "out", "--threads", 1]  # Threads that share a busy core wait for minutes.
    nmt = partial(run_in_process, tmp_path, "reproduce", "mine.yaml", *flags, drawn=())
    nmt("--data", short_corpus, "-c", "multi30k")
    vocabulary = (tmp_path / "out/sentencepiece.model").read_bytes()
    assert "it was trained on another corpus" in nmt("--data", toy_corpus, status=1).stderr
    nmt("--data", toy_corpus, "--overwrite")
    run = Run(tmp_path / "out/runs/soft")
    assert run.config.preset == "small" and run.vocabulary_file.read_bytes() != vocabulary


def test_a_plugin_reaches_the_workers_and_a_changed_one_outdates_its_runs(own_kinds, short_corpus, tmp_path):
    nmt = partial(run_in_process, tmp_path, drawn=())
    study_of(COMMON + "variants: {mine: {model.cell: leaky}}", tmp_path)
    (tmp_path / "leaky.py").write_text(LEAKY_CELL.format(keep=0.5))
    arguments = ["reproduce", "mine.yaml", "--data", short_corpus, "--max-tokens", 100, "--out", "out", "--threads", 1]
    assert "--plugin" in nmt(*arguments, status=1).stderr
    nmt(*arguments, "--plugin", "leaky.py")
    assert [plugin.name for plugin in Run(tmp_path / "out/runs/mine").config.plugins] == ["leaky"]
    assert "All are done" in nmt(*arguments, "--plugin", "leaky.py", "--estimate").stderr
    (tmp_path / "leaky.py").write_text(LEAKY_CELL.format(keep=0.6))
    assert "the code of its cell leaky has changed" in nmt(*arguments, "--plugin", "leaky.py", status=1).stderr


def test_a_run_that_cannot_go_on_is_outdated_and_a_moved_one_still_repeats(toy_corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plan = planned(study_of(STUDY, tmp_path), toy_corpus, **{"training.max_tokens": 300})
    job, settings = plan.jobs[0], as_layer(plan.jobs[0].config)
    with claimed(plan, []):
        train(
            settings={key: value for key, value in settings.items() if "." in key},
            out=job.run.path,
            threads=1,
            max_minutes=0,
        )
    resume, weights = job.run.resume_file, job.run.weights_file

    def reason_without(path, content=None):
        whole = path.read_bytes()
        path.unlink() if content is None else path.write_bytes(content)
        reason = outdated_jobs(plan, 1).get(job.name, "")
        path.write_bytes(whole)
        return reason

    assert "lost its resume state" in reason_without(resume) and "damaged" in reason_without(resume, b"x")
    train(out=job.run.path, resume=True, threads=1)
    assert not outdated_jobs(plan, 1) and not reason_without(resume) and not reason_without(resume, b"x")
    assert "lost its weights" in reason_without(weights) and "damaged" in reason_without(weights, b"x")

    moved = Run(job.run.path.rename("moved"))
    shutil.rmtree(plan.recipe.folder)
    again = Run(train(moved.config_file, out="again", threads=1))
    assert again.log()[-1]["loss"] == moved.log()[-1]["loss"]


def test_a_search_that_a_variant_cannot_do_is_refused_before_training(toy_corpus, tmp_path):
    with pytest.raises(NmtError, match=r"variant no: search\.coverage_penalty needs attention"):
        planned(study_of(STUDY, tmp_path), toy_corpus, **{"search.coverage_penalty": 0.2})


def test_a_folder_of_other_files_is_left_alone(toy_corpus, tmp_path):
    nmt = partial(run_in_process, tmp_path)
    (tmp_path / "tables.md").write_text("mine")
    assert "holds other files" in nmt("reproduce", "width", "--data", toy_corpus, "--out", ".", status=1).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]

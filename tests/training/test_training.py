"""Whole runs: their files, budgets and refusals."""

import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import sacrebleu
import torch
from filelock import FileLock
from models import assert_same_run, toy_flags, train_toy, weights_in

from nmt import NmtError, Translator, train
from nmt.backends.products import Product
from nmt.corpora.corpus import Corpus
from nmt.runs.folder import Run, read_metadata
from nmt.support.errors import UsageError
from nmt.training import loop
from nmt.training.plan import make_plan
from nmt.training.tasks.translation import TranslationTask
from nmt.training.update import Updater

FIXTURES = Path(__file__).parents[1] / "compatibility/fixtures"


def test_a_run_holds_the_contracted_files_and_its_config_repeats_it(short_corpus, tmp_path):
    first = train_toy(short_corpus, tmp_path / "a" / "é b", {"training.report_every": 5})
    assert (first / "test.fr").read_bytes() == (short_corpus / "test.fr").read_bytes()
    assert (first / "config.yaml").read_text().startswith("format: 1\npreset: small\n")
    rows = Run(first).log()
    assert [row["step"] for row in rows] == [1, 5, 6, 10, 12]
    assert [row["step"] for row in rows if "valid_bleu" in row] == [6, 12]
    assert rows[-1]["target_tokens"] == pytest.approx(12 * 200, rel=0.05)
    assert 0 < rows[0]["seconds"] < rows[-1]["seconds"] and rows[-1]["loss"] < rows[0]["loss"]
    recurrent = weights_in(first, "resume.safetensors")["model.decoder.cells.0.state.weight"].numpy()
    radii = [abs(np.linalg.eigvals(block)).max() for block in np.split(recurrent, 4)]
    assert rows[-1]["spectral_radius"]["decoder.cells.0"] == pytest.approx(radii, rel=1e-3)
    assert_same_run(first, train(first / "config.yaml", out=tmp_path / "again", threads=1))


def test_an_epoch_budget_counts_each_target_token_once(short_corpus, tmp_path):
    plain = {"data.case_marks": False, "data.protect_spans": False}
    run = Run(train_toy(short_corpus, tmp_path, plain, max_steps=None, epochs=2))
    lines = (short_corpus / "train.fr").read_text("utf-8").splitlines()
    tokens = sum(len(score.tokens) for score in Translator.load(tmp_path).score(lines, lines))
    assert run.log()[-1]["target_tokens"] == 2 * tokens
    assert run.config.training.max_tokens is None


@pytest.mark.parametrize(
    ("flags", "name"),
    [
        ({}, "demo-en-fr-bahdanau"),
        ({"model.attention": "luong", "model.score": "general"}, "demo-en-fr-luong-global"),
        ({"model.attention": "luong-local", "model.score": "dot"}, "demo-en-fr-luong-local-p-dot"),
        ({"model.cell": "gru", "training.seed": 2, "data.join": 4}, "demo-en-fr-bahdanau-gru-join4-seed2"),
    ],
)
def test_default_names(flags, name):
    assert make_plan(None, [flags], None, False).run.path == Path("runs", name)


@pytest.mark.parametrize(
    ("pairs", "preset"), [(10, "small"), (133_166, "medium"), (500_000, "europarl"), (4_508_785, "wmt14-en-de")]
)
def test_a_studys_preset_follows_the_corpus_size_alone(pairs, preset, short_corpus, monkeypatch):
    monkeypatch.setattr(Corpus, "count", lambda _: pairs)
    config = make_plan(None, [{"data.sources": [str(short_corpus)]}], None, False).config
    assert (config.preset, config.data.langs, config.data.max_pairs) == (preset, "en-fr", None)


def test_set_wins_over_flags_and_flags_over_the_preset(short_corpus):
    choices = [{"data.sources": [str(short_corpus)], "model.attention": "none", "training.max_steps": 5}]
    config = make_plan("luong2015", [*choices, {"training.max_steps": "7"}], None, False).config
    assert (config.model.attention, config.model.score, config.model.layers) == ("none", None, 4)
    assert (config.training.max_steps, config.training.epochs) == (7, None)


def test_an_existing_run_is_refused_and_overwrite_deletes_only_its_own_files(short_corpus, tmp_path):
    before = (train_toy(short_corpus, tmp_path) / "model.safetensors").read_bytes()
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "test.out").write_text("mine")
    with pytest.raises(NmtError, match=r"--resume.*--overwrite"):
        train_toy(short_corpus, tmp_path)
    with pytest.raises(NmtError, match="max_length"):
        train_toy(short_corpus, tmp_path, {"data.max_length": 1}, overwrite=True)
    with FileLock(tmp_path / ".lock"), pytest.raises(NmtError, match=r"live.*--resume.*--overwrite"):
        train_toy(short_corpus, tmp_path, overwrite=True)
    assert (tmp_path / "model.safetensors").read_bytes() == before
    train_toy(short_corpus, tmp_path, overwrite=True, max_steps=2)
    assert [row["step"] for row in Run(tmp_path).log()] == [1, 2]
    assert (tmp_path / "notes.txt").read_text() == (tmp_path / "test.out").read_text() == "mine"


@pytest.mark.parametrize("name", ["test.en", "config.yaml", "log.jsonl"])
@pytest.mark.parametrize("flags", [{}, {"resume": True}, {"overwrite": True}])
def test_a_users_file_with_a_runs_file_name_is_never_replaced(name, flags, short_corpus, tmp_path):
    (tmp_path / name).write_text("model: {}")
    with pytest.raises(NmtError, match="not a run's file"):
        train_toy(short_corpus, tmp_path, **flags)
    assert (tmp_path / name).read_text() == "model: {}"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--data", "nowhere"], 1, "nowhere"),
        (["--set", "model.layer=2"], 1, "Did you mean model.layers?"),
        (["--set", "model.hidden_size=7"], 1, "must be even"),
        (["--attention", "bahdanau", "--score", "dot"], 2, "--score"),
        (["--attention", "luong", "--set", "model.score=generl"], 1, "Did you mean general?"),
        (["--device", "cuda:9"], 1, "cuda:9 is not available"),
        (["--resume", "--overwrite"], 2, "do not go together"),
        (["--out", "/dev/null/run"], 1, "cannot write"),
        (["-c", "multi30"], 1, "multi30k"),
        (["--init", "."], 1, "holds no model"),
    ],
)
def test_bad_input_is_refused_by_name_and_leaves_nothing(arguments, status, message, nmt, tmp_path):
    assert message in nmt("train", *arguments, status=status).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("flags", [{"score": "dot"}, {"epochs": 0}, {"join": 100}, {"seed": 2**32}])
def test_a_flag_out_of_range_is_wrong_usage(flags, tmp_path):
    with pytest.raises(UsageError, match=next(iter(flags))):
        train(**flags, out=tmp_path)


@pytest.mark.parametrize(("data", "has_test"), [("c", True), ("c", False), ("c/test.fr", True)])
def test_a_run_cannot_take_over_its_corpuss_test_files(data, has_test, short_corpus, tmp_path):
    corpus = shutil.copytree(
        short_corpus, tmp_path / "c", ignore=None if has_test else shutil.ignore_patterns("test.*")
    )
    before = {path: path.read_bytes() for path in corpus.iterdir()}
    (tmp_path / "link").symlink_to(corpus)
    for out in (corpus, tmp_path / "link"):
        with pytest.raises(NmtError, match="holds the corpus"):
            train_toy(tmp_path / data, out, overwrite=True)
    assert {path: path.read_bytes() for path in corpus.iterdir()} == before


def test_python_settings_come_in_groups_and_as_paths_too(short_corpus, tmp_path):
    vocabulary = FIXTURES / "format-1/sentencepiece.model"
    run = Run(train_toy(short_corpus, tmp_path, {"model": {"layers": 2}, "data.vocabulary": vocabulary}, max_steps=1))
    assert run.config.model.layers == 2 and run.vocabulary_file.read_bytes() == vocabulary.read_bytes()


def test_the_best_weights_are_kept_and_patience_stops_the_run(short_corpus, tmp_path, monkeypatch):
    scripted, seen = iter([5.0, 9.0, 7.0, 8.0, 1.0, 99.0, 1.0, 1.0]), []

    def validate(_, model, backend):
        seen.append(model.output.weight.detach().clone())
        return {"valid_loss": 1.0, "valid_bleu": next(scripted), "valid_same_output": 0}

    monkeypatch.setattr(TranslationTask, "validate", validate)
    settings = {"training.validations": 6, "training.patience": 2}
    for _ in range(2):  # The second finds it finished.
        run = Run(train_toy(short_corpus, tmp_path, settings, resume=True))
        assert (run.log()[-1]["step"], run.metadata["step"], run.metadata["valid_bleu"]) == (8, 4, 9.0)
    assert torch.equal(weights_in(tmp_path)["source_embedding"], seen[1])
    run = Run(train_toy(short_corpus, tmp_path, settings, resume=True, max_steps=24))
    assert (run.log()[-1]["step"], run.metadata["step"]) == (24, 16)


def test_a_huge_loss_stays_strict_json_and_is_called_not_learned(short_corpus, tmp_path, capsys):
    train_toy(short_corpus, tmp_path, {"training.learning_rate": 1000})
    rows = [json.loads(line, parse_constant=pytest.fail) for line in (tmp_path / "log.jsonl").read_text().splitlines()]
    assert rows[1]["loss"] > 100
    assert "has not learned" in capsys.readouterr().err


def test_divergence_ends_the_run_with_advice_and_a_good_save(short_corpus, tmp_path, monkeypatch):
    backward = Updater.backward
    with monkeypatch.context() as patch, pytest.raises(NmtError, match=r"diverged.*learning_rate"):

        def poisoned(updater, batch):
            late = read_metadata(tmp_path / "resume.safetensors")["progress"]["step"] >= 10
            loss = backward(updater, batch)
            updater.model.output.bias.grad *= torch.nan if late else 1
            return loss

        patch.setattr(Updater, "backward", poisoned)
        train_toy(short_corpus, tmp_path, {"training.save_every": 10}, max_steps=100)
    assert Run(tmp_path).metadata["step"] == Run(tmp_path).log()[-1]["skipped_steps"] == 10
    assert all(weight.isfinite().all() for weight in weights_in(tmp_path, "resume.safetensors").values())


def test_a_run_stopped_before_its_first_validation_translates(short_corpus, nmt):
    assert "--resume" in nmt("train", *toy_flags(short_corpus), "--max-minutes", 0).stderr
    assert nmt("translate", stdin="He sees us.\n").stdout.strip()
    metadata = json.loads(nmt("info", "--json").stdout)
    assert (metadata["step"], metadata["finished"], metadata["settings"]["model"]["hidden_size"]) == (1, False, 16)
    assert "Read 400 pairs" in nmt("info", short_corpus).stdout
    corpus = json.loads(nmt("info", short_corpus, "--json").stdout)
    assert (metadata["kind"], corpus["kind"], corpus["read"], corpus["pairs"]["test"]) == ("run", "corpus", 400, 12)
    assert corpus.keys() >= {"format", "preset", "languages", "dropped", "lengths", "held_out", "overlap", "warnings"}
    assert "go with a corpus" in nmt("info", metadata["path"], "-c", "small", status=2).stderr


def test_saves_come_by_time(short_corpus, tmp_path, monkeypatch):
    saved, save = [], loop.Trainer.save
    monkeypatch.setattr(loop.Trainer, "save", lambda self, **how: (saved.append(self.progress.step), save(self, **how)))
    train_toy(short_corpus, tmp_path, {"training.save_minutes": 1e-9, "training.validations": 1}, max_steps=4)
    assert saved == [0, 1, 2, 3, 4]


def test_init_takes_weights_and_vocabulary_to_new_data(tiny_runs, short_corpus, tmp_path):
    parent = tiny_runs["luong-local-p"]
    options = {"data": short_corpus, "init": parent, "max_steps": 2, "settings": {"training.learning_rate": 1e-7}}
    child = train(**options, out=tmp_path / "child")
    assert (child / "sentencepiece.model").read_bytes() == (parent / "sentencepiece.model").read_bytes()
    torch.testing.assert_close(weights_in(child), weights_in(parent), atol=1e-5, rtol=0)
    assert weights_in(child, "resume.safetensors")["optimizer.0.0.step"] == 2
    with pytest.raises(NmtError, match=r"model\.cell was lstm, not gru"):
        train(**options, cell="gru", out=tmp_path / "other")
    with pytest.raises(NmtError, match="same folder"):
        train(**options, out=parent, overwrite=True)
    for minutes in (0, None):
        resumed = train("small", **options, out=tmp_path / "resumed", resume=True, max_minutes=minutes)
    assert Run(resumed).summary()["finished"]


def test_tensorboard_gets_the_logged_loss(short_corpus, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = Run(train_toy(short_corpus, tmp_path, {"training.tensorboard": True}))
    events = EventAccumulator(str(run.tensorboard_folder)).Reload().Scalars("loss")
    assert [event.value for event in events] == pytest.approx([row["loss"] for row in run.log()])


def test_a_long_run_on_a_cpu_says_so(short_corpus, tmp_path, capsys):
    train_toy(short_corpus, tmp_path, max_steps=10**9, max_minutes=0)
    assert "-c large" in capsys.readouterr().err


def test_the_plain_path_needs_nothing_of_the_fast_one(short_corpus, tmp_path, monkeypatch):
    monkeypatch.setattr("nmt.backends.fast.FastOps.__init__", None)
    monkeypatch.setattr("nmt.backends.products.Product.__init__", None)
    train_toy(short_corpus, tmp_path, {"training.fast": False, "search.fast": False})
    assert Translator.load(tmp_path).align(["He sees us."])[0].links


def test_a_model_with_one_sentence_for_every_input_is_called_not_learned(short_corpus, tmp_path, capsys):
    corpus = shutil.copytree(short_corpus, tmp_path / "corpus")
    (corpus / "train.fr").write_text("Il nous voit bien.\n" * 400)
    (corpus / "valid.fr").write_text("Il nous voit bien.\n" * 10)
    train_toy(corpus, tmp_path / "run", {"training.learning_rate": 0.03}, max_steps=30)
    assert "one sentence for most inputs" in capsys.readouterr().err


def test_japanese_trains_without_sacrebleus_extras(short_corpus, tmp_path):
    corpus = shutil.copytree(short_corpus, tmp_path / "corpus")
    for file in corpus.glob("*.fr"):
        words = file.read_text("utf-8").replace(" ", "\0").encode("ascii", "ignore").decode()
        file.with_suffix(".ja").write_text(
            re.sub("[^\0\n]+\0?", lambda word: chr(0x3042 + len(word[0])) * 2, words), "utf-8"
        )
    run = train_toy(corpus, tmp_path / "run", langs="en-ja", max_steps=40)
    sources, references = ((corpus / f"valid.{code}").read_text("utf-8").splitlines() for code in ("en", "ja"))
    outputs = [best.text for best, *_ in Translator.load(run, beam=1).search_whole(sources)]
    by_characters = sacrebleu.corpus_bleu(outputs, [references], tokenize="char").score
    assert by_characters > 1 and Run(run).metadata["valid_bleu"] == pytest.approx(by_characters)
    assert not any(path.is_symlink() for path in run.rglob("*"))


def test_a_terminal_gets_a_bar_and_a_pipe_gets_lines(short_corpus, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("nmt.support.console.SECONDS_BETWEEN_LINES", 0)
    monkeypatch.setenv("TERM", "xterm")
    for on_terminal in (False, True):
        monkeypatch.setattr("sys.stderr.isatty", lambda answer=on_terminal: answer)
        train_toy(short_corpus, tmp_path, overwrite=True)
        shown = capsys.readouterr().err
        assert re.search(r"step 12  loss [\d.]+  [\d,]+ tokens/s  0 s left", shown)
        assert ("\x1b[" in shown) == on_terminal
        assert on_terminal or len(set(re.findall(r"step [1-5]  loss ([\d.]+)  ", shown))) > 2  # Not the last report's.


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_stays_level_over_batches_of_ever_new_shapes():
    def megabytes_after(widths):
        for width in widths:
            Product(torch.ones(width, 256))(torch.ones(16, 256))
        return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / 2**20

    before = megabytes_after(range(130, 430))
    assert megabytes_after(range(430, 1000)) - before < 100

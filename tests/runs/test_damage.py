"""A mixed-up or damaged run folder is refused by name. What only informs never stops anything."""

import errno
import json
import shutil
from pathlib import Path

import pytest
import yaml
from hypothesis import assume, given
from hypothesis import strategies as st
from models import train_toy
from stored import FIXTURES

from nmt import NmtError, Translator, evaluate, train
from nmt.data.vocabulary import Vocabulary
from nmt.evaluation.page import render_page
from nmt.runs.folder import Run

SIZE = {"data.vocabulary_size": 330}


@pytest.fixture(scope="module")
def original(short_corpus, tmp_path_factory):
    return train_toy(short_corpus, tmp_path_factory.mktemp("original"), SIZE, max_steps=2)


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run")


def edit(run, settings):
    config = yaml.safe_load((run / "config.yaml").read_text())
    for key, value in settings.items():
        group, name = key.split(".")
        config[group][name] = value
    (run / "config.yaml").write_text(yaml.safe_dump(config))


def resume(run):
    return train(out=run, resume=True, max_steps=3, threads=1)


def assert_refused_everywhere(run, message):
    before = {path: path.read_bytes() for path in run.iterdir()}
    for use in (
        Translator.load,
        evaluate,
        resume,
        lambda run: train(init=run, data=FIXTURES / "corpus", out=run / "x"),
    ):
        with pytest.raises(NmtError, match=message):
            use(run)
    assert {path: path.read_bytes() for path in run.iterdir()} == before


def test_another_vocabulary_of_the_same_size_is_refused(run):
    other = FIXTURES / "stopped/small/sentencepiece.model"
    assert len(Vocabulary.load(other)) == len(Vocabulary.load(run / "sentencepiece.model"))
    shutil.copy(other, run)
    assert_refused_everywhere(run, r"sentencepiece\.model is not the vocabulary that \w+\.safetensors was trained with")


@pytest.mark.parametrize(
    ("key", "value"),
    [("model.reverse_source", True), ("model.residual", True), ("model.readout", "tanh"), ("model.layers", 2)],
)
def test_a_setting_that_gives_the_weights_their_meaning_cannot_be_edited(key, value, run):
    edit(run, {key: value})
    assert_refused_everywhere(run, rf"config\.yaml does not fit .*{key} was \w+, not {value}")


def test_the_direction_cannot_be_edited_nor_the_optimizer_of_a_resumed_run(run):
    edit(run, {"training.optimizer": "sgd"})
    assert Translator.load(run)
    with pytest.raises(NmtError, match=r"training\.optimizer was muon, not sgd"):
        resume(run)
    edit(run, {"data.langs": "fr-en"})
    with pytest.raises(NmtError, match=r"data\.langs was en-fr, not fr-en"):
        Translator.load(run)


def test_other_settings_stay_free(run):
    edit(run, {"search.beam": 2, "model.dropout": 0.5, "model.window": 3, "training.learning_rate": 0.001})
    assert Translator.load(run).settings.beam == 2
    assert Run(resume(run)).summary()["step"] == 3
    edit(run, {"data.langs": "en:fr-CA", "data.sources": ["elsewhere"], "data.max_length": 9})
    assert Translator.load(run)


def test_zeroed_weights_are_refused(run, nmt):
    content = (run / "model.safetensors").read_bytes()
    (run / "model.safetensors").write_bytes(content[: len(content) * 9 // 10].ljust(len(content), b"\0"))
    assert_refused_everywhere(run, r"model\.safetensors is damaged")
    assert "model.safetensors is damaged" in nmt("info", run, status=1).stderr


@pytest.fixture(scope="module")
def scratch(original, tmp_path_factory):
    return shutil.copytree(original, tmp_path_factory.mktemp("scratch") / "run")


@given(st.sampled_from(["model", "resume"]), st.integers(0, 1500) | st.integers(0, 10**6), st.integers(0, 7))
def test_any_flipped_bit_is_refused(original, scratch, name, place, bit):
    shutil.copytree(original, scratch, dirs_exist_ok=True)
    file = scratch / f"{name}.safetensors"
    content = bytearray(file.read_bytes())
    assume(place % len(content) - content.index(b"nmt") not in range(3))  # That hides the record, and harms no weight.
    content[place % len(content)] ^= 1 << bit
    file.write_bytes(content)
    with pytest.raises(NmtError, match=file.name):
        Run(scratch).verify_resume_state()


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("model.safetensors", lambda content: content[:-100], "truncated"),
        ("model.safetensors", lambda content: b"", "truncated"),
        ("model.safetensors", lambda content: content.replace(b'format\\": 1', b'format\\": 2'), "format 2"),
        ("config.yaml", lambda content: content.replace(b"format: 1", b"format: 2\nnovelty: 3"), "format 2"),
        ("config.yaml", lambda content: content.replace(b"layers: 1", b"layers: 2"), "does not fit"),
        ("sentencepiece.model", lambda content: content[:1001], "truncated"),
    ],
)
@pytest.mark.parametrize("has_checksums", [True, False])
def test_a_damaged_or_newer_run_gives_a_clear_error(file, damage, message, has_checksums, original, tmp_path):
    copy = shutil.copytree(original if has_checksums else FIXTURES / "format-1", tmp_path / "run")
    (copy / file).write_bytes(damage((copy / file).read_bytes()))
    with pytest.raises(NmtError, match=message):
        Translator.load(copy)


def test_files_in_each_others_place_are_named(run, original, short_corpus, tmp_path):
    shutil.copy(original / "model.safetensors", run / "resume.safetensors")
    with pytest.raises(NmtError, match=r"resume\.safetensors holds no resume state"):
        resume(run)
    assert Run(run).summary()["finished"] is None and Translator.load(run)
    shutil.copy(train_toy(short_corpus, tmp_path / "twin", SIZE, max_steps=1) / "resume.safetensors", run)
    with pytest.raises(NmtError, match="come from different runs"):
        resume(run)
    shutil.copy(original / "resume.safetensors", run / "model.safetensors")
    with pytest.raises(NmtError, match=r"model\.safetensors holds a resume state"):
        Translator.load(run)


def test_unreadable_weights_are_called_that(run, monkeypatch):
    """The test may run as root, whom no permission stops."""
    open_file = Path.open

    def guarded(path, *arguments, **options):
        if path.name == "model.safetensors":
            raise PermissionError(errno.EACCES, "Permission denied")
        return open_file(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", guarded)
    with pytest.raises(NmtError, match=r"cannot read .*model\.safetensors: Permission denied"):
        Translator.load(run)


def test_a_damaged_log_stops_nothing_and_keeps_its_good_rows(run):
    rows = Run(run).log()
    assert rows == [json.loads(line) for line in (run / "log.jsonl").read_text().splitlines()]
    odd = [20, None, [], "x", {"note": "x"}, {"step": 1}]
    odd += [rows[-1] | {key: value} for key in ("step", "seconds", "loss", "valid_bleu") for value in ("1", [], 1e999)]
    with (run / "log.jsonl").open("ab") as log:
        log.write(
            "".join(json.dumps(row) + "\n" for row in odd).encode() + b"[" * 100_000 + b"\n\xff\0\n" + b'{"step": '
        )
    assert Run(run).log() == rows and Run(run).summary()["step"] == 2
    assert "On nous voit bien." in render_page(evaluate(run, by_length=True, beam=1))
    assert [row["step"] for row in Run(resume(run)).log()] == [1, 2, 3]
    (run / "log.jsonl").unlink()
    assert Run(run).summary()["step"] == 3

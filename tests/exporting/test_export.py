"""An export's folder in the place of a run, and either from a hub."""

import re
import shutil
import sys
import time
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import pytest
from in_process import run_in_process
from local_hub import Hub, start_hub
from models import train_toy, weights_in
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from nmt import NmtError, Translator, evaluate, load_plugin, train
from nmt.data.marks.vocabulary import load_vocabulary
from nmt.exporting.shortlist import Shortlist
from nmt.runs.folder import Run
from nmt.runs.opening import open_run_or_export

ROOT = Path(__file__).parents[2]
LINES = ["He sees us.", "", "The happy students love a witch."]


@pytest.fixture(scope="module")
def export(tiny_runs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    run_in_process(folder, "export", tiny_runs["bahdanau"], "-o", "model", "--with-test-set")
    return folder / "model"


def test_it_gives_its_runs_translations_links_and_scores(export, tiny_runs):
    ours, theirs = Translator.load(export), Translator.load(tiny_runs["bahdanau"])
    assert ours.translate(LINES) == theirs.translate(LINES)
    assert [one.links for one in ours.align(LINES)] == [one.links for one in theirs.align(LINES)]
    (exported,), (run,) = (evaluate(path).as_dict()["systems"] for path in (export, tiny_runs["bahdanau"]))
    assert exported["bleu"] == run["bleu"] > 0
    assert f"{run['bleu']:.1f}, on the first 40 lines" in (export / "README.md").read_text("utf-8")


def test_it_holds_no_local_path_and_no_command_writes_into_it(export, tiny_runs, tmp_path):
    before = {path.name: path.read_bytes() for path in export.iterdir()}
    run_in_process(tmp_path, "eval", "-m", export, "--beam", 2, "--html", "report.html")
    assert {path.name: path.read_bytes() for path in export.iterdir()} == before
    for private in (ROOT, sys.prefix, tiny_runs["bahdanau"].parent, export.parent):
        assert not [name for name, content in before.items() if str(private).encode() in content], private


def test_the_manuals_plugin_exports_and_then_runs_without_its_file(short_corpus, own_kinds, nmt, tmp_path):
    plugin = tmp_path / "coverage.py"
    plugin.write_text(re.search(r"```python\n(.*?)```", (ROOT / "docs/plugins.md").read_text("utf-8"), re.DOTALL)[1])
    load_plugin(plugin)
    settings = {"training.learning_rate": 0.05, "model.bidirectional": False}
    run = train_toy(short_corpus, tmp_path / "run", settings, attention="luong", score="coverage", cell="gru")
    assert weights_in(run)["decoder.attention.score.covered"].abs().max() > 0.05
    assert "Give --plugin" in nmt("export", run, "-o", "model", status=1).stderr
    run_in_process(tmp_path, "export", run, "-o", "model", "--plugin", plugin)
    sources, references = short_corpus / "test.en", short_corpus / "test.fr"
    commands = (["translate", sources, "--align"], ["score", "--src", sources, "--ref", references])
    expected = [run_in_process(tmp_path, *command, "-m", run).stdout for command in commands]
    plugin.unlink()
    found = [nmt(*command, "-m", "model").stdout for command in commands]  # In new processes.
    assert found[0] == expected[0]
    assert list(map(float, found[1].split())) == pytest.approx(list(map(float, expected[1].split())), abs=2e-3)
    assert "BLEU" in nmt("eval", "-m", "model", "--data", short_corpus).stdout
    assert not any(b"coverage.py" in path.read_bytes() for path in (tmp_path / "model").iterdir())


def test_a_shortlist_is_counted_on_the_runs_corpus(toy_corpus, tmp_path, capsys):
    corpus = shutil.copytree(toy_corpus, tmp_path / "corpus")
    run = train_toy(corpus, tmp_path / "run", max_steps=1)
    shortlist, vocabulary = Shortlist.of(Run(run)), load_vocabulary(Run(run).vocabulary_file)
    assert set(vocabulary.encode(["Il"])[0]) <= set(shortlist.common) and "other text" not in capsys.readouterr().err
    for path in corpus.glob("train.*"):
        path.write_text("".join(path.read_text("utf-8").splitlines(keepends=True)[:50]), "utf-8")
    Shortlist.of(Run(run))
    assert "other text" in capsys.readouterr().err
    shutil.rmtree(corpus)
    assert "run's corpus" in run_in_process(tmp_path, "export", run, "-o", "new", "--shortlist", status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def installed_with(names):
    found = set()
    for name in set(map(canonicalize_name, names)):
        needs = (Requirement(text) for text in requires(name) or [])
        found |= {name, *installed_with(need.name for need in needs if not need.marker or need.marker.evaluate())}
    return found


def test_it_translates_with_only_the_packages_that_the_manual_lists(export, nmt, tmp_path):
    listed = re.findall(r"^[\w-]+", (ROOT / "without-torch.txt").read_text(), re.MULTILINE)
    allowed = installed_with([*listed, "language_data"])
    absent = [
        name for name, homes in packages_distributions().items() if not allowed & {*map(canonicalize_name, homes)}
    ]
    absent = sorted({*absent} - {"nmt"})
    assert {"torch", "datasets", "matplotlib", "scipy"} <= set(absent)
    (tmp_path / "sitecustomize.py").write_text(f"import sys; sys.modules.update(dict.fromkeys({absent}))")
    env = {"PYTHONPATH": f"{tmp_path}:{ROOT}"}
    done = nmt("translate", "-m", export, "--split", "--align", stdin="He sees us. He sees us.", env=env)
    assert done.stdout.count(Translator.load(export).translate(LINES[:1])[0]) == 2
    assert "pip install ." in nmt("train", status=1, env=env).stderr


def test_what_an_export_cannot_do_is_refused(export, tiny_runs, tmp_path):
    with pytest.raises(NmtError, match="ensemble"):
        Translator.load([tiny_runs["bahdanau"], export])
    with pytest.raises(NmtError, match="runs on a CPU"):
        Translator.load(export, device="cuda")
    with pytest.raises(NmtError, match="is an export"):
        train(init=export, out=tmp_path / "run")
    for command in (["train", "--out", export, "--overwrite"], ["export", tiny_runs["none"], "-o", tiny_runs["none"]]):
        assert re.search("an export|other files", run_in_process(tmp_path, *command, status=1).stderr)
    assert (
        "belongs to"
        in run_in_process(tmp_path, "translate", "-m", export, "-o", export / "encoder.onnx", status=2).stderr
    )


@pytest.mark.parametrize("name", ["encoder.onnx", "decoder.onnx", "sentencepiece.model", "export.json"])
def test_a_damaged_file_is_named(export, tmp_path, name):
    path = shutil.copytree(export, tmp_path / "copy") / name
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(NmtError, match=name):
        Translator.load(path.parent)


@pytest.mark.parametrize("kind", ["export", "run"])
def test_a_model_comes_from_a_hub_without_its_code_and_serves_offline(kind, export, tiny_runs, tmp_path, monkeypatch):
    from huggingface_hub import constants

    folder = export if kind == "export" else tiny_runs["bahdanau"]
    files = {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()} | {"test.py": b"1/0"}
    server = start_hub(files, tmp_path, monkeypatch)
    expected = Translator.load(folder).translate(LINES)
    try:
        assert Translator.load("hf:owner/name").translate(LINES) == expected
        with pytest.raises(NmtError, match="shows no model owner/other"):
            Translator.load("hf:owner/other")
        del server.files["test.en"]
        assert not (open_run_or_export("hf:owner/name").path / "test.en").exists()
        monkeypatch.setattr("nmt.runs.hub.QUICK_SECONDS", 0.2)
        for answer in (lambda hub: hub.send_error(502), lambda _: time.sleep(1)):
            with monkeypatch.context() as patch:
                patch.setattr(Hub, "do_GET", answer)
                assert Translator.load("hf:owner/name").translate(LINES) == expected
        server.files = {"config.json": b"{}", "model.safetensors": b"another's weights"}
        with pytest.raises(NmtError, match="is a model of no known type"):
            Translator.load("hf:owner/name")
        assert not any(path.read_bytes() == b"another's weights" for path in tmp_path.rglob("*.safetensors"))
    finally:
        server.shutdown()
        server.server_close()
    assert not list(tmp_path.rglob("*.py")) and not list(tmp_path.rglob("resume.*"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert Translator.load("hf:owner/name").translate(LINES) == expected

"""What an export's folder holds, and how it replaces an earlier one."""

import errno
import itertools
import multiprocessing
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from in_process import run_in_process
from models import train_toy

from nmt import NmtError, Translator
from nmt.exporting import export as exporting
from nmt.runs.folder import Run
from nmt.runs.lineage import learned_from, text_sources

FIXTURES = Path(__file__).parents[1] / "compatibility" / "fixtures"
OF_0_2 = FIXTURES / "exports-0.2.0" / "int8"


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def export(tiny_runs, monkeypatch):
    """Exports a run with stand-ins for the two slow parts, the graphs and the card."""
    monkeypatch.setattr(exporting, "_graphs_of", lambda *_: (b"an encoder", b"a decoder"))
    monkeypatch.setattr(exporting, "model_card", lambda run, _: f"The card of {run.name}")

    def export(folder, attention="bahdanau", **options):
        return exporting.export(Run.open(tiny_runs[attention]), folder, int8=False, **options).path

    return export


def test_an_export_holds_no_sentence_and_no_path_and_names_all_that_it_learned_from(
    short_corpus, tmp_path, monkeypatch
):
    monkeypatch.setattr(exporting, "graphs", lambda *_: (b"an encoder", b"a decoder"))
    monkeypatch.setattr("nmt.exporting.card._test_score", lambda *_: {})
    home = tmp_path / "private-home"
    first, second = (shutil.copytree(short_corpus, home / name) for name in ("letters", "diary"))
    (home / "poems.fr").write_text("Il nous voit souvent ici.\n")
    reverse = train_toy(shutil.copytree(short_corpus, home / "minutes"), home / "reverse", langs="fr-en", max_steps=1)
    base = train_toy(first, home / "base", max_steps=1, monolingual=home / "poems.fr", reverse=reverse)
    middle = train_toy(second, home / "middle", max_steps=1, init=base)
    pairs = zip(*((short_corpus / f"train.{side}").read_text().splitlines() for side in ("en", "fr")), strict=True)
    (home / "mail.tsv").write_text("Secret A\tSecret B\n" + "".join(f"{one}\t{other}\n" for one, other in pairs))
    last = train_toy(home / "mail.tsv", home / "last", max_steps=1, init=middle, columns="Secret A,Secret B")
    for folder in (reverse, base, middle):
        shutil.rmtree(folder)

    run_in_process(tmp_path, "export", last, "-o", "model")
    written = files_in(tmp_path / "model")
    sentences = [line for path in short_corpus.iterdir() for line in path.read_text().splitlines()]
    for private in (*sentences, "private-home", "Secret"):
        assert not [name for name, content in written.items() if private.encode() in content], private
    card = written["README.md"].decode()
    assert "mail.tsv; diary; letters; poems.fr (back-translated by a model of minutes)" in card


def test_a_run_with_no_record_is_followed_to_its_earlier_run_unless_that_was_replaced(tiny_runs):
    config = Run(FIXTURES / "format-1").config
    assert learned_from(Run(FIXTURES / "format-1")) == ["demo"]
    data = config.data.model_copy(update={"sources": ["/home/someone/mail.tsv"]})
    training = config.training.model_copy(update={"init": str(tiny_runs["none"])})
    tuned = config.model_copy(update={"data": data, "training": training})
    assert text_sources(tuned, started="9999") == ["mail.tsv", "demo"]
    assert text_sources(tuned, started="1999") == ["mail.tsv", "the unknown data of the run demo-en-fr-none"]


@pytest.mark.parametrize("metadata", [b"{}", b"[1]", b'{"format": 1, "digests": {}}', "a real one"])
def test_a_folder_that_is_no_export_is_refused_even_with_overwrite(export, tmp_path, metadata):
    metadata = metadata if isinstance(metadata, bytes) else (OF_0_2 / "export.json").read_bytes()
    own = {"export.json": metadata, "README.md": b"My project", "config.yaml": b"mine: true"}
    for name, content in own.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(NmtError, match="is not an export"):
        export(tmp_path, overwrite=True)
    assert files_in(tmp_path) == own


def test_a_file_and_the_current_folder_are_refused(export, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(NmtError, match="runs inside it"):
        export(Path())
    Path("plugin.py").write_text("mine")
    with pytest.raises(NmtError, match="not a folder"):
        export(Path("plugin.py"))
    assert files_in(tmp_path) == {"plugin.py": b"mine"}


@pytest.mark.parametrize("release", ["0.2.0", "this one"])
def test_nothing_of_an_earlier_export_stays_but_what_the_user_added(export, tmp_path, release):
    folder = tmp_path / "model"
    shutil.copytree(OF_0_2, folder) if release == "0.2.0" else export(folder, "none", with_test_set=True)
    assert (folder / "test.en").exists()
    added = {"NOTES": b"mine", str(Path(".git/HEAD")): b"main"}
    for name, content in (added | {"cache/translations-0123.json": b"[]"}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    folder.chmod(0o700)
    mode = folder.stat().st_mode
    assert files_in(export(folder)) == files_in(export(tmp_path / "fresh")) | added
    assert folder.stat().st_mode == mode and not (folder / "cache").exists()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["fresh", "model"]


@pytest.mark.parametrize(
    ("release", "name", "edit"),
    [
        ("0.2.0", "README.md", lambda text: text + "Thanks to my class.\n"),
        ("0.2.0", "README.md", lambda text: text.replace("    demo |", "our demo |")),
        ("this one", "README.md", str.upper),
        ("this one", "config.yaml", lambda text: text.replace("beam: 5", "beam: 2")),
        ("this one", "test.fr", str.upper),
        ("this one", "export.json", lambda text: text.replace('"step": ', '"step": 1')),
        ("this one", "export.json", lambda text: text.replace("own_digest", "note")),
        ("0.2.0", "export.json", lambda text: text.replace("{", '{"author": "me",', 1)),
    ],
)
def test_an_edit_is_lost_only_with_overwrite(export, tmp_path, release, name, edit):
    folder = tmp_path / "model"
    shutil.copytree(OF_0_2, folder) if release == "0.2.0" else export(folder, "none", with_test_set=True)
    (folder / name).write_bytes(edit((folder / name).read_text("utf-8")).encode())
    edited = files_in(folder)
    with pytest.raises(NmtError, match=f"{name} has changed"):
        export(folder)
    assert files_in(folder) == edited
    assert files_in(export(folder, overwrite=True)) == files_in(export(tmp_path / "fresh"))


@pytest.mark.parametrize("names", [[".DS_Store"], [".git/HEAD", ".git/objects/ab/cdef", ".gitattributes"]])
def test_a_folder_with_only_housekeeping_files_takes_an_export_and_keeps_them(export, tmp_path, names):
    folder = tmp_path / "model"
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    kept = files_in(folder)
    for attention in ("none", "bahdanau"):
        assert files_in(export(folder, attention)) == files_in(export(tmp_path / attention, attention)) | kept


def test_another_hidden_file_is_not_housekeeping(export, tmp_path):
    (tmp_path / ".profile").write_text("mine")
    with pytest.raises(NmtError, match=r"such as \.profile"):
        export(tmp_path)


def test_an_export_cannot_go_to_stdout(tiny_runs, tmp_path):
    assert "stdout" in run_in_process(tmp_path, "export", tiny_runs["none"], "-o", "-", status=2).stderr
    assert not list(tmp_path.iterdir())


def test_the_users_own_test_set_is_not_replaced_unasked(export, tmp_path):
    mine = export(tmp_path / "model") / "test.en"
    mine.write_text("Mine.\n")
    with pytest.raises(NmtError, match=r"test\.en is not the export's"):
        export(mine.parent, with_test_set=True)
    assert mine.read_text() == "Mine.\n"
    assert (export(mine.parent, with_test_set=True, overwrite=True) / "test.en").read_text() != "Mine.\n"


def cannot_exchange(*_):
    raise OSError(errno.EINVAL, "Invalid argument")


def export_with_fault(export, folder, fault, step):
    """In a child process: the fault strikes before the `step`-th change to the disk. Exits with 7 if none came."""
    changes = itertools.count(1)

    def strike(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in ("os.mkdir", "os.rename", "os.remove", "os.rmdir")) and next(changes) == step:
            if fault == "full disk":
                raise OSError(errno.ENOSPC, "No space left on device")
            signal.raise_signal(getattr(signal, fault))

    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    sys.addaudithook(strike)
    try:
        export(folder)
    except (NmtError, SystemExit):
        os._exit(3)
    os._exit(7 if next(changes) <= step else 0)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("renames", [1, 2])
@pytest.mark.parametrize("fault", ["SIGKILL", "SIGTERM", "full disk"])
def test_a_fault_at_any_step_leaves_the_old_export_or_the_new_one(export, tmp_path, monkeypatch, fault, renames):
    original = export(tmp_path / "original", "none", with_test_set=True)
    (original / "NOTES").write_text("mine")
    old, new = files_in(original), files_in(export(tmp_path / "fresh")) | {"NOTES": b"mine"}
    if renames == 2:
        monkeypatch.setattr("atomicswap.swap", cannot_exchange)
    found = []
    for step in itertools.count(1):
        folder = shutil.copytree(original, tmp_path / str(step) / "model")
        child = multiprocessing.get_context("fork").Process(
            target=export_with_fault, args=(export, folder, fault, step)
        )
        child.start()
        child.join()
        assert child.exitcode in (0, 3, 7, -signal.SIGKILL, -signal.SIGTERM)
        between_renames = (fault, renames) == ("SIGKILL", 2) and not folder.exists()
        found.append(files_in(folder.parent / ".model.partial/old" if between_renames else folder))
        assert found[-1] in (old, new), step
        if fault == "SIGKILL":
            assert files_in(export(folder)) == new and list(folder.parent.iterdir()) == [folder]
        if child.exitcode == 7:
            break
    assert found.count(old) > 8 and found.count(new) > 8


@pytest.mark.parametrize("kind", ["float32", "int8", "shortlist"])
def test_exports_of_release_0_2_translate_as_they_did(kind):
    sources = (OF_0_2 / "test.en").read_text("utf-8").splitlines()
    expected = (OF_0_2.parent / f"{kind}.expected.fr").read_text("utf-8").splitlines()
    assert Translator.load(OF_0_2.parent / kind).translate(sources) == expected


@pytest.mark.parametrize("name", ["plugin.py", "beside_it.py"])
@pytest.mark.parametrize("command", ["translate", "score", "align"])
def test_no_output_overwrites_a_plugin_or_what_it_imports(nmt, tiny_runs, tmp_path, command, name):
    own = {"plugin.py": "import beside_it\n", "beside_it.py": "MINE = 1\n", "text": "He sees us.\n"}
    for file, text in own.items():
        (tmp_path / file).write_text(text)
    inputs = ["text"] if command == "translate" else ["--src", "text", "--ref", "text"]
    done = nmt(command, "-m", tiny_runs["bahdanau"], *inputs, "--plugin", "plugin.py", "-o", name, status=2)
    assert "is a plug-in" in done.stderr and (tmp_path / name).read_text() == own[name]

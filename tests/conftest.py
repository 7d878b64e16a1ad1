import gc
import itertools
import os
import shutil
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings
from program import run_program

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["HF_HUB_OFFLINE"] = "1"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


def pytest_collection_modifyitems(items):
    """A long test that starts last leaves the other cores idle."""
    items.sort(key=lambda item: not item.get_closest_marker("long"))


def pytest_collection_finish():
    """Spares the garbage collector from walking the libraries' objects again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session", autouse=True)
def private_caches(tmp_path_factory):
    os.environ["NMT_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["HF_HOME"] = str(tmp_path_factory.mktemp("huggingface"))


@pytest.fixture(scope="session")
def corpora():
    """Public corpora, kept outside the project."""
    folder = Path(os.environ.get("NMT_CORPORA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the public corpora: set NMT_CORPORA to their folder")
    return folder


@pytest.fixture
def nmt(tmp_path):
    """Runs the program as a user would, in an empty folder, and checks its exit status."""

    def run(*arguments, stdin=b"", status=0, env=None):
        stdin = stdin.encode() if isinstance(stdin, str) else stdin
        done = run_program(list(map(str, arguments)), stdin, tmp_path, env)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def own_kinds(monkeypatch):
    """Whatever a test registers or loads is forgotten after it."""
    from nmt.settings import kinds, plugins
    from nmt.support.processes import WORKER_SETUP

    for registry in kinds.REGISTRIES.values():
        monkeypatch.setattr(registry, "data", dict(registry.data))
    monkeypatch.setattr(plugins, "_digests", {})
    monkeypatch.setattr(plugins, "_files", {})
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    WORKER_SETUP.clear()


@pytest.fixture(scope="session")
def tiny_runs(tmp_path_factory, private_caches):
    """Briefly trained runs on the built-in corpus, by attention, with 40 test lines. Copy one before changing it."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "tiny"  # One for all workers.
    runs = {kind: folder / "runs" / f"demo-en-fr-{kind}" for kind in ("none", "bahdanau", "luong-local-p")}
    with FileLock(f"{folder}.lock"):
        if not (folder / "done").exists():
            shutil.rmtree(folder, ignore_errors=True)
            _train_tiny(runs, folder / "cache")
            (folder / "done").touch()
    return runs


def _train_tiny(runs, cache):
    from nmt import train
    from nmt.corpora.grammar import SIZES

    settings = {"model.embedding_size": 32, "model.hidden_size": 48, "model.attention_size": 32, "data.max_length": 12}
    settings |= {"training.validations": 1, "training.batch_tokens": 400, "training.precision": "float32"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NMT_CACHE", str(cache))  # Other tests must not meet these smaller splits.
        patch.setitem(SIZES, "valid", 2)
        patch.setitem(SIZES, "test", 40)
        for attention, out in runs.items():
            train(attention=attention, max_steps=100, settings=settings, out=out, threads=1)


@pytest.fixture(scope="session")
def toy_corpus(tmp_path_factory):
    """A folder of short pairs from the built-in grammar."""
    from nmt.corpora.grammar import SIZES, demo_pairs

    splits = {}
    with pytest.MonkeyPatch.context() as patch:
        for split, count in (("train", 400), ("valid", 10), ("test", 12)):
            patch.setitem(SIZES, split, 10 * count)
            splits[split] = [pair for pair in demo_pairs(split) if len(pair[0].split()) <= 9][:count]
            assert len(splits[split]) == count
    return _write_corpus(tmp_path_factory.mktemp("corpora") / "toy", splits)


@pytest.fixture(scope="session")
def short_corpus(tmp_path_factory):
    """400 training pairs of 3 to 5 words that are a subword each. A step takes a third of `toy_corpus`'s time."""
    subjects = {"He": "Il", "She": "Elle", "Paul": "Paul", "Marie": "Marie", "Someone": "On"}
    verbs = {"sees": "voit", "hears": "entend", "helps": "aide", "follows": "suit", "calls": "appelle"}
    objects = {"us": "nous", "you": "vous", "me": "me", "them": "les"}
    endings = {"": "", " well": " bien", " here": " ici", " often": " souvent", " too much": " trop"}
    parts = itertools.product(*(words.items() for words in (subjects, verbs, objects, endings)))
    pairs = [(f"{s[0]} {v[0]} {o[0]}{e[0]}.", f"{s[1]} {o[1]} {v[1]}{e[1]}.") for s, v, o, e in parts]
    splits = {"train": pairs[:400], "valid": pairs[400::10], "test": pairs[401::8][:12]}
    return _write_corpus(tmp_path_factory.mktemp("corpora") / "short", splits)


def _write_corpus(folder, splits):
    folder.mkdir()
    for split, pairs in splits.items():
        for side, language in enumerate(("en", "fr")):
            (folder / f"{split}.{language}").write_bytes("".join(pair[side] + "\n" for pair in pairs).encode())
    return folder

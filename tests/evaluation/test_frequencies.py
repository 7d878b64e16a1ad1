"""Where `--by-frequency` takes its counts from."""

import gzip
import shutil
from pathlib import Path

import pytest
import yaml
from stored import FIXTURES

from nmt import NmtError
from nmt.corpora import selection
from nmt.corpora.teacher import Teacher, open_real_pairs
from nmt.corpora.translations import Output
from nmt.evaluation.frequencies import find_frequencies
from nmt.runs.folder import Run
from nmt.runs.opening import open_translator

WANTED = [["un", "chat", "un"]]


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    """Its last training pair is too long for the runs."""
    monkeypatch.chdir(tmp_path)
    Path("corpus").mkdir()
    pairs = {"train": [("a cat", "Un chat."), ("a dog", "un chien"), ("a b c d e f", "un trop long chat ici")]}
    for split, lines in (pairs | {"valid": [("no", "non")], "test": [("yes", "oui")]}).items():
        for side, code in enumerate(("en", "fr")):
            Path(f"corpus/{split}.{code}").write_text("".join(pair[side] + "\n" for pair in lines))


def run_on(name, source, **data):
    config = yaml.safe_load((shutil.copytree(FIXTURES / "format-1", Path(name)) / "config.yaml").read_text())
    config["data"] |= {"sources": [source], "max_length": 5} | data
    Path(name, "config.yaml").write_text(yaml.safe_dump(config))
    return Run(Path(name))


def frequencies(*runs, text=None):
    return find_frequencies(text, runs, WANTED, None, 1)


def test_a_runs_counts_are_of_the_pairs_it_trained_on_and_are_cached_outside_it(monkeypatch):
    run = run_on("run", "corpus")
    files = set(run.path.rglob("*"))
    assert frequencies(run) == ({"un": 2, "chat": 1, "chien": 1}, "the corpus of the run run", [])
    with monkeypatch.context() as patch:
        patch.setattr(selection, "select", None)
        assert frequencies(run).counts["un"] == 2 and set(run.path.rglob("*")) == files
    Path("corpus/train.fr").write_text("un chat\nun chat\nx y z\n")
    assert frequencies(run).counts == {"un": 2, "chat": 2}


def test_a_students_counts_include_its_teachers_translations():
    run = run_on("student", "corpus", teacher=str(FIXTURES / "format-1"))
    teacher = Teacher.of(run.config.data, open_real_pairs(run.config.data))
    teacher.cache.add(["a cat", "a dog"], [Output("un minou"), Output("un chien")])
    assert frequencies(run).counts == {"un": 4, "chat": 1, "minou": 1, "chien": 2}


def test_all_systems_share_the_counts_of_the_first_run_whose_corpus_is_there():
    found = frequencies(run_on("gone", "elsewhere"), run_on("here", "corpus"), run_on("same", "corpus"))
    assert found.notes == ["words are counted in the training text of here, which is not that of gone"]


def test_without_a_corpus_the_reference_is_counted_and_nothing_is_downloaded(monkeypatch):
    monkeypatch.setattr("nmt.corpora.formats.hub.load_remote", None)
    export = open_translator(FIXTURES / "exports-0.2.0/int8")
    causes = {"no such file": run_on("a", "gone"), "downloaded": run_on("b", "wmt14"), "only a run": export}
    causes["by hf:owner/name are not in the cache"] = run_on("c", "corpus", teacher="hf:owner/name")
    causes["gone.txt"] = run_on("d", "corpus", teacher=str(FIXTURES / "format-1"), texts=["gone.txt"])
    for cause, run in causes.items():
        counts, source, (why, advice) = frequencies(run)
        assert (counts, source) == ({"un": 2, "chat": 1}, "the reference")
        assert cause in why and "--training-text" in advice


def test_a_given_text_wins_and_is_checked():
    Path("text.gz").write_bytes(gzip.compress("Un CHAT, un\r\n".encode("utf-8-sig")))
    assert frequencies(run_on("run", "corpus"), text="text.gz") == ({"un": 2, "chat": 1}, "text.gz", [])
    assert "same language" in frequencies(text="corpus/train.en").notes[0]
    Path("empty").write_text("...\n")
    with pytest.raises(NmtError, match="has no words"):
        frequencies(text="empty")

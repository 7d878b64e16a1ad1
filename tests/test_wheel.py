"""The wheel holds all that the three main commands need, with no checkout beside it."""

import json
import os
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

import nmt

ROOT = Path(__file__).parent.parent


@pytest.mark.long
def test_the_installed_wheel_trains_translates_and_evaluates(short_corpus, tmp_path):
    site = tmp_path / "site"

    def run(*command, folder=tmp_path):
        env = os.environ | {"PYTHONPATH": str(site)}  # It comes before the editable install.
        done = subprocess.run(list(map(str, command)), cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, folder=ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    sources = {path for folder in ("nmt", "configs") for path in (ROOT / folder).rglob("*.*") if path.suffix != ".pyc"}
    packed = {"nmt/" + path.relative_to(ROOT).as_posix().removeprefix("nmt/") for path in sources}
    assert packed <= set(ZipFile(wheel).namelist())
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-compile", "--target", site, wheel)
    assert Path(run(sys.executable, "-c", "import nmt; print(nmt.__file__)").strip()).is_relative_to(site)

    program = site / "bin" / "nmt"
    assert nmt.__version__ in run(program, "--version")
    run(program, "train", "-c", "demo", "--data", short_corpus, "--max-steps", 40, "--threads", 1)
    source, reference = short_corpus / "train.en", short_corpus / "train.fr"
    translations = run(program, "translate", source, "--beam", 1).splitlines()
    references = reference.read_text("utf-8").splitlines()
    assert sum(found == wanted for found, wanted in zip(translations, references, strict=True)) >= 360
    scores = run(program, "eval", "--src", source, "--ref", reference, "--beam", 1, "--json", "--by-length")
    assert json.loads(scores)["systems"][0]["bleu"] > 90
    assert (tmp_path / "bleu-by-length.png").read_bytes().startswith(b"\x89PNG")

"""What a newcomer meets: help, wrong guesses, and `nmt info` on a folder."""

import json
import re
import shutil
from pathlib import Path

import pytest
from stored import FIXTURES
from typer.main import get_command
from typer.testing import CliRunner

from nmt.cli.main import app
from nmt.settings.keys import KEYS
from nmt.settings.synonyms import SYNONYMS


def options(command=None, name="nmt"):
    """Each flag by its full name, with its command and its option."""
    command, found = command or get_command(app), {}
    for option in command.params:
        found |= {f"{name} {flag}": (command, option) for flag in option.opts}
    for word, subcommand in getattr(command, "commands", {}).items():
        found |= options(subcommand, f"{name} {word}")
    return found


def said(command, status=0):
    done = CliRunner().invoke(app, command.split(), prog_name="nmt", catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


@pytest.mark.parametrize("group", ["", "probe"])
def test_each_summary_is_a_whole_sentence(group):
    listing = said(f"{group} --help").partition("Commands:\n")[2]
    summaries = [" ".join(entry.split()[1:]) for entry in re.split(r"\n(?=  \w)", listing)]
    assert len(summaries) >= 4
    assert [summary for summary in summaries if not re.fullmatch(r"[A-Z].*\w\.", summary)] == []


def test_help_lists_the_presets_and_says_where_the_keys_are():
    text = re.sub(r"-\n +", "-", said("train --help"))
    shipped = [path.stem for path in (Path(__file__).parents[2] / "configs").glob("*.yaml")]
    shipped += [path.stem for path in (Path(__file__).parents[2] / "configs/general").glob("*.yaml")]
    assert "small" in shipped and set(shipped) <= set(re.findall(r"[\w-]+", text))
    assert "docs/settings.md" in text


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("train --lr 0.1", "Use --set training.learning_rate=VALUE. The peak learning rate."),
        ("train --learning_rate=0.1", "Use --set training.learning_rate="),
        ("train --batch-size 32", "Use --set training.batch_tokens=VALUE. Target tokens"),
        ("train --dropout 0.3", "Use --set model.dropout="),
        ("train --model.layers 2", "Use --set model.layers="),
        ("train --max_steps 5", "Use --max-steps"),
        ("train -o there", "Use --out"),
        ("reproduce luong --lr 1", "Use --set training.learning_rate="),
        ("translate --beam-size 3", "Use --beam"),
        ("translate --lr 3", "No such option: --lr"),
        ("train --atention none", "--attention"),
        ("train --data", "requires an argument"),
        ("train corpus/", "Did you mean --data corpus/?"),
        ("train mine.yaml", "Did you mean --config mine.yaml?"),
        ("train small", "Did you mean --config small?"),
        ("train model.layers=2", "Did you mean --set model.layers=2?"),
        ("eval format-1", "Did you mean --model format-1?"),
        ("probe speed fast", "Unexpected argument 'fast'.\n"),
    ],
)
def test_a_wrong_guess_is_shown_the_right_way(command, advice, monkeypatch):
    monkeypatch.chdir(FIXTURES)
    assert advice in said(command, status=2)


def test_synonyms_lead_to_real_settings_and_flags():
    assert set(SYNONYMS) <= {*KEYS, *(name.split()[-1] for name in options())}


def test_info_lists_the_runs_of_a_folder_or_a_study_but_a_corpus_stays_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(FIXTURES / "format-1", "all/runs/done")
    for name in ("stopped", "new", "damaged"):
        shutil.copytree(FIXTURES / "stopped/luong2015", f"all/runs/{name}")
    for name in ("model.safetensors", "resume.safetensors", "log.jsonl"):
        Path("all/runs/new", name).unlink()
    Path("all/runs/damaged/config.yaml").write_text("[")
    table = said("info all/runs")
    rows = {line.split()[0].replace("\\", "/"): " ".join(line.split()[1:]) for line in table.splitlines() if line}
    done = json.loads(said("info all/runs/done --json"))
    assert rows["all/runs/done"].startswith(f"en-fr bahdanau {done['parameters']:,} 300 ")
    assert rows["all/runs/done"].endswith(f" {done['valid_bleu']:.1f} finished")
    assert " - 38% of its budget, " in rows["all/runs/stopped"]
    assert rows["all/runs/new"] == "en-fr luong-local-p - 0 0 s - no resume state"
    assert "3 runs under" in table and "skipping" in table and said("info -m all/runs") == table

    shutil.rmtree("all/runs/damaged")
    listed = json.loads(said("info all --json"))
    assert listed["kind"] == "runs" and len(listed["runs"]) == 3 and listed["runs"][0].items() <= done.items()
    shutil.copytree(FIXTURES / "corpus", "all", dirs_exist_ok=True)
    assert "Read 100 pairs" in said("info all")
    Path("all/.study").touch()
    assert json.loads(said("info all --json")) == listed

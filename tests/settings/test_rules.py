"""A setting is declared in one place, and a preset's file is the whole preset."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from nmt.runs.requests import read_request
from nmt.settings.keys import RULES, description, keys_with
from nmt.settings.resolve import resolve
from nmt.settings.shipped import preset_files
from nmt.support.errors import NmtError

ROOT = Path(__file__).parents[2]
PRESETS = [(task, name) for task in ("translation", "language") for name in preset_files(task)]


def resolved(task, config, **choice):
    return resolve(read_request(task, config, [choice]), {})


@pytest.mark.parametrize(("task", "name"), PRESETS)
def test_a_presets_name_and_a_copy_of_its_file_give_the_same_settings(task, name, tmp_path):
    copy = shutil.copy(preset_files(task)[name], tmp_path / "mine.yaml")
    attentions = ["none", "bahdanau", "luong", "transformer"] * (task == "translation")
    for choice in [{}, *({"model.attention": attention} for attention in attentions)]:
        by_name = resolved(task, name, **choice)
        assert resolved(task, preset_files(task)[name], **choice) == by_name
        assert resolved(task, copy, **choice) == by_name.model_copy(update={"preset": "mine"})


def test_a_general_preset_names_no_corpus_and_a_recipe_does():
    for name, file in preset_files().items():
        assert (file.parent.name == "general") == ("sources:" not in file.read_text()), name


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("is_preset: true\npreset: small", "either says"),
        ("is_preset: true\nby_attention: [none]", "by_attention holds"),
        ("is_preset: true\nby_attention: {none: {model.dropout: 3}}", "mine.yaml: model.dropout cannot"),
        ("by_attention: {none: {}}", "unknown setting by_attention"),
    ],
)
def test_a_faulty_preset_is_refused(text, said, tmp_path):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(NmtError, match=said):
        resolved("translation", tmp_path / "mine.yaml")


def test_the_rules_are_those_that_the_manual_states():
    fixed = [key.removeprefix("training.") for key in keys_with(fixed=True) if key.startswith("training.")]
    assert set(fixed) == {"init", "seed", "optimizer", "batch_tokens", "average", "tokenize", "truncation"}
    editable = [key.removeprefix("model.") for key in keys_with(defines_weights=False) if key.startswith("model.")]
    assert set(editable) == {"dropout", "window", "memory_span", "cache_size"}
    assert all(description(key).endswith((".", "`")) for key in RULES)


WITH_NEW_SETTING = """
from pathlib import Path
from nmt.runs.folder import Run
from nmt.runs.requests import read_request
from nmt.settings.keys import description, shaping_settings
from nmt.settings.resolve import resolve
from nmt.support.errors import NmtError
from nmt.training.continuation import check_resumable

run = Run(Path("run"))
stored = read_request("translation", run.config_file, [])
changed = resolve(stored.with_choices({"data.fold": "yes"}), {})
print(stored.is_complete, shaping_settings(changed.data)["fold"], description("data.fold"))
for attempt in (
    lambda: check_resumable(run, changed),
    lambda: resolve(read_request("language", "characters", [{"data.fold": "yes"}]), {}),
):
    try:
        attempt()
    except NmtError as error:
        print(error)
"""


def test_a_setting_added_to_the_schema_alone_is_known_to_resuming_the_cache_and_stored_configs(tmp_path):
    for folder in ("nmt", "configs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copytree(ROOT / "tests/compatibility/fixtures/format-1", tmp_path / "run")
    schema, last = tmp_path / "nmt/settings/schema.py", "    clean: bool"
    schema.write_text(schema.read_text().replace(last, f'    fold: bool = False\n    """Folds."""\n{last}'))
    done = subprocess.run([sys.executable, "-c", WITH_NEW_SETTING], cwd=tmp_path, capture_output=True, text=True)
    known, resuming, language = done.stdout.splitlines()
    assert known == "True True Folds." and "data.fold was False, not True" in resuming
    assert "data.fold is a translator's setting" in language

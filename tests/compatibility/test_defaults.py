"""Presets may improve, because nothing that is stored depends on them."""

import json
from pathlib import Path

import pytest

from nmt.settings.layers import as_layer, build_config, read_layer
from nmt.settings.presets import load_preset
from nmt.settings.schema import Config
from nmt.training.plan import make_plan

FIXTURES = Path(__file__).parent / "fixtures"
RELEASED = json.loads((FIXTURES / "format-1.defaults.json").read_text())


def test_a_key_that_a_file_lacks_means_what_the_release_did():
    assert as_layer(Config()).items() >= RELEASED["defaults"].items()


def test_a_stored_config_takes_nothing_from_its_preset_even_if_that_is_gone(monkeypatch):
    monkeypatch.setattr("nmt.runs.requests.preset_files", lambda task: {})
    stored = FIXTURES / "format-1/config.yaml"
    assert make_plan(stored, [], None, False).config == build_config(read_layer(stored))


@pytest.mark.parametrize("preset", RELEASED["naming"])
def test_a_preset_keeps_what_names_its_folder(preset):
    """Or `--resume` without `--out` would begin a new run beside the stopped one."""
    layer = as_layer(build_config(load_preset(preset).settings))
    assert layer.items() >= RELEASED["naming"][preset].items()

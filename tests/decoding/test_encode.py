"""`Translator.encode` gives what the equations do, and refuses a model that has no one final state."""

import numpy as np
import pytest
from models import CPU, label, random_model
from oracle import EOS, Oracle
from stored import FIXTURES

from nmt import NmtError, Translator
from nmt.backends import Backend
from nmt.data.marks.vocabulary import load_vocabulary
from nmt.decoding.ensemble import Ensemble
from nmt.model.build import load_model
from nmt.runs.folder import Run
from nmt.settings.schema import SearchSettings

LINES = ["He sees us.", "", "The happy students love a tired witch, and <b>2</b> kings.", "She sleeps."]
RUN = FIXTURES / "format-1"


def translator_of(**settings):
    vocabulary = load_vocabulary(Run(RUN).vocabulary_file)
    model = random_model(len(vocabulary), **settings)
    return Translator(Ensemble([model], Backend("plain")), vocabulary, SearchSettings(), batch_size=3), model


def assert_agrees(translator, model, tolerance):
    parts = 2 if model.settings.cell == "lstm" else 1
    for line, encoding in zip(LINES, translator.encode(LINES), strict=True):
        ids = translator.vocabulary.read(line).ids
        states, finals = Oracle(model).encode([*ids, EOS])
        vector = np.concatenate([end[part] for layer in finals for part in range(parts) for end in layer])
        np.testing.assert_allclose(encoding.vector, vector, atol=tolerance)
        assert len(encoding.tokens) == len(encoding.states) == len(ids) + 1 and encoding.tokens[-1] == "</s>"
        if model.settings.has_attention:  # Otherwise the oracle has no use for the top layer's states.
            np.testing.assert_allclose(encoding.states, states, atol=tolerance)
        else:
            half = encoding.states.shape[1] // 2
            ends = np.concatenate([encoding.states[-1, :half], encoding.states[0, half:]])
            np.testing.assert_allclose(ends, vector[: 2 * half], atol=tolerance)


@pytest.mark.parametrize(
    "settings",
    [
        {"attention": "none"},
        {"attention": "bahdanau", "layers": 2, "residual": True, "layer_norm": True},
        {"attention": "luong-global", "cell": "gru", "bidirectional": False, "reverse_source": True},
    ],
    ids=label,
)
def test_the_states_are_those_of_the_equations(settings):
    assert_agrees(*translator_of(**settings), 1e-10)


@pytest.mark.parametrize("run", [RUN, FIXTURES / "stopped-marks/run"], ids=["plain", "marks"])
def test_a_loaded_run_encodes_on_the_fast_path(run):
    translator = Translator.load(run, threads=1)
    assert_agrees(translator, load_model(Run(run), CPU)[0], 1e-4)
    assert translator.encode([]) == [] and translator.encode(LINES)[0].vector.dtype == np.float32


def test_what_has_no_one_final_state_is_refused():
    for translator, reason in [
        (translator_of(attention="transformer", heads=2, attention_size=8)[0], "no recurrent encoder"),
        (Translator.load([RUN, RUN], threads=1), "Load one run"),
        (Translator.load(FIXTURES / "exports-0.2.0/int8", threads=1), "is an export"),
    ]:
        with pytest.raises(NmtError, match=reason):
            translator.encode(LINES)

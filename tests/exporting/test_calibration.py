"""Which layers of an int8 export get a fixed scale, and whether it covers what they read."""

import pytest
import torch
from models import KINDS, WITH_HEADS, WITH_MEMORY, WITH_TRACES, label, random_model, random_pairs

from nmt.exporting.calibration import input_ranges
from nmt.model.ops import Ops
from nmt.model.packing import Batch

SIZES = {"embedding_size": 64, "hidden_size": 64, "vocabulary": 300, "dtype": torch.float32}


def fixed_layers(model):
    ranges = input_ranges(model)
    return {name for name, layer in model.named_modules() if layer in ranges}


def range_used(model, pairs):
    """Returns the largest input of each layer with a fixed scale, as a fraction of its range."""
    ranges, used = input_ranges(model), {}

    class Checking(Ops):
        def linear(self, inputs, layer):
            if layer in ranges:
                used[layer] = max(used.get(layer, 0), inputs.abs().max().item() / ranges[layer])
            return super().linear(inputs, layer)

    model(Checking(), Batch.of(pairs, torch.device("cpu")))
    return used


@pytest.mark.parametrize("kind", [*KINDS[:2], WITH_TRACES[0] | {"layers": 2, "cell": "gru"}], ids=label)
@torch.no_grad()
def test_a_range_holds_for_much_longer_sentences_than_it_was_measured_on(kind):
    model = random_model(layer_norm=True, **SIZES, **kind)
    used = range_used(model, random_pairs([(200, 200), (1, 200), (200, 1)], 300))
    assert model.output in used
    assert 0.5 < min(used.values()) <= max(used.values()) < 1.2


@torch.no_grad()
def test_a_state_that_builds_up_over_a_long_sentence_is_not_clipped():
    kind = {"attention": "luong-global", "cell": "linear", "layers": 2, "residual": True, "memory_span": 200}
    model = random_model(layer_norm=True, **SIZES, **kind)
    assert max(range_used(model, [([7] * 100, [9] * 100)]).values()) <= 1


@pytest.mark.parametrize("kind", [{"layer_norm": False}, {"cell": "memory"}, WITH_HEADS[0], WITH_MEMORY[0]], ids=label)
@torch.no_grad()
def test_a_model_whose_values_may_grow_has_fixed_scales_only_after_a_tanh(kind):
    model = random_model(**SIZES, **{"layer_norm": True} | kind)
    assert set(input_ranges(model).values()) <= {1.0}


@torch.no_grad()
def test_a_layer_with_rare_large_inputs_keeps_a_scale_for_each_row():
    model = random_model(layer_norm=True, attention="bahdanau", **SIZES)
    assert {"output", "decoder.readout"} <= fixed_layers(model)
    model.norm.weight[0] = 50
    assert fixed_layers(model) & {"output", "decoder.readout"} == {"decoder.readout"}

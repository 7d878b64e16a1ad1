"""The traces of `nmt.model.structural`. Here they lie as (B, K, S, 3), to be padded like any tensor of positions."""

from nmt.exporting.graph import FLOAT, Value
from nmt.exporting.layers import Layers

GAIN_SCALE = 4.0


def first_traces(layers: Layers, states: Value) -> Value:
    """(B, S, M) -> (B, 1, S, 3)"""
    is_first = states.positions(1).op("Less", 0.5).op("Cast", to=FLOAT)
    return is_first.unsqueeze(1) * [0.0, 1.0, 0.0] + layers.zeros(states, 1, 1, 1)


def bias(layers: Layers, queries: Value, traces: Value) -> Value:
    """What the traces add to the scores (B, K, S)."""
    gains = layers.linear(queries, "decoder.attention.score.gains") * GAIN_SCALE
    stay, move_on, covered = (traces * gains.unsqueeze(2)).chunk(3)
    return (stay + move_on + covered).op("Squeeze", [3])


def next_traces(layers: Layers, traces: Value, weights: Value) -> Value:
    """After a step's weights (B, K, S)."""
    weights = weights.unsqueeze(3)
    moved_on = weights.op("Pad", [1, 0], 0.0, [2]).op("Slice", [0], [-1], [2])
    return layers.join([weights, moved_on, traces.chunk(3)[2] + weights])

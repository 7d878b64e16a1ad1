"""The graphs of `nmt.model.transformer`. Tests hold them equal to it."""

import numpy as np

from nmt.exporting.graph import Value
from nmt.exporting.layers import Layers, by_head, joined_heads

LONGEST_WAVE = 10_000


def encoder(layers: Layers) -> dict[str, Value]:
    settings, tokens = layers.settings, layers.tokens("B", "S")
    positions = tokens.positions(1).unsqueeze(1)
    stream = _placed(layers, layers.embed(tokens, "source_embedding"), positions)
    for layer in range(settings.layers):
        name = f"encoder.{layer}.attention"
        queries, keys, values = (by_head(part, settings.heads) for part in _read(layers, stream, name).chunk(3))
        scores = _turned(layers, queries, positions) @ _turned(layers, keys, positions).permute(0, 1, 3, 2)
        stream += layers.linear(joined_heads(_weights(layers, scores) @ values), f"{name}.output")
        stream = _feed_forward(layers, stream, f"encoder.{layer}.feed_forward")
    states, outputs = layers.norm(stream, "encoder_norm"), {}
    for layer in range(settings.layers):
        parts = layers.linear(states, f"decoder.{layer}.cross_attention.source").chunk(2)
        for kind, part in zip(("keys", "values"), parts, strict=True):
            outputs[f"position.{kind}.{layer}"] = by_head(part, settings.heads)
            outputs[f"state.{kind}.{layer}"] = layers.zeros(tokens, 1, settings.heads, 0, _head_size(layers))
    return outputs


def decoder(layers: Layers) -> dict[str, Value]:
    settings, time, padding = layers.settings, layers.input("time", ()), layers.input("padding", ("B", 1, 1, "S"))
    heads, size = settings.heads, _head_size(layers)
    stream = _placed(layers, layers.embed(layers.tokens("B", "K"), "target_embedding"), time)
    outputs, looks = {}, []
    for layer in range(settings.layers):
        name = f"decoder.{layer}.attention"
        query, key, value = (part.reshape(0, 0, heads, 1, size) for part in _read(layers, stream, name).chunk(3))
        for kind, part in (("keys", _turned(layers, key, time)), ("values", value)):
            cache = layers.input(f"state.{kind}.{layer}", ("B", "K", heads, "T", size))
            outputs[f"next.{kind}.{layer}"] = layers.join([cache, part], axis=3)
        scores = _turned(layers, query, time) @ outputs[f"next.keys.{layer}"].permute(0, 1, 2, 4, 3)
        mixed = _weights(layers, scores) @ outputs[f"next.values.{layer}"]
        stream += layers.linear(mixed.reshape(0, 0, -1), f"{name}.output")

        name = f"decoder.{layer}.cross_attention"
        keys, values = (
            layers.input(f"position.{kind}.{layer}", ("B", heads, "S", size)) for kind in ("keys", "values")
        )
        weights = _weights(layers, by_head(_read(layers, stream, name), heads) @ keys.permute(0, 1, 3, 2) + padding)
        stream += layers.linear(joined_heads(weights @ values), f"{name}.output")
        stream = _feed_forward(layers, stream, f"decoder.{layer}.feed_forward")
        looks.append(weights)
    attention = layers.join(looks[len(looks) // 2 :], axis=1).reduce("Mean", 1, keep=False)
    return {"features": layers.norm(stream, "decoder_norm"), "attention": attention} | outputs


def _head_size(layers: Layers) -> int:
    return layers.settings.heads_size // layers.settings.heads


def _angles(positions: Value, width: int) -> Value:
    return positions * LONGEST_WAVE ** -(np.arange(0, width, 2) / width)


def _placed(layers: Layers, embedded: Value, positions: Value) -> Value:
    if layers.settings.positions == "rotary":
        return embedded
    waves = _angles(positions, layers.settings.embedding_size)
    return embedded + layers.join([waves.op("Sin"), waves.op("Cos")])


def _turned(layers: Layers, vectors: Value, positions: Value) -> Value:
    if layers.settings.positions != "rotary":
        return vectors
    turns, (x, y) = _angles(positions, _head_size(layers)), vectors.chunk(2)
    cos, sin = turns.op("Cos"), turns.op("Sin")
    return layers.join([x * cos - y * sin, x * sin + y * cos])


def _weights(layers: Layers, scores: Value) -> Value:
    return (scores * _head_size(layers) ** -0.5).softmax()


def _read(layers: Layers, stream: Value, name: str) -> Value:
    return layers.linear(layers.norm(stream, f"{name}.norm"), f"{name}.input")


def _feed_forward(layers: Layers, stream: Value, name: str) -> Value:
    return stream + layers.linear(_read(layers, stream, name).op("Relu"), f"{name}.output")

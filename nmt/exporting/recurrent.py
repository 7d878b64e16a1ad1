"""The graphs of `nmt.model.seq2seq`. Tests hold them equal to it."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from nmt.exporting import memory, structural
from nmt.exporting.graph import INTEGER, Value
from nmt.exporting.layers import Layers, by_head, joined_heads

Outputs = dict[str, Value]
BRIDGED_PARTS = {"lstm": 2}  # Of a cell's state; others have one.


def state_shapes(layers: Layers, name: str, size: int) -> list[tuple[int, ...]]:
    if layers.settings.cell != "memory":
        return [(size,)] * BRIDGED_PARTS.get(layers.settings.cell, 1)
    heads = len(layers.weights[f"{name}.rates.bias"]) // 3
    return [(size,), (4 * size,), *[(heads, size // heads, size // heads)] * 2]


def cell_step(layers: Layers, name: str, state: list[Value], from_input: Value) -> list[Value]:
    cell = layers.settings.cell
    if cell == "memory":
        return memory.cell_step(layers, name, from_input, state)
    if cell == "linear":
        candidate, keep = from_input.chunk(2)
        return [candidate + keep.sigmoid() * (state[0] - candidate)]
    from_state = layers.linear(state[0], f"{name}.state", bounded=True)
    if cell == "elman":
        return [(from_input + from_state).tanh()]
    if cell == "gru":
        (reset, keep, candidate), theirs = from_input.chunk(3), from_state.chunk(3)
        candidate = (candidate + (reset + theirs[0]).sigmoid() * theirs[2]).tanh()
        return [candidate + (keep + theirs[1]).sigmoid() * (state[0] - candidate)]
    write, keep, candidate, show = (from_input + from_state).chunk(4)
    kept = keep.sigmoid() * state[1] + write.sigmoid() * candidate.tanh()
    return [show.sigmoid() * kept.tanh(), kept]


def encoder(layers: Layers) -> Outputs:
    settings, finals = layers.settings, []
    directions = 2 if settings.bidirectional else 1
    inputs = stream = layers.embed(layers.tokens("B", "S"), "source_embedding")
    for layer in range(settings.layers):
        passes = [
            _read(layers, layer * directions + side, inputs, side != settings.reverse_source)
            for side in range(directions)
        ]
        outputs = layers.join([states for states, _ in passes])
        finals.append([final for _, final in passes])
        stream = stream + outputs if settings.adds_input(layer) else outputs
        inputs = layers.norm(stream, f"encoder.norms.{layer}")
    first = {f"state.{number}": part for number, part in enumerate(_first_state(layers, finals))}
    return first | _remember(layers, inputs, layers.join([final[0] for final in finals[-1]]))


def _read(layers: Layers, number: int, inputs: Value, backward: bool) -> tuple[Value, list[Value]]:
    name, size = f"encoder.cells.{number}", layers.settings.memory_size // (1 + layers.settings.bidirectional)
    state = [layers.zeros(inputs, 1, *shape) for shape in state_shapes(layers, name, size)]
    step = partial(cell_step, layers, name)
    return layers.scan(lambda now, items: step(now, *items), state, [layers.linear(inputs, f"{name}.input")], backward)


def _first_state(layers: Layers, finals: list[list[list[Value]]]) -> Iterator[Value]:
    settings = layers.settings
    parts = BRIDGED_PARTS.get(settings.cell, 1)
    for layer, directions in enumerate(finals):
        for part in range(parts):
            final = layers.join([state[part] for state in directions[settings.start_from == "backward" :]])
            yield (bridged := layers.linear(final, f"decoder.bridges.{layer * parts + part}").tanh())
        if settings.cell == "memory":
            yield layers.join([bridged] * 4)
            shapes = state_shapes(layers, f"decoder.cells.{layer}", settings.hidden_size)
            yield from (layers.zeros(bridged, 1, *shape) for shape in shapes[2:])
    if _is_luong(layers) and settings.input_feeding:
        yield layers.zeros(bridged, 1, settings.embedding_size)


def _is_luong(layers: Layers) -> bool:
    return layers.has("decoder.combine")


def _remember(layers: Layers, states: Value, summary: Value) -> Outputs:
    settings, name = layers.settings, "decoder.attention.score"
    if settings.attention == "memory":
        return {f"sentence.{part}": value for part, value in memory.write_source(layers, states).items()}
    if settings.attention == "none":
        if not settings.feed_summary:
            return {}
        summary = layers.norm(summary, "decoder.summary_norm")
        return {"sentence.summary": summary, "sentence.share": layers.linear(summary, "decoder.cells.0.feed")}
    keys, values = (
        layers.linear(states, part) if layers.has(part) else states for part in (f"{name}.key", f"{name}.value")
    )
    if layers.has(f"{name}.positions"):
        rows = states.positions(1).op("Min", settings.max_positions - 1.0).op("Cast", to=INTEGER)
        keys = layers.op("Gather", layers.weights[f"{name}.positions.weight"], rows) + layers.zeros(states, 1, 1)
    traces = {"state.traces": structural.first_traces(layers, states)} if settings.score == "structural" else {}
    return {"position.keys": keys, "position.values": values} | traces


def decoder(layers: Layers) -> Outputs:
    settings = layers.settings
    embedded, from_input = _read_words(layers)
    shapes = state_shapes(layers, "decoder.cells.0", settings.hidden_size) * settings.layers
    is_fed = _is_luong(layers) and settings.input_feeding
    all_shapes = shapes + [(settings.embedding_size,)] * is_fed
    state = [layers.input(f"state.{number}", ("B", "K", *shape)) for number, shape in enumerate(all_shapes)]
    size = len(shapes) // settings.layers
    stack = [state[start : start + size] for start in range(0, len(shapes), size)]
    shown: Outputs = {}
    if _is_luong(layers):
        if is_fed:
            from_input += layers.linear(state[-1], "decoder.cells.0.feed", bounded=True)
        state, top = _advance(layers, stack, from_input)
        context = (
            memory.read_source(layers, top) if settings.attention == "memory" else _attend(layers, top, None, shown)
        )
        features = layers.linear(layers.join([context, top]), "decoder.combine").tanh()
        state += [features] * is_fed
    else:
        contexts = []
        if settings.attention == "bahdanau":
            hint = layers.linear(embedded, "decoder.word_query") if settings.query_sees_word else None
            contexts = [_attend(layers, stack[-1][0], hint, shown)]
            from_input += layers.linear(contexts[0], "decoder.cells.0.feed")
        elif settings.feed_summary:
            from_input += layers.input("sentence.share", ("B", 1, None))
            for_each_row = embedded.reduce("Max") * 0.0
            contexts = [layers.input("sentence.summary", ("B", 1, settings.memory_size)) + for_each_row]
        state, top = _advance(layers, stack, from_input)
        features = _readout(layers, [layers.norm(top, "decoder.top_norm"), embedded, *contexts])
    following = {f"next.{number}": part for number, part in enumerate(state)}
    return {"features": layers.norm(features, "norm")} | following | shown


def _read_words(layers: Layers) -> tuple[Value, Value]:
    """Each row's last subword, embedded, and its share of the gates. Most rows share theirs with another."""
    tokens = layers.tokens("B", "K")
    different, _, places = layers.node("Unique", [tokens], 3)
    embedded, places = layers.embed(different, "target_embedding"), places.op("Reshape", tokens.op("Shape"))
    return embedded.op("Gather", places), layers.linear(embedded, "decoder.cells.0.input").op("Gather", places)


def _advance(layers: Layers, stack: list[list[Value]], from_input: Value) -> tuple[list[Value], Value]:
    state = cell_step(layers, "decoder.cells.0", stack[0], from_input)
    top = state[0]
    for layer, before in enumerate(stack[1:], 1):
        name = f"decoder.cells.{layer}"
        from_input = layers.linear(layers.norm(top, f"decoder.norms.{layer - 1}"), f"{name}.input")
        following = cell_step(layers, name, before, from_input)
        state += following
        top = top + following[0] if layers.settings.residual else following[0]
    return state, top


def _readout(layers: Layers, parts: list[Value]) -> Value:
    features = layers.linear(layers.join(parts), "decoder.readout")
    if layers.settings.readout == "maxout":
        return features.reshape(0, 0, -1, 2).reduce("Max", keep=False)
    return features.tanh() if layers.settings.readout == "tanh" else features


def _attend(layers: Layers, states: Value, hint: Value | None, shown: Outputs) -> Value:
    """The context (B, K, M). Puts the step's other outputs into `shown`. Scores are (B, heads, K, S)."""
    settings, name = layers.settings, "decoder.attention.score"
    keys, values = (layers.input(f"position.{part}", ("B", "S", None)) for part in ("keys", "values"))
    heads = settings.heads if settings.score == "multi-head" else 1
    if layers.has(f"{name}.query"):
        queries = layers.linear(states, f"{name}.query")
        queries = queries if hint is None else queries + hint
        vector = layers.weights[f"{name}.vector"]
        by_heads = vector[:, None] * np.eye(heads).repeat(len(vector) // heads, axis=0)
        scores = ((queries.unsqueeze(2) + keys.unsqueeze(1)).tanh() @ by_heads).permute(0, 3, 1, 2)
    else:
        scores = (states @ keys.permute(0, 2, 1)).unsqueeze(1)
    traces = layers.input("state.traces", ("B", "K", "S", None)) if settings.score == "structural" else None
    if traces:
        scores += structural.bias(layers, states, traces).unsqueeze(1)
    scores += layers.input("padding", ("B", 1, 1, "S"))
    weights = _within_window(layers, scores, states, shown) if settings.kind.window else scores.softmax()
    shown["attention"] = weights.reduce("Mean", 1, keep=False)
    if traces:
        shown["next.traces"] = structural.next_traces(layers, traces, shown["attention"])
    return joined_heads(weights @ by_head(values, heads)) if heads > 1 else shown["attention"] @ values


def _within_window(layers: Layers, scores: Value, states: Value, shown: Outputs) -> Value:
    name, radius = "decoder.attention.window", float(layers.settings.window)
    lengths = layers.input("lengths", ("B", 1, 1))
    if layers.has(f"{name}.hidden"):
        logits = (layers.linear(states, f"{name}.hidden").tanh() * layers.weights[f"{name}.vector"]).total()
        centre = lengths * logits.sigmoid()
    else:
        centre = (lengths - 1.0).op("Min", layers.input("time", ()))
    shown["centre"], centre, positions = centre, centre.unsqueeze(1), scores.positions(3)
    is_outside = (positions - centre.op("Floor")).op("Abs").op("Greater", radius)
    weights = is_outside.op("Where", -np.inf, scores).softmax()
    if not layers.has(f"{name}.hidden"):
        return weights
    return weights * ((positions - centre) * (positions - centre) * (-2 / radius**2)).op("Exp")

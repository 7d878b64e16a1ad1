"""How far back a trained language model looks, and what its gates do meanwhile."""

import codecs
from collections.abc import Iterable, Sequence
from itertools import chain, islice

import torch
from torch import Tensor

from nmt.lm.predictor import Predictor
from nmt.lm.vocabulary import LINE_END
from nmt.model.cells import GRU, LSTM, Cell, Linear
from nmt.model.memory_cell import MemoryCell
from nmt.model.ops import CellState, Ops
from nmt.probes.sweep import Measurement, Row
from nmt.support.console import progress
from nmt.support.errors import NmtError

SPACING = 20  # Tokens between the predictions that are looked at, where the text is long enough.
TOKENS_AT_ONCE = 4096
PASSAGE, LEAD_IN = 70, 200  # The tokens whose gates are shown, and those read before them.
SHOWN_UNITS = 16
NEGLIGIBLE = 0.01  # Nats: 1% of the perplexity.


def measure_context(
    predictor: Predictor, name: str, lines: Iterable[str], lengths: Sequence[int], predictions: int
) -> Measurement:
    """Measures the loss of the same tokens, given each length of context and given all the text before them."""
    ids = chain.from_iterable(map(predictor.vocabulary.ids, lines))
    tokens = torch.tensor([LINE_END, *islice(ids, lengths[-1] + SPACING * predictions)], device=predictor.model.device)
    if len(tokens) < lengths[-1] + 2:
        count = f"{len(tokens) - 1:,} tokens, too few for a context of {lengths[-1]:,}"
        raise NmtError(f"the text has {count}. Give shorter --lengths, or a longer --text.")
    places = torch.linspace(lengths[-1], len(tokens) - 1, predictions).long().unique().to(tokens.device)
    whole = torch.cat(list(predictor.stream_losses(tokens[1:].tolist())))[places - 1]
    contexts = []
    with progress("context", sum(lengths)) as show:
        for length in lengths:
            excess = losses_given(predictor, tokens, places, length) - whole
            mean, error = excess.mean().item(), excess.std().item() / len(places) ** 0.5
            contexts.append({"length": length, "loss": whole.mean().item() + mean, "excess": mean, "error": error})
            show(sum(row["length"] for row in contexts))
    too_short = max((row["length"] for row in contexts if row["excess"] > NEGLIGIBLE), default=0)
    result: Row = {"name": name, "loss": whole.mean().item(), "contexts": contexts}
    result |= {"reach": next((length for length in lengths if length > too_short), None)}
    settings = {"lengths": list(lengths), "predictions": len(places)}
    return Measurement("context", settings, [result | gates_over(predictor, tokens[: LEAD_IN + PASSAGE])])


@torch.no_grad()
def losses_given(predictor: Predictor, tokens: Tensor, places: Tensor, length: int) -> Tensor:
    """Returns the loss of the token at each of `places` (P,), after only the `length` tokens before it."""
    model, losses = predictor.model, []
    for group in places.split(max(1, TOKENS_AT_ONCE // min(length, 64))):
        window = tokens[group + torch.arange(-length, 1, device=tokens.device)[:, None]]  # (length + 1, streams)
        states = model.start_states(len(group))
        for piece in window[:-2].split(64) if length > 1 else []:
            _, states = model.read(predictor.ops, piece, states)
        losses.append(predictor.losses(window[-2:], states)[0][0])
    return torch.cat(losses)


@torch.no_grad()
def gates_over(predictor: Predictor, tokens: Tensor) -> Row:
    """Returns each layer's gates and output over the end of `tokens` (T,), in the units that vary most."""
    model, ops, inputs = predictor.model, Ops(), list[Tensor]()
    model.read(ops, tokens[:, None], model.start_states(1), inputs)
    panels = []
    for layer, (cell, rows, state) in enumerate(zip(model.stack, inputs, model.start_states(1), strict=True), 1):
        steps = []
        for projection in ops.linear(rows, cell.input).split(1):
            gates, state = gate_values(ops, cell, projection, state), cell.step(ops, projection, state)
            steps.append(gates | {"output": state[0]})
        for gate in steps[0]:
            values = torch.cat([step[gate] for step in steps[-PASSAGE:]]).T
            units = values.var(1).argsort(descending=True)[:SHOWN_UNITS]
            panels.append({"layer": layer, "gate": gate, "units": units.tolist(), "values": values[units].tolist()})
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    passage = [decoder.decode(predictor.vocabulary.spelled([token])) for token in tokens.tolist()]
    return {"passage": passage[-PASSAGE:], "gates": panels}


def gate_values(ops: Ops, cell: Cell, projection: Tensor, state: CellState) -> dict[str, Tensor]:
    """Returns each gate's values (R, units) in the step with this input projection. A plug-in's cell gives none."""
    if type(cell) is LSTM:
        write, keep, _, show = (projection + ops.linear(state[0], cell.state)).sigmoid().chunk(4, -1)
        return {"write": write, "keep": keep, "show": show}
    if type(cell) is GRU:
        reset, keep, _ = (projection + ops.linear(state[0], cell.state)).sigmoid().chunk(3, -1)
        return {"reset": reset, "keep": keep}
    if type(cell) is Linear:
        return {"keep": cell.coefficients(projection)[0]}
    if type(cell) is MemoryCell:
        gates = cell.project(ops, projection[:, None], state[1][:, None], projection.new_ones(1, 1, 1))[0]
        by_head = {"write": gates.theta, "momentum": gates.log_eta.exp(), "keep": gates.log_keep.exp()}
        return {name: values[..., 0] for name, values in by_head.items()}
    return {}

"""Traces a function of tensors into an ONNX graph. Nothing here knows the model."""

import logging
import math
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from io import StringIO
from typing import Any, NamedTuple

import onnx_ir as ir
import torch
from onnx_ir.passes import common as passes
from torch import Tensor, nn

OPSET, IR_VERSION = 18, 9
MARKER_DOMAIN = "nmt"
SCAN_BEGIN, SCAN_END = f"{MARKER_DOMAIN}::ScanBegin", f"{MARKER_DOMAIN}::ScanEnd"
ROUNDED_BY_PLACE = {"Cos", "Exp", "Log", "ReduceL2", "ReduceMean", "ReduceSum", "Sin", "Sqrt"}

Named = dict[str, Tensor]


class Input(NamedTuple):
    example: Tensor
    axes: Mapping[int, str]  # The name of each axis whose size varies.


class _Traced(nn.Module):
    """Wraps a function. The weights that it uses become constants of the graph."""

    def __init__(self, function: Callable[[Named], Named]) -> None:
        super().__init__()
        self.function = function

    def forward(self, inputs: Named) -> tuple[Tensor, ...]:
        return tuple(self.function(inputs).values())


def trace(function: Callable[[Named], Named], inputs: Mapping[str, Input]) -> ir.Model:
    """Returns the graph of a function. It raises an error if the function holds only for some sizes of its inputs."""
    output_names: list[str] = []

    def record_names(tensors: Named) -> Named:
        outputs = function(tensors)
        output_names[:] = outputs
        return outputs

    dims = {name: torch.export.Dim(name) for _, axes in inputs.values() for name in axes.values()}
    shapes = {name: {axis: dims[dim] for axis, dim in axes.items()} for name, (_, axes) in inputs.items()}
    examples = {name: example.clone() for name, (example, _) in inputs.items()}
    with _quiet(), torch.no_grad():
        program = torch.export.export(
            _Traced(record_names).eval(),
            (examples,),
            dynamic_shapes=(shapes,),
            prefer_deferred_runtime_asserts_over_guards=True,  # Else it refuses reshapes that it cannot prove valid.
        )
        exported = torch.onnx.export(
            program, input_names=list(inputs), output_names=output_names, opset_version=OPSET, verbose=False
        )
    assert exported
    model = exported.model
    _multiply_by_columns(model.graph)
    _make_rows_independent(model.graph)
    _build_scans(model.graph)
    return model


@contextmanager
def _quiet() -> Iterator[None]:
    """Hides the exporter's remarks on torch's own internals, which a user cannot act on."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(StringIO()), redirect_stderr(StringIO()):
            yield
    finally:
        logging.disable(before)


def _multiply_by_columns(graph: ir.Graph) -> None:
    """Turns the vector of each `x @ vector` into a column. ONNX Runtime prepares only matrices ahead of time."""
    for node in [node for node in graph if node.op_type == "MatMul"]:
        rows, vector = node.inputs
        if vector is None or vector.shape is None or len(vector.shape) != 1:
            continue
        last_axis = ir.node("Constant", [], {"value_ints": [-1]})
        column = ir.node("Unsqueeze", [vector, *last_axis.outputs])
        product = ir.node("MatMul", [rows, *column.outputs])
        _replace(graph, node, [last_axis, column, product, ir.node("Squeeze", [*product.outputs, *last_axis.outputs])])


def _replace(graph: ir.Graph, node: ir.Node, replacement: list[ir.Node]) -> None:
    """Puts several nodes in the place of one. The last of them gives its outputs."""
    ir.convenience.replace_nodes_and_values(graph, node, [node], replacement, node.outputs, replacement[-1].outputs)


def _make_rows_independent(graph: ir.Graph) -> None:
    """Computes in float64 where ONNX Runtime's float32 rounding depends on a row's place in the batch."""
    for node in [node for node in graph if node.op_type in ROUNDED_BY_PLACE]:
        operand, *others = node.inputs
        if operand is None or operand.dtype != ir.DataType.FLOAT:
            continue
        widened = ir.node("Cast", [operand], {"to": ir.DataType.DOUBLE})
        if node.op_type == "Cos":
            exact = _cosine(*widened.outputs)
        else:
            exact = [ir.node(node.op_type, [*widened.outputs, *others], node.attributes)]
        _replace(graph, node, [widened, *exact, ir.node("Cast", exact[-1].outputs, {"to": ir.DataType.FLOAT})])


def _cosine(angles: ir.Value) -> list[ir.Node]:
    """Returns nodes that compute a cosine as a shifted sine, since ONNX Runtime 1.20 has no `Cos` in float64."""
    right_angle = ir.node("Constant", [], {"value": ir.tensor(math.pi / 2, ir.DataType.DOUBLE)})
    shifted = ir.node("Add", [angles, *right_angle.outputs])
    return [right_angle, shifted, ir.node("Sin", shifted.outputs)]


def _build_scans(graph: ir.Graph) -> None:
    """Replaces each pair of markers, and the nodes between them, with a `Scan`."""
    for end in [node for node in graph if f"{node.domain}::{node.op_type}" == SCAN_END]:
        item, *next_state = filter(None, end.inputs)
        begin = item.producer()
        assert begin
        is_sequence_read = bool(end.outputs[-1].uses())
        results = next_state + next_state[:1] * is_sequence_read
        body = _extract_body(graph, begin, end, results)
        attributes: dict[str, Any] = {"body": body, "num_scan_inputs": len(begin.inputs) - len(next_state)}
        loop = ir.node("Scan", begin.inputs, attributes, num_outputs=len(results))
        ir.convenience.replace_nodes_and_values(graph, end, [end], [loop], end.outputs[: len(results)], loop.outputs)
        graph.remove(begin, safe=True)
    graph.opset_imports.pop(MARKER_DOMAIN, None)


def _extract_body(graph: ir.Graph, begin: ir.Node, end: ir.Node, results: list[ir.Value]) -> ir.Graph:
    """Moves all that depends on the first marker into a graph of its own, which reads the rest from the outer one."""
    copies = [ir.node("Identity", [value]) for value in results]  # Each output needs a value of its own.
    outputs = [node.outputs[0] for node in copies]
    for number, (output, result) in enumerate(zip(outputs, results, strict=True)):
        output.name, output.type = f"{end.name}.{number}", result.type
    inside, nodes = set(begin.outputs), []
    for node in graph:
        if node is not end and not inside.isdisjoint(node.inputs):
            inside.update(node.outputs)
            nodes.append(node)
    graph.remove(nodes)
    inputs = [ir.Value(name=f"{value.name}.step", type=value.type, shape=value.shape) for value in begin.outputs]
    ir.convenience.replace_all_uses_with(begin.outputs, inputs)
    return ir.Graph(inputs, outputs, nodes=[*nodes, *copies], name="step")


def keep_outputs(model: ir.Model, names: Collection[str]) -> set[str]:
    """Removes the other outputs and all that only they needed. Returns the names of the inputs that are left."""
    graph = model.graph
    for value in [value for value in graph.outputs if value.name not in names]:
        graph.outputs.remove(value)
    passes.RemoveUnusedNodesPass()(model)
    for value in [value for value in graph.inputs if not value.uses() and not value.is_graph_output()]:
        graph.inputs.remove(value)
    return {str(value.name) for value in graph.inputs}


def serialize(model: ir.Model, version: int) -> bytes:
    """Returns the graph's file, without the exporter's notes, which quote source code and local paths."""
    passes.IdentityEliminationPass()(model)
    passes.DeduplicateHashedInitializersPass()(model)  # Tied embeddings are stored once.
    passes.ClearMetadataAndDocStringPass()(model)
    passes.NameFixPass()(model)
    model.ir_version, model.model_version = IR_VERSION, version
    return ir.to_proto(model).SerializeToString()

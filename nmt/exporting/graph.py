"""ONNX graphs, written as expressions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

OPSET, IR_VERSION = 18, 9
RUNTIME_DOMAIN = "com.microsoft"  # Of the operators that only ONNX Runtime has.
FLOAT, INTEGER, INT8 = TensorProto.FLOAT, TensorProto.INT64, TensorProto.INT8


class Value:
    """A tensor in a graph. An operation on it goes into the innermost graph that is being built."""

    def __init__(self, graph: "Graph", name: str) -> None:
        self.graph, self.name = graph, name

    def op(self, kind: str, *others: Any, **attributes: Any) -> "Value":
        return self.graph.op(kind, self, *others, **attributes)

    def __add__(self, other: Any) -> "Value":
        return self.op("Add", other)

    def __sub__(self, other: Any) -> "Value":
        return self.op("Sub", other)

    def __rsub__(self, other: Any) -> "Value":
        return self.graph.op("Sub", other, self)

    def __mul__(self, other: Any) -> "Value":
        return self.op("Mul", other)

    def __truediv__(self, other: Any) -> "Value":
        return self.op("Div", other)

    def __matmul__(self, other: Any) -> "Value":
        return self.op("MatMul", other)

    def tanh(self) -> "Value":
        return self.op("Tanh")

    def sigmoid(self) -> "Value":
        return self.op("Sigmoid")

    def softmax(self) -> "Value":
        return self.op("Softmax", axis=-1)

    def reduce(self, kind: str, axis: int = -1, keep: bool = True) -> "Value":
        return self.op(f"Reduce{kind}", [axis], keepdims=int(keep))

    def total(self) -> "Value":
        """Over the last axis, term by term: ReduceSum's order, and so its rounding, depends on the batch."""
        return self.op("CumSum", -1).op("Gather", [-1], axis=-1)

    def reshape(self, *shape: int) -> "Value":
        """A 0 keeps that axis's size."""
        return self.op("Reshape", shape)

    def unsqueeze(self, *axes: int) -> "Value":
        return self.op("Unsqueeze", axes)

    def permute(self, *axes: int) -> "Value":
        return self.op("Transpose", perm=axes)

    def chunk(self, parts: int) -> list["Value"]:
        return self.graph.node("Split", [self], parts, axis=-1, num_outputs=parts)

    def positions(self, axis: int) -> "Value":
        """0, 1, ... along an axis, as floats."""
        size = self.op("Shape").op("Gather", axis)
        return self.graph.op("Range", 0, size, 1).op("Cast", to=FLOAT)


class Graph:
    def __init__(self) -> None:
        self.numbers: Iterator[int] = count()
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, shape: Sequence[int | str | None], kind: int = FLOAT) -> Value:
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return Value(self, name)

    def value(self, given: Any) -> Value:
        """Anything else becomes a constant: of float32, unless it is of integers."""
        if isinstance(given, Value):
            return given
        array = np.asarray(given)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, f"c{next(self.numbers)}"))
        return Value(self, self.constants[-1].name)

    def node(self, kind: str, inputs: Sequence[Any], outputs: int, **attributes: Any) -> list[Value]:
        read = [self.value(given).name for given in inputs]
        written = [f"v{next(self.numbers)}" for _ in range(outputs)]
        self.nodes.append(helper.make_node(kind, read, written, **attributes))
        return [Value(self, name) for name in written]

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> Value:
        return self.node(kind, inputs, 1, **attributes)[0]

    def join(self, parts: Sequence[Value], axis: int = -1) -> Value:
        return self.op("Concat", *parts, axis=axis)

    def zeros(self, like: Value, *shape: int) -> Value:
        """(B, *shape), with the B of `like`."""
        return self.op("ConstantOfShape", self.op("Concat", like.op("Shape", end=1), shape, axis=0))

    def scan(
        self,
        step: Callable[[list[Value], list[Value]], list[Value]],
        state: list[Value],
        sequences: list[Value],
        backward: bool = False,
    ) -> tuple[Value, list[Value]]:
        """Runs `step(state, items)` along axis 1 of the sequences -> the state's first part at each, and its last."""
        outer = self.nodes, self.inputs
        self.nodes, self.inputs = [], []
        given = [self.input(f"v{next(self.numbers)}", None) for _ in (*state, *sequences)]  # type: ignore[arg-type]
        following = step(given[: len(state)], given[len(state) :])
        outputs = [part.op("Identity").name for part in (*following, following[0])]
        body = helper.make_graph(self.nodes, "step", self.inputs, list(map(_unshaped, outputs)))
        self.nodes, self.inputs = outer
        *last, every = self.node(
            "Scan",
            [*state, *(sequence.permute(1, 0, 2).unsqueeze(2) for sequence in sequences)],
            len(outputs),
            body=body,
            num_scan_inputs=len(sequences),
            scan_input_directions=[int(backward)] * len(sequences),
            scan_output_directions=[int(backward)],
        )
        return every.op("Squeeze", [2]).permute(1, 0, 2), last

    def model(self, name: str, outputs: Mapping[str, Value]) -> bytes:
        """Without the constants and inputs that nothing reads."""
        self.nodes += [helper.make_node("Identity", [value.name], [own]) for own, value in outputs.items()]
        read = set(_names_read(self.nodes))
        inputs, constants = ([part for part in parts if part.name in read] for parts in (self.inputs, self.constants))
        results = list(map(helper.make_empty_tensor_value_info, outputs))
        graph = helper.make_graph(self.nodes, name, inputs, results, constants)
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION).SerializeToString()


def _unshaped(name: str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, FLOAT, None)


def _names_read(nodes: Sequence[onnx.NodeProto]) -> Iterator[str]:
    for node in nodes:
        yield from node.input
        for attribute in node.attribute:
            yield from _names_read(attribute.g.node)

"""The encoder: stacked recurrent layers over the source, in one direction or two."""

import torch
from torch import Tensor, nn

from nmt.model.cells import Cell
from nmt.model.ops import CellState, Dropout, Ops, norm_layer
from nmt.model.packing import Packed
from nmt.settings.schema import ModelSettings

Finals = list[list[CellState]]
"""The final state of each layer, in each direction."""


class Encoder(nn.Module):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.settings = settings
        cell_class, width = settings.cell_class, settings.memory_size
        directions = 2 if settings.bidirectional else 1
        input_sizes = [settings.embedding_size] + [width] * (settings.layers - 1)
        self.layers = [[cell_class(size, width // directions) for _ in range(directions)] for size in input_sizes]
        self.cells = nn.ModuleList(cell for layer in self.layers for cell in layer)
        read_layers = settings.layers - (not settings.has_attention)  # Only attention reads the top layer's states.
        self.norms = nn.ModuleList(
            norm_layer(width, settings.layer_norm and layer < read_layers) for layer in range(settings.layers)
        )
        self.dropout = Dropout(settings.dropout)

    def forward(self, ops: Ops, embedded: Tensor, source: Packed) -> tuple[Tensor, Finals]:
        """Reads embeddings (N, E), and returns the states (B, S, M) in the source's order, and the final states."""
        finals = []
        inputs = stream = self.dropout(embedded)
        for layer, (cells, norm) in enumerate(zip(self.layers, self.norms, strict=True)):
            passes = [
                self._read(ops, cell, inputs, source, self.reads_backward(direction))
                for direction, cell in enumerate(cells)
            ]
            outputs = torch.cat([states for states, _ in passes], dim=-1)
            finals.append([final for _, final in passes])
            stream = stream + outputs if self.settings.adds_input(layer) else outputs
            inputs = norm(stream)
            if layer + 1 < len(self.layers):
                inputs = self.dropout(inputs)
        return source.pad(inputs), finals

    def reads_backward(self, direction: int) -> bool:
        """Tells whether a layer's first cell (0) or its second (1) reads the source from its end."""
        return bool(direction) != self.settings.reverse_source

    def _read(self, ops: Ops, cell: Cell, inputs: Tensor, source: Packed, backward: bool) -> tuple[Tensor, CellState]:
        """Runs one cell over the source in one direction, and returns its outputs and its final state."""

        def oriented(values: Tensor) -> Tensor:
            return values.index_select(0, source.flip) if backward else values

        states, final = ops.recur(cell, oriented(inputs), None, source, cell.zero_state(source.sizes[0]))
        return oriented(states), final

"""Runs a sentence encoder: a Transformer, the pooling of its states, and any dense and normalising modules."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
import torch
import transformers
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from nmt.pretrained.encoder_layout import TOKENIZER_FILE, EncoderLayout, Module
from nmt.pretrained.loading import load_model, quietly
from nmt.support.console import progress
from nmt.support.errors import NmtError, first_line, is_out_of_memory

BATCH_TOKENS = 2048


class SentenceEncoder:
    def __init__(self, layout: EncoderLayout, device: torch.device) -> None:
        self.layout, self.device = layout, device
        folder = layout.folder / layout.transformer.path
        # BERT's own pooler is not used, and a sentence encoder may lack its weights.
        options = {} if layout.class_name == "DistilBertModel" else {"add_pooling_layer": False}
        try:
            self.tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
            self.tokenizer.no_padding()
            self.tokenizer.enable_truncation(layout.max_tokens)
            with quietly():
                model_class = getattr(transformers, layout.class_name)
                model = load_model(model_class, folder, layout.transformer.config, layout.name, **options)
            self.model = model.to(device).eval()
            self.heads = [self._head(module) for module in layout.heads]
            self._vectors([self.tokenizer.encode("a").ids])  # Modules whose sizes do not fit together fail here.
        except Exception as error:  # The libraries' errors have no common class.
            if isinstance(error, NmtError) or is_out_of_memory(error):
                raise
            raise NmtError(f"cannot load {layout.name}, whose files may be damaged: {first_line(error)}") from error

    def encode(self, lines: Sequence[str]) -> tuple[np.ndarray, list[bool]]:
        """Returns the vectors (lines, size), and whether each line was cut at the most tokens that the model reads."""
        texts = [self.layout.prompt + line.strip() for line in lines]
        encodings = [self.tokenizer.encode(text.lower() if self.layout.lowercase else text) for text in texts]
        ids = [encoding.ids for encoding in encodings]
        vectors: dict[int, np.ndarray] = {}
        with progress("Encoding sentences", len(lines)) as update:
            for batch in _batches(list(map(len, ids))):
                vectors.update(zip(batch, self._vectors([ids[index] for index in batch]), strict=True))
                update(len(vectors))
        is_cut = [bool(encoding.overflowing) for encoding in encodings]
        return np.array([vectors[index] for index in range(len(lines))]), is_cut

    @torch.inference_mode()
    def _vectors(self, ids: list[list[int]]) -> np.ndarray:
        """Encodes sentences that have the same number of tokens, and so need no padding."""
        states = self.model(input_ids=torch.tensor(ids, device=self.device)).last_hidden_state
        vectors = torch.cat([_pooled(states, mode) for mode in self.layout.pooling_modes], dim=-1)
        for head in self.heads:
            vectors = head(vectors)
        return vectors.cpu().numpy()

    def _head(self, module: Module) -> Callable[[Tensor], Tensor]:
        if module.kind == "Normalize":
            return partial(functional.normalize, dim=-1)
        weights = load_file(self.layout.folder / module.path / "model.safetensors")
        outputs, inputs = weights["linear.weight"].shape
        linear = nn.Linear(inputs, outputs, bias="linear.bias" in weights)
        linear.load_state_dict({name.removeprefix("linear."): tensor for name, tensor in weights.items()})
        return nn.Sequential(linear, getattr(nn, module.config["activation"])()).to(self.device)


def _pooled(states: Tensor, mode: str) -> Tensor:
    """Pools the states (sentences, tokens, size) into a vector for each sentence."""
    if mode == "cls":
        return states[:, 0]
    if mode == "max":
        return states.amax(1)
    return states.mean(1) if mode == "mean" else states.sum(1) / states.shape[1] ** 0.5


def _batches(lengths: Sequence[int]) -> Iterator[list[int]]:
    """Yields the indices of sentences of one length, with at most about `BATCH_TOKENS` tokens in all."""
    by_length: dict[int, list[int]] = {}
    for index, length in enumerate(lengths):
        by_length.setdefault(length, []).append(index)
    for length, indices in by_length.items():
        size = max(1, BATCH_TOKENS // max(length, 1))
        yield from (indices[start : start + size] for start in range(0, len(indices), size))

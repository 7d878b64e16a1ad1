"""An export under ONNX Runtime, as the `Translator` and search see it. Nothing here imports torch.

A graph's tensor is named by what it has a row for: `sentence.*`, `position.*` (of the source, on the last axis but one)
or `state.*` (each hypothesis; a step gives it back as `next.*`). `state.traces` has a row for each position too.
"""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from nmt.alignment.links import AttentionMap
from nmt.data.marks.vocabulary import load_vocabulary
from nmt.data.vocabulary import BOS, EOS, FIRST_SUBWORD, Vocabulary
from nmt.decoding.sampling import sample_tokens
from nmt.decoding.search import Candidates
from nmt.decoding.spelling import FIRST_HIGH_BYTE
from nmt.runs.export import Export
from nmt.runs.folder import Run
from nmt.settings.schema import ModelSettings
from nmt.support.allocator import keep_freed_memory
from nmt.support.cores import usable_cores
from nmt.support.errors import NmtError, first_line, require_extra

FEW_CANDIDATES = 12  # Up to here, one maximum after another is quicker than a partition.
LISTED_A_POSITION = 8  # The subwords of a sentence's own shortlist grow with its length.
BY_POSITION = ("position.", "state.traces")
NO_ROWS = np.zeros(0, np.int64)
Pair = tuple[list[int], list[int]]


class ExportedModel:
    rows = 320  # Hypotheses in a batch.
    band: int | None = 8
    """A source is padded to a multiple of this, in any batch. Other padding would change the rounding."""

    def __init__(
        self, graphs: Sequence[bytes], settings: ModelSettings, banned: Sequence[int], threads: int = 1
    ) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        options.enable_mem_pattern = False  # Shapes change at every step.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.encoder, self.decoder = (
            onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"]) for graph in graphs
        )
        self.inputs = [tensor.name for tensor in self.decoder.get_inputs()]
        self.outputs = [tensor.name for tensor in self.decoder.get_outputs()]
        self.has_shortlist = "listed" in self.inputs
        self.settings, self.banned, self.attending = settings, np.array(banned), settings.has_attention

    @classmethod
    def load(cls, runs: Sequence[Run], device: str, threads: int | None) -> tuple["ExportedModel", Vocabulary]:
        if len(runs) > 1:
            raise NmtError("an export cannot be part of an ensemble: use the runs")
        if device not in ("auto", "cpu"):
            raise NmtError(f"an export runs on a CPU, not on {device}: use its run")
        require_extra("export", "an export", "onnxruntime")
        export = Export(runs[0].path)
        export.verify_model()
        keep_freed_memory()
        vocabulary = load_vocabulary(export.vocabulary_file)
        graphs = [path.read_bytes() for path in (export.encoder_file, export.weights_file)]
        try:
            return cls(graphs, export.config.model, vocabulary.unwritable, threads or usable_cores()), vocabulary
        except Exception as error:  # Its errors have no common class.
            raise NmtError(f"ONNX Runtime cannot load {export.path}: {first_line(error)}") from error

    def start(self, sources: Sequence[list[int]]) -> "ExportedStepper":
        """Sources of one length are encoded together, so the encoder needs no masks."""
        lengths = np.array([len(ids) + 1 for ids in sources])
        width = lengths.max() + -lengths.max() % (self.band or 1)
        names = [tensor.name for tensor in self.encoder.get_outputs()]
        count = {"own_count": np.array([LISTED_A_POSITION * max(width, 16)], np.int64)} if self.has_shortlist else {}
        by_name: dict[str, list[np.ndarray]] = {name: [] for name in names}
        for _, group in groupby(sources, len):
            encoded = self.encoder.run(names, {"tokens": np.array([[*ids, EOS] for ids in group], np.int64)} | count)
            for name, tensor in zip(names, encoded, strict=True):
                by_name[name].append(_padded(tensor, width) if name.startswith(BY_POSITION) else tensor)
        tensors = {name: np.concatenate(parts) for name, parts in by_name.items()}
        tensors["lengths"] = lengths.astype(np.float32)[:, None, None]
        tensors["padding"] = np.where(np.arange(width) < tensors["lengths"], 0, -np.inf).astype(np.float32)[:, None]
        return (ShortlistStepper if self.has_shortlist else ExportedStepper)(self, tensors)

    def force(self, pairs: Sequence[Pair]) -> list[list[float]]:
        log_probs = self._follow(pairs)["log_prob"]
        return [row[: len(target) + 1] for row, (_, target) in zip(log_probs.tolist(), pairs, strict=True)]

    def attend(self, pairs: Sequence[Pair]) -> list[AttentionMap]:
        found = self._follow(pairs)
        weights = found["attention"][:, :, 0]
        if "centre" not in found:
            return [(own, None) for own in weights]
        distances = np.arange(weights.shape[-1]) - np.floor(found["centre"][:, :, 0])
        return list(zip(weights, np.abs(distances) <= self.settings.window, strict=True))

    def _follow(self, pairs: Sequence[Pair]) -> dict[str, np.ndarray]:
        """What each step (B, T, ...) gives on the known targets."""
        stepper, rows = self.start([source for source, _ in pairs]), np.arange(len(pairs))
        longest = max(len(target) for _, target in pairs)
        tokens = np.array([[BOS, *target, *[EOS] * (longest + 1 - len(target))] for _, target in pairs])
        steps = []
        for previous, following in zip(tokens.T, tokens.T[1:], strict=False):
            stepper.advance(previous, rows)
            steps.append({"log_prob": stepper.log_probs[rows, following], **stepper.shown})
        return {name: np.stack([step[name] for step in steps], axis=1) for name in steps[0]}


class ExportedStepper:
    """A `Stepper`."""

    def __init__(self, model: ExportedModel, tensors: dict[str, np.ndarray]) -> None:
        self.model, self.time = model, 0
        self.state = {name: tensors.pop(name) for name in list(tensors) if name.startswith("state.")}
        self.source = tensors

    def advance(self, tokens: np.ndarray, live: np.ndarray, listed: np.ndarray = NO_ROWS) -> None:
        """Predicts over all subwords for the rows `live`, and over a shortlist for those `listed`."""
        given = {"tokens": tokens.reshape(len(self.source["lengths"]), -1), "live": live, "listed": listed}
        given = {name: tensor.astype(np.int64, copy=False) for name, tensor in given.items()}
        given |= {"time": np.array(self.time, np.float32), **self.source, **self.state}
        results = self.model.decoder.run(self.model.outputs, {name: given[name] for name in self.model.inputs})
        self.shown = dict(zip(self.model.outputs, results, strict=True))
        self.state = {name: self.shown.pop(name.replace("state.", "next.")) for name in self.state}
        self.log_probs, self.time = self.shown.pop("log_probs"), self.time + 1

    def step(self, tokens: np.ndarray, live: np.ndarray, may_end: bool, must_end: np.ndarray) -> None:
        self.advance(tokens, live)
        self.ban(may_end, must_end)

    def ban(self, may_end: bool, must_end: np.ndarray) -> None:
        self.log_probs[:, self.model.banned] = -np.inf
        if not may_end:
            self.log_probs[:, EOS] = -np.inf
        if must_end.any():
            self.log_probs[must_end, :EOS] = self.log_probs[must_end, EOS + 1 :] = -np.inf

    def ban_bytes(self, banned: np.ndarray, inside: np.ndarray) -> None:
        np.copyto(self.log_probs[:, FIRST_HIGH_BYTE:FIRST_SUBWORD], -np.inf, where=banned)
        if inside.any():
            self.log_probs[inside, :FIRST_HIGH_BYTE] = self.log_probs[inside, FIRST_SUBWORD:] = -np.inf

    def best(self, count: int) -> Candidates:
        values, count = self.log_probs, min(count, self.log_probs.shape[1])
        if count > FEW_CANDIDATES:
            tokens = np.argpartition(-values, count - 1)[:, :count]
            return np.take_along_axis(values, tokens, 1), tokens
        rows, log_probs, found = np.arange(len(values)), [], []
        for _ in range(count):
            found.append(values.argmax(1))
            log_probs.append(values[rows, found[-1]])
            values[rows, found[-1]] = -np.inf
        return np.stack(log_probs, 1), np.stack(found, 1)

    def draw(self, uniforms: np.ndarray, temperature: float, top_k: int | None) -> Candidates:
        tokens = sample_tokens(self.log_probs.astype(float), uniforms, temperature, top_k)
        return np.take_along_axis(self.log_probs, tokens, 1), tokens

    def attention(self) -> np.ndarray | None:
        weights = self.shown.get("attention")
        return None if weights is None else weights.reshape(-1, weights.shape[-1])

    def select(self, rows: np.ndarray, sentences: np.ndarray | None) -> None:
        if sentences is not None:
            self.source = {name: tensor.take(sentences, 0) for name, tensor in self.source.items()}
        places = rows.reshape(len(self.source["lengths"]), -1)
        self.state = {name: part.reshape(-1, *part.shape[2:]).take(places, 0) for name, part in self.state.items()}


class ShortlistStepper(ExportedStepper):
    """Its columns are a sentence's shortlist, which begins with the end mark and the bytes in their usual places."""

    def step(self, tokens: np.ndarray, live: np.ndarray, may_end: bool, must_end: np.ndarray) -> None:
        self.advance(tokens, NO_ROWS, live)
        self.log_probs = self.shown.pop("listed_log_probs")
        self.sentences = live[:, None] // (len(tokens) // len(self.source["lengths"]))
        self.ban(may_end, must_end)

    def best(self, count: int) -> Candidates:
        return self._as_subwords(*super().best(count))

    def draw(self, uniforms: np.ndarray, temperature: float, top_k: int | None) -> Candidates:
        return self._as_subwords(*super().draw(uniforms, temperature, top_k))

    def _as_subwords(self, log_probs: np.ndarray, columns: np.ndarray) -> Candidates:
        return log_probs, self.source["sentence.subwords"][self.sentences, columns]


def _padded(tensor: np.ndarray, positions: int) -> np.ndarray:
    padded = np.zeros((*tensor.shape[:-2], positions, tensor.shape[-1]), tensor.dtype)
    padded[..., : tensor.shape[-2], :] = tensor
    return padded

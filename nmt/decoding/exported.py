"""Runs an export under ONNX Runtime, for the `Translator` and search. Nothing here imports torch.

The encoder reads padded `tokens` (B, longest), their `token_counts` (B,) and the `positions` (S,) to pad its states to.
It gives tensors named `sentence.*` (B, ...), which every step reads, and the first state, named `state.*` (B, K, ...).

The decoder reads those, each hypothesis's last subword `tokens` (B, K), the step's number `time`, and the rows `live`
(L,) to predict for. It gives `log_probs` (L, V), the next state as `next.*`, and, if the model has them, the
`attention` (B, K, S) and a window's `centre` (B, K, 1).
"""

from collections.abc import Sequence

import numpy as np

from nmt.alignment.links import AttentionMap
from nmt.data.marks.vocabulary import load_vocabulary
from nmt.data.vocabulary import BOS, EOS, FIRST_SUBWORD, PAD, Vocabulary
from nmt.decoding.sampling import sample_tokens
from nmt.decoding.search import Candidates
from nmt.decoding.spelling import FIRST_HIGH_BYTE
from nmt.runs.export import Export
from nmt.runs.folder import Run
from nmt.runs.migrate.exports import OLDER_VERSIONS, encode_by_length
from nmt.support.allocator import use_huge_pages
from nmt.support.cores import usable_cores
from nmt.support.errors import NmtError, first_line, require_extra

GRAPH_VERSION = 2  # Of the inputs and outputs described above.
FEW_CANDIDATES = 12  # Up to here, one maximum after another is quicker than a partition.
LISTED_PER_POSITION = 8  # The subwords of a sentence's own shortlist grow with its length.
NO_ROWS = np.zeros(0, np.int64)
Pair = tuple[list[int], list[int]]
Tensors = dict[str, np.ndarray]


class Graph:
    """One ONNX file, ready to run."""

    def __init__(self, content: bytes, threads: int) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        options.enable_mem_pattern = False  # Shapes change at every step.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        self.version = self.session.get_modelmeta().version
        self.inputs = [tensor.name for tensor in self.session.get_inputs()]
        self.outputs = [tensor.name for tensor in self.session.get_outputs()]

    def run(self, given: Tensors) -> Tensors:
        """Returns all outputs. It reads from `given` only the inputs that the graph has."""
        results = self.session.run(self.outputs, {name: given[name] for name in self.inputs})
        return dict(zip(self.outputs, results, strict=True))


class ExportedModel:
    rows = 640  # Hypotheses in a batch.
    rows_per_source = 1  # Each sentence takes this many more rows, since its encoding must fit in the CPU's cache too.
    band: int | None = 8
    """A source is padded to a multiple of this, in any batch. Other padding would change the rounding."""

    def __init__(self, graphs: Sequence[bytes], window: int, banned: Sequence[int], threads: int = 1) -> None:
        """`window` is the radius of local attention, and `banned` has the subwords that search must never write."""
        self.encoder, self.decoder = (Graph(content, threads) for content in graphs)
        self.has_shortlist = "listed" in self.decoder.inputs
        self.attending = "attention" in self.decoder.outputs
        self.window, self.banned = window, np.array(banned)

    @classmethod
    def load(cls, runs: Sequence[Run], device: str, threads: int | None) -> tuple["ExportedModel", Vocabulary]:
        if len(runs) > 1:
            raise NmtError("an export cannot be part of an ensemble: use the runs")
        if device not in ("auto", "cpu"):
            raise NmtError(f"an export runs on a CPU, not on {device}: use its run")
        require_extra("export", "an export", "onnxruntime")
        export = Export(runs[0].path)
        export.verify_model()
        use_huge_pages()
        vocabulary = load_vocabulary(export.vocabulary_file)
        graphs = [path.read_bytes() for path in (export.encoder_file, export.weights_file)]
        try:
            model = cls(graphs, export.config.model.window, vocabulary.unwritable, threads or usable_cores())
        except Exception as error:  # Its errors have no common class.
            raise NmtError(f"ONNX Runtime cannot load {export.path}: {first_line(error)}") from error
        if model.encoder.version not in (GRAPH_VERSION, *OLDER_VERSIONS):
            raise NmtError(f"{export.path} was exported by a newer nmt, which this one cannot run")
        return model, vocabulary

    def start(self, sources: Sequence[list[int]]) -> "ExportedStepper":
        """Encodes a batch of sources, and returns the stepper that decodes them."""
        longest = max(map(len, sources)) + 1
        width = longest + -longest % (self.band or 1)
        given = {
            "positions": np.arange(width, dtype=np.int64),
            "own_count": np.array([LISTED_PER_POSITION * max(width, 16)], np.int64),
            "tokens": np.array([[*ids, EOS, *[PAD] * (longest - len(ids) - 1)] for ids in sources], np.int64),
            "token_counts": np.array([len(ids) + 1 for ids in sources], np.int64),
        }
        encode, version = self.encoder.run, self.encoder.version
        tensors = encode(given) if version == GRAPH_VERSION else encode_by_length(encode, version, given)
        return (ShortlistStepper if self.has_shortlist else ExportedStepper)(self, tensors, len(sources))

    def force(self, pairs: Sequence[Pair]) -> list[list[float]]:
        log_probs = self._follow(pairs)["log_prob"]
        return [row[: len(target) + 1] for row, (_, target) in zip(log_probs.tolist(), pairs, strict=True)]

    def attend(self, pairs: Sequence[Pair]) -> list[AttentionMap]:
        found = self._follow(pairs)
        weights = found["attention"][:, :, 0]
        if "centre" not in found:
            return [(own, None) for own in weights]
        distances = np.arange(weights.shape[-1]) - np.floor(found["centre"][:, :, 0])
        return list(zip(weights, np.abs(distances) <= self.window, strict=True))

    def _follow(self, pairs: Sequence[Pair]) -> dict[str, np.ndarray]:
        """Steps along the known targets, and returns the outputs of all steps, each (B, T, ...)."""
        stepper, rows = self.start([source for source, _ in pairs]), np.arange(len(pairs))
        longest = max(len(target) for _, target in pairs)
        tokens = np.array([[BOS, *target, *[EOS] * (longest + 1 - len(target))] for _, target in pairs])
        steps = []
        for previous, following in zip(tokens.T, tokens.T[1:], strict=False):
            stepper.advance(previous, rows)
            steps.append({"log_prob": stepper.log_probs[rows, following], **stepper.shown})
        return {name: np.stack([step[name] for step in steps], axis=1) for name in steps[0]}


class ExportedStepper:
    """The `Stepper` of an export, which holds one batch's state between runs of the decoder."""

    def __init__(self, model: ExportedModel, tensors: Tensors, sentence_count: int) -> None:
        self.model, self.sentence_count, self.time = model, sentence_count, 0
        self.state = {name: tensors.pop(name) for name in list(tensors) if name.startswith("state.")}
        self.source = tensors

    def advance(self, tokens: np.ndarray, live: np.ndarray, listed: np.ndarray = NO_ROWS) -> None:
        """Predicts over all subwords for the rows `live`, and over a shortlist for those `listed`."""
        given = {"tokens": tokens.reshape(self.sentence_count, -1), "live": live, "listed": listed}
        given = {name: tensor.astype(np.int64, copy=False) for name, tensor in given.items()}
        given |= {"time": np.array(self.time, np.float32), **self.source, **self.state}
        self.shown = self.model.decoder.run(given)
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
        flat, row_starts = values.ravel(), np.arange(0, values.size, values.shape[1])
        log_probs, tokens = np.empty((count, len(values)), values.dtype), np.empty((count, len(values)), np.intp)
        for rank in range(count):
            places = row_starts + values.argmax(1, out=tokens[rank])
            log_probs[rank], flat[places] = flat[places], -np.inf
        return log_probs.T, tokens.T

    def draw(self, uniforms: np.ndarray, temperature: float, top_k: int | None) -> Candidates:
        tokens = sample_tokens(self.log_probs.astype(float), uniforms, temperature, top_k)
        return np.take_along_axis(self.log_probs, tokens, 1), tokens

    def attention(self) -> np.ndarray | None:
        weights = self.shown.get("attention")
        return None if weights is None else weights.reshape(-1, weights.shape[-1])

    def select(self, rows: np.ndarray, sentences: np.ndarray | None) -> None:
        if sentences is not None:
            self.sentence_count = len(sentences)
            moved = np.flatnonzero(sentences != np.arange(len(sentences)))
            for name, tensor in self.source.items():  # In place, since the source is large and few sentences move.
                tensor[moved] = tensor[sentences[moved]]
                self.source[name] = tensor[: len(sentences)]
        elif len(rows) == self.sentence_count:  # Greedy search keeps every row where it is.
            return
        places = rows.reshape(self.sentence_count, -1)
        self.state = {name: part.reshape(-1, *part.shape[2:]).take(places, 0) for name, part in self.state.items()}


class ShortlistStepper(ExportedStepper):
    """Searches each sentence's shortlist. That begins with the end mark and the bytes, in their usual columns."""

    def step(self, tokens: np.ndarray, live: np.ndarray, may_end: bool, must_end: np.ndarray) -> None:
        self.advance(tokens, NO_ROWS, live)
        self.log_probs = self.shown.pop("listed_log_probs")
        self.sentences = live[:, None] // (len(tokens) // self.sentence_count)
        self.ban(may_end, must_end)

    def best(self, count: int) -> Candidates:
        return self._as_subwords(*super().best(count))

    def draw(self, uniforms: np.ndarray, temperature: float, top_k: int | None) -> Candidates:
        return self._as_subwords(*super().draw(uniforms, temperature, top_k))

    def _as_subwords(self, log_probs: np.ndarray, columns: np.ndarray) -> Candidates:
        return log_probs, self.source["sentence.subwords"][self.sentences, columns]

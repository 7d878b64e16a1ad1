"""Runs one torch model, or an ensemble of them, for search, scoring and alignment."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from nmt.alignment.links import AttentionMap
from nmt.backends import Backend
from nmt.backends.check import checked
from nmt.data.vocabulary import BOS, EOS, FIRST_SUBWORD, PAD, UNK, Vocabulary
from nmt.decoding.sampling import RowOps, sample_tokens
from nmt.decoding.search import Candidates
from nmt.decoding.spelling import FIRST_HIGH_BYTE
from nmt.model.build import load_model
from nmt.model.interface import Model
from nmt.model.packing import Batch, Ids, Packed
from nmt.runs.folder import Run
from nmt.settings.plugins import uses_plugins
from nmt.support.errors import NmtError
from nmt.support.hardware import adapt_threads, find_device, use_threads

ROWS_ON_CPU, ROWS_ON_GPU = 512, 4096  # Hypotheses in a batch.
GROUP_SIZE = 32  # See `top`.


class Ensemble:
    """Averages its members' probabilities, and the attention of those that have any.

    The members' weights must not change while it is in use, since the fast backend keeps copies of them.
    """

    rows_per_source = 0  # Only hypotheses count towards the size of a batch.
    band: int | None = None  # Sources of any lengths may share a batch.

    def __init__(self, models: Sequence[Model], backend: Backend, banned: Sequence[int] = (PAD, UNK, BOS)) -> None:
        self.members = [(model, backend.ops()) for model in models]
        self.attending = [model for model in models if model.settings.has_attention]
        self.backend, self.device = backend, models[0].device
        self.banned = torch.tensor(banned, device=self.device)
        self.rows = ROWS_ON_CPU if self.device.type == "cpu" else ROWS_ON_GPU

    @classmethod
    @torch.inference_mode(False)  # Whatever the caller's mode: the check needs a gradient.
    def load(cls, runs: Sequence[Run], fast: bool, device: str, threads: int | None) -> tuple["Ensemble", Vocabulary]:
        """Loads the runs' models, which must share a vocabulary and a direction."""
        first = runs[0]
        for run in runs[1:]:
            if run.vocabulary_file.read_bytes() != first.vocabulary_file.read_bytes():
                raise NmtError(f"{first.path} and {run.path} have different vocabularies, so they are no ensemble")
            if run.languages != first.languages:
                raise NmtError(f"{first.path} and {run.path} translate in different directions")
        place, backend = find_device(device), Backend.of(fast)
        use_threads(threads)
        models, (vocabulary, *_) = zip(*(load_model(run, place) for run in runs), strict=True)
        for model in models:
            if uses_plugins(model.settings):
                one, other = vocabulary.encode(["Does it agree?", "Yes, or it is not used."])
                backend = checked(backend, model, Batch.of([(one, other), (other, one)], place))
        return cls(models, backend, vocabulary.unwritable), vocabulary

    @torch.inference_mode()
    def start(self, sources: Sequence[Ids]) -> "TorchStepper":
        """Encodes a batch of sources, and returns the stepper that decodes them."""
        adapt_threads()
        return TorchStepper(self, Packed.of(sources).to(self.device))

    @torch.inference_mode()
    def force(self, pairs: Sequence[tuple[Ids, Ids]]) -> list[list[float]]:
        """Returns the log-probability of each target subword and of the end mark, always computed in float32."""
        adapt_threads()
        batch, backend = Batch.of(pairs, self.device), Backend(self.backend.name)
        log_probs = _mean_probability([model(backend.ops(), batch)[1] for model, _ in self.members])
        rows = batch.target.pad(log_probs).tolist()
        lengths = batch.target.lengths.tolist()
        return [rows[row][: lengths[row]] for row in np.argsort(batch.order)]

    @torch.inference_mode()
    def attend(self, pairs: Sequence[tuple[Ids, Ids]]) -> list[AttentionMap]:
        """Returns each pair's attention. That of several members is their mean, without a local window."""
        adapt_threads()
        batch = Batch.of(pairs, self.device)
        by_member, (window, *others) = zip(*(model.attend(batch) for model in self.attending), strict=True)
        weights = torch.stack(by_member).mean(0).cpu().numpy()
        windows = None if window is None or others else window.cpu().numpy()
        return [(weights[row], None if windows is None else windows[row]) for row in np.argsort(batch.order)]


class TorchStepper:
    """The `Stepper` of torch models. Only each row's best few candidates leave the device."""

    def __init__(self, ensemble: Ensemble, source: Packed) -> None:
        self.members, self.banned = ensemble.members, ensemble.banned
        self.states = [model.start(ops, source) for model, ops in self.members]

    @torch.inference_mode()
    def step(self, tokens: np.ndarray, live: np.ndarray, may_end: bool, must_end: np.ndarray) -> None:
        inputs = self._tensor(tokens), self._tensor(live)
        steps = [model.step(ops, state, *inputs) for (model, ops), state in zip(self.members, self.states, strict=True)]
        self.states = [step.state for step in steps]
        self.weights = [step.attention for step in steps if step.attention is not None]
        self.log_probs = _mean_probability([torch.log_softmax(step.logits, -1, out=step.logits) for step in steps])
        # Nothing is normalised again, so a hypothesis keeps the model's own log-probability.
        self.log_probs.index_fill_(1, self.banned, -torch.inf)
        if not may_end:
            self.log_probs[:, EOS] = -torch.inf
        if must_end.any():
            ends = self.log_probs[:, EOS].clone()
            self.log_probs[self._tensor(must_end)] = -torch.inf
            self.log_probs[:, EOS] = ends

    @torch.inference_mode()
    def ban_bytes(self, banned: np.ndarray, inside: np.ndarray) -> None:
        self.log_probs[:, FIRST_HIGH_BYTE:FIRST_SUBWORD].masked_fill_(self._tensor(banned), -torch.inf)
        if inside.any():
            rows = self._tensor(inside)
            self.log_probs[rows, :FIRST_HIGH_BYTE] = self.log_probs[rows, FIRST_SUBWORD:] = -torch.inf

    def best(self, count: int) -> Candidates:
        log_probs, tokens = top(self.log_probs, min(count, self.log_probs.shape[1]))
        return log_probs.cpu().numpy(), tokens.cpu().numpy()

    @torch.inference_mode()
    def draw(self, uniforms: np.ndarray, temperature: float, top_k: int | None) -> Candidates:
        ops = RowOps(partial(torch.softmax, dim=1), lambda values, k: top(values, k)[0][:, -1:], torch.searchsorted)
        tokens = sample_tokens(self.log_probs, self._tensor(uniforms), temperature, top_k, ops)
        return self.log_probs.gather(1, tokens).cpu().numpy(), tokens.cpu().numpy()

    def attention(self) -> np.ndarray | None:
        return torch.stack(self.weights).mean(0).flatten(0, 1).cpu().numpy() if self.weights else None

    @torch.inference_mode()
    def select(self, rows: np.ndarray, sentences: np.ndarray | None) -> None:
        kept = self._tensor(rows), None if sentences is None else self._tensor(sentences)
        self.states = [state.select(*kept) for state in self.states]

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(self.banned.device)


def top(values: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Returns `values.topk(count)` for values (R, V), faster than torch does on a CPU.

    It splits each row into groups. The best `count` values lie in the `count` groups with the highest maxima, so only
    those groups are searched.
    """
    rows, size = values.shape
    groups = size // GROUP_SIZE
    if not values.is_cpu or groups < 4 * count:
        return values.topk(count)
    grouped = groups * GROUP_SIZE
    maxima = values[:, :grouped].unflatten(1, (GROUP_SIZE, groups)).amax(1)
    best_groups = maxima.topk(count, sorted=False).indices
    columns = (best_groups[:, :, None] + torch.arange(0, grouped, groups)).flatten(1)
    if grouped < size:
        columns = torch.cat([columns, torch.arange(grouped, size).expand(rows, -1)], dim=1)
    best, places = values.gather(1, columns).topk(count)
    return best, columns.gather(1, places)


def _mean_probability(log_probs: list[Tensor]) -> Tensor:
    """Returns the logarithm of the members' mean probability."""
    if len(log_probs) == 1:
        return log_probs[0]
    stacked = torch.stack(log_probs)
    highest = stacked.amax(0)
    return (stacked - highest).exp_().mean(0).log_().add_(highest)  # Exact where the members agree.

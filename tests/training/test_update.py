"""One update: that it learns, and what must hold of it on a GPU, shown without one."""

import gc
from importlib import import_module

import numpy as np
import pytest
import torch
from models import ATTENTIONS, CELLS, CPU, KINDS, WITH_HEADS, WITH_MEMORY, label, random_model, random_pairs
from torch.utils._python_dispatch import TorchDispatchMode

from nmt.backends import Backend
from nmt.backends.check import gradient, relative_difference
from nmt.backends.fast import FastOps
from nmt.backends.operands import Operand
from nmt.decoding.ensemble import Ensemble
from nmt.decoding.search import Search
from nmt.model.build import build_model
from nmt.model.ops import Ops
from nmt.model.packing import Batch
from nmt.settings.layers import build_config
from nmt.settings.presets import load_preset
from nmt.settings.schema import ModelSettings, SearchSettings, TrainingSettings
from nmt.settings.shipped import preset_files
from nmt.support.errors import NmtError
from nmt.training.distributed import Processes
from nmt.training.graphs import GraphUpdater
from nmt.training.optimizers import learning_rate_factor, orthogonalize, orthogonalize_in_bf16
from nmt.training.tasks.translation import Pairs
from nmt.training.update import Updater

PAIRS = random_pairs([(3, 5), (9, 2), (1, 8), (6, 5), (19, 3), (2, 2)])
EXAMPLES = Pairs(PAIRS)


def updater_for(model=None, dtype=torch.float32, **settings):
    return Updater(model or random_model(dtype=torch.float32), TrainingSettings(**settings), dtype, Processes())


def copy_of(updater):
    return {name: tensor.detach().clone() for name, tensor in updater.state().items() if "counter" not in name}


def share_reversed(kind, dtype=torch.float32, steps=80):
    """Trains on reversing short sequences, and returns the share of unseen ones that come out whole."""
    torch.manual_seed(0)
    sizes = {"embedding_size": 16, "hidden_size": 32, "window": 3, "dropout": 0, "layer_norm": True}
    updater = updater_for(build_model(ModelSettings(**sizes, **kind), 14), dtype, label_smoothing=0)
    random = np.random.default_rng(0)

    def sequences(count):
        return random.integers(4, 14, (count, 3)).tolist()

    unseen = sequences(50)
    for step in range(steps):
        pairs = [(source, source[::-1]) for source in sequences(40) if source not in unseen]
        updater.update(Pairs(pairs), 0.035 * min(1, 2 - 2 * step / steps), step)
    found = Search(Ensemble([updater.model.eval()], Backend(), [0]).start(unseen), unseen, SearchSettings(beam=1)).run()
    return np.mean([best.ids == source[::-1] for source, (best,) in zip(unseen, found, strict=True)])


@pytest.mark.parametrize(
    "kind",
    [
        *({"attention": attention} for attention in ATTENTIONS),
        *({"attention": "luong", "score": score} for score in ("dot", "concat", "location")),
        *({"cell": cell} for cell in CELLS[1:]),
    ],
    ids=label,
)
def test_every_attention_score_and_cell_learns_to_reorder(kind):
    assert share_reversed(kind) >= 0.9


@pytest.mark.parametrize("attention", ATTENTIONS)
def test_every_attention_learns_under_bf16(attention):
    assert share_reversed({"attention": attention}, torch.bfloat16) >= 0.9


@pytest.mark.parametrize("attention", ATTENTIONS)
def test_bf16_rounds_the_products_and_leaves_the_loss_in_float32(attention):
    sizes = {"embedding_size": 128, "hidden_size": 128, "attention_size": 128}
    model = random_model(dtype=torch.float32, attention=attention, **sizes)
    batch = Batch.of(PAIRS * 4, CPU)
    for name in ("fast", "plain"):
        assert [part.dtype for part in model(Backend(name, torch.bfloat16).ops(), batch)] == [torch.float32] * 2
    rounded, exact = gradient(model, Backend("fast", torch.bfloat16), batch), gradient(model, Backend("plain"), batch)
    assert 1e-4 < relative_difference(rounded, exact) < 0.05


class OneDevice(TorchDispatchMode):
    """Fails where an operation mixes devices. Reading a meta tensor back to the host fails by itself."""

    def __init__(self):
        super().__init__()
        self.launches = 0

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        tensors = [part for part in torch.utils._pytree.tree_leaves((arguments, keywords)) if torch.is_tensor(part)]
        assert len({tensor.device for tensor in tensors if tensor.dim()}) <= 1, operation
        self.launches += not operation.is_view
        if operation.overloadpacket in (torch.ops.aten._fused_adamw_, torch.ops.aten._fused_sgd_):
            return None  # They work in place, and have no meta kernel that takes `found_inf`.
        if operation.overloadpacket is torch.ops.aten._thnn_fused_lstm_cell:
            gates, _, memory = arguments  # Its meta kernel insists on biases, which the real one does not.
            return torch.empty_like(memory), torch.empty_like(memory), torch.empty_like(gates)
        return operation(*arguments, **keywords or {})


@pytest.fixture
def meta_as_gpu(monkeypatch):
    monkeypatch.setattr("nmt.backends.fast.FUSED_CELL_DEVICES", {"meta"})
    monkeypatch.setattr(import_module("torch.optim.adam"), "_device_dtype_check_for_fused", lambda *_: None)


def optimizer_for(kind):
    """Muon is slow on the meta device, and the same for every kind."""
    return "muon" if kind == KINDS[1] else "adam"


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize(
    "kind", [*KINDS[:7], KINDS[-2], *WITH_HEADS, *WITH_MEMORY, *({"cell": cell} for cell in CELLS[1:])], ids=label
)
def test_no_tensor_of_a_step_is_on_the_wrong_device_or_read_back(kind, fast, meta_as_gpu):
    model = random_model(dtype=torch.float32, layers=2, layer_norm=True, dropout=0.1, **kind).to("meta")
    updater = updater_for(model, fast=fast, average=0.9, accumulate=2, optimizer=optimizer_for(kind))
    with OneDevice() as watched:
        updater.update(
            Pairs(random_pairs([(16 if "local" in kind.get("attention", "") else 3, 2), (2, 1), (1, 1)])), 0.01, 1
        )
    assert watched.launches > 100 and all(state for each in updater.optimizers for state in each.state.values())


@pytest.mark.parametrize(
    "kind", [*KINDS[:3], KINDS[-2], *WITH_HEADS, *WITH_MEMORY, *({"cell": cell} for cell in CELLS[1:])], ids=label
)
def test_a_step_for_a_graph_takes_nothing_from_the_host(kind, meta_as_gpu):
    model = random_model(dtype=torch.float32, layers=2, layer_norm=True, dropout=0.1, **kind).to("meta")
    settings = TrainingSettings(average=0.9, weight_decay=0.1, optimizer=optimizer_for(kind))
    updater = GraphUpdater(model, settings, torch.bfloat16, [])
    source = 16 if "local" in kind.get("attention", "") else 4  # Long enough to gather a window.
    batch = Pairs(random_pairs([(2, 1), (1, 1)])).batch(model.device, (3, source, 3))
    with OneDevice() as watched:
        updater._step(batch)
    assert watched.launches > 100


def test_on_a_gpu_attention_and_muon_compute_in_bf16(meta_as_gpu, monkeypatch):
    types = []

    def attend(queries, *others, **options):
        types.append(queries.dtype)
        return torch.nn.functional.scaled_dot_product_attention(queries, *others, **options)

    monkeypatch.setattr("nmt.model.transformer.scaled_dot_product_attention", attend)
    model = random_model(dtype=torch.float32, **WITH_HEADS[0]).to("meta")
    model(FastOps(torch.bfloat16), Batch.of(random_pairs([(3, 2), (2, 1)]), model.device))
    assert set(types) == {torch.bfloat16}

    matrix = torch.randn(96, 32, generator=torch.Generator().manual_seed(0))
    exact, rounded = orthogonalize(FastOps(), matrix), orthogonalize_in_bf16(matrix)
    assert 0 < (rounded - exact).norm() < 0.05 * exact.norm()
    monkeypatch.setattr("nmt.training.optimizers.orthogonalize_in_bf16", lambda _: "in bf16")
    assert orthogonalize(FastOps(torch.bfloat16), matrix.to("meta")) == "in bf16"


def test_the_meta_device_does_catch_both_faults():
    with pytest.raises(RuntimeError, match="meta"):
        torch.zeros((), device="meta").item()
    with OneDevice(), pytest.raises(AssertionError):
        torch.zeros(3, device="meta").index_select(0, torch.arange(2))


@pytest.mark.parametrize(("attention", "most"), [("bahdanau", 45), ("luong-global", 32)])
def test_a_decoder_step_launches_few_kernels(attention, most, meta_as_gpu):
    def launches(steps):
        model = random_model(dtype=torch.float32, attention=attention).to("meta")
        with OneDevice() as counter:
            model(FastOps(), Batch.of(random_pairs([(2, steps)] * 2), model.device))[0].backward()
        return counter.launches

    assert 0 < launches(5) - launches(4) <= most


@pytest.mark.parametrize("name", preset_files())
def test_every_preset_builds_and_takes_a_step(name):
    config = build_config(load_preset(name).layer())
    torch.manual_seed(0)
    model = build_model(config.model, min(config.data.vocabulary_size, 1000))
    # Muon's cost grows with the cube of the width: minutes on a CPU. `scripts/gpu-check` runs it at full size.
    wide = config.training.optimizer == "muon" and config.model.hidden_size > 512
    settings = config.training.model_copy(update={"optimizer": "adam"} if wide else {})
    updater, before = Updater(model, settings, torch.float32, Processes()), model.decoder.stack[-1].state.weight.clone()
    updater.update(Pairs(PAIRS[:2]), settings.learning_rate, 1)
    assert updater.take_report()["loss"] == pytest.approx(np.log(model.output.out_features), rel=0.4)
    assert not torch.equal(before, model.decoder.stack[-1].state.weight)


@pytest.mark.parametrize("optimizer", ["muon", "adam", "adadelta", "sgd"])
def test_a_step_that_is_not_finite_is_skipped_and_counted(optimizer):
    updater = updater_for(optimizer=optimizer)
    updater.update(EXAMPLES, 0.01, 1)
    before = copy_of(updater)
    hook = updater.model.output.bias.register_hook(lambda gradient: gradient * torch.nan)
    updater.update(EXAMPLES, 0.01, 2)
    after = copy_of(updater)
    assert all(tensor.isfinite().all() for tensor in after.values())
    assert all(torch.equal(before[name], after[name]) for name in before if optimizer != "adadelta" or "model" in name)
    hook.remove()
    updater.update(EXAMPLES, 0.01, 3)
    report = updater.take_report()
    assert (report["skipped_steps"], updater.counters["skipped_in_a_row"]) == (1, 0)
    assert np.isfinite(report["loss"]) and not torch.equal(after["model.output.bias"], updater.model.output.bias)


def test_fp16_lowers_its_loss_scale_until_gradients_fit_and_the_update_is_unscaled():
    scaled, exact = (updater_for(dtype=dtype, optimizer="sgd") for dtype in (torch.float16, torch.float32))
    scaled.counters["loss_scale"].fill_(2.0**18)
    for step in range(20):
        scaled.update(EXAMPLES, 0.5, step)
        if scaled.counters["steps"]:
            break
    exact.update(EXAMPLES, 0.5, 1)
    assert 0 < scaled.take_report()["skipped_steps"] == step
    torch.testing.assert_close(copy_of(scaled), copy_of(exact), atol=2e-3, rtol=0)


def test_sgd_takes_the_clipped_mean_gradient():
    updater = updater_for(optimizer="sgd", clip_norm=0.1)
    weights = list(updater.model.parameters())
    loss, log_probs = updater.model(Ops(), Batch.of(PAIRS, CPU), 0.1)
    gradients = torch.autograd.grad(loss / len(log_probs), weights)
    norm = torch.cat([gradient.flatten() for gradient in gradients]).norm()
    expected = [
        weight.detach() - 0.5 * gradient * 0.1 / norm for weight, gradient in zip(weights, gradients, strict=True)
    ]
    updater.update(EXAMPLES, 0.5, 1)
    torch.testing.assert_close(weights, expected)
    report = {"loss": -log_probs.mean().item(), "gradient_norm": norm.item(), "clipped_share": 1, "skipped_steps": 0}
    assert updater.take_report() == pytest.approx(report, rel=1e-5)


def limit_memory(model, sentences):
    def check(_, arguments):
        if len(arguments[1].order) > sentences:
            raise torch.OutOfMemoryError

    model.register_forward_pre_hook(check)


def test_a_batch_that_runs_out_of_memory_is_split_and_gives_the_same_update(capsys):
    whole, accumulating, cramped = (updater_for(optimizer="sgd", accumulate=count) for count in (None, 3, None))
    limit_memory(cramped.model, 2)
    for updater in (whole, accumulating, cramped):
        updater.update(EXAMPLES, 0.5, 1)
    torch.testing.assert_close(copy_of(cramped), copy_of(whole))
    torch.testing.assert_close(copy_of(accumulating), copy_of(whole))
    assert "into 4 micro-batches" in capsys.readouterr().err
    limit_memory(cramped.model, 0)
    with pytest.raises(NmtError, match="out of memory on one sentence"):
        cramped.update(EXAMPLES, 0.5, 2)


def test_running_out_of_memory_in_backward_frees_the_graph():
    def operands():
        gc.collect()
        return sum(issubclass(type(thing), Operand) for thing in gc.get_objects())

    updater, failures, before = updater_for(), [1], operands()

    def fail_once(gradient):
        if failures and failures.pop():
            raise torch.OutOfMemoryError

    updater.model.decoder.attention.register_forward_hook(
        lambda _, inputs, output: output.context.register_hook(fail_once) and None if inputs[3] == 1 else None
    )
    updater.update(EXAMPLES, 0.01, 1)
    torch.ones(1, requires_grad=True).sum().backward()  # The engine lets go of a failed pass at the next one.
    assert not failures and operands() <= before


@pytest.mark.parametrize("fault", [None, "wrong", "missing"])
def test_a_faulty_fast_path_falls_back_to_the_plain_one(fault, monkeypatch, capsys):
    def missing(*_):
        raise NotImplementedError("no such kernel")

    if fault:
        monkeypatch.setattr(
            FastOps, "mix", missing if fault == "missing" else lambda _, weights, values: -weights @ values
        )
    checked, plain = updater_for(optimizer="sgd"), updater_for(optimizer="sgd", fast=False)
    checked.needs_check = True
    checked.check_backend(EXAMPLES)
    assert (checked.backend.name == "fast") == (fault is None) == ("plain, slower" not in capsys.readouterr().err)
    for updater in (checked, plain):
        updater.update(EXAMPLES, 0.5, 1)
    torch.testing.assert_close(copy_of(checked), copy_of(plain))


@pytest.mark.parametrize("fitting", [0, 2])
def test_running_out_of_memory_in_the_check_does_not_condemn_the_fast_path(fitting, capsys):
    updater = updater_for()
    updater.needs_check = True

    def check(_, arguments):
        if isinstance(arguments[0], FastOps) and len(arguments[1].order) > fitting:
            raise torch.OutOfMemoryError

    updater.model.register_forward_pre_hook(check)
    updater.check_backend(EXAMPLES)
    assert (updater.backend.name, updater.needs_check, capsys.readouterr().err) == ("fast", not fitting, "")


def test_the_kept_average_follows_its_formula():
    updater = updater_for(average=0.75)
    expected = updater.model.output.weight.detach().clone()
    for step in range(100, 104):
        updater.update(EXAMPLES, 0.05, step)
        expected = 0.75 * expected + 0.25 * updater.model.output.weight
    torch.testing.assert_close(updater.kept_model.output.weight, expected)


@pytest.mark.parametrize("ops", [Ops(), FastOps()], ids=["plain", "fast"])
@pytest.mark.parametrize("shape", [(64, 16), (16, 64), (256, 128)])
def test_orthogonalize_keeps_the_singular_vectors_and_levels_the_values(shape, ops):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    matrix = left * torch.logspace(0, -1, min(shape)) @ right
    inner = left.T @ orthogonalize(ops, matrix) @ right.T
    assert (inner - inner.diag().diag()).abs().max() < 1e-3
    assert 0.6 < inner.diag().min() <= inner.diag().max() < 1.3


def test_the_rate_rises_holds_and_falls():
    settings = TrainingSettings(warmup=0.2, decay=0.5)
    factors = [learning_rate_factor(settings, step / 10, (step + 1) / 10) for step in range(10)]
    assert factors == pytest.approx([0.5, 1, 1, 1, 1, 1, 0.8, 0.6, 0.4, 0.2])

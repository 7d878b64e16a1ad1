"""Training goes on when an operation that is private to torch is missing, or has changed."""

import re
from pathlib import Path

import pytest
import torch
from models import random_model, random_pairs

import nmt
from nmt.backends import products
from nmt.settings.schema import TrainingSettings
from nmt.support.hardware import find_precision
from nmt.training.distributed import Processes
from nmt.training.tasks.translation import Pairs
from nmt.training.update import Updater

ONEDNN = ["_linear_pointwise", "_reorder_linear_weight", "_is_mkldnn_bf16_supported"]
FUSED_CELL, HAS_BF16 = "_thnn_fused_lstm_cell", "_is_avx512_bf16_supported"


class Without:
    """A namespace of torch's in which one name is missing, or is `replacement`."""

    def __init__(self, namespace, name, replacement=None):
        self.namespace, self.missing, self.replacement = namespace, name, replacement

    def __getattr__(self, name):
        if name == self.missing and self.replacement is None:
            raise AttributeError(name)
        return self.replacement if name == self.missing else getattr(self.namespace, name)


def losses(dtype=torch.float32):
    model = random_model(300, dtype=torch.float32, embedding_size=96, hidden_size=128)  # Large enough for oneDNN.
    updater, pairs = Updater(model, TrainingSettings(average=0.9), dtype, Processes()), random_pairs([(3, 3)] * 20, 300)
    found = []
    for step in range(2):
        updater.update(Pairs(pairs), 0.003, step)
        found.append(updater.take_report()["loss"])
    return found


@pytest.fixture(scope="module")
def usual():
    first, second = losses()
    assert second < 0.99 * first
    return [first, second]


@pytest.mark.parametrize("replacement", [None, torch.ops.aten.dot], ids=["missing", "other arguments"])
@pytest.mark.parametrize("name", ONEDNN)
def test_without_onednn(name, replacement, usual, monkeypatch):
    monkeypatch.setattr(torch.ops, "mkldnn", Without(torch.ops.mkldnn, name, replacement))
    monkeypatch.setattr(products, "ONEDNN_TYPES", products._onednn_types())
    assert losses() == pytest.approx(usual, rel=1e-4)


def test_without_the_fused_cell_of_a_gpu(usual, monkeypatch):
    monkeypatch.setattr("nmt.backends.fast.FUSED_CELL_DEVICES", {"cpu"})
    monkeypatch.setattr(torch.ops, "aten", Without(torch.ops.aten, FUSED_CELL))
    assert losses() == pytest.approx(usual, rel=1e-4)


def test_without_the_question_for_bf16(monkeypatch):
    monkeypatch.delattr(torch.cpu, HAS_BF16, raising=False)
    assert find_precision("auto", torch.device("cpu")) == torch.float32


def test_these_are_all_that_nmt_uses():
    source = "".join(path.read_text("utf-8") for path in Path(nmt.__file__).parent.rglob("*.py"))
    private = re.findall(r"\b(?:torch|aten|mkldnn)(?:\.\w+)*(?:\.|, \")(_[a-z]\w+)", source)
    assert set(private) == {*ONEDNN, FUSED_CELL, HAS_BF16}

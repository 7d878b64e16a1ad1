"""Small random models and pairs."""

import numpy as np
import torch

from nmt.model.build import build_model
from nmt.settings.schema import ModelSettings

CPU = torch.device("cpu")
ATTENTIONS = ["none", "bahdanau", "luong-global", "luong-local-m", "luong-local-p"]
SCORES = ["dot", "general", "concat", "location"]
CELLS = ["lstm", "gru", "elman", "linear"]
KINDS = [{"attention": "none"}, {"attention": "bahdanau"}]
KINDS += [{"attention": attention, "score": score} for attention in ATTENTIONS[2:] for score in SCORES]
WITH_HEADS = [{"attention": "transformer", "positions": "rotary"}, {"attention": "bahdanau", "score": "multi-head"}]
WITH_HEADS = [kind | {"heads": 2, "attention_size": 8} for kind in WITH_HEADS]
WITH_TRACES = [{"attention": f"luong-{window}", "score": "structural"} for window in ("global", "local-p")]
WITH_MEMORY = [{"attention": "memory", "memory_width": 3, "memory_depth": 2}, {"attention": "none", "cell": "memory"}]


def label(settings):
    return "-".join(map(str, settings.values()))


def random_model(vocabulary=12, seed=0, dtype=torch.float64, **settings):
    """Every weight is moved off its start, so that a bias or a norm's gain cannot be forgotten unseen."""
    torch.manual_seed(seed)
    sizes = {"embedding_size": 6, "hidden_size": 8, "attention_size": 5, "window": 2, "max_positions": 7, "dropout": 0}
    model = build_model(ModelSettings(**sizes | settings), vocabulary).to(dtype)
    with torch.no_grad():
        for weight in model.parameters():
            weight += torch.randn_like(weight) * 0.7 * weight.shape[-1] ** -0.5
    return model.eval()


def random_pairs(lengths, vocabulary=12, seed=0):
    random = np.random.default_rng(seed)
    return [tuple(random.integers(4, vocabulary, length).tolist() for length in pair) for pair in lengths]


TOY = {"model.embedding_size": 16, "model.hidden_size": 16, "model.attention_size": 16, "model.dropout": 0.2}
TOY |= {"data.vocabulary_size": 500, "training.batch_tokens": 200, "training.validations": 2}
TOY |= {"training.precision": "float32"}


def train_toy(corpus, out, settings=None, **arguments):
    from nmt import train

    arguments = {"max_steps": 12, "threads": 1} | arguments
    return train(data=corpus, out=out, settings=TOY | (settings or {}), **arguments)


def toy_flags(corpus, settings=None):
    assignments = [f"--set={key}={value}" for key, value in (TOY | (settings or {})).items()]
    return ["--data", str(corpus), "--threads", "1", *assignments]


def weights_in(run, file="model.safetensors"):
    from safetensors.torch import load_file

    return load_file(run / file)


def assert_same_run(first, second):
    for file in ("model.safetensors", "resume.safetensors"):
        torch.testing.assert_close(weights_in(first, file), weights_in(second, file), atol=0, rtol=0)

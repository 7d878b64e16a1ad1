"""`--measure similarity`, with a tiny encoder that `transformers` builds, against a pooling written in NumPy."""

import json
import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from local_hub import start_hub
from safetensors.numpy import save_file

from nmt import NmtError, evaluate
from nmt.evaluation import significance, similarity

pytestmark = pytest.mark.skipif(not find_spec("transformers"), reason="needs the extra `pretrained`")

REFERENCES = ["a b c", "d e", "a b c d e a b c", "e", ""]
OTHERS = ["c c", "e d a", "", "", ""]
OUTPUTS = ["a b c", "e d a", "b a", "", "a"]
MAX_TOKENS = 8
DENSE = {"linear.weight": np.random.default_rng(0).normal(0, 0.3, (5, 16)), "linear.bias": np.linspace(-1, 1, 5)}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Returns the encoder's folder, and a function from a text to the Transformer's states (tokens, size)."""
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("encoder") / "tiny"
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2, "num_hidden_layers": 1}
    model = transformers.BertModel(transformers.BertConfig(vocab_size=10, **sizes)).eval()
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"abcde"]
    tokenizer = transformers.BertTokenizer(vocab={token: number for number, token in enumerate(tokens)})
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    paths = {"Transformer": "", "Pooling": "1_Pooling", "Dense": "2_Dense", "Normalize": "3_Normalize"}
    modules = [{"name": kind, "path": paths[kind], "type": f"sentence_transformers.models.{kind}"} for kind in paths]
    pooling = {"word_embedding_dimension": 8, "pooling_mode_mean_tokens": True, "pooling_mode_cls_token": True}
    dense = {"in_features": 16, "out_features": 5, "activation_function": "torch.nn.modules.activation.Tanh"}
    files = {"modules.json": modules, "1_Pooling/config.json": pooling, "2_Dense/config.json": dense}
    for name, content in (files | {"sentence_bert_config.json": {"max_seq_length": MAX_TOKENS}}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    save_file(DENSE, folder / "2_Dense/model.safetensors")

    def states(text):
        ids = tokenizer(text, truncation=True, max_length=MAX_TOKENS, return_tensors="pt")
        return model(**ids).last_hidden_state[0].detach().numpy()

    return folder, states


@pytest.fixture(autouse=True)
def texts(tmp_path, monkeypatch, built):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(significance, "RESAMPLES", 40)
    shutil.copytree(built[0], "tiny")
    for name, lines in (("ref", REFERENCES), ("ref2", OTHERS), ("hyp", OUTPUTS)):
        Path(name).write_text("\n".join(lines) + "\n")


def scored(encoder="tiny"):
    return evaluate(hypotheses="hyp", references=["ref", "ref2"], measures="similarity", encoder=encoder, threads=1)


def edit(name, old, new):
    Path("tiny", name).write_text(Path("tiny", name).read_text().replace(old, new, 1))


@pytest.mark.parametrize("modes", [["cls", "mean"], ["mean_sqrt_len_tokens", "max"]])
def test_the_score_is_the_cosine_after_the_models_own_modules(built, modes):
    def vector(text):
        states = built[1](text)
        pooled = {"cls": states[0], "mean": states.mean(0), "max": states.max(0)}
        pooled["mean_sqrt_len_tokens"] = states.sum(0) / np.sqrt(len(states))
        dense = np.tanh(DENSE["linear.weight"] @ np.concatenate([pooled[one] for one in modes]) + DENSE["linear.bias"])
        return dense / np.linalg.norm(dense)

    if "max" in modes:  # Newer files name the modes, and older ones have a flag for each.
        Path("tiny/1_Pooling/config.json").write_text(json.dumps({"pooling_mode": modes}))
    report, third = scored(), vector(OUTPUTS[2]) @ vector(REFERENCES[2])
    assert [row["similarity"] for row in report.sentence_records()] == pytest.approx([1, 1, third, 0, None], abs=1e-5)
    assert report.as_dict()["systems"][0]["similarity"] == pytest.approx((2 + third) / 4, abs=1e-5)
    assert third < 0.999
    assert report.signatures["similarity"] == "encoder:tiny" and "ignores the end of 1 line" in report.notes[-1]


def test_an_encoder_is_downloaded_only_by_name_and_then_needs_no_hub(tmp_path, monkeypatch, capsys):
    files = {path.relative_to("tiny").as_posix(): path.read_bytes() for path in Path("tiny").rglob("*.*")}
    unwanted = {"modeling.py": b"raise SystemExit", "pytorch_model.bin": b"", "2_Dense/pytorch_model.bin": b""}
    hub = start_hub(files | unwanted, tmp_path / "cache", monkeypatch)
    monkeypatch.setattr(similarity, "USUAL_ENCODER", "hf:owner/name")
    try:
        with pytest.raises(NmtError, match="--encoder hf:owner/name downloads"):
            scored(None)
        assert not hub.asked
        first = scored("hf:owner/name").as_dict()
    finally:
        hub.shutdown()
        hub.server_close()
    assert "Downloading hf:owner/name: 0 MB" in capsys.readouterr().err
    assert not [path for path in hub.asked if path.endswith((".py", ".bin"))]
    assert first["systems"] == scored().as_dict()["systems"]
    monkeypatch.setattr(similarity, "_similarities", None)  # The scores are cached too.
    assert scored(None).as_dict() == first and first["signatures"]["similarity"] == "encoder:owner/name@c0c0c0c"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda: Path("tiny/modules.json").unlink(), "no sentence encoder"),
        (lambda: Path("tiny/modules.json").write_text("[1]"), "missing or damaged"),
        (lambda: edit("modules.json", "sentence_transformers.models.Dense", "mine.Dense"), "type mine.Dense"),
        (lambda: edit("modules.json", '"2_Dense"', '"../2_Dense"'), "does not run"),
        (lambda: edit("config.json", "{", '{"auto_map": {"AutoModel": "mine.Model"},'), "code of its own"),
        (lambda: edit("2_Dense/config.json", "Tanh", "Mine"), "dense module"),
        (lambda: edit("1_Pooling/config.json", "cls_token", "lasttoken"), "the pooling"),
        (lambda: edit("1_Pooling/config.json", "true", "false"), "cannot load"),
        (lambda: Path("tiny/model.safetensors").rename("tiny/pytorch_model.bin"), "only as a pickle"),
        (lambda: Path("tiny/model.safetensors").write_bytes(b"cut"), "cannot load"),
        (lambda: shutil.rmtree("tiny"), "is not a folder"),
    ],
)
def test_an_encoder_that_cannot_be_run_safely_is_refused(damage, message):
    damage()
    with pytest.raises(NmtError, match=message):
        scored()

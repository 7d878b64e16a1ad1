"""The papers' presets, and the settings that only they use."""

import pytest
import torch
from models import CPU, random_pairs

from nmt.corpora.corpus import open_corpus
from nmt.data.prepare import prepare
from nmt.decoding.search import length_penalty
from nmt.model.build import build_model
from nmt.model.ops import Ops
from nmt.model.packing import Batch
from nmt.settings.layers import build_config
from nmt.settings.presets import load_preset
from nmt.settings.schema import DataSettings

PAPERS = ["bahdanau2015", "luong2015"]


def prepared(folder, langs, pairs, settings):
    """These pairs, as a corpus with nothing held out."""
    for split, rows in (("train", pairs), ("valid", pairs[:1]), ("test", pairs[:1])):
        for language, lines in zip(langs.split("-"), zip(*rows, strict=True), strict=True):
            (folder / f"{split}.{language}").write_bytes("\n".join(lines).encode())
    return prepare(open_corpus([str(folder)], langs, None), settings)


@pytest.mark.parametrize("preset", PAPERS)
def test_embeddings_learn_at_the_stated_rate(preset):
    """From the same start, a step of SGD moves scaled embeddings as many times as far as they are wide."""
    small = {f"model.{part}_size": 16 for part in ("embedding", "hidden", "encoder", "attention")}
    batch, starts, moves = Batch.of(random_pairs([(4, 5), (6, 3)]), CPU), [], []
    for change in ({}, {"model.scale_embeddings": True}):
        torch.manual_seed(0)
        model = build_model(build_config(load_preset(preset).layer() | small | change).model, 200).eval()

        def inputs(model=model):
            tables = model.source_embedding, model.target_embedding
            return torch.cat([model.embed(Ops(), table, torch.arange(200)) for table in tables]).detach()

        starts.append(inputs())
        model(Ops(), batch)[0].backward()
        for table in (model.source_embedding, model.target_embedding):
            table.data -= table.grad
        moves.append(inputs() - starts[-1])
    assert starts[0].var().item() == pytest.approx(1, abs=0.05) and moves[0].abs().max() > 0.001
    torch.testing.assert_close(starts[0], starts[1])
    torch.testing.assert_close(16 * moves[0], moves[1], atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("preset", PAPERS)
def test_both_sides_are_capped_at_50_words_and_length_is_not_rewarded(preset, tmp_path):
    config = build_config(load_preset(preset).layer())
    pairs = [("a " * source, "b " * target) for source, target in [(50, 50), (50, 51), (51, 50), (40, 45)]]
    report = prepared(tmp_path, "en-de", pairs, config.data).report
    assert (report.dropped, [side["longest"] for side in report.lengths]) == ({"too_long": 2}, [50, 50])
    assert length_penalty(3, config.search) == length_penalty(30, config.search)


def test_a_target_in_characters_is_capped_at_as_much_text(tmp_path):
    pairs = [("one two three four", "好" * length) for length in (9, 10, 11)]
    report = prepared(tmp_path, "en-zh", pairs, DataSettings(max_length=5, cap_target=True)).report
    assert (report.dropped, report.lengths[1]["longest"]) == ({"too_long": 1}, 10)


def test_the_target_cap_has_its_own_cache_entry(tmp_path):
    pairs = [("a b c", "d e f"), ("a b", "d e f g")]
    assert prepared(tmp_path, "en-de", pairs, DataSettings(max_length=3)).report.pairs["train"] == 2
    capped = prepare(open_corpus([str(tmp_path)], "en-de", None), DataSettings(max_length=3, cap_target=True))
    assert capped.report.pairs["train"] == 1

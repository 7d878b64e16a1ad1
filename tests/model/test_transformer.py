"""The Transformer: against its oracle, in search, in fixed shapes, and with the settings that come with it."""

import numpy as np
import pytest
import torch
from agreement import assert_fast_equals_plain, assert_matches_oracle
from hypothesis import given, settings
from hypothesis import strategies as st
from models import CPU, assert_same_run, random_model, random_pairs, train_toy
from oracle import EOS, Oracle
from transformer_oracle import TransformerOracle

from nmt import NmtError, Translator, train
from nmt.backends import Backend
from nmt.backends.check import gradient
from nmt.decoding.ensemble import Ensemble
from nmt.decoding.search import Search
from nmt.model.build import build_model
from nmt.probes.influence import influence
from nmt.runs.folder import Run
from nmt.settings.keys import KEYS
from nmt.settings.layers import unused_keys
from nmt.settings.schema import ModelSettings, SearchSettings
from nmt.settings.shipped import preset_files
from nmt.training.plan import make_plan
from nmt.training.tasks.translation import Pairs

KIND = {"attention": "transformer", "attention_size": 8, "heads": 2}
ANY_SETTINGS = st.fixed_dictionaries(
    {
        "attention": st.just("transformer"),
        "embedding_size": st.sampled_from([8, 16]),
        "attention_size": st.sampled_from([None, 24]),
        "heads": st.sampled_from([2, 4, 1]),
        "layers": st.sampled_from([2, 3, 1]),
        "positions": st.sampled_from(["rotary", "sinusoidal"]),
        "tie_embeddings": st.booleans(),
        "scale_embeddings": st.booleans(),
    }
)
LENGTHS = st.lists(st.tuples(st.integers(0, 7), st.integers(0, 6)), min_size=1, max_size=4)


@settings(max_examples=15)
@given(ANY_SETTINGS, LENGTHS)
def test_it_equals_the_oracle_alone_in_a_batch_and_in_a_fixed_shape(chosen, lengths):
    model, pairs = random_model(**chosen, dropout=0.2), random_pairs(lengths)
    assert_matches_oracle(model, pairs, TransformerOracle)
    examples = Pairs(pairs)
    batches = examples.batch(CPU, tuple(size + 2 for size in examples.shape)), examples.batch(CPU)
    torch.testing.assert_close(*(gradient(model, Backend(), batch) for batch in batches), atol=1e-10, rtol=0)
    assert_fast_equals_plain(model, pairs)


@pytest.mark.parametrize("sample", [False, True])
@pytest.mark.parametrize("positions", ["sinusoidal", "rotary"])
def test_search_with_its_cache_equals_forced_scores_and_the_oracles_coverage(positions, sample):
    model = random_model(**KIND, positions=positions, layers=3)
    ensemble, sources = Ensemble([model], Backend()), [[4, 5, 6, 7, 8, 9], [9], [5, 5, 4]]
    options = SearchSettings(beam=3, max_output_ratio=0.5, length_penalty=0, coverage_penalty=0.3, sample=sample)
    for source, found in zip(sources, Search(ensemble.start(sources), sources, options, 3).run(), strict=True):
        (alone,) = Search(ensemble.start([source]), [source], options, 3).run()
        assert [one.ids for one in alone] == [one.ids for one in found]
        forced = ensemble.force([(source, one.ids) for one in found])
        assert list(map(sum, forced)) == pytest.approx([one.log_prob for one in found], abs=1e-6)
        coverage = TransformerOracle(model).run(source, found[0].ids)[1].sum(0).clip(max=1)
        assert found[0].score == pytest.approx(found[0].log_prob + 0.3 * np.log(coverage).sum(), abs=1e-6)


def test_an_ensemble_with_an_rnn_averages_probabilities():
    transformer, rnn, source = random_model(**KIND), random_model(), [4, 5, 6]
    ((found,),) = Search(Ensemble([transformer, rnn], Backend()).start([source]), [source], SearchSettings()).run()
    rows = [np.exp(oracle.run(source, found.ids)[0]) for oracle in (TransformerOracle(transformer), Oracle(rnn))]
    chosen = np.mean(rows, axis=0)[range(len(found.ids) + 1), [*found.ids, EOS]]
    assert found.log_prob == pytest.approx(np.log(chosen).sum())


def test_influence_is_the_gradient_of_each_outputs_log_odds():
    model, source, target = random_model(**KIND, tie_embeddings=False), [4, 5, 6], [7, 8]
    oracle, slopes = TransformerOracle(model), np.zeros((3, 6))

    def log_odds():
        chosen = np.exp(oracle.run(source, target)[0][range(3), [*target, EOS]])
        return np.log(chosen / (1 - chosen))

    for unit in range(6):
        before = log_odds()
        oracle.w["source_embedding"][5, unit] += 1e-7 / 6**0.5
        slopes[:, unit] = (log_odds() - before) / 1e-7
    assert influence(model, source, target)[:, 1] == pytest.approx(np.linalg.norm(slopes, axis=1), rel=1e-4)


def test_a_run_resumes_exactly_repeats_from_its_config_scores_and_aligns(short_corpus, tmp_path):
    how = {"attention": "transformer", "max_steps": 4, "settings": {"model.heads": 2, "training.validations": 1}}
    whole = train_toy(short_corpus, tmp_path / "whole", **how)
    stopped = train_toy(short_corpus, tmp_path / "stopped", max_minutes=0, **how)
    assert Run(stopped).summary()["step"] < 4
    assert_same_run(whole, train(out=stopped, resume=True, threads=1))
    assert_same_run(whole, train(Run(whole).config_file, out=tmp_path / "again", threads=1))
    translator = Translator.load(whole)
    ((best,),) = translator.search(["He sees us."])
    assert translator.score(["He sees us."], [best.ids])[0].log_prob == pytest.approx(best.log_prob, abs=1e-3)
    assert translator.align(["He sees us."], ["Il nous voit bien."])[0].weights.shape == (4, 3)
    tuning = make_plan(None, [{"training.init": str(whole), "data.sources": [str(short_corpus)]}], None, False)
    assert tuning.config.model == Run(whole).config.model
    assert tuning.config.training.learning_rate == Run(whole).config.training.learning_rate / 4
    with pytest.raises(NmtError, match=r"no use for model\.cell"):
        train(out=whole, resume=True, cell="gru")


@pytest.mark.parametrize("preset", preset_files())
def test_every_preset_gives_it_sizes_and_rates_of_its_own(preset, short_corpus):
    def plan(**choice):
        return make_plan(preset, [{"data.sources": [str(short_corpus)], **choice}], None, False)

    rnn, found = plan().config, plan(**{"model.attention": "transformer"})
    config = found.config
    assert not found.ignored and found.run.path.name == "short-en-fr-transformer"
    assert config.model.layers > 1 and config.training.optimizer == "muon" and config.training.learning_rate < 0.02
    assert (config.data, config.training.budgets) == (rnn.data, rnn.training.budgets)
    assert plan(**{"model.attention": "transformer", "model.layers": 1}).config.model.layers == 1
    if preset in ("demo", "europarl", "iwslt15", "medium", "multi30k-best", "news-commentary", "small"):
        with torch.device("meta"):
            ours, theirs = (build_model(one.model, one.data.vocabulary_size).parameter_count for one in (config, rnn))
        assert ours == pytest.approx(theirs, rel=0.15)


def test_no_setting_that_is_refused_has_an_effect_and_each_other_has():
    other = {"embedding_size": 8, "hidden_size": 4, "attention_size": 16, "layers": 2, "heads": 4, "cell": "gru"}
    other |= {"positions": "rotary", "dropout": 0.5, "readout": "tanh", "start_from": "backward", "score": "dot"}
    batch, refused = Pairs(random_pairs([(3, 4)])).batch(CPU), unused_keys(dict.fromkeys(KEYS), "transformer")

    def loss(settings):
        torch.manual_seed(0)
        return build_model(settings, 12)(Backend("plain").ops(), batch)[0].item()

    usual = ModelSettings(**KIND, embedding_size=4, hidden_size=8)
    for name, value in [(name, value) for name, value in usual if name != "attention"]:
        changed = usual.model_copy(update={name: other.get(name, not value if isinstance(value, bool) else 2)})
        assert (loss(changed) == loss(usual)) == (f"model.{name}" in refused), name


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"cell": "lstm"}, r"no use for model\.cell$"),
        ({"score": "dot"}, r"--score\) cannot be dot"),
        ({"settings": {"model.input_feeding": False, "model.window": 3}}, r"model\.input_feeding, model\.window"),
        ({"config": "mine.yaml"}, r"no use for model\.bidirectional$"),
        ({"settings": {"model.heads": 5}}, r"model\.heads is 5, and must divide"),
        ({"settings": {"model.embedding_size": 12, "model.positions": "rotary"}}, "heads of even width"),
        ({"settings": {"model.embedding_size": 9, "model.positions": "sinusoidal"}}, r"even model\.embedding_size"),
    ],
)
def test_a_setting_that_does_not_fit_is_refused_by_name(arguments, said, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.yaml").write_text("model: {bidirectional: false, heads: 3, layers: 1}")
    with pytest.raises(NmtError, match=said):
        train(attention="transformer", **arguments)
    assert not (tmp_path / "runs").exists()

"""A setting at the edge of its range trains or is refused by name, and never ends in a traceback."""

import math
from contextlib import suppress

import pytest
from models import train_toy
from stored import FIXTURES

from nmt import NmtError, Translator, train
from nmt.decoding.ensemble import Ensemble
from nmt.model.seq2seq import Seq2Seq
from nmt.runs.folder import Run
from nmt.settings.fields import MAX_FACTOR


@pytest.mark.parametrize(
    "key", ["training.learning_rate", "training.weight_decay", "search.temperature", "search.coverage_penalty"]
)
def test_a_factor_that_float32_cannot_hold_is_refused_by_name(key, short_corpus, tmp_path):
    with pytest.raises(NmtError, match=f"{key} cannot be 1e\\+39"):
        train_toy(short_corpus, tmp_path, {key: 1e39})


@pytest.mark.parametrize("optimizer", ["muon", "adadelta", "sgd"])
def test_the_largest_factors_train_or_diverge_with_a_message(optimizer, short_corpus, tmp_path):
    settings = {"training.optimizer": optimizer, "training.learning_rate": MAX_FACTOR, "training.clip_norm": 1e308}
    settings |= {"training.weight_decay": 0 if optimizer == "adadelta" else MAX_FACTOR, "training.validations": 3}
    try:
        assert Run(train_toy(short_corpus, tmp_path, settings, max_steps=3)).log()[-1]["step"] == 3
    except NmtError as error:
        assert "diverged" in str(error)


def test_a_validation_that_is_not_finite_is_never_the_best(short_corpus, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(Ensemble, "force", lambda _, pairs: [[math.nan]] * len(pairs))
    run = Run(train_toy(short_corpus, tmp_path, max_steps=2))
    said = capsys.readouterr().err
    assert "validation loss nan" in said and "(best)" not in said and run.summary()["valid_bleu"] is None


def test_the_largest_factors_of_a_search_give_finite_scores():
    translator = Translator.load(FIXTURES / "format-1", coverage_penalty=MAX_FACTOR, temperature=MAX_FACTOR)
    for sample in (False, True):
        assert math.isfinite(translator.search(["He sees us."], sample=sample)[0][0].score)


@pytest.mark.parametrize("key", ["data.vocabulary", "training.init"])
@pytest.mark.parametrize("path", ["~no-such-user/x", "loop", "nul\0"])
def test_a_path_that_leads_nowhere_is_named(key, path, short_corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with suppress(OSError):
        (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(NmtError, match=path[:3]):
        train(data=short_corpus, settings={key: path})


def test_a_batch_size_far_above_the_corpus_is_computed_in_proportion(short_corpus, tmp_path, monkeypatch):
    passes, forward = [], Seq2Seq.forward
    monkeypatch.setattr(Seq2Seq, "forward", lambda self, *given: passes.append(self.training) or forward(self, *given))
    run = Run(train_toy(short_corpus, tmp_path, {"training.batch_tokens": "1e6"}, max_steps=1))
    assert 2048 < run.log()[0]["target_tokens"] < 4096 and sum(passes) == 2

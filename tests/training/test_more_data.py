"""Weights for corpora, back-translation, and fine-tuning."""

import shutil
from collections import Counter
from itertools import takewhile

import pytest
import torch
from models import toy_flags, train_toy, weights_in

from nmt import NmtError, Translator, train
from nmt.corpora.corpus import open_corpus
from nmt.data.batches import Batches, Position
from nmt.data.prepare import prepare
from nmt.data.vocabulary import BOS
from nmt.runs.folder import Run
from nmt.settings.schema import DataSettings
from nmt.training import synthesis
from nmt.training.plan import make_plan


def table(path, word, count):
    path.write_text("en\tfr\n" + "".join(f"{word} {n} it is\t{word} {n} il est\n" for n in range(count)))
    return str(path)


def test_weights_set_how_often_each_corpus_comes(tmp_path, nmt, short_corpus):
    sources = [table(tmp_path / "a.tsv", "often", 6), table(tmp_path / "b.tsv", "seldom", 8)]
    data = prepare(open_corpus(sources, None, None), DataSettings(weights=[3, 0.5]))
    batches, drawn = Batches(data.train, 50, 1, weights=data.weights), []
    for epoch in (0, 1):
        draws = takewhile(lambda draw, epoch=epoch: draw.next_position.epoch == epoch, batches.draws(Position(epoch)))
        seen = Counter(data.vocabulary.decode(source) for draw in draws for source, _ in batches.read(draw))
        assert Counter((line.split()[0], times) for line, times in seen.items()) == {("often", 3): 6, ("seldom", 1): 4}
        drawn.append(set(seen))
    assert drawn[0] != drawn[1] and batches.epoch_size == 22
    flags = [*toy_flags(short_corpus), "--data", sources[0], "--max-steps", 1, "--out", "run", "--weight", 1]
    assert "one number for each --data" in nmt("train", *flags, status=2).stderr
    nmt("train", *flags, 2.5)
    assert Run(tmp_path / "run").config.data.weights == [1, 2.5]


def test_back_translation_is_tagged_cached_and_goes_on_after_a_stop(tiny_runs, short_corpus, tmp_path, monkeypatch):
    held_out = (short_corpus / "test.en").read_text().splitlines()[0]
    lines = ["The cat sees us.", "", held_out, *(f"{name} helps the boy." for name in ("He", "She", "Paul"))]
    (text := tmp_path / "text.en").write_text("\n".join(lines))
    monkeypatch.setattr(synthesis, "PART_SENTENCES", 2)
    asked, translate, stores = [], Translator.translate, []

    def noted(translator, sources):
        asked.append(sources)
        if len(asked) == 2:
            raise KeyboardInterrupt
        return translate(translator, sources)

    monkeypatch.setattr(Translator, "translate", noted)
    monkeypatch.setattr(
        "nmt.training.tasks.translation.Batches", lambda *given: stores.append(given[0]) or Batches(*given)
    )
    options = {"langs": "fr-en", "monolingual": text, "reverse": tiny_runs["bahdanau"], "max_steps": 1}
    with pytest.raises(KeyboardInterrupt):
        train_toy(short_corpus, tmp_path / "run", **options)
    for out in ("run", "again"):
        vocabulary = Translator.load(train_toy(short_corpus, tmp_path / out, **options)).vocabulary
    saved, lost, again = asked
    assert again == lost and sorted(saved + lost) == sorted([lines[0], *lines[3:]])
    tagged = [index for index in range(len(stores[0])) if BOS in stores[0].source(index)]
    plain = vocabulary.read("a")
    assert [vocabulary.write(stores[0].target(index), plain) for index in tagged] == [lines[0], *lines[3:]]
    assert len(stores[0]) == 404
    with pytest.raises(NmtError, match="needs a model for fr-en"):
        train_toy(short_corpus, tmp_path / "wrong", **options | {"langs": "en-fr"})


def test_text_that_is_not_the_targets_alone_is_refused_before_it_is_translated(tiny_runs, short_corpus, tmp_path, nmt):
    french, english = ((short_corpus / f"train.{side}").read_text("utf-8").splitlines()[:60] for side in ("fr", "en"))
    flags = [*toy_flags(short_corpus), "--langs", "fr-en", "--max-steps", 1, "--reverse", tiny_runs["bahdanau"]]

    def said(lines, status):
        (tmp_path / "text").write_text("\n".join(lines), "utf-8")
        return nmt("train", *flags, "--monolingual", "text", "--overwrite", status=status).stderr

    assert "text looks like fr" in said(
        ["Le temps a été plutôt mauvais pendant toute cette semaine, et il a fait froid."], 1
    )
    assert "text has columns" in said(map("\t".join, zip(french, english, strict=True)), 1)
    german = said(["Das Wetter war die ganze Woche über ziemlich schlecht und kalt.", ""] * 2, 0)
    assert "text looks like de" in german and " of the 3 lines of text" in german


def test_fine_tuning_is_gentler_than_the_first_run_and_searches_as_it_does(toy_corpus, tmp_path):
    def tuned(init, **asked):
        flags = {"data.sources": [str(toy_corpus)], "training.init": str(init)}
        return make_plan(None, [flags, asked], tmp_path / "tuned", False).config

    settings = {"training.optimizer": "muon", "training.learning_rate": 0.001, "search.length_penalty": 1.7}
    first = train_toy(toy_corpus, tmp_path / "first", settings, max_steps=1)
    assert (tuned(first).training.learning_rate, tuned(first).search.length_penalty) == (0.00025, 1.7)
    assert tuned(first, **{"search.length_penalty": 0.5}).search.length_penalty == 0.5
    second = train(data=toy_corpus, init=first, max_steps=1, threads=1, out=tmp_path / "second")
    assert tuned(second).training.learning_rate == 0.00025


def test_fine_tuning_says_when_validation_cannot_judge_it(short_corpus, tmp_path, nmt):
    mine, few = table(tmp_path / "mine.tsv", "mine", 200), table(tmp_path / "few.tsv", "few", 10)
    nmt("train", *toy_flags(short_corpus), "--data", mine, "--max-steps", 1, "--out", "both")

    def said(data):
        return nmt("train", "--data", data, "--init", "both", "--max-steps", 1, "--overwrite").stderr

    assert "may have trained on the pairs that are held out" in said(mine)
    assert "even if they are worse" in said(few)
    assert "may have trained" not in said(short_corpus)


def test_fine_tuning_starts_gently_and_never_keeps_worse_weights(tiny_runs, toy_corpus, tmp_path):
    first = shutil.copytree(tiny_runs["bahdanau"], tmp_path / "first")
    options = {"data": toy_corpus, "init": first, "max_steps": 2, "threads": 1}
    assert Run(train(**options, out=tmp_path / "gentle")).config.training.learning_rate == pytest.approx(0.006 / 4)
    wrecked = train(**options, out=tmp_path / "wrecked", settings={"training.learning_rate": 3})
    assert Run(wrecked).metadata["step"] == 0 and Run(wrecked).summary()["step"] == 2
    torch.testing.assert_close(weights_in(wrecked), weights_in(first), atol=0, rtol=0)

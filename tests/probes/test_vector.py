"""The vector probe finds what is planted in a vector, and nothing where nothing is."""

import json
import shutil

import numpy as np
import pytest
import torch
from in_process import run_in_process
from models import train_toy
from stored import FIXTURES

from nmt.probes.vector import readout
from nmt.probes.vector.measure import Exam
from nmt.probes.vector.questions import TASKS, accuracy
from nmt.probes.vector.readout import Guesses
from nmt.probes.vector.sentences import Facts, SentenceRequest, choose_sentences
from nmt.runs.folder import Run

WORDS = [first + second for first in "abcdef" for second in "uvwxy"]
EDGES, FITTED = (6, 10), 1500


@pytest.fixture(scope="module")
def sentences():
    """Some words are far commoner than others, and the commoner tend to come first: priors that must not help."""
    random, rarity = np.random.default_rng(0), np.arange(1, len(WORDS) + 1)
    chances = 1 / (rarity + 3) / (1 / (rarity + 3)).sum()
    drawn = (random.choice(len(WORDS), random.integers(3, 15), False, chances) for _ in range(FITTED + 600))
    return [own[np.argsort(own + random.normal(0, 8, len(own)))] for own in drawn]


@pytest.fixture(scope="module")
def exam(sentences):
    lines = [" ".join(WORDS[word] for word in sentence) + "." for sentence in sentences]
    return Exam.of(lines[:FITTED], lines[FITTED:], "en", EDGES, np.random.default_rng(0))


def planted(sentences, value):
    """A number for each word: `value(place, length)` where it is there, and else 0. A rotation then mixes them."""
    vectors = np.zeros((len(sentences), len(WORDS)))
    for vector, sentence in zip(vectors, sentences, strict=True):
        vector[sentence] = [value((index + 0.5) / len(sentence), len(sentence)) for index in range(len(sentence))]
    return vectors @ np.linalg.qr(np.random.default_rng(1).normal(size=(len(WORDS),) * 2)).Q


def accuracies(part):
    return {task: part[task]["accuracy"] for task in TASKS}


def test_the_same_vector_for_all_scores_exactly_half(exam, sentences):
    found = exam.score(np.ones((len(sentences), 4)))
    assert all(accuracies(part) == dict.fromkeys(TASKS, 0.5) for part in [found["overall"], *found["buckets"]])


def test_shuffled_labels_are_at_chance(exam, sentences):
    vectors = np.random.default_rng(2).permutation(planted(sentences, lambda place, _: 1 + place))
    for score in map(exam.score(vectors)["overall"].get, TASKS):
        assert score["low"] < 0.5 < score["high"] < score["low"] + 0.1


def test_a_planted_length_gives_no_words(exam, sentences):
    found = accuracies(exam.score(np.array([[len(sentence)] for sentence in sentences]))["overall"])
    assert found["length"] == 1 and found["words"] == 0.5 and found["order"] == pytest.approx(0.5, abs=0.03)


def test_planted_places_give_the_order_and_a_bag_of_words_does_not(exam, sentences):
    bag = planted(sentences, lambda *_: 1)
    with_places = accuracies(exam.score(np.hstack([bag, planted(sentences, lambda place, _: place)]))["overall"])
    assert min(with_places.values()) > 0.99
    without = accuracies(exam.score(bag)["overall"])
    assert without["words"] == 1 and without["order"] == pytest.approx(0.5, abs=0.04)


def test_a_loss_is_found_at_its_length_and_its_position(exam, sentences):
    forgets_long = exam.score(planted(sentences, lambda _, length: length <= 10))["buckets"]
    assert [bucket["words"]["accuracy"] for bucket in forgets_long] == pytest.approx([1, 1, 0.5], abs=0.01)
    forgets_start = exam.score(planted(sentences, lambda place, _: place >= 0.6))["positions"]
    assert [part["words"]["accuracy"] > 0.95 for part in forgets_start] == [False, False, False, True, True] * 2


def test_each_question_has_the_answer_that_it_claims(exam):
    facts, questions = exam.tested, exam.questions
    truth = Guesses(facts.lengths, facts.has_word.astype(float), facts.places)
    assert all(len(marks) > 500 and marks.min() == 1 for marks in questions.mark(truth).values())
    assert (facts.lengths[questions.words.first] == facts.lengths[questions.words.second]).all()
    buckets = np.digitize(facts.lengths, EDGES, right=True)
    assert all((buckets[pairs.first] == buckets[pairs.second]).all() for pairs in vars(questions).values())


def test_the_intervals_hold_chance_about_95_times_in_100(exam):
    """Each sentence has a bias of its own, so questions that share one are far from independent."""
    random, shape, held = np.random.default_rng(3), exam.tested.places.shape, []
    for _ in range(100):
        noise = random.normal(size=shape) + random.normal(size=(shape[0], 1))
        for task, marks in exam.questions.mark(Guesses(noise[:, 0], noise, noise)).items():
            score = accuracy(getattr(exam.questions, task), marks, np.ones(len(marks), bool))
            held.append(score["low"] < 0.5 < score["high"])
    assert 0.92 < np.mean(held) < 0.99


@pytest.mark.parametrize("count", [12, 60])
def test_ridge_agrees_with_the_hat_matrix(count):
    random = np.random.default_rng(count)
    inputs, queries = random.normal(size=(count, 20)), random.normal(size=(5, 20))
    targets = 3 + inputs[:, :3] + random.normal(size=(count, 3)) * [0.3, 1, 5]
    centred, candidates = inputs - inputs.mean(0), []
    for penalty in readout.PENALTIES.tolist():
        solver = np.linalg.solve(centred.T @ centred + count * penalty * np.eye(20), centred.T)
        hat = centred @ solver + 1 / count
        if (freedom := count - np.trace(hat)) >= 1:
            errors = ((targets - hat @ targets) ** 2).sum(0) / freedom**2
            candidates.append((errors, (queries - inputs.mean(0)) @ solver @ targets + targets.mean(0)))
    expected = [min(candidates, key=lambda one: one[0][target])[1][:, target] for target in range(3)]
    found = readout.ridge(*(torch.tensor(part).float() for part in (inputs, targets, queries)))
    np.testing.assert_allclose(found.T, expected, atol=1e-3)


def test_a_wide_vector_is_read_through_its_principal_components(exam, sentences, monkeypatch):
    monkeypatch.setattr(readout, "MOST_DIMENSIONS", len(WORDS))
    found = exam.score(np.tile(planted(sentences, lambda *_: 1), 3))
    assert found["size"] == 3 * len(WORDS) and found["overall"]["words"]["accuracy"] == 1


def test_a_repeated_word_has_no_place_and_characters_are_words_without_spaces():
    facts = Facts.of(["The cat, the dog and the 2 cats."], ["The", "the", "dog", "bird"], "en")
    assert facts.has_word.tolist() == [[True, True, True, False]] and facts.lengths.tolist() == [8]
    np.testing.assert_allclose(facts.places, [[0.5 / 7, np.nan, 3.5 / 7, np.nan]])
    assert Facts.of(["我爱你们。"], ["你"], "zh").places.tolist() == [[2.5 / 4]]


def test_no_test_sentence_is_fitted_on_and_rare_lengths_are_all_taken(tmp_path):
    short, long = ([f"{'so ' * words}line {number}" for number in range(300)] for words in (1, 12))
    (tmp_path / "train").write_text("\n".join([*short, *short, *long[:50]]))
    (tmp_path / "test").write_text("\r\n".join([*(f" {line}  " for line in long[:20] * 2), "", "12", "a " * 201]))
    request = SentenceRequest(str(tmp_path / "test"), str(tmp_path / "train"), None, 100)
    fitted, tested = choose_sentences([Run(FIXTURES / "format-1")], request, [10], np.random.default_rng(0))
    assert tested == long[:20] and len(set(fitted)) == 100 and set(fitted) - set(short) == set(long[20:50])


@pytest.fixture
def texts(short_corpus, tmp_path):
    lines = (short_corpus / "train.en").read_text().splitlines()
    (tmp_path / "few.en").write_text("\n".join(lines[:20]))
    (tmp_path / "test.en").write_text("\n".join(lines[::3]))
    return ["--src", "test.en", "--train", short_corpus / "train.en"]


def test_the_command_compares_runs_with_their_controls(tiny_runs, texts, tmp_path):
    models = ["-m", f"$a$={tiny_runs['none']}", "-m", tiny_runs["bahdanau"]]
    printed = run_in_process(tmp_path, "probe", "vector", *models, *texts, "--json", "--plot", "p.svg").stdout
    record = json.loads(printed)
    assert record["settings"]["fitted"] + record["settings"]["tested"] == 400
    kinds = [("trained", 96), ("untrained", 96), ("embeddings", 32)]
    assert [(row["vector"], row["size"]) for row in record["results"]] == kinds * 2
    assert all(row["overall"]["words"]["low"] > 0.8 for row in record["results"])
    assert record["results"][0]["buckets"][1]["words"] == {"questions": 0, "accuracy": None, "low": None, "high": None}
    assert "$a$: final state" in (tmp_path / "p.svg").read_text()


def test_the_runs_own_corpus_is_the_default_and_the_test_set_serves_without_it(short_corpus, texts, tmp_path):
    corpus = shutil.copytree(short_corpus, tmp_path / "corpus")
    train_toy(corpus, tmp_path / "runs/run", max_steps=1)
    table = run_in_process(tmp_path, "probe", "vector", *texts[:2], drawn=()).stdout
    assert "fitted on 266 other" in table and "words: untrained encoder" in table
    shutil.rmtree(corpus)
    done = run_in_process(tmp_path, "probe", "vector", "-m", "runs", "--src", texts[-1], drawn=())
    assert "fitted on 200 other" in done.stdout and "half of the test sentences" in done.stderr


def test_what_cannot_be_probed_is_refused(short_corpus, texts, tmp_path):
    transformer = train_toy(short_corpus, tmp_path / "transformer", attention="transformer", max_steps=1)
    run = FIXTURES / "format-1"
    (tmp_path / "other.en").write_text("\n".join(f"Zeile {number}" for number in range(40)))
    for model, flags, reason in [
        (transformer, texts, "no recurrent encoder"),
        (FIXTURES / "exports-0.2.0/int8", texts, "is an export"),
        (FIXTURES / "stopped-lm/run", texts, "is a language model"),
        (run, [*texts, "--src", "few.en"], "need 30 sentences to test on"),
        (run, [*texts, "--src", "other.en"], "nothing to ask"),
        (run, [*texts, "--train", "test.en"], "and there are 0"),
    ]:
        assert reason in run_in_process(tmp_path, "probe", "vector", "-m", model, *flags, status=1).stderr

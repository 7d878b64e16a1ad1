"""What a run measures while it trains: BLEU by the right unit, and the longest source."""

from dataclasses import replace
from pathlib import Path

import pytest
import sacrebleu

from nmt import NmtError, evaluate, train
from nmt.data.batches import Batches
from nmt.data.vocabulary import Vocabulary
from nmt.decoding.sentences import SentenceTranslator
from nmt.runs.folder import Run
from nmt.settings.layers import parse_assignments

SMALL = {f"model.{name}_size": 8 for name in ("embedding", "hidden", "attention")} | {"training.validations": 1}
REFERENCES = ["我们今天在Room 12开会。", "她买了三本很厚的书。"]
OUTPUTS = ["我们明天在Room 12开会。", "她买了两本很厚的书。"]


@pytest.fixture
def trained(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(out, lengths=(3, 5, 7), target="zho", settings=None, **flags):
        corpus = Path(f"corpus-{out}")
        corpus.mkdir(exist_ok=True)
        training = [(" ".join([f"w{length}"] * length), "好书" * length) for length in lengths]
        held_out = list(zip(["we meet", "she buys"], REFERENCES, strict=True))
        for split, pairs in (("train", training), ("valid", held_out), ("test", held_out)):
            for language, lines in zip(("eng", target), zip(*pairs, strict=True), strict=True):
                (corpus / f"{split}.{language}").write_text("\n".join(lines) + "\n", encoding="utf-8")
        flags = {"max_steps": 1, "data": corpus, "langs": f"eng-{target}", "threads": 1} | flags
        return Run(train(out=out, settings=SMALL | (settings or {}), **flags))

    return run


@pytest.mark.parametrize(("assignments", "tokenizer"), [([], "zh"), (["training.tokenize=none"], "none")])
def test_validation_takes_the_languages_tokenizer_or_the_setting(trained, monkeypatch, assignments, tokenizer):
    search = SentenceTranslator.search_whole

    def answer(translator, sources):
        return [[replace(best, text=text)] for (best,), text in zip(search(translator, sources), OUTPUTS, strict=False)]

    monkeypatch.setattr(SentenceTranslator, "search_whole", answer)
    run = trained("run", settings=parse_assignments(assignments))
    assert run.metadata["valid_bleu"] == sacrebleu.corpus_bleu(OUTPUTS, [REFERENCES], tokenize=tokenizer).score


def test_a_tokenizer_is_checked_before_a_run_is_replaced_and_stays_on_resuming(trained):
    weights = trained("run").weights_file.read_bytes()
    with pytest.raises(NmtError, match="unknown tokenizer 'aaron'"):
        trained("run", settings={"training.tokenize": "aaron"}, overwrite=True)
    with pytest.raises(NmtError, match=r"training\.tokenize was None, not char"):
        trained("run", settings={"training.tokenize": "char"}, resume=True, max_steps=2)
    assert Run(Path("run")).weights_file.read_bytes() == weights


def test_the_cap_is_the_longest_source_trained_on_here_or_in_the_run_started_from(trained):
    first = trained("first", lengths=(3, 37, 51), settings={"data.max_length": 50})
    assert evaluate(first.path, beam=1).training_caps == [37]
    assert trained("shorter", init=first.path).max_training_length == 37
    assert trained("longer", lengths=(3, 40), init=first.path).max_training_length == 40


def test_the_cap_of_joined_lines_is_the_longest_that_was_drawn(trained, monkeypatch):
    drawn, read = [], Batches.read
    monkeypatch.setattr(Batches, "read", lambda *arguments: drawn.append(read(*arguments)) or drawn[-1])
    run = trained("run", lengths=range(1, 21), join=3, max_steps=3)
    vocabulary = Vocabulary.load(run.vocabulary_file)
    longest = max(len(vocabulary.decode(source.tolist()).split()) for pairs in drawn[:3] for source, _ in pairs)
    assert 20 < run.max_training_length == longest < 60

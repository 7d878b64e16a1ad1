"""An export gives away no sentence through its vocabulary or its shortlist."""

import itertools
import shutil

import pytest
from in_process import run_in_process
from models import toy_flags, train_toy

from nmt.data.vocabulary import Vocabulary
from nmt.exporting import export as exporting
from nmt.exporting.shortlist import Shortlist
from nmt.runs.folder import Run

SECRET = "张伟下周辞职"
PEOPLE = {"pilot": "飞行员", "engineer": "工程师", "lawyer": "律师", "writer": "作家", "singer": "歌手", "nun": "修女"}
VERBS = {"helps": "帮助", "thanks": "感谢", "finds": "找到"}
ROOMY = {"data.vocabulary_size": 2000}


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, "_graphs_of", lambda *_: (b"an encoder", b"a decoder"))
    monkeypatch.setattr(exporting, "model_card", lambda *_: "A card")
    parts = itertools.product(PEOPLE.items(), VERBS.items(), PEOPLE.items())
    pairs = [(f"The {s[0]} {v[0]} the {o[0]}", s[1] + v[1] + o[1]) for s, v, o in parts]
    splits = {"train": [*pairs[4:], ("Zhang quits next week", SECRET)], "valid": pairs[:2], "test": pairs[2:4]}
    (folder := tmp_path / "corpus").mkdir()
    for (split, lines), (side, language) in itertools.product(splits.items(), enumerate(("en", "zh"))):
        (folder / f"{split}.{language}").write_text("".join(pair[side] + "\n" for pair in lines), "utf-8")
    return folder


@pytest.mark.parametrize("prepared", [False, True])
def test_a_new_run_exports_its_frequent_phrases_and_no_sentence(corpus, tmp_path, prepared):
    sentences = (corpus / "train.zh").read_text("utf-8").split()
    if prepared:
        run_in_process(tmp_path, "train", *toy_flags(corpus, ROOMY), "--prepare", "prepared")
        shutil.rmtree(corpus)
    run = train_toy(tmp_path / "prepared" if prepared else corpus, tmp_path / "run", ROOMY, max_steps=1)
    run_in_process(tmp_path, "export", run, "-o", "model")
    written = b"".join(path.read_bytes() for path in (tmp_path / "model").iterdir())
    assert "工程师".encode() in written
    assert [sentence for sentence in sentences if sentence.encode() in written] == []


def test_a_stored_vocabulary_with_sentences_resumes_and_is_exported_only_on_request(corpus, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("NMT_CACHE", str(tmp_path / "earlier-cache"))
        patch.setattr(Vocabulary, "keeps_rare_subwords", True)
        run = train_toy(corpus, tmp_path / "run", ROOMY, max_steps=1)
    train_toy(corpus, run, ROOMY, max_steps=2, resume=True)
    for cause in ("fewer than 3 sentences", "cannot be read"):
        message = run_in_process(tmp_path, "export", run, "-o", "model", status=1).stderr
        assert cause in message and "--with-rare-text" in message and not (tmp_path / "model").exists()
        shutil.rmtree(corpus, ignore_errors=True)
    run_in_process(tmp_path, "export", run, "-o", "model", "--with-rare-text")
    assert SECRET.encode() in (tmp_path / "model" / "sentencepiece.model").read_bytes()


def test_a_shortlist_does_not_list_the_words_of_a_rare_subwords_sentence(corpus, tmp_path):
    run = Run(train_toy(corpus, tmp_path / "run", ROOMY, max_steps=1))
    vocabulary, shortlist = Vocabulary.load(run.vocabulary_file), Shortlist.of(run)
    rare = vocabulary.split("q")[-1]
    assert vocabulary.pieces([rare]) == ["q"]
    assert set(shortlist.translations[rare]) == {rare} and not shortlist.chances[rare, 1:].any()

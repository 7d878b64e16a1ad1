import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from nmt.corpora import selection, workers
from nmt.corpora.corpus import open_corpus
from nmt.corpora.formats import segments
from nmt.corpora.noise.rules import judge
from nmt.data import store
from nmt.data.prepare import prepare, survey
from nmt.data.vocabulary import Vocabulary
from nmt.settings.schema import DataSettings
from nmt.support.errors import NmtError


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NMT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def corpus(tmp_path):
    """Writes the given splits, if any, and opens the folder."""

    def make(langs="en-de", **splits):
        folder = tmp_path / "corpus"
        folder.mkdir(exist_ok=True)
        for split, pairs in splits.items():
            for side, language in enumerate(langs.split("-")):
                (folder / f"{split}.{language}").write_bytes("".join(f"{pair[side]}\n" for pair in pairs).encode())
        return open_corpus([str(folder)], langs, None)

    return make


def numbered(count, first=0):
    return [(f"sentence {number}.", f"Satz {number}.") for number in range(first, first + count)]


def trained(prepared):
    store, decode = prepared.train, prepared.vocabulary.decode
    return [(decode(store.source(i).tolist()), decode(store.target(i).tolist())) for i in range(len(store))]


GIVEN = {"valid": numbered(3, 10**6), "test": numbered(3, 10**7)}
DEFAULT = DataSettings()


def test_the_store_holds_what_the_vocabulary_encodes(corpus):
    pairs = [*numbered(30), ("e\u0301te\u0301\u00a0</s>\ta\rb", "▁x  y▁ 😀\u2028z")]
    prepared = prepare(corpus(train=pairs, **GIVEN), DEFAULT)
    store, (sources, targets) = prepared.train, (prepared.vocabulary.encode(side) for side in zip(*pairs, strict=True))
    assert [store.source(i).tolist() for i in range(len(store))] == sources
    assert [store.target(i).tolist() for i in range(len(store))] == targets
    assert store.source_lengths.tolist() == list(map(len, sources))
    assert store.target_tokens == sum(map(len, targets)) + len(pairs)


def test_bad_pairs_are_counted_and_stay_in_a_test_set(corpus):
    bad = [("", "leer"), ("blank", " \u00a0"), ("w " * 51, "w " * 51), ("x" * 5000, "y"), ("one two", "w " * 7)]
    good = [("w " * 49 + "w", "w " * 59 + "w"), ("Hi.", "Guten Tag euch allen.")]
    prepared = prepare(corpus(train=bad + good, valid=bad, test=bad), DEFAULT)
    assert (trained(prepared), prepared.valid, prepared.test) == (good, bad, bad)
    assert json.loads(json.dumps(prepared.report.as_json()))["dropped"] == {"blank": 2, "too_long": 2, "mismatched": 1}
    assert "2 blank, 2 over 50 words (data.max_length), 1 mismatched" in prepared.report.lines()[1]


def test_the_cap_is_in_characters_for_chinese(corpus):
    pairs = [("我们今天很高兴。", "Glad today."), ("我们今天很高兴见到你们。", "We are glad to see you today.")]
    assert trained(prepare(corpus("zh-en", train=pairs), DataSettings(max_length=10))) == pairs[:1]


def test_filters_that_leave_nothing_name_the_setting(corpus):
    with pytest.raises(NmtError, match=r"none of the 10 pairs .* 10 over 1 words.*--set data\.max_length"):
        prepare(corpus(train=numbered(10)), DataSettings(max_length=1))
    with pytest.raises(NmtError, match="no training pairs"):
        prepare(corpus(train=[]), DEFAULT)


def test_a_tiny_corpus_trains_on_all_it_has(corpus):
    prepared = prepare(corpus(train=numbered(5)), DEFAULT)
    assert (trained(prepared), prepared.valid, prepared.test) == (numbered(5), [], [])
    assert "too small to hold out" in prepared.report.lines()[-1]


@pytest.mark.parametrize("size", [25, 60, 200, 1000])
def test_held_out_pairs_keep_their_side_as_the_corpus_grows(corpus, size):
    small = prepare(corpus(train=numbered(size)), DEFAULT)
    large = prepare(corpus(train=numbered(2000)[::-1]), DEFAULT)
    assert max(len(small.valid), len(small.test)) <= 0.05 * size and 60 <= len(large.test) <= 100
    assert set(small.valid) <= set(large.valid) and set(small.test) <= set(large.test)
    assert set(trained(small)) <= set(trained(large))
    assert "held out by a hash" in "".join(large.report.lines())


def test_duplicates_stay_together(corpus):
    respaced = [(source.replace(" ", "\u00a0 "), "anders") for source, _ in numbered(500)]
    prepared = prepare(corpus(train=numbered(500) + respaced), DEFAULT)
    held_out = {" ".join(source.split()) for source, _ in prepared.valid + prepared.test}
    assert len(held_out) > 20 and not held_out & {source for source, _ in trained(prepared)}


def test_a_full_held_out_set_never_takes_a_trained_pair(corpus, monkeypatch):
    monkeypatch.setattr(selection, "MAX_HELD_OUT", 20)
    small, large = (prepare(corpus(train=numbered(size)), DEFAULT) for size in (1000, 2000))
    assert (len(large.valid), len(large.test), len(large.train)) == (20, 20, 1960)
    assert not set(trained(small)) & set(large.valid + large.test)


def test_a_subset_and_its_vocabulary_come_from_every_domain(corpus):
    domains = [(f"{word} {number}", word) for word in ("parliament", "crawl", "news") for number in range(300)]
    prepared = prepare(corpus(train=domains, **GIVEN), DataSettings(max_pairs=60))
    targets = [target for _, target in trained(prepared)]
    assert len(targets) == 60 and all(18 <= targets.count(word) <= 22 for word in ("parliament", "crawl", "news"))
    assert len(prepared.vocabulary.encode(["parliament crawl news"])[0]) == 3


def test_the_report_shows_each_split_and_warns_of_overlap(corpus):
    swapped = [pair[::-1] for pair in numbered(2)]
    data = corpus(train=numbered(10), valid=swapped, test=numbered(4, 7))
    lines = survey(data, DEFAULT).lines()
    assert lines == prepare(data, DEFAULT).report.lines()
    assert {"  train en: sentence 0.", "  valid en: Satz 0.", "  test  en: sentence 7."} <= set(lines)
    assert [line[:32] for line in lines if "warning" in line] == ["warning: 3 of 4 test sources are"]


@pytest.mark.parametrize(("target", "warning"), [("ein Satz .", "looks tokenized"), ("ein Sa@@ tz", "already split")])
def test_preprocessed_text_gets_a_warning(corpus, target, warning):
    (found,) = survey(corpus(train=[("a sentence.", target)] * 5), DEFAULT).warnings
    assert found.startswith("the de text") and warning in found


@pytest.mark.parametrize(("blank", "expected"), [(3, []), (4, ["the filters drop 40%"])])
def test_heavy_filtering_gets_a_warning(corpus, blank, expected):
    report = survey(corpus(train=numbered(10 - blank) + [("a", "")] * blank), DataSettings(max_pairs=2))
    assert [warning[:20] for warning in report.warnings] == expected


SENTENCES = {
    "en": ["The children are playing in the garden.", "Would you close the window for me?"],
    "de": ["Die Kinder spielen draußen im Garten.", "Würdest du bitte das Fenster schließen?"],
    "fr": ["Les enfants jouent dans le jardin.", "Pourrais-tu fermer la fenêtre, s'il te plaît ?"],
    "zh": ["孩子们今天下午都在花园里玩游戏。", "你能帮我把那边的窗户关上吗？"],
}


def written_in(source, target):
    return list(zip(SENTENCES[source], SENTENCES[target], strict=True))


@pytest.mark.parametrize(
    ("langs", "train", "test", "warning"),
    [
        ("eng-deu", "en de", "en de", None),
        ("en-gsw", "en de", "en de", None),  # Swiss German, which the identifier does not know.
        ("en-de", "en de", "de en", "the test pairs look swapped: they seem to go from de to en."),
        ("en-bzd", "fr en", "fr en", "the training and test pairs look swapped"),
        ("en-de", "en fr", "en de", "the de side of the training pairs looks like fr."),
        ("en-de", "en de", "en en", "the de side of the test pairs looks like en."),
    ],
)
def test_the_text_is_checked_against_its_languages(corpus, langs, train, test, warning):
    report = survey(corpus(langs, train=written_in(*train.split()), test=written_in(*test.split())), DEFAULT)
    found = [text[: len(warning or "")] for text in report.warnings if "--langs" in text]
    assert found == [warning] * bool(warning)


def test_text_without_spaces_needs_its_language(corpus):
    with pytest.raises(NmtError, match=r"2 mismatched.*target text has no spaces.*--langs"):
        prepare(corpus("src-tgt", train=written_in("en", "zh")), DEFAULT)
    for langs in ("en-zho", "en-Chinese", "en-wuu"):
        assert len(prepare(corpus(langs, train=written_in("en", "zh")), DEFAULT).train) == 2


def test_a_cached_report_names_the_files_that_are_unused_now(corpus, tmp_path):
    assert prepare(corpus(train=numbered(10), old=[], **GIVEN), DEFAULT).report.notes == ["Not used: old.* in corpus."]
    (tmp_path / "corpus" / "old.en").unlink()
    assert prepare(corpus(new=[]), DEFAULT).report.notes == ["Not used: new.* in corpus."]


def test_joining_regroups_the_same_pairs(corpus):
    data = corpus(train=numbered(10), valid=numbered(8, 100), test=numbered(121, 200))
    single, joined = prepare(data, DEFAULT), prepare(data, DataSettings(join=3))
    assert joined.fingerprint == single.fingerprint
    assert [source.count(".") for source, _ in joined.valid] == [1, 2, 3, 1, 1]
    assert [target.count(".") for _, target in joined.test] == [1] * 120 + [2] * 60 + [3] * 40
    assert joined.test[-1] == ("sentence 317. sentence 318. sentence 319.", "Satz 317. Satz 318. Satz 319.")
    few = prepare(corpus(test=numbered(5, 200)), DataSettings(join=2))
    assert [source.count(".") for source, _ in few.test] == [1, 1, 1, 1, 1, 2, 2, 1]


def test_a_second_start_does_not_read_the_corpus(corpus, monkeypatch):
    first = prepare(corpus(train=numbered(100)), DEFAULT)
    monkeypatch.setattr(segments, "read_lines", None)
    assert corpus().count() == 100
    for vocabulary in (None, Vocabulary(first.vocabulary.model)):
        second = prepare(corpus(), DEFAULT, vocabulary)
        assert (second.fingerprint, second.report, second.test) == (first.fingerprint, first.report, first.test)


def test_a_given_vocabulary_is_used_as_it_is(corpus):
    other = Vocabulary.train(["something else"], 300)
    own, given = prepare(corpus(train=numbered(10)), DEFAULT), prepare(corpus(), DEFAULT, other)
    assert given.vocabulary.model == other.model and given.fingerprint != own.fingerprint
    assert trained(given) == trained(own)


def test_an_edit_of_the_same_size_and_date_rebuilds(corpus, tmp_path):
    first = prepare(corpus(train=numbered(10)), DEFAULT)
    path = tmp_path / "corpus" / "train.de"
    before = path.stat()
    path.write_text(path.read_text().replace("Satz 3", "Sitz 3"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    second = prepare(corpus(), DEFAULT)
    assert second.fingerprint != first.fingerprint and trained(second)[3][1] == "Sitz 3."
    assert trained(first) == numbered(10)  # A run that is using the old store keeps it.


def test_the_fingerprint_ignores_paths_and_how_the_vocabulary_came(corpus, tmp_path):
    first = prepare(corpus(train=numbered(2500)), DEFAULT)
    moved = shutil.copytree(tmp_path / "corpus", tmp_path / "moved", copy_function=shutil.copy)
    assert prepare(open_corpus([str(moved)], None, None), DEFAULT, first.vocabulary).fingerprint == first.fingerprint


@pytest.mark.parametrize("damage", [lambda content: content[:-2], lambda content: content[:50] + content[:49:-1], None])
@pytest.mark.parametrize("name", ["tokens.bin", "lengths.bin", "sentencepiece.model", "manifest.json"])
def test_a_damaged_cache_is_rebuilt(corpus, cache, name, damage):
    fingerprint = prepare(corpus(train=numbered(15)), DEFAULT).fingerprint
    (path,) = cache.glob(f"corpus-*/{name}")
    if damage:
        path.write_bytes(damage(path.read_bytes()))
    else:
        path.unlink()
    again = prepare(corpus(), DEFAULT)
    assert (again.fingerprint, trained(again)) == (fingerprint, numbered(15))


@pytest.mark.parametrize(
    "junk", [b"null", b"[" * 100_000, b'{"seal": 1, "metadata": 2}', "folder", "file"], ids=range(5)
)
def test_junk_in_the_cache_stops_nothing(corpus, cache, junk):
    first = prepare(data := corpus(train=numbered(15)), DEFAULT)
    for path in [*cache.glob("*/manifest.json"), *cache.glob("*.lock")]:
        if junk == "folder":
            path.unlink()
            path.mkdir()
        elif junk == "file" and path.suffix == ".json":
            shutil.rmtree(path.parent)
            path.parent.write_text("null")
        elif junk != "file":
            path.write_bytes(junk)
    assert (prepare(data, DEFAULT).fingerprint, data.count()) == (first.fingerprint, 15)


def test_a_build_that_is_killed_leaves_nothing_to_trust(corpus, cache):
    data = corpus(train=numbered(15))
    program = (
        "import os, sys; from nmt.data import prepare as p, store; from nmt.corpora import corpus;"
        "store._encode_by_word = lambda *_: os._exit(9);"
        "p.prepare(corpus.open_corpus(sys.argv[1:], 'en-de', None), p.DataSettings())"
    )
    assert subprocess.run([sys.executable, "-c", program, *data.sources]).returncode == 9
    assert list(cache.glob("*/.*.partial"))
    assert trained(prepare(data, DEFAULT)) == numbered(15)
    assert not list(cache.glob("*/.*.partial"))


def test_two_runs_may_prepare_at_once(corpus):
    data = corpus(train=numbered(1000), **GIVEN)
    with ThreadPoolExecutor(2) as pool:
        assert list(map(trained, pool.map(prepare, [data] * 2, [DEFAULT] * 2))) == [numbered(1000)] * 2


def test_several_cores_give_the_same_store(corpus, cache, monkeypatch):
    alone = prepare(corpus(train=numbered(300)), DEFAULT, threads=1)
    monkeypatch.setenv("NMT_CACHE", str(cache / "other"))
    monkeypatch.setattr(workers, "PAIRS_PER_WORKER", 100)
    monkeypatch.setattr(workers, "CHUNK_CHARACTERS", 500)
    assert prepare(corpus(), DEFAULT, threads=2).fingerprint == alone.fingerprint


@pytest.mark.parametrize("stopped_in", ["judge", "_encode_by_pair"])
def test_a_stopped_preparation_goes_on_and_ends_in_the_same_store(corpus, cache, monkeypatch, stopped_in):
    settings = DEFAULT.model_copy(update={"clean": True, "case_marks": True, "protect_spans": True})
    monkeypatch.setattr(workers, "CHUNK_CHARACTERS", 500)
    module, chunks, stop_at = {"judge": selection, "_encode_by_pair": store}[stopped_in], [], None
    work = getattr(module, stopped_in)

    def counted(*arguments):
        if len(chunks) == stop_at:
            raise KeyboardInterrupt
        chunks.append(arguments[-1])
        return work(*arguments)

    monkeypatch.setattr(module, stopped_in, counted)
    whole, all_chunks = prepare(corpus(train=numbered(300)), settings), list(chunks)
    monkeypatch.setenv("NMT_CACHE", str(cache / "other"))
    chunks, stop_at = [], 5
    with pytest.raises(KeyboardInterrupt):
        prepare(corpus(), settings)
    (damaged,) = (cache / "other").rglob("Cleaning-0.npz" if stopped_in == "judge" else "Tokenizing-0.npz")
    damaged.write_bytes(damaged.read_bytes()[:-30])
    chunks, stop_at = [], None
    assert prepare(corpus(), settings).fingerprint == whole.fingerprint
    assert chunks == all_chunks[:1] + all_chunks[5:] and len(all_chunks) > 8 and not list(cache.rglob("*.npz"))


@pytest.mark.parametrize("given", [GIVEN, {}], ids=["given", "held out"])
def test_a_sample_is_cleaned_no_further_than_it_needs_and_is_the_same(corpus, monkeypatch, given):
    pairs = [(f"<b>{a}" if number % 3 == 0 else a, b) for number, (a, b) in enumerate(numbered(2000))]
    settings, judged = DEFAULT.model_copy(update={"clean": True, "max_pairs": 100}), []
    monkeypatch.setattr(selection, "judge", lambda languages, chunk: judged.extend(chunk) or judge(languages, chunk))
    lazy = selection.select(data := corpus(train=pairs + pairs[:50], **given), settings, 100)
    assert len(judged) < 500 and len(lazy.sample) == 100 and not any("<b>" in source for source, _ in lazy.sample)
    monkeypatch.setattr(selection, "SPARE_PAIRS", 100)
    eager = selection.select(data, settings, 100)
    assert (lazy.sample, lazy.valid, lazy.test) == (eager.sample, eager.valid, eager.test) and len(judged) > 2000


def test_an_unusable_cache_names_the_variable(corpus, cache):
    cache.write_text("a file")
    with pytest.raises(NmtError, match="Set NMT_CACHE"):
        prepare(corpus(train=numbered(5)), DEFAULT)


def test_workers_do_not_run_a_users_unguarded_script_again(tmp_path):
    script = "from nmt.corpora.workers import map_chunks\nprint(*map_chunks(len, [('a', 'b')] * 3, 200_000, 'x', 2))"
    (tmp_path / "mine.py").write_text(script)
    done = subprocess.run([sys.executable, tmp_path / "mine.py"], capture_output=True, text=True, timeout=100)
    assert done.stdout == "3\n", done.stderr

"""`nmt eval` and `nmt.evaluation.comparison`: finding systems and test sets, bad input, and the cache."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
import sacrebleu

from nmt.evaluation import systems
from nmt.evaluation.comparison import evaluate
from nmt.evaluation.systems import CachedTranslator
from nmt.evaluation.texts import read_texts
from nmt.runs.checkpoint import load_tensors, save_tensors
from nmt.runs.folder import Run
from nmt.runs.listing import find_runs
from nmt.support import digests
from nmt.support.errors import NmtError, UsageError
from nmt.support.text import read_lines

SOURCES = ["the cat", "", "the old man sees a very small dog in the big garden today"]
REFERENCES = ["le chat d'été dort ici", "rien à dire", "le vieil homme voit un très petit chien\u2028dans le jardin"]
OUTPUTS = ["le chat d'été dort là", "", "le vieil homme voit un chien\tdans le jardin"]
BLEU = sacrebleu.corpus_bleu(OUTPUTS, [REFERENCES]).score
FILES = ("--src", "src.en", "--ref", "ref.fr", "--hyp", "hyp.fr")
LIST_IMPORTS = {"PYTHONPROFILEIMPORTTIME": "1"}


@pytest.fixture(autouse=True)
def texts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, lines in (("src.en", SOURCES), ("ref.fr", REFERENCES), ("hyp.fr", OUTPUTS)):
        Path(name).write_text("\n".join(lines) + "\n", encoding="utf-8")


@pytest.fixture
def runs(tiny_runs):
    """Copies under `runs/`, with no cache."""
    ignore = shutil.ignore_patterns("cache", "resume.*")
    return {kind: shutil.copytree(path, Path("runs", kind), ignore=ignore) for kind, path in tiny_runs.items()}


@pytest.fixture
def loads(monkeypatch):
    """Grows by one each time that a model is loaded."""
    names, load = [], CachedTranslator.load
    monkeypatch.setattr(CachedTranslator, "load", lambda model: names.append(model.name) or load(model))
    return names


def imported(done):
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines() if line.startswith("import time")}


def names(report):
    return [result.system.name for result in report.results]


def test_json_follows_the_contract_and_needs_no_torch(nmt):
    done = nmt("eval", *FILES, "--by-length", "--json", env=LIST_IMPORTS)
    report = json.loads(done.stdout)
    (system,) = report["systems"]
    assert (report["format"], report["length_unit"], list(report["signatures"])) == (1, "words", ["bleu", "chrf"])
    assert system.items() >= {"name": "hyp.fr", "bleu": BLEU, "search": None, "max_training_length": None}.items()
    bounds = [(bucket["min"], bucket["max"], bucket["sentences"]) for bucket in system["buckets"]]
    assert bounds == [(1, 10, 2), (11, 20, 1), (21, 30, 0), (31, 40, 0), (41, 50, 0), (51, 60, 0), (61, None, 0)]
    for key in ("bleu", "bleu_low", "bleu_high", "chrf", "length_ratio"):
        assert system["buckets"][2][key] is None
    short, outputs, references = system["buckets"][0], OUTPUTS[:2], [REFERENCES[:2]]
    bleu = sacrebleu.corpus_bleu(outputs, references)
    assert short["bleu_low"] < short["bleu"] == pytest.approx(bleu.score) and short["bleu"] < short["bleu_high"]
    assert short["chrf"] == pytest.approx(sacrebleu.corpus_chrf(outputs, references).score)
    assert short["length_ratio"] == pytest.approx(bleu.sys_len / bleu.ref_len)
    assert Path("bleu-by-length.png").is_file() and "Wrote bleu-by-length.png" in done.stderr
    assert "sacrebleu" in imported(done) and not imported(done) & {"torch", "datasets"}


def test_plain_eval_reads_stdin_and_writes_no_file(nmt, tmp_path):
    done = nmt("eval", "--ref", "ref.fr", "--hyp", "[bold]é=-", stdin=Path("hyp.fr").read_bytes(), env={"LANG": "C"})
    assert done.stdout.splitlines()[3].split()[:2] == ["[bold]é", f"{BLEU:.2f}"]
    assert "nrefs:1|case:mixed|eff:no|tok:13a" in done.stdout
    assert len(list(tmp_path.iterdir())) == 3


def test_the_tokenizer_can_be_named(nmt):
    report = json.loads(nmt("eval", *FILES, "--tokenize", "char", "--json").stdout)
    assert report["systems"][0]["bleu"] == sacrebleu.corpus_bleu(OUTPUTS, [REFERENCES], tokenize="char").score != BLEU
    assert "tok:char" in report["signatures"]["bleu"]


def test_every_output_at_once(nmt):
    outputs = [
        "--plot",
        "a/b.svg",
        "--table",
        "t.csv",
        "--table",
        "t.md",
        "--table",
        "t.tex",
        "--table",
        "t.md",
        "--html",
        "p.html",
    ]
    done = nmt("eval", *FILES, "--buckets", "5", "--measure", "chrf", "--measure", "length-ratio", *outputs)
    assert "chrF by source length (words)" in done.stdout and "Length ratio by source length (words)" in done.stdout
    for name, expected in {
        "a/b.svg": "6+",
        "t.csv": f"{BLEU}",
        "t.md": "| 1-5",
        "t.tex": "tabular",
        "p.html": "jardin",
    }.items():
        assert expected in Path(name).read_text(encoding="utf-8")
    assert not Path("bleu-by-length.png").exists()


@pytest.mark.parametrize(
    ("option", "status", "message"),
    [
        (("--plot", "a.jpg"), 2, ".png, .svg or .pdf"),
        (("--table", "a.xlsx"), 2, ".csv, .md or .tex"),
        (("--table", "x.md", "--html", "new/../X.md"), 2, "named for two outputs"),
        (("--html", "ref.fr"), 2, "is an input"),
        (("--html", "ref.fr/page.html"), 1, "is not a folder"),
    ],
)
def test_outputs_are_checked_before_any_work(nmt, option, status, message):
    assert message in nmt("eval", "--ref", "ref.fr", "--hyp", "missing", *option, status=status).stderr


@pytest.mark.parametrize(
    ("name", "encode", "encoding"),
    [
        ("crlf", lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"), None),
        ("utf16", lambda text: text.rstrip("\n").encode("utf-16"), None),
        ("blank end", lambda text: f"{text}\n \n".encode(), None),
        ("hyp.gz", lambda text: gzip.compress(text.encode()), None),
        ("cp1252", lambda text: text.encode("cp1252"), "cp1252"),
    ],
)
def test_other_forms_of_a_file_give_the_same_score(name, encode, encoding):
    Path(name).write_bytes(encode("\n".join(OUTPUTS) + "\n"))
    Path("ref.fr").write_text("\n".join(REFERENCES), encoding="utf-8-sig")
    assert evaluate(hypotheses=name, references="ref.fr", encoding=encoding).results[0].overall.bleu == BLEU


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"hypotheses": "short", "source": "src.en"}, NmtError, "src.en has 3, --ref ref.fr has 3, --hyp short has 1"),
        ({"hypotheses": "latin"}, NmtError, "latin, line 2.*--encoding"),
        ({"hypotheses": "missing"}, NmtError, "cannot read missing"),
        ({"hypotheses": "empty", "references": "empty"}, NmtError, "test set is empty"),
        ({"hypotheses": "-", "references": "-"}, UsageError, "only one file"),
        ({"hypotheses": ()}, NmtError, "no trained model"),
        ({"models": "."}, NmtError, "holds no model"),
        ({"references": ()}, UsageError, "give --ref"),
        ({"by_length": True}, UsageError, "give --src"),
        ({"data": "demo"}, UsageError, "either --data"),
        ({"data": "demo", "references": ()}, NmtError, "the test set has .*hyp.fr has 3"),
        ({"hypotheses": "n" * 20_000 + "=hyp.fr"}, UsageError, "^the name n{30}… is over the limit of 200 characters$"),
        ({"hypotheses": "missing", "tokenize": "noses"}, UsageError, "unknown tokenizer 'noses'.*moses.*13a"),
        ({"baseline": "nobody"}, UsageError, "one of the systems: hyp.fr"),
    ],
)
def test_bad_input_is_explained(arguments, error, message):
    Path("short").write_text("one line\n")
    Path("latin").write_bytes(b"a\n\xe9t\xe9\nc\n")
    Path("empty").touch()
    with pytest.raises(error, match=message):
        evaluate(**{"hypotheses": "hyp.fr", "references": "ref.fr"} | arguments)


def test_systems_get_distinct_printable_names():
    for folder in ("a", "lr=0.1"):
        Path(folder).mkdir()
        shutil.copy("hyp.fr", Path(folder, "out"))
    files = ["a/out", "lr=0.1/out", "hyp.fr", "hyp.fr", "best\x1b=lr=0.1/out"]
    files += ["n" * 200 + "=hyp.fr", "./" * 500 + "a/out"]
    report = evaluate(hypotheses=files, references="ref.fr", baseline="./hyp.fr")
    *short, long = names(report)
    assert short == ["a/out", "lr=0.1/out", "hyp.fr", "hyp.fr (2)", "best\ufffd", "n" * 200]
    assert len(long) == 200 and long.endswith("a/out")
    assert report.baseline is report.results[2]


def test_a_corpus_file_serves_as_the_test_set():
    rows = [json.dumps({"en": source, "fr": target}) for source, target in zip(SOURCES, REFERENCES, strict=True)]
    Path("pairs.jsonl").write_text("\n".join(rows))
    Path("hyp.fr").write_bytes(Path("hyp.fr").read_bytes() + b"\n")
    report = evaluate(hypotheses="hyp.fr", data="pairs.jsonl", buckets=[10])
    assert (report.results[0].overall.bleu, [bucket.sentences for bucket in report.buckets]) == (BLEU, [2, 1])


def test_without_arguments_the_runs_that_share_a_test_set_are_compared(runs, capsys):
    oldest, *others = sorted(runs.values(), key=lambda path: Run(path).metadata["started"])
    (oldest / "test.en").write_text("another test set\n")
    report = evaluate(beam=1)
    assert names(report) == [path.name for path in others]
    assert report.test_set.references == [list(read_lines(others[-1] / "test.fr"))]
    assert f"Leaving out {oldest}" in capsys.readouterr().err


def test_a_model_scores_as_its_translation_does_and_a_second_time_without_torch(nmt, runs):
    run = runs["bahdanau"]
    translation = nmt("translate", run / "test.en", "-m", run, "--beam", 2).stdout
    Path("out").write_text(translation, encoding="utf-8")
    assert evaluate(run, beam=2).results[0].system.outputs == translation.splitlines()

    done = nmt("eval", "--hyp", "out", "-m", run, "--beam", 2, "--json", env=LIST_IMPORTS)
    model, file = json.loads(done.stdout)["systems"]
    assert (model["name"], model["search"]["beam"], model["chrf"]) == ("bahdanau", 2, file["chrf"])
    assert (model["max_training_length"], file["chrf_p"]) == (Run(run).config.data.max_length, 1)
    assert "torch" not in imported(done)


def test_the_cache_is_keyed_by_weights_input_search_and_code(runs, loads, monkeypatch):
    run = runs["bahdanau"]

    def translates(beam=1):
        loads.clear()
        evaluate(run, source="src.en", references="ref.fr", beam=beam)
        return bool(loads)

    assert translates() and not translates()
    run = run.rename("moved")
    assert not translates()
    assert translates(beam=2) and not translates()
    Path("src.en").write_text("the dog\na cat\nthe man\n")
    assert translates()
    package = shutil.copytree(digests.PACKAGE, Path("package").resolve())
    monkeypatch.setattr(digests, "PACKAGE", package)
    monkeypatch.setattr(systems, "dependency_digest", digests.dependency_digest.__wrapped__)
    for path in package.rglob("*.py"):
        text = path.read_text("utf-8").replace('"""Returns ', '"""Gives ')
        unused = path.parent.name in ("cli", "corpora", "serving", "training") or path.name == "significance.py"
        path.write_text(f'"""A new docstring."""\n# A new comment.\n{text}' + "EDITED = 1\n" * unused, "utf-8")
    assert not translates()
    for edited in ("decoding/search.py", "model/transformer.py", "model/cells.py", "backends/lstm.py"):
        (package / edited).write_bytes((package / edited).read_bytes() + b"EDITED = 1")
        assert translates()
    tensors, metadata = load_tensors(Run(run).weights_file)
    save_tensors(Run(run).weights_file, {name: tensor * 1.001 for name, tensor in tensors.items()}, metadata)
    assert translates()
    for cached in Run(run).cache_folder.iterdir():
        cached.write_text('["cut sho')
    assert translates() and not translates()


def test_the_cache_follows_a_runs_plugin_and_needs_it(nmt, toy_corpus):
    code = "import nmt\nfrom nmt.model.attention import Score\n@nmt.register('mine')\nclass Mine(Score): ...\n"
    Path("mine.py").write_text(code)
    small = [f"--set=model.{name}_size=8" for name in ("embedding", "hidden", "attention")]
    model = ["--attention", "luong", "--score", "mine", "--plugin", "mine.py", *small]
    nmt("train", "--data", toy_corpus, "--langs", "en-fr", *model, "--max-steps", 1, "--out", "run")
    evaluating = ["eval", "-m", "run", "--beam", 1, *FILES[:4]]

    assert "Translating" in nmt(*evaluating, "--plugin", "mine.py").stderr
    assert "Translating" not in nmt(*evaluating, "--plugin", "mine.py").stderr
    assert f"--plugin {Path('mine.py').resolve()}" in nmt(*evaluating, status=1).stderr
    Path("mine.py").write_text(code + "# edited")
    assert "Translating" in nmt(*evaluating, "--plugin", "mine.py").stderr


def test_junk_in_the_cache_is_translated_again(runs, loads):
    model = CachedTranslator.open(str(runs["none"]), {"beam": 1})
    model.system("other", ["He sees us."] * 3)
    (other,) = Run(runs["none"]).cache_folder.iterdir()
    outputs = model.system("none", SOURCES).outputs
    (cached,) = set(other.parent.iterdir()) - {other}
    edited = [json.loads(cached.read_bytes())[0], ["a", "b", "c"]]
    junk = ["null", "20", "{}", '"abc"', '["a", "b", "c"]', "[" * 100_000, json.dumps(edited), other.read_text("utf-8")]
    for content in [*map(str.encode, junk), b"\xff\x00", b""]:
        cached.write_bytes(content)
        assert not model.has_translated(SOURCES)
    cached.write_text("null")
    assert model.system("none", SOURCES).outputs == outputs and model.has_translated(SOURCES)
    assert len(loads) == 3


def test_another_spelling_of_a_runs_languages_is_no_other_direction(runs, capsys):
    for langs, warns in (("eng-fra", False), ("fr-en", True)):
        read_texts([Run(runs["none"])], langs=langs)
        assert ("but the test set is" in capsys.readouterr().err) == warns


def test_a_run_that_cannot_be_written_to_still_evaluates(runs, capsys):
    Run(runs["none"]).cache_folder.touch()  # Permissions would not stop root.
    assert len(evaluate(runs["none"], source="src.en", references="ref.fr").results[0].system.outputs) == 3
    assert "will not be cached" in capsys.readouterr().err


def test_an_ensemble_of_a_model_with_itself_equals_it(runs):
    run = runs["bahdanau"]
    report = evaluate([run, f"{run}+{run}"], source="src.en", references="ref.fr")
    assert names(report) == ["bahdanau", "bahdanau+bahdanau"]
    assert report.results[0].system.outputs == report.results[1].system.outputs


def test_a_bad_search_setting_is_named(runs):
    with pytest.raises(NmtError, match="length_penalty"):
        evaluate(runs["none"], length_penalty=-1)


def test_attention_for_the_page_fits_the_words_and_is_cached(runs, loads, monkeypatch):
    report = evaluate([runs["none"], runs["luong-local-p"]], source="src.en", references="ref.fr", beam=1)
    without, local = (result.system.attention for result in report.results)
    loads.clear()
    weights = local(SOURCES, OUTPUTS)
    assert [[len(row) for row in pair] for pair in weights] == [[2] * 5, [], [13] * 9]
    assert local(SOURCES, OUTPUTS) == weights and without(SOURCES, OUTPUTS) is None
    assert loads == ["luong-local-p"]
    monkeypatch.setattr(systems, "plugin_digest", lambda _: "edited")
    assert local(SOURCES, OUTPUTS) == weights and loads == ["luong-local-p"] * 2


def test_a_coverage_penalty_without_attention_is_refused_before_anything_is_translated(runs, loads):
    with pytest.raises(NmtError, match="coverage penalty needs attention"):
        evaluate([runs["bahdanau"], runs["none"]], coverage_penalty=0.2)
    assert not loads
    evaluate(f"{runs['none']}+{runs['bahdanau']}", source="src.en", references="ref.fr", coverage_penalty=0.2)
    assert loads == ["none+bahdanau"]


def test_a_mistyped_argument_is_refused_with_no_model_too():
    with pytest.raises(NmtError, match="bylength is not a setting"):
        evaluate(hypotheses="hyp.fr", references="ref.fr", bylength=True)


def test_a_source_too_long_to_translate_costs_only_its_own_line(runs):
    Path("src.en").write_text("He sees us.\n" + "word " * 5000 + "\nShe sees us.\n")
    for _ in ("translated", "cached"):
        report = evaluate(runs["bahdanau"], source="src.en", references="ref.fr", beam=1)
        assert any("no output for 1 line, first line 2" in note for note in report.notes)
    system = report.results[0].system
    assert [bool(line) for line in system.outputs] == [True, False, True]
    assert [each and len(each[0]) for each in system.attention(report.test_set.sources, system.outputs)] == [3, None, 3]


@pytest.mark.parametrize(
    ("trained_on", "scored_on", "warns"),
    [
        (["with"], "with", False),
        (["without"], "without", False),
        (["with", "without"], "with", False),
        (["with", "without"], "without", True),
        (["with"], "without", False),
        (["with"], "with/test.en", False),
        (["with"], "with/train.en", True),
        (["with/train.fr"], "with/train.en", True),
    ],
)
def test_scoring_on_training_pairs_is_warned_of(trained_on, scored_on, warns, toy_corpus, capsys):
    shutil.copytree(toy_corpus, "with")
    shutil.copytree(toy_corpus, "without", ignore=shutil.ignore_patterns("test.*"))
    sources = [str(Path(source).resolve()) for source in trained_on]
    Path("config.yaml").write_text(json.dumps({"data": {"sources": sources, "langs": "en-fr"}}))
    read_texts([Run(Path())], data=scored_on)
    assert ("may know these pairs" in capsys.readouterr().err) == warns


def test_runs_are_found_at_any_depth(runs):
    Path("runs/trial/two").mkdir(parents=True)
    newest = runs["luong-local-p"].rename("runs/trial/two/p")
    assert [run.path for run in find_runs()] == [runs["none"], runs["bahdanau"], newest]


@pytest.mark.parametrize("search", [{"length_penalty": -1}, {"coverage_penalty": float("nan")}, {"temperature": 0}])
def test_a_search_flag_out_of_range_is_wrong_usage(search, runs):
    with pytest.raises(UsageError, match=next(iter(search))):
        CachedTranslator.open(str(runs["bahdanau"]), search)

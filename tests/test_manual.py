"""The manual's examples run as they are written. That is what holds the promise to programs that follow it."""

import json
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import docx
import openpyxl
import pytest
from in_process import run_in_process
from models import train_toy
from stored import FIXTURES
from test_docs import PAGES, ROOT, commands

from nmt.corpora.grammar import SIZES
from nmt.settings import presets

COMMAND = re.compile(r"^    ((?:nmt|echo) [^|#\n]+)", re.MULTILINE)
ONLY_PARSED = re.compile(
    r"^nmt (serve|reproduce|probe)"  # They run for minutes or without end, and have tests of their own.
    r"|my-model"  # An export takes many seconds. tests/exporting makes these, with the manual's plug-in too.
    r"|newstest|sacrebleu:"  # These and the next need a download.
    r"|wmt14|europarl|multi30k|iwslt15|news-commentary|wikitext|hf:|runs/wmt|-m RUN"
)
OUTPUT_FLAGS = ("-o", "--out", "--plot", "--review", "--rejected", "--html", "--table")
TINY = {"model.embedding_size": 16, "model.hidden_size": 16, "model.attention_size": 16, "data.vocabulary_size": 330}
TINY |= {
    "training.max_steps": 3,
    "training.batch_tokens": 256,
    "training.validations": 1,
    "training.precision": "float32",
}
TINY |= {"training.truncation": 128, "search.max_output_ratio": 0.2}


def text_of(page):
    return page.read_text("utf-8").replace("\\\n", " ")


def python_of(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


def test_every_command_parses(tmp_path, monkeypatch, own_kinds):
    monkeypatch.chdir(tmp_path)
    Path("coverage.py").write_text(python_of("plugins.md")[0])
    known, lines = commands(), re.findall(r"^    (nmt [^|>#\n]+)", "".join(map(text_of, PAGES)), re.MULTILINE)
    assert len(lines) > 40
    for line in lines:
        (name,) = [name for name in known if f"{line} ".startswith(f"{name} ")]
        known[name].make_context(name, shlex.split(line.removeprefix(name)))


@pytest.fixture
def users_files(short_corpus, tmp_path, monkeypatch, own_kinds):
    """The current folder, with each file that the examples name. French stands in for German."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NMT_CACHE", str(tmp_path / "cache"))
    for split, size in (("train", 300), ("valid", 2), ("test", 40)):
        monkeypatch.setitem(SIZES, split, size)
    english, french = ((short_corpus / f"train.{code}").read_text("utf-8").splitlines() for code in ("en", "fr"))
    pairs = list(zip(english, french, strict=True))
    files = dict.fromkeys(("text.en", "test.en", "notice.txt", "README.md", "page.md"), english[:12])
    files |= dict.fromkeys(("text.fr", "test.fr", "theirs.de", "ref-A.de", "ref-B.de"), french[:12])
    files |= {name: [f"{en}\t{fr}" for en, fr in pairs] for name in ("mine.tsv", "extra.tsv")}
    files["crawl.tsv"] = ["url\turl 2\ten\tde", *(f"http://a.org\thttp://b.org\t{en}\t{fr}" for en, fr in pairs)]
    units = (f'<tu><tuv lang="en"><seg>{en}</seg></tuv><tuv lang="fr"><seg>{fr}</seg></tuv></tu>' for en, fr in pairs)
    files["my.tmx"] = ["<tmx><body>", *units, "</body></tmx>"]
    files |= {"book.txt": english * 3, "text.de": [line.replace(".", " !") for line in french[:20]]}
    files |= {"saved-page": ["<p>He sees us.</p>"], "terms.tsv": ["Paul\tPaulus"], "test.gold": ["0-0"] * 12}
    files |= dict.fromkeys(("a.scores", "b.scores"), ("0.5",) * 12)
    files["coverage.py"] = python_of("plugins.md")[:1]
    for folder in ("corpus", "general"):
        Path(folder).mkdir()
        files |= {f"{folder}/train.en": english, f"{folder}/train.de": french}
    for name, lines in files.items():
        Path(name).write_text("".join(line + "\n" for line in lines), "utf-8")
    letter, sheet = docx.Document(), openpyxl.Workbook()
    letter.add_paragraph("He sees us.")
    letter.save("letter.docx")
    for row in [("Original", "Final version"), *pairs]:
        sheet.active.append(row)
    sheet.save("phrases.xlsx")
    with open("text.en") as typed:
        monkeypatch.setattr("sys.stdin", typed)
        yield


@pytest.fixture(scope="module")
def trained(short_corpus, tmp_path_factory):
    """A run for the pages that begin with one. It is good enough to tell which pairs are misaligned."""
    corpus = shutil.copytree(short_corpus, tmp_path_factory.mktemp("manual") / "corpus")
    for file in corpus.glob("*.fr"):
        file.rename(file.with_suffix(".de"))
    return train_toy(corpus, corpus.parent / "run", {"training.learning_rate": 0.03}, max_steps=60)


@pytest.fixture
def tiny_presets(monkeypatch):
    """Every preset trains a narrow model for three steps."""
    parsed = presets._parsed

    def shrunk(path, content):
        preset = parsed(path, content)
        kept = {key: value for key, value in preset.settings.items() if not re.search("tokens|epochs|_size", key)}
        tiny = {key: TINY[key] for key in TINY if path.parent.name != "lm" or not re.search("attention|search", key)}
        return replace(preset, settings=kept | tiny, by_attention={})

    monkeypatch.setattr(presets, "_parsed", shrunk)


def examples(page):
    lines = [line.strip() for line in COMMAND.findall(text_of(page))]
    return [line for line in lines if not ONLY_PARSED.search(line)]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_a_pages_commands_run_in_their_order(page, trained, users_files, tiny_presets, tmp_path):
    first = examples(page)[0]
    if "--teacher" in first or not first.startswith(("nmt train", "nmt lm", "nmt info")):
        for name in ("a", "b", "general"):
            shutil.copytree(trained, f"runs/{name}")
    for line in examples(page):
        program, *arguments = shlex.split(line)
        if program == "echo":
            Path(arguments[-1]).write_text(arguments[0] + "\n", "utf-8")
            continue
        if "train" in arguments[:2] and "--resume" not in arguments:
            arguments.append("--overwrite")  # Two examples may name the same folder.
        run_in_process(tmp_path, *arguments, drawn=())
        for flag in set(OUTPUT_FLAGS) & set(arguments):
            assert Path(arguments[arguments.index(flag) + 1]).exists(), line


def keys_in(value):
    if isinstance(value, dict):
        return set(value).union(*map(keys_in, value.values()))
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


JSON_OUTPUTS = {
    "info run --json": "training.md",
    "info corpus --json": "data.md",
    "translate a.en -m run --jsonl --align": "translating.md",
    "score -m run --src a.en --ref a.fr --jsonl": "translating.md",
    "eval -m run --hyp a.fr --src a.en --ref a.fr --by-length --json": "evaluation.md",
    "align -m run --src a.en --ref a.fr --gold gold --json": "evaluation.md",
}


@pytest.mark.parametrize("command", JSON_OUTPUTS, ids=lambda command: "-".join(command.split()[:2]))
def test_the_manual_names_each_key_of_the_json(command, tmp_path):
    """So a key cannot be renamed without a change to the manual, which is what programs follow."""
    shutil.copytree(FIXTURES / "format-1", tmp_path / "run")
    shutil.copytree(FIXTURES / "corpus", tmp_path / "corpus")
    for name, line in {"a.en": "He sees us.", "a.fr": "Il nous voit.", "gold": "0-0 1-2 2-1"}.items():
        (tmp_path / name).write_text(line + "\n")
    printed = json.loads(run_in_process(tmp_path, *command.split(), drawn=()).stdout)
    named = re.findall(r'[`"](\w+)[`"]', text_of(ROOT / "docs" / JSON_OUTPUTS[command]))
    settings = {"settings": None, "search": None}  # The reference of the settings has those.
    printed |= {"systems": [system | settings for system in printed.get("systems", [])]} | settings
    assert keys_in(printed) - {*named, *settings, "systems", "format"} == set()


def test_the_python_examples_run(tmp_path, monkeypatch, capsys, own_kinds):
    monkeypatch.chdir(tmp_path)
    for split, size in (("valid", 2), ("test", 60)):  # The examples' own figures need no more.
        monkeypatch.setitem(SIZES, split, size)
    monkeypatch.setenv("NMT_CACHE", str(tmp_path / "cache"))
    names = {}
    exec("".join(python_of("python.md")).replace("nmt.train(", "nmt.train(threads=1, "), names)
    printed = capsys.readouterr().out.splitlines()
    assert printed[0].startswith("['Les ") and printed[-1].startswith("['Il ")
    assert names["score"].perplexity < 3 and float(printed[6]) > 30 and printed[1].startswith("# Il ")

    translator, pair = names["translator"], (["He sees us."], ["Il nous voit."])
    results = {name: getattr(translator, name)(*pair)[0] for name in ("score", "align", "attend")}
    results["encode"] = translator.encode(pair[0])[0]
    results["search"] = translator.search(pair[0])[0][0]
    for call, result in results.items():
        row = re.search(rf"^\| `\.{call}\(.*", text_of(ROOT / "docs/python.md"), re.MULTILINE)[0]
        fields = re.findall(r"`(\w+)`", re.split("Gives|with|:", row)[-1])
        assert len(fields) >= 3 and [field for field in fields if not hasattr(result, field)] == []

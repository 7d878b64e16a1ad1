"""Students: training on a teacher's translations."""

import gzip
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest
from in_process import run_in_process
from models import TOY, assert_same_run, train_toy

from nmt import NmtError, Translator, evaluate, training_curves
from nmt.corpora.monolingual import sentences_of
from nmt.corpora.selection import Decision, select
from nmt.corpora.teacher import open_training_corpus
from nmt.corpora.translations import Output, TranslationCache
from nmt.data.marks.vocabulary import load_vocabulary
from nmt.exporting.export import _public_config
from nmt.runs.folder import Run
from nmt.runs.lineage import learned_from
from nmt.support.errors import OutOfTime
from nmt.text.review import Reviewer
from nmt.text.translation import TextRules, Translation
from nmt.training import distillation, synthesis
from nmt.training.distributed import Processes
from nmt.training.plan import make_plan

SMALL = [f"--set={key}={value}" for key, value in TOY.items()]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NMT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(synthesis, "PART_SENTENCES", 50)


@pytest.fixture
def teacher(tiny_runs):
    return tiny_runs["bahdanau"]


@pytest.fixture
def text(short_corpus, tmp_path):
    return shutil.copy(short_corpus / "train.en", tmp_path / "text.en")


@pytest.fixture
def asked(monkeypatch):
    """Puts a teacher in place that writes its source backwards. Returns the sentences that it is given."""
    sentences = []

    def translate(_, part):
        sentences.extend(part)
        return [Output(backwards(sentence), "loop" * sentence.startswith("Paul calls")) for sentence in part]

    monkeypatch.setattr(distillation, "_translate", translate)
    return sentences


def backwards(sentence):
    return " ".join(sentence.split()[::-1])


def lines_of(path):
    return path.read_text("utf-8").splitlines()


def test_a_student_learns_what_its_teacher_writes_and_says_what_its_scores_mean(teacher, text, tmp_path):
    flags = ["--teacher", teacher, "--text", text, *SMALL, "--max-steps", 2, "--threads", 1]
    said = run_in_process(tmp_path, "train", *flags).stderr
    assert "preset student," in said and "by greedy search, against the teacher's translations" in said
    assert "nmt clean" not in said and "Then: nmt export runs/" in said
    (folder,) = (tmp_path / "runs").glob("text-en-fr-*-student")
    run = Run(folder)
    sources, references = map(lines_of, run.test_files)
    assert sources and references == Translator.load(teacher).translate_whole(sources)
    assert run.config.search.beam == 1 and run.config.data.sources == []
    credit = f"translations by {teacher.name} (licence: not stated), a model of demo"
    assert learned_from(run) == ["text.en", credit]
    assert "against the teacher" in run_in_process(tmp_path, "info").stdout
    assert "against its teacher" in run_in_process(tmp_path, "info", "runs").stdout
    assert any("against the translations of the teacher" in text for text in evaluate(folder).notes)
    assert all("against the teacher" in name for name in training_curves(folder).logs)
    on_files = evaluate(folder, source=run.test_files[0], references=run.test_files[0])
    assert not any("teacher" in text for text in on_files.notes)
    tuned = train_toy("demo", tmp_path / "tuned", init=folder, max_steps=1, max_pairs=50)
    assert credit in learned_from(Run(tuned)) and not Run(tuned).teacher


@pytest.mark.parametrize("has_own_sets", [True, False])
@pytest.mark.parametrize("has_text", [True, False])
def test_real_pairs_validate_and_the_teacher_gives_none_of_them_away(
    has_own_sets, has_text, teacher, short_corpus, asked, tmp_path
):
    corpus = tmp_path / "corpus"
    shutil.copytree(short_corpus, corpus, ignore=None if has_own_sets else shutil.ignore_patterns("valid*", "test*"))
    (text := tmp_path / "all.en").write_text("".join(file.read_text() for file in sorted(short_corpus.glob("*.en"))))
    options = {"teacher": teacher, "text": text if has_text else None, "weight": [2], "max_steps": 1}
    run = Run(train_toy(corpus, tmp_path / "run", **options))
    real = {pair for file in corpus.glob("*.en") for pair in zip(*map(lines_of, (file, file.with_suffix(".fr"))))}  # noqa: B905
    mixed = open_training_corpus(run.config.data)
    chosen = select(mixed, run.config.data, 10_000)
    assert chosen.valid and chosen.test and real >= {*chosen.valid, *chosen.test}
    held_out = {source for source, _ in (*chosen.valid, *chosen.test)}
    taught = {source for source, target in chosen.training_pairs(mixed) if target == backwards(source)}
    assert taught == {source for source in asked if source not in held_out and not source.startswith("Paul calls")}
    assert set(asked) == set(lines_of(text if has_text else corpus / "train.en"))
    assert len(real.intersection(chosen.sample)) > 350 and not run.teacher["is_reference"]


@pytest.mark.parametrize("splits", [("valid", "test"), ("test",), ("train", "valid", "test")])
def test_no_sentence_of_a_real_held_out_line_is_taught(splits, teacher, text, asked, tmp_path):
    sentences, corpus = lines_of(text), tmp_path / "corpus"
    lines = {"train": sentences[:2], "valid": sentences[2:4], "test": [f"- {sentences[4]} {sentences[5]}"]}
    corpus.mkdir()
    for split in splits:
        for language in ("en", "fr"):
            (corpus / f"{split}.{language}").write_text("\n".join(lines[split]))
    plan = make_plan(
        None, [{"data.teacher": str(teacher), "data.texts": [str(text)], "data.sources": [str(corpus)]}], None, False
    )
    distillation.run_teacher(plan.teacher, "cpu", 1)
    chosen = select(plan.corpus, plan.config.data, 10_000)
    assert [source for source, _ in chosen.valid] == (lines["valid"] if "valid" in splits else [])
    held_out = sentences[2:6] if "valid" in splits else sentences[4:6]
    expected = {one for one in sentences if one not in held_out and not one.startswith("Paul calls")}
    assert {source for source, target in chosen.sample if target == backwards(source)} == expected


@pytest.mark.parametrize("clean", [False, True])
def test_max_pairs_limits_the_real_pairs_and_the_teachers_separately(clean, teacher, short_corpus, asked, tmp_path):
    (text := tmp_path / "more.en").write_text("".join(f"She sees {number} of us.\n" for number in range(200)))
    flags = {"data.teacher": str(teacher), "data.texts": [str(text)], "data.sources": [str(short_corpus)]}
    plan = make_plan(None, [flags | {"data.max_pairs": 150, "data.clean": clean}], None, False)
    assert "a student of 300 pairs" in plan.why_preset
    distillation.run_teacher(plan.teacher, "cpu", 1)
    decisions = select(plan.corpus, plan.config.data, 0).decisions
    assert list(decisions[:400]).count(Decision.TRAIN) == len(asked) == 150
    assert set(decisions[400:]) == {Decision.NOISE if clean else Decision.TRAIN}  # Cleaning takes these for copies.


def test_few_of_a_teachers_pairs_are_held_out(teacher, text, asked, monkeypatch):
    monkeypatch.setattr("nmt.corpora.selection.MAX_HELD_OUT_OF_TEACHER", 5)
    plan = make_plan(None, [{"data.teacher": str(teacher), "data.texts": [str(text)]}], None, False)
    distillation.run_teacher(plan.teacher, "cpu", 1)
    chosen = select(plan.corpus, plan.config.data, 1000)
    assert (len(chosen.valid), len(chosen.test), len(chosen.sample)) == (5, 5, 400 - 20 - 10)  # 20 of them loop.


def test_a_sentence_in_another_language_is_not_taught(teacher, monkeypatch):
    monkeypatch.setattr(Translator, "search_whole", lambda _, lines: [[Translation(line)] for line in lines])
    foreign = "Pemerintah harus segera mengambil tindakan untuk melindungi masyarakat."
    assert distillation._translate(Translator.load(teacher), [foreign]) == [Output(foreign, "other language")]


def test_a_card_has_the_teachers_present_licence_and_does_not_list_many_documents(teacher, text, asked, tmp_path):
    teacher = shutil.copytree(teacher, tmp_path / "T")
    texts = [shutil.copy(text, tmp_path / f"secret-{number}.txt") for number in range(4)]
    options = {"teacher": teacher, "text": texts, "max_pairs": 50, "max_steps": 1, "overwrite": True}
    train_toy(None, tmp_path / "run", **options)
    (teacher / "README.md").write_text("---\nlicense: mit\n---\n")
    run = Run(train_toy(None, tmp_path / "run", **options))
    assert learned_from(run) == ["4 documents", "translations by T (licence: mit), a model of demo"]
    assert "secret" not in str(_public_config(run)) and len(asked) == 50


def test_when_rank_0_runs_out_of_time_the_other_processes_stop_too():
    sent = []
    first, second = Processes(0, 2), Processes(1, 2)
    first.total, second.total = sent.append, lambda own: own + sent.pop()
    with first.rank_0_first():
        assert not sent
    with second.rank_0_first():
        assert not sent
    with pytest.raises(OutOfTime), first.rank_0_first():
        raise OutOfTime("at the start")
    with pytest.raises(OutOfTime), second.rank_0_first():
        pytest.fail("it would translate by itself")


def test_no_sentence_is_translated_twice_as_the_text_grows(teacher, text, asked, tmp_path, capsys):
    options = {"teacher": teacher, "max_steps": 1, "overwrite": True}
    train_toy(None, tmp_path / "run", text=text, max_pairs=120, **options)
    assert len(asked) == 120 and "280 past data.max_pairs" in capsys.readouterr().err
    (more := tmp_path / "more.txt").write_text("She sees us. Someone new is here.\n" + "very " * 70 + "long.\n")
    train_toy(None, tmp_path / "run", text=[text, more], **options)
    assert sorted(asked) == sorted([*lines_of(text), "Someone new is here."])
    said = capsys.readouterr().err
    assert "1 blank or over data.max_length" in said and "Dropped 20 of the teacher's translations: loop (20)" in said


def test_a_teachers_second_translation_does_not_make_a_rare_name_common(teacher, short_corpus, asked, tmp_path):
    corpus = shutil.copytree(short_corpus, tmp_path / "corpus")
    for language, line in (("en", "He sees Zwyx well"), ("fr", "Il voit bien Zwyx")):
        with (corpus / f"train.{language}").open("a") as file:
            file.write(line + "\n")
    run = Run(train_toy(corpus, tmp_path / "run", {"data.vocabulary_size": 2000}, teacher=teacher, max_steps=1))
    subwords = " ".join(load_vocabulary(run.vocabulary_file).merged_subwords())
    assert "He sees Zwyx well" in asked and "voit" in subwords and "wy" not in subwords


def test_max_minutes_stops_the_teacher_and_a_dry_run_times_it(teacher, text, asked, tmp_path, monkeypatch):
    monkeypatch.setattr(synthesis, "TIMING_SECONDS", 0)
    monkeypatch.setattr("nmt.training.forecast.TIMING_SECONDS", 0)
    flags = ["--teacher", teacher, "--text", text, *SMALL, "--max-steps", 4, "--threads", 1, "--out"]
    found = json.loads(run_in_process(tmp_path, "train", *flags, "run", "--dry-run", "--json").stdout)
    assert len(asked) == 50 and 0 < found["teacher_minutes"] < found["minutes"]
    said = run_in_process(tmp_path, "train", *flags, "run", "--max-minutes", 1e-6).stderr
    assert len(asked) == 100 and "300 sentences still to translate" in said and not (tmp_path / "run").exists()
    run_in_process(tmp_path, "train", *flags, "run", "--resume")
    assert sorted(asked) == sorted(lines_of(text))
    # A stopped student goes on alike with its text elsewhere and its cache gone.
    run_in_process(tmp_path, "train", *flags, "stopped", "--max-minutes", 1e-6)
    shutil.rmtree(tmp_path / "cache")
    moved = text.rename(tmp_path / "moved.en")
    run_in_process(tmp_path, "train", "--out", "stopped", "--resume", "--text", moved, "--threads", 1)
    assert_same_run(tmp_path / "run", tmp_path / "stopped")


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_stops_the_teacher_at_once_and_says_how_to_go_on(name, teacher, text, asked, tmp_path, monkeypatch):
    translate = distillation._translate

    def until_the_third_part(model, part):
        if len(asked) == 100:
            signal.raise_signal(getattr(signal, name))
        return translate(model, part)

    monkeypatch.setattr(distillation, "_translate", until_the_third_part)
    with pytest.raises(NmtError, match=rf"stopped by {name} with 300 sentences still to translate.*the same command"):
        train_toy(None, tmp_path / "run", teacher=teacher, text=text)
    assert len(asked) == 100 and not (tmp_path / "run").exists()


def test_repeats_count_once_and_finished_work_waits_for_no_lock(teacher, asked, tmp_path, capsys, monkeypatch):
    (tmp_path / "pairs.tsv").write_text("en\tfr\n" + "He sees us.\tIl nous voit.\n" * 3)
    plan = make_plan(None, [{"data.teacher": str(teacher), "data.sources": [str(tmp_path / "pairs.tsv")]}], None, False)
    distillation.run_teacher(plan.teacher, "cpu", 1)
    assert asked == ["He sees us."] and "Translated 1 sentence in" in capsys.readouterr().err
    monkeypatch.setattr(synthesis, "locked_entry", lambda *_: pytest.fail("another student may hold it for hours"))
    distillation.run_teacher(plan.teacher, "cpu", 1)


def test_a_prepared_folder_keeps_the_teachers_record(teacher, text, asked, tmp_path):
    run_in_process(tmp_path, "train", "--teacher", teacher, "--text", text, *SMALL, "--prepare", "prepared")
    shutil.rmtree(tmp_path / "cache")
    run = Run(train_toy(tmp_path / "prepared", tmp_path / "run", max_steps=1))
    assert len(asked) == 400 and run.teacher["is_reference"] and run.config.preset == "student"
    with pytest.raises(NmtError, match="takes no further pairs"):
        train_toy(tmp_path / "prepared", tmp_path / "other", teacher=teacher, text=text)


KILLABLE = """
import sys
from nmt.cli.main import main
from nmt.training import synthesis
synthesis.PART_SENTENCES, synthesis.CHARACTERS_PER_WORKER = 2, 100
main()
"""


@pytest.mark.long
def test_workers_that_are_killed_leave_what_they_finished(teacher, text, tmp_path, monkeypatch):
    def saved():
        for file in tmp_path.glob("cache/translations/*.sqlite"):
            with closing(sqlite3.connect(file, 60)) as database:
                if database.execute("SELECT name FROM sqlite_master").fetchall():
                    return dict(database.execute("SELECT source, text FROM outputs"))
        return {}

    flags = ["train", "--teacher", teacher, "--text", text, *SMALL, "--max-steps", 1, "--threads"]
    command = [sys.executable, "-c", KILLABLE, *map(str, flags), "2"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and len(saved()) < 10:
            time.sleep(0.01)
        os.kill(process.pid, signal.SIGKILL)
        assert "in 2 processes: 400 sentences" in process.stderr.read()
    before = saved()
    assert 10 <= len(before) < 400 and list(before.values()) == Translator.load(teacher).translate_whole(before)
    asked, translate = [], distillation._translate
    monkeypatch.setattr(distillation, "_translate", lambda model, part: asked.extend(part) or translate(model, part))
    assert f"and {len(before)} are done already" in run_in_process(tmp_path, *flags, 1).stderr
    assert sorted([*before, *asked]) == sorted(lines_of(text))


def test_a_full_disk_keeps_what_is_saved_and_a_damaged_cache_is_made_again(teacher, text, asked, tmp_path, monkeypatch):
    connect = sqlite3.connect

    def on_a_small_disk(*arguments, **options):
        database = connect(*arguments, **options)
        database.execute("PRAGMA max_page_count = 7")
        return database

    options = {"teacher": teacher, "text": text, "max_steps": 1, "overwrite": True}
    with monkeypatch.context() as patch, pytest.raises(NmtError, match=r"disk is full.*NMT_CACHE"):
        patch.setattr(sqlite3, "connect", on_a_small_disk)
        train_toy(None, tmp_path / "run", **options)
    assert 50 < len(asked) < 400
    train_toy(None, tmp_path / "run", **options)
    assert len(asked) == 450  # Only the part that did not fit came twice.
    (file,) = tmp_path.glob("cache/translations/*.sqlite")
    for damaged in (file.read_bytes()[:-5000], b"no database" * 100):
        file.write_bytes(damaged)
        asked.clear()
        train_toy(None, tmp_path / "run", **options)
        assert len(asked) == 400


def test_the_cache_gives_back_any_text_and_keeps_models_apart():
    sources = ["1", "1.0", "a'b\"; --", "a\0b", "a\0c", "ß😀"]
    TranslationCache("one").add(sources, [Output(source * 2) for source in sources])
    assert [output.text for _, output in TranslationCache("one").look_up(sources)] == [one * 2 for one in sources]
    assert list(TranslationCache("two").missing(sources)) == sources


@pytest.mark.parametrize(
    ("source", "translation", "flaw"),
    [
        ("He has 12 cats.", Translation("Il a 12 chats."), ""),
        ("See you soon.", Translation("⁇ bientôt."), "unknown character"),
        ("It prints ⁇ here.", Translation("Il affiche ⁇ ici."), ""),
        ("He sees us.", Translation("Il nous voit nous voit nous voit nous voit."), "loop"),
        ("He sees us.", Translation("Il nous voit et", hit_limit=True), "loop"),
        ("He has 12 cats.", Translation("Il a 21 chats."), "number or span differs"),
        ("He sees us, and then he walks all the way home.", Translation("Il nous voit."), "too short"),
    ],
)
def test_flawed_translations_are_found(source, translation, flaw):
    assert distillation.flaw_of(source, translation, Reviewer(TextRules("en"), -99, 99, lambda *_: False)) == flaw


SENTENCES = ["The old man walks to the market every morning.", "He buys bread and cheese for his family there."]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("lines.txt", "{0}\n\n{1}\n{0}\n123\n".format(*SENTENCES).encode()),
        ("windows.txt", "{} {}\r\n".format(*SENTENCES).encode("utf-16")),
        ("packed.txt.gz", gzip.compress("- {}\n- {}".format(*SENTENCES).encode())),
        (
            "wrapped.txt",
            b"The old man walks to the market every\nmorning. He buys bread and cheese for his\nfamily there.",
        ),
        ("page.md", "# {}\n\n    code here\n\n{}\n".format(*SENTENCES).replace("bread", "[bread](a.html)").encode()),
        ("page.html", "<script>var a</script><p>{} <b>{}</b></p>".format(*SENTENCES).encode()),
        ("film.srt", "1\n00:00:01,000 --> 00:00:02,000\n{}\n{}\n".format(*SENTENCES).encode()),
    ],
)
def test_any_text_gives_its_sentences_once(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    assert list(sentences_of([str(tmp_path / name)], ("en", "fr"), None)) == SENTENCES


def test_the_size_of_the_text_chooses_the_preset(teacher, text, monkeypatch):
    flags = {"data.teacher": str(teacher), "data.texts": [str(text)]}
    monkeypatch.setattr("nmt.training.presets.STUDENT_PRESET_BELOW_PAIRS", {"student": 400, "student-large": 401})
    assert make_plan(None, [flags], None, False).config.preset == "student-large"
    assert make_plan(None, [flags | {"data.max_pairs": 399}], None, False).config.preset == "student"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--text text.en", 2, "--text needs a --teacher"),
        ("--teacher T", 2, "give --text FILE, or --data"),
        ("--teacher T --text text.en absent.txt", 1, "absent.txt: no such file"),
        ("--teacher T --text .", 1, "it is a folder"),
        ("--teacher T --text french.txt", 1, "french.txt looks like fr"),
        ("--teacher T --text pairs.tsv", 1, "has columns"),
        ("--teacher T --text pairs.csv", 1, "Pairs go to --data"),
        ("--teacher T --text empty.txt", 1, "has no sentence"),
        ("--teacher T --text empty.txt --dry-run", 1, "has no sentence"),
        ("--teacher T --text text.en --langs en-de", 1, "translates en-fr, not en-de"),
        ("--teacher T --text text.en --out T --overwrite", 1, "holds the teacher"),
        ("--teacher absent --text text.en", 1, "absent is not a run folder"),
    ],
)
def test_bad_input_is_refused_before_anything_is_translated(arguments, status, message, teacher, text, asked, tmp_path):
    shutil.copytree(teacher, tmp_path / "T")
    french = "Le temps a été plutôt mauvais pendant toute cette semaine, et il a fait froid."
    for name, content in {"french.txt": french, "pairs.tsv": "a\tb", "pairs.csv": "a,b", "empty.txt": "\n"}.items():
        (tmp_path / name).write_text(content, "utf-8")
    assert message in run_in_process(tmp_path, "train", *arguments.split(), status=status).stderr
    assert not asked and not (tmp_path / "runs").exists()

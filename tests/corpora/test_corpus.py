import bz2
import subprocess
import sys
import zipfile
from itertools import chain
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from in_process import run_in_process

from nmt.corpora import grammar
from nmt.corpora.corpus import open_corpus
from nmt.corpora.evaluation_set import evaluation_pairs
from nmt.corpora.formats import archives, hub
from nmt.data.prepare import prepare
from nmt.settings.schema import DataSettings
from nmt.support.errors import NmtError


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """What stands in for a named corpus here must not be cached under that name for other tests."""
    monkeypatch.setenv("NMT_CACHE", str(tmp_path_factory.mktemp("cache")))


def write(folder, names):
    """Files whose one line is their own name."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in names.split():
        (folder / name).write_text(f"{name}\n")
    return str(folder)


def everything(corpus):
    return [list(corpus.pairs(split)) for split in ("train", "valid", "test")]


@pytest.mark.parametrize("valid", ["valid", "dev", "val", "validation", "newsdev2016"])
def test_a_folder_of_splits(tmp_path, valid):
    names = f"train.en train.de train.bpe.en train.bpe.de {valid}.en {valid}.de test.en test.de README.md LICENSE.txt"
    corpus = open_corpus([write(tmp_path / "my dätä", names)], None, None)
    assert (corpus.name, corpus.languages, corpus.count()) == ("my_dätä", ("en", "de"), 1)
    assert everything(corpus) == [[(f"{split}.en", f"{split}.de")] for split in ("train", valid, "test")]


def test_a_training_set_may_have_its_own_name(tmp_path):
    corpus = open_corpus([write(tmp_path, "v7.fr-en.en v7.fr-en.fr newstest2014.en newstest2014.fr")], "fr-en", None)
    assert everything(corpus) == [[("v7.fr-en.fr", "v7.fr-en.en")], [], [("newstest2014.fr", "newstest2014.en")]]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("train.en train.de train.fr", "has the languages de, en, fr. Choose two"),
        ("train.de train.fr", "has the languages de, fr. Choose two"),
        ("train.en test.en test.de", r"train\.en is one side of a corpus"),
        ("train-00000-of-00003.parquet", r"train-\*\.parquet has 1 of its 3 shards. Missing: 1, 2\."),
        ("train-1-of-2.en train-2-of-2.en train-2-of-2.de", r"train-\*\.de has 1 of its 2 shards. Missing: 1\."),
        ("train-0-of-1.tsv train-0-of-2.tsv train-1-of-2.tsv", "not the shards of one corpus"),
        ("a.en a.de b.en b.de", r"several candidates for train: a\.de, b\.de"),
        ("src-train.txt tgt-train.txt", "name them train.SRC and train.TGT"),
        ("train_en.txt train_de.txt", "name them train.SRC and train.TGT"),
        ("notes.md README.txt", "holds no corpus"),
        ("film.en.srt film.de.srt", r"holds no corpus.*film\.de\.srt is not a format that nmt reads"),
    ],
)
def test_an_unclear_folder_is_explained(tmp_path, names, message):
    with pytest.raises(NmtError, match=message):
        open_corpus([write(tmp_path, names)], None, None)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("test.en", "a\n"),
        ("test.tsv", "en\na\n"),
        ("test.csv", "en,de\na,\nb,\n"),
        ("test.jsonl", '{"id": 1, "en": "a"}'),
        ("test.jsonl", '{"translation": {"en": "a", "de": null}}'),
    ],
)
def test_a_test_set_with_only_its_source_is_passed_over(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    corpus = open_corpus([write(tmp_path, "train.en train.de dev.en dev.de")], None, None)
    assert everything(corpus) == [[("train.en", "train.de")], [("dev.en", "dev.de")], []]
    assert corpus.notes == [f"Not used: {name}, which lacks the other side."]


def test_a_test_set_with_an_empty_file_of_references_is_passed_over(tmp_path):
    (tmp_path / "test.de").touch()
    corpus = open_corpus([write(tmp_path, "train.en train.de test.en")], None, None)
    assert everything(corpus) == [[("train.en", "train.de")], [], []] and "lacks the other side" in corpus.notes[0]


def test_blank_lines_at_the_end_of_one_side_are_no_pairs(tmp_path):
    (tmp_path / "train.de").write_text("eins\n\n \n")
    assert everything(open_corpus([write(tmp_path, "train.en")], None, None))[0] == [("train.en", "eins")]


def test_ankis_archive_holds_one_table(tmp_path):
    with zipfile.ZipFile(tmp_path / "cards.zip", "w") as archive:
        archive.writestr("_about.txt", "Where these come from")
        archive.writestr("deu.txt", "Go.\tGeh.\tCC-BY 2.0\n")
    assert everything(open_corpus([str(tmp_path / "cards.zip")], "en-de", None))[0] == [("Go.", "Geh.")]


def test_shards_of_parallel_text_are_read_in_order(tmp_path):
    names = [(f"train-{shard}-of-11.en", f"train-{shard}-of-11.de") for shard in range(11)]
    for name in chain(*names):
        (tmp_path / f"{name}.bz2").write_bytes(bz2.compress(name.encode()))
    assert list(open_corpus([str(tmp_path)], None, None).pairs("train")) == names
    assert list(open_corpus([str(tmp_path / "train-3-of-11.de.bz2")], None, None).pairs("train")) == names[3:4]


def test_flores_is_a_test_set(tmp_path):
    for split in ("dev", "devtest"):
        write(tmp_path / "flores" / split, f"eng_Latn.{split} deu_Latn.{split} zho_Hans.{split} zho_Hant.{split}")
    flores, devtest = str(tmp_path / "flores"), [("eng_Latn.devtest", "deu_Latn.devtest")]
    for source in (flores, f"{flores}/devtest", f"{flores}/devtest/deu_Latn.devtest"):
        assert evaluation_pairs(source, "en-de", None)[1] == devtest
    assert evaluation_pairs(f"{flores}/dev", "en:zh-TW", None)[1] == [("eng_Latn.dev", "zho_Hant.dev")]
    corpus = open_corpus([write(tmp_path / "mine", "train.en train.de"), flores], None, None)
    assert everything(corpus) == [[("train.en", "train.de")], [("eng_Latn.dev", "deu_Latn.dev")], devtest]


def test_iwslt_as_it_is_released(tmp_path):
    write(tmp_path, "train.tags.de-en.de train.tags.de-en.en train.en README")
    for name in ("TED.dev2010", "TEDX.dev2012", "TED.tst2011", "TED.tst2010"):
        for language in ("de", "en"):
            content = f"<mteval><srcset><doc><seg> {name} & {language} </seg></doc></srcset></mteval>"
            (tmp_path / f"IWSLT14.{name}.de-en.{language}.xml").write_text(content)
    corpus = open_corpus([str(tmp_path)], "de-en", None)
    sources = [pairs[0][0] for pairs in everything(corpus)]
    assert sources == ["train.tags.de-en.de", "TEDX.dev2012 & de", "TED.tst2011 & de"] and "tst2010" in corpus.notes[0]


def test_a_zip_is_read_as_a_folder_within_a_limit(tmp_path, monkeypatch):
    path = tmp_path / "de-en.txt.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in (
            "README",
            "Books.de-en.de",
            "Books.de-en.en",
            "Books.de-en.ids",
            "Books.de-en.xml",
            "__MACOSX/a.de",
        ):
            archive.writestr(name, f"{name}\n" * 50_000 if name == "README" else name)
    corpus = open_corpus([str(path)], None, None)
    assert (list(corpus.pairs("train")), corpus.count()) == ([("Books.de-en.en", "Books.de-en.de")], 1)
    monkeypatch.setattr(archives, "FREE_MEGABYTES", 0)
    with pytest.raises(NmtError, match="past the limit of 100 times its size"):
        open_corpus([str(path)], None, None)


def test_a_workbook_does_not_displace_its_export(tmp_path):
    (tmp_path / "words.tsv").write_text("cat\tKatze\n")
    corpus = open_corpus([write(tmp_path, "words.xlsx")], None, None)
    assert list(corpus.pairs("train")) == [("cat", "Katze")] and "words.xlsx" in corpus.notes[-1]


@pytest.mark.parametrize(
    ("labels", "languages"), [("eng deu", "en de"), ("eng cym", "en cym"), ("en_XX ro_RO", "en ro")]
)
def test_files_give_the_codes_that_stored_runs_are_named_by(tmp_path, labels, languages):
    folder = write(tmp_path, " ".join(f"train.{label}" for label in labels.split()))
    assert open_corpus([folder], None, None).languages == tuple(languages.split())


def test_unequal_sides_give_both_counts(tmp_path):
    folder = write(tmp_path, "train.en train.de")
    (tmp_path / "train.de").write_text("a\nb\nc\n")
    with pytest.raises(NmtError, match=r"train\.en has 1, .*train\.de has 3"):
        prepare(open_corpus([folder], None, None), DataSettings())


def test_several_sources_are_one_corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "wmt14", "train.en train.de test.en test.de")  # A path wins over a name.
    (tmp_path / "extra.tsv").write_text("de\ten\nja\tyes\n")
    corpus = open_corpus(["wmt14", "extra.tsv"], None, None)
    assert (corpus.name, corpus.sources) == ("wmt14+extra", [str(tmp_path / "wmt14"), str(tmp_path / "extra.tsv")])
    assert everything(corpus) == [[("train.en", "train.de"), ("yes", "ja")], [], [("test.en", "test.de")]]


def test_unused_corpora_in_a_folder_are_named(tmp_path):
    folder = write(tmp_path / "c", "train.en train.de train2.en train2.de tst2012.tsv LICENSE.txt")
    assert open_corpus([folder], None, None).notes == ["Not used: train2.*, tst2012.tsv in c."]


def test_naming_both_sides_reads_them_once(tmp_path):
    write(tmp_path, "train.en train.de")
    corpus = open_corpus([str(tmp_path / "train.en"), str(tmp_path / "train.de")], None, None)
    assert list(corpus.pairs("train")) == [("train.en", "train.de")] and "count once" in corpus.notes[0]


def test_a_table_without_a_header_before_one_with_asks_for_the_languages(tmp_path):
    (tmp_path / "train.tsv").write_text("Katze\tcat\n")
    (tmp_path / "test.tsv").write_text("en\tde\ndog\tHund\n")
    for sources in ([tmp_path], [tmp_path / "train.tsv", tmp_path / "test.tsv"]):
        with pytest.raises(NmtError, match=r"an earlier file names no languages\. Give --langs"):
            open_corpus(list(map(str, sources)), None, None)
    assert everything(open_corpus([str(tmp_path)], "de-en", None)) == [[("Katze", "cat")], [], [("Hund", "dog")]]


def test_evaluation_shows_the_first_pair_of_a_table_without_a_header(tmp_path, capsys):
    (tmp_path / "c.tsv").write_text("Katze\tcat\n")
    evaluation_pairs(str(tmp_path / "c.tsv"), "en-de", None)
    assert "Its first pair: Katze -> cat" in capsys.readouterr().err


def test_the_built_in_corpus_goes_both_ways():
    (languages, forward, _), (_, backward, _) = (evaluation_pairs("demo", langs, None) for langs in (None, "fr-en"))
    assert languages == ("en", "fr") and backward == [pair[::-1] for pair in forward]


@pytest.mark.parametrize(
    ("source", "langs", "message"),
    [
        ("multi30", None, "Did you mean multi30k"),
        ("demo", "en-de", "en-fr or fr-en"),
        ("wmt14", None, "wmt14 has cs-en, de-en, fr-en, hi-en, ru-en. Choose one with --langs"),
        ("wmt14", "en-zh", "wmt14 has cs-en"),
        ("europarl", None, "--langs en-fr"),
        ("hf:name", None, "hf:OWNER/NAME"),
        ("-", None, "cannot be a pipe"),
    ],
)
def test_a_bad_source_is_explained(source, langs, message):
    with pytest.raises(NmtError, match=message):
        open_corpus([source], langs, None)


def test_evaluation_takes_a_test_split_a_whole_file_or_the_held_out_pairs(tmp_path):
    given = write(tmp_path / "given", "test.en test.de")
    assert evaluation_pairs(given, None, None) == (("en", "de"), [("test.en", "test.de")], [])
    (tmp_path / "train.tsv").write_text("".join(f"word {number}\tWort {number}\n" for number in range(500)))
    assert len(evaluation_pairs(str(tmp_path / "train.tsv"), "en-de", None)[1]) == 500
    held_out = prepare(open_corpus([str(tmp_path)], "en-de", None), DataSettings()).test
    assert held_out and evaluation_pairs(str(tmp_path), "en-de", None)[1] == held_out


def hub_copy(folder, configs, splits):
    """A dataset in the hub's layout, whose rows say where they are."""
    card = "---\nconfigs:\n"
    for config in configs:
        (folder / config).mkdir(parents=True)
        card += f"- config_name: {config}\n  data_files:\n"
        for split in splits:
            card += f"  - split: {split}\n    path: {config}/{split}-*\n"
            for shard in range(2):
                row = {"translation": {code: f"{config} {split} {shard} {code}" for code in config.split("-")}}
                path = folder / config / f"{split}-{shard:05}-of-00002.parquet"
                pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), path)
    (folder / "README.md").write_text(card + "---\n")
    return str(folder)


def rows(config, split, langs):
    return [tuple(f"{config} {split} {shard} {code}" for code in langs.split("-")) for shard in range(2)]


@pytest.mark.parametrize("langs", ["en-de", "de-en"])
def test_wmt_in_both_directions(tmp_path, monkeypatch, langs):
    splits = ["train", "validation", "test"]
    monkeypatch.setitem(hub.NAMED, "wmt14", hub_copy(tmp_path, ["de-en", "fr-en"], splits))
    corpus = open_corpus(["wmt14"], langs, None)
    assert (corpus.name, corpus.sources, corpus.count()) == ("wmt14", ["wmt14"], 2)
    assert everything(corpus) == [rows("de-en", split, langs) for split in splits]


def test_europarl_names_its_pairs_in_alphabetical_order(tmp_path, monkeypatch):
    monkeypatch.setitem(hub.NAMED, "europarl", hub_copy(tmp_path, ["en-fr"], ["train"]))
    assert everything(open_corpus(["europarl"], "fr-en", None)) == [rows("en-fr", "train", "fr-en"), [], []]


def test_multi30k_has_flat_rows(tmp_path, monkeypatch):
    for split in ("train", "val", "test"):
        (tmp_path / f"{split}.jsonl").write_text(f'{{"en": "{split}", "de": "x"}}\n')
    monkeypatch.setitem(hub.NAMED, "multi30k", str(tmp_path))
    assert everything(open_corpus(["multi30k"], None, None)) == [[("train", "x")], [("val", "x")], [("test", "x")]]


@pytest.mark.parametrize("source", ["hf:owner/name", "hf:owner/name:fr-en"])
def test_any_dataset_by_its_name(tmp_path, monkeypatch, source):
    hub_copy(tmp_path / "owner" / "name", ["de-en", "fr-en"], ["train"])
    monkeypatch.chdir(tmp_path)  # `datasets` takes a local folder for the name.
    corpus = open_corpus([source], None if source.endswith("fr-en") else "en-fr", None)
    assert (corpus.name, list(corpus.pairs("train"))) == ("name", rows("fr-en", "train", "en-fr"))


@pytest.mark.parametrize("has_card", [True, False])
def test_a_local_copy_without_a_test_split(tmp_path, has_card):
    folder = hub_copy(tmp_path, ["de-en", "fr-de"], ["train", "validation"])
    if not has_card:
        (tmp_path / "README.md").unlink()
    expected = [rows("fr-de", "train", "de-fr"), rows("fr-de", "validation", "de-fr"), []]
    assert everything(open_corpus([folder], "de-fr", None)) == expected
    changed = pyarrow.Table.from_pylist([{"translation": {"fr": "neuf", "de": "neu"}}])
    pyarrow.parquet.write_table(changed, tmp_path / "fr-de" / "train-00000-of-00002.parquet")
    assert next(open_corpus([folder], "de-fr", None).pairs("train")) == ("neu", "neuf")
    with pytest.raises(NmtError, match="has de-en, fr-de"):
        open_corpus([folder], None, None)


def test_the_wmt_stand_in_is_prepared_although_its_card_names_pairs_that_it_lacks(tmp_path):
    script = Path(__file__).parents[2] / "scripts" / "wmt-stand-in"
    subprocess.run([sys.executable, script, tmp_path / "wmt14", "1000"], check=True)
    report = prepare(open_corpus([str(tmp_path / "wmt14")], "en-de", None), DataSettings(vocabulary_size=500)).report
    assert (report.read, report.pairs["valid"], report.pairs["test"]) == (1000, 3000, 3003)


def test_public_corpora(corpora):
    multi30k = open_corpus([str(corpora / "multi30k")], None, None)
    assert [len(pairs) for pairs in everything(multi30k)] == [29_000, 1014, 1000]
    languages, pairs, _ = evaluation_pairs(str(corpora / "newstest" / "newstest2014.fr"), None, None)
    assert (languages, len(pairs)) == (("en", "fr"), 3003)


def test_a_folder_named_demo_is_read_only_if_asked_for(tmp_path, monkeypatch):
    monkeypatch.setitem(grammar.SIZES, "train", 30)
    write(tmp_path / "demo", "train.en train.de")
    assert "Read 1 pair" in run_in_process(tmp_path, "info", "--data", "demo").stdout
    assert "Read 30 pairs" in run_in_process(tmp_path, "info", "-c", "demo").stdout

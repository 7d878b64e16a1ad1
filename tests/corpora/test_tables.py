import csv
import io
import json
import random
import zipfile

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from nmt.corpora.corpus import open_corpus
from nmt.corpora.formats.tables import spreadsheets
from nmt.support.errors import NmtError, UsageError

PAIRS = [
    ("The children are playing in the garden.", "Die Kinder spielen draußen im Garten."),
    ("Well, this train never leaves on time.", "Nun, dieser Zug fährt nie pünktlich ab."),
    ("Would you close the window for me?", "Würdest du bitte das Fenster schließen?"),
]
TURNED = [pair[::-1] for pair in PAIRS]
WORDS = [("garden", "Garten"), ("window", "Fenster"), ("ice cream", "Eis")]


def write(path, rows, **dialect):
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(list(row))
        book.save(path)
    elif dialect or path.suffix == ".csv":
        content = io.StringIO()
        csv.writer(content, **dialect).writerows(rows)
        path.write_bytes(content.getvalue().encode())
    else:
        path.write_bytes("".join("\t".join(row) + "\n" for row in rows).encode())
    return path


def opened(path, langs="en-de", columns=None):
    return open_corpus([str(path)], langs, None, columns)


def read(*arguments, **options):
    return list(opened(*arguments, **options).pairs("train"))


def table(header, *columns):
    """`E` and `G` in a column stand for the English and the German, and `N` for the row's number."""
    rows = [[cell.replace("N", str(n)) for cell in columns] for n in range(len(PAIRS))]
    body = [[{"E": en, "G": de}.get(cell, cell) for cell in row] for row, (en, de) in zip(rows, PAIRS, strict=True)]
    return [header.split(","), *body] if header else body


SETTLED = {
    "links and a score": table("", "http://a.org/N", "http://b.org/N", "E", "G", "0.8N"),
    "string ids": table("", "doc_N", "E", "G"),
    "tatoeba's ids": table("", "1N", "E", "2N", "G"),
    "a domain": table("", "ted talks", "E", "G"),
    "verses": table("", "Genesis 1:N", "E", "G"),
    "a column of answers": table("", "E", "G", "yes"),
    "FLORES's codes": table("src_lang,src,tgt_lang,tgt", "deu_Latn", "G", "eng_Latn", "E"),
    "numbered sentences": table("id,sentence2,sentence1,reviewer", "N", "G", "E", "Ms N Smith"),
    "text and translation": table("translation,text,source", "G", "E", "news"),
    "pandas with its index": table(",0,1", "N", "E", "G"),
    "language columns": table("src_lang,tgt_lang,src_text,tgt_text", "de", "en", "G", "E"),
    "language columns, the target's first": table("target_lang,source_lang,source,target", "de", "en", "E", "G"),
    "a column of directions": table("pair,source,target", "de-en", "G", "E"),
    "languages inside names": table("Source (German),Target (English)", "G", "E"),
    "ids beside each language": table("de_id,text_de,en_id,text_en", "N", "G", "1N", "E"),
    "details of an export": [["Made by", "me"], ["Date", "today"], *table("", "N", "0.5", "E", "G")],
    **{
        header: table(header, "E", "G")
        for header in ("src,ref", "0,1", "Quelle,Ziel", "Front,Back", "col_0,col_1", "c2,c3", "input,output")
    },
    "Allemand,Anglais": table("Allemand,Anglais", "G", "E"),
}


@pytest.mark.parametrize("shape", SETTLED)
def test_what_a_table_settles_is_read(tmp_path, shape):
    for name in ("c.tsv", "c.csv", "c.xlsx"):
        assert read(write(tmp_path / name, SETTLED[shape])) == PAIRS, name
    assert read(tmp_path / "c.tsv", None) in (PAIRS, TURNED)


@pytest.mark.parametrize(
    "header",
    ["Sentence in German,Sentence in English", "German version,English version", "Deutscher Satz,Englischer Satz"],
)
def test_a_header_may_name_its_language_in_a_phrase(tmp_path, header):
    assert read(write(tmp_path / "c.tsv", table(header, "G", "E"))) == PAIRS


@pytest.mark.parametrize(
    "header",
    [
        "V1,V2",
        "lang1,lang2",
        "term,translation",
        "Source language,Target language",
        "text_a,text_b",
        "English,Translation",
    ],
)
def test_a_list_of_words_may_have_a_header(tmp_path, header):
    words = [("dog", "Hund"), ("house", "Haus")]
    assert read(write(tmp_path / "c.csv", [header.split(","), *words])) == words


def test_sentences_with_commas_are_no_table(tmp_path):
    (tmp_path / "c.csv").write_text("Well, no.\nIt is late.\nYes, I know.\n")
    with pytest.raises(NmtError, match="no row with two columns"):
        opened(tmp_path / "c.csv")


@pytest.mark.parametrize("header", ["fr,wol", "es,bzd", "Espagnol,Bribri"])
def test_any_two_languages_are_a_header(tmp_path, header):
    assert read(write(tmp_path / "c.tsv", table(header, "E", "G")), None) == PAIRS


@pytest.mark.parametrize("first", [("Yes.", "Ja."), ("English", "Englisch"), ("Come back", "Komm wieder")])
def test_a_short_first_pair_is_no_header(tmp_path, first):
    assert read(write(tmp_path / "c.tsv", [first, *PAIRS])) == [first, *PAIRS]


@pytest.mark.parametrize("langs", ["en-de", None])
@pytest.mark.parametrize(
    "first", [("sun", "Sonne"), ("no", "nein"), ("cat", "Katze"), ("word", "Wort"), ("back", "zurück")]
)
def test_rows_that_look_like_headers_are_pairs_in_a_word_list(tmp_path, first, langs):
    rows = [first, ("tree", "Baum"), ("English", "German"), ("source", "target"), ("en", "de"), *WORDS]
    assert read(write(tmp_path / "c.tsv", rows), langs) == rows


@pytest.mark.parametrize(
    ("first", "rest"),
    [
        *((first, WORDS) for first in ("front,back", "to,zu", "English,Wörter", "source,text")),
        *(
            (first, PAIRS)
            for first in ("Hello,Hallo", "A,B", "Original,Prevod", "it,es", "Text,Text", "My words,My notes")
        ),
    ],
)
def test_names_make_a_row_in_doubt_the_header_and_numbers_make_it_a_pair(tmp_path, first, rest):
    rows = [tuple(first.split(",")), *rest]
    path = write(tmp_path / "c.csv", [["My list"], *rows])
    with pytest.raises(NmtError, match=f"may be a header.*--columns.*\n  1: {rows[0][0]}  2: {rows[0][1]}$"):
        opened(path)
    assert (read(path, columns=first), read(path, columns="1,2")) == (rest, rows)


@pytest.mark.parametrize(
    ("above", "rest"),
    [(("Source", "Target"), PAIRS), (("Made by", "me"), PAIRS), (("Date:", "May"), WORDS), (("Made by", "me"), WORDS)],
)
def test_a_header_below_a_possible_pair_is_asked_about(tmp_path, above, rest):
    path = write(tmp_path / "c.tsv", [above, ("de", "en"), *(pair[::-1] for pair in rest)])
    with pytest.raises(NmtError, match=r"--columns.*\n  1: de  2: en$"):
        opened(path)
    corpus = opened(path, columns="en,de")
    assert list(corpus.pairs("train")) == rest and "1 of its rows, as titles" in corpus.notes[0]


@pytest.mark.parametrize("pairs", [PAIRS, WORDS])
def test_a_copy_of_the_header_is_skipped_and_counted(tmp_path, pairs):
    path = write(tmp_path / "c.csv", [("en", "de"), *pairs])
    path.write_bytes((b"\xef\xbb\xbf" + path.read_bytes()) * 3)
    corpus = opened(path)
    assert list(corpus.pairs("train")) == pairs * 3 and "2 of its rows, as copies of the header" in corpus.notes[-1]


REMARKS = ["Shown when the weather is fine", "This is the heading of the timetable", "A polite request to the user"]


@pytest.mark.parametrize("header", ["", "input,output", "Question,Answer", "English,Response"])
def test_two_columns_in_one_language_are_asked_about_where_two_languages_are_wanted(tmp_path, header):
    pairs = [(english, remark) for (english, _), remark in zip(PAIRS, REMARKS, strict=True)]
    path = write(tmp_path / "c.tsv", [header.split(","), *pairs])
    for langs in ("en-de", "ja-en"):
        with pytest.raises(NmtError, match=r"both of its columns of text look like en.*--columns"):
            opened(path, langs)
    # Nothing speaks against a monolingual task, two regions, or a language that cannot be identified.
    assert read(path, None) == read(path, "en-bzd") == read(path, columns="1,2") == pairs
    assert len(read(path, "en-US:en-GB")) == len(pairs)


def test_names_that_stay_untranslated_are_no_sign_of_one_language(tmp_path):
    pairs = [*zip(REMARKS, REMARKS, strict=True), ("garden", "Garten")]
    assert read(write(tmp_path / "c.tsv", pairs)) == pairs


@pytest.mark.parametrize(
    ("name", "values"),
    [("fuzzy", [False, True, None]), ("Fuzzy", ["no", "yes", ""]), ("status", ["approved", "Rejected", "final"])],
)
def test_a_row_that_is_marked_as_unfinished_is_skipped_and_counted(tmp_path, name, values):
    records = [{"source": en, "target": de, name: value} for (en, de), value in zip(PAIRS, values, strict=True)]
    (tmp_path / "c.jsonl").write_text("\n".join(map(json.dumps, records)))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), tmp_path / "c.parquet")
    for suffix in ("csv", "xlsx"):
        write(tmp_path / f"c.{suffix}", [records[0], *(record.values() for record in records)])
    for path in list(tmp_path.iterdir()):
        corpus = opened(path)
        assert list(corpus.pairs("train")) == PAIRS[::2] and corpus.readers[0].count() == 2, path.name
        assert f"Skipped in {path.name}: 1 marked as fuzzy, unfinished or rejected." in corpus.notes


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "Hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(("header", "columns"), [(("en", "de"), None), (("Mine", "Yours"), "Mine,Yours")])
def test_all_visible_sheets_with_the_same_header_are_read(tmp_path, header, columns):
    sheets = {"One": [["Unit 1"], [], header, WORDS[0]], "Two": [header, *PAIRS], "Three": [header, *WORDS[1:]]}
    sheets |= {"Hidden": [header, ("old", "alt")], "French": [("en", "fr"), ("sun", "soleil")]}
    sheets = {title: rows for title, rows in sheets.items() if not (columns and title == "French")}
    corpus = opened(workbook(tmp_path / "c.xlsx", **sheets), columns=columns)
    assert list(corpus.pairs("train")) == [WORDS[0], *PAIRS, *WORDS[1:]]
    assert "reads One, Two, Three, and not Hidden" in corpus.notes[0]


def test_sheets_that_share_only_a_title_are_not_joined(tmp_path):
    title = ("Client:", "Acme")
    path = workbook(tmp_path / "c.xlsx", A=[title, ("en", "de"), *WORDS], B=[title, ("en", "fr"), ("sun", "soleil")])
    assert read(path, columns="en,de") == WORDS


def test_every_command_says_what_was_skipped(nmt, tmp_path):
    rows = [["Phrases"], *table("", "en", "de", "E", "G"), ["fr", "de", "Bonjour à tous.", "Hallo zusammen."]]
    write(tmp_path / "c.tsv", rows)
    (tmp_path / "hyp").write_text("a\nb\nc\n")
    train = ["train", "--max-steps", 1, "--set", "model.hidden_size=8"]
    for command in (
        ["info", "--data"],
        ["eval", "--hyp", "hyp", "--data"],
        ["clean", "-o", "out.tsv"],
        [*train, "--data"],
    ):
        done = nmt(*command, "c.tsv", "--langs", "en-de")
        assert all(text in done.stdout + done.stderr for text in ("as titles", "1 without both en and de")), command


def test_each_row_may_have_its_own_direction(tmp_path):
    rows = [["German", "English", *TURNED[0]], ["English", "German", *PAIRS[1]], ["German", "English", *TURNED[2]]]
    path = write(tmp_path / "c.csv", rows)
    assert (read(path), read(path, None), read(path, "de-en"), read(path, columns="3,4")) == (
        PAIRS,
        PAIRS,
        TURNED,
        PAIRS,
    )
    corpus = opened(write(path, [*rows, ["French", "English", "Bonjour", "Hello"]]))
    assert list(corpus.pairs("train")) == PAIRS and "Skipped in c.csv: 1 without both en and de." in corpus.notes
    with pytest.raises(NmtError, match="does not have both en and it"):
        read(path, "en-it")


@pytest.mark.parametrize("name", ["news.de-en", "deu_Latn-eng_Latn", "Pairs in German-English", "de_to_en", "de2en"])
def test_a_name_gives_the_direction_unless_the_text_contradicts_it(tmp_path, name):
    for rows, languages in ((TURNED, ("de", "en")), (PAIRS, ("en", "de"))):
        path = write(tmp_path / f"{name}.tsv", rows)
        assert (read(path), read(path, None), opened(path, None).languages) == (PAIRS, rows, languages)
    assert read(write(path, [("Hund", "dog")])) == [("dog", "Hund")]


@pytest.mark.parametrize(
    "rows",
    [
        table("", "E", "G", "my note N here"),
        table("source,ref1,ref2", "E", "G", "noch ein Satz N"),
        table("id,sentence", "N", "E"),
        table("id,translation,score", "N", "G", "0.N"),
        table("source_lang,target_lang,target_text", "de", "en", "E"),
        table("", "http://a.org/N", "E"),
        table("", "de", "en", "E", "G"),
        table("", "de", "en", "E"),
        table("lang,text", "en", "E"),
        table("Name,Source,Description", "button_N", "E", "Shown on page N of the form"),
        table("id,English,Usage", "N", "E", "Heard at the station N"),
        table("id,Frage,Antwort", "N", "E", "G"),
        table("Key,Value,Where", "button_N", "E", "Page N of the form"),
        table("id,word,sentence", "N", "G", "E"),
        table("text,source", "E", "The Times of day N"),
        [["Term", "Definition"], ["kettle", "a pot that boils water"], ["mug", "a cup with no saucer"]],
        [["Word", "Meaning"], ["kettle", "pot"], ["mug", "cup"]],
    ],
)
def test_an_unclear_table_shows_its_first_row_and_asks_for_the_columns(tmp_path, rows):
    with pytest.raises(NmtError, match=f"--columns SRC,TGT.*\n  1: {rows[0][0]}  2: {rows[0][1][:20]}"):
        opened(write(tmp_path / "c.tsv", rows))


def test_columns_by_name_or_number_in_every_kind_of_table(tmp_path):
    header, *rows = table("first take,Other,mine", "G", "a remark on N", "E")
    records = [dict(zip(header, row, strict=True)) for row in rows]
    (tmp_path / "c.jsonl").write_text("\n".join(map(json.dumps, records)))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), tmp_path / "c.parquet")
    write(tmp_path / "c.xlsx", [header, *rows])
    for path in [write(tmp_path / "c.csv", [header, *rows]), *tmp_path.iterdir()]:
        assert read(path, columns="Mine, first take") == PAIRS
    assert read(write(tmp_path / "c.tsv", rows), columns="3,1") == read(tmp_path / "c.parquet", columns="3,1") == PAIRS
    for columns in ("4,1", "mine,yours", "1,1"):
        with pytest.raises(NmtError, match=f"--columns {columns} does not name two"):
            opened(tmp_path / "c.csv", columns=columns)
    with pytest.raises(UsageError, match="--columns takes SRC,TGT"):
        opened(tmp_path / "c.csv", columns="1")


def test_every_command_takes_columns(nmt, tmp_path):
    write(tmp_path / "c.tsv", table("", "a remark on N", "G", "E"))
    data = ["--data", "c.tsv", "--langs", "en-de"]
    assert "--columns" in nmt("info", *data, status=1).stderr
    data += ["--columns", "3,2"]
    assert json.loads(nmt("info", *data, "--json").stdout)["examples"]["train"] == list(PAIRS[0])
    (tmp_path / "hyp").write_text("".join(f"{german}\n" for _, german in PAIRS), "utf-8")
    assert round(json.loads(nmt("eval", *data, "--hyp", "hyp", "--json").stdout)["systems"][0]["bleu"]) == 100
    assert "too small to hold out a test set" in nmt("reproduce", "bottleneck", *data, status=1).stderr


def test_records_are_read_by_the_rule_for_tables(tmp_path):
    header, *rows = SETTLED["language columns"]
    records = [{"id": n, "tags": ["a"], **dict(zip(header, row, strict=True))} for n, row in enumerate(rows)]
    (tmp_path / "c.jsonl").write_text("\n".join(map(json.dumps, records)))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), tmp_path / "c.parquet")
    assert read(tmp_path / "c.jsonl") == read(tmp_path / "c.parquet") == PAIRS


@pytest.mark.parametrize(
    ("content", "pairs"),
    [
        ('k\tl\n"c, d"\t"e, f"\n', [("k", "l"), ("c, d", "e, f")]),
        ('"a."\t"b."\n"c."\t"d."\n', [("a.", "b."), ("c.", "d.")]),
        ('1\t"a."\t"b."\n2\t"c."\t"d."\n', [("a.", "b."), ("c.", "d.")]),
        ('k\tl\n"c\nd"\t"e ""f"""\n', [("k", "l"), ("c d", 'e "f"')]),
        ('a, b\tc\n"d, e"\t"f, g"\n', [("a, b", "c"), ('"d, e"', '"f, g"')]),
        ('k.\tl.\n"Go?" "No."\t"走？""不。"\n', [("k.", "l."), ('"Go?" "No."', '"走？""不。"')]),
        ('k.\tl.\n“Go?” “No.”\t"走？""不。"\n', [("k.", "l."), ("“Go?” “No.”", '"走？""不。"')]),
        ("a.\tb.\n" * 300 + 'c\t"d ""e"""\n', [("a.", "b.")] * 300 + [("c", 'd "e"')]),
    ],
    ids=range(8),
)
def test_quoting_is_decided_for_the_whole_file(tmp_path, content, pairs):
    (tmp_path / "c.txt").write_text(content, "utf-16")
    assert read(tmp_path / "c.txt") == pairs


ENGLISH = "the of and which would people through small water every never should about their house children"
GERMAN = "der und nicht würde über zwischen kleine Wasser jeder niemals sollte ihre Häuser Kinder für schön"
MARKS = ["", "", "", ",", ";", ":", ' "so"', ' 6"', " |", " 12"]
EXTRAS = {
    "id": lambda n, draw: str(n + 1),
    "key": lambda n, draw: f"doc-{draw.randrange(999)}",
    "hash": lambda n, draw: f"{draw.getrandbits(60):015x}",
    "url": lambda n, draw: f"https://example.org/p?a={n},2;b",
    "score": lambda n, draw: f"{draw.random():.3f}",
    "date": lambda n, draw: f"2024-03-{n % 28 + 1:02}",
    "domain": lambda n, draw: draw.choice(["news", "law"]),
}
HEADERS = [None, None, ("en", "de"), ("English", "Deutsch"), ("source", "target"), ("text", "translation")]
HEADERS += [("sentence1", "sentence2"), ("src", "ref"), ("eng_Latn", "deu_Latn"), ("Text EN", "Text DE")]
DIALECTS = [("c.tsv", {}), ("c.txt", {}), ("c.tsv", {"delimiter": "\t"})]
DIALECTS += [("c.csv", {"delimiter": separator}) for separator in ",;\t|"]
DIALECTS += [(name, {**dialect, "quoting": csv.QUOTE_ALL}) for name, dialect in DIALECTS[2:]]


def sentence(words, draw):
    chosen = draw.choices(words.split(), k=draw.randint(3, 9))
    chosen[draw.randrange(2)] += draw.choice(MARKS)
    return " ".join(chosen).capitalize() + draw.choice(".?!")


def random_table(draw):
    """The pairs, and rows that hold them. Only a header, or a language beside each text, lets the German come first."""
    pairs = [(sentence(ENGLISH, draw), sentence(GERMAN, draw)) for _ in range(draw.choice([1, 2, 3, 8, 30]))]
    header, extras = draw.choice(HEADERS), draw.sample(sorted(EXTRAS), draw.randint(0, 4))
    is_tagged = draw.random() < 0.3 and header in (None, ("source", "target"))
    spelling = draw.choice([("en", "de"), ("eng", "deu"), ("English", "German")])
    names = [*extras, "first", "second", *["source_lang", "target_lang"] * is_tagged]
    draw.shuffle(names)
    for one, other in [] if header else [("first", "second"), ("source_lang", "target_lang")][: 1 + is_tagged]:
        left, right = sorted(map(names.index, (one, other)))
        names[left], names[right] = one, other
    rows = []
    for number, pair in enumerate(pairs):
        way = draw.choice([1, -1]) if is_tagged else 1
        cells = dict(zip(["first", "second", "source_lang", "target_lang"], pair[::way] + spelling[::way], strict=True))
        rows.append([cells[name] if name in cells else EXTRAS[name](number, draw) for name in names])
    if header:
        rows.insert(0, [dict(zip(("first", "second"), header, strict=True)).get(name, name) for name in names])
    padding = [""] * draw.choice([0, len(names) - 1])
    return pairs, draw.choice([[], [], [["My corpus", *padding]], [["Export 2024", *padding], []]]) + rows, extras


def test_random_tables_give_their_pairs_or_ask_for_the_columns(tmp_path):
    refused = 0
    for seed in range(250):
        draw = random.Random(seed)
        pairs, rows, extras = random_table(draw)
        name, dialect = ("c.xlsx", {}) if seed % 25 == 0 else draw.choice(DIALECTS)
        path = write(tmp_path / name, rows, **dialect)
        try:
            assert read(path) == pairs, seed
            unasked = opened(path, None)
        except NmtError as error:
            assert "--columns" in str(error) and "domain" in extras, (seed, error)  # Among few rows, that is text.
            refused += 1
        else:  # A run records the languages, and reads its corpus by them when it resumes.
            assert list(unasked.pairs("train")) == read(path, ":".join(unasked.languages)), seed
    assert refused < 25


LOOKALIKES = """English German Deutsch French Englisch en de fr es it no to in out so is he id source target text
    translation Quelle Ziel word Wort front back before after input output question answer key comment original
    reference""".split()  # noqa: SIM905
ORDINARY = ["house", "Baum", "good morning", "cat", "sun", "Straße", "yes", "hot", "on time", "Tee"]
LANGUAGE_NAMES = {"English": "en", "Englisch": "en", "en": "en", "German": "de", "Deutsch": "de", "de": "de"}


def is_usual_header(cells):
    """A word list that begins so is, to anyone, one with a header."""
    languages = {LANGUAGE_NAMES.get(cell) for cell in cells}
    is_target = [cell in ("target", "translation", "Ziel", "reference") for cell in cells]
    beside = {*LANGUAGE_NAMES, "French", "fr", "source", "Quelle", "original", "text", "word", "Wort", "in"}
    return languages == {"en", "de"} or (any(is_target) and not beside.isdisjoint(cells))


def test_random_word_lists_give_exactly_their_pairs_or_a_request_that_settles_them(tmp_path):
    asked = 0
    for seed in range(400):
        draw = random.Random(seed)
        words = draw.choice([LOOKALIKES, LOOKALIKES + ORDINARY * 4])
        pairs = [tuple(draw.sample(words, 2)) for _ in range(draw.choice([1, 2, 4, 15]))]
        header = draw.choice([None, None, None, *HEADERS[2:], ("front", "back"), ("English", "Wörter")])
        if header in pairs or (not header and is_usual_header(pairs[0])):
            continue
        rows = [header, *pairs] if header else pairs
        if has_ids := draw.random() < 0.25:
            rows = [("id" if header and not number else str(number + 1), *row) for number, row in enumerate(rows)]
        name, dialect = draw.choice(DIALECTS)
        path = write(tmp_path / name, draw.choice([[], [["Words"], []]]) + rows, **dialect)
        try:
            assert read(path) == pairs, seed
        except NmtError as error:
            is_english = "look like en" in str(error)  # Most of the words that are drawn are English.
            assert "--columns" in str(error) and (is_english or header not in HEADERS[2:]), (seed, error)
            assert read(path, columns=",".join(header or (("2", "3") if has_ids else "12"))) == pairs, seed
            asked += 1
    assert 0 < asked < 200


def test_a_workbook_has_sheets_numbers_and_errors(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About", "this file"])
    sheet = book.create_sheet("Words")
    for row in [[], [None, "en", "de"], [None, "twelve", 12.0], [None, "a_x000D_\nb", "#N/A"], [None, True, "wahr"]]:
        sheet.append(row)
    book.save(tmp_path / "c.xlsx")
    corpus = opened(tmp_path / "c.xlsx")
    assert list(corpus.pairs("train")) == [("twelve", "12"), ("a b", ""), ("TRUE", "wahr")]
    assert corpus.notes[0] == "c.xlsx: of its sheets, nmt reads Words, and not Sheet."


@pytest.mark.parametrize(
    ("limit", "part"), [("MAX_MEGABYTES", "xl/worksheets/sheet2.xml"), ("MAX_OTHER_MEGABYTES", "xl/theme/theme2.xml")]
)
def test_a_workbook_that_unpacks_to_too_much_is_refused(tmp_path, monkeypatch, limit, part):
    monkeypatch.setattr(spreadsheets, limit, 1)
    path = write(tmp_path / "c.xlsx", PAIRS)
    assert read(path) == PAIRS
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(part, " " * 10**6)
    with pytest.raises(NmtError, match="the limit of 1 MB"):
        opened(path)


def test_control_characters_never_reach_the_terminal(nmt, tmp_path):
    (tmp_path / "c.jsonl").write_text(json.dumps({"\x1b[2J source": "a\x1b[31m", "target": "b"}))
    write(tmp_path / "c.csv", table("id,\x1b]0;x,\x9b2J,third", "N", "E", "G", "a remark on N"))
    (tmp_path / "c.yaml").write_text('"\\e[2Jkey": 1\n')
    for arguments, status in ((["c.jsonl"], 0), (["c.csv"], 1), (["-c", "c.yaml"], 1)):
        done = nmt("info", *arguments, status=status)
        assert "\ufffd" in done.stdout + done.stderr and not {"\x1b", "\x9b"} & {*done.stdout, *done.stderr}

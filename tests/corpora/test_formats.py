import bz2
import csv
import gzip
import io
import json
import lzma
import re
from xml.sax.saxutils import escape

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmt.corpora.corpus import open_corpus
from nmt.corpora.formats.segments import read_segments
from nmt.support.errors import NmtError

PAIRS = [
    ("A cat, a dog; a bird.", "Eine Katze, ein Hund; ein Vogel."),
    ('"Stop," she said.', "„Halt“, sagte sie."),
    ("R&D costs < 5 € </s>", "F&E kostet < 5 € </s>"),
    ("It's 6\" long", "Größe: 6 Zoll"),
    ("null", "1.50"),
]


def as_csv(pairs, **dialect):
    content = io.StringIO()
    csv.writer(content, **dialect).writerows(pairs)
    return content.getvalue()


def as_tsv(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


def as_jsonl(pairs, wrap=lambda record: record, **options):
    return "".join(json.dumps(wrap({"de": de, "en": en}), **options) + "\n" for en, de in pairs)


def as_tmx(pairs, en='xml:lang="en"', de='xml:lang="de"'):
    unit = "<tu><note>x</note>\n<tuv {}><seg>{}</seg></tuv>\n<tuv {}><seg>{}</seg></tuv></tu>\n"
    units = "".join(unit.format(de, escape(target), en, escape(source)) for source, target in pairs)
    return f'<?xml version="1.0"?>\n<!DOCTYPE tmx SYSTEM "tmx14.dtd">\n<tmx><header/><body>\n{units}</body></tmx>\n'


def segments(lines):
    return "".join(f'<seg id="{number}">{line}</seg>\n' for number, line in enumerate(lines, 1))


def as_wmt_xml(pairs):
    en, de = (segments(map(escape, side)) for side in zip(*pairs, strict=True))
    return (
        f'<dataset><collection><doc id="a"><src lang="en"><p>{en}</p></src><ref lang="de" translator="A"><p>{de}</p>'
        f'</ref><ref lang="de" translator="B"><p>{en}</p></ref><hyp lang="de"><p>{en}</p></hyp></doc>'
        f'<doc id="test-suite"><src lang="en"><p>{en}</p></src></doc></collection></dataset>'
    )


def as_xliff(pairs, languages='source-language="en-US" target-language="de"'):
    unit = "<trans-unit><source>{}</source><target>{}</target><alt-trans><target>x</target></alt-trans></trans-unit>\n"
    units = "".join(unit.format(*map(escape, pair)) for pair in pairs)
    return f'<xliff version="1.2" xmlns="urn:x"><file {languages}><body><group>{units}</group></body></file></xliff>'


def as_xliff_2(pairs):
    segment = "<segment><source>{1}</source><target>{0}</target></segment><ignorable><source> </source></ignorable>"
    unit = "".join(segment.format(*map(escape, pair)) for pair in pairs)
    return f'<xliff version="2.0" srcLang="de" trgLang="en"><file id="f"><unit id="1">{unit}</unit></file></xliff>'


def as_po(pairs):
    entries = [("", "Language: de\n"), *pairs]
    quoted = [[json.dumps(text, ensure_ascii=False) for text in entry] for entry in entries]
    return "".join(f"#: app.py:1\nmsgid {source}\nmsgstr {target}\n\n" for source, target in quoted)


def as_mteval(lines):
    lines = [f" {escape(line)} " for line in lines]
    return f'<?xml version="1.0"?>\n<mteval><refset><doc><url>x</url>\n{segments(lines)}</doc></refset></mteval>\n'


def as_talks(lines):
    talks = (
        f"<url>http://t/{n}</url>\n<talkid>{n}</talkid>\n<title>T</title>\n{line}\n" for n, line in enumerate(lines)
    )
    return "".join(talks) + '<translator href="">Someone</translator>\n'


def as_sgml(lines):
    return f'<srcset setid="news">\n<doc docid="R&D">\n<p>\n{segments(lines)}</p>\n</doc>\n</srcset>\n'


def sides(pairs, name, write=lambda lines: "".join(line + "\n" for line in lines)):
    return {name.format(*parts): write(pair[side] for pair in pairs) for side, *parts in SIDES}


SIDES = [(0, "en", "src"), (1, "de", "ref")]
FORMATS = {
    "sides": lambda pairs: sides(pairs, "c.{}"),
    "sides.txt": lambda pairs: sides(pairs, "c.{}.txt"),
    "sgml": lambda pairs: sides(pairs, "news-ende-{1}.{0}.sgm", as_sgml),
    "tsv": lambda pairs: {"c.tsv": as_tsv(pairs)},
    "tsv header": lambda pairs: {"c.tsv": as_tsv([("de", "en"), *(pair[::-1] for pair in pairs)])},
    "tsv from a spreadsheet": lambda pairs: {"c.tsv": as_csv(pairs, delimiter="\t")},
    "tsv quoted": lambda pairs: {"c.tsv": as_csv([("en", "de"), *pairs], delimiter="\t", quoting=csv.QUOTE_ALL)},
    "anki": lambda pairs: {"deu.txt": as_tsv((*pair, "CC-BY 2.0, tatoeba.org #1") for pair in pairs)},
    "tatoeba": lambda pairs: {"c.tsv": as_tsv(("12", en, "345", de) for en, de in pairs)},
    "tatoeba tags": lambda pairs: {"c.tsv": as_tsv(("1", "eng", en, "9", "deu", de) for en, de in pairs)},
    "tags first": lambda pairs: {"c.tsv": as_tsv(("en", "de", *pair) for pair in pairs)},
    "csv": lambda pairs: {"c.csv": as_csv(pairs)},
    "csv quoted": lambda pairs: {"c.csv": as_csv([("source", "target"), *pairs], quoting=csv.QUOTE_ALL)},
    "csv semicolon": lambda pairs: {"c.csv": as_csv(pairs, delimiter=";")},
    "csv title": lambda pairs: {
        "c.csv": as_csv(
            [("My words", "", ""), (), ("id", "German", "English "), *(("7", *pair[::-1]) for pair in pairs), ("", "")],
            delimiter=";",
        )
    },
    "jsonl": lambda pairs: {"c.jsonl": as_jsonl(pairs, ensure_ascii=False)},
    "jsonl nested": lambda pairs: {"c.jsonl": as_jsonl(pairs, lambda record: {"id": 1, "translation": record})},
    "tmx": lambda pairs: {"c.tmx": as_tmx(pairs, 'xml:lang="en-US"', 'xml:lang="de-DE"')},
    "tmx 1.1": lambda pairs: {"c.tmx": as_tmx(pairs, 'lang="EN"', 'lang="DE"')},
    "wmt xml": lambda pairs: {"c.xml": as_wmt_xml(pairs)},
    "xliff": lambda pairs: {"c.xlf": as_xliff(pairs)},
    "xliff 2": lambda pairs: {"c.xliff": as_xliff_2(pairs)},
    "po": lambda pairs: {"c.po": as_po(pairs)},
    "mteval": lambda pairs: sides(pairs, "talk.de-en.{}.xml", as_mteval),
    "iwslt": lambda pairs: sides(pairs, "train.tags.de-en.{}", as_talks),
    "csv with its separator": lambda pairs: {"c.csv": "sep=|\n" + as_csv(pairs, delimiter="|")},
}
SAVED_AS = {
    "utf-8": ("", str.encode),
    "bom and crlf": ("", lambda text: re.sub("\r?\n", "\r\n", text).encode("utf-8-sig")),
    "utf-16": ("", lambda text: text.encode("utf-16")),
    "cp1252": ("", lambda text: text.encode("cp1252")),
    "gz": (".gz", lambda text: gzip.compress(text.rstrip().encode())),
    "xz": (".xz", lambda text: lzma.compress(text.encode(), preset=0)),
    "bz2": (".bz2", lambda text: bz2.compress(text.encode())),
}


def opened(folder, files, langs="en-de", saved_as="utf-8"):
    suffix, encode = SAVED_AS[saved_as]
    for name, content in files.items():
        (folder / (name + suffix)).write_bytes(encode(content))
    return open_corpus([str(folder / (next(iter(files)) + suffix))], langs, "cp1252" if saved_as == "cp1252" else None)


def read(*arguments, **options):
    return list(opened(*arguments, **options).pairs("train"))


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_and_encoding_gives_the_same_pairs(tmp_path, kind, saved_as):
    assert read(tmp_path, FORMATS[kind](PAIRS), saved_as=saved_as) == PAIRS


@pytest.mark.parametrize("nested", [False, True])
def test_parquet_gives_the_same_pairs(tmp_path, nested):
    records = [{"de": de, "en": en} for en, de in [*PAIRS, ("two\r\nlines\r", None)]]
    path = tmp_path / "c.parquet"
    table = pyarrow.Table.from_pylist([{"translation": record} if nested else record for record in records])
    pyarrow.parquet.write_table(table, path)
    (tmp_path / "d.parquet.gz").write_bytes(gzip.compress(path.read_bytes()))
    for name in ("c.parquet", "d.parquet.gz"):
        assert list(open_corpus([str(tmp_path / name)], None, None).pairs("train")) == [*PAIRS, ("two lines", "")]
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(NmtError, match=r"c\.parquet is not a whole parquet file"):
        open_corpus([str(path)], None, None)


SENTENCE = st.text(st.characters(categories="LMNPSZ") | st.sampled_from("\"',;&<> \x85")).map(lambda text: f"A{text}.")


@settings(max_examples=15)
@pytest.mark.parametrize(
    "kind", ["sides", "tsv header", "csv quoted", "csv title", "jsonl", "tmx", "wmt xml", "xliff", "po"]
)
@given(pairs=st.lists(st.tuples(SENTENCE, SENTENCE), min_size=1, max_size=5))
def test_any_text_survives_a_format(tmp_path_factory, kind, pairs):
    assert read(tmp_path_factory.mktemp("any"), FORMATS[kind](pairs)) == pairs


@pytest.mark.parametrize(
    "kind", ["tmx", "wmt xml", "sgml", "csv", "csv title", "tatoeba", "jsonl nested", "xliff", "po"]
)
@given(
    edits=st.lists(
        st.tuples(
            st.integers(0, 1000),
            st.integers(0, 40),
            st.binary(max_size=3)
            | st.sampled_from([b"<", b'"', b"&", b"\n", b"\t", b",", b"<seg>", b"</tu>", b"\\ud800"]),
        ),
        min_size=1,
        max_size=4,
    )
)
def test_a_mutated_file_gives_pairs_or_a_message(tmp_path_factory, kind, edits):
    folder, files = tmp_path_factory.mktemp("mutated"), FORMATS[kind](PAIRS)
    path = folder / opened(folder, files).sources[0]
    content = bytearray(path.read_bytes())
    for start, length, replacement in edits:
        start %= len(content) + 1
        content[start : start + length] = replacement
    path.write_bytes(content)
    try:
        pairs = list(open_corpus([str(path)], "en-de", None).pairs("train"))
    except NmtError as error:
        assert folder.name in str(error)
    else:
        assert all(b"\n" not in side.encode() for pair in pairs for side in pair)


@pytest.mark.parametrize(
    "kind", ["sides", "sgml", "tsv header", "csv title", "jsonl", "tmx", "tmx 1.1", "wmt xml", "xliff", "po", "mteval"]
)
def test_labelled_formats_find_their_languages_and_turn_around(tmp_path, kind):
    files = FORMATS[kind](PAIRS)
    assert opened(tmp_path, files, None).languages == ("en", "de")
    assert read(tmp_path, files, "de-en") == [pair[::-1] for pair in PAIRS]
    assert read(tmp_path, files, "eng_Latn:German") == PAIRS
    with pytest.raises(NmtError, match=r"does not have both en and fr|does not name the languages of --langs"):
        read(tmp_path, files, "en-fr")


def test_a_table_without_a_header_shows_its_first_pair(tmp_path):
    corpus = opened(tmp_path, FORMATS["tsv"](PAIRS), None)
    assert corpus.languages == ("src", "tgt")
    assert (
        "column 1 is the source, and 2 the target. Its first pair: A cat, a dog; a bird. -> Eine Katze"
        in corpus.notes[0]
    )


@pytest.mark.parametrize("langs", [None, "en-de"])
def test_short_words_are_not_taken_for_a_header(tmp_path, langs):
    pairs = [("Go.", "Geh."), ("it", "es"), ("in", "en"), ("English", "Englisch")]
    assert read(tmp_path, {"c.tsv": as_tsv(pairs)}, langs) == pairs


def test_a_quotation_mark_in_tsv_is_text(tmp_path):
    pairs = [('"Yes."', '"Ja."'), ('"Never closed', 'nie"'), ('"a" or "b"', '""'), ('"So', '"So'), ('on"', 'fort"')]
    assert read(tmp_path, {"c.tsv": as_tsv(pairs)}) == pairs


def test_any_code_beside_english_is_a_header(tmp_path):
    corpus = opened(tmp_path, {"c.csv": "cy,en\ncath,cat\n"}, None)
    assert (corpus.languages, list(corpus.pairs("train"))) == (("en", "cy"), [("cat", "cath")])


@pytest.mark.parametrize("header", ["ID,English,Hausa", "English,Hausa,source", "No.,en,Hausa"])
def test_row_numbers_and_origins_are_not_a_language(tmp_path, header):
    record = json.dumps(dict.fromkeys(header.split(","), "text"))
    for name, content in (("c.csv", header), ("c.tsv", header.replace(",", "\t")), ("c.jsonl", record)):
        assert opened(tmp_path, {name: content}, None).languages == ("en", "ha")


@pytest.mark.parametrize(
    ("header", "target"),
    [(",en,id", "id"), ("English,Indonesian,notes", "id"), ("id,en,source,de", "de"), ("English,Translation", "tgt")],
)
def test_the_one_language_beside_english_is_the_target(tmp_path, header, target):
    assert opened(tmp_path, {"c.csv": header}, None).languages == ("en", target)


@pytest.mark.parametrize("content", ["Welsh\tEnglish\ncath\tcat\n", "ID\tEnglish\tWelsh\n1\tcat\tcath\n"])
def test_a_header_that_names_one_side_is_asked_about(tmp_path, content):
    assert read(tmp_path, {"c.tsv": content}, "en-cy") == [("cat", "cath")]
    with pytest.raises(NmtError, match="--columns"):
        opened(tmp_path, {"c.tsv": content.replace("Welsh", "Kymrisch_alt")}, "en-cy")


def test_units_that_lack_a_language_are_counted(tmp_path):
    corpus = opened(tmp_path, {"c.tmx": as_tmx(PAIRS).replace('"de"', '"fr"', 2)})
    assert (corpus.count(), list(corpus.pairs("train"))) == (3, PAIRS[2:])
    assert corpus.notes == ["Skipped in c.tmx: 2 without both en and de."]


def test_a_cell_may_span_lines(tmp_path):
    assert read(tmp_path, {"c.csv": 'en,de\r\n"a\r\nb",c\r\nd\r\n'}) == [("a b", "c"), ("d", "")]


def test_regions_are_told_apart(tmp_path):
    files = {"c.csv": "en,pt-PT,pt_BR\nbus,autocarro,ônibus\n"}
    assert read(tmp_path, files, "en:pt-BR") == [("bus", "ônibus")]
    with pytest.raises(NmtError, match=r"--columns.*\n.*2: pt-PT  3: pt_BR"):
        read(tmp_path, files, "en-pt")


def test_tmx_keeps_text_and_leaves_formatting_codes(tmp_path):
    inline = "Press <bpt i='1'>&lt;b></bpt><hi>OK</hi><ept i='1'>&lt;/b></ept><ph/> now"
    content = as_tmx([("INLINE", "Größe")]).replace("INLINE", inline).replace("?>", ' encoding="ISO-8859-1"?>')
    (tmp_path / "c.tmx").write_bytes(content.encode("latin-1"))
    assert list(open_corpus([str(tmp_path / "c.tmx")], None, None).pairs("train")) == [("Press OK now", "Größe")]


@pytest.mark.parametrize("code", ['<ph type="lb"/>', "<ph>&lt;br/></ph>", '<x ctype="lb"/>', '<ph subType="xlf:lb"/>'])
def test_a_line_break_between_words_is_a_space(tmp_path, code):
    pairs = [("oneCODEtwo CODEthreeCODE", "eins<x/>und")]
    for name, content in (("c.tmx", as_tmx(pairs)), ("c.xlf", as_xliff(pairs))):
        content = content.replace("CODE", code).replace("&lt;x/&gt;", "<ph>&lt;b></ph>")
        assert read(tmp_path, {name: content}) == [("one two three", "einsund")]


def test_the_first_reference_that_is_not_blank_counts(tmp_path):
    references = "".join(f'<ref lang="de">{segments(lines)}</ref>' for lines in ([" ", "b"], ["", "B"], ["A", ""]))
    content = f'<dataset><doc><src lang="en">{segments("xy")}</src>{references}</doc></dataset>'
    assert read(tmp_path, {"c.xml": content}) == [("x", "A"), ("y", "b")]


def test_xliff_has_a_direction_for_each_file_and_unfinished_units(tmp_path):
    files = [
        as_xliff([("chat", "Katze")], 'source-language="fr" target-language="de"'),
        as_xliff([("cat", "Katze"), ("dog", "")]),
        as_xliff([("Maus", "mouse")], 'source-language="de" target-language="en"'),
        as_xliff([("owl", "owl")]).replace("<target>", '<target state="needs-translation">'),
    ]
    corpus = opened(tmp_path, {"c.xlf": re.sub("</xliff><xliff[^>]*>", "", "".join(files))})
    assert list(corpus.pairs("train")) == [("cat", "Katze"), ("mouse", "Maus")]
    assert corpus.notes == ["Skipped in c.xlf: 1 in other languages.", "Skipped in c.xlf: 2 untranslated."]


def test_po_has_plurals_drafts_a_charset_and_a_language_in_its_name(tmp_path):
    entries = [
        'msgid ""\nmsgstr ""\n"Content-Type: text/plain; charset=ISO-8859-1\\n"',
        'msgctxt "menu"\nmsgid "Two "\n"lines\\nhere"\nmsgstr "Größe"',
        'msgid "a file"\nmsgid_plural "files"\nmsgstr[0] "Datei"\nmsgstr[1] "Dateien"',
        '#, fuzzy\nmsgid "draft"\nmsgstr "Entwurf"',
        'msgid "open"\nmsgstr ""',
        '#~ msgid "old"\n#~ msgstr "alt"',
    ]
    (tmp_path / "app.de.po").write_bytes("\n\n".join(entries).encode("latin-1"))
    corpus = open_corpus([str(tmp_path / "app.de.po")], None, None)
    assert list(corpus.pairs("train")) == [("Two lines here", "Größe"), ("a file", "Datei"), ("files", "Dateien")]
    assert corpus.languages == ("en", "de")
    assert corpus.notes == [f"Skipped in app.de.po: 1 {reason}." for reason in ("fuzzy", "untranslated", "obsolete")]


def test_markup_is_never_scored_as_text(nmt, tmp_path):
    english, german = zip(*PAIRS[:2], strict=True)
    (tmp_path / "hyp.txt").write_text(as_mteval(["Ganz andere Worte hier", "und hier auch noch"]))
    (tmp_path / "ref.xml").write_text(as_mteval(english), "utf-16")
    assert list(read_segments(tmp_path / "ref.xml")) == list(english)
    assert json.loads(nmt("eval", "--hyp", "hyp.txt", "--ref", "ref.xml", "--json").stdout)["systems"][0]["bleu"] == 0
    for name, content in (("c.xml", as_wmt_xml(PAIRS)), ("c.po", as_po(PAIRS)), ("c.docx", "PK\3\4" + german[0])):
        (tmp_path / name).write_text(content, "utf-8")
        with pytest.raises(NmtError, match="not text"):
            list(read_segments(tmp_path / name))


def test_sgml_has_entities_and_bare_ampersands(tmp_path):
    pairs = [("AT&T &amp; x&copy=1 &#233;", "a\nb")]
    assert read(tmp_path, FORMATS["sgml"](pairs)) == [("AT&T & x&copy=1 é", "a b")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.csv", "en,de\na,b\nHi, you,Hallo\n", "line 3: 3 columns where the table has 2"),
        ("c.csv", 'en,de\na,b\n"open,c\nd,e\n', "line 3: not valid CSV"),
        ("c.tsv", "a\tb\nc\td\ne\tf\tg\n", "line 3: 3 columns"),
        ("english.txt", "one column\n", "no row with two columns.*name them train.SRC and train.TGT"),
        ("c.tsv", 'a\t6" b\n"c\nd"\t"e\nf"\n', "line 2: a line break in a quoted cell"),
        ("c.tsv", 'a\t6" b\nc\t"d ""e""\nf\ng"\n', "line 2: a line break in a quoted cell"),
        ("c.tsv", '"a\nb"\tc\nd\t6" e\n', "line 1: a line break in a quoted cell"),
        ("c.csv", "en,de\na," + "b" * 131_073, "line 2: a cell is longer than the limit of 131,072"),
        ("c.csv", "a," + "b" * 131_073, "line 1: a cell is longer than the limit of 131,072"),
        ("c.csv", "1," * 1001, "limit of 1,000 columns"),
        ("c.po", 'msgid "a"\nmsgstr "b"\nnonsense\n', "line 3: not a valid PO file"),
        ("c.csv", "Welsh,English,notes\nA.,B.,c\n", "It has Welsh, English, notes"),
        ("c.json", '[\n {"en": "a", "de": "b"}\n]\n', "a JSON array, not JSON Lines"),
        ("c.jsonl", '{"en": "a", "de": "b"}\n{"en": "a"}\n', "line 2: no field 'de'"),
        ("c.jsonl", '{"en": "a", "de": ["b"]}\n', "line 1: the field 'de' is not text"),
        ("c.jsonl", '{"en": "a", "de": "\\ud800"}\n', "line 1: .* surrogate"),
        ("c.jsonl", '\n{"en": "a",\n', "line 2: not valid JSON"),
        ("c.jsonl", '{"a":' + "[" * 100_000, "line 1: nested too deeply"),
        ("c.tmx", as_tmx(PAIRS)[:-20], r"line \d+: not valid XML"),
        ("c.tmx", "<tmx>" + "<a>" * 200, "line 1: nested more than 100 deep"),
        ("c.tmx", '<!DOCTYPE t [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><tmx>&b;</tmx>', "declares the entity a"),
        ("c.tmx", '<!DOCTYPE t [<!ENTITY a SYSTEM "other.txt">]><tmx>&a;</tmx>', "declares the entity a"),
        ("c.xlsx", "PK", "truncated, damaged or not what its name says"),
        *((name, "PK\3\4", "not a format that nmt reads.*xlsx") for name in ("c.docx", "c.ods", "c.csv", "c.jsonl")),
        *((name, "1\n00:01,000 --> 00:02,000\nHi\n", "not a format that nmt reads") for name in ("c.srt", "c.en.srt")),
        ("c.en", "alone\n", "one side of a corpus"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_is_named_with_its_file_and_line(tmp_path, name, content, message):
    with pytest.raises(NmtError, match=f"{name}.*{message}"):
        read(tmp_path, {name: content})

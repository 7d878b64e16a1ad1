"""What of each format is translated, and where its markup goes. ⟦ ⟧ show each sentence as the model gets it."""

import io
import re
import textwrap
import zipfile

import docx
import numpy as np
import polib
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from stub_translators import bracketed, mirrored, same, through, translated

from nmt.support.errors import NmtError
from nmt.text import formats
from nmt.text.draft import Draft, versions
from nmt.text.formats import parse_document
from nmt.text.formats.docx import WordDocument
from nmt.text.formats.prose import SAMPLE_LINES, wrapping_width
from nmt.text.translation import TextRules, Translation


def sentences(text, format=None, **rules):
    draft = Draft(parse_document(text, format), TextRules(**rules))
    return [draft.readable(sentence.text, index) for index, sentence in enumerate(draft.sentences)]


def saying(output):
    return lambda _: same(output)


@pytest.mark.parametrize(
    "expected",
    [
        "⟦A dog runs.⟧ ⟦A man sits.⟧",
        "2. ⟦A man⟧\n    - [x] ⟦A girl⟧\n(b) ⟦A boy⟧\n## ⟦A dog⟧ ##\n> > ⟦A cat⟧\n• ⟦A fox⟧\n1.2 ⟦Terms⟧",
        "⟦Anna⟧\t⟦swimming⟧\t\t⟦5 euros⟧  \n| ⟦Name⟧ | ⟦Place⟧ |\n⟦Preface⟧ ....... ⟦3⟧",
        "<p><b>⟦A dog runs.⟧</b> ⟦A man sits.⟧</p><p>⟦It ends.⟧</p>",
        "🎉 ⟦We won!⟧👍 ⟦It sits.⟧[1] ⟦It runs.⟧ 🙂\n=====",
        "⟦{{ a | b }} and `x | y` are here.⟧",
    ],
)
def test_layout_stays_out_of_the_sentences(expected):
    assert translated(expected.replace("⟦", "").replace("⟧", ""), "lines") == expected


@pytest.mark.parametrize(
    ("format", "expected"),
    [
        ("markdown", "[⟦Home⟧](a) | [⟦dogs⟧](b) · [⟦Cats⟧](c)\n\n## 2. ⟦Two dogs⟧\n\n<sub>⟦A small caption⟧</sub>"),
        (
            "markdown",
            "**⟦Name:⟧** ⟦A man⟧\n**⟦Place⟧**: ⟦A park⟧\n\n- [⟦dog⟧](x) - ⟦It runs.⟧\n\n⟦A term⟧\n: ⟦Its sense⟧",
        ),
        ("markdown", '+++\ntitle = "A dog"\n+++\n⟦See \\(x + y\\) and [@smith, p. 3].⟧\n\n[TOC]'),
        ("html", "<nav><a>⟦Dogs⟧</a><a>⟦cats⟧</a></nav><p><span>⟦Woman⟧</span> <span>⟦Child⟧</span>"),
        (
            "html",
            "<p><input> ⟦Red⟧ <input> ⟦blue⟧",
        ),
        ("html", '<p>{% if x %}⟦A dog⟧{% else %}⟦a man⟧{% endif %}<textarea placeholder="⟦Name⟧">Ann</textarea><td>x'),
        ("srt", "1\n0:0:1,0 --> 0:0:2,0\n[⟦dog barking⟧]\n♪ ⟦a song⟧ ♪\n⟦A man sits.⟧\n"),
        ("vtt", "WEBVTT\n\n00:01.000 --> 00:02.000\n \n<v Tom>⟦A dog⟧\n<v Ann>⟦a cat⟧\n"),
        ("lines", "⟦M. Dupont is here.⟧\nB. ⟦Terms⟧"),
    ],
)
def test_texts_that_stand_by_themselves_are_translated_so(format, expected):
    written = translated(expected.replace("⟦", "").replace("⟧", ""), format)
    assert written.replace("⟦[TOC]⟧", "[TOC]") == expected


def test_a_link_is_never_left_empty():
    assert translated("The <a>dog</a> and <a>cat</a>", "html", saying("Tiere")).count("<a></a>") == 0


def test_an_accelerator_is_taken_off_and_put_back():
    written = translated('msgid "Save _File"\nmsgstr ""\n\nmsgid "E&xit"\nmsgstr ""\n', "po", saying("Die Folge"))
    assert [entry.msgstr for entry in polib.pofile(written)] == ["Die _Folge", "&Die Folge"]


def test_a_mail_is_wrapped_text_although_its_greetings_touch_it():
    body = "A man in a red shirt is walking through the park with his small\nbrown dog and two children "
    body += "who are playing with a ball."
    found = sentences(f"To: Anna\nHi Anna,\n{body}\nThanks,\nTom")
    assert found == ["To: Anna", "Hi Anna,", " ".join(body.split()), "Thanks,", "Tom"]


def test_a_link_to_a_heading_leads_to_its_translation():
    page = """# {0}

[{0}](#{1}), [{0}][again], <a href="#{1}">{0}</a>, [{0}](#elsewhere), [{0}](other.md#first-steps), `[x](#first-steps)`

## {0}

    [x](#first-steps)

[again]: #{1}-1
"""

    def german(text):
        return same(text.replace("First steps", "Für Anfänger"))

    written = translated(page.format("First steps", "first-steps"), "markdown", german)
    assert written == page.format("Für Anfänger", "für-anfänger")


def test_a_heading_gains_no_stop_and_words_never_become_nothing():
    assert translated("Two women\nWe do:\nIt runs.", "lines", saying("Zwei.")) == "Zwei\nZwei:\nZwei."
    assert translated("Apples etc", "lines", saying("Äpfel usw.")) == "Äpfel usw."
    assert translated("Activity", "lines", saying(".")) == "Activity"


def test_sentences_are_parted_as_the_translation_needs():
    assert translated("你好。再见。", "lines", saying("Hi.")) == "Hi. Hi."
    assert translated("Hi.Bye。Hi", "lines", saying("好。")) == "好。好。"


def test_placeholders_without_a_name_keep_their_order():
    assert translated("%s has %d and {0} or {1}", "lines", saying("{1} {0} %d %s")) == "{1} {0} %s %d"
    assert translated("See a.b/my%20doc or c.d/x%20file", "lines", mirrored) == "c.d/x%20file be a.b/my%20doc Frr"


def test_a_sentence_with_few_alternatives_keeps_its_best():
    assert list(versions([["a", "b", "c"], ["x", "y"]])) == [["a", "x"], ["b", "y"], ["c", "x"]]


NOTICE = """Summer camp
===========

    A group of children is playing in the
    park while two women are sitting on a
    bench. A man is riding a bike down the
    street.

  - A boy is playing with a small dog and
    with a very old and rather well-
    known cat, which is not his and not
    (b) hers.
  - Two girls swim
  - Three boys swim

Kind regards
Anna
"""


def test_wrapped_text_is_translated_by_paragraphs_and_wrapped_again():
    assert sentences(NOTICE) == [
        "Summer camp",
        "A group of children is playing in the park while two women are sitting on a bench.",
        "A man is riding a bike down the street.",
        "A boy is playing with a small dog and with a very old and rather well-known cat, "
        "which is not his and not (b) hers.",
        *("Two girls swim", "Three boys swim", "Kind regards", "Anna"),
    ]
    lines = translated(NOTICE, None, mirrored).split("\n")
    margins = [[re.match("[ -]*", line)[0] for line in text] for text in (lines, NOTICE.split("\n"))]
    assert margins[0] == margins[1]
    assert all(38 <= len(line) <= 46 for line in lines[3:6])
    assert len(sentences(NOTICE, "lines")) == 14


def test_a_paragraph_keeps_its_lines_when_words_are_few_or_have_no_spaces():
    assert translated("A dog is\nrunning on\nthe beach.\nx", "prose", saying("Ein Hund.")).count("\n") == 3
    assert translated("A dog is\nrunning.", "prose", saying("狗在跑步。")) in ("狗在\n跑步。", "狗在跑\n步。")
    assert sentences("一只狗在海\n滩上跑。", "prose") == ["一只狗在海滩上跑。"]


def test_no_corpus_is_taken_for_wrapped_prose_until_it_is_wrapped(corpora):
    files = [path for path in sorted(corpora.glob("*/*")) if path.suffix[1:] in ("en", "de", "fr", "vi", "txt")]
    assert len(files) > 20
    for path in files:
        with path.open(encoding="utf-8", newline="\n") as file:
            lines = [line.rstrip("\n") for line, _ in zip(file, range(SAMPLE_LINES // 4), strict=False)]
        for sample in (lines, lines[:5], lines[5:25]):
            assert not wrapping_width(sample), path
            assert not wrapping_width([line.lower().rstrip(". ") for line in sample]), path
    news = (corpora / "news-commentary/valid.en").read_text("utf-8").split("\n")
    for width in (40, 72, 100):
        text = "\n\n".join(textwrap.fill(" ".join(news[start : start + 4]), width) for start in range(0, 80, 4))
        assert width - 3 <= wrapping_width(text.split("\n")) <= width


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('A <a href="x>y"><b>red car</b></a> runs.', 'ehaf <a href="x>y"><b>pne erq</b></a> N.'),
        ("We type <code>ls</code> <i></i>now.", "<i></i>abj <code>ls</code> glcr Jr."),
        ("A dog<sup>1</sup> sits.<sup>2</sup> It runs.", "fvgf qbt<sup>1</sup> N.<sup>2</sup> ehaf Vg."),
        ("Pure H<sub>2</sub>O and x<sup>2</sup>", "x<sup>2</sup> naq H<sub>2</sub>O Cher"),
        ("A skate<wbr>board, gui&shy;tar &amp; &lt;b", "&lt;b &amp; thvgne skateboard, N"),
        (
            'See <span class="h-card notranslate"><b>Red</b> Dog</span>',
            '<span class="h-card notranslate"><b>Red</b> Dog</span> Frr',
        ),
        ("<p translate=no>Red Dog<p>Red Dog<pre>a dog</pre>", "<p translate=no>Red Dog<p>Qbt Erq<pre>a dog</pre>"),
        (
            "<p>an <code>left open</p>a dog<a href=",
            "<p>na <code>left open</p>qbt n<a href=",
        ),
        ("<img alt=dog title='a dog' src=dog>", "<img alt=\"qbt\" title='qbt n' src=dog>"),
        ("<a>\n  <img>\n</a> A dog<br>Runs", "<a>\n  <img>\n</a> qbt N<br>Ehaf"),
    ],
)
def test_html_markup_moves_with_its_words(text, expected):
    assert translated(text, "html", mirrored) == expected


def test_markup_around_a_word_that_was_left_out_still_encloses_a_word():
    attention = np.array([[1, 0.01, 0, 0], [0, 0, 1, 0], [0, 0.5, 0, 0.5]])
    written = translated("A <b>naked</b> man.", "html", lambda _: Translation("Ein Mann.", attention=attention))
    assert written == "<b>Ein</b> Mann."


def test_a_page_names_its_new_language_and_encoding():
    page = '<html lang="en-GB"><meta charset=cp1252><meta name=description content="Dogs"><q lang=fr></q>'
    expected = '<html lang="de"><meta charset=utf-8><meta name=description content="⟦Dogs⟧"><q lang=fr></q>'
    assert translated(page, "html", languages=("en", "de")) == expected


def test_a_model_without_marks_is_shown_no_object_and_loses_none():
    def model(text):
        assert text == "Type to list"
        return same("Tippe zum Auflisten")

    assert translated("Type `ls` to list `/`", "markdown", model, keeps_spans=False) == "Tippe `ls` zum Auflisten `/`"


def test_only_the_prose_of_markdown_is_translated():
    expected = """---
title: A dog
---
# ⟦A dog⟧ #

> [!NOTE]
> ⟦It runs.⟧[^1] ![⟦A girl⟧](a.png "t")

- [ ] ⟦See `x` at https://a.org/_b_ for $a_1$.⟧

$$
a dog
$$

<details translate="no">

A dog

</details>

| ⟦Person⟧ | `a \\| b` |
| --- | --- |

[^1]: ⟦A note.⟧

[dog]: /dog "A dog"
"""
    assert translated(expected.replace("⟦", "").replace("⟧", ""), "markdown") == expected


@pytest.mark.parametrize(
    ("text", "output", "expected"),
    [
        ("A dog", "3. Mai *x* <b> [y] a_b", "3\\. Mai \\*x\\* \\<b> \\[y\\] a_b"),
        ("[dog]\n\n[dog]: /d", "Hund", "[Hund][dog]\n\n[dog]: /d"),
        ("| an |\n| - |", "x | y", "| x \\| y |\n| - |"),
        ("One two\nthree", "eins - zwei", "eins -\nzwei"),
        ("**Yes.** No.", "好。", "**好。** 好。"),
        ("_Yes_ no", "是不", "<em>是</em>不"),
    ],
)
def test_our_text_stays_text_in_markdown(text, output, expected):
    assert translated(text, "markdown", saying(output)) == expected


SRT = """1
00:00:01,000 --> 00:00:03,500 X1:1
A man in a blue shirt is
riding a bike.

2
00:00:04,000 --> 00:00:06,000
-A dog runs
- <i>Two girls play.</i>

3
00:00:07,000 --> 00:00:09,000
A woman sings,

4
00:00:09,000 --> 00:00:10,000
and a boy listens.
"""


def test_subtitles_are_translated_by_sentences_within_and_across_cues():
    expected = ["A man in a blue shirt is riding a bike.", "A dog runs", "Two girls play."]
    assert sentences(SRT, "srt") == [*expected, "A woman sings, and a boy listens."]
    lines = translated(SRT, "srt", saying("eins zwei drei vier")).split("\n")
    assert lines[2:4] + lines[7:9] == ["eins zwei drei", "vier", "-eins zwei drei vier", "- <i>eins zwei drei vier</i>"]
    assert (lines[12], lines[16]) == ("eins zwei", "drei vier")


def test_webvtt_keeps_its_notes_styles_and_voices():
    expected = "WEBVTT - A dog\n\nSTYLE\n::cue { color: red }\n\nintro\n00:01.000 --> 00:02.000\n<v Ann>⟦A &amp; B⟧\n"
    assert translated(expected.replace("⟦", "").replace("⟧", ""), "vtt") == expected


def catalog(language, plural_forms):
    return textwrap.dedent(f"""\
        msgid ""
        msgstr ""
        "Content-Type: text/plain; charset=CHARSET\\n"
        "Language: {language}\\n"
        "Plural-Forms: {plural_forms}\\n"

        #, python-brace-format
        msgctxt "menu"
        msgid "One dog\\n"
        msgid_plural "{{n}} dogs\\n"
        msgstr[0] ""
        msgstr[1] ""
        """)


@pytest.mark.parametrize(
    ("plural_forms", "singulars"),
    [
        ("nplurals=3; plural=n==0 ? 0 : n==1 ? 1 : 2;", [False, True, False]),
        ("nplurals=1; plural=0;", [False]),
        ("nplurals=INTEGER; plural=EXPRESSION;", [True, False]),
    ],
)
def test_plural_forms_follow_the_catalogues_header(plural_forms, singulars):
    written = polib.pofile(translated(catalog("", plural_forms), "po", languages=("en", "pt-BR")))
    assert list(written[0].msgstr_plural.values()) == ["⟦One dog⟧\n" if one else "⟦{n} dogs⟧\n" for one in singulars]
    assert written[0].flags == ["fuzzy", "python-brace-format"] and written[0].msgctxt == "menu"
    assert (written.metadata["Language"], written.metadata["Content-Type"][-5:]) == ("pt_BR", "UTF-8")


@pytest.mark.parametrize(
    ("format", "text", "cause"),
    [
        ("po", catalog("fr", ""), "says `Language: fr`, and the model translates into de"),
        ("po", 'msgid "A dog"\nmsgstr "Ein Hu', "line 2: not a valid PO file"),
        ("po", 'msgid "A dog"\n', "line 1: .* has no msgstr"),
        ("po", "A dog runs.", "line 1: not a valid PO file"),
        ("srt", "A dog runs.", "line 1: a cue lacks its times"),
        ("srt", SRT.replace("00:00:04,000", "00:0x"), "line 6: a cue lacks its times"),
        ("vtt", SRT, "line 1: not WebVTT"),
        ("html", "a\n\0", "line 2: a NUL byte"),
        ("html", "<b>" * 101 + "a" + "</b>" * 101, "limit of 100 levels"),
        ("markdown", "a" * (formats.MAX_CHARACTERS + 1), "limit of 10,000,000 characters"),
        ("pdf", "a", "one of lines, prose"),
    ],
    ids=lambda value: value[:12],
)
def test_a_damaged_document_gets_a_clear_error(format, text, cause):
    with pytest.raises(NmtError, match=cause):
        translated(text, format, languages=("en", "de"))


def run_xml(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def saved(document):
    document.save(content := io.BytesIO())
    return content.getvalue()


def test_word_formats_links_and_fields_move_with_their_words():
    document = docx.Document()
    field = "".join(
        f'<w:r><w:fldChar w:fldCharType="{mark}"/></w:r>{after}'
        for mark, after in {
            "begin": "<w:r><w:instrText>PAGE</w:instrText></w:r>",
            "separate": run_xml("7"),
            "end": "",
        }.items()
    )
    link = f'<w:hyperlink w:anchor="x">{run_xml("big ")}{run_xml("dog", "<w:b/>")}</w:hyperlink>'
    start = f'{run_xml("Th")}<w:proofErr w:type="spellStart"/>{run_xml("e ", "<w:noProof/>")}'
    tab = "<w:r><w:t>.</w:t><w:tab/><w:t>Two cats</w:t></w:r>"
    document.element.body.insert(0, parse_xml(f"<w:p {nsdecls('w')}>{start}{link}{run_xml(' on ')}{field}{tab}</w:p>"))
    document.add_table(1, 1).cell(0, 0).text = "A cell"
    document.sections[0].header.paragraphs[0].text = "A header"

    written = docx.Document(io.BytesIO(through(WordDocument(saved(document), ("en", "de")), mirrored)))
    first = written.paragraphs[0]
    assert first.text == "7 ba qbt ovt Gur.\tpngf Gjb"
    assert [(run.text, run.bold) for run in first.hyperlinks[0].runs] == [("qbt", True), (" ovt", None)]
    assert first._p.xpath(".//w:fldChar/@w:fldCharType") == ["begin", "separate", "end"]
    assert (written.tables[0].cell(0, 0).text, written.sections[0].header.paragraphs[0].text) == ("pryy N", "urnqre N")
    assert written.styles.element.xpath(".//w:lang/@w:val") == ["de"]


def test_words_tracked_changes_are_accepted_and_hidden_text_stays_out():
    document = docx.Document()
    changes = f"<w:del><w:r><w:delText>cat</w:delText></w:r></w:del><w:ins>{run_xml('dog ')}</w:ins>"
    runs = run_xml("A ") + changes + run_xml("secret", "<w:vanish/>") + run_xml("runs")
    document.element.body.insert(0, parse_xml(f"<w:p {nsdecls('w')}>{runs}</w:p>"))
    first = docx.Document(io.BytesIO(through(WordDocument(saved(document)), bracketed))).paragraphs[0]
    assert [(run.text, run.font.hidden) for run in first.runs] == [("⟦A dog ", None), ("secret", True), ("runs⟧", None)]


def test_a_word_document_that_is_damaged_or_too_large_is_refused(monkeypatch):
    content, other = saved(docx.Document()), io.BytesIO()
    with zipfile.ZipFile(other, "w") as archive:
        archive.writestr("a.txt", "A dog")
    for damaged in (content[:-200], content[:3000] + bytes(9000) + content[12000:], other.getvalue(), b""):
        with pytest.raises(NmtError, match="not a Word document, or a damaged"):
            WordDocument(damaged)
    assert through(WordDocument(content), bracketed) == content
    monkeypatch.setattr("nmt.text.formats.docx.MAX_XML_MEGABYTES", 0.1)
    with pytest.raises(NmtError, match="more than the limit"):
        WordDocument(content)

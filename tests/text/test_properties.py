"""Random documents of every format: unchanged if nothing is translated, and of the same build whatever is."""

import io
import re
from collections import Counter
from pathlib import Path

import docx
import html5lib
import polib
import pysubs2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from stub_translators import careless, mirrored, same, through, translated

from nmt.text.formats.docx import WordDocument
from nmt.text.spans import find_spans

ROOT = Path(__file__).parents[2]
WORDS = ["A", "dog", "runs", "the", "Two", "women", "café", "well-known", "250", "a.org/x_y", "{name}", "東京", "🙂"]
words = st.lists(st.sampled_from([*WORDS, "fast.", "now,", "(really)"]), min_size=1, max_size=6).map(" ".join)
letters = st.lists(st.sampled_from(WORDS[:6]), min_size=1, max_size=4).map(" ".join)
translators = st.sampled_from([mirrored, careless])
rules = st.fixed_dictionaries({"keeps_spans": st.booleans(), "split": st.booleans()})


def filled(templates, content):
    return st.builds(lambda template, text: template.replace("@", text), st.sampled_from(templates), content)


def several(parts, separators=(" ",), most=4):
    return st.builds(str.join, st.sampled_from(separators), st.lists(parts, min_size=1, max_size=most))


def elements(html):
    """Each element with its attributes that are not shown, the elements around it, and the text of code."""

    def walk(element, path):
        kept = {
            name: value
            for name, value in element.attrib.items()
            if name not in ("alt", "title", "content", "placeholder", "aria-label")
        }
        is_kept = element.tag in ("code", "script", "pre") or kept.get("translate") == "no"
        tag = element.tag if isinstance(element.tag, str) else f"<!--{element.text}-->"
        yield path, tag, tuple(kept.items()), "".join(element.itertext()) if is_kept else ""
        for child in element:
            yield from walk(child, (*path, tag))

    return Counter(walk(html5lib.parse(html, namespaceHTMLElements=False), ()))


def rendered(markdown):
    html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)
    return re.sub("<(/?)del>", r"<\1s>", html)


HTML_ATOMS = ["<code>a &lt; b</code>", "<br>", '<img src=x alt="A dog">', "<!-- c -->", "&amp;", "<sup>1</sup>"]
HTML_ATOMS += ['<span translate="no">Red <b>Dog</b></span>', "<i></i>", "&eacute;t&eacute;", "<input value=dog>"]
html_inline = st.recursive(
    words | st.sampled_from(HTML_ATOMS),
    lambda inner: several(inner, [" ", "\n  ", ""]) | filled(["<b>@</b>", "<EM class='x'> @ </EM>", "<q>@</q>"], inner),
    max_leaves=8,
)
HTML_BLOCKS = [
    "<p>@</p>",
    "<ul>\n<li>@<li>@</ul>",
    "<table><tr><td>@</td></tr></table>",
    "<pre>@</pre>",
    "<div>@</div>",
]
HTML_BLOCKS += ['<h1><a href="/x?a=1&amp;b" title=Dogs>@</a> dog</h1>', "<script>if (a<b) say('A dog.')</script>"]
html_documents = several(filled(HTML_BLOCKS, html_inline), ["\n", ""])

MARKDOWN_ATOMS = ["`a * b`", "![A dog](a_b.png)", "<https://a.org>", "a\\*b", "&amp;", "<kbd>Ctrl</kbd>", "[dog]"]
MARKDOWN_MARKUP = ["**@**", "_@_", "~~@~~", '[@](/a_b "t")', "[@][dog]", "[**@** dog](<a b>)", "<u>@</u>"]
markdown_inline = several(words | st.sampled_from(MARKDOWN_ATOMS) | filled(MARKDOWN_MARKUP, letters))
MARKDOWN_BLOCKS = ["@", "@\n@", "@  \nA @", "# @", "@\n===", "- @\n  @\n- [ ] @", "1. @\n   - @", "> @\n> @", "    @"]
MARKDOWN_BLOCKS += ["```sh\n@\n```", "| @ | x |\n| - | -: |\n| `a\\|b` | @ |", "<div>\nA dog <b>runs</b>.\n</div>"]
markdown_documents = several(filled(MARKDOWN_BLOCKS, markdown_inline), ["\n\n"]).map("{}\n\n[dog]: /dog\n".format)

PLAIN_LINES = ["@", "", "  - @", "12. @", "\t@\t@", "> @", "## @", "<b>@</b> *dog*", "====", "@   @ "]
plain_documents = several(filled(PLAIN_LINES, words), ["\n"], most=8)
cue_texts = several(filled(["@", "- @", "<i>@</i>", "{\\an8}@", "@ <b>dog</b>"], words), ["\n"], most=2)
messages = several(words | st.sampled_from(["%s", "%d", "%%", '"', "\n", "\t"]))


@st.composite
def subtitles(draw, format):
    comma, setting = (".", " line:0") if format == "vtt" else (",", "")
    cues = [
        f"{n}\n00:00:0{n}{comma}000 --> 00:00:0{n}{comma}900{setting}\n{text}\n"
        for n, text in enumerate(draw(st.lists(cue_texts, min_size=1, max_size=4)), 1)
    ]
    return "\n".join(["WEBVTT\n\nNOTE A dog runs.\n"] * (format == "vtt") + cues)


@st.composite
def catalogs(draw):
    catalog = polib.POFile(wrapwidth=30)
    catalog.metadata = {"Content-Type": "text/plain; charset=UTF-8", "Language": "de"}
    for text in draw(st.lists(messages, min_size=1, max_size=4, unique=True)):
        msgstr, obsolete = draw(st.sampled_from(["", "", "done"])), draw(st.sampled_from([False, False, True]))
        catalog.append(polib.POEntry(msgid=text, msgstr=msgstr, flags=["c-format"], comment="A dog", obsolete=obsolete))
    return str(catalog)


DOCUMENTS = {"html": html_documents, "markdown": markdown_documents, "srt": subtitles("srt"), "vtt": subtitles("vtt")}
DOCUMENTS |= dict.fromkeys([None, "lines", "prose"], plain_documents)


@pytest.mark.parametrize("format", DOCUMENTS)
@given(data=st.data(), rules=rules)
def test_a_document_comes_back_unchanged(format, data, rules):
    text = data.draw(DOCUMENTS[format])
    assert translated(text, format, same, **rules) == text


@pytest.mark.parametrize("format", ["html", "markdown", "lines", "prose"])
@settings(max_examples=150)
@given(
    text=st.lists(st.sampled_from([*'<>/&*_`[]()!#|-=\\"\n\n\t  a.', "<b>", "</b>", "dog", "\U000f0000"])).map("".join)
)
def test_any_text_is_a_document_that_comes_back(format, text):
    assert translated(text, format, same) == text
    assert ("word" in translated(text, format, careless)) <= any(map(str.isalpha, text))


@settings(max_examples=150)
@given(html_documents, translators, rules)
def test_html_keeps_its_elements_nested_as_they_were(text, translate, rules):
    assert elements(translated(text, "html", translate, **rules)) == elements(text)


@settings(max_examples=150)
@given(markdown_documents, translators, rules)
def test_markdown_keeps_its_elements_nested_as_they_were(text, translate, rules):
    assert elements(rendered(translated(text, "markdown", translate, **rules))) == elements(rendered(text))


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/[a-m]*.md"))], ids=lambda page: page.name)
def test_the_manual_keeps_its_build(page):
    text = page.read_text("utf-8")
    assert translated(text, "markdown", same) == text
    mirror = translated(text, "markdown", mirrored)
    # A link to a heading follows that heading's translation.
    before, after = (elements(re.sub(r'href="#[^"]*"', 'href="#"', rendered(one))) for one in (text, mirror))
    assert mirror != text and after == before


@given(plain_documents, st.sampled_from([None, "lines", "prose"]), translators, rules)
def test_plain_text_keeps_its_lines_and_tabs(text, format, translate, rules):
    lines, written = text.split("\n"), translated(text, format, translate, **rules).split("\n")
    assert len(written) == len(lines)
    for line, new in zip(lines, written, strict=True):
        assert line.count("\t") == new.count("\t") and (line or not new)
        assert format != "lines" or new.startswith(re.match(r"[ \t]*(?:(?:-|12\.|>|##) )?", line)[0])


@pytest.mark.parametrize("format", ["srt", "vtt"])
@given(data=st.data(), translate=translators)
def test_subtitles_keep_their_cues_and_tags(format, data, translate):
    text = data.draw(subtitles(format))
    written = translated(text, format, translate)
    before, after = (pysubs2.SSAFile.from_string(one, format, keep_html_tags=True) for one in (text, written))
    assert [(cue.start, cue.end) for cue in after] == [(cue.start, cue.end) for cue in before]
    for old, new in zip(before, after, strict=True):
        assert Counter(re.findall(r"</?\w+>|\{\\an8\}", new.text)) == Counter(
            re.findall(r"</?\w+>|\{\\an8\}", old.text)
        )
    assert re.findall(".*-->.*", written) == re.findall(".*-->.*", text)


@given(catalogs())
def test_a_catalogue_gets_only_its_empty_entries_filled(text):
    written = translated(text, "po", same)
    for old, new in zip(polib.pofile(text), polib.pofile(written), strict=True):
        is_filled = not (old.msgstr or old.obsolete)
        assert (new.msgid, new.msgstr, new.fuzzy) == (old.msgid, old.msgid if is_filled else old.msgstr, is_filled)
    assert translated(written, "po", careless) == written
    remaining = iter(written.replace("#, fuzzy, ", "#, ").split("\n"))
    assert all(line in remaining for line in text.split("\n") if line != 'msgstr ""')


@given(catalogs())
def test_a_catalogues_format_strings_gain_no_placeholder(text):
    for entry in polib.pofile(translated(text, "po", careless)).fuzzy_entries():
        own, written = (Counter(re.findall("%.?", side.replace("%%", ""))) for side in (entry.msgid, entry.msgstr))
        assert written <= own and entry.msgstr.count("\n") == entry.msgid.count("\n")


word_paragraphs = st.lists(st.lists(st.tuples(words, st.sampled_from([None, None, "bold", "italic"])), max_size=4))


def word_file(paragraphs):
    document, saved = docx.Document(), io.BytesIO()
    for runs in paragraphs:
        paragraph = document.add_paragraph(style="List Bullet")
        for text, format in runs:
            setattr(paragraph.add_run(text + " "), format or "underline", format and True)
    document.save(saved)
    return saved.getvalue()


@settings(max_examples=15)
@given(word_paragraphs)
def test_a_word_document_comes_back_and_keeps_its_paragraphs(paragraphs):
    content = word_file(paragraphs)
    assert through(WordDocument(content), same) == content
    written = through(WordDocument(content), lambda text: same(text.swapcase()), split=False)
    for old, new in zip(*(docx.Document(io.BytesIO(one)).paragraphs for one in (content, written)), strict=True):
        assert new.text.lower() == old.text.lower() and new.style.name == "List Bullet"
        for format in ("bold", "italic"):
            before, after = ("".join(run.text for run in one.runs if getattr(run, format)) for one in (old, new))
            assert "".join(after.lower().split()) == "".join(before.lower().split())


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*WORDS, *"()[]{}<>\"'.,-/% ", " ", "kg"]) | st.text(max_size=2)).map("".join))
def test_spans_are_in_order_and_leave_the_model_no_digit(line):
    spans = find_spans(line)
    edges = [edge for span in spans for edge in span[:2]]
    assert edges == sorted(edges) and all(line[span.start : span.end] == span.output != "" for span in spans)
    assert not any(re.search(r"\d", line[a:b]) for a, b in zip([0, *edges[1::2]], [*edges[::2], None], strict=True))

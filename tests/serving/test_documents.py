"""What of a text is translated, and what a client's language code means."""

import html

import pytest
from starlette.exceptions import HTTPException

from nmt.data.marks.spans import find_spans
from nmt.decoding.sentences import split_sentences
from nmt.serving.documents import Document
from nmt.serving.languages import find_language, language_name


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<p>One. Two\n more.</p>\n<br/>", "<p>[One.] [Two more.]</p>\n<br/>"),
        ('a <a title="x > y">b</a> c', '[a] <a title="x > y">[b]</a> [c]'),
        ("&lt;script&gt; &amp; 1 < 2", "[&lt;script&gt; &amp; 1 &lt; 2]"),
        ("<SCRIPT>a<b</script ><!-- a > b --><preview>&nbsp;1 </preview>", None),
        ("a<code>left open", "[a]<code>left open"),
    ],
)
def test_html_keeps_its_markup_and_gains_none(text, expected):
    document = Document.of(text, split_sentences, is_html=True)
    assert document.rewritten([f"[{sentence}]" for sentence in document.sentences]) == (expected or text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('<p>a <B>b</b> <a href="x>y" download>c</a> d</p>', '<p>d <a href="x>y" download>c</a> <B>b</b> a</p>'),
        ('<a href="1">a</a> b <a href="2">c</a>', '<a href="2">c</a> b <a href="1">a</a>'),
        ("<li><a>a b</a></li>", "<li><a>b a</a></li>"),
        ("&lt;b&gt; &lt;t1-0&gt; <i>a</i> <b>b c", "<i>a</i> &lt;t1-0&gt; &lt;b&gt; <b>c b"),
    ],
)
def test_tags_inside_a_sentence_move_with_their_words(text, expected):
    document = Document.of(text, split_sentences, is_html=True, model_moves_tags=True)
    assert document.rewritten([" ".join(sentence.split()[::-1]) for sentence in document.sentences]) == expected
    protected = [span.output for sentence in document.sentences for span in find_spans(sentence)]
    assert set(map(html.unescape, document.tags)) <= set(protected)


def test_a_sentence_with_few_alternatives_keeps_its_best():
    versions = Document.of("One.\nTwo.", split_sentences).versions([["a", "b", "c"], ["x", "y"]])
    assert versions == ["a\nx", "b\ny", "c\nx"]


def test_a_code_may_differ_by_region_but_not_by_script():
    served = ["pt", "pt-BR", "zh", "src", "en-GB"]
    asked = ["pb", "pt-br", "pt-PT", "zh-Hans", "SRC", "en"]
    assert [find_language(code, served) for code in asked] == ["pt-BR", "pt-BR", "pt", "zh", "src", "en-GB"]
    assert language_name("src") == "src"
    with pytest.raises(HTTPException, match="zt is not supported"):
        find_language("zt", served)

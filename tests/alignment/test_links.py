"""Gold links, alignment error and tokenized text."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.alignment.gold import Gold, LinkScores, diagonal, read_gold, score_links
from nmt.alignment.links import Alignment, merged, regrouped
from nmt.alignment.tokenized import detokenize
from nmt.data.vocabulary import Vocabulary
from nmt.support.errors import NmtError
from nmt.support.text import read_lines

TEXTS = [("a b", "x y z"), ("a", "x"), ("a  b", "x\ty")]
GOLD = [
    Gold(frozenset({(0, 0), (1, 2)}), frozenset({(0, 0), (1, 2), (1, 1)})),
    Gold(frozenset(), frozenset()),
    Gold(frozenset({(0, 1)}), frozenset({(0, 1)})),
]


@pytest.fixture
def gold_file(tmp_path):
    def write(text):
        (tmp_path / "gold").write_bytes(text.encode())
        return str(tmp_path / "gold")

    return write


@pytest.fixture(scope="module")
def vocabulary():
    return Vocabulary.train([f"l'homme des bois, aux prises avec (le) chat. {n}" for n in range(3)], size=300)


@pytest.mark.parametrize(
    ("text", "base"),
    [("1-1 2-3 2p2\n\n1-2\n", 1), ("0-0 1-2 1?1\n\n0-1", 0), ("\ufeff1-1\t2-3  2P2 1-1\r\n \r\n1-2\r\n\r\n\r\n", 1)],
)
def test_gold_links_show_their_own_base(gold_file, text, base):
    file = read_gold(gold_file(text), TEXTS)
    assert (file.pairs, file.base) == (GOLD, base)


@pytest.mark.parametrize(
    ("source", "links", "tokens"),
    [
        ("猫 \u3000 寝る 。", "1-1 3-2 4-3", ["猫", "\u3000", "寝る", "。"]),
        ("猫 \u3000 寝る 。", "0-0 2-1", ["猫", "\u3000", "寝る", "。"]),
        ("\u2003 a b", "1-0 2-2", ["\u2003", "a", "b"]),
        ("10\u00a0000 chats .", "0-0 1-1 2-2", ["10\u00a0000", "chats", "."]),
        ("les\u00a0chats .", "0-0 1-1 2-2", ["les", "chats", "."]),
        ("猫\u3000寝る\u3000。", "1-1 2-2 3-3", ["猫", "寝る", "。"]),
        ("猫 \u3000 寝る 。", "0-0 1-1 2-2", ["猫", "寝る", "。"]),
    ],
)
def test_other_spaces_count_as_the_gold_links_show(gold_file, source, links, tokens):
    assert read_gold(gold_file(links), [(source, "cats sleep .")]).tokens == [(tokens, ["cats", "sleep", "."])]


def test_attention_is_regrouped_into_the_gold_links_tokens():
    weights = np.array([[0.5, 0.25, 0.25], [0, 0, 1], [0, 0.5, 0.5]])
    words = Alignment(["10", "000", "c"], ["x", "y", "z"], weights, weights > 0.4)
    found = regrouped(words, (["10\u00a0000", "\u3000", "c"], ["x", "\u3000", "y\u00a0z"]))
    assert found.weights.tolist() == [[0.75, 0, 0.25], [0, 0, 0], [0.25, 0, 0.75]]
    assert found.window.tolist() == [[True, False, False], [False] * 3, [True, False, True]]
    assert found.links == [(0, 0), (2, 2)]


def test_an_unclear_base_is_asked_for(gold_file):
    with pytest.raises(NmtError, match="--gold-base"):
        read_gold(gold_file("1-1\n"), [("a b c", "x y z")])
    assert [read_gold(gold_file("1-1\n"), [("a b c", "x y z")], base).pairs[0].sure for base in (0, 1)] == [
        {(1, 1)},
        {(0, 0)},
    ]


@pytest.mark.parametrize(
    ("text", "base", "message"),
    [
        ("1-1\n\n1:2\n", None, "gold, line 3: '1:2' is not a link"),
        ("1-1\n", None, "--src has 3, --gold .* has 1"),
        ("\n\n\n", None, "holds no links"),
        ("0-0\n1-1\n\n", None, "from 0, line 2 has 1-1 for 1 and 1 words; counted from 1, line 1 has 0-0"),
        ("3-2\n\n\n", None, "SOURCE-TARGET"),
        ("0-0\n\n\n", 1, "counted from 1, line 1 has 0-0"),
    ],
)
def test_bad_gold_links_are_explained(gold_file, text, base, message):
    with pytest.raises(NmtError, match=message):
        read_gold(gold_file(text), TEXTS, base)


def test_the_hansards_are_read_as_one_based(corpora):
    sides = (read_lines(corpora / f"hansards/test.{language}") for language in ("en", "fr"))
    file = read_gold(str(corpora / "hansards/test.gold"), list(zip(*sides, strict=True)))
    assert (file.base, len(file.pairs)) == (1, 447)
    assert sum(len(each.sure) for each in file.pairs) == (corpora / "hansards/test.gold").read_text().count("-")


def test_alignment_error_by_hand():
    scores = score_links([[(0, 0), (1, 1), (0, 2)], [(0, 0)], []], GOLD)
    assert (scores.precision, scores.recall, scores.aer) == pytest.approx((2 / 4, 1 / 3, 1 - (1 + 2) / (4 + 3)))
    assert score_links([[]], GOLD[1:2]) == LinkScores(None, None, None)


links = st.frozensets(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1)


@given(st.lists(st.tuples(links, links), min_size=1))
def test_with_only_sure_links_the_error_is_one_minus_f1(pairs):
    scores = score_links([found for found, _ in pairs], [Gold(sure, sure) for _, sure in pairs])
    total = scores.precision + scores.recall
    assert scores.aer == pytest.approx(1 - 2 * scores.precision * scores.recall / total if total else 1)


def test_the_diagonal():
    assert diagonal(3, 3) == [(0, 0), (1, 1), (2, 2)]
    assert diagonal(2, 4) == [(0, 0), (0, 1), (1, 2), (1, 3)]
    assert (diagonal(5, 1), diagonal(0, 2), diagonal(2, 0)) == ([(2, 0)], [], [])


@pytest.mark.parametrize(
    ("language", "tokenized", "plain"),
    [
        ("en", 'the member \'s " long - term " plan ( sic ) , no ?', 'The member\'s "long-term" plan (sic), no?'),
        ("en", "i don &apos;t like R &amp; D in mid @-@ May &copy .", "I don't like R & D in mid-May &copy."),
        ("fr", "je ai parlé de le énergie à les amis de le pays .", "J'ai parlé de l'énergie aux amis du pays."),
        ("fr-CA", "été : aujourd' hui , la hausse de le homme", "Été: aujourd'hui, la hausse de l'homme"),
        ("fra", "de le homme", "De l'homme"),
        ("jpn", "私 は New York に 2 年 住む 。", "私はNew Yorkに2年住む。"),
        ("es", "¿ de le ella ?", "¿de le ella?"),
    ],
)
def test_detokenizing(language, tokenized, plain):
    assert detokenize(tokenized, language).text == plain


tokens = st.sampled_from(
    ["l'", "homme", "de", "les", "le", "à", ",", "(", '"', "-", "猫", "e\u0301", "a▁b", "<0x41>", "ǰ"]
)


@given(st.lists(tokens))
def test_each_token_overlaps_exactly_the_subwords_that_spell_it(vocabulary, words):
    plain = detokenize(" ".join(words), "fr")
    (ids,) = vocabulary.encode([plain.text])
    overlap = plain.overlap(vocabulary.pieces(ids))
    assert overlap.shape == (len(words), len(ids)) and overlap.any(0).all()
    for (start, end), row in zip(plain.spans, overlap, strict=True):
        written = plain.text.replace(" ", "").encode()[start:end].decode()
        covering = np.array(ids)[row > 0].tolist()
        assert written in vocabulary.decode(covering)
        assert written not in vocabulary.decode(covering[:-1])


def test_attention_returns_to_the_tokens_inside_a_plain_word():
    source = detokenize("the man .", "en").overlap(["▁The", "▁m", "an", "."])
    target = detokenize("le homme de les", "fr").overlap(["▁L", "'", "homme", "▁des"])
    weights = np.array([[1, 0, 0, 0], [0.5, 0, 0, 0.5], [0, 0.4, 0.6, 0], [0, 0, 0, 1]])
    found = merged([[], []], [source, target], weights, None)
    assert found.weights.tolist() == [[0.75, 0, 0.25], [0, 1, 0], [0, 0, 1], [0, 0, 1]]

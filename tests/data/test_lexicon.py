"""Lexicon induction against plain counting. IBM Model 1 is tested with the embeddings that use it."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from nmt.data.lexicon import Side, cooccurrences

SIZE = 6
LINES = st.lists(st.integers(0, SIZE - 1), max_size=5)


@given(st.lists(st.tuples(LINES, LINES), min_size=1, max_size=8))
def test_cooccurrences_and_the_best_of_them_are_those_of_plain_counting(pairs):
    met = Counter((one, other) for source, target in pairs for one in set(source) for other in set(target))
    lexicon, in_source, in_target = cooccurrences(*map(Side.of, zip(*pairs, strict=True)), SIZE)
    assert list(zip(*lexicon, strict=True)) == [(*tokens, count) for tokens, count in sorted(met.items())]
    for side, found in enumerate((in_source, in_target)):
        assert found.tolist() == [sum(token in pair[side] for pair in pairs) for token in range(SIZE)]

    expected = []
    for token in range(SIZE):
        candidates = sorted((-count, other) for (one, other), count in met.items() if one == token)
        expected += [(token, other, rank) for rank, (_, other) in enumerate(candidates[:2])]
    best, ranks = lexicon.best(lexicon.counts, 2)
    assert list(zip(best.sources, best.targets, ranks, strict=True)) == expected

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nmt.data.batches import Batches, Position


class Numbered:
    """A store whose pair i is made of the number i."""

    def __init__(self, count):
        random = np.random.default_rng(0)
        self.target_lengths = np.sort(random.integers(1, 30, count))
        self.source_lengths = self.target_lengths + random.integers(0, 5, count)

    def __len__(self):
        return len(self.target_lengths)

    def source(self, index):
        return np.full(self.source_lengths[index], index)

    def target(self, index):
        return np.full(self.target_lengths[index], index)


@given(st.integers(1, 150), st.integers(1, 500), st.integers(1, 4), st.integers(0, 9))
def test_an_epoch_holds_each_pair_once_and_any_position_resumes(count, tokens, join, seed):
    batches = Batches(Numbered(count), tokens, seed, join)
    draws, seen, position = batches.draws(Position()), [], Position()
    while (draw := next(draws)).next_position.epoch == 0:
        assert repr(next(batches.draws(position))) == repr(draw)
        position = draw.next_position
        for source, target in batches.read(draw):
            members = list(dict.fromkeys(source.tolist()))
            assert members == list(dict.fromkeys(target.tolist())) and len(members) <= join
            seen += members
    assert sorted(seen) == list(range(count))


def test_batches_have_their_token_count_little_padding_and_come_from_the_whole_corpus():
    batches = Batches(Numbered(250_000), 2000, seed=1)
    draws = batches.draws(Position())
    first = [batches.read(next(draws)) for _ in range(100)]
    lengths = [np.array([len(target) + 1 for _, target in batch]) for batch in first]
    assert all(abs(batch.sum() - 2000) < 40 for batch in lengths)
    assert sum(batch.max() * len(batch) for batch in lengths) < 1.02 * 100 * 2000
    assert np.histogram([batch[0][0][0] for batch in first], 3, (0, 250_000))[0].min() > 5

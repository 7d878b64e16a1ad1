"""Finds the subwords that too few sentences contain, and removes them from a sentencepiece model.

Byte-pair encoding merges until it has enough subwords. On a small corpus it ends with whole words that occur once, and
in a script without spaces those are whole sentences. A vocabulary is shared with its model, so it must not hold them.
"""

from collections.abc import Iterable
from itertools import islice

from sentencepiece import SentencePieceProcessor

from nmt.support.text import normalize

MIN_SENTENCES = 3
FIRST_BATCH, LARGEST_BATCH = 16, 16_384  # In sentences.


def rare_subwords(subwords: Iterable[str], sentences: Iterable[str]) -> set[str]:
    """Returns the subwords that occur in fewer than `MIN_SENTENCES` different sentences.

    A subword that begins a word is written with a space before it.
    """
    from ahocorasick_rs import AhoCorasick  # An installation that only translates lacks it.

    found_in: dict[str, set[str]] = {subword: set() for subword in subwords}
    remaining, batch_size = iter(sentences), FIRST_BATCH
    # Each match takes time, so the search drops the subwords that have proved frequent after each batch.
    while found_in and (batch := list(islice(remaining, batch_size))):
        finder = AhoCorasick(found_in)
        for sentence in map(normalize, batch):
            for subword in finder.find_matches_as_strings(f" {sentence}", overlapping=True):
                found_in[subword].add(sentence)
        found_in = {subword: found for subword, found in found_in.items() if len(found) < MIN_SENTENCES}
        batch_size = min(2 * batch_size, LARGEST_BATCH)
    return set(found_in)


def without_ids(model: bytes, ids: set[int]) -> bytes:
    """Returns a sentencepiece model without the subwords that have these ids. The later subwords move up.

    The model is a protobuf that begins with one record for each id: a byte for the tag, a byte for the length, and the
    content. One byte is enough for the length, because a subword has at most 16 characters.
    """
    kept, start = [], 0
    for index in range(len(SentencePieceProcessor(model_proto=model))):
        end = start + 2 + model[start + 1]
        if index not in ids:
            kept.append(model[start:end])
        start = end
    return b"".join(kept) + model[start:]

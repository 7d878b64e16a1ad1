"""Translators that need no model, and whose right output is known."""

import codecs
import re
import zlib
from random import Random

import numpy as np

from nmt.text.draft import Draft
from nmt.text.formats import parse_document
from nmt.text.translation import TextRules, Translation
from nmt.text.words import tokens

MARKUP_LIKE = "<b> </p> & &amp; <!-- * ** _ ` [ ] (x) # - 1. > | ~~ \\ ! --> {\\i1} % %d { \" ' = $a$".split()  # noqa: SIM905


def same(text):
    return Translation(text)


def bracketed(text):
    """Shows what the model was given."""
    return Translation(f"⟦{text}⟧")


def mirrored(text):
    """The words in reverse order and in ROT13, before the same final stop, with the attention that says so."""
    stop = re.search(r"[.!?]*$", text)[0]
    words = text.removesuffix(stop).split()
    written = [codecs.encode(word, "rot13") if word.isalpha() else word for word in reversed(words)]
    starts = np.cumsum([0, *(len(tokens(word)) for word in words)])
    order = [token for word in reversed(range(len(words))) for token in range(starts[word], starts[word + 1])]
    order += range(starts[-1], starts[-1] + len(stop))
    return Translation(" ".join(written) + stop, attention=np.eye(len(order))[order])


def careless(text):
    """Drops, repeats and shuffles words, writes what looks like markup, and attends at random."""
    random = Random(zlib.crc32(text.encode()))
    words = ["word", *random.choices([*text.split(), *MARKUP_LIKE], k=random.choice([0, 2, 12]))]
    random.shuffle(words)
    output = random.choice([" ", " ", ""]).join(words)
    shape = len(tokens(output)), len(tokens(text))
    return Translation(output, attention=np.random.default_rng(len(text)).dirichlet(np.ones(shape[1]), shape[0]))


def through(document, translate, **rules):
    draft = Draft(document, TextRules(**{"language": "en"} | rules))
    return draft.written([translate(sentence.text) for sentence in draft.sentences])


def translated(text, format=None, translate=bracketed, languages=None, **rules):
    return through(parse_document(text, format, languages), translate, **rules)

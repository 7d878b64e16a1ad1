"""Marks: special tokens that let a small model handle the case of words, and text that must not be translated.

Words are lower-cased, and a case mark records a word's case where it is unusual. A span, such as a number or a URL,
is replaced by a slot: a placeholder that the model copies, and that is filled in again afterwards.

Each mark is a byte that UTF-8 never uses. So every vocabulary has an id for it, and no text can spell it. In a string,
a mark is the lone surrogate that Python's `surrogateescape` gives such a byte.
"""

AS_IT_STANDS, CAPITAL, UPPER = CASE_MARKS = "\udcf5", "\udcf6", "\udcf7"
"""These stand for `word`, `Word` and `WORD`. A mark follows its word, so a model chooses the word before its case."""
LINE_IN_CAPITALS, LINE_IN_TITLE_CASE = "\udcf8", "\udcf9"
"""A line mark comes last in a source, and gives the case of the whole line."""
HINT = "\udcfa"
"""In a source, the text from this mark to the next slot describes the slot: its kind, or a term's translation."""
SLOTS = "\udcfb\udcfc\udcfd\udcfe"
"""A line's spans take these four slots in turn."""


def byte_of(mark: str) -> int:
    return mark.encode(errors="surrogateescape")[0]

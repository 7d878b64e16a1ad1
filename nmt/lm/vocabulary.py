"""The vocabulary of a language model."""

import re
from typing import ClassVar

from nmt.data.vocabulary import EOS, FIRST_BYTE, WORD_START, Vocabulary

LINE_END = EOS  # It also stands before a text's first token.
TAB = FIRST_BYTE + ord("\t")
_OWN_IDS = {"\n": [LINE_END], WORD_START: [FIRST_BYTE + byte for byte in WORD_START.encode()]}


class TextVocabulary(Vocabulary):
    """A vocabulary that keeps every space and line end, unlike a translator's, so that scores are of the exact text.

    A character that it lacks is spelled in bytes.
    """

    trainer_options: ClassVar = {
        "add_dummy_prefix": False,
        "remove_extra_whitespaces": False,
        "split_by_unicode_script": False,  # Frequent markup, such as `@-@`, is then one subword.
    }
    keeps_rare_subwords = True  # Its text may be one long line, and a language model is never exported.

    def __init__(self, model: bytes) -> None:
        super().__init__(model)
        self._bytes[LINE_END] = b"\n"
        self.unwritable.remove(TAB)

    def ids(self, text: str) -> list[int]:
        """Returns the text's ids. Cutting the text at a line end, or before a space, does not change them."""
        ids: list[int] = []
        for part in filter(None, re.split(f"([\n{WORD_START}])", text)):
            ids += _OWN_IDS.get(part) or self.split(part)
        return ids

    def spelled(self, ids: list[int]) -> bytes:
        """Returns the text of the ids in UTF-8. It may begin or end inside a character."""
        return b"".join(self._bytes[index] for index in ids)

"""Cuts a paragraph into sentences, by punctuation alone."""

import re

_END = re.compile(
    r"""(?<!\w)(\w*+)([.!?…।؟]{1,9})["'”’»)\]]*(?: »)?\s+(?=["'“„«¿¡(\[]*\s?(\w))|[。！？]+[”’」』）]*\s*"""
)
_ABBREVIATIONS = frozenset(
    "mr mrs ms dr prof st sr sra jr no nr vs cf fig vol art mm mme mlle hr fr bzw ca gen gov sen rev inc".split()  # noqa: SIM905
)


def split_sentences(line: str) -> list[str]:
    """Never empty, and loses nothing but the spaces at the cuts."""
    cuts = [0]
    for end in _END.finditer(line):
        word, mark, following = end.groups()
        abbreviated = mark == "." and (word.lower() in _ABBREVIATIONS or (len(word) == 1 and word.isalpha()))
        if not abbreviated and not (following and following.islower()):
            cuts.append(end.end())
    sentences = [line[start:stop].strip() for start, stop in zip(cuts, [*cuts[1:], len(line)], strict=True)]
    return [sentence for sentence in sentences if sentence] or [line]

"""A converted model's tokenizer. It runs without `transformers`, whose import takes seconds."""

from pathlib import Path
from typing import Protocol

from sentencepiece import SentencePieceProcessor

TOKENIZER_FILE, SENTENCEPIECE_FILE = "tokenizer.json", "source.spm"


class Splitter(Protocol):
    def __call__(self, text: str, /) -> list[str]:
        """Returns the subwords of a source text. An unknown character stays as it is, or becomes `<unk>`."""


def load_splitter(folder: Path) -> Splitter:
    """Loads the `tokenizers` file of T5 and NLLB, or the sentencepiece model of Marian and M2M100."""
    if (folder / SENTENCEPIECE_FILE).exists():
        return SentencePieceProcessor(model_proto=(folder / SENTENCEPIECE_FILE).read_bytes()).encode_as_pieces
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return lambda text: tokenizer.encode(text, add_special_tokens=False).tokens


def joined(subwords: list[str]) -> str:
    """Returns the text of an output. All four families mark a space as sentencepiece does."""
    return " ".join("".join(subwords).replace("▁", " ").split())

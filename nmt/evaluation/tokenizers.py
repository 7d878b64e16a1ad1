"""Chooses BLEU's tokenizer. Split at spaces, a language written without them would score 0 whatever the output."""

from collections.abc import Sequence
from functools import partial
from importlib.metadata import version

from sacrebleu.metrics import BLEU

from nmt.support.console import warn
from nmt.support.errors import NmtError, UsageError
from nmt.support.languages import base_language, canonical, length_unit, looks_unspaced, script_of

DEFAULT_TOKENIZER = "13a"
MOSES = "moses"
SCRIPT_TOKENIZERS = {
    **dict.fromkeys(("Hani", "Hans", "Hant"), "zh"),
    **dict.fromkeys(("Jpan", "Hira", "Kana"), "ja-mecab"),
    **dict.fromkeys(("Kore", "Hang"), "ko-mecab"),
}
LONGEST_MEAN_WORD = 7  # In characters. Longer stretches between spaces are phrases.


class _MosesBleu(BLEU):
    """Lowers the case after tokenizing, as `multi-bleu.perl -lc` does. Moses tells a full stop by the next capital."""

    def _preprocess_segment(self, sent: str) -> str:
        tokenized = self.tokenizer(sent.rstrip())
        return str(tokenized.lower() if self.lowercase else tokenized)


def bleu_metric(language: str | None, references: Sequence[str] = (), tokenize: str | None = None) -> BLEU:
    """Returns BLEU with the tokenizer `tokenize`, or else with one that fits the language and its references."""
    if tokenize == MOSES:
        return _moses_bleu(language, references)
    if tokenize is not None:
        return load_bleu(tokenize)
    fitting = SCRIPT_TOKENIZERS.get(script_of(language) or "")
    if not fitting:
        by_characters = length_unit(language) == "characters" or lacks_word_breaks(references)
        fitting = "char" if by_characters else DEFAULT_TOKENIZER
    try:
        return load_bleu(fitting)
    except NmtError as error:
        warn(f"BLEU counts characters (tok:char), since {error}")
        return load_bleu("char")


def load_bleu(tokenizer: str) -> BLEU:
    if tokenizer == MOSES:
        return _moses_bleu("en")
    if tokenizer not in BLEU.TOKENIZERS:
        raise UsageError(f"unknown tokenizer {tokenizer[:40]!r}. There are {', '.join([MOSES, *BLEU.TOKENIZERS])}.")
    try:
        return BLEU(tokenize=tokenizer, force=True)
    except (RuntimeError, OSError, SystemExit) as error:  # sacreBLEU exits if a download's certificate fails.
        if tokenizer.endswith("-mecab"):
            cause = f"needs MeCab: pip install 'sacrebleu[{tokenizer.removesuffix('-mecab')}]'"
        else:
            cause = f"needs a model that sacreBLEU could not download or read ({error})"
        raise NmtError(f"the tokenizer {tokenizer} {cause}") from error


def _moses_bleu(language: str | None, references: Sequence[str] = ()) -> BLEU:
    """Returns BLEU on Moses's tokens. Its rules differ by language, so an unnamed one is told from the references."""
    from sacremoses import MosesTokenizer

    from nmt.corpora.identify import other_language

    named = language and canonical(language)
    if not (found := named or other_language(references, None)):
        warn("the references' language is not known, so Moses's rules for English are used: give --langs")
    code = base_language(found or "en")
    metric = _MosesBleu(tokenize="none", force=True)
    metric.tokenizer = partial(MosesTokenizer(code).tokenize, return_str=True, escape=False)
    metric.tokenizer_signature = f"{MOSES}-{code}-{version('sacremoses')}"
    return metric


def lacks_word_breaks(lines: Sequence[str]) -> bool:
    """Returns whether the text is in a script without spaces, and has not been segmented into words."""
    sample = [line.split() for line in lines if line.strip()][:200]
    words = [word for line in sample for word in line]
    is_segmented = len(words) >= 2 * len(sample) and sum(map(len, words)) <= LONGEST_MEAN_WORD * len(words)
    return not is_segmented and looks_unspaced(map("".join, sample))

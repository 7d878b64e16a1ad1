"""The result for a line of input, and the forms that it is written in."""

import json
from dataclasses import dataclass
from typing import NamedTuple

from nmt.alignment.links import pharaoh
from nmt.decoding.sentences import ForcedScore
from nmt.text.translation import Translation

SEPARATOR = " ||| "  # As in Moses.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}  # To some readers.


@dataclass(frozen=True)
class TranslatedLine:
    number: int  # From 0.
    source: str
    translation: Translation
    links: list[tuple[int, int]] | None = None

    def as_text(self, with_score: bool) -> str:
        found = self.translation
        scores = [f"{found.score:.6f}"] if with_score else []
        return self._with_links([found.text, *scores]) if found.text.strip() else found.text

    def as_moses(self) -> str:
        found = self.translation
        return self._with_links([str(self.number), found.text, f"log_prob= {found.log_prob:.6f}", f"{found.score:.6f}"])

    def as_json(self) -> str:
        found = self.translation
        row = {"id": self.number, "source": self.source, "translation": found.text}
        row |= {"score": found.score, "log_prob": found.log_prob, "hit_limit": found.hit_limit}
        return _json_line(row if self.links is None else row | {"links": self.links})

    def _with_links(self, fields: list[str]) -> str:
        return SEPARATOR.join(fields if self.links is None else [*fields, pharaoh(self.links)])


class RefusedLine(NamedTuple):
    number: int
    error: str

    def as_json(self) -> str:
        return _json_line({"id": self.number, "error": self.error})


class ScoredLine(NamedTuple):
    number: int
    score: ForcedScore

    def as_text(self, per_token: bool) -> str:
        columns = [f"{self.score.log_prob:.6f}"]
        if per_token:
            columns += [" ".join(self.score.tokens), " ".join(f"{value:.6f}" for value in self.score.token_log_probs)]
        return "\t".join(columns)

    def as_json(self) -> str:
        totals = {"log_prob": self.score.log_prob, "perplexity": self.score.perplexity}
        return _json_line({"id": self.number, **totals, **vars(self.score)})


def _json_line(row: object) -> str:
    return json.dumps(row, ensure_ascii=False).translate(_LINE_BREAKS)

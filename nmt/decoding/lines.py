"""The result of translating or scoring one line, and its output formats: plain text, Moses's n-best list and JSON."""

import json
from dataclasses import dataclass
from typing import NamedTuple

from nmt.alignment.links import pharaoh
from nmt.decoding.scores import ForcedScore
from nmt.text.translation import Translation

SEPARATOR = " ||| "  # As in Moses.
# JSON allows these characters unescaped, but some programs take them for the end of a line.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


@dataclass(frozen=True)
class TranslatedLine:
    number: int  # From 0.
    source: str
    translation: Translation
    links: list[tuple[int, int]] | None = None  # (source word, target word), if an alignment was asked for.

    def as_text(self, with_score: bool) -> str:
        if not self.translation.text.strip():
            return self.translation.text
        fields = [self.translation.text]
        if with_score:
            fields.append(f"{self.translation.score:.6f}")
        return self._with_links(fields)

    def as_moses(self) -> str:
        translation = self.translation
        return self._with_links(
            [str(self.number), translation.text, f"log_prob= {translation.log_prob:.6f}", f"{translation.score:.6f}"]
        )

    def as_json(self) -> str:
        translation = self.translation
        row = {"id": self.number, "source": self.source, "translation": translation.text}
        row |= {"score": translation.score, "log_prob": translation.log_prob, "hit_limit": translation.hit_limit}
        if self.links is not None:
            row["links"] = self.links
        return _json_line(row)

    def _with_links(self, fields: list[str]) -> str:
        return SEPARATOR.join(fields if self.links is None else [*fields, pharaoh(self.links)])


class RefusedLine(NamedTuple):
    """A line that could not be translated, and the reason."""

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

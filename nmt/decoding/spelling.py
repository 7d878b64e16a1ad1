"""Constrains decoding, so that a hypothesis is valid UTF-8 and has no marks that its source does not call for.

The vocabulary spells a rare character as several byte tokens, which must come in a valid order. The bytes that UTF-8
never uses serve as marks: for upper case, or for a span that is copied from the source.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from nmt.data.vocabulary import FIRST_BYTE

FIRST_HIGH_BYTE = FIRST_BYTE + 0x80  # The id of byte 0x80. Lower bytes, and all subwords, are whole characters.
WHOLE = 0  # The state in which no character is half written.
MAX_CHARACTER_BYTES = 4
FIRST_MARK = 0xF5  # From here on, no byte is part of a character.

# A state machine for UTF-8. A state is (bytes still missing, [(first allowed byte, last allowed byte, next state)]).
# These are the well-formed sequences of the Unicode Standard's table 3-7, less the control characters.
_STATES: list[tuple[int, list[tuple[int, int, int]]]] = [
    (0, [(0xC2, 0xC2, 4), (0xC3, 0xDF, 1), (0xE0, 0xE0, 5), (0xE1, 0xEC, 2), (0xED, 0xED, 6), (0xEE, 0xEF, 2),
         (0xF0, 0xF0, 7), (0xF1, 0xF3, 3), (0xF4, 0xF4, 8)]),
    (1, [(0x80, 0xBF, WHOLE)]),
    (2, [(0x80, 0xBF, 1)]),
    (3, [(0x80, 0xBF, 2)]),
    (1, [(0xA0, 0xBF, WHOLE)]),
    (2, [(0xA0, 0xBF, 1)]),
    (2, [(0x80, 0x9F, 1)]),
    (3, [(0x90, 0xBF, 2)]),
    (3, [(0x80, 0x8F, 2)]),
]  # fmt: skip


def _tables() -> tuple[np.ndarray, np.ndarray]:
    """Returns the next state by (state, id), and the banned bytes by (ids left to write, state, byte - 0x80)."""
    next_state = np.full((len(_STATES), FIRST_HIGH_BYTE + 0x80 + 1), WHOLE)  # The last column is for all subwords.
    banned = np.ones((MAX_CHARACTER_BYTES + 1, len(_STATES), 0x80), bool)
    for state, (_, ranges) in enumerate(_STATES):
        for first, last, successor in ranges:
            next_state[state, FIRST_BYTE + first : FIRST_BYTE + last + 1] = successor
            room_needed = 1 + _STATES[successor][0]
            banned[room_needed:, state, first - 0x80 : last + 1 - 0x80] = False
    return next_state, banned


_NEXT_STATE, _BANNED = _tables()
_MARK_IDS = FIRST_BYTE + np.arange(FIRST_MARK, 0x100)


def banned_bytes(states: np.ndarray, room: np.ndarray) -> np.ndarray:
    """Returns a mask (L, 128) of the bytes from 0x80 up that each of L hypotheses must not write next.

    `states` (L,) are their UTF-8 states. `room` (L,) is how many more ids each may write, so that none starts a
    character that it cannot finish.
    """
    return _BANNED[np.minimum(room, MAX_CHARACTER_BYTES), states]


def states_after(states: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """Returns the UTF-8 state of each hypothesis after it has written its token."""
    return _NEXT_STATE[states, np.minimum(tokens, _NEXT_STATE.shape[1] - 1)]


class Spelling:
    """Tracks each of a search's R hypotheses: its UTF-8 state, and how often it has yet to write each mark."""

    def __init__(self, quotas: Sequence[Mapping[int, int | None]]) -> None:
        """Starts with one hypothesis for each sentence. `quotas` holds the `Vocabulary.quotas` of each."""
        self.states = np.full(len(quotas), WHOLE)  # (R,)
        self.owed = np.zeros((len(quotas), 0x100 - FIRST_MARK))  # (R, marks)
        for row, counts in enumerate(quotas):
            for byte, count in counts.items():
                self.owed[row, byte - FIRST_MARK] = np.inf if count is None else count

    def banned(self, live: np.ndarray, room: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the banned bytes (L, 128) of the `live` rows, and which of them (L,) are inside a character."""
        states = self.states[live]
        banned = banned_bytes(states, room)
        inside = states != WHOLE
        banned[:, FIRST_MARK - 0x80 :] = (self.owed[live] < 1) | inside[:, None]
        return banned, inside

    def advance(self, rows: np.ndarray, tokens: np.ndarray) -> None:
        """Keeps the hypotheses in `rows`, and extends each by its token."""
        self.states = states_after(self.states[rows], tokens)
        self.owed = self.owed[rows]
        self.owed -= tokens[:, None] == _MARK_IDS

    def missing(self, rows: np.ndarray) -> np.ndarray:
        """Returns how many required marks the hypothesis in each of these rows has not written."""
        owed = self.owed[rows]
        return owed.sum(1, where=np.isfinite(owed))

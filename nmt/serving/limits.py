"""The server's limits, and the error for a request that breaks one."""

from starlette.exceptions import HTTPException

MAX_CONNECTIONS = 512
CLIENT_SECONDS = 15  # For a client to read its last answer and send a whole request.
MAX_BODY_BYTES = 1_000_000
BODY_SECONDS = 10
MAX_TEXTS = 1_000
MAX_CHARACTERS = 20_000  # In each text of a request.
MAX_ALTERNATIVES = 10
MAX_SENTENCE_SUBWORDS = 400  # A search cannot be interrupted, so this bounds how long others wait for one.
MAX_WAITING_REQUESTS = 256
MAX_LARGE_REQUESTS = 2  # Lists of over MAX_CHARACTERS in all that are worked on at once. This bounds the memory.


def invalid(reason: str) -> HTTPException:
    """Returns the error for a bad field, in the words that LibreTranslate begins it with."""
    return HTTPException(400, f"Invalid request: {reason}")


def check_size(what: str, size: int, unit: str, limit: int) -> None:
    if size > limit:
        raise invalid(f"{what} has {size:,} {unit}, and the limit is {limit:,}")

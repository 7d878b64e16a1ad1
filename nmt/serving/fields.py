"""The fields of a request, whether it sends JSON, a form or a query."""

import asyncio
from collections.abc import AsyncGenerator, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

from pydantic_core import from_json
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from nmt.display.names import shortened
from nmt.serving.limits import (
    BODY_SECONDS,
    MAX_ALTERNATIVES,
    MAX_BODY_BYTES,
    MAX_CHARACTERS,
    MAX_TEXTS,
    check_size,
    invalid,
)

MAX_FORM_FIELDS = MAX_TEXTS + 20
DISCARD_SECONDS = 1


@dataclass(frozen=True)
class Fields:
    """A request's fields, which are checked as they are read. As in LibreTranslate, an empty one counts as absent."""

    values: dict[str, Any]

    def optional(self, name: str) -> str:
        value = self.values.get(name) or ""
        if not isinstance(value, str):
            raise invalid(f"{name} parameter is not text")
        return value

    def required(self, name: str) -> str:
        if not (value := self.optional(name)):
            raise invalid(f"missing {name} parameter")
        return value

    @property
    def is_list(self) -> bool:
        return isinstance(self.values.get("q"), list)

    def texts(self) -> list[str]:
        texts = self.values["q"] if self.is_list and self.values["q"] else [self.required("q")]
        if not all(isinstance(text, str) for text in texts):
            raise invalid("q parameter is not text, or a list of texts")
        check_size("q", len(texts), "texts", MAX_TEXTS)
        for place, text in enumerate(texts):
            check_size(self.text_name(place), len(text), "characters", MAX_CHARACTERS)
        return texts

    def text_name(self, place: int) -> str:
        """Returns what a message calls the text at this index."""
        return f"text {place + 1} of q" if self.is_list else "q"

    @property
    def alternatives(self) -> int:
        try:
            count = int(self.values.get("alternatives") or 0)
        except (ValueError, TypeError, OverflowError):
            raise invalid("alternatives parameter is not a number") from None
        if count > MAX_ALTERNATIVES:
            raise invalid(f"alternatives parameter must be <= {MAX_ALTERNATIVES}")
        return max(count, 0)

    @property
    def is_html(self) -> bool:
        if (name := self.optional("format")) not in ("", "text", "html"):
            raise HTTPException(400, f"{shortened(name)} format is not supported")
        return name == "html"


async def read_fields(request: Request) -> Fields:
    body = await _read_body(request)
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type.endswith(("/json", "+json")):
        return Fields(_json_object(body))
    try:
        query = _url_pairs(request.scope["query_string"])
        form = await _multipart_pairs(request, body) if media_type == "multipart/form-data" else _url_pairs(body)
    except UnicodeError:
        raise invalid("the form is not UTF-8") from None
    except (ValueError, MultiPartException) as error:
        raise invalid(f"the form cannot be read: {getattr(error, 'message', error)}") from None
    return Fields(_by_name(query) | _by_name(form))


async def _read_body(request: Request) -> bytes:
    """Reads the body, within the limits on its size and its time.

    A body that is too large is still read for a moment, because a client that is cut off never sees the refusal.
    Starlette's own `max_body_size` does not do that, and its refusal is not the API's JSON.
    """
    body, size, is_whole = bytearray(), int(request.headers.get("content-length", 0)), False
    with suppress(TimeoutError):
        async with asyncio.timeout(DISCARD_SECONDS if size > MAX_BODY_BYTES else BODY_SECONDS):
            async for chunk in request.stream():
                if len(body) <= MAX_BODY_BYTES:
                    body += chunk
            is_whole = True
    if max(size, len(body)) > MAX_BODY_BYTES:
        raise HTTPException(413, f"The body is over the limit of {MAX_BODY_BYTES:,} bytes", {"Connection": "close"})
    if not is_whole:
        raise HTTPException(408, f"The body did not arrive within {BODY_SECONDS} seconds", {"Connection": "close"})
    return bytes(body)


def _json_object(body: bytes) -> dict[str, Any]:
    try:
        values = from_json(body.removeprefix(b"\xef\xbb\xbf"))  # Unlike `json`, it refuses half a surrogate pair.
    except ValueError as error:
        raise HTTPException(400, f"Invalid JSON format: {error}") from None
    if not isinstance(values, dict):
        raise HTTPException(400, "Invalid JSON format: the body is not an object")
    return values


def _url_pairs(encoded: bytes) -> list[tuple[str, str]]:
    """Parses a form or a query as UTF-8. Starlette's parser would read what `curl -d q=été` sends as Latin-1."""
    return parse_qsl(encoded.decode(), keep_blank_values=True, errors="strict", max_num_fields=MAX_FORM_FIELDS)


async def _multipart_pairs(request: Request, body: bytes) -> list[tuple[str, Any]]:
    async def chunks() -> AsyncGenerator[bytes, None]:
        yield body

    form = await MultiPartParser(request.headers, chunks(), max_files=0, max_fields=MAX_FORM_FIELDS).parse()
    return form.multi_items()


def _by_name(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Returns each field's value by its name, or a list of values if the name is repeated."""
    lists: dict[str, list[Any]] = {}
    for name, value in pairs:
        lists.setdefault(name, []).append(value)
    return {name: values if len(values) > 1 else values[0] for name, values in lists.items()}

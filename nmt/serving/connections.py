"""Limits on how many connections are open and how long a client may stall one. Uvicorn closes none for either."""

import asyncio
import sys
import time
from typing import cast

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

from nmt.serving.limits import CLIENT_SECONDS, MAX_CONNECTIONS


def connection_limit() -> int:
    """Returns how many connections may be open. Half of the process's file descriptors are left for other uses."""
    if sys.platform == "win32":
        return MAX_CONNECTIONS
    import resource

    files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return MAX_CONNECTIONS if files == resource.RLIM_INFINITY else min(MAX_CONNECTIONS, files // 2)


class Connection(H11Protocol):
    """An HTTP connection that is closed when its client stalls, or when a newer one needs its place."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._waiting_since = time.monotonic()
        if len(self.connections) > connection_limit():
            stalled = [one for one in cast(set[Connection], self.connections) if one._waits_for_client]
            min(stalled, key=lambda one: one._waiting_since)._drop()  # This one, if all others await an answer.

    def on_response_complete(self) -> None:
        self._waiting_since = time.monotonic()
        super().on_response_complete()

    def drop_if_stalled(self) -> None:
        if self._waits_for_client and time.monotonic() - self._waiting_since > CLIENT_SECONDS:
            self._drop()

    @property
    def _waits_for_client(self) -> bool:
        """Whether the client has yet to send a whole request, or to read an answer."""
        has_request = self.conn.their_state in (h11.DONE, h11.MUST_CLOSE, h11.MIGHT_SWITCH_PROTOCOL)
        owes_answer = has_request and self.conn.our_state is h11.SEND_RESPONSE
        return not owes_answer or self.flow.write_paused

    def _drop(self) -> None:
        self.connections.discard(self)  # At once, so that the next new connection does not choose this one again.
        self.transport.abort()  # `close` would wait for the client to read what is buffered.

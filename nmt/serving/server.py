"""Opens the socket, and runs the server on it until Ctrl-C."""

import asyncio
import ipaddress
import logging
import os
import socket
from typing import Any, cast

import uvicorn
from starlette.types import ASGIApp

from nmt.serving.connections import Connection
from nmt.serving.log import BoundedLog
from nmt.support.console import note, warn
from nmt.support.errors import NmtError
from nmt.support.processes import caught_signals

GRACE_SECONDS = 5  # For the requests under way at Ctrl-C.
ACCEPTED_AT_ONCE = 8  # Connections are counted only after they are accepted, so more could use up the descriptors.
TICKS_PER_SECOND = 10  # Of uvicorn's main loop.


def listen(host: str, port: int) -> socket.socket:
    """Returns a socket that listens on this address and port."""
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))  # IPv4, if it has both.
    except (OSError, UnicodeError):
        raise NmtError(f"--host {host} is no address, nor the name of one") from None
    try:
        listener = socket.create_server(address[:2], family=family, backlog=socket.SOMAXCONN)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise NmtError(f"cannot listen on {host}, port {port}: {cause}. Choose another --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or a body waits 40 ms behind its headers.
    return listener


def is_on_network(listener: socket.socket) -> bool:
    return not ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def serve(app: ASGIApp, listener: socket.socket, has_key: bool) -> None:
    """Answers requests until Ctrl-C or SIGTERM."""
    if is_on_network(listener):
        danger = "the key and all text travel unencrypted" if has_key else "with no --api-key, anyone there can use it"
        warn(f"other machines can reach this server, and {danger}.")
    # The app reports its own failures. The form parser and uvicorn would also log every malformed request.
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)
    config = uvicorn.Config(
        app,
        log_level="critical",
        loop="asyncio",
        http=Connection,
        ws="none",
        lifespan="off",
        backlog=ACCEPTED_AT_ONCE,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    with caught_signals():  # Having shut down, uvicorn raises the signal again.
        _Server(config).run([listener])
    note("Stopped.")


class _Server(uvicorn.Server):
    """Prints its address once it answers, and closes stalled connections."""

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        log = BoundedLog("network errors")

        def report(_: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
            log.warn(f"{context['message']}: {context.get('exception')!r}")

        asyncio.get_running_loop().set_exception_handler(report)  # The default prints a traceback for each attempt.
        await super().startup(sockets)
        for listener in sockets or []:
            listener.listen(socket.SOMAXCONN)  # asyncio has also cut the system's queue to ACCEPTED_AT_ONCE.
            host, port = listener.getsockname()[:2]
            note(f"Listening on http://{f'[{host}]' if ':' in host else host}:{port} until Ctrl-C.")

    async def on_tick(self, counter: int) -> bool:
        if counter % TICKS_PER_SECOND == 0:
            for connection in list(self.server_state.connections):
                cast(Connection, connection).drop_if_stalled()
        return await super().on_tick(counter)

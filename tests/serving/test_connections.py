"""A real server with few file descriptors, and clients that hold on to them."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial

import pytest
from server import Server, wait_until_held, with_a_slow_model, with_few_files

resource = pytest.importorskip("resource")
GET = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"
STALLS = [
    b"",
    GET[:20],
    GET + GET[:20],
    b"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\nq=",
    b"GET /health HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\nq=",
]


def slow_with_few_files(**limits):
    with_few_files(**limits)
    with_a_slow_model()


def connect(clients, server, sent):
    client = clients.enter_context(socket.create_connection(("127.0.0.1", server.port), timeout=60))
    client.sendall(sent)
    return client


def read_until_closed(client):
    """Returns what the server sent. Raises TimeoutError if it keeps the connection."""
    received = b""
    with suppress(ConnectionError):
        while chunk := client.recv(1 << 16):
            received += chunk
    return received


def test_more_stalled_clients_than_files_keep_nobody_out(tiny_runs, tmp_path):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    before, hold = partial(slow_with_few_files, files=1024, client_seconds=600), tmp_path / "hold"
    with Server(tmp_path, "-m", tiny_runs["none"], before=before) as server, ExitStack() as clients:
        hold.touch()
        with ThreadPoolExecutor(1) as thread:
            oldest = thread.submit(server.post, q="He sees us.")
            try:
                wait_until_held(hold)
                first, *_ = [connect(clients, server, STALLS[number % len(STALLS)]) for number in range(1100)]
                assert server.send("GET", "/health")[:2] == (200, {"status": "ok"})
            finally:
                hold.unlink()
        assert oldest.result() == server.post(q="He sees us.") and read_until_closed(first) == b""
        clients.close()
        assert server.stop() == []


def test_a_stalled_client_times_out_and_one_that_awaits_its_answer_does_not(tiny_runs, tmp_path):
    before, hold = partial(slow_with_few_files, client_seconds=1), tmp_path / "hold"
    with Server(tmp_path, "-m", tiny_runs["none"], before=before) as server, ExitStack() as clients:
        hold.touch()
        with ThreadPoolExecutor(1) as thread:
            patient = thread.submit(server.post, q="He sees us.")
            try:
                wait_until_held(hold)
                never_reads = connect(clients, server, GET * 1500)
                for client in [connect(clients, server, sent) for sent in STALLS]:
                    read_until_closed(client)
                with pytest.raises(ConnectionError):
                    while True:
                        never_reads.sendall(GET * 1500)
            finally:
                hold.unlink()
        assert patient.result()["translatedText"]

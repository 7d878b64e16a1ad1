"""Downloads, with the real libraries against a mock of the hub on loopback."""

import hashlib
import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest

from nmt.corpora.corpus import open_corpus
from nmt.support.errors import NmtError

COMMIT = "c0" * 20
CARD = "".join(f"- config_name: {pair}\n  data_files: {pair}/train.jsonl\n" for pair in ("de-en", "fr-en"))
FILES = {
    "README.md": f"---\nconfigs:\n{CARD}---\n".encode(),
    "de-en/train.jsonl": b'{"de": "Guten Morgen", "en": "Good morning"}\n',
    "fr-en/train.jsonl": b'{"fr": "Bonjour", "en": "Good morning"}\n',
}
PAIRS = [("Good morning", "Guten Morgen")]


class Hub(BaseHTTPRequestHandler):
    """Serves `FILES` as owner/Name, unless the server's `fault(path)` gives another answer."""

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_about_dataset = "/owner/" in path  # The library also asks about itself.
        if is_about_dataset:
            self.server.requests.append(self.path)
        answer = (is_about_dataset and self.server.fault(self.path)) or self.answer(path, body)
        if answer == "silence":
            self.rfile.read()  # Until the client gives up.
        elif answer != "hang up":
            self.send(*answer)

    do_HEAD = do_POST = do_GET

    def answer(self, path, body):
        entries = [{"type": "directory", "path": pair, "oid": COMMIT} for pair in ("de-en", "fr-en")]
        entries += [{"type": "file", "path": name, "oid": COMMIT, "size": len(data)} for name, data in FILES.items()]
        action, _, rest = path.partition("/owner/Name/")[2].partition("/")
        name = rest.partition("/")[2]
        if action == "resolve" and name in FILES:
            return 200, {"ETag": hashlib.sha1(FILES[name]).hexdigest()}, FILES[name]
        if action == "tree" and name in ("", "de-en", "fr-en"):
            listed = [entry for entry in entries if entry["path"].rpartition("/")[0] == name]
            return 200, {}, json.dumps(listed).encode()
        if action == "paths-info":
            return 200, {}, json.dumps([entry for entry in entries if entry["path"] in unquote(body)]).encode()
        if path.startswith("/api/datasets/") and action in ("", "revision"):
            return 200, {}, json.dumps({"id": "owner/Name", "sha": COMMIT}).encode()
        return 404, {"X-Error-Code": "EntryNotFound"}

    def send(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in {"X-Repo-Commit": COMMIT, "Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The server, with empty caches. Pauses are noted in its `pauses`, and not taken."""
    import datasets
    from huggingface_hub import HfFileSystem, constants, file_download, utils

    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.requests, server.pauses, server.fault = [], [], lambda _: None
    server.url = f"http://127.0.0.1:{server.server_port}"
    endpoint = constants.ENDPOINT
    for library in (datasets.config, constants):
        for name, value in list(vars(library).items()):
            if name.isupper() and isinstance(value, str) and value.startswith(endpoint):
                monkeypatch.setattr(library, name, value.replace(endpoint, server.url))
        monkeypatch.setattr(library, "HF_HUB_OFFLINE", False)
    # Older versions copy this when they are imported.
    monkeypatch.setattr(file_download, "HUGGINGFACE_CO_URL_TEMPLATE", constants.HUGGINGFACE_CO_URL_TEMPLATE, False)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "arrow")
    monkeypatch.setattr(datasets.config, "DOWNLOADED_DATASETS_PATH", tmp_path / "downloads")
    # The library would tell other hosts of a download, and ask them about the dataset.
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    monkeypatch.setattr(datasets.config, "USE_PARQUET_EXPORT", False)
    resolve, elsewhere = socket.getaddrinfo, []

    def only_loopback(host, *arguments, **options):
        if host != "127.0.0.1":
            elsewhere.append(host)
            raise socket.gaierror(f"a test must not reach {host}")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr("time.sleep", server.pauses.append)
    (getattr(utils, "close_session", None) or utils.reset_sessions)()
    HfFileSystem.clear_instance_cache()
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()
    assert not elsewhere


def read(source="hf:owner/Name:de-en", langs="en-de"):
    return list(open_corpus([source], langs, None).pairs("train"))


def at_first(*answers):
    left = list(answers)
    return lambda _: left.pop(0) if left else None


def test_an_overload_and_a_rate_limit_are_waited_out(hub):
    overloaded = (503, {"RateLimit": '"api";r=499;t=280'})
    hub.fault = at_first(overloaded, overloaded, (429, {"RateLimit": '"api";r=0;t=55'}))
    assert read() == PAIRS and 55 <= sum(hub.pauses) < 70


def test_a_connection_that_breaks_off_is_tried_again(hub):
    hub.fault = at_first("hang up", "hang up")
    assert read() == PAIRS and hub.fault("any path") is None and sum(hub.pauses) < 15  # Both faults were met.


def test_a_slow_answer_gets_more_time(hub, monkeypatch):
    from huggingface_hub import HfApi

    ask, timeouts = HfApi.dataset_info, []

    def hurried(*arguments, timeout, **options):
        timeouts.append(timeout)
        return ask(*arguments, timeout=0.02, **options)

    monkeypatch.setattr(HfApi, "dataset_info", hurried)
    hub.fault = lambda _: "silence"
    with pytest.raises(NmtError, match="slow to answer"):
        read()
    assert (timeouts, hub.pauses) == ([5, 40], [])


def test_a_refusal_of_the_first_request_alone_stops_nothing(hub):
    hub.fault = at_first((403, {}))
    assert read() == PAIRS and not hub.pauses


def test_a_fault_in_the_middle_of_a_download_is_retried(hub):
    fault = at_first((429, {"Retry-After": "30"}))
    hub.fault = lambda path: "/revision/" in path and fault(path)
    assert read() == PAIRS and len(hub.pauses) == 1 and hub.pauses[0] >= 30


@pytest.mark.parametrize(
    ("answer", "cause", "is_retried"),
    [
        ((401, {}), r"no dataset of that name \(HTTP 401\).*hf auth login", False),
        ((404, {"X-Error-Code": "RepoNotFound"}), r"no dataset of that name \(HTTP 404\).*Check the name", False),
        ((401, {"X-Error-Message": "Invalid credentials in Authorization header"}), "rejects the token", False),
        ((403, {"X-Error-Code": "GatedRepo"}), "gated.*Ask for access", False),
        ((403, {}), r"forbidden \(HTTP 403\)", False),
        ((451, {}), r"refuses the request \(HTTP 451\)", False),
        ((429, {"Retry-After": "3"}), r"rate of requests \(HTTP 429\).*hf auth login", True),
        ((429, {"Retry-After": "7200"}), r"Try again in 2\.0 h", False),
        ((503, {}), r"overloaded \(HTTP 503\).*Try again later", True),
        ((200, {}, b"<html>Welcome to our network</html>"), "login page", False),
        ("hang up", "broke off", True),
    ],
)
def test_a_lasting_fault_has_its_own_cause(hub, answer, cause, is_retried):
    hub.fault = lambda _: answer
    with pytest.raises(NmtError, match=cause) as caught:
        read()
    assert "out of reach" not in str(caught.value) and bool(hub.pauses) == is_retried and sum(hub.pauses) < 60


@pytest.mark.parametrize(
    ("answer", "cause"),
    [((401, {"X-Error-Code": "GatedRepo"}), "gated"), ((403, {}), "HTTP 403"), ((502, {}), "HTTP 502")],
)
def test_a_fault_of_the_files_alone_has_its_own_cause(hub, answer, cause):
    hub.fault = lambda path: "/resolve/" in path and answer
    with pytest.raises(NmtError, match=cause):
        read()


def test_a_missing_config_is_not_blamed_on_the_network(hub):
    with pytest.raises(NmtError, match=r"cannot load owner/Name: .*xx-en.*de-en") as caught:
        read("hf:owner/Name:xx-en")
    assert "HTTP" not in str(caught.value) and not hub.pauses


def test_a_cached_copy_serves_without_waiting_but_only_for_its_own_pair(hub, monkeypatch):
    assert read("hf:owner/Name") == PAIRS
    hub.fault = lambda _: (429, {"Retry-After": "200"})
    assert read() == read("hf:owner/Name") == PAIRS and not hub.pauses
    with pytest.raises(NmtError, match=r"HTTP 429.*no copy is cached"):
        read("hf:owner/Name", "en-fr")
    hub.requests.clear()
    monkeypatch.setattr("datasets.config.HF_HUB_OFFLINE", True)
    assert read() == read("hf:owner/Name") == PAIRS and not hub.requests


def test_without_a_network_there_is_one_try_and_advice_on_local_files(hub):
    hub.shutdown()
    hub.socket.close()
    with pytest.raises(NmtError, match=r"out of reach \(.*refused.*hf download wmt/wmt14 .*--data FOLDER"):
        read("wmt14")
    assert not hub.pauses


def test_the_offline_variable_of_datasets_forbids_every_request(hub):
    variables = {"HF_DATASETS_OFFLINE": "1", "HF_HUB_OFFLINE": "0", "HF_ENDPOINT": hub.url}
    hub.fault = lambda _: (403, {})
    command = [sys.executable, "-m", "nmt", "info", "--data", "hf:owner/Name:de-en", "--langs", "en-de"]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 1 and "HF_DATASETS_OFFLINE" in done.stderr and "--data FOLDER" in done.stderr
    assert not hub.requests


def test_kazakh_came_with_wmt19():
    with pytest.raises(NmtError, match="wmt18 has cs-en, de-en, et-en, fi-en, ru-en"):
        open_corpus(["wmt18"], "en-kk", None)
    assert tuple(open_corpus(["wmt19"], "en-kk", None).languages) == ("en", "kk")

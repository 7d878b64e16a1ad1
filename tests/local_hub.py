"""A local imitation of the Hugging Face hub, with one model."""

import hashlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from huggingface_hub import constants


class Hub(BaseHTTPRequestHandler):
    """Serves its server's `files` as owner/name, and notes the paths that it is `asked` for."""

    def do_GET(self):
        files, commit, path = self.server.files, "c0" * 20, self.path.partition("?")[0]
        self.server.asked.append(path)
        status, headers, body = 200, {"X-Repo-Commit": commit}, b""
        if "/owner/name/" not in f"{path}/":
            status, headers = 404, {"X-Error-Code": "RepoNotFound"}
        elif "/resolve/" in path:
            body = files[path.partition("/resolve/")[2].partition("/")[2]]
            headers["ETag"] = hashlib.sha1(body).hexdigest()
        elif "/tree/" in path:
            body = json.dumps(
                [{"type": "file", "path": name, "oid": commit, "size": len(files[name])} for name in files]
            ).encode()
        else:
            body = json.dumps(
                {"id": "owner/name", "sha": commit, "siblings": [{"rfilename": name} for name in files]}
            ).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def start_hub(files, tmp_path, monkeypatch):
    """Returns a running server of `files`. The hub's client then reaches no other, and the caches are empty."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.files, server.asked = files, []
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    url = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
    for name, value in {"ENDPOINT": url, "HF_HUB_OFFLINE": False, "HF_HUB_DISABLE_IMPLICIT_TOKEN": True}.items():
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("NMT_CACHE", str(tmp_path))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest: resolve({"127.0.0.1": host}[host], *rest))
    return server

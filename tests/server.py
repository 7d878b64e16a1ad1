"""`nmt serve` in a process of its own, and a client for it."""

import http.client
import json
import os
import re
import signal
import time
from contextlib import closing, suppress
from urllib.parse import urlencode

from program import finish_program, start_program


def with_few_files(files=1024, client_seconds=15):
    """A `before`, which limits the server's open files and its patience with a client."""
    import resource

    from nmt.serving import connections

    resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))
    connections.CLIENT_SECONDS = client_seconds


def with_a_slow_model():
    """A `before`. While the file `hold` exists, the model waits, and says so by writing to it."""
    from nmt.decoding.translator import Translator
    from nmt.serving import server

    search = Translator.search_sentences

    def held_search(*arguments):
        with suppress(FileNotFoundError):
            while True:
                with open("hold", "r+") as hold:
                    hold.write("held")
                time.sleep(0.02)
        return search(*arguments)

    Translator.search_sentences, server.GRACE_SECONDS = held_search, 0.1


def wait_until_held(hold):
    deadline = time.monotonic() + 60
    while not hold.read_text():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Server:
    def __init__(self, folder, *arguments, port=0, env=None, before=None):
        command = ["serve", "--port", port, "--threads", 1, *arguments]
        self.process, self.streams = start_program(command, folder, env, before)
        self.said = ""
        while not (listening := re.search(r"Listening on \S+:(\d+)", self.said)):
            line = self.streams[2].readline().decode()
            assert line, self.said
            self.said += line
        self.port = int(listening[1])
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if not self.streams[2].closed:
            self.stop()

    def stop(self, by=signal.SIGINT):
        os.kill(self.process.pid, by)
        return self.wait()

    def wait(self):
        """However it was used, it must end cleanly, with no word of failure. Returns the refusals that it printed."""
        status, said = finish_program(self.process, self.streams)
        *refusals, last = said.splitlines()
        assert (status, last) == (0, "Stopped.") and all(" refus" in line for line in refusals), said
        return refusals

    def send(self, method, path, body=None, headers=None):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, json.loads(response.read()), response.headers

    def post(self, path="/translate", status=200, as_form=False, **fields):
        fields = {"source": "en", "target": "fr"} | fields
        body = urlencode(fields, doseq=True) if as_form else json.dumps(fields)
        media_type = "application/x-www-form-urlencoded" if as_form else "application/json"
        found, answer, _ = self.send("POST", path, body, {"Content-Type": media_type})
        assert found == status, answer
        return answer

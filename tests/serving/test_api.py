"""A real server, used as LibreTranslate's clients use one."""

import json
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from in_process import run_in_process
from server import Server

from nmt import Translator
from nmt.runs.folder import Run

ENGLISH, OTHER = "The happy students love a witch.", "He sees us."
FRENCH = "Les étudiants heureux aiment une sorcière dans le jardin."
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def ranked(tiny_runs):
    """The worse run on validation, then the better."""
    scores = {path: Run(path).metadata["valid_bleu"] for path in (tiny_runs["none"], tiny_runs["bahdanau"])}
    assert len(set(scores.values())) == 2
    return sorted(scores, key=scores.get)


@pytest.fixture(scope="module")
def server(ranked, tmp_path_factory):
    models = ["-m", f"worse={ranked[0]}", "-m", ranked[1]]
    allowed = ["--allow-origin", "https://example.org/", "--allow-host", "nmt.example.org"]
    with Server(tmp_path_factory.mktemp("serve"), *models, *allowed) as started:
        yield started


@pytest.fixture(scope="module")
def best(ranked):
    return Translator.load(ranked[1], threads=1)


def test_clients_at_once_get_what_translate_gives(server, ranked, nmt):
    sources = (ranked[1] / "test.en").read_text("utf-8").splitlines()
    sentences = [" ".join(line.split()[:8]).rstrip(".") + "." for line in sources]
    lines = [f"{first}  {second}" for first, second in pairwise(sentences[:32])] + ["12 + 3"]
    expected = nmt("translate", "-m", ranked[1], stdin="\n".join(lines)).stdout.splitlines()
    with ThreadPoolExecutor(32) as clients:
        assert list(clients.map(lambda line: server.post(q=line)["translatedText"], lines)) == expected
    assert len(set(expected)) > 16


def test_json_forms_and_queries_agree(server, best):
    text = "He sees the café."
    expected = {"translatedText": best.translate([text])[0]}
    assert server.post(q=text, format="text", alternatives=0, api_key="") == expected
    assert server.post(q=text, as_form=True) == expected
    assert server.send("POST", "/translate?source=en&target=fr", f"q={text}".encode())[1] == expected
    fields = {"q": text, "source": "en", "target": "fr"}
    parts = [f'--x\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n{fields[name]}\r\n' for name in fields]
    multipart = {"Content-Type": "multipart/form-data; boundary=x"}
    assert server.send("POST", "/translate", "".join([*parts, "--x--"]).encode(), multipart)[1] == expected


def test_lists_and_line_breaks_keep_their_shape(server, best):
    one, other = best.translate([ENGLISH, OTHER])
    answer = server.post(q=[f"\n{ENGLISH}\r\n\n{OTHER} {ENGLISH}\n", "", "«1»"])
    assert answer == {"translatedText": [f"\n{one}\r\n\n{other} {one}\n", "", "«1»"]}
    assert server.post(q=[ENGLISH, OTHER], as_form=True) == {"translatedText": [one, other]}
    assert server.post(q=f"<p>{OTHER}</p>", format="html") == {"translatedText": f"<p>{other}</p>"}


def test_the_limit_on_characters_is_for_each_text(server, best):
    padding = " " * 1200 + "\n"
    texts = [sentence + padding for sentence in [ENGLISH, OTHER] * 10]
    expected = [translation + padding for translation in best.translate([ENGLISH, OTHER]) * 10]
    assert server.post(q=texts)["translatedText"] == expected
    assert server.post("/detect", q=texts)[0]["language"] == "en"


@pytest.mark.parametrize("page", ["{}", "{};", "<p>He sees {}", "<p>{} us.</p>", '<img alt="{}">', "<title>{}</title>"])
def test_a_character_reference_of_any_length_is_no_failure(server, page):
    for reference in ("&#" + "7" * 5000, "&#" + "0" * 5000 + "65", "&#x" + "f" * 5000):
        body = json.dumps({"q": page.format(reference), "source": "auto", "target": "fr", "format": "html"})
        status, answer, _ = server.send("POST", "/translate", body, JSON)
        assert (status, *answer) in ((400, "error"), (200, "detectedLanguage", "translatedText"))


def test_the_language_of_html_is_that_of_its_text(server):
    page = f"<style>{'the header is white and the footer is black ' * 60}</style><p class='note'>{FRENCH}</p>"
    assert server.post(q=page, source="auto", format="html")["translatedText"] == page


def test_text_in_a_language_that_no_model_reads_is_named_and_copied(server, best):
    german = "Die Kinder spielen nach der Schule gern mit ihrem Hund im großen Garten."
    answer = server.post(q=[german, ENGLISH], source="auto")
    assert [one["language"] for one in answer["detectedLanguage"]] == ["de", "en"]
    assert answer["translatedText"] == [german, *best.translate([ENGLISH])]


def test_alternatives_are_the_next_best(server, best):
    first, *others = (one.text for one in best.search([ENGLISH], 3)[0])
    assert len(others) == 2
    assert server.post(q=ENGLISH, alternatives="2") == {"translatedText": first, "alternatives": others}
    assert server.post(q=[ENGLISH, "7"], alternatives=2)["alternatives"] == [others, []]


def test_the_model_field_overrides_the_best_on_validation(server, ranked, best):
    lines = [ENGLISH, OTHER, "Two queens draw these baskets in the park."]
    worse = Translator.load(ranked[0], threads=1).translate(lines)
    assert server.post(q=lines, model="worse")["translatedText"] == worse != best.translate(lines)


def test_languages_are_listed_detected_and_spelled_freely(server, best):
    english, french = {"code": "en", "name": "English"}, {"code": "fr", "name": "French"}
    assert server.send("GET", "/languages")[1] == [english | {"targets": ["fr"]}, french | {"targets": []}]
    assert server.send("GET", "/frontend/settings")[1]["language"] == {"source": english, "target": french}
    (detected,) = server.post("/detect", q=FRENCH, as_form=True)
    assert detected["language"] == "fr" and 50 < detected["confidence"] <= 100
    assert server.post(q=FRENCH, source="auto") == {"translatedText": FRENCH, "detectedLanguage": detected}
    answer = server.post(q=[ENGLISH, OTHER], source="auto")
    assert [one["language"] for one in answer["detectedLanguage"]] == ["en", "en"]
    assert answer["translatedText"] == best.translate([ENGLISH, OTHER])
    mixed = server.post(q=[ENGLISH, FRENCH], source="auto")
    assert [one["language"] for one in mixed["detectedLanguage"]] == ["en", "fr"]
    assert mixed["translatedText"] == [answer["translatedText"][0], FRENCH]
    assert server.post(q=OTHER, source="EN-us", target="fra")["translatedText"] == answer["translatedText"][1]


BAD_FIELDS = [
    ({"q": ""}, "missing q parameter"),
    ({"q": []}, "missing q parameter"),
    ({"q": 5}, "q parameter is not text"),
    ({"q": ["a", ["b"]]}, "q parameter is not text, or a list"),
    ({"q": "\ud800"}, "Invalid JSON format"),
    ({"q": ["a"] * 1001}, "1,001 texts, and the limit is 1,000"),
    ({"q": ["a", "a" * 20_001]}, "text 2 of q has 20,001 characters, and the limit is 20,000"),
    ({"q": "the " * 401}, "401 subwords, and the limit is 400"),
    ({"q": ["a", "He sees us.\n\nWe " + "see " * 400]}, 'text 2 of q, line 3: the sentence "We see see'),
    ({"source": None}, "missing source parameter"),
    ({"target": {"a": 1}}, "target parameter is not text"),
    ({"target": "de"}, "de is not supported"),
    ({"source": "\x00<" * 500}, "< is not supported"),
    ({"source": "fr", "target": "en"}, "en is not available as a target language from fr"),
    ({"format": "pdf"}, "pdf format is not supported"),
    ({"alternatives": "many"}, "alternatives parameter is not a number"),
    ({"alternatives": float("inf")}, "alternatives parameter is not a number"),
    ({"alternatives": 11}, "must be <= 10"),
    ({"model": "other"}, "other is not served. These are: worse, demo-en-fr-"),
    ({"path": "/detect", "q": None}, "missing q parameter"),
    ({"path": "/compare", "q": ["a"]}, "q parameter is not text"),
]
BAD_BODIES = [
    (b'{"q": ', JSON, 400, "Invalid JSON format"),
    (b"[1]", JSON, 400, "not an object"),
    (b"[" * 100_000, JSON, 400, "Invalid JSON format"),
    (b'{"q": "\xe9"}', JSON, 400, "Invalid JSON format"),
    (b"q=%e9", {}, 400, "not UTF-8"),
    (b"q=a&" * 2000, {}, 400, "the form cannot be read"),
    (b"q", {"Content-Type": "multipart/form-data"}, 400, "the form cannot be read"),
    (b"q=a", {"Content-Type": "multipart/form-data; boundary=x"}, 400, "the form cannot be read"),
    (b"a" * 3_000_000, {}, 413, "limit of 1,000,000 bytes"),
    ([b"a" * 600_000] * 2, {}, 413, "limit of 1,000,000 bytes"),  # In chunks, with no stated length.
]


def test_bad_requests_get_a_4xx_and_a_reason(server):
    for fields, reason in BAD_FIELDS:
        assert reason in server.post(status=400, **{"q": OTHER} | fields)["error"]
    for body, headers, status, reason in BAD_BODIES:
        found, answer, _ = server.send("POST", "/translate", body, headers)
        assert found == status and reason in answer["error"]
    assert server.send("GET", "/translate")[:2] == (405, {"error": "Method Not Allowed"})
    assert server.send("GET", "/nowhere")[:2] == (404, {"error": "Not Found"})


def test_a_client_that_stalls_or_leaves_disturbs_nobody(server):
    body = json.dumps({"q": OTHER, "source": "en", "target": "fr"}).encode()
    head = "POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    head += f"Content-Length: {len(body)}\r\n\r\n"
    for sent in (body[:5], body):
        with socket.create_connection(("127.0.0.1", server.port)) as client:
            client.sendall(head.encode() + sent)
            assert server.post(q=OTHER)["translatedText"]


def test_only_the_named_sites_may_call_from_a_browser(server):
    for origin, allowed in (("https://example.org", "https://example.org"), ("https://example.com", None)):
        assert server.send("GET", "/health", headers={"Origin": origin})[2]["Access-Control-Allow-Origin"] == allowed
    assert "Listening on http://127.0.0.1:" in server.said and "warning" not in server.said


def test_a_foreign_host_or_origin_is_refused_unless_allowed(server):
    def post(**headers):
        return server.send("POST", "/translate?source=en&target=fr", f"q={OTHER}", headers)[:2]

    assert post(Origin="https://example.org") == post(Origin=server.url) == post(Host="nmt.example.org") == post()
    status, answer = post(Origin="https://example.com")
    assert status == 403 and answer["error"].endswith("--allow-origin https://example.com")
    status, answer = post(Host="rebound.example:5000", Origin="http://rebound.example:5000")
    assert status == 400 and answer["error"].endswith("--allow-host rebound.example")
    for path in ("/", "/setup", "/languages", "/health", "/nowhere"):
        assert server.send("GET", path, headers={"Host": "rebound.example"})[0] == 400


def test_a_key_guards_a_server_on_the_network(tiny_runs, tmp_path):
    for name in ("whole", "damaged"):
        shutil.copytree(tiny_runs["none"], tmp_path / "runs" / name)
    (tmp_path / "runs/damaged/sentencepiece.model").write_text("damaged")
    with Server(tmp_path, "--host", "0.0.0.0", env={"NMT_API_KEY": "clé"}) as server:
        assert "warning: other machines can reach" in server.said
        assert "skipping runs/damaged" in server.said and "Serving en to fr: whole (no attention" in server.said
        for path in ("/translate", "/detect", "/compare"):
            assert "needs an API key" in server.post(path, 400, q=OTHER)["error"]
            assert server.post(path, 403, q=OTHER, api_key="cle") == {"error": "Invalid API key"}
        assert server.post(q=OTHER, api_key="clé", as_form=True)["translatedText"]
        assert server.send("GET", "/frontend/settings", headers={"Host": "lab.example.org"})[1]["keyRequired"]
        server.stop(signal.SIGTERM)


def test_a_server_that_cannot_start_says_why(server, tmp_path, monkeypatch):
    def refusal(*arguments, status=1):
        return run_in_process(tmp_path, "serve", *arguments, status=status).stderr

    assert "Choose another --port" in refusal("--port", server.port)
    assert "is no address" in refusal("--host", "a" * 70)
    assert "no trained model under runs/" in refusal("--port", 0)
    assert "absent is not a run folder" in refusal("--port", 0, "-m", "absent")
    assert "--api-key is empty" in refusal("--api-key", "", status=2)
    assert "such as https://example.org" in refusal("--allow-origin", "example.org", status=2)
    assert "takes one name" in refusal("--allow-host", "a.org,b.org", status=2)
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert 'pip install ".[serve]"' in refusal()


def test_the_server_itself_imports_no_torch():
    code = "import sys, nmt.serving.app, nmt.serving.server; print({'torch', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"

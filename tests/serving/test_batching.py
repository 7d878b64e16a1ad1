"""Who shares a batch, and who waits for whom, with a model that only records its batches."""

import asyncio
import json
import threading
from types import SimpleNamespace

import pytest

from nmt.decoding.sentences import Diverged
from nmt.serving.access import Access
from nmt.serving.app import build_app
from nmt.serving.batching import BATCH_SIZE, LONG_SIZE, SHARE_SIZE, Batcher
from nmt.serving.limits import MAX_WAITING_REQUESTS
from nmt.serving.models import ServedModel, default_model
from nmt.support.errors import NmtError
from nmt.text.translation import TextRules, Translation


class Shouter:
    """Stays in its first batch until it is told to go on."""

    has_attention, run = False, None
    vocabulary = SimpleNamespace(encode=lambda lines: [[0] * 100 for _ in lines])

    def __init__(self):
        self.batches, self.begun, self.go_on = [], threading.Event(), threading.Event()

    def rules(self):
        return TextRules()

    def __call__(self, texts):
        self.batches.append(texts)
        self.begun.set()
        assert self.go_on.wait(30)
        if "bad" in texts:
            raise Diverged
        return [text.upper() for text in texts]

    def search_sentences(self, sentences, n_best):
        return [[Translation(text)] for text in self([sentence.text for sentence in sentences])]


def arriving_during(first, *later):
    """Each request is a list of texts, whose sizes are their lengths. Returns the answers and the batches."""
    model = Shouter()

    async def requests():
        batcher = Batcher()
        tasks = [asyncio.create_task(batcher.run(model, first, list(map(len, first))))]
        await asyncio.to_thread(model.begun.wait, 30)
        tasks += [asyncio.create_task(batcher.run(model, texts, list(map(len, texts)))) for texts in later]
        await asyncio.sleep(0)
        model.go_on.set()
        return await asyncio.gather(*tasks, return_exceptions=True)

    return asyncio.run(requests()), model.batches


def test_requests_that_wait_together_share_a_batch():
    answers, batches = arriving_during(["a"], ["bbb", "c"], [], ["d"])
    assert answers == [["A"], ["BBB", "C"], [], ["D"]]
    assert batches == [["a"], ["c", "d", "bbb"]]


def test_a_long_request_takes_turns_with_short_ones():
    document = [f"{number:064}" for number in range(5 * SHARE_SIZE // 64)]
    answers, batches = arriving_during(document, ["short"])
    assert answers == [document, ["SHORT"]] and len(batches) >= 5 and "short" in batches[1]


def test_whoever_did_not_fit_in_a_batch_is_first_in_the_next():
    fitting = BATCH_SIZE // 64
    _, batches = arriving_during(["a"], *[["x" * 64] * 2] * fitting, ["last"])
    assert len(batches[1]) == fitting and batches[2][0] == "last"


def test_a_long_sentence_slows_no_short_ones_batch():
    long = "x" * (LONG_SIZE + 1)
    assert arriving_during(["a"], ["b"], [long], ["c"], [long])[1] == [["a"], ["b", "c"], [long, long]]


def test_a_failure_stays_with_its_request():
    (_, before, failed, after), _ = arriving_during(["a"], ["b"], ["bad", "worse"], ["c"])
    assert (before, after) == (["B"], ["C"]) and isinstance(failed, Diverged)


@pytest.fixture
def model():
    return Shouter()


@pytest.fixture
def post(model):
    """Calls the app as uvicorn does. The client leaves when `gone` is set."""
    app = build_app([ServedModel("shouter", model, "en", "fr", [None], False)], Access())

    async def call(text, gone=None, is_whole=True):
        scope = {"type": "http", "method": "POST", "path": "/translate", "headers": []}
        unread, sent = [{"type": "http.request", "body": f"q={text}".encode(), "more_body": not is_whole}], []

        async def receive():
            if unread:
                return unread.pop()
            await (gone or asyncio.Event()).wait()
            return {"type": "http.disconnect"}

        async def send(message):
            sent.append(message)

        await app(scope | {"query_string": b"source=en&target=fr"}, receive, send)
        assert (sent[0]["status"] == 429) == ((b"retry-after", b"1") in sent[0]["headers"])
        return sent[0]["status"], json.loads(sent[1]["body"] or "null")

    return call


def test_a_full_queue_refuses_and_loses_nobody(model, post):
    async def requests():
        waiting = [asyncio.create_task(post("line")) for _ in range(MAX_WAITING_REQUESTS)]
        await asyncio.to_thread(model.begun.wait, 30)
        refused, _ = await post("late")
        model.go_on.set()
        return refused, await asyncio.gather(*waiting), await post("next")

    answers = [(200, {"translatedText": "LINE"})] * MAX_WAITING_REQUESTS
    assert asyncio.run(requests()) == (429, answers, (200, {"translatedText": "NEXT"}))


def test_the_log_is_bounded(model, post, capsys, monkeypatch):
    def fail(sentences, n_best):
        raise NmtError(sentences[0].text * 1000)

    model.search_sentences = fail
    for word in ["same"] * 5 + [f"word{number}" for number in range(30)]:
        assert asyncio.run(post(word))[0] == 500
    *failures, last = capsys.readouterr().err.splitlines()
    assert len(set(failures)) == len(failures) == 10 and max(map(len, failures)) < 4100 and "not printed" in last
    monkeypatch.setattr("nmt.serving.log.PERIOD_SECONDS", 0)
    asyncio.run(post("later"))
    assert "laterlater" in capsys.readouterr().err


def test_alternatives_never_change_the_translation(model, post):
    def search(sentences, n_best):
        ranked = ["narrow"] if n_best == 1 else ["wide", "narrow", "wider"]
        return [[Translation(text, score=-rank) for rank, text in enumerate(ranked)]]

    model.search_sentences = search
    assert asyncio.run(post("line&alternatives=2"))[1] == {
        "translatedText": "narrow",
        "alternatives": ["wide", "wider"],
    }


def test_an_ensemble_claims_no_score_and_a_real_corpus_outranks_the_built_in_one(model):
    demo, single = ServedModel("demo", model, "en", "fr", [99], True), ServedModel("a", model, "en", "fr", [20], False)
    ensemble = ServedModel("a+b", model, "en", "fr", [20, 30], False)
    assert single.description == "a (no attention, validation BLEU 20.0)"
    assert ensemble.description == "a+b (no attention, ensemble of 2)"
    assert default_model([demo, single]) is single and default_model([demo, single, ensemble]) is ensemble


def test_an_abandoned_request_is_dropped(model, post):
    async def requests():
        gone = asyncio.Event()
        abandoned = asyncio.create_task(post("line\n" * 500, gone))
        await asyncio.to_thread(model.begun.wait, 30)
        gone.set()
        await abandoned
        model.go_on.set()
        return await post("next")

    assert asyncio.run(requests()) == (200, {"translatedText": "NEXT"})
    assert len(model.batches[0]) < 500 and model.batches[1:] == [["next"]]


def test_a_request_that_the_servers_end_cuts_off_is_told_so(model, post):
    async def requests():
        cut_off = asyncio.create_task(post("line"))
        await asyncio.to_thread(model.begun.wait, 30)
        cut_off.cancel()
        model.go_on.set()
        return await cut_off

    assert asyncio.run(requests()) == (503, {"error": "The server is stopping"})


def test_a_failing_model_and_a_stalled_body_get_an_answer(model, post, monkeypatch, capsys):
    model.go_on.set()
    status, answer = asyncio.run(post("bad"))
    assert status == 500 and "diverged" in answer["error"] and "diverged" in capsys.readouterr().err
    monkeypatch.setattr("nmt.serving.fields.BODY_SECONDS", 0)
    status, answer = asyncio.run(post("half", is_whole=False))
    assert status == 408 and "did not arrive" in answer["error"]

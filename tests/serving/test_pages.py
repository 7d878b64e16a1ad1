"""The server's page and the report, in Chromium."""

import os
import shutil
import signal
from contextlib import contextmanager
from io import BytesIO

import numpy as np
import pytest
from matplotlib.image import imread
from playwright.sync_api import expect, sync_playwright
from server import Server, wait_until_held, with_a_slow_model

from nmt import Translator
from nmt.display.curves import draw_training
from nmt.evaluation.page import render_page
from nmt.evaluation.report import EvaluationSet, System, build_report

SCRIPT = "</script><script>window.ran=1</script><img/src=x/onerror=window.ran=1>"
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
PHONE = {"viewport": {"width": 390, "height": 700}, "is_mobile": True, "has_touch": True}
WEIGHTS = "words => words.map(word => Number(word.style.getPropertyValue('--weight')))"
IS_SEEN = """word => {
    const box = word.getClientRects()[0];
    return document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2) === word;
}"""
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (program := next(filter(None, map(shutil.which, BROWSERS)), None)):
        pytest.skip(f"needs one of these browsers on PATH: {', '.join(BROWSERS)}")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@contextmanager
def visit(browser, url, **device):
    """The page must raise no error, run no script of the text's, ask no other host, and fit the screen's width."""
    with browser.new_context(**device) as context:
        page, errors, requests = context.new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        yield page
        assert not errors and page.evaluate("window.ran") is None
        assert all(request.startswith((url, "data:")) for request in requests)
        assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Each word attends to the source's word in its own place. The last line is longer than a phone's screen."""
    sources = [f"{SCRIPT} two three {line}" for line in range(25)] + [" ".join(f"source{at}" for at in range(150))]
    references = [line.replace("source", "target") for line in sources]
    log = [{"target_tokens": 9 * step, "loss": 5 / step, "valid_bleu": step} for step in (1, 2)]

    def attention(sources, outputs):
        return [np.eye(len(line.split())).tolist() for line in sources]

    weak = [line.replace("t", "x") for line in references]
    systems = [System("<b>fixed-vector", weak), System("demo-en-fr-bahdanau", references, {}, 12, log, attention)]
    path = tmp_path_factory.mktemp("page") / "report.html"
    path.write_text(render_page(build_report(EvaluationSet([references], sources), systems, [10])), "utf-8")
    return path.as_uri()


def test_the_report_by_mouse_and_keyboard(browser, report):
    with visit(browser, report) as page:
        for said in ("No attention to show: <b>fixed-vector.", "Up to 20 sentences", "trained on: here 12 words"):
            expect(page.locator("body")).to_contain_text(said)
        expect(page.locator("article")).to_have_count(21)
        expect(page.locator("[tabindex='0']")).to_have_count(21)
        page.select_option("#length", "1-10")
        article = page.locator("article").first
        source, words = article.locator(".source .word"), article.locator(".attends")
        expect(source.first).to_have_text(SCRIPT)

        page.focus("#length")
        for key, place in (("Tab", 0), ("ArrowRight", 1), ("End", 3), ("ArrowRight", 3), ("ArrowLeft", 2)):
            page.keyboard.press(key)
            assert source.evaluate_all(WEIGHTS) == np.eye(4)[place].tolist()
        words.nth(1).hover()
        assert source.evaluate_all(WEIGHTS) == [0, 1, 0, 0]
        page.mouse.move(0, 0)
        assert source.evaluate_all(WEIGHTS) == [0, 0, 1, 0]

        for colors in ("none", "active"):
            page.emulate_media(forced_colors=colors)
            backgrounds = source.evaluate_all("words => words.map(word => getComputedStyle(word).backgroundColor)")
            assert backgrounds[0] == backgrounds[1] != backgrounds[2]
        page.keyboard.press("Tab")
        expect(page.locator("article").nth(1).locator(".attends").first).to_be_focused()
        assert source.evaluate_all(WEIGHTS) == [0, 0, 0, 0]

        page.goto("about:blank")
        page.go_back()
        expect(page.locator("#length")).to_have_value("1-10")
        expect(page.locator("article")).to_have_count(20)


def test_the_report_marks_surplus_and_missing_words_until_told_not_to(browser, report):
    with visit(browser, report) as page:
        weak = page.locator("article").first.locator(".translation").nth(1)
        expect(weak.locator(".word mark.invented").first).to_have_text("xargex0")
        expect(weak.locator(".lacks mark.missing").first).to_have_text("target0")
        expect(page.locator("article").first.locator(".lacks")).to_have_count(1)
        page.uncheck("#marks")
        expect(weak.locator(".lacks")).to_be_hidden()
        expect(weak.locator("mark").first).to_have_css("text-decoration-line", "none")


def test_the_report_on_a_dark_phone(browser, report):
    with visit(browser, report, color_scheme="dark", **PHONE) as page:
        expect(page.locator("body")).to_have_css("background-color", "rgb(26, 26, 26)")
        scales = page.locator("img").evaluate_all("all => all.map(one => one.width / one.naturalWidth)")
        assert len(scales) == 5 and min(scales) > 0.8  # Labels of 12 px are then near 10.
        hidden = page.locator(".scrolls").evaluate_all("all => all.map(one => one.scrollWidth - one.clientWidth)")
        assert max(hidden) == 0
        expect(page.locator(".scroll-hint:visible")).to_have_count(0)
        page.add_style_tag(content="td { min-width: 20em } img { min-width: 40em }")  # As with many systems or buckets.
        expect(page.locator(".scroll-hint:visible")).to_have_count(page.locator("table, img").count())
        expect(page.locator(".scrolls").last).not_to_have_css("mask-image", "none")
        page.locator(".scrolls").last.evaluate("picture => picture.scrollLeft = 9999")
        expect(page.locator(".scrolls").last).to_have_css("mask-image", "none")
        page.locator(".scrolls").first.evaluate("table => table.scrollLeft = 200")
        assert page.locator("td").first.bounding_box()["x"] == 16

        page.select_option("#length", "11+")
        words = page.locator(".attends")
        for place in (149, 0, 80):
            words.nth(place).tap()
            expect(page.locator(".heaviest")).to_have_text(f"source{place}")
            assert page.locator(".heaviest").evaluate(IS_SEEN) and words.nth(place).evaluate(IS_SEEN)
        for key, place in (("End", 149), ("Home", 0)):
            page.keyboard.press(key)
            assert page.locator(".heaviest").evaluate(IS_SEEN) and words.nth(place).evaluate(IS_SEEN)


def luminance(pixels):
    """WCAG's relative luminance of sRGB values from 0 to 1."""
    return np.where(pixels <= 0.04045, pixels / 12.92, ((pixels + 0.055) / 1.055) ** 2.4) @ [0.2126, 0.7152, 0.0722]


@pytest.mark.parametrize("scheme", ["dark", "light"])
def test_the_heaviest_word_stands_out_however_little_it_weighs(browser, scheme, tmp_path):
    system = System("a", ["un"], {}, 9, [], lambda *_: [[[0.1, 0.12, 0.1]]])
    report = build_report(EvaluationSet([["un"]], ["one two three"]), [system], [10])
    (tmp_path / "report.html").write_text(render_page(report), "utf-8")
    with visit(browser, (tmp_path / "report.html").as_uri(), color_scheme=scheme, **PHONE) as page:

        def source():
            return luminance(imread(BytesIO(page.locator(".source").screenshot()))[..., :3]) + 0.05

        before = source()
        page.locator(".attends").tap()
        expect(page.locator(".heaviest")).to_have_text("two")
        contrast = np.exp(np.abs(np.log(source() / before)))
        assert (contrast > 4.5).sum() > 100  # Pixels.


def test_a_legend_names_only_the_curves_that_are_drawn(browser, tmp_path):
    log = [{"target_tokens": 9 * step, "loss": 5 / step, "valid_bleu": step} for step in (1, 2)]
    unvalidated = [{"target_tokens": 9, "loss": 3}]
    systems = [System("a+b", ["un"], {}, 9), System("file", ["un"])]
    systems += [System("whole", ["un"], {}, 9, log), System("young", ["un"], {}, 9, unvalidated)]
    report = build_report(EvaluationSet([["un"]], ["one"]), systems, [10])
    logs = {system.name: system.log for system in systems}
    for key, names in (("loss", ["whole", "young"]), ("valid_bleu", ["whole"])):
        figure = draw_training(logs, [key])
        (legend,), (axes,) = figure.legends, figure.axes
        assert [text.get_text() for text in legend.texts] == names
        assert [line.get_color() for line in legend.legend_handles] == [line.get_color() for line in axes.lines]
    (tmp_path / "report.html").write_text(render_page(report), "utf-8")
    with visit(browser, (tmp_path / "report.html").as_uri()) as page:
        expect(page.locator("body")).to_contain_text("No training log to show: a+b, file.")


@pytest.fixture(scope="module")
def server(browser, tiny_runs, tmp_path_factory):
    models = ["-m", f"<i>fixed={tiny_runs['none']}", "-m", tiny_runs["bahdanau"]]
    with Server(tmp_path_factory.mktemp("serve"), *models) as started:
        yield started


def test_the_page_shows_each_model_side_by_side(browser, server, tiny_runs):
    with visit(browser, server.url) as page:
        expect(page.locator(".source .text")).to_have_text("The happy students love a witch.")
        page.click("#longer")
        expect(page.locator(".source .text")).to_contain_text("a witch and the queen")
        text = page.input_value("#text")
        fixed, attentive = (Translator.load(tiny_runs[kind], threads=1) for kind in ("none", "bahdanau"))
        expect(page.locator(".translation .text")).to_have_text(fixed.translate([text]) + attentive.translate([text]))
        left, right = page.locator(".translation").all()
        expect(left).to_contain_text("<i>fixed (no attention")
        assert left.bounding_box()["y"] == right.bounding_box()["y"] and not left.locator(".attends").count()
        right.locator(".attends").nth(1).hover()
        expected = attentive.align([text])[0].weights[1]
        assert page.locator(".source .word").evaluate_all(WEIGHTS) == pytest.approx(expected, abs=0.006)


def test_the_page_lays_a_text_out_as_the_command_does(browser, server, tiny_runs, nmt, tmp_path):
    text = "He sees us. She sees me.\n\n  1. He sees\tthe cat.\n\n    The happy students love\n    a witch.\n"
    (tmp_path / "text").write_text(text)
    expected = [nmt("translate", "text", "-m", tiny_runs[kind]).stdout for kind in ("none", "bahdanau")]
    with visit(browser, server.url) as page:
        expect(page.locator("article")).to_have_count(1)
        expect(page.locator(".laid-out")).to_have_count(0)
        page.fill("#text", text)
        expect(page.locator("article")).to_have_count(5)
        assert page.locator(".laid-out").all_inner_texts() == expected


def test_a_language_without_spaces_is_pointed_at_by_characters(browser, tmp_path):
    def attention(sources, outputs):
        return [np.eye(4).tolist()]

    report = build_report(
        EvaluationSet([["狗跑了 OK。"]], ["犬が走 OK。"]), [System("a", ["狗跑了 OK。"], {}, 9, [], attention)], [10]
    )
    (tmp_path / "report.html").write_text(render_page(report), "utf-8")
    with visit(browser, (tmp_path / "report.html").as_uri()) as page:
        expect(page.locator(".source .text")).to_have_text("犬が走 OK。")
        page.locator(".attends", has_text="跑").hover()
        expect(page.locator(".heaviest")).to_have_text("が")


def test_the_page_on_a_phone_keeps_text_as_text_and_reads_right_to_left(browser, server):
    with visit(browser, server.url, **PHONE) as page:
        page.fill("#text", f"He {SCRIPT}\n\nשלום עולם He")
        expect(page.locator(".source .text")).to_have_text([f"He {SCRIPT[SCRIPT.index('<img') :]}", "שלום עולם He"])
        expect(page.locator(".laid-out").first).to_contain_text("<script>window.ran=1</script>")
        first, second, _ = page.locator("article").last.locator(".source .word").all()
        assert first.bounding_box()["x"] > second.bounding_box()["x"]

        # No tiny model writes Hebrew.
        output = {"words": ["שלום ", "עולם "], "attention": [[1, 0], [0, 1]]}
        answer = {
            "models": ["he"],
            "texts": ["שלום עולם"],
            "sentences": [{"source": ["Hello ", "world "], "outputs": [output]}],
        }
        page.route("**/compare", lambda route: route.fulfill(json=answer), times=1)
        page.fill("#text", "Hello world")
        page.locator(".attends", has_text="שלום").tap()
        page.keyboard.press("ArrowLeft")
        expect(page.locator(".heaviest")).to_have_text("world")


def test_the_page_asks_for_the_key_and_outlives_its_server(browser, tiny_runs, tmp_path):
    arguments = (tmp_path, "-m", tiny_runs["none"], "--api-key", "secret")
    with Server(*arguments) as server, visit(browser, server.url) as page:
        assert "secret" not in page.content()
        expect(page.get_by_role("alert")).to_contain_text("needs an API key")
        page.get_by_label("API key").fill("secret")
        expect(page.locator(".translation")).to_have_count(1)
        expect(page.locator("#hint")).to_be_hidden()
        server.stop()
        page.fill("#text", "He sees us.")
        expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
        with Server(*arguments, port=server.port):
            expect(page.locator(".source .text")).to_have_text("He sees us.")
            expect(page.get_by_role("alert")).to_be_empty()


def test_what_the_user_typed_is_never_replaced(browser, server):
    example = "The happy students love a witch"
    with visit(browser, server.url) as page:
        for own in ("He sees us.", f"{example}. He sees us.\n", f"{example} and me."):
            page.fill("#text", own)
            for button, rest in (("shorter", ""), ("longer", " and the queen buys a red umbrella"), ("shorter", "")):
                page.click(f"#{button}")
                assert page.input_value("#text") == f"{own}\n\n{example}{rest}."
        page.fill("#text", f"Before.\n{example}.\nAfter.")
        page.click("#longer")
        page.reload()
        expect(page.locator("#text")).to_have_value(f"Before.\n{example} and the queen buys a red umbrella.\nAfter.")


def test_a_slow_answer_shows_that_it_waits_and_keeps_the_focus(browser, server):
    with visit(browser, server.url) as page:
        expect(page.locator("article")).to_have_count(1)
        held = []
        page.route("**/compare", lambda route: held.append(route))
        for text, focused in (("He sees us.", ".attends >> nth=1"), ("...", "#sentences")):
            with page.expect_request("**/compare"):
                page.fill("#text", text)
            expect(page.get_by_role("status")).to_have_text("Translating…")
            expect(page.locator("#sentences")).to_have_css("opacity", "0.4")
            page.locator(".attends").nth(1).focus()
            held.pop().continue_()
            expect(page.get_by_role("status")).to_be_empty()
            expect(page.locator("#sentences")).to_have_css("opacity", "1")
            expect(page.locator(focused)).to_be_focused()


def test_text_past_a_limit_is_pointed_out_and_the_rest_is_translated(browser, server, tiny_runs):
    (translated,) = Translator.load(tiny_runs["bahdanau"], threads=1).translate(["He sees us."])
    long = "We " + "see the " * 400 + "cat."
    with visit(browser, server.url) as page:
        page.fill("#text", f"He sees us.\n\n{long} He sees us.")
        expect(page.get_by_role("alert")).to_contain_text("The sentence “We see the see")
        expect(page.get_by_role("alert")).to_contain_text("in line 3 is too long")
        assert page.locator(".laid-out").last.inner_text() == f"{translated}\n\n{long} {translated}"
        assert [article.locator(".problem").count() for article in page.locator("article").all()] == [0, 2, 0]
        expect(page.locator("#sentences")).to_have_css("opacity", "1")

        text = "He sees us." + " " * 19_980 + "\nShe sees me. " + "é" * 200_000
        page.fill("#text", text)
        expect(page.get_by_role("alert")).to_contain_text("the text from “She sees me. éé")
        expect(page.locator(".translation .text").last).to_have_text(translated)
        assert page.input_value("#text") == text


def test_the_page_goes_on_after_a_restart_in_the_middle_of_a_request(browser, tiny_runs, tmp_path):
    def restarted(*arguments):
        return Server(tmp_path, *arguments, port=first.port)

    model, hold = ["-m", tiny_runs["none"]], tmp_path / "hold"
    with Server(tmp_path, *model, before=with_a_slow_model) as first, visit(browser, first.url) as page:
        expect(page.locator("article")).to_have_count(1)
        hold.touch()
        page.fill("#text", "He sees us.")
        wait_until_held(hold)
        with page.expect_response(lambda response: response.status == 503):
            os.kill(first.process.pid, signal.SIGTERM)
        hold.unlink()
        first.wait()

        with restarted(*model, "--api-key", "new"):
            page.get_by_label("API key").fill("old")
            expect(page.get_by_role("alert")).to_have_text("Invalid API key")
        with restarted("-m", f"both={tiny_runs['bahdanau']}+{tiny_runs['bahdanau']}"):
            expect(page.locator(".translation .remark")).to_have_text("both (ensemble of 2)")
            expect(page.locator(".source .text")).to_have_text("He sees us.")
            expect(page.get_by_role("alert")).to_be_empty()
            expect(page.locator("#key")).to_be_hidden()
            expect(page.locator("#hint")).to_be_visible()


def test_the_page_retries_whatever_may_pass(browser, server):
    failures = [{"status": 503, "json": {"error": "The server is stopping"}}, {"status": 502, "body": "<h1>A proxy"}]
    with visit(browser, server.url) as page:
        expect(page.locator("article")).to_have_count(1)
        page.route("**/compare", lambda route: route.fulfill(**failures.pop()), times=len(failures))
        page.fill("#text", "He sees us.")
        expect(page.locator(".source .text")).to_have_text("He sees us.")
        assert not failures

"""Tables, curves and the page: the right figures, and users' text kept as text."""

import base64
import csv
import io
import json
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from matplotlib.figure import Figure

from nmt.display.curves import LengthCurves, draw_lengths, draw_training, terminal_chart
from nmt.display.pictures import picture_style, save_picture
from nmt.display.tables import Table, as_csv, as_latex, as_markdown, as_text
from nmt.evaluation.curves import length_curves, length_figure, save_length_plot
from nmt.evaluation.page import render_page
from nmt.evaluation.report import EvaluationSet, System, build_report
from nmt.evaluation.result import csv_rows
from nmt.evaluation.tables import length_table
from nmt.support.errors import NmtError

NAME = "_[bold]$x^$ <b>&|"
SCRIPT = "</script><script>alert(1)</script> <!-- $data"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append((self.lasttag, text))


@pytest.fixture(scope="module")
def report():
    """Buckets of 40, 0, 3 and 0 sentences."""
    sources = ["one two three"] * 40 + [f"{SCRIPT} a b c d e f g h {end}" for end in ("i j", "i", "i")]
    references = [f"a b c d e f {line}" for line in range(43)]
    weak = [line.replace("b", "x") for line in references[:42]] + [SCRIPT]
    log = [{"target_tokens": 10, "loss": 5.0}, {"target_tokens": 20, "loss": None, "valid_bleu": 7.0}]
    log += [{"loss": 1.0}, {"target_tokens": 30, "loss": "low"}]

    def attention(sources, outputs):
        return [np.eye(len(b.split()), len(a.split())).tolist() for a, b in zip(sources, outputs, strict=True)]

    systems = [System(NAME, weak), System("=perfect", references, {"beam": 5}, 10, log, attention)]
    return build_report(EvaluationSet([references], sources), systems, [5, 10, 15])


def test_the_table_marks_thin_and_empty_buckets_and_real_differences(report):
    lines = as_text(length_table(report, "bleu")).splitlines()
    assert lines[1].split() == ["words", "sentences", *NAME.split(), "=perfect"]
    assert lines[3].startswith("1-5") and lines[3].endswith(" *100.0 (100.0-100.0)")
    assert lines[4].split() == ["6-10", "0", "-", "-"]
    assert lines[5].startswith("11-15 †") and "*" not in lines[5]
    assert lines[7:] == [f"* differs from {NAME} (paired bootstrap, p < 0.05)", "† thin: fewer than 30 sentences"]


def test_csv_holds_the_unrounded_figures_and_no_formula(report):
    rows = list(csv.DictReader(io.StringIO(as_csv(csv_rows(report.records())))))
    assert [row["system"] for row in rows] == [NAME] * 5 + ["'=perfect"] * 5
    assert [row["sentences"] for row in rows[:5]] == ["43", "40", "0", "3", "0"]
    assert float(rows[3]["bleu"]) == report.results[0].by_length[2].bleu
    assert rows[2]["bleu"] == ""


@given(st.text("ab1 \\`*_[]()<>|$&~#!;", min_size=1).map(str.strip).filter(bool))
def test_markdown_renders_any_name_as_that_name(name):
    rendered = MarkdownIt("js-default", {"html": True}).render(as_markdown(Table("t", ["a", "b"], [[name, "1"]])))
    assert [text for tag, text in Page(rendered).texts if tag == "td" and text != "\n"] == [name, "1"]


def test_text_tables_align_wide_letters_and_leave_figures_as_written():
    table = Table("t", ["system", "n"], [["猫猫", "1.50"], ["1e3", "007"]])
    assert as_text(table).splitlines() == ["t", "system     n", "──────  ────", "猫猫    1.50", "1e3      007"]


def test_latex_escapes_every_special_character():
    latex = as_latex(Table("95%", ["a", "b"], [[r"[x]_$&#\{~^<", "*1"]]), "tab:a")
    expected = r"{[}x{]}\_\$\&\#\textbackslash{}\{\textasciitilde{}\textasciicircum{}\textless{} & {*}1 \\"
    assert expected in map(str.strip, latex.splitlines())
    assert r"\caption{95\%.}" in latex


def test_the_figure_shows_scores_intervals_counts_thin_buckets_and_the_cap(report):
    with picture_style():
        panel, counts = length_figure(report).axes
    first, _, thin, _ = report.results[0].by_length
    curve, hollow = (line for line in panel.lines if line.get_marker() == "o")
    np.testing.assert_array_equal(curve.get_ydata(), [first.bleu, np.nan, thin.bleu])
    assert (hollow.get_markerfacecolor(), list(hollow.get_ydata())) == ("white", [thin.bleu])
    assert panel.collections[0].get_segments()[2][:, 1] == pytest.approx([thin["bleu"].low, thin["bleu"].high])
    assert [(text.get_text(), text.xy[0]) for text in panel.texts] == [("training cap: 10", 1.5)]
    assert [text.get_text() for text in counts.texts] == ["40", "0", "3"]
    assert counts.get_xlabel() == "source length (words)"


def test_caps_that_lie_close_share_one_label():
    scores = {"BLEU": np.ones((1, 3, 2))}
    curves = LengthCurves(["a"], scores, "words", ["1-50", "51+"], [40, 40], 30, {50: 0.5, 60: 0.7})
    panel, _ = draw_lengths(curves).axes
    assert [(text.get_text(), text.xy[0]) for text in panel.texts] == [("training cap: 50, 60", 0.6)]
    assert [line.get_xdata()[0] for line in panel.lines if line.get_linestyle() == "--"] == [0.5, 0.7]


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.PDF", b"%PDF"), ("new/a.svg", b"<?xml")])
def test_the_extension_picks_the_format(report, tmp_path, name, start):
    save_length_plot(report, tmp_path / name, ["bleu", "chrf", "length_ratio"] if "svg" in name else ["bleu"])
    assert (tmp_path / name).read_bytes().startswith(start)
    if name.endswith("svg"):
        assert NAME in ElementTree.parse(tmp_path / name).getroot().itertext()


@pytest.mark.parametrize("name", ["a.pdf", "a.png", "a.svg"])
def test_a_full_disk_under_a_picture_is_an_error_that_keeps_the_old_one(tmp_path, name):
    resource = pytest.importorskip("resource")
    figure, limits = Figure(figsize=(1, 1)), resource.getrlimit(resource.RLIMIT_FSIZE)
    figure.add_subplot()
    (tmp_path / name).write_text("old")
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
    try:
        with pytest.raises(NmtError, match="cannot write"):
            save_picture(figure, tmp_path / name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_legend_shortens_long_names_and_keeps_their_ends(report):
    curves = replace(length_curves(report), systems=["a" * 500 + "1", "a" * 500 + "2"])
    first, second, _ = (text.get_text() for text in draw_lengths(curves).legends[0].texts)
    assert (len(first), first[-2:], second[-2:]) == (70, "a1", "a2")


def test_the_terminal_chart_has_a_point_for_each_filled_bucket(report):
    chart = terminal_chart(length_curves(report), "BLEU", width=60)
    canvas, legend = chart.split("BLEU by source length (words)")
    assert (canvas.count("●"), canvas.count("■")) == (2, 2)
    assert next(line for line in canvas.splitlines() if "■" in line).startswith("100")
    assert NAME in legend and "training cap: 10" in legend
    assert max(map(len, chart.splitlines())) <= 60
    assert "\x1b" not in chart and "\x1b" in terminal_chart(length_curves(report), "BLEU", 80, color=True)


def test_training_curves_skip_what_was_not_logged(report):
    logs = {result.system.name: result.system.log for result in report.results}
    with picture_style():
        drawn = {axes.get_ylabel(): axes.lines[0].get_xydata().tolist() for axes in draw_training(logs).axes}
    assert drawn == {"training loss": [[10, 5]], "validation BLEU": [[20, 7]]}
    assert draw_training({NAME: logs[NAME]}) is None


def test_the_page_is_self_contained_and_keeps_markup_as_text(report, monkeypatch):
    monkeypatch.setattr("nmt.evaluation.page.MAX_WORDS", 12)
    page = Page(render_page(report))
    tags = [tag for tag, _ in page.tags]
    assert tags.count("script") == 2 and "b" not in tags
    assert ("td", NAME) in page.texts
    addresses = [value for _, attributes in page.tags for key, value in attributes.items() if key in ("src", "href")]
    assert len(addresses) == 5
    for address in addresses:
        assert b"<svg" in base64.b64decode(address.removeprefix("data:image/svg+xml;base64,"))

    sentences = json.loads(next(text for tag, text in page.texts if tag == "script"))["sentences"]
    assert [each["bucket"] for each in sentences].count("1-5") == 20
    most_different = sentences[0]
    weak, perfect = most_different["outputs"]
    assert (most_different["line"], weak["words"], weak["attention"]) == (
        43,
        [f"{word} " for word in SCRIPT.split()],
        None,
    )
    assert np.shape(perfect["attention"]) == (len(perfect["words"]), len(most_different["source"]))
    assert [each["line"] for each in sentences if each["outputs"][1]["attention"] is None] == [41]

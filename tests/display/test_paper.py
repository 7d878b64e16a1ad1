"""The files of `nmt eval` for a paper: LaTeX, many systems on a page, and pictures of a set size and font."""

import json
import random
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from in_process import run_in_process
from test_docs import ROOT
from test_manual import keys_in

from nmt import NmtError, evaluate
from nmt.display.pictures import Look, picture_style
from nmt.evaluation import significance
from nmt.evaluation.curves import errors_figure, frequency_figure, length_figure, position_figure

ODD_NAME = r'a_b--c$&#%{~^\<|"'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Sources of all seven lengths, and ten outputs of which each drops more words than the last."""
    folder, draw = tmp_path_factory.mktemp("paper"), random.Random(0)
    sentences = [[f"w{draw.randrange(99)}" for _ in range(length)] for length in [5] * 35 + [*range(15, 70, 10)]]
    for number in range(11):
        lines = (" ".join(word for word in words if draw.random() >= number / 15) for words in sentences)
        (folder / str(number)).write_text("\n".join(lines) + "\n")
    return folder


@pytest.fixture(scope="module")
def ten(folder):
    names = [ODD_NAME, *(f"demo-en-fr-luong-local-{number}" for number in range(2, 11))]
    files = [f"{name}={folder / str(number)}" for number, name in enumerate(names, start=1)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(significance, "RESAMPLES", 40)
        analyses = dict.fromkeys(("by_length", "errors", "by_position", "by_frequency"), True)
        return evaluate(hypotheses=files, source=folder / "0", references=folder / "0", **analyses)


def test_ten_systems_get_a_row_each_and_fit_a_page(ten):
    text = str(ten)
    assert max(len(line) for line in text.splitlines() if re.search(r"\d\.\d$", line)) <= 100
    rows = [line.split() for line in text.split("BLEU by source length\n")[1].splitlines()]
    assert rows[3] == [ODD_NAME, *(f"{scores.bleu:.1f}" for scores in ten.results[0].by_length)]
    first = [result.by_length[0]["bleu"] for result in ten.results]
    widest = max(max(one.high - one.value, one.value - one.low) for one in first)
    assert rows[13][:4] == ["±", "at", "most", f"{widest:.1f}"]


def test_latex_has_booktabs_labels_the_best_in_bold_and_the_signature(ten, tmp_path):
    ten.save(tables=tmp_path / "My tables.tex")
    overall, by_length, missing, *_ = tables = (tmp_path / "My tables.tex").read_text().split(r"\begin{table")[1:]
    labels = [re.search(r"\\label\{(.*)\}", table)[1] for table in tables]
    assert labels[:2] == ["tab:my-tables-scores", "tab:my-tables-bleu-by-length"] and len(set(labels)) == len(labels)
    assert all(re.findall(r"^\\(\w+)rule$", table, re.MULTILINE) == ["top", "mid", "bottom"] for table in tables)
    best = ten.results[0].overall
    assert re.findall(r"\\textbf\{(.*?)\}", overall) == [f"{best.bleu:.2f}", f"{best.chrf:.2f}"]
    assert rf"\textbf{{{100 * best['missing'].value:.1f}}} \\" in missing  # The lowest.
    assert "tok:13a" in overall and "tok:13a" in by_length and "nc:6" not in by_length


def test_a_wide_table_spans_both_columns_and_a_caption_explains_its_figures(folder, tmp_path):
    files = [f"a={folder / '1'}", f"b={folder / '9'}"]
    evaluate(hypotheses=files, source=folder / "0", references=folder / "0", buckets=[5]).save(
        tables=tmp_path / "t.tex"
    )
    text = (tmp_path / "t.tex").read_text()
    assert re.findall(r"\\(?:begin|end)\{(table.?)\}", text) == ["table*", "table*", "table", "table"]
    assert r"\caption{BLEU by source length. 95\% intervals are in parentheses. The best score is bold.}" in text


def test_no_labels_collide_in_a_picture_as_wide_as_a_column(ten):
    look = Look.of("7.7x6cm", "serif", 8)
    with picture_style(look):
        figure = length_figure(ten.subset(ten.results[:1]), look.size)
        figure.draw_without_rendering()
        scores, counts = figure.axes
        assert not scores.yaxis.label.get_window_extent().overlaps(counts.yaxis.label.get_window_extent())
        assert {label.get_rotation() for label in counts.get_xticklabels()} == {45}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("packages", [r"\usepackage{booktabs,graphicx}", ""])
def test_the_latex_compiles(ten, tmp_path, packages):
    ten.save(tables=tmp_path / "t.tex")
    document = rf"\documentclass{{article}}{packages}\begin{{document}}\input{{t}}\end{{document}}"
    (tmp_path / "paper.tex").write_text(document)
    done = subprocess.run(["pdflatex", "-halt-on-error", "-draftmode", "paper"], cwd=tmp_path, capture_output=True)
    assert not done.returncode and not (packages and b"Overfull" in done.stdout), done.stdout.decode()


def test_the_pictures_show_the_reports_figures(ten):
    def curves(axes):
        return [list(line.get_ydata()) for line in axes.lines if line.get_linewidth() == 1.5][::2]

    two = ten.subset(ten.results[::9])
    with picture_style():
        errors, (short, _), (frequency,) = (
            draw(two).axes for draw in (errors_figure, position_figure, frequency_figure)
        )
    system = ten.as_dict()["systems"][9]
    for axes, wanted in (
        (errors[0], [bucket["missing"] for bucket in system["buckets"]]),
        (errors[4], [bucket["precision_2"] for bucket in system["buckets"]]),
        (short, [band["recall"] for band in system["short"]["positions"]]),
        (frequency, [band["recall"] for band in system["frequencies"] if band["words"]]),
    ):
        assert curves(axes)[1] == pytest.approx(
            [100 * (float("nan") if one is None else one) for one in wanted], nan_ok=True
        )


def test_a_picture_has_the_size_and_font_asked_for_and_the_manual_names_the_json(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(significance, "RESAMPLES", 40)
    files = ["--ref", folder / "0", "--hyp", folder / "1", "--by-position", "--by-frequency", "--json"]
    look = ["--figure-size", "12.7x7.62cm", "--font", "dejavu serif", "--font-size", 7]
    done = run_in_process(tmp_path, "eval", *files, *look, "--plot", "p.svg", "--html", "p.html")
    page = (tmp_path / "p.html").read_text("utf-8")  # There is no source, and so nothing by length.
    assert re.findall("<h2>(.*)</h2>", page)[:2] == ["Along the sentence", "By frequency"] and '"missing"]' in page
    assert sorted(path.name for path in tmp_path.iterdir()) == ["p-frequency.svg", "p.html", "p.svg"]
    picture = ElementTree.parse(tmp_path / "p.svg").getroot()
    assert (picture.get("width"), picture.get("height")) == ("360pt", "216pt")
    (label,) = (one for one in picture.iter() if one.text == "recall of words")
    assert "7px" in label.get("style") and "'DejaVu Serif'" in label.get("style")
    manual = "".join((ROOT / "docs" / page).read_text("utf-8") for page in ("evaluation.md", "errors.md"))
    assert keys_in(json.loads(done.stdout)) <= set(re.findall(r'[`"](\w+)[`"]', manual))


@pytest.mark.parametrize(
    ("look", "message"),
    [
        (("3", None, None), "WIDTHxHEIGHT"),
        (("300x200", None, None), "1 to 50 inches"),
        (((3, float("nan")), None, None), "WIDTHxHEIGHT"),
        ((None, "DejaVu Serf", None), "nearest name is DejaVu Serif"),
        ((None, None, 0), "4 to 40 points"),
    ],
)
def test_a_bad_look_is_explained(look, message):
    with pytest.raises(NmtError, match=message):
        Look.of(*look)


@pytest.mark.parametrize("option", ["--training-text=x.csv", "--scores=comet=x.csv"])
def test_no_input_is_overwritten(folder, tmp_path, option):
    Path(tmp_path, "x.csv").write_text("kept")
    files = ["--ref", folder / "0", "--hyp", folder / "1", option, "--sentences", "x.csv"]
    assert "is an input" in run_in_process(tmp_path, "eval", *files, status=2).stderr

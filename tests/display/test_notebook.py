"""The class's notebook, and what Jupyter is given to show."""

import ast
import json
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock
from xml.etree import ElementTree

import numpy as np

import nmt
from nmt.alignment.links import Alignment
from nmt.corpora.grammar import SIZES
from nmt.evaluation.notebook import report_html
from nmt.evaluation.report import EvaluationSet, System, build_report
from nmt.support.console import progress

NOTEBOOK = Path(__file__).parents[2] / "docs/attention.ipynb"


def run_cell(source, names):
    """As a kernel does: the value of a last expression is the cell's output."""
    statements = ast.parse(source).body
    last = statements.pop().value if isinstance(statements[-1], ast.Expr) else ast.parse("None", mode="eval").body
    exec(compile(ast.Module(statements, []), "cell", "exec"), names)
    return eval(compile(ast.Expression(last), "cell", "eval"), names)


def svg_texts(shown):
    return set(ElementTree.fromstring(shown._repr_svg_()).itertext())


def test_the_notebook_runs_and_shows_its_results(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NMT_CACHE", str(tmp_path / "cache"))
    for split, size in (("train", 200), ("valid", 2), ("test", 12)):
        monkeypatch.setitem(SIZES, split, size)
    small = {"model.embedding_size": 16, "model.hidden_size": 16, "training.batch_tokens": 100}
    small |= {"training.validations": 1, "search.max_output_ratio": 0.5}
    monkeypatch.setattr(nmt, "train", partial(nmt.train, max_steps=2, settings=small, threads=1))
    cells = [cell for cell in json.loads(NOTEBOOK.read_bytes())["cells"] if cell["cell_type"] == "code"]
    names = {}
    _, curves, _, report, ratios, alignment = (run_cell("".join(cell["source"]), names) for cell in cells)

    assert {"demo-en-fr-none", "demo-en-fr-bahdanau", "training loss", "validation BLEU"} <= svg_texts(curves)
    assert nmt.training_curves() == curves
    assert capsys.readouterr().out.splitlines()[::3] == report.names == ["demo-en-fr-none", "demo-en-fr-bahdanau"]
    shown = report._repr_html_()
    assert shown.count("<table>") == 2 and 'alt="BLEU by source length"' in shown
    first_bucket = report.as_dict()["systems"][1]["buckets"][0]
    assert ratios.loc[1, "demo-en-fr-bahdanau"] == round(first_bucket["length_ratio"], 2)
    assert set(names["long"].split()) <= svg_texts(alignment)


def test_text_stays_text_and_what_cannot_be_drawn_is_not():
    markup = "<script>$x$</script>"
    report = build_report(EvaluationSet([["a b c d"]]), [System(markup, ["a b c d"])])
    assert "<td>&lt;script&gt;$x$" in report_html(report) and "<script>" not in report_html(report)
    assert repr(report) == f"<EvaluationReport of {markup} on 1 sentence>"
    assert markup in svg_texts(Alignment([markup], ["a"], np.ones((1, 1))))
    assert Alignment([], [], np.ones((0, 0)))._repr_svg_() is None
    assert Alignment(["a"] * 201, ["a"], np.ones((1, 201)))._repr_svg_() is None


def test_progress_is_one_bar_that_moves_in_place_and_goes(monkeypatch, capsys):
    display = Mock()
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=None)))
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    monkeypatch.setattr("nmt.support.console.SECONDS_BETWEEN_NOTEBOOK_UPDATES", 0)
    with progress("<b>", 4) as update:
        update(1)
        update(2, "loss 3")
    display.assert_called_once()
    *_, moved, last = (call.args[0] for call in display.return_value.update.call_args_list)
    shown = moved._repr_mimebundle_([], [])["text/html"]
    assert "&lt;b&gt;" in shown and "50%  loss 3" in shown and last["text/html"] == ""
    assert not capsys.readouterr().err

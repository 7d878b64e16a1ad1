"""Runs `nmt` inside the test, which can then patch it, with workers that find the libraries imported."""

import gc
import io
import multiprocessing
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout

import pytest
from matplotlib.figure import Figure
from program import CAN_FORK

from nmt.cli.main import main
from nmt.support.processes import Worker


def _start_warm(worker):
    worker.setup.insert(0, gc.freeze)  # A collection would copy every page of the libraries.
    return multiprocessing.get_context("forkserver").Process._Popen(worker)


def run_in_process(folder, *arguments, status=0, drawn=("png", "svg", "pdf")):
    """Pictures in other formats than `drawn` are built, and saved empty: rendering is most of a small study's time."""
    savefig = Figure.savefig

    def save_if_drawn(figure, file, **options):
        if options["format"] in drawn:
            savefig(figure, file, **options)
        elif options["format"] == "svg":
            file.write(b'<svg width="1pt"/>')

    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with pytest.MonkeyPatch.context() as patch, chdir(folder), redirect_stdout(out), redirect_stderr(err):
        patch.setattr(sys, "argv", ["nmt", *map(str, arguments)])
        patch.setattr(Figure, "savefig", save_if_drawn)
        if CAN_FORK:
            patch.setattr(Worker, "_Popen", staticmethod(_start_warm))
        with pytest.raises(SystemExit) as ending:
            main()
    assert ending.value.code == status, err.getvalue()
    return subprocess.CompletedProcess(arguments, status, out.buffer.getvalue().decode(), err.getvalue())

"""What Windows does otherwise, imitated."""

import os
import subprocess
import sys

import pytest

from nmt.support import files
from nmt.support.errors import NmtError


def test_a_save_waits_for_a_file_that_another_process_has_open(tmp_path, monkeypatch):
    refusals, replace = [PermissionError(13, "in use") for _ in range(4)], os.replace
    for refusal in refusals[1:]:
        refusal.winerror = 32

    def replace_once_free(*paths):
        if len(refusals) > fewest:
            raise refusals.pop()
        replace(*paths)

    monkeypatch.setattr(os, "replace", replace_once_free)
    monkeypatch.setattr(files, "REPLACE_PAUSE", 0)
    fewest = 1
    files.write_atomic(tmp_path / "model", "new")
    fewest = 0
    with pytest.raises(NmtError, match="in use"):  # Any other refusal is final.
        files.write_atomic(tmp_path / "model", "newer")
    assert (tmp_path / "model").read_text() == "new"


def test_a_worker_logs_even_from_a_console(tmp_path):
    script = """
import io, os, sys
from pathlib import Path
from nmt.support.processes import redirect_stderr

sys.stderr = io.StringIO()  # Like a console's, it does not write to the descriptor.
redirect_stderr(Path("log"))
print("from Python", file=sys.stderr)
os.write(2, b"from a library")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, timeout=60, check=True)
    assert (tmp_path / "log").read_text() == "from Python\nfrom a library"

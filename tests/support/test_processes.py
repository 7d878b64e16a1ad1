"""How the pool's workers end: on request, on Ctrl-C, with a killed parent, and when they are killed themselves."""

import os
import signal
import subprocess
import sys

import pytest

from nmt.support.errors import NmtError
from nmt.support.processes import ProcessPool

TASK = """
import os, time
from nmt.support.processes import caught_signals

with caught_signals() as caught:
    print("working", flush=True)
    end = time.monotonic() + 100
    while not caught and time.monotonic() < end:
        time.sleep(0.01)
print("saved after", *caught, flush=True)
"""
PARENT = f"""
import signal, sys
from nmt.support.processes import ProcessPool

signal.signal(signal.SIGINT, signal.default_int_handler)
signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
try:
    with ProcessPool(1, graceful=sys.argv[1] == "True") as pool:
        pool.submit(exec, {TASK!r}, {{}}).result()
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends signals")
@pytest.mark.parametrize(
    ("graceful", "name", "printed"),
    [
        (False, "SIGINT", "interrupted\n"),
        (True, "SIGINT", "saved after SIGTERM\ninterrupted\n"),
        (False, "SIGTERM", ""),
        (False, "SIGKILL", ""),
    ],
)
def test_no_worker_outlives_its_parent(graceful, name, printed, tmp_path):
    (tmp_path / "unguarded.py").write_text(PARENT)
    command = [sys.executable, tmp_path / "unguarded.py", str(graceful)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as parent:
        assert parent.stdout.readline() == "working\n"
        send = os.killpg if name == "SIGINT" else os.kill  # A terminal sends Ctrl-C to the workers too.
        send(parent.pid, getattr(signal, name))
        out, err = parent.communicate(timeout=60)  # The pipes stay open while a worker lives.
    assert out == printed and "Traceback" not in err


def test_a_dead_worker_is_an_error_message_and_spares_other_pools():
    with ProcessPool(1) as other:
        with pytest.raises(NmtError, match="a worker process died"), ProcessPool(1) as pool:
            pool.submit(os._exit, 1).result()
        assert other.submit(abs, -3).result() == 3

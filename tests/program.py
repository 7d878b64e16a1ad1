"""Runs `nmt` in a process of its own. Where the system can fork, the libraries are imported only once for all."""

import gc
import itertools
import multiprocessing
import os
import runpy
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

TIMEOUT = 300
LIBRARIES = ["torch", "torch._dynamo", "matplotlib.figure", "sacrebleu", "pydantic", "typer", "safetensors.torch"]
LIBRARIES += ["pytest", "nmt.cli.main", "nmt.training.train", "nmt.evaluation.comparison", "nmt.decoding.streams"]
LIBRARIES += ["nmt.studies.jobs", "nmt.probes.recall", "nmt.probes.capacity"]
CAN_FORK = "forkserver" in multiprocessing.get_all_start_methods()
if CAN_FORK:
    multiprocessing.set_forkserver_preload(LIBRARIES)


def run_program(arguments, stdin, folder, env=None):
    """With `env`, even an empty one, a new interpreter starts: it alone reads the locale and shows every import."""
    if env is not None or not CAN_FORK:
        command, env = [sys.executable, "-m", "nmt", *arguments], os.environ | (env or {})
        return subprocess.run(command, input=stdin, capture_output=True, cwd=folder, env=env, timeout=TIMEOUT)
    process, (sink, *sources) = start_program(arguments, folder)
    with ThreadPoolExecutor(3) as threads:
        threads.submit(_write, sink, stdin)
        outputs = [threads.submit(_read, source) for source in sources]
        process.join(TIMEOUT)
        process.kill()
    return subprocess.CompletedProcess(arguments, process.exitcode, *(output.result() for output in outputs))


def start_program(arguments, folder, env=None, before=None):
    """The forked process, and its stdin, stdout and stderr as binary files. It calls `before` first."""
    context = multiprocessing.get_context("forkserver")
    (reads_in, writes_in), (reads_out, writes_out), (reads_err, writes_err) = (context.Pipe(False) for _ in range(3))
    theirs = (reads_in, writes_out, writes_err)
    arguments, env = list(map(str, arguments)), os.environ | (env or {})
    process = context.Process(target=_be_the_program, args=(arguments, folder, env, theirs, before))
    process.start()
    ours = [(writes_in, "wb"), (reads_out, "rb"), (reads_err, "rb")]
    streams = [os.fdopen(os.dup(end.fileno()), mode) for end, mode in ours]
    for end in (*theirs, writes_in, reads_out, reads_err):
        end.close()
    return process, streams


def finish_program(process, streams):
    """The exit status and stderr of a started program that writes little to stdout."""
    with closing(streams[0]), streams[1], streams[2]:
        process.join(TIMEOUT)
        process.kill()
        return process.exitcode, streams[2].read().decode()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def two_workers(command, folder, before=None):
    """Starts the program twice as torchrun would, but warm. Returns each one's exit status and stderr."""
    env = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo"}
    workers = [start_program(command, folder, env | {"RANK": rank, "LOCAL_RANK": rank}, before) for rank in "01"]
    return [finish_program(*worker) for worker in workers]


def die_after(saves, seconds=None):
    """A `before`: SIGKILL comes `seconds` after that many files were saved, or else while the next one is."""
    replace, counter = os.replace, itertools.count(1)
    timer = threading.Timer(seconds, os.kill, (os.getpid(), signal.SIGKILL))

    def counted_replace(*paths):
        if (number := next(counter)) > saves:
            os.kill(os.getpid(), signal.SIGKILL)
        replace(*paths)
        if number == saves:
            timer.start()

    os.replace = counted_replace
    if not saves:
        timer.start()


def _write(stream, content):
    with stream:
        stream.write(content)


def _read(stream):
    with stream:
        return stream.read()


def _be_the_program(arguments, folder, env, pipes, before):
    gc.freeze()  # A collection would copy every page of the libraries.
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Tests under `nohup` or `&` would inherit these ignored.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])  # Blocked if a `Worker` started the fork server.
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    for descriptor, pipe in enumerate(pipes):
        os.dup2(pipe.fileno(), descriptor)
        pipe.close()
    sys.stdin = os.fdopen(0, closefd=False)
    sys.stdout, sys.stderr = (os.fdopen(descriptor, "w", closefd=False) for descriptor in (1, 2))
    sys.argv = ["nmt", *arguments]
    if before:
        before()
    runpy.run_module("nmt", run_name="__main__")

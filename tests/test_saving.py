"""A file is replaced whole, and only by a command that succeeds."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest
from mutation import SAMPLES
from support import python

from polyrelu_runtime import InputError
from polyrelu_runtime.files import replacing, together

MODEL = SAMPLES / "expansion-mlp.onnx"
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


@pytest.fixture(autouse=True)
def old(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("old").write_bytes(b"precious")


def folder():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def test_threads_that_save_to_one_path_leave_one_whole_file():
    contents, all_ready = [bytes([k]) * 1000 * k for k in range(1, 5)], Barrier(4, timeout=10)

    def save(content):
        with together():
            with replacing("old") as stream:
                stream.write(content)
            all_ready.wait()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(save, contents))
    assert folder() in [{"old": content} for content in contents]


def test_files_saved_together_wait_for_each_other():
    with pytest.raises(InputError, match="cannot write missing"), together():
        for path in ("old", "new", "missing/new"):
            with replacing(path) as stream:
                stream.write(b"new")
    assert folder() == {"old": b"precious"}


def test_the_longest_name_can_be_written_and_a_new_file_has_the_usual_permissions():
    path = Path("网" * 85)
    with replacing(path) as stream:
        stream.write(b"new")
    assert (path.read_bytes(), path.stat().st_mode) == (b"new", Path("old").stat().st_mode)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a full device")
@pytest.mark.parametrize(
    "arguments",
    [
        ["compile", "x^2", "-O0", "-o"],
        ["check", MODEL, "--write-probes"],
        ["export", MODEL, "--to", "omlt", "-o"],
        pytest.param(["report", MODEL, "-o"], marks=pytest.mark.ecosystem),
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_command_that_cannot_print_changes_no_file(arguments):
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    with open("/dev/full", "w") as full:
        done = python("-m", "polyrelu", *arguments, "old", stdout=full, status=1, env=buffered)
    assert done.stderr == "error: [Errno 28] No space left on device\n"
    assert folder() == {"old": b"precious"}


# Runs the command line around a command that saves a file, with a signal sent at a chosen moment.
SIGNALLED = """
import atexit, os, signal, sys
from polyrelu import cli
from polyrelu_runtime.files import replacing

stop, moment = signal.Signals[sys.argv[1]], sys.argv[2]
def reached(point):
    if point == moment:
        os.kill(os.getpid(), stop)

def command():
    with replacing("old") as stream:
        stream.write(b"new")
        reached("working")
    reached("printing")

cli.app = command
atexit.register(reached, "exiting")
cli.main()
"""


@posix
@pytest.mark.parametrize(
    ("name", "moment"),
    [("SIGKILL", "working"), *((f"SIG{name}", "printing") for name in ("HUP", "TERM", "QUIT", "XCPU"))],
)
def test_a_signal_leaves_no_draft(name, moment):
    stop = signal.Signals[name]
    fresh = None if name == "SIGKILL" else lambda: signal.signal(stop, signal.SIG_DFL)
    done = subprocess.run([sys.executable, "-c", SIGNALLED, name, moment], preexec_fn=fresh)
    assert done.returncode in (-stop, 128 + stop)
    assert folder() == {"old": b"precious"}


@posix
@pytest.mark.parametrize(("moment", "inherited"), [("exiting", signal.SIG_DFL), ("working", signal.SIG_IGN)])
def test_a_signal_that_comes_too_late_or_under_nohup_is_no_failure(moment, inherited):
    python("-c", SIGNALLED, "SIGHUP", moment, preexec_fn=lambda: signal.signal(signal.SIGHUP, inherited))
    assert folder() == {"old": b"new"}

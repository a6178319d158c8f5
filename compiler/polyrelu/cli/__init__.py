"""The `polyrelu` command. Each subcommand has a module, which imports what is heavy only when it runs."""

from __future__ import annotations

import gc
import io
import os
import signal
import sys
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from polyrelu_runtime.errors import PolyreluError
from polyrelu_runtime.files import together

from .arguments import FormulaCommand

COMMANDS = ("compile", "run", "verify", "inspect", "report", "check", "export")
# What users, terminals and job schedulers send to end a process. Each unwinds it, so that drafts are removed.
STOPS = [
    stop
    for stop in signal.Signals
    if stop.name[3:] in ("INT", "TERM", "HUP", "QUIT", "BREAK", "XCPU", "ALRM", "USR1", "USR2")
]

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name in COMMANDS:
    kind = FormulaCommand if name in ("compile", "inspect", "report") else None
    command = import_module(f"{__name__}.{name}").command
    app.command(name, cls=kind, short_help=command.__doc__.partition("\n")[0])(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("polyrelu", version("polyrelu"))
        raise typer.Exit


@app.callback()
def _top(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Compile a formula to a small ReLU network with a proven error bound."""


def main() -> None:
    gc.set_threshold(100_000)  # large graphs hold no cycles, and looking for them takes a fifth of the time
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    for stop in STOPS:
        if signal.getsignal(stop) == signal.SIG_DFL:  # nohup has SIGHUP ignored, and that must hold
            signal.signal(stop, lambda number, _: sys.exit(128 + number))
    try:
        with together():  # no file is replaced until the command has done all else, its printing too
            _run_command()
            for stop in STOPS:  # a signal from here on would report a failure, with the files replaced
                signal.signal(stop, signal.SIG_IGN)
    except PolyreluError as fault:
        _fail(str(fault), fault.status)
    except OSError as fault:
        _fail(str(fault))
    except MemoryError:
        _fail("out of memory")
    sys.exit(0)


def _run_command() -> None:
    try:
        app()
    except SystemExit as end:  # typer ends in this way after a success too
        if end.code:
            raise


def _fail(cause: str, status: int = 1) -> NoReturn:
    print(f"error: {cause}", file=sys.stderr)
    try:
        print(end="", flush=True)
    except OSError:  # Python would try again as it ends, and change the status to 120
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)

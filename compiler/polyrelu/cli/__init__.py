"""The `polyrelu` command. Each subcommand has a module, which imports what is heavy only when it runs."""

from __future__ import annotations

import gc
import io
import signal
import sys
from importlib import import_module
from typing import Annotated

import typer

from polyrelu_runtime.errors import PolyreluError

from .arguments import PolynomialCommand

COMMANDS = ("compile", "run", "verify", "inspect", "report", "check", "export")

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for name in COMMANDS:
    kind = PolynomialCommand if name in ("compile", "inspect", "report") else None
    app.command(name, cls=kind)(import_module(f"{__name__}.{name}").command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("polyrelu", version("polyrelu"))
        raise typer.Exit


@app.callback()
def _top(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Compile a polynomial to a small ReLU network with a proven error bound."""


def main() -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that drafts are cleaned up
    gc.set_threshold(100_000)  # large graphs hold no cycles, and looking for them takes a fifth of the time
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        app()
    except PolyreluError as fault:
        print(f"error: {fault}", file=sys.stderr)
        sys.exit(fault.status)
    except OSError as fault:
        sys.exit(f"error: {fault}")
    except MemoryError:
        sys.exit("error: out of memory")

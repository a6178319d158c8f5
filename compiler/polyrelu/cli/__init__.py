"""The `polyrelu` command. Each subcommand has a module, which imports what is heavy only when it runs."""

from __future__ import annotations

import signal
import sys
from importlib import import_module

import typer

from polyrelu_runtime.errors import PolyreluError

COMMANDS: tuple[str, ...] = ("compile", "run", "verify", "inspect", "report", "check", "export")

app = typer.Typer(
    help="Compile a polynomial to a small ReLU network with a proven error bound.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name in COMMANDS:
    # An expression may begin with a minus sign, so unknown options pass as arguments.
    settings = {"ignore_unknown_options": name in ("compile", "inspect", "report")}
    app.command(name, context_settings=settings)(import_module(f"{__name__}.{name}").command)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that drafts are cleaned up
    try:
        app()
    except PolyreluError as fault:
        print(f"error: {fault}", file=sys.stderr)
        sys.exit(fault.status)

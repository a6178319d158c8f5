"""`polyrelu run`: a model's values at some points."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.files import replacing

from . import arguments as arg


def command(
    model: arg.Model,
    points: Annotated[
        str | None,
        typer.Argument(
            help="A CSV file with a column for each variable, a .npy file, or - for standard input."
        ),
    ] = None,
    at: Annotated[
        list[str] | None, typer.Option(metavar="POINT", help="One point, as in T=95,RH=60. Repeatable.")
    ] = None,
    output: Annotated[Path | None, arg.output("-; a name with .npy gives that format")] = None,
    allow_outside: Annotated[
        bool, typer.Option("--allow-outside", help="Accept points outside the box, where no bound holds.")
    ] = False,
    allow_unproven: Annotated[
        bool, typer.Option("--allow-unproven", help="Run a file that has changed since it was proven.")
    ] = False,
    backend: Annotated[str, typer.Option(metavar="NAME", help="The runtime to use.")] = "onnxruntime",
    provider: arg.Providers = None,
) -> None:
    """Run a model on points, and print its outputs as CSV."""
    from polyrelu_runtime import load

    from ..frontend.document import label_of
    from ..frontend.points import is_npy, read_at, read_points, write_csv, write_npy
    from ..frontend.values import about

    if (points is None) == (not at):
        raise InputError("give the points in one way: a CSV or .npy file, - for standard input, or --at")
    if points and "=" in points and not Path(points).exists():
        raise InputError(f"there is no file {points}; for a point, write --at {points}")
    run = load(model, backend, provider, allow_unproven=allow_unproven)
    variables, outputs = run.statement.variables, run.statement.outputs
    path = None if points in (None, "-") else Path(str(points))

    def results() -> Iterator[Any]:
        with about("--at" if at else label_of(path)):
            row = 1
            blocks = (
                [[read_at(text, variables) for text in at]]
                if at
                else read_points(path, variables, len(outputs))
            )
            for block in blocks:
                yield run(block, allow_outside=allow_outside, first_row=row)
                row += len(block)

    with replacing(output or "-", model, path) as stream:
        if is_npy(output):
            write_npy(stream, run.dtype, len(outputs), results())
        else:
            write_csv(stream, outputs, results())

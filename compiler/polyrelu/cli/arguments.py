"""The arguments that several commands share."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

from typer import Argument, Option

from polyrelu_runtime.errors import InputError

Poly = Annotated[
    list[str], Argument(metavar="POLY", help="An expression, a .json or .txt file, or - for standard input.")
]
Eps = Annotated[
    str | None, Option(metavar="E", help="The largest absolute error allowed anywhere in the box.")
]
RelEps = Annotated[
    str | None, Option(metavar="R", help="The same, as a share of each output's half-range. [default: 1e-3]")
]
Domain = Annotated[
    list[str] | None,
    Option(metavar="x=LO:HI", help="Repeatable; LO:HI alone sets every variable. [default: -1:1]"),
]
Variables = Annotated[str | None, Option(metavar="x,y", help="Declare the names, in input order.")]
Strategy = Annotated[
    str, Option(metavar="best|textbook", help="Search for the smallest network, or follow the theorem.")
]
Eta = Annotated[str | None, Option(metavar="H", help="The textbook's block error, in place of --eps.")]
Effort = Annotated[
    int, Option("-O", "--effort", metavar="0|1|2", help="Search effort: none, default or long.")
]
MaxDepth = Annotated[int | None, Option(metavar="N", help="At most N affine layers.")]
Dtype = Annotated[
    str, Option(metavar="auto|float32|float64", help="auto: float32, unless unprovable or a quarter larger.")
]
Layout = Annotated[
    str, Option(metavar="auto|mlp|packed", help="auto: mlp, unless its dense matrices pass 64 MB.")
]
Clamp = Annotated[bool, Option("--clamp", help="Clip the inputs to the box, inside the network.")]
Batch = Annotated[int | None, Option(metavar="N", help="A fixed batch size.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object in place of the summary.")]


def one_polynomial(words: list[str]) -> str:
    """Unknown options arrive here too, since an expression may begin with a minus sign."""
    if unknown := [word for word in words if word.startswith("--") and len(words) > 1]:
        raise InputError(f"no such option: {unknown[0].partition('=')[0]}; see --help")
    if len(words) > 1:
        raise InputError(
            f"expected one polynomial, but got {len(words)} arguments; put the expression in quotes"
        )
    return words[0]


@contextmanager
def progress() -> Iterator[Callable[[str, int | None], None]]:
    """On a terminal, a line that shows what the compiler is doing and the best size so far."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("reading") as status:
        yield lambda doing, size: status.update(
            Text(doing + (f"; best so far {size:,} nonzeros" if size else ""))
        )

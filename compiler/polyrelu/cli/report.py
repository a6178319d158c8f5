"""polyrelu report"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from . import arguments as arg
from . import viewing


def command(
    context: Context,
    source: viewing.PolyOrModel,
    output: Annotated[
        Path | None,
        Option(
            "-o",
            "--output",
            metavar="FILE",
            help="[default: the input file's name with .html, or polyrelu.html]",
        ),
    ] = None,
    only: viewing.Only = None,
    eps: arg.Eps = None,
    rel_eps: arg.RelEps = None,
    domain: arg.Domain = None,
    variables: arg.Variables = None,
    strategy: arg.Strategy = "best",
    eta: arg.Eta = None,
    effort: arg.Effort = 1,
    max_depth: arg.MaxDepth = None,
    dtype: arg.Dtype = "auto",
    layout: arg.Layout = "auto",
    clamp: arg.Clamp = False,
    batch: arg.Batch = None,
) -> None:
    """Write one HTML page about a model. Given a polynomial, it also steps through the passes."""
    from ..subjects import write_report

    request = viewing.Request(context)
    path = output or Path(f"{request.path.stem if request.path else 'polyrelu'}.html")
    request.protect(path)
    write_report(path, request.gather)
    print(f"wrote {path}")

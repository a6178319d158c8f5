"""polyrelu compile"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.files import replacing

from . import arguments as arg


def command(
    poly: arg.Poly,
    output: Annotated[
        Path | None,
        Option(
            "-o",
            "--output",
            metavar="FILE",
            help="[default: the input file's name with .onnx, or polyrelu.onnx]",
        ),
    ] = None,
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
    as_json: arg.Json = False,
) -> None:
    """Compile a polynomial to an ONNX ReLU network, and prove its error bound."""
    from ..frontend import read

    source = read(arg.one_polynomial(poly), domain=domain, variables=variables)
    path = output or Path(source.path.with_suffix(".onnx").name if source.path else "polyrelu.onnx")
    if source.path and path.exists() and path.samefile(source.path):
        raise InputError(f"{path} is the input; choose another name for the model")
    # Opened first, so that a path that cannot be written is refused before the search.
    with replacing(path) as stream, arg.progress() as progress:
        from ..api import job
        from ..driver import compile_problem
        from ..model import Model
        from ..views.summary import table

        options = {"strategy": strategy, "effort": effort, "max_depth": max_depth, "dtype": dtype}
        asked = job(source, eps, rel_eps, eta, **options, layout=layout, clamp=clamp, batch=batch)
        model = Model(compile_problem(*asked, progress))
        stream.write(model.to_bytes())
    print(
        json.dumps(model.to_json() | {"file": str(path)})
        if as_json
        else f"{model}\n{table([('file', [str(path)])])}"
    )

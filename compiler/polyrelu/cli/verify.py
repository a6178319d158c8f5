"""polyrelu verify"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from polyrelu_runtime.errors import InputError

from . import arguments as arg

ASSUMED = (
    "inputs rounded to {dtype}, and each layer computed in {dtype} with round-to-nearest,",
    "in any order, with or without fused multiply-add or flushed subnormals; or exact arithmetic",
)


def command(
    model: Annotated[Path, Argument(metavar="MODEL", help="An .onnx file that polyrelu wrote.")],
    against: Annotated[
        str | None, Option(metavar="POLY", help="Also confirm that the model is for this polynomial and box.")
    ] = None,
    domain: arg.Domain = None,
    variables: arg.Variables = None,
    full: Annotated[bool, Option("--full", help="Do not shorten a long statement.")] = False,
) -> None:
    """Prove a model's error bound from its file alone, and print what was proven."""
    from polyrelu_runtime import verify

    from ..views.summary import statement_rows, table

    if against is None and (domain or variables):
        raise InputError("--domain and --variables describe the polynomial given with --against")
    proof = verify(model)
    rows = [
        *statement_rows(proof, full),
        ("assuming", [line.format(dtype=proof.network.dtype) for line in ASSUMED]),
    ]
    if against is not None:
        from ..frontend import read
        from ..identity import confirm

        confirm(proof, read(against, domain=domain, variables=variables))
        rows.append(("against", ["the polynomial and the box are the ones given"]))
    print(table([*rows, ("proven", [str(model)])]))

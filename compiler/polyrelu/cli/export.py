"""`polyrelu export`: write a model for a verifier, a MILP solver or a framework."""

from __future__ import annotations

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from polyrelu_runtime.errors import InputError

from . import arguments as arg
from . import terminal


class Target(StrEnum):
    omlt = "omlt"
    vnnlib = "vnnlib"
    npz = "npz"


def command(
    model: arg.Model,
    to: Annotated[Target, typer.Option(help="The format.")],
    output: Annotated[Path | None, arg.output("beside MODEL, with a new suffix")] = None,
    claim: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TEXT", help="vnnlib: what to prove of the polynomial, as 'f >= 0'. Repeatable."
        ),
    ] = None,
    refute: Annotated[
        bool, typer.Option("--refute", help="vnnlib: ask for a true counterexample in place of a proof.")
    ] = False,
    vnnlib_version: Annotated[
        str | None, typer.Option(metavar="1.0|2.0", help="Default: 1.0, which Marabou reads.")
    ] = None,
) -> None:
    """Write a model for a verifier, a MILP solver or a framework."""
    from ..backend import exports

    if to != Target.vnnlib and (claim or refute or vnnlib_version):
        raise InputError("--claim, --refute and --vnnlib-version belong to --to vnnlib")
    path = output or model.parent / f"{model.stem}.{'omlt.onnx' if to == Target.omlt else to}"
    if to == Target.vnnlib:
        written = exports.to_vnnlib(model, path, claim or (), version=vnnlib_version or "1.0", refute=refute)
    else:
        written = (exports.to_omlt if to == Target.omlt else exports.to_npz)(model, path)
    lines = [f"wrote {file}" for file in written]
    if to == Target.vnnlib and not claim:
        lines.append("It holds the box alone. Add a property with --claim, such as --claim 'NAME >= 0'.")
    elif to == Target.vnnlib:
        answer = "sat gives a counterexample" if refute else "unsat proves the claim"
        lines.append(f"{answer} for the polynomial.")
    terminal.tell("\n".join(lines), path)

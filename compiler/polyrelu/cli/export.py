"""`polyrelu export`: write a model for a verifier, a MILP solver or a framework."""

from __future__ import annotations

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from polyrelu_runtime.errors import InputError

from . import arguments as arg
from . import terminal

if TYPE_CHECKING:
    from ..backend.exports import Query


class ExportFormat(StrEnum):
    lp = "lp"
    mps = "mps"
    omlt = "omlt"
    vnnlib = "vnnlib"
    npz = "npz"


def command(
    model: arg.Model,
    to: Annotated[ExportFormat, Option(help="The format.")],
    output: Annotated[Path | None, arg.output("beside MODEL, with a new suffix")] = None,
    claim: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="vnnlib: a linear inequality to prove, as 'f >= x - 1'. Repeatable."),
    ] = None,
    domain: Annotated[
        list[str] | None,
        Option(
            metavar="x=LO:HI", help="vnnlib: narrow a side of the box, or of the initial set. Repeatable."
        ),
    ] = None,
    steps: Annotated[
        int | None, Option(metavar="K", help="vnnlib: run the model K times, as one step of a plant.")
    ] = None,
    controller: Annotated[
        Path | None, Option(metavar="FILE", help="vnnlib: a ReLU network or a model that sets the controls.")
    ] = None,
    refute: Annotated[
        bool, Option("--refute", help="vnnlib: ask for a true counterexample in place of a proof.")
    ] = False,
    vnnlib_version: Annotated[
        str | None, Option(metavar="1.0|2.0", help="Default: 1.0, which Marabou reads.")
    ] = None,
    relation: Annotated[
        list[str] | None,
        Option(metavar="==|>=|<=", help="lp, mps: output to formula; once, or for each output. Default: ==."),
    ] = None,
    guarantee: Annotated[
        str | None,
        Option(
            metavar="relax|restrict", help="lp, mps: keep every true point (the default), or no false one."
        ),
    ] = None,
    on: Annotated[
        str | None,
        Option(metavar="NAME", help="lp, mps: add a binary column, at 0 of which the formula is 0."),
    ] = None,
    off: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="lp, mps: an input that is 0 when --on is. Repeatable. Default: all."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the files, and what they hold, as JSON.")] = False,
) -> None:
    """Write a model for a verifier, a MILP solver or a framework."""
    from ..backend import exports

    path = output or model.parent / f"{model.stem}.{'omlt.onnx' if to == ExportFormat.omlt else to}"
    for_solver = to in (ExportFormat.lp, ExportFormat.mps)
    if (relation or guarantee or on is not None or off) and not for_solver:
        raise InputError("--relation, --guarantee, --on and --off belong to --to lp and --to mps")
    if to == ExportFormat.vnnlib:
        options: dict[str, Any] = {
            "domain": domain,
            "steps": steps,
            "controller": controller,
            "refute": refute,
        }
        query = exports.to_vnnlib(model, path, claim or (), version=vnnlib_version or "1.0", **options)
        for note in query.notes:
            print(f"note: {note}", file=sys.stderr)
        data, text = query.to_json(), _told(query, model, steps, refute)
    elif claim or domain or steps is not None or controller or refute or vnnlib_version:
        raise InputError(
            "--claim, --domain, --steps, --controller, --refute and --vnnlib-version belong to --to vnnlib"
        )
    elif for_solver:
        signs = relation[0] if relation and len(relation) == 1 else relation or "=="
        columns = exports.to_milp(
            model, path, to, signs, "relax" if guarantee is None else guarantee, on, off or None
        )
        for name, column in columns.items():
            if name != column:
                print(
                    f"note: the format cannot hold the name {name!r}; its column is {column}", file=sys.stderr
                )
        data, text = {"files": [str(path)], "columns": columns}, f"wrote {path}"
    else:
        written = (exports.to_omlt if to == ExportFormat.omlt else exports.to_npz)(model, path)
        data, text = {"files": list(map(str, written))}, "\n".join(f"wrote {file}" for file in written)
    terminal.tell(json.dumps(data) if as_json else text, path)


def _told(query: Query, model: Path, steps: int | None, refute: bool) -> str:
    lines = [f"wrote {query.property}"]
    if query.network != model:
        lines.append(f"wrote {query.network}")
        lines.append(
            "Give the verifier these two. The property's first lines say what each X and Y stands for."
        )
    if not query.conditions:
        lines.append("It holds the box alone. Add a property with --claim, such as --claim 'NAME >= 0'.")
    elif steps:
        lines.append(
            "unsat proves, for the true plant, that each step keeps every claim and stays in the box."
        )
    else:
        lines.append(
            f"{'sat gives a counterexample' if refute else 'unsat proves the claim'} for the formula."
        )
    return "\n".join(lines)

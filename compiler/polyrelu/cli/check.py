"""`polyrelu check`: whether a runtime keeps a model's bound."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.files import replacing

from . import arguments as arg
from . import terminal

if TYPE_CHECKING:
    from polyrelu_runtime import Report


def command(
    model: arg.Model,
    backend: Annotated[
        str | None, typer.Option(metavar="NAME", help="onnxruntime (the default), reference or openvino.")
    ] = None,
    provider: arg.Providers = None,
    write_probes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Only write the probe points, as CSV or .npy.")
    ] = None,
    outputs: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Judge what a device made of them, as CSV or .npy.")
    ] = None,
    as_json: arg.Json = False,
) -> None:
    """Test whether a runtime keeps a model's bound."""
    from polyrelu_runtime import CheckError, check

    if sum(map(bool, (backend or provider, write_probes, outputs))) > 1:
        raise InputError("choose one of a backend, --write-probes and --outputs")
    if write_probes:
        count = _write_probes(model, write_probes)
        done = json.dumps({"points": count}) if as_json else f"wrote {count:,} probes to {write_probes}"
        terminal.tell(done, write_probes)
        return
    backend = backend or "onnxruntime"
    try:
        report = _judge(model, outputs) if outputs else check(model, backend, provider)
    except CheckError as fault:
        if as_json:
            print(_json(fault.report, passed=False, cause=fault.cause))
        raise
    if as_json:
        print(_json(report, passed=True, cause=None))
        return
    print(f"{'The outputs' if outputs else backend} kept the bound at {report.points:,} probes.")
    for name, error, bound in zip(
        report.statement.outputs, report.error, report.statement.bound, strict=True
    ):
        print(f"  {name}: largest error {error:.3g}, bound {bound:.3g}")


def _write_probes(model: Path, path: Path) -> int:
    import numpy as np

    from polyrelu_runtime import Probes

    from ..frontend.points import is_npy, write_csv

    probes = Probes(model)
    with replacing(path, model) as stream:
        if is_npy(path):
            np.save(stream, probes.points)
        else:
            write_csv(stream, probes.statement.variables, [probes.points])
    return len(probes.points)


def _judge(model: Path, path: Path) -> Report:
    import numpy as np

    from polyrelu_runtime import Probes

    from ..frontend.document import label_of
    from ..frontend.points import read_points
    from ..frontend.values import about

    probes = Probes(model)
    names = probes.statement.outputs
    source = None if str(path) == "-" else path
    with about(label_of(source)), np.errstate(over="ignore"):
        y = np.vstack([np.empty((0, len(names))), *read_points(source, names, len(names))])
        # The shortest text for a float32 reads back as that number only in float32.
        return probes.judge(y.astype(probes.dtype))


def _json(report: Report, *, passed: bool, cause: str | None) -> str:
    names = report.statement.outputs
    columns = {
        "bound": report.statement.bound,
        "error": [error if math.isfinite(error) else None for error in report.error],
        "worst": report.worst,
    }
    by_output = {key: dict(zip(names, column, strict=True)) for key, column in columns.items()}
    return json.dumps({"passed": passed, "cause": cause, "points": report.points} | by_output)

"""Model files turned into what verifiers, MILP solvers and frameworks read. Each returns what it wrote."""

from __future__ import annotations

import io
import json
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from polyrelu_runtime.errors import InputError, UnmetError
from polyrelu_runtime.file.container import ModelSource
from polyrelu_runtime.file.modelfile import read
from polyrelu_runtime.file.network import Layer, Network
from polyrelu_runtime.file.statement import read_statement
from polyrelu_runtime.files import PathLike, is_stdout, replacing
from polyrelu_runtime.milp import RANGES_SUFFIX
from polyrelu_runtime.proof import switching, verify

from .frameworks import dense_layers, require_dense
from .onnx_file import serialise
from .vnnlib import query


def to_npz(source: ModelSource, path: PathLike) -> list[Path]:
    """`weight_k` [outputs, inputs] and `bias_k` for each layer, and the statement. Nothing is pickled."""
    file = read(source)
    statement = read_statement(file.metadata)
    arrays: dict[str, Any] = vars(statement) | {"box": np.array(statement.box, np.float64)}
    for k, (weight, bias) in enumerate(dense_layers(file.network)):
        arrays |= {f"weight_{k}": weight, f"bias_{k}": bias}
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return _write(source, {Path(path): buffer.getvalue()})


def to_vnnlib(
    source: ModelSource,
    path: PathLike,
    claims: Sequence[str] = (),
    *,
    version: str = "1.0",
    refute: bool = False,
) -> list[Path]:
    """The box, and the negation of claims such as `f >= -0.02`, shifted by the proven bound."""
    file = read(source)
    if file.layout != "mlp":
        raise UnmetError("verifiers do not read the packed layout; compile with --layout mlp")
    text = query(verify(source).statement, claims, version=version, refute=refute, batch=file.batch)
    return _write(source, {Path(path): text.encode()})


def to_omlt(source: ModelSource, path: PathLike) -> list[Path]:
    """A dense copy of the model, the box where OMLT looks for it, and each neuron's proven range."""
    if is_stdout(path):
        raise InputError("OMLT reads three files, so they cannot go to standard output")
    file = read(source)
    # OMLT works out bounds in the weights' dtype, and float32 would round them the wrong way.
    wide = Network(tuple(Layer(w.astype(np.float64), b.astype(np.float64)) for w, b in file.network.layers))
    require_dense(wide)
    proof = verify(source)
    statement = proof.statement
    box = [
        {"key": k, "lower_bound": float(lo), "upper_bound": float(hi)}
        for k, (lo, hi) in enumerate(statement.box)
    ]
    ranges = {
        "variables": statement.variables,
        "outputs": statement.outputs,
        "bound": statement.bound,
        "layers": [
            {"lower": lo.tolist(), "upper": hi.tolist(), "switches": switching(lo, hi).tolist()}
            for lo, hi in proof.neuron_ranges()
        ],
    }
    files = {
        "": serialise(wide, file.metadata, layout="mlp"),
        ".bounds.json": json.dumps(box).encode(),
        RANGES_SUFFIX: json.dumps(ranges).encode(),
    }
    return _write(source, {Path(f"{path}{suffix}"): data for suffix, data in files.items()})


def _write(source: ModelSource, files: dict[Path, bytes]) -> list[Path]:
    """Write every draft before any takes its file's place."""
    with ExitStack() as drafts:
        for path, data in files.items():
            stream = drafts.enter_context(replacing(path, source))
            stream.write(data)
            stream.flush()
    return list(files)

"""A model as the files that OMLT reads: in the user's units at both ends, and well scaled between them."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array, diags_array

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.file.container import ModelSource
from polyrelu_runtime.file.network import Layer, Network
from polyrelu_runtime.files import PathLike, is_stdout
from polyrelu_runtime.milp.ranged import GREATEST_COEFFICIENT, LEAST_COEFFICIENT, Floats, Range, Ranged
from polyrelu_runtime.proof import verify

from ..frameworks import require_dense
from ..onnx_file import serialise
from .writing import write


def to_omlt(source: ModelSource, path: PathLike) -> list[Path]:
    """Write the network, the box where OMLT looks for it, and each neuron's range. Returns the paths."""
    if is_stdout(path):
        raise InputError("OMLT reads three files, so they cannot go to standard output")
    proof = verify(source)
    require_dense(proof.network)
    exported, statement = _in_users_units(Ranged.of(proof)), proof.statement
    require_dense(exported.network)
    sides = np.transpose(exported.ranges[0]).tolist()
    box = [{"key": k, "lower_bound": lo, "upper_bound": hi} for k, (lo, hi) in enumerate(sides)]
    least, most = exported.ranges[-1]
    masks = [*exported.switching(), (least < 0) & (most > 0)]
    ranges = {
        "variables": statement.variables,
        "outputs": statement.outputs,
        "bound": statement.bound,
        "layers": [
            {"lower": lo.tolist(), "upper": hi.tolist(), "switches": mask.tolist()}
            for (lo, hi), mask in zip(exported.ranges[1:], masks, strict=True)
        ],
    }
    files = {
        "": serialise(exported.network, exported.to_metadata(), layout="mlp"),
        ".bounds.json": json.dumps(box).encode(),
        ".ranges.json": json.dumps(ranges).encode(),
    }
    return write({Path(f"{path}{suffix}"): data for suffix, data in files.items()}, source)


def _in_users_units(model: Ranged) -> Ranged:
    """The scaled network, between layers that change units. Their values are never negative."""
    inputs, scaled, outputs = model.scaled()
    before, before_ranges = _gears(1 / inputs.scale, scaled.ranges[0][1] * inputs.scale)
    before[0] = Layer(before[0].weight, -(before[0].weight @ inputs.offset))
    after, after_ranges = _gears(outputs.scale, scaled.ranges[-1][1])
    after[-1] = Layer(after[-1].weight, outputs.offset)
    ranges = model.ranges[0], *before_ranges, *scaled.ranges[1:], *after_ranges[:-1], model.ranges[-1]
    return Ranged(Network((*before, *scaled.network.layers, *after)), ranges)


def _gears(ratio: Floats, top: Floats) -> tuple[list[Layer], list[Range]]:
    """Layers that multiply values in [0, top] by powers of two, in steps that a solver does not drop."""
    layers, ranges = list[Layer](), list[Range]()
    while not layers or np.any(ratio != 1):
        step = np.clip(ratio, LEAST_COEFFICIENT, GREATEST_COEFFICIENT)
        ratio, top = ratio / step, top * step
        layers.append(Layer(csr_array(diags_array(step)), np.zeros_like(top)))
        ranges.append((np.zeros_like(top), top))
    return layers, ranges

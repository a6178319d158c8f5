"""An exported model as an OMLT formulation that uses the checker's proven ranges."""

from __future__ import annotations

import json
from typing import Any

from .deploy.backends import require
from .file.container import read_bytes
from .files import PathLike

RANGES_SUFFIX = ".ranges.json"


def formulation(path: PathLike) -> Any:
    """What `OmltBlock.build_formulation` takes, for a file from `polyrelu export --to omlt`.

    Each big-M constant is a proven range, and a ReLU that cannot switch gets no binary variable.
    """
    ranges = json.loads(read_bytes(f"{path}{RANGES_SUFFIX}"))["layers"]
    io, nets = require("omlt.io", "omlt"), require("omlt.neuralnet", "omlt")
    pyomo = require("pyomo.environ", "omlt")
    definition = io.load_onnx_neural_network_with_bounds(str(path))
    proven = dict(zip(map(id, list(definition.layers)[1:]), ranges, strict=True))

    def activation(_block: Any, _network: Any, block: Any, layer: Any) -> None:
        known, relu = proven[id(layer)], layer.activation == "relu"
        block.on = pyomo.Var(pyomo.Any, dense=False, within=pyomo.Binary)
        block.rules = rules = pyomo.ConstraintList()
        neurons = zip(known["lower"], known["upper"], known["switches"], strict=True)
        for k, (lo, hi, switches) in enumerate(neurons):
            before, after = block.zhat[k], block.z[k]
            before.bounds = lo, hi
            if relu and switches:
                after.bounds = 0, hi
                rules.add(after >= before)
                rules.add(after <= hi * block.on[k])
                rules.add(after <= before - lo * (1 - block.on[k]))
            elif relu and hi <= -lo:  # not `hi <= 0`, since a range may pass zero by the checker's slack
                after.bounds = 0, 0
            else:
                after.bounds = lo, hi
                rules.add(after == before)

    activations = {"relu": activation, "linear": activation}
    return nets.FullSpaceNNFormulation(definition, activation_constraints=activations)

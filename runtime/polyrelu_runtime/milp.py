"""An exported model as an OMLT formulation that uses the checker's proven ranges."""

from __future__ import annotations

import json
from typing import Any

from .backends import require
from .container import read_bytes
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
        for k, (lo, hi, switches) in enumerate(
            zip(known["lower"], known["upper"], known["switches"], strict=True)
        ):
            before, after = block.zhat[k], block.z[k]
            before.bounds = lo, hi
            after.bounds = (max(lo, 0), max(hi, 0)) if relu else (lo, hi)
            if not relu or lo >= 0:
                rules.add(after == before)
            elif hi > 0:
                # Without the binary this is the ReLU's convex hull, which is sound however thin it is.
                on = block.on[k]
                on.domain = pyomo.Binary if switches else pyomo.UnitInterval
                rules.add(after >= before)
                rules.add(after <= hi * on)
                rules.add(after <= before - lo * (1 - on))

    return nets.FullSpaceNNFormulation(
        definition, activation_constraints=dict.fromkeys(("relu", "linear"), activation)
    )

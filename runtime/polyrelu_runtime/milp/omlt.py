"""A model as an OMLT formulation that uses the checker's proven ranges."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..deploy.backends import require
from ..file.container import ModelSource
from .ranged import GREATEST_COEFFICIENT, LEAST_COEFFICIENT, Ranged, Units

# HiGHS throws away an optimum that passes a bound by 1e-6, as mere rounding does on a side this wide.
# Such an input's own bounds get some room. Its scaled value still keeps it in the box.
WIDE_SIDE, ROOM = 2.0**10, 2.0**-20


def formulation(model: ModelSource) -> Any:
    """What `OmltBlock.build_formulation` takes, for a model or a file from `polyrelu export --to omlt`.

    Each big-M constant is a proven range, and a ReLU that cannot switch gets no binary variable. The
    block's inputs and outputs are in the user's units, and all that lies between them is scaled.
    """
    ranged = Ranged.read(model)
    inputs, scaled, outputs = ranged.scaled()
    base = require("omlt.formulation", "omlt")._PyomoFormulation  # what OMLT says to derive from

    class Formulation(base):  # type: ignore[misc, valid-type]
        input_indexes, output_indexes = range(len(inputs.scale)), range(len(outputs.scale))

        def _build_formulation(self) -> None:
            for k, (lo, hi) in enumerate(np.transpose(ranged.ranges[0]).tolist()):
                room = ROOM * (hi - lo) if hi - lo > WIDE_SIDE else 0
                self.block.inputs[k].bounds = lo - room, hi + room
            _build(self.block, inputs, scaled, outputs)

    return Formulation()


def _build(block: Any, inputs: Units, scaled: Ranged, outputs: Units) -> None:
    pyomo = require("pyomo.environ", "omlt")
    block.scaled = pyomo.VarList(initialize=0)
    block.on = pyomo.VarList(within=pyomo.Binary)
    block.rules = rules = pyomo.ConstraintList()

    def variable(lo: float, hi: float) -> Any:
        made = block.scaled.add()
        made.bounds = lo, hi
        return made

    def relu(before: Any, switches: bool) -> Any:
        lo, hi = before.bounds
        if not switches:
            return before if hi > -lo else 0  # not `hi > 0`, since a range may pass zero by a sliver
        after, on = variable(0, hi), block.on.add()
        rules.add(after >= before)
        rules.add(after <= hi * on)
        rules.add(after <= before - lo * (1 - on))
        return after

    def link(theirs: Any, ours: list[Any], units: Units) -> None:
        """A solver's tolerance on a row is absolute, so the rows are as near to scaled units as it allows."""
        factors = np.clip(1 / units.scale, LEAST_COEFFICIENT, GREATEST_COEFFICIENT).tolist()
        for k, (offset, scale) in enumerate(np.transpose(units).tolist()):
            rules.add(factors[k] * theirs[k] == factors[k] * offset + factors[k] * scale * ours[k])

    first, *later = ([variable(lo, hi) for lo, hi in np.transpose(ends).tolist()] for ends in scaled.ranges)
    link(block.inputs, first, inputs)
    values, masks = first, [*scaled.switching(), np.zeros(0, bool)]  # the last layer has no ReLU
    for (weight, bias), sums, switches in zip(scaled.network.layers, later, masks, strict=True):
        rows = weight.tolil()
        for total, columns, factors, shift in zip(sums, rows.rows, rows.data, bias.tolist(), strict=True):
            rules.add(total == shift + sum(w * values[k] for w, k in zip(factors, columns, strict=True)))
        values = list(map(relu, sums, switches))
    link(block.outputs, later[-1], outputs)

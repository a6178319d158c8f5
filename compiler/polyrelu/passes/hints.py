"""A plan as the checker is to see it. It numbers only the squares and knots, and scales their operands."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from polyrelu_runtime.file.certificate import ATOM, NEURON, PRODUCT, Certificate

from ..ir.plan import Plan
from ..ir.program import Span

MARGIN = (
    0.004  # of the width, at each end of a range that the checker asks for, so that it need not ask again
)


def hints(plan: Plan) -> Certificate:
    """All but the hints for single neurons, which have no places before `pad`."""
    program, number = plan.program, {value: k for k, value in enumerate(plan.gadgets)}
    gain = {value: gadget.gain for value, gadget in plan.gadgets.items()}
    claims = [tuple(sorted(gain[value] * end for end in plan.spans[value])) for value in number]
    products = [
        (node, number[value], weight / plan.scale(value), left * gain[value], right * gain[value])
        for node, value, weight, left, right in program.products
    ]
    schedule = program.schedule.formula if program.schedule else None
    return Certificate(np.empty(0, NEURON), np.array(claims, ATOM), np.array(products, PRODUCT), schedule)


def asked_spans(plan: Plan, needed: Mapping[int, Span]) -> dict[int, Span]:
    """The ranges that the checker asks for, by the program's values and in its units."""
    values, spans = list(plan.gadgets), {}
    for number, ends in needed.items():
        lo, hi = sorted(end / plan.gadgets[values[number]].gain for end in ends)
        spans[values[number]] = (lo - MARGIN * (hi - lo), hi + MARGIN * (hi - lo))
    return spans

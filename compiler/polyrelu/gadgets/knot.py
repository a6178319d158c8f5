"""A knot is one neuron, and is exact."""

from __future__ import annotations

from math import frexp, ldexp

from ..ir.gadget import Gadget, Neuron, Step, Wiring
from ..ir.program import Span

SIZE = 3  # nonzeros of a knot on one value: its weight, its bias and its reader's weight
WIDEST = 2.0**-20  # of the span: the least top that the gain is taken from, for a knot that is hardly ever on


def emit(span: Span, weight: float = 1.0) -> Gadget:
    """The neuron stays below 1. If it reads one value with this `weight`, that product is exact."""
    top = max(span[1], WIDEST * (span[1] - span[0]))
    gain = ldexp(1, -frexp(top / abs(weight))[1]) / abs(weight)
    step = Step(gain * max(span[1], 0), 0.0, (Neuron(1, 0.0, 0.0, 1.0),))
    return Gadget(Wiring((step,)), 0.0, gain, 0.0, 2)

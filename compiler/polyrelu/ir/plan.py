"""A square program with everything decided that is needed to build its network."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from .gadget import Gadget
from .program import Program, Span

CLAMP_LAYERS = 2
Limits = tuple[int | None, ...]  # the most layers that the gadgets of each generation may take


class Cost(NamedTuple):
    """Nonzeros and affine layers."""

    size: float
    depth: float

    def rank(self, max_depth: int | None) -> tuple[float, float, float]:
        """Layers past the limit come first, then size. Of equal sizes, the shallower runs faster."""
        return max(self.depth - max_depth, 0) if max_depth else 0, self.size, self.depth


UNREACHABLE = Cost(inf, inf)


class Routing(NamedTuple):
    """How values travel between layers. Each field is the set of values that travel that way."""

    gathered: frozenset[int] = frozenset()  # take a layer to add the form up into one neuron
    held: frozenset[int] = frozenset()  # carried until their readers have a running sum to add them to
    inlined: frozenset[int] = frozenset()  # sums whose readers tap the gadgets themselves


class Timing(NamedTuple):
    """By value: the layer that completes its form, and the layer where that reads each input and sum."""

    due: list[int]
    reads: list[dict[int, int]]
    cost: Cost


@dataclass(frozen=True, eq=False)
class Plan:
    """Each square and knot has a gadget, and the `span` in which its computed operand stays.

    `errors` is the forecast of what the gadgets add to each output.
    """

    program: Program
    spans: dict[int, Span]
    gadgets: dict[int, Gadget]
    routing: Routing
    timing: Timing
    errors: tuple[float, ...]
    limits: Limits = ()

    @property
    def cost(self) -> Cost:
        return self.timing.cost

    def scale(self, value: int) -> float:
        """How many times the atom its gadget's result is."""
        gain = self.gadgets[value].gain
        return gain**2 if self.program.numbered[value].kind == "square" else gain

"""The neurons that compute one square or knot. Their cost is counted from them, never stated."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

SAME_KNOT = 1e-12  # a knot this near an operand's own bias needs no bias


class Neuron(NamedTuple):
    """relu(sign·(t - knot)). The next step's t takes `fold` times it, and the result `tap` times it."""

    sign: int
    knot: float
    fold: float
    tap: float


class Step(NamedTuple):
    """One layer of neurons that read a t in [0, width]. In a square, it accounts for (t - vertex)²."""

    width: float
    vertex: float
    neurons: tuple[Neuron, ...]


@dataclass(frozen=True, eq=False)
class Wiring:
    """The result is `constant` plus the taps. Gadgets that differ only in scale share one wiring."""

    steps: tuple[Step, ...]
    constant: float = 0.0

    @cached_property
    def taps(self) -> list[int]:
        """How many weights whoever reads the result takes from each step."""
        return [sum(1 for neuron in step.neurons if neuron.tap) for step in self.steps]

    @cached_property
    def inner(self) -> int:
        """The nonzero weights and biases of every step but the first."""
        total = 0
        for before, step in pairwise(self.steps):
            total += len(step.neurons) * sum(1 for neuron in before.neurons if neuron.fold)
            total += sum(1 for neuron in step.neurons if neuron.knot)
        return total


class Gadget(NamedTuple):
    """The first step reads t = gain·(operand - start). The result is the atom of gain·operand.

    `error` is in the atom's own units, and `pieces` counts the straight pieces that stand in for it.
    """

    wiring: Wiring
    start: float
    gain: float
    error: float
    pieces: int

    @property
    def depth(self) -> int:
        return len(self.wiring.steps)

    @property
    def entrances(self) -> int:
        """The neurons that read the operand."""
        return len(self.wiring.steps[0].neurons)

    def biases(self, bias: float | None) -> int:
        """How many of those need a bias, if the operand is `bias` where the network's inputs are zero."""
        if bias is None:
            return self.entrances
        knots = (self.start + neuron.knot / self.gain for neuron in self.wiring.steps[0].neurons)
        return sum(1 for knot in knots if abs(knot - bias) >= SAME_KNOT)

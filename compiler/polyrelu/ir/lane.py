"""The square lane: a piecewise linear t² from repeated folds.

With r = relu(t - c) and t' = t - 2r, (t - v)² = (t' - v)² + 4(c - v)·r for every v. A fold halves the
range, so after the last one t lies in a single piece, where (t - v)² is near a constant.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Neurons(NamedTuple):
    """A lane's neurons, relu(sign * (t - knot)), for a t that starts in [0, span].

    The square is constant + tap @ neurons. A later step's t is fold @ the step before it. Each step
    accounts for (t - vertex)².
    """

    step: NDArray[np.intp]
    sign: NDArray[np.float64]
    knot: NDArray[np.float64]
    fold: NDArray[np.float64]
    tap: NDArray[np.float64]
    vertex: NDArray[np.float64]
    top: NDArray[np.float64]  # each neuron's greatest value
    span: float
    constant: float


@dataclass(frozen=True)
class Lane:
    """Squares an operand between `start` and `stop` (in either order) in equal pieces.

    Each step, one layer, cuts the range into `radices[k]` parts. A `mirror` lane begins with
    relu(t) and relu(-t) about the middle, which needs no bias if the operand has none.
    """

    start: float
    stop: float
    radices: tuple[int, ...]
    mirror: bool = False

    @property
    def pieces(self) -> int:
        return prod(self.radices)

    @property
    def error(self) -> float:
        return ((self.stop - self.start) / self.pieces) ** 2 / 8

    @property
    def gain(self) -> float:
        """t = gain * (operand - start). One piece is then a power of two, so every knot is exact."""
        return self.neurons().span / (self.stop - self.start)

    def neurons(self) -> Neurons:
        vertex = -self.start / (self.stop - self.start) * self.pieces
        if abs(2 * vertex - round(2 * vertex)) < 1e-15 * self.pieces:
            vertex = round(2 * vertex) / 2  # where a tap vanishes
        return _neurons(self.radices, vertex, self.mirror)


@lru_cache(4096)
def _neurons(radices: tuple[int, ...], vertex: float, mirror: bool) -> Neurons:
    """Worked out with pieces of width 1, then scaled."""
    width = pieces = prod(radices)
    rows: list[tuple[float, ...]] = []
    constant = 0.0
    for step, radix in enumerate(radices):
        part, after = width // radix, 0.5  # with the vertex in mid piece, the last step has no linear term
        if step == len(radices) - 1:
            # Chords, outwards from the knot nearest the vertex, lowered to halve their error.
            middle = min(max(int(vertex + 0.5), 0), radix)
            up = [(1, k, 0, 2 if k > middle else 2 * (k - vertex) + 1) for k in range(middle, radix)]
            down = [(-1, k, 0, 2 if k < middle else 2 * (vertex - k) + 1) for k in range(middle, 0, -1)]
            neurons = [neuron for neuron in up + down if neuron[3]]
            constant += (middle - vertex) ** 2 - 1 / 8
        elif mirror and step == 0:
            lean = part - vertex
            if lean == 0 and len(radices) > 2:
                after = 0.0  # one tap in the next step replaces two here
            neurons = [(1, part, 1, 2 * (after + lean)), (-1, part, 1, 2 * (after - lean))]
            constant += lean**2 - after**2
        else:
            folds = [
                (1, k * part, -2, 4 * (part - after)) if k % 2 else (1, k * part, 2, 4 * after)
                for k in range(1, radix)
            ]
            neurons = [(1, 0, 1, 2 * (after - vertex)), *folds]
            constant += vertex**2 - after**2
        for sign, knot, fold, tap in neurons:
            rows.append((step, sign, knot, fold, tap, vertex, width - knot if sign > 0 else knot))
        width, vertex = part, after
    unit = 2.0 ** (1 - (pieces - 1).bit_length())
    steps, signs, knots, weights, taps, vertices, tops = np.array(rows, float).T
    scaled = (taps * unit, vertices * unit, tops * unit, pieces * unit, constant * unit**2)
    return Neurons(steps.astype(np.intp), signs, knots * unit, weights, *scaled)

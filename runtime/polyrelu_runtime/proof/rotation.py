"""The rotations that turn a vector of the first quadrant towards its first axis, whatever its length."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import flint

from ..function.intervals import PRECISION, fmpq
from .arithmetic import UP

MOST_ROTATIONS = 28  # past these, what is left is below float64's rounding


class Rotation(NamedTuple):
    """(a, b) becomes (cos·a + sin·b, cos·b - sin·a), which is then within `angle` of the axis.

    `cos` and `sin` are rationals whose squares add up to exactly 1.
    """

    cos: Any
    sin: Any
    angle: float

    @property
    def gain(self) -> float:
        """After a last rotation, gain·a is within `error` times the length of that length."""
        return 1 + self.angle**2 / 4

    @property
    def error(self) -> float:
        excess = self.gain - 1  # and 1 - angle²/2 <= cos(angle) <= 1
        return max(excess, self.angle**2 / 2 * self.gain * UP - excess) * UP


@cache
def rotations() -> list[Rotation]:
    """Each halves the angle that is left, once the sign of b has been dropped."""
    found = []
    with flint.ctx.workprec(PRECISION):
        angle = flint.arb.pi() / 2
        for _ in range(MOST_ROTATIONS):
            tangent = fmpq(float((angle / 4).tan()))
            turn = 2 * flint.arb(tangent).atan()
            angle = turn.max(angle - turn)
            scale = 1 + tangent**2
            found.append(Rotation((1 - tangent**2) / scale, 2 * tangent / scale, float(angle.upper()) * UP))
    return found

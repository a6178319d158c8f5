"""The rounding that the network is allowed, and the slack that covers the checker's own."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import ProofError

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

ULP = 2.0**-52  # twice the relative error of one float64 operation
UP = 1 + 2.0**-26  # outweighs the relative error of any sum of non-negative terms within the limits
# Underflow escapes those two. Every error that is later multiplied by a number from the file includes
# TINY, which outweighs 10^9 underflows even if each is first multiplied by LARGEST_ATOM.
TINY = 1e-290
LARGEST_OPERAND = 2.0**40
LARGEST_ATOM = LARGEST_OPERAND**2


class Arithmetic(NamedTuple):
    """Each operation errs by at most `unit` times its result, or flushes a value below `tiny`."""

    unit: float
    tiny: float
    largest: float

    @staticmethod
    def of(dtype: str) -> Arithmetic:
        info = np.finfo(dtype)
        return Arithmetic(float(info.eps) / 2, max(float(info.tiny), TINY), float(info.max))

    def rounding(
        self, terms: Floats, inexact: Floats, partial: Floats, total: Floats, gain: Floats
    ) -> Floats:
        """The error of sums of `terms` products in any order. `gain` is Σ|w|.

        The products that may round are at most `inexact` in all. The last addition gives at most
        `total` in size, and each other at most `partial`, but for the errors so far.
        """
        require(np.all(terms * self.unit < 0.01), "a neuron has too many weights for its dtype")
        results = inexact + np.maximum(terms - 2, 0) * partial + (terms > 1) * total
        error = (self.unit * results + self.tiny * (4 * terms + 2 * gain)) / (1 - terms * self.unit)
        require(np.all((partial + error) * UP < self.largest), "a neuron may overflow")
        return error * UP + TINY


EXACT = Arithmetic(0.0, TINY, float(np.finfo(float).max))


def require(condition: object, fault: str) -> None:
    """Write each condition so that a NaN makes it false."""
    if not condition:
        raise ProofError(fault)

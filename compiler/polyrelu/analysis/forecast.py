"""How a program's errors reach its outputs: the compiler's forecast of the bound that will be proven."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

import numpy as np
from scipy.sparse import csr_array

from ..ir.program import Span
from .sampling import Floats

# Of a square's greatest value, in its lane and in the short sums around it. Proofs have charged 75 to 160.
ROUNDINGS = 140

ErrorOf = Callable[[int, Span], float]  # a square's own error, given the range that its operand may take


class Conditions(NamedTuple):
    """`unit` is the dtype's roundoff. `widened` holds, by value, ranges that the checker has asked for."""

    error_of: ErrorOf
    unit: float
    widened: Mapping[int, Span]

    def span(self, value: int, ideal: Span, margin: float) -> Span:
        """The range to claim for an operand."""
        lo, hi = ideal[0] - margin, ideal[1] + margin
        asked = self.widened.get(value, (lo, hi))
        return min(lo, asked[0]), max(hi, asked[1])


class Outcome(NamedTuple):
    spans: dict[int, Span]
    errors: Floats  # what the squares add to each output


class Forecast(Protocol):
    """Output `row_output[r]` errs by about rows[r] @ (the errors of `squares`), in the worst of its rows."""

    squares: list[int]
    rows: csr_array
    row_output: np.typing.NDArray[np.intp]
    residual: Floats  # each output's error with exact squares

    def forward(self, conditions: Conditions) -> Outcome:
        """Each atom's range in turn, since the errors of those before it widen it."""


def rounding(forecast: Forecast, spans: Mapping[int, Span], unit: float) -> Floats:
    """A rough estimate of what rounding adds to each output of a large program."""
    peaks = np.array([(spans[value][1] - spans[value][0]) ** 2 / 4 for value in forecast.squares])
    found = np.zeros_like(forecast.residual)
    np.maximum.at(found, forecast.row_output, ROUNDINGS * unit * (forecast.rows @ peaks))
    return found

"""A function of one value that is to be approximated, and the ways that are on offer for it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from math import factorial
from typing import NamedTuple

import numpy as np

from ...analysis.sampling import Floats
from ...ir.program import ONE, Draft, Form, combine

# By order: a line, or a parabola or cubic through its ends, errs by about width^order·|derivative|/divisor.
DIVISORS = {2: 16.0, 3: 124.7, 4: 1100.0}


@dataclass(frozen=True, eq=False)
class Curve:
    """`x` is a rising grid that is fine wherever the function changes fast. `tolerance` is by its points."""

    function: Callable[[Floats], Floats]
    x: Floats
    tolerance: Floats
    kinks: Floats = field(default_factory=lambda: np.empty(0))

    @cached_property
    def y(self) -> Floats:
        return self.function(self.x)

    def allowed(self, x: Floats) -> Floats:
        """The tolerance anywhere: the lesser of the two beside it on the grid."""
        cell = np.clip(np.searchsorted(self.x, x) - 1, 0, len(self.x) - 2)
        return np.minimum(self.tolerance[cell], self.tolerance[cell + 1])

    def derivative(self, order: int) -> Floats:
        """By divided differences, for each cell of the grid."""
        found = self.y
        for k in range(1, order + 1):
            found = np.diff(found) / (self.x[k:] - self.x[:-k])
        return factorial(order) * np.pad(found, ((order - 1) // 2, order // 2), "edge")

    def pieces(self, order: int) -> Floats:
        """About how many pieces of this order it takes to get to each point of the grid."""
        # A difference speaks for several cells, and so for the narrowest of them, lest a kink seem wide.
        widths = np.diff(self.x)
        narrowest = np.minimum(widths, np.minimum(np.r_[widths[1:], np.inf], np.r_[np.inf, widths[:-1]]))
        density = (abs(self.derivative(order)) / DIVISORS[order] / self.tolerance[1:]) ** (1 / order)
        return np.append(0, np.cumsum(density * np.minimum(widths, 4 * narrowest)))


class Spline(NamedTuple):
    """`write` adds its atoms to a draft, given the form of its variable, and returns the form of its value.

    With exact squares it errs by at most `share` of the tolerance. It bends at `bends`.
    """

    write: Callable[[Draft, Form], Form]
    share: float
    bends: Floats


class Option(NamedTuple):
    """`size` and `depth` are quick estimates, since most options are never built."""

    name: str
    size: float
    depth: float
    build: Callable[[], Spline]


def knot(draft: Draft, variable: Form, at: float, way: float = 1.0) -> Form:
    """relu(way·(variable - at))."""
    return {draft.add("knot", combine((way, variable), (-way * at, {ONE: 1.0}))): 1.0}

"""The lowered problem as the passes and the search see it: expansions where they fit, and sampled values."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from math import isfinite

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from polyrelu_runtime.errors import UnmetError
from polyrelu_runtime.function import exact
from polyrelu_runtime.function.formula import Formula
from polyrelu_runtime.function.problem import Box
from polyrelu_runtime.proof.chebyshev import Terms, terms_of, to_chebyshev
from polyrelu_runtime.proof.piecewise import rounded
from polyrelu_runtime.proof.subdivision import MOST_DEGREE, Series

from .sampling import Floats, box_points, climb

SMALL_WORK = 3e6
LARGE_WORK = 3e7
LARGEST_VALUE = 1e150  # squares of values must stay finite


class Target:
    def __init__(self, polynomial: Formula, box: Box) -> None:
        self.formula, self.box = polynomial, box

    def expansion(self, unit: bool, work: float) -> list[Terms] | None:
        """Each output's monomials, in the unit box's variables or the user's, or None past `work`."""
        allowance = exact.Allowance(work, exact.ring(len(self.box)))
        inputs = exact.unit_inputs(self.box, allowance.context) if unit else allowance.context.gens()
        try:
            return [terms_of(p, allowance) for p in allowance.expand(self.formula, inputs)]
        except exact.TooLargeError:
            return None

    @cached_property
    def monomials(self) -> list[Terms] | None:
        """In the unit box's variables, if they are few enough for a proof by expansion."""
        found = self.expansion(True, SMALL_WORK) if len(self.formula.nodes) < 40_000 else None
        if found is None:
            return None
        degree = max((sum(n for _, n in key) for terms in found for key in terms), default=0)
        most = 6000 if degree <= 2 else 3000 if len(self.box) <= 10 else 600
        return found if degree <= MOST_DEGREE and sum(map(len, found)) <= most else None

    @cached_property
    def series(self) -> list[Series] | None:
        """The same as Chebyshev series."""
        allowance = exact.Allowance(SMALL_WORK, exact.ring(1))
        try:
            found = [rounded(to_chebyshev(terms, allowance)) for terms in self.monomials or ()]
        except (exact.TooLargeError, OverflowError):
            return None
        return found if found and sum(map(len, found)) <= 8000 else None

    @cached_property
    def _table(self) -> tuple[NDArray[np.intp], csr_array, int]:
        """Each term's factors as rows of a table of T_n(u_i); each output's coefficients; the top n."""
        assert self.series
        place = {key: k for k, key in enumerate(dict.fromkeys(key for terms in self.series for key in terms))}
        top = max((n for key in place for _, n in key), default=1)
        factors = np.zeros((len(place), max([1, *map(len, place)])), np.intp)
        for key, k in place.items():
            factors[k, : len(key)] = [n * len(self.box) + i for i, n in key]
        cells = (
            np.array([(c, o, place[key]) for o, terms in enumerate(self.series) for key, c in terms.items()])
            .reshape(-1, 3)
            .T
        )
        return (
            factors,
            csr_array((cells[0], cells[1:].astype(int)), shape=(len(self.series), len(place))),
            top,
        )

    def __call__(self, points: Floats) -> Floats:
        """[outputs, n] at [d, n] points of the unit box."""
        if self.series is None:
            ends = np.array(self.box, float)
            inputs = list(ends.mean(1)[:, None] + np.diff(ends) / 2 * points)
            with np.errstate(all="ignore"):
                return np.array([value + 0 * points[0] for value in self.formula.fold(inputs, _float)])
        factors, coefficients, top = self._table
        table = (
            np.polynomial.chebyshev.chebvander(points, top).transpose(2, 0, 1).reshape(-1, points.shape[1])
        )
        pieces = []
        for part in np.array_split(table, 1 + len(factors) * points.shape[1] // 200_000, axis=1):
            terms = part[factors[:, 0]]
            for column in factors.T[1:]:
                terms *= part[column]
            pieces.append(coefficients @ terms)
        return np.hstack(pieces)

    @cached_property
    def points(self) -> Floats:
        return box_points(len(self.box), 3000 if self.series else 300)

    @cached_property
    def values(self) -> Floats:
        values = self(self.points)
        if not np.all(abs(values) <= LARGEST_VALUE):
            raise UnmetError(f"the polynomial passes the limit of {LARGEST_VALUE:g} on this box; rescale it")
        return values

    def half_ranges(self) -> list[float]:
        """Half the gap between two values that each output attains, or 1 if none differ."""
        d, outputs, nodes = len(self.box), len(self.values), len(self.formula.nodes)
        extremes = self.points[:, np.r_[self.values.argmax(1), self.values.argmin(1)]]

        def height(points: Floats, owner: NDArray[np.intp]) -> Floats:
            found: Floats = self(points)[owner % outputs, np.arange(len(owner))] * np.where(
                owner < outputs, 1, -1
            )
            return found

        if outputs * nodes > 2e6:  # too many to climb and to confirm exactly, so leave room for rounding
            return [float(gap) / 2 * (1 - 1e-6) or 1.0 for gap in np.ptp(self.values, axis=1)]
        per_round = 10 * d * outputs * (nodes + 5 * (d + outputs)) + 2000 * nodes
        extremes = climb(height, extremes, min(int(4e9 / per_round), 12) if d <= 1000 else 0)
        ends = [exact.evaluate(self.formula, self._in_box(u))[k % outputs] for k, u in enumerate(extremes.T)]
        return [float(abs(a - b) / 2) or 1.0 for a, b in zip(ends[:outputs], ends[outputs:], strict=True)]

    def _in_box(self, point: Sequence[float]) -> list[Fraction]:
        return [(lo + hi + (hi - lo) * Fraction(u)) / 2 for (lo, hi), u in zip(self.box, point, strict=True)]


def _float(value: Fraction) -> float:
    try:
        if isfinite(result := float(value)):
            return result
    except OverflowError:
        pass
    raise UnmetError("a coefficient is too large for float64; rescale the polynomial")

"""The lowered problem as the passes and the search see it: expansions where they fit, and sampled values."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from polyrelu_runtime.errors import UnmetError
from polyrelu_runtime.function import exact
from polyrelu_runtime.function.formula import Formula
from polyrelu_runtime.function.intervals import Interval, enclose, fraction
from polyrelu_runtime.function.problem import Box, Problem
from polyrelu_runtime.proof.chebyshev import Terms, terms_of, to_chebyshev
from polyrelu_runtime.proof.piecewise import rounded
from polyrelu_runtime.proof.schedule import EXPANSION_WORK, FEW_INPUTS
from polyrelu_runtime.proof.subdivision import MOST_DEGREE, Series

from .ascent import ascend
from .sampling import Floats, box_points, climb
from .values import of_formula

LARGEST_VALUE = 1e150  # squares of values must stay finite
# What a proof by expansion can afford. Terms cost more with the degree and with the variables.
SHORT_WORK, MOST_NODES, MOST_SERIES = 3e6, 40_000, 8000
MOST_TERMS, MOST_TERMS_IF_QUADRATIC, MOST_TERMS_IF_WIDE, WIDE = 3000, 6000, 600, 10
# The work of a longer expansion keeps in proportion to the input.
LONG_WORK, LONG_WORK_PER_NODE, MOST_LONG_WORK = 1e6, 300, 3e7
POINTS, POINTS_IF_LONG, SHORT = 3000, 300, 1000
CACHED_CELLS = 200_000  # terms times points, worked on at once
# The hunt for the range.
MOST_CLIMBED, CLIMBING_WORK, CLIMBING_ROUNDS, MOST_CLIMBING_INPUTS = 2e6, 4e9, 12, 1000
FEW_OUTPUTS, HIGHEST_ASCENDED = 20, 8


def highest_degree(outputs: Sequence[Terms]) -> int:
    return max((sum(n for _, n in key) for terms in outputs for key in terms), default=0)


class Target:
    """`formula` is the problem's, lowered."""

    def __init__(self, problem: Problem, formula: Formula) -> None:
        self.problem, self.formula, self.box = problem, formula, problem.box

    @staticmethod
    def part(formula: Formula, box: Box) -> Target:
        return Target(Problem.unnamed(formula, box), formula)

    def expansion(self, unit: bool, work: float) -> list[Terms] | None:
        """Each output's monomials, in the unit box's variables or the user's, or None past `work`."""
        if not self.formula.is_rational:
            return None
        allowance = exact.Allowance(work, exact.ring(len(self.box)))
        inputs = exact.unit_inputs(self.box, allowance.context) if unit else allowance.context.gens()
        try:
            return [terms_of(p, allowance) for p in allowance.expand(self.formula, inputs)]
        except exact.TooLargeError:
            return None

    @cached_property
    def _long_work(self) -> float:
        if len(self.box) <= FEW_INPUTS:
            return EXPANSION_WORK / 2
        return min(LONG_WORK + LONG_WORK_PER_NODE * len(self.formula.nodes), MOST_LONG_WORK)

    @cached_property
    def long_expansion(self) -> list[Terms] | None:
        """In the user's variables."""
        return self.expansion(False, self._long_work)

    @cached_property
    def long_monomials(self) -> list[Terms] | None:
        """In the unit box's variables."""
        is_unit = all(-lo == hi == 1 for lo, hi in self.box)
        return self.monomials or (self.long_expansion if is_unit else self.expansion(True, self._long_work))

    @cached_property
    def monomials(self) -> list[Terms] | None:
        """In the unit box's variables, if they are few enough for a proof by expansion."""
        found = self.expansion(True, SHORT_WORK) if len(self.formula.nodes) < MOST_NODES else None
        if found is None:
            return None
        degree = highest_degree(found)
        most = MOST_TERMS if len(self.box) <= WIDE else MOST_TERMS_IF_WIDE
        if degree <= 2:
            most = MOST_TERMS_IF_QUADRATIC
        return found if degree <= MOST_DEGREE and sum(map(len, found)) <= most else None

    @cached_property
    def series(self) -> list[Series] | None:
        """The same as Chebyshev series."""
        allowance = exact.Allowance(SHORT_WORK, exact.ring(1))
        try:
            found = [rounded(to_chebyshev(terms, allowance)) for terms in self.monomials or ()]
        except (exact.TooLargeError, OverflowError):
            return None
        return found if found and sum(map(len, found)) <= MOST_SERIES else None

    @cached_property
    def _table(self) -> tuple[NDArray[np.intp], csr_array, int]:
        """Each term's factors as rows of a table of T_n(u_i); each output's coefficients; the top n."""
        assert self.series
        place = {key: k for k, key in enumerate(dict.fromkeys(key for terms in self.series for key in terms))}
        top = max((n for key in place for _, n in key), default=1)
        factors = np.zeros((len(place), max([1, *map(len, place)])), np.intp)
        for key, k in place.items():
            factors[k, : len(key)] = [n * len(self.box) + i for i, n in key]
        cells = [(c, o, place[key]) for o, terms in enumerate(self.series) for key, c in terms.items()]
        values, *places = np.array(cells).reshape(-1, 3).T
        shape = len(self.series), len(place)
        return factors, csr_array((values, np.array(places, int)), shape=shape), top

    def __call__(self, points: Floats) -> Floats:
        """[outputs, n] at [d, n] points of the unit box."""
        if self.series is None:
            ends = np.array(self.box, float)
            return of_formula(self.formula, ends.mean(1)[:, None] + np.diff(ends) / 2 * points)
        factors, coefficients, top = self._table
        table = (
            np.polynomial.chebyshev.chebvander(points, top).transpose(2, 0, 1).reshape(-1, points.shape[1])
        )
        pieces = []
        for part in np.array_split(table, 1 + len(factors) * points.shape[1] // CACHED_CELLS, axis=1):
            terms = part[factors[:, 0]]
            for column in factors.T[1:]:
                terms *= part[column]
            pieces.append(coefficients @ terms)
        return np.hstack(pieces)

    @cached_property
    def points(self) -> Floats:
        return box_points(
            len(self.box), POINTS if self.series or len(self.formula.nodes) < SHORT else POINTS_IF_LONG
        )

    @cached_property
    def values(self) -> Floats:
        values = self(self.points)
        if not np.all(abs(values) <= LARGEST_VALUE):
            raise UnmetError(f"the formula passes the limit of {LARGEST_VALUE:g} on this box; rescale it")
        return values

    def half_ranges(self) -> list[float]:
        """Half the gap between two values that each output attains, or 1 if none differ."""
        d, outputs, nodes = len(self.box), len(self.values), len(self.formula.nodes)
        extremes = self.points[:, np.r_[self.values.argmax(1), self.values.argmin(1)]]

        def height(points: Floats, climber: NDArray[np.intp]) -> Floats:
            values = self(points)[climber % outputs, np.arange(len(climber))]
            return np.where(climber < outputs, values, -values)

        if outputs * nodes > MOST_CLIMBED:  # too many to confirm exactly, so leave room for rounding
            return [float(gap) / 2 * (1 - 1e-6) or 1.0 for gap in np.ptp(self.values, axis=1)]
        per_round = 10 * d * outputs * (nodes + 5 * (d + outputs)) + 2000 * nodes
        rounds = min(int(CLIMBING_WORK / per_round), CLIMBING_ROUNDS)
        if (
            d > WIDE
            and outputs <= FEW_OUTPUTS
            and not self.series
            and (ascended := self._ascended()) is not None
        ):
            both = np.hstack([extremes, ascended])
            values = self(both)
            extremes = both[:, np.r_[values.argmax(1), values.argmin(1)]]
        else:
            extremes = climb(height, extremes, rounds if d <= MOST_CLIMBING_INPUTS else 0)
        ends = [self._exactly(point)[k % outputs] for k, point in enumerate(extremes.T)]
        gaps = (most[0] - least[1] for most, least in zip(ends[:outputs], ends[outputs:], strict=True))
        return [max(float(gap / 2), 0.0) or 1.0 for gap in gaps]

    def _ascended(self) -> Floats | None:
        """Near each output's extremes, if its terms are of a low degree. Their gradient costs little."""
        outputs = self.long_expansion
        if not outputs or highest_degree(outputs) > HIGHEST_ASCENDED:
            return None
        box = np.array(self.box, float)
        return np.hstack(
            [ascend(terms, box, self.points, row) for terms, row in zip(outputs, self.values, strict=True)]
        )

    def _exactly(self, point: Sequence[float]) -> list[tuple[Fraction, Fraction]]:
        """Each output's least and greatest possible value. They differ by far less than a float can show."""
        if self.formula.is_rational:
            return [(value, value) for value in exact.evaluate(self.formula, self._in_box(point))]
        values = enclose(self.formula, list(map(Interval.point, self._in_box(point))))
        return [(fraction(value.lo), fraction(value.hi)) for value in values]

    def _in_box(self, point: Sequence[float]) -> list[Fraction]:
        return [(lo + hi + (hi - lo) * Fraction(u)) / 2 for (lo, hi), u in zip(self.box, point, strict=True)]

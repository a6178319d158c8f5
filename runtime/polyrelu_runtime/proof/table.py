"""A formula in one variable as Taylor models, with every function's values from Arb."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from math import fsum, inf
from typing import Any, NamedTuple

import flint
import numpy as np

from ..function.exact import afford
from ..function.formula import Formula
from ..function.intervals import PRECISION, Interval, UndefinedError, enclose, fmpq
from ..function.operations import OPERATIONS, KinkError
from .arithmetic import TINY, ULP, UP, Floats, require
from .chebyshev import HIGHEST_DEGREE
from .taylor import DEGREE, Model, greatest

WORK = 1_500_000  # cells times operations, for one table
ROUGH_WORK = 4  # for each operation, that a cell takes besides if it has no series
BYTES_PER_WORK = 1000  # of the coefficients that are made while a polynomial is expanded
SLOW_DEGREE = 600  # at which moving a polynomial to a cell takes twice as long for each term
FINE_CELLS = 256  # over the whole range, from which the ranges of its parts are read
Cell = tuple[list[float], float]  # a series, and a bound on its remainder


class Table(NamedTuple):
    """`model` is for the cells between its `ends`. `work` is what it took to make."""

    ends: Floats
    model: Model
    work: int

    def on(self, lo: Floats, hi: Floats) -> Model:
        """The function on other cells, each of which lies within one of these."""
        cell = np.clip(np.searchsorted(self.ends, lo, "right") - 1, 0, len(self.ends) - 2)
        start, stop, terms = self.ends[cell], self.ends[cell + 1], self.model.terms[:, cell]
        require(np.all((start <= lo) & (hi <= stop)), "a cell lies across two of its function's")
        # Differences of ends lose nothing to the cells' distance from zero.
        shift = np.stack([(lo - start) + (hi - stop), hi - lo]) / (stop - start)
        line, found = Model(shift, np.full(len(lo), 4 * ULP)), Model.constant(terms[-1])
        for k in reversed(range(DEGREE)):
            found = found.times(line).plus(Model.constant(terms[k]))
        return Model(found.terms, (found.rest + self.model.rest[cell]) * UP)

    def ranges(self, lo: Floats, hi: Floats) -> tuple[Floats, Floats]:
        """The function's range on each of some ranges within the table's."""
        evenly = np.linspace(self.ends[0], self.ends[-1], FINE_CELLS + 1)[1:-1]
        ends = np.unique(np.concatenate([self.ends, evenly, lo, hi]))
        least, most = self.on(ends[:-1], ends[1:]).bounds()
        return -greatest(ends, -least, lo, hi), greatest(ends, most, lo, hi)


@lru_cache(1024)
def tabulate(formula: Formula, lo: float, hi: float, slack: float) -> Table:
    """Halves cells until each remainder is within `slack`, or as small as float64 allows."""
    require(lo < hi, "a curve's operand does not vary")
    pending, ends, rows, rests = [(lo, hi)], [lo], [], []
    degree, work = _expansion(formula)
    cell_work = 10 + (degree + degree**3 // SLOW_DEGREE**2 if degree else formula.operations)
    with flint.ctx.workprec(_precision(degree)):
        taylor = _shifter(formula, lo, hi) if degree else partial(_taylor, formula)
        while pending:
            a, b = pending.pop()
            smooth = taylor(a, b)
            terms, rest = smooth or _rough(formula, a, b)
            work += cell_work + (0 if smooth else ROUGH_WORK * (formula.operations + 10))
            afford(work <= WORK)
            rounding, middle = ULP * fsum(map(abs, terms)), a / 2 + b / 2
            if rest > slack + rounding and a < middle < b:
                pending += [(middle, b), (a, middle)]
            else:
                require(rest < inf, "a function may be unbounded on the range that is proven for its operand")
                ends.append(b)
                rows.append(terms)
                rests.append((rest + rounding) * UP + TINY)
    return Table(np.array(ends), Model(np.array(rows).T, np.array(rests)), work)


def _precision(degree: int) -> int:
    return PRECISION + 3 * degree  # an expanded polynomial's powers cancel


def _expansion(formula: Formula) -> tuple[int, int]:
    """The degree and the work of expanding, for a polynomial that is written with about as many terms.

    Both are 0 for any other formula, and where expanding would take too much of a table's work.
    """
    if not formula.is_rational:
        return 0, 0
    degrees, coefficients = list[int](), 0  # as written, since a factor of zero saves no work
    for node in formula.nodes:
        read = [degrees[a] for a in node.args]
        degrees.append(sum(read) if node.op == "mul" else max(read, default=int(node.op == "input")))
        coefficients += sum(read) + node.operations
    degree = max(degrees)
    work = coefficients * (64 + _precision(degree) // 8) // BYTES_PER_WORK
    dense = 0 < degree <= min(formula.operations, HIGHEST_DEGREE)
    return (degree, work) if dense and work <= WORK / 2 else (0, 0)


def _shifter(polynomial: Formula, lo: float, hi: float) -> Callable[[float, float], Cell | None]:
    """A polynomial is expanded once. On a cell, its remainder is then just the sum of its higher terms."""

    def line(a: Any, b: Any) -> Any:
        return flint.arb_poly([(a + b) / 2, (b - a) / 2])

    def unit(x: float) -> Any:
        return (2 * flint.arb(x) - lo - hi) / (flint.arb(hi) - lo)

    (whole,) = polynomial.fold([line(flint.arb(lo), hi)], lambda value: flint.arb_poly([fmpq(value)]))

    def on_cell(a: float, b: float) -> Cell | None:
        terms = whole(line(unit(a), unit(b))).coeffs() + [flint.arb(0)] * (DEGREE + 1)
        return _rounded(terms[: DEGREE + 1], sum(map(abs, terms[DEGREE + 1 :]), flint.arb(0)))

    return on_cell


def _rounded(terms: list[Any], remainder: Any) -> Cell | None:
    rest = remainder.abs_upper() + sum(term.rad() for term in terms)
    found = [float(term.mid()) for term in terms], float(rest.abs_upper())
    return found if np.isfinite([*found[0], found[1]]).all() else None


def _taylor(formula: Formula, lo: float, hi: float) -> Cell | None:
    """The series at the centre, and Lagrange's remainder. None at a kink, a root's zero or a pole."""
    centre, radius = (flint.arb(lo) + hi) / 2, (flint.arb(hi) - lo) / 2
    try:
        over_cell = _series(formula, flint.arb(lo).union(hi), radius)
        at_centre = _series(formula, centre, radius)[:-1]
    except (KinkError, ZeroDivisionError):
        return None
    return _rounded(at_centre, over_cell[-1]) if np.isfinite(list(map(float, over_cell))).all() else None


def _series(formula: Formula, start: Any, step: Any) -> list[Any]:
    """The first terms in s of the formula at start + step·s."""

    def series(*terms: Any) -> Any:
        return flint.arb_series(list(terms), prec=DEGREE + 2)

    def call(op: str, *operands: Any) -> Any:
        found = OPERATIONS[op].exact(*operands) if operands else series(flint.arb.pi())
        if not all(term.is_finite() for term in found.coeffs()):
            raise KinkError  # a later factor of zero could hide it
        return found

    (found,) = formula.fold([series(start, step)], lambda value: series(flint.arb(fmpq(value))), call)
    require(found.prec > DEGREE + 1, "FLINT's series have been cut short; restore flint.ctx.cap")
    return [found[k] for k in range(DEGREE + 2)]


def _rough(formula: Formula, lo: float, hi: float) -> Cell:
    """A constant, from interval arithmetic."""
    with suppress(UndefinedError):
        ball = enclose(formula, [Interval.between(lo, hi)])[0].ball()
        if np.isfinite([level := float(ball.mid()), rest := float(ball.rad())]).all():
            return [level, *[0.0] * DEGREE], rest
    return [0.0] * (DEGREE + 1), inf

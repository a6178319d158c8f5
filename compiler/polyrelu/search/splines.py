"""Proposes splines for the parts of a polynomial that are in one variable."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np
from numpy.polynomial import Chebyshev

from polyrelu_runtime.proof.subdivision import Series

from ..analysis.sampling import Floats
from ..analysis.target import Target
from ..ir.program import ONE, Atom, Form, Program, combine
from ..passes import orders
from ..passes.attempt import Candidate, Request
from . import algebraic
from .contender import Contender
from .corridor import bends, fewest_pieces
from .ranking import Ranking

MOST_KNOTS = (250, 64)  # linear, quadratic: the proof takes a time that is cubic in the latter
GRID = 4001


def propose(request: Request, ranking: Sequence[Contender]) -> Iterator[Candidate]:
    series = request.target.series
    if not series or not ranking:
        return
    ceiling = np.inf if ranking[0].too_deep else ranking[0].cost.size
    room = request.room("float32" if request.accuracy > 1e-5 else "float64") / 1.006
    for parts, rest in _separations(series):
        for whole, size in _programs(request, rest):
            curves, base = _absorb(parts, whole)
            left = ceiling - 0.85 * size * len(base.atoms) / max(len(whole.atoms), 1)
            for quadratic in (False, True):
                # Lanes need a share of the tolerance, and so may rounding.
                for share in (0.55, 0.7, 0.85) if quadratic or base.atoms else (1.0, 0.9, 0.75, 0.55):
                    build = _Builder(base)
                    if build.add_splines(curves, room * share, quadratic, left):
                        yield Candidate.found(
                            "quadratic spline" if quadratic else "linear spline", build.program()
                        )


Parts = list[tuple[int, int, Chebyshev]]  # output, variable, and the terms in that variable alone


def _separations(series: list[Series]) -> Iterator[tuple[Parts, list[Series]]]:
    """Ways to take out whole one-variable parts: all that are curved, or just those above degree two."""
    seen = set()
    for least in (2, 3, 5):
        chosen = sorted(
            {
                (o, key[0][0])
                for o, terms in enumerate(series)
                for key in terms
                if len(key) == 1 and key[0][1] >= least
            }
        )
        if chosen and len(chosen) <= 64 and tuple(chosen) not in seen:
            seen.add(tuple(chosen))
            rest, parts = [dict(terms) for terms in series], []
            for output, i in chosen:
                top = max(key[0][1] for key in rest[output] if len(key) == 1 and key[0][0] == i)
                parts.append(
                    (
                        output,
                        i,
                        Chebyshev([0.0, *(rest[output].pop(((i, n),), 0.0) for n in range(1, top + 1))]),
                    )
                )
            if sum(map(len, rest)) <= 40:
                yield parts, rest


def _programs(request: Request, rest: list[Series]) -> Iterator[tuple[Program, float]]:
    """For what the splines leave: the best algebraic program and the one that leans most on plain
    squares, with their sizes."""
    box = request.target.box
    terms = [{key: Fraction(value) for key, value in part.items()} for part in rest]
    inner = Request(Target.part(orders.ordered(terms, orders.chebyshev_tree, box), box), request.eps / 3)
    found = Ranking(inner).hear([lambda *_: algebraic.expanded(inner)]) if inner.target.series else []
    sizes = {entry.program: entry.cost.size for entry in found}
    if sizes:
        leanest = min(sizes, key=lambda program: len(program.atoms) - len(_plain_squares(program)))
        yield from ((program, sizes[program]) for program in dict.fromkeys([next(iter(sizes)), leanest]))


def _plain_squares(program: Program) -> dict[int, tuple[int, Chebyshev]]:
    """The squares of a single input that only outputs read, each as that input and its series."""
    read, found = {value for atom in program.atoms for value in atom.form}, {}
    for value, (kind, form, *_) in enumerate(program.atoms, program.inputs):
        if (
            kind == "square"
            and value not in read
            and form.keys() <= {ONE, i := max(form)}
            and i < program.inputs
        ):
            found[value] = i, Chebyshev([form.get(ONE, 0.0), form[i]]) ** 2
    return found


def _absorb(parts: Parts, program: Program) -> tuple[Parts, Program]:
    """A spline takes over the plain squares of its variable at no cost, as in xy = ((x + y)² - x² - y²)/2."""
    outputs, plain, curves = [dict(form) for form in program.outputs], _plain_squares(program), []
    for output, i, curve in parts:
        mine = [value for value in outputs[output] if value in plain and plain[value][0] == i]
        curves.append(
            (output, i, sum((plain[value][1] * outputs[output].pop(value) for value in mine), curve))
        )
    return curves, replace(program, outputs=tuple(outputs)).pruned()


def _spread(density: Floats, x: Floats, count: int) -> Floats:
    """count + 1 points with equal integrals of the density between them."""
    total = np.r_[0, np.cumsum((density[1:] + density[:-1]) * np.diff(x))]
    return np.interp(np.linspace(0, total[-1], count + 1), total, x)


class _Builder:
    """Adds splines to a program's outputs."""

    def __init__(self, base: Program) -> None:
        self.base, self.outputs = base, list(base.outputs)
        self.atoms = [atom._replace(origin=None) for atom in base.atoms]  # its schedule is not kept

    def program(self) -> Program:
        return Program(self.base.box, tuple(self.atoms), tuple(self.outputs)).pruned()

    def _add(self, atom: Atom) -> Form:
        self.atoms.append(atom)
        return {self.base.inputs + len(self.atoms) - 1: 1.0}

    def _knot(self, variable: Form, at: float, sign: float = 1.0) -> Form:
        return self._add(Atom("knot", combine((sign, variable), (-sign * at, {ONE: 1.0}))))

    def add_splines(self, parts: Parts, room: Floats, quadratic: bool, ceiling: float) -> bool:
        """False if the knots alone would take more than `ceiling` nonzeros."""
        order, divisor = (3, 124.7) if quadratic else (2, 16.0)
        plans = []
        for output, i, curve in parts:
            even = np.abs(curve.coef[1::2]).sum() < 0.02 * room[output] / len(parts)
            curve = Chebyshev(curve.coef * (np.arange(len(curve)) % 2 == 0)) if even else curve
            x = np.sin(np.linspace(0 if even else -np.pi / 2, np.pi / 2, GRID))
            density = abs(curve.deriv(order)(x) / divisor) ** (1 / order)
            plans.append(
                (output, i, curve, even, x, density + 1e-9 * room[output], np.trapezoid(density, x) + 1e-9)
            )
        # With n = mass / error^(1/order) knots for each part, this split of an output's error needs fewest.
        claims = np.array([plan[-1] for plan in plans]) ** (order / (order + 1))
        owners = np.array([plan[0] for plan in plans])
        errors = room[owners] * claims / np.bincount(owners, claims)[owners]
        counts = np.array([plan[-1] for plan in plans]) / errors ** (1 / order)
        if counts.sum() > MOST_KNOTS[quadratic] or counts.sum() * (order + 1) * 0.85 > ceiling:
            return False
        for (output, i, curve, even, x, density, _), error, count in zip(plans, errors, counts, strict=True):
            variable: Form = {i: 1.0}
            if even:
                halves = combine((1.0, self._knot(variable, 0)), (1.0, self._knot(variable, 0, -1)))
                variable = self._add(Atom("sum", halves))
            if quadratic:
                form = self._quadratic(variable, curve, x, density, error, count)
            else:
                form = self._linear(
                    variable,
                    curve,
                    _spread(density + density.mean() / 3, x, int(20 * count) + 100),
                    error * 0.996,
                )
            self.outputs[output] = combine((1.0, self.outputs[output]), (1.0, form))
        return True

    def _linear(self, variable: Form, curve: Chebyshev, x: Floats, error: float) -> Form:
        y = curve(x)

        def hinges(start: int | None, tolerance: float) -> tuple[float, list[tuple[float, float, float]]]:
            """A constant and (knot, direction, weight)s: from the left end, or outwards from a flat piece."""
            if start is None:
                pieces = fewest_pieces(x, y, tolerance)
                slope, intercept = pieces[0]
                return slope * x[0] + intercept, [
                    (x[0], 1, slope),
                    *((at, 1, turn) for at, turn in bends(pieces)),
                ]
            beside = y[start + (1 if start + 1 < len(y) else -1)]
            level = y[start] + 0.999 * tolerance * np.sign(beside - y[start])
            sides = [(1, x[start:], y[start:]), (-1, -x[start::-1], y[start::-1])]
            found = [
                (way, bends(fewest_pieces(xs, ys, tolerance, level))) for way, xs, ys in sides if len(xs) > 1
            ]
            return level, [(way * at, way, turn) for way, turns in found for at, turn in turns]

        # A flat piece spares the neuron that would carry the linear term.
        turning = (np.flatnonzero(np.diff(np.sign(np.diff(y)))) + 1).tolist()
        slopes, few = abs(np.diff(y) / np.diff(x)), len(x) < 700
        flat = [k for k in (0, len(x) - 1) if slopes[min(k, len(x) - 2)] * (x[1] - x[0]) < error / 2]
        starts: list[int | None] = [*flat, None, *turning[:2]]
        starts = starts if few else starts[:1]
        found = {start: hinges(start, error) for start in starts}
        start = min(found, key=lambda start: len(found[start][1]) - 0.5 * (start is None))
        best, lo, hi = found[start], 0.7 * error, error
        for _ in range(3 * few):  # as close a fit as the same number of knots allows
            trial = hinges(start, middle := (lo + hi) / 2)
            best, lo, hi = (trial, lo, middle) if len(trial[1]) <= len(best[1]) else (best, middle, hi)
        terms = [(weight, self._knot(variable, at, way)) for at, way, weight in best[1]]
        return combine((best[0], {ONE: 1.0}), *terms)

    def _quadratic(
        self, variable: Form, curve: Chebyshev, x: Floats, density: Floats, error: float, count: float
    ) -> Form:
        """g + φ² - ψ², all three piecewise linear. φ and ψ zigzag, so that their lanes are short."""
        inner = np.linspace(0, 1, 33)[:, None]
        for pieces in range(max(int(count) - 1, 1), 2 * int(count) + 8):
            ends = _spread(density + density.mean() / 8, x, pieces)
            for _ in range(12):
                # Each piece passes through its ends, and has the bulge that errs least between them.
                y = curve(ends[:-1] + inner * np.diff(ends))
                over = y - y[0] - inner * (y[-1] - y[0])
                bulge = (over[7] + over[25]) / (2 * inner[7] * inner[25])
                misses = abs(over - bulge * inner * (1 - inner)).max(0) * 1.005
                if misses.max() <= error:
                    break
                total = np.r_[0, np.cumsum(np.maximum(misses, 0.2 * error) ** (1 / 4))]
                ends = np.interp(np.linspace(0, total[-1], pieces + 1), total, ends)
            if misses.max() <= error:
                break
        knots = [self._knot(variable, at) for at in ends[:-1]]

        def broken_line(values: Floats) -> Form:
            turns = np.diff(np.diff(values) / np.diff(ends), prepend=0)
            return combine((values[0], {ONE: 1.0}), *zip(turns.tolist(), knots, strict=True))

        rest, squares = curve(ends), []
        for sign in (1.0, -1.0):
            if (rises := np.sqrt(np.maximum(-sign * bulge, 0))).any():
                values = _zigzag(rises)
                scale = abs(values).max()
                squares.append((sign * scale**2, self._add(Atom("square", broken_line(values / scale)))))
                rest = rest - sign * values**2
        return combine((1.0, broken_line(rest)), *squares)


def _zigzag(rises: Floats) -> Floats:
    """Values that step up or down by each rise in turn, centred, in the narrowest band that a scan finds."""
    values: Floats = np.linspace(-0.5, 0.5, 41) * rises.max()
    paths = [values]
    for rise in rises:
        paths.append(values := values - rise * np.where(values > 0, 1, -1))
    table = np.array(paths)
    best: Floats = table[:, np.ptp(table, axis=0).argmin()]
    return best - float(best.min() + best.max()) / 2

"""An output of one variable as one broken line, which is proven against the formula's Taylor models.

A network saves neurons by folding and squaring. A solver does better with the fewest pieces, side by side.
"""

from __future__ import annotations

from contextlib import suppress
from fractions import Fraction
from itertools import pairwise

import numpy as np

from ..errors import InputError, ProofError
from ..function.exact import TooLargeError, afford
from ..function.formula import Builder, Formula
from ..function.intervals import Interval, UndefinedError, enclose, fmpq, fraction
from ..function.operations import on_arrays
from ..function.problem import Box
from ..proof.arithmetic import ULP, UP, Floats, require
from ..proof.table import tabulate
from .system import Exact, Form, Pieces, System, combine

MOST_PIECES = 200  # past which the network's folds, with a binary for each doubling, are the better way
SLACK = 2.0**-11  # of the bound: what the proof may lose. It makes some tens of cells for each piece
MOST_CELLS = 300 * MOST_PIECES
SAMPLES = 8 * MOST_PIECES  # from which the number of pieces is guessed


def curve(
    system: System, formula: Formula, box: Box, bound: float, inputs: list[Form], way: int
) -> Form | None:
    """The formula to within its bound, if it is a function of one input that few pieces can follow.

    It may also read too high if `way` is 1, and too low if that is -1.
    """
    read = [int(node.value) for node in formula.nodes if node.op == "input"]
    varying = [i for i in read if box[i][0] < box[i][1]]
    if len(varying) != 1 or not bound:
        return None
    with suppress(TooLargeError, ProofError, InputError, UndefinedError):
        scaled, level = _in_units(formula, box, varying[0], Fraction(bound))
        afford(_guess_pieces(scaled) <= MOST_PIECES)
        corners, values = ([fmpq(each) for each in row] for row in _fit(*_corridor(scaled)).tolist())
        pieces = Pieces(system, inputs[varying[0]], corners, _firm(corners, values, way))
        return combine((fmpq(level), system.unit), (fmpq(bound), pieces.line(values)))
    return None


def _in_units(formula: Formula, box: Box, i: int, bound: Fraction) -> tuple[Formula, Fraction]:
    """(f - level)/bound as input i runs over [0, 1], and that level. Exact, so no box loses its digits."""
    level = fraction(enclose(formula, [Interval.point(lo) for lo, _ in box])[0].lo)
    build, (start, stop) = Builder(), box[i]
    inputs = [build.const(lo) for lo, _ in box]
    inputs[i] = build.add([inputs[i], build.scale(build.input(0), stop - start)])
    value = build.copy(formula, inputs)[formula.roots[0]]
    return build.finish([build.scale(build.add([value, build.const(-level)]), 1 / bound)]), level


def _guess_pieces(formula: Formula) -> float:
    """A piece of width h is within 1 of a curve whose second derivative is 16/h². NaN if floats fail."""
    with np.errstate(all="ignore"), suppress(OverflowError):
        (values,) = formula.fold(
            [np.linspace(0, 1, SAMPLES)],
            lambda number: np.full(SAMPLES, float(number)),
            lambda op, *operands: on_arrays(op, *operands) if operands else np.full(SAMPLES, np.pi),
        )
        return float(np.sqrt(abs(np.diff(values, 2)) / 16).sum())
    return np.nan


def _corridor(formula: Formula) -> tuple[Floats, Floats, Floats]:
    """Points, a floor and a ceiling. A line that is between them at both ends of a cell is within 1."""
    table = tabulate(formula, 0.0, 1.0, SLACK / 2)
    require(np.all(table.model.rest <= SLACK), "float64 cannot follow the formula")
    points = table.ends
    while True:
        model = table.on(points[:-1], points[1:])
        bent = abs(model.terms[2:]).sum(0)
        finer = np.union1d(points, (points[:-1] / 2 + points[1:] / 2)[bent > SLACK])
        if len(finer) == len(points):
            break
        afford(len(points := finer) <= MOST_CELLS)
    room = 1 - (bent + model.rest + 4 * ULP * (model.size + 1)) * UP
    left, right = model.terms[0] - model.terms[1], model.terms[0] + model.terms[1]
    floor = np.maximum(np.r_[left - room, -np.inf], np.r_[-np.inf, right - room])
    return points, floor, np.minimum(np.r_[left + room, np.inf], np.r_[np.inf, right + room])


def _fit(points: Floats, floor: Floats, ceiling: Floats) -> Floats:
    """[2, corners]: a broken line in the corridor. It is checked, with room for the check's own rounding."""
    rounding = 8 * ULP * max(abs(floor).max(), abs(ceiling).max())
    low, high = floor + 2 * rounding, ceiling - 2 * rounding
    require(np.all(low < high), "float64 cannot follow the formula")
    lines = (_greedy(points, low, high, start) for start in ((low[0] + high[0]) / 2, low[0], high[0]))
    found = np.array(min(lines, key=len)).T
    values = np.interp(points, *found)
    require(np.all((floor + rounding <= values) & (values <= ceiling - rounding)), "the line strays")
    return found


def _greedy(points: Floats, low: Floats, high: Floats, start: float) -> list[tuple[float, float]]:
    """Each piece runs as far as it can."""
    corners, k = [(points[0], start)], 0
    while k < len(points) - 1:
        (x, y), ahead = corners[-1], slice(k + 1, None)
        least = np.maximum.accumulate((low[ahead] - y) / (points[ahead] - x))
        most = np.minimum.accumulate((high[ahead] - y) / (points[ahead] - x))
        count = int(np.count_nonzero(least <= most))
        k += count
        corners.append((points[k], y + (least[count - 1] + most[count - 1]) / 2 * (points[k] - x)))
        afford(len(corners) <= 2 * MOST_PIECES)
    return corners


def _firm(corners: list[Exact], values: list[Exact], way: int) -> list[int]:
    """The corners at which filling the pieces out of order would move the line against `way`."""
    slopes = [(d - c) / (b - a) for (a, b), (c, d) in zip(pairwise(corners), pairwise(values), strict=True)]
    return [k for k, (before, after) in enumerate(pairwise(slopes), 1) if way * (after - before) <= 0]

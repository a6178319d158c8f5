"""A curve as the broken line with the fewest knots."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from ...analysis.sampling import Floats
from ...gadgets.knot import SIZE
from ...ir.program import ONE, Draft, Form, combine
from ..settings import Splines
from .corridor import bends, fewest_pieces
from .curve import Curve, Option, Spline, knot

Hinge = tuple[float, float, float]  # where it bends, which way it points, and its weight


class Line(NamedTuple):
    level: float
    hinges: list[Hinge]

    @property
    def size(self) -> int:
        return SIZE * len(self.hinges) + (1 if self.level else 0)


def linear(curve: Curve) -> Option:
    knots = curve.pieces(2)[-1] + len(curve.kinks) + 0.5
    return Option(
        "linear spline", SIZE * knots if knots <= Splines.MOST_KNOTS else np.inf, 1, partial(_build, curve)
    )


def _build(curve: Curve) -> Spline:
    pieces = curve.pieces(2)
    # Flat stretches need points too.
    pieces += (pieces[-1] / 3 + 3) * (curve.x - curve.x[0]) / np.ptp(curve.x)
    count = int(Splines.POINTS_PER_PIECE * pieces[-1])
    x = np.unique(np.r_[np.interp(np.linspace(0, pieces[-1], count), pieces, curve.x), curve.kinks])
    y, allowed = curve.function(x), Splines.BETWEEN_POINTS * curve.allowed(x)

    few = pieces[-1] < Splines.FEW_PIECES
    starts = _flat_places(x, y)[: Splines.STARTS if few else 1]
    makers = [partial(_from_flat, x, y, start, None) for start in starts]
    gentle = abs(np.diff(y) / np.diff(x)).max() * np.ptp(x) < Splines.STEEPEST * np.ptp(y)
    if few and gentle:  # the output needs no bias if the flat piece is at zero, or if there is none
        makers += [
            partial(_from_flat, x, y, k, 0.0) for k in starts if abs(y[k]) < Splines.TIGHTEST * allowed[k]
        ]
        makers.append(partial(_from_slope, x, y))
    line, make = min(((make(allowed), make) for make in makers), key=lambda each: each[0].size)
    too_tight, share = Splines.TIGHTEST, 1.0
    for _ in range(Splines.BISECTIONS if few else 0):  # as close a fit as the same size allows
        trial = make((middle := (too_tight + share) / 2) * allowed)
        if trial.size <= line.size:
            line, share = trial, middle
        else:
            too_tight = middle
    level, hinges = line

    def write(draft: Draft, variable: Form) -> Form:
        return combine((level, {ONE: 1.0}), *((w, knot(draft, variable, at, way)) for at, way, w in hinges))

    return Spline(write, share, np.array([at for at, _, _ in hinges]))


def _flat_places(x: Floats, y: Floats) -> list[int]:
    """The ends and the turning points, flattest first. A flat piece there needs no neuron for its slope, and
    knots that point away from it have no large terms to cancel."""
    slopes = np.diff(y) / np.diff(x)
    turning = np.flatnonzero(np.diff(np.sign(slopes))) + 1
    ends = sorted((0, len(x) - 1), key=lambda k: abs(slopes[min(k, len(slopes) - 1)]))
    gentle = abs(slopes[min(ends[0], len(slopes) - 1)]) < Splines.FLAT_END * abs(slopes).max()
    inner = sorted(turning.tolist(), key=lambda k: abs(x[k] - (x[0] + x[-1]) / 2))
    return [ends[0], *inner, ends[1]] if gentle else [*inner[:1], *ends, *inner[1:]]


def _longest_level(y: Floats, allowed: Floats, start: int) -> float:
    """The one that stays within the tolerance for longest, on both sides of the start."""
    order = np.argsort(abs(np.arange(len(y)) - start), kind="stable")
    floors, ceilings = (
        np.maximum.accumulate((y - allowed)[order]),
        np.minimum.accumulate((y + allowed)[order]),
    )
    last = np.flatnonzero(floors < ceilings)[-1]
    return float(floors[last] + ceilings[last]) / 2


def _from_flat(x: Floats, y: Floats, start: int, level: float | None, allowed: Floats) -> Line:
    """Knots outwards from a flat piece, both ways."""
    level = _longest_level(y, allowed, start) if level is None else level
    hinges: list[Hinge] = []
    for way in (1, -1):
        if len(side := x[start::way]) > 1:
            pieces = fewest_pieces(way * side, y[start::way], allowed[start::way], level)
            hinges += [(way * at, way, turn) for at, turn in bends(pieces)]
    return Line(level, hinges)


def _from_slope(x: Floats, y: Floats, allowed: Floats) -> Line:
    """A first piece that keeps its sign is one knot that is always on."""
    pieces = fewest_pieces(x, y, allowed, None)
    (slope, intercept), hinges = pieces[0], [(at, 1.0, turn) for at, turn in bends(pieces)]
    first, last = slope * x[[0, -1]] + intercept
    if first * last <= 0 or abs(first) > Splines.FURTHEST_ZERO * abs(last - first):
        return Line(float(first), [(float(x[0]), 1.0, slope), *hinges])
    way = float(np.sign(slope * first))
    return Line(0.0, [(-intercept / slope, way, way * slope), *hinges])

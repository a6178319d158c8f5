"""A curve as the broken line with the fewest knots."""

from __future__ import annotations

from functools import partial

import numpy as np

from ...analysis.sampling import Floats
from ...gadgets.knot import SIZE
from ...ir.program import ONE, Draft, Form, combine
from ..settings import Splines
from .corridor import bends, fewest_pieces
from .curve import Curve, Option, Spline, knot

Hinge = tuple[float, float, float]  # where it bends, which way it points, and its weight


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
    found = {
        start: _hinges(x, y, allowed, start) for start in _flat_places(x, y)[: Splines.STARTS if few else 1]
    }
    start = min(found, key=lambda start: len(found[start][1]))
    (level, hinges), too_tight, share = found[start], Splines.TIGHTEST, 1.0
    for _ in range(Splines.BISECTIONS if few else 0):  # as close a fit as the same number of knots allows
        trial = _hinges(x, y, (middle := (too_tight + share) / 2) * allowed, start)
        if len(trial[1]) <= len(hinges):
            (level, hinges), share = trial, middle
        else:
            too_tight = middle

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


def _hinges(x: Floats, y: Floats, allowed: Floats, start: int) -> tuple[float, list[Hinge]]:
    """A level, and the knots outwards from it both ways."""
    order = np.argsort(abs(np.arange(len(x)) - start), kind="stable")
    floors, ceilings = (
        np.maximum.accumulate((y - allowed)[order]),
        np.minimum.accumulate((y + allowed)[order]),
    )
    last = np.flatnonzero(floors < ceilings)[-1]
    level = float(floors[last] + ceilings[last]) / 2  # which stays within the tolerance for longest
    hinges: list[Hinge] = []
    for way in (1, -1):
        if len(side := x[start::way]) > 1:
            pieces = fewest_pieces(way * side, y[start::way], allowed[start::way], level)
            hinges += [(way * at, way, turn) for at, turn in bends(pieces)]
    return level, hinges

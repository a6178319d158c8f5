"""A curve as g + φ² - ψ², all three piecewise linear. φ and ψ zigzag, so that their lanes are short."""

from __future__ import annotations

from functools import partial
from math import log

import numpy as np

from ...analysis.sampling import Floats
from ...gadgets.lane import LEVEL_SIZE
from ...ir.errors import CandidateError
from ...ir.program import ONE, Draft, Form, combine
from ..settings import Splines
from .curve import Curve, Option, Spline, knot

ACROSS = (1 - np.cos(np.linspace(0, np.pi, 41)))[:, None] / 2  # where a piece is sampled
PEAKS = [12, 28]  # of those, the two nearest to where a cubic errs most
TRIALS = np.linspace(0, 1, 13)[1:]  # of the stretch in which a piece's end is looked for
ZIGZAG_STARTS = 41


def spline_share(pieces: float) -> float:
    """The one at which a little more saves as many nonzeros in knots as it costs in two lanes."""
    saved = Splines.QUADRATIC_KNOT * pieces / 3
    return saved / (saved + 2 * LEVEL_SIZE)


def quadratic(curve: Curve) -> Option:
    """The spline takes a share of the tolerance, and leaves the rest to its lanes."""
    whole, straight = curve.pieces(3), curve.pieces(2)
    share = spline_share(whole[-1] + 1)
    count = whole[-1] / share ** (1 / 3) + len(curve.kinks) + 1
    if not count <= min(Splines.MOST_KNOTS, straight[-1] + 1):
        return Option("quadratic spline", np.inf, 2, partial(_build, curve, share))
    ends = np.interp(np.linspace(0, whole[-1], int(count) + 1), whole, curve.x)
    ends[[0, -1]] = curve.x[[0, -1]]
    bulges = np.diff(curve.function(np.linspace(ends[:-1], ends[1:], 3)), 2, axis=0)[0] * 2
    size, depth, room = Splines.QUADRATIC_KNOT * count, 0.0, (1 - share) * curve.tolerance.min()
    for sign in (1, -1):
        if (bulge := (sign * bulges).max()) > room:
            size += LEVEL_SIZE * log(1 + bulge / room / 2) + Splines.GATHERED_LANE
            depth = max(depth, log(1 + bulge / room / 2, 4))
    return Option("quadratic spline", size, 2 + depth, partial(_build, curve, share))


def _bulges(curve: Curve, starts: Floats | float, stops: Floats) -> tuple[Floats, Floats]:
    """Each piece passes through its ends. Returns the bulge that errs least between them, and that error."""
    x = starts + ACROSS * (stops - starts)
    y = curve.function(x)
    over, arch = y - y[0] - ACROSS * (y[-1] - y[0]), ACROSS * (1 - ACROSS)
    bulge = over[PEAKS].sum(0) / arch[PEAKS].sum()
    return bulge, (abs(over - bulge * arch) / curve.allowed(x)).max(0) / Splines.BETWEEN_POINTS


def _ends(curve: Curve, share: float) -> Floats:
    """Each piece reaches as far as it can, short of a kink, while its samples can miss no feature."""
    pieces, ends = curve.pieces(3), [float(curve.x[0])]
    stops = np.r_[curve.kinks, curve.x[-1]]
    while (start := ends[-1]) < curve.x[-1]:
        furthest = int(np.searchsorted(pieces, np.interp(start, curve.x, pieces) + Splines.LONGEST_PIECE)) + 1
        good, bad = start, min(curve.x[min(furthest, len(pieces) - 1)], stops[stops > start][0])
        while bad - good > Splines.END_WITHIN * (good - start):
            trials = np.r_[good + TRIALS[:-1] * (bad - good), bad]
            fitting = int(np.cumprod(_bulges(curve, start, trials)[1] <= share).sum())
            if trials[0] <= good or len(ends) > 2 * Splines.MOST_KNOTS:
                raise CandidateError("a curve is too steep for a spline")
            good, bad = trials[fitting - 1] if fitting else good, trials[min(fitting, len(trials) - 1)]
        ends.append(float(good))
    return np.array(ends)


def _build(curve: Curve, share: float) -> Spline:
    ends = _ends(curve, share)
    if 2 < len(ends) < Splines.FEW_PIECES:  # the last piece is short, so spread what it spares over all
        pieces = curve.pieces(3)
        last = pieces[-1] - np.interp(ends[-2], curve.x, pieces)
        spare = 1 - last * (len(ends) - 1) / pieces[-1]
        evener = _ends(curve, share * (1 - max(spare, 0) / len(ends)) ** 3)
        ends = evener if len(evener) <= len(ends) else ends
    bulges, errors = _bulges(curve, ends[:-1], ends[1:])
    lines, rest = [], curve.function(ends)
    for sign in (1.0, -1.0):
        needed = -sign * bulges > Splines.FAINT_BULGE * curve.tolerance.min()
        if needed.any():
            values = zigzag(np.sqrt(np.where(needed, -sign * bulges, 0)))
            lines.append((sign * abs(values).max() ** 2, values / abs(values).max()))
            rest = rest - sign * values**2
    anchor = _anchor(ends)

    def write(draft: Draft, variable: Form) -> Form:
        right = [knot(draft, variable, at) for at in ends[anchor:-1].tolist()]
        left = [knot(draft, variable, at, -1.0) for at in ends[anchor:0:-1].tolist()]

        def broken_line(values: Floats) -> Form:
            turns = [
                np.diff(np.diff(values[anchor::way]) / abs(np.diff(ends[anchor::way])), prepend=0)
                for way in (1, -1)
            ]
            weights = np.concatenate(turns).tolist()
            return combine((float(values[anchor]), {ONE: 1.0}), *zip(weights, right + left, strict=True))

        squares = [(float(weight), {draft.add("square", broken_line(line)): 1.0}) for weight, line in lines]
        return combine((1.0, broken_line(rest)), *squares)

    return Spline(write, float(errors.max()) + Splines.FAINT_BULGE / 4, ends)


def _anchor(ends: Floats) -> int:
    """The end that the knots point away from. Short pieces need large weights, best on only briefly."""
    turns = 1 / np.diff(ends)
    middles = (ends[1:] + ends[:-1]) / 2
    to_left = np.cumsum(np.r_[0, turns * (middles - ends[0])])
    to_right = np.cumsum(np.r_[0, (turns * (ends[-1] - middles))[::-1]])
    terms = to_left + to_right[::-1]
    terms[1:-1] *= Splines.INNER_ANCHOR
    return int(terms.argmin())


def zigzag(rises: Floats) -> Floats:
    """Values that step up or down by each rise in turn, centred, in the narrowest band that a scan finds."""
    values: Floats = np.linspace(-0.5, 0.5, ZIGZAG_STARTS) * rises.max()
    paths = [values]
    for rise in rises:
        paths.append(values := values - rise * np.where(values > 0, 1, -1))
    table = np.array(paths)
    best: Floats = table[:, np.ptp(table, axis=0).argmin()]
    return best - float(best.min() + best.max()) / 2

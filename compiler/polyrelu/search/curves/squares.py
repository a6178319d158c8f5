"""A smooth curve as a few squares, found by the search for polynomials."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from math import log, log2, sqrt

import numpy as np

from ...analysis.sampling import Floats
from ...analysis.target import Target
from ...gadgets.lane import LEVEL_SIZE
from ...ir.program import ONE, Draft, Form, combine
from ...passes.attempt import Request
from .. import algebraic, fitting
from ..ranking import Ranking
from ..settings import Folds, Series
from .curve import Curve, Option, Spline
from .folds import Fold
from .series import as_formula, interpolated

UNIT = ((Fraction(-1), Fraction(1)),)


def by_squares(
    curves: Sequence[Curve], folds: Sequence[Fold], ceiling: float, effort: float
) -> Option | None:
    """folds[k] takes curves[k] to the next. Only the most promising curve is searched, if any may pass the
    ceiling. A series takes the place of a last fold, since its symmetry then leaves out half the terms."""
    found = []
    for k, curve in enumerate(curves):
        function, span = _mirrored(folds[k]) if k < len(folds) else (curve.function, tuple(curve.x[[0, -1]]))
        allowed = float(curve.tolerance.min())
        series = None if len(curve.kinks) else interpolated(function, span, Series.SHARE * allowed)
        if series is not None:
            found.append((_hoped_size(series, allowed) + Folds.SIZE * k, k, series, span, allowed))
    if not found or (best := min(found, key=lambda each: each[0]))[0] > ceiling:
        return None
    _, k, series, span, allowed = best
    option = _search(series, span, allowed, ceiling, effort)
    for fold in reversed(folds[:k]):
        option = option and fold.around(option)
    return option


def _mirrored(fold: Fold) -> tuple[Callable[[Floats], Floats], tuple[float, float]]:
    """The curve, continued so that the fold's centre is in the middle of its range."""

    def function(x: Floats) -> Floats:
        s = x - fold.centre
        return fold.level + fold.slope * s + fold.inner.function(abs(s)) * (np.sign(s) if fold.odd else 1)

    return function, (fold.centre - fold.inner.x[-1], fold.centre + fold.inner.x[-1])


def _hoped_size(series: Floats, allowed: float) -> float:
    """That of the fewest squares that could reach its degree, and hold as many weights as it has terms."""
    squares = max(log2(max(len(series) - 1, 2)), sqrt(2 * np.count_nonzero(series[2:])) - 1)
    return Series.HOPE * squares * LEVEL_SIZE * log(1 + abs(series[2:]).sum() / allowed)


def _search(
    series: Floats, span: tuple[float, float], allowed: float, ceiling: float, effort: float
) -> Option | None:
    target = Target.part(as_formula(series, UNIT), UNIT)
    request = Request(target, np.array([(1 - Series.SHARE) * allowed]))
    ranking = Ranking(request)
    ranking.hear([lambda *_: algebraic.expanded(request)])
    if effort and ranking.ranked and ranking.ranked[0].cost.size * Series.FIT_GAINS < ceiling:
        ranking.hear([partial(fitting.propose, effort=effort)])
    if not ranking.ranked:
        return None
    (best, *_), (lo, hi) = ranking.ranked, span
    residual = float(request.forecast(best.program, True).residual[0])

    def write(draft: Draft, variable: Form) -> Form:
        unit = combine((2 / (hi - lo), variable), ((lo + hi) / (lo - hi), {ONE: 1.0}))
        return draft.include(best.program, [unit])[0]

    spline = Spline(write, Series.SHARE + residual / allowed, np.empty(0))
    return Option("squares", best.cost.size, best.cost.depth - 1, lambda: spline)

"""A smooth curve as φ²·g + h, all three piecewise linear: a cubic spline, whose knots and squares are fitted.

Its pieces shrink as eps^(1/4), where a quadratic spline's do as eps^(1/3). φ zigzags, so every lane is short.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ...analysis.sampling import Floats
from ...ir.program import ONE, Draft, Form, Program, combine
from ..fitting.goal import Goal
from ..fitting.runs import best_guess, roughly_fitted
from ..settings import Cubics
from .curve import Curve, Option, Spline, knot
from .folds import Fold
from .quadratic import zigzag
from .squares import UNIT


def by_cubic(curves: Sequence[Curve], folds: Sequence[Fold], ceiling: float, effort: float) -> Option | None:
    """On what is left after all the folds, if that may pass the ceiling."""
    curve, allowed = curves[-1], curves[-1].tolerance.min(keepdims=True)
    centre, radius = float(curve.x[-1] + curve.x[0]) / 2, float(curve.x[-1] - curve.x[0]) / 2

    def function(points: Floats) -> Floats:
        return curve.function(np.clip(centre + radius * points, curve.x[0], curve.x[-1]))

    unit = Curve(function, (curve.x - centre) / radius, np.repeat(allowed, len(curve.x)))
    pieces = unit.pieces(4)
    hoped = Cubics.KNOT * pieces[-1] + Cubics.LANES
    if len(curve.kinks) or not 1 < pieces[-1] < Cubics.MOST_PIECES or hoped > ceiling:
        return None
    goal = Goal(UNIT, function, allowed, terms=0, degree=3, most_generations=2)
    if not (fitted := best_guess(goal, _guesses(unit, goal), ceiling, effort)):
        return None
    program = fitted.dense.tidy().program(UNIT, allowed)

    def write(draft: Draft, variable: Form) -> Form:
        return draft.include(program, [combine((1 / radius, variable), (-centre / radius, {ONE: 1.0}))])[0]

    bends = np.clip(fitted.dense.bends(), -1, 1)
    at_bends = abs(fitted.dense.at(bends[None]).forms[-1] - function(bends) / allowed).max(initial=0)
    spline = Spline(write, max(fitted.miss, at_bends), centre + radius * bends)
    option = Option("cubic spline", fitted.size, Cubics.DEPTH, lambda: spline)
    for fold in reversed(folds):
        option = fold.around(option)
    return option


def _guesses(curve: Curve, goal: Goal) -> Iterator[Program]:
    """The derivatives suggest the first pieces, and rough fits then show where more are needed, or fewer."""
    by_fourth, by_third = curve.pieces(4), curve.pieces(3)
    x, pieces = curve.x, by_fourth + Cubics.BY_THIRD * by_fourth[-1] * by_third / by_third[-1]
    for _ in range(Cubics.SPACINGS):
        dense = roughly_fitted(goal, _guess(curve, _ends(x, pieces), 0))
        x = np.unique(np.clip(np.r_[-1, dense.bends(), 1], -1, 1))
        points = np.linspace(x[:-1], x[1:], Cubics.ACROSS)
        fitted = dense.at(points.reshape(1, -1)).forms[-1].reshape(points.shape)
        errors = abs(fitted - curve.function(points) / goal.eps).max(0)
        if not np.isfinite(errors).all():  # the guess found no curvature to go by
            return
        pieces = np.append(0, np.cumsum(np.clip((errors / Cubics.PIECE_ERROR) ** (1 / 4), *Cubics.SPLIT)))
    for share, lean in Cubics.GUESSES:
        yield _guess(curve, _ends(x, share * pieces), lean)


def _ends(x: Floats, pieces: Floats) -> Floats:
    return np.interp(np.linspace(0, pieces[-1], 2 + int(pieces[-1])), pieces, x)


def _guess(curve: Curve, ends: Floats, lean: float) -> Program:
    """The second and third derivatives match where g is the cube root of the second, and φ′ is ±g/√2.

    The product takes two squares. With a `lean` it takes one, (g + lean·φ²)², and the fit mends the rest.
    """
    draft, ways = Draft(UNIT), np.where(ends[1:-1] < 0, -1.0, 1.0)
    hinges = [knot(draft, {0: 1.0}, at, way) for at, way in zip(ends[1:-1], ways, strict=True)]
    at_ends = np.c_[np.ones(len(ends)), ends, np.maximum(ways * (ends[:, None] - ends[1:-1]), 0)]

    def broken_line(values: Floats) -> Form:
        weights = np.linalg.solve(at_ends, values).tolist()
        return combine(*zip(weights, [{ONE: 1.0}, {0: 1.0}, *hinges], strict=True))

    g = np.cbrt(np.interp(ends, (curve.x[1:] + curve.x[:-1]) / 2, curve.derivative(2)))
    phi = zigzag(np.diff(ends) * np.sqrt((g[:-1] ** 2 + g[:-1] * g[1:] + g[1:] ** 2) / 6))
    scale = float(abs(phi).max() ** 2 * abs(g).max() / 2)
    g, phi = g / abs(g).max(), phi / abs(phi).max()
    arch, arch_at_ends = {draft.add("square", broken_line(phi)): 2.0, ONE: -1.0}, 2 * phi**2 - 1
    if lean:
        curved = {draft.add("square", combine((lean, arch), (1.0, broken_line(g)))): scale / lean / 2}
        rest = curve.function(ends) - scale / lean / 2 * (lean * arch_at_ends + g) ** 2
    else:
        a, b = draft.add("sum", arch), draft.add("sum", broken_line(g))
        curved = {draft.add("square", {a: 1.0, b: sign}): sign * scale / 4 for sign in (1.0, -1.0)}
        rest = curve.function(ends) - scale * arch_at_ends * g
    # The output also reads φ², with a weight that is yet to be found.
    return draft.finish([combine((1.0, broken_line(rest) | curved), (Cubics.FAINT * scale, arch))])

"""A curve that is even or odd about some point, but for a line, needs only its longer side approximated.

Folding again and again takes k periods in log k layers.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...analysis.sampling import Floats
from ...ir.program import ONE, Draft, Form, combine
from ..settings import Folds
from .curve import Curve, Option, Spline, knot


@dataclass(frozen=True, eq=False)
class Fold:
    """The curve is level + slope·s + g(|s|) in s = x - centre, with g taking the sign of s if `odd`."""

    curve: Curve
    centre: float
    odd: bool
    level: float
    slope: float

    @property
    def way(self) -> int:
        """Towards the longer side."""
        return 1 if self.curve.x[-1] - self.centre >= self.centre - self.curve.x[0] else -1

    def _side(self, way: int, s: Floats) -> Floats:
        rest = self.curve.function(self.centre + way * s) - self.level - self.slope * way * s
        return way * rest if self.odd else rest

    @cached_property
    def _grid(self) -> tuple[Floats, Floats, Floats]:
        """Distances from the centre, with the tolerance there and the gap between the two sides."""
        offsets = self.way * (self.curve.x - self.centre)
        s = np.r_[0, np.sort(offsets[offsets > Folds.NEAREST * offsets.max()])]
        other = np.minimum(s, -offsets.min())
        gap = abs(self._side(self.way, other) - self._side(-self.way, other))
        both = (
            self.curve.allowed(self.centre + self.way * s),
            self.curve.allowed(self.centre - self.way * other),
        )
        return s, np.where(other < s, both[0], np.minimum(*both)), gap

    @property
    def mismatch(self) -> float:
        """As a share of the tolerance."""
        _, allowed, gap = self._grid
        return float((gap / allowed).max())

    @cached_property
    def inner(self) -> Curve:
        s, allowed, _ = self._grid
        kinks = np.sort(self.way * (self.curve.kinks - self.centre))
        return Curve(lambda s: self._side(self.way, s), s, allowed * (1 - self.mismatch), kinks[kinks > s[1]])

    def around(self, option: Option) -> Option:
        """The whole curve, from an option for its side."""
        name = option.name if option.name.startswith("folded") else f"folded {option.name}"
        size = option.size + Folds.SIZE + (Folds.SIGN + option.depth if self.odd else 0)
        size += option.depth + 1 if self.slope else 0
        return Option(
            name, size, option.depth + (3 if self.odd else 1.5), lambda: self._build(option.build())
        )

    def _build(self, side: Spline) -> Spline:
        s, g = self.inner.x, self.inner.y
        sign = 1.0 if g.max() >= -g.min() else -1.0
        steepest = (1 + Folds.MARGIN) * float((sign * g[1:] / s[1:]).max())

        def write(draft: Draft, variable: Form) -> Form:
            right, left = knot(draft, variable, self.centre), knot(draft, variable, self.centre, -1.0)
            value = side.write(draft, {draft.add("sum", right | left): 1.0})
            if self.odd and len(value) > 1:
                # Where 0 <= g <= steepest·|s|, g - 2·relu(g - steepest·relu(s)) is g with the sign of s.
                value = {draft.add("sum", value): 1.0}
                over = draft.add("knot", combine((sign, value), (-steepest, right)))
                value[over] = -2 * sign
            return combine((1.0, value), (self.level, {ONE: 1.0}), (self.slope, right), (-self.slope, left))

        bends = self.centre + np.r_[0, side.bends, -side.bends]
        share = self.mismatch + side.share * (1 - self.mismatch)
        return Spline(write, share, bends[(self.curve.x[0] <= bends) & (bends <= self.curve.x[-1])])


def best_fold(curve: Curve) -> Fold | None:
    """The one that spares the most pieces. An even fold is the cheaper, so an odd one must spare more."""
    pieces = curve.pieces(2)
    first, median, third = np.interp(pieces[-1] * np.array([0.25, 0.5, 0.75]), pieces, curve.x).tolist()

    def spared(centre: float, odd: bool) -> float:
        before = float(np.interp(centre, curve.x, pieces))
        return min(before, float(pieces[-1]) - before) * (Folds.ODD_WORTH if odd else 1)

    best, most = None, max(Folds.FEWEST_SPARED, Folds.LEAST_SHARE * pieces[-1])
    for odd in (False, True):
        # The second derivative changes sign at an odd centre, and the third at an even one.
        changes = curve.x[1:-1][np.diff(np.sign(curve.derivative(2 if odd else 3))) != 0]
        near = sorted(np.r_[changes, curve.kinks].tolist(), key=lambda centre: abs(centre - median))
        for guess in [(first + third) / 2, *near[: Folds.GUESSES]]:
            fold = _refined(curve, guess, odd) if spared(guess, odd) > most else None
            if fold and spared(fold.centre, odd) > most:
                best, most = fold, spared(fold.centre, odd) * Folds.BETTER
    return best


def _refined(curve: Curve, centre: float, odd: bool) -> Fold | None:
    """By Gauss-Newton on the centre, and on the level or the slope."""
    (lo, hi), across = curve.x[[0, -1]], np.linspace(0, 1, Folds.SAMPLES)

    def asymmetry(centre: float, s: Floats) -> Floats:
        right, left = curve.function(centre + np.array([s, -s]))
        return np.asarray((right + left if odd else right - left) / 2)

    for _ in range(Folds.STEPS):
        if not (reach := min(centre - lo, hi - centre)) > 0:
            return None
        s, step = across * reach * (1 - 2 * Folds.STEP), reach * Folds.STEP
        found = asymmetry(centre, s)
        moving = (asymmetry(centre + step, s) - asymmetry(centre - step, s)) / (2 * step)
        columns = np.c_[np.ones_like(s) if odd else s, -moving]
        (fitted, shift), *_ = np.linalg.lstsq(columns, found)
        centre += float(shift)
    if abs(centre) < Folds.AT_ZERO * (hi - lo):
        centre = 0.0
    if not lo < centre < hi:
        return None
    if not odd:
        flat = Fold(curve, centre, False, 0.0, 0.0)
        fold = flat if flat.mismatch < Folds.MISMATCH else Fold(curve, centre, False, 0.0, float(fitted))
    else:
        fold = _one_signed(Fold(curve, centre, True, float(curve.function(np.array([centre]))[0]), 0.0))
    return fold if fold.mismatch < Folds.MISMATCH and len(fold.inner.x) > 8 else None


def _one_signed(fold: Fold) -> Fold:
    """With a slope, if it takes one for g to keep its sign."""
    s, allowed, _ = fold._grid
    g = fold._side(fold.way, s)
    # Between two points of the grid, g may dip a little further.
    faint = Folds.MISMATCH * allowed / 2 - np.pad(abs(np.diff(np.diff(g) / np.diff(s))) * np.diff(s)[1:], 1)
    if np.all(g >= -faint) or np.all(g <= faint):
        return fold
    chords = g[1:] / s[1:]
    return Fold(
        fold.curve, fold.centre, True, fold.level, float(chords.min() - Folds.MARGIN * np.ptp(chords))
    )

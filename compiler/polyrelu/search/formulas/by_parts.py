"""A formula part by part: a program for each curve, lanes for the products, and knots for the kinks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from polyrelu_runtime.proof.ranges import reach
from polyrelu_runtime.proof.rotation import rotations
from polyrelu_runtime.proof.taylor import greatest

from ...analysis.flow import Gains
from ...analysis.sampling import Floats
from ...analysis.values import Evaluator
from ...ir.errors import CandidateError
from ...ir.program import Draft, Inner, Program
from ...ir.schedule import Schedule
from ...passes.attempt import Candidate
from ...passes.square.products import product_by_product
from ..curves import folded, splines
from ..curves.cubic import by_cubic
from ..curves.curve import Curve, Option
from ..curves.folds import Fold
from ..curves.squares import by_squares
from ..settings import Formulas
from .division import Division


class Taste(NamedTuple):
    """How each curve's option is chosen: by its size plus a price for each layer, and so many places down."""

    layer_price: float
    place: int = 0
    effort: float = 0.0  # of the fit, for cubic splines and for squares


@dataclass(frozen=True)
class ByParts:
    """`tightness` multiplies every curve's tolerance. `kept` holds the options that were slow to find."""

    division: Division
    taste: Taste
    tightness: float = 1.0
    kept: dict[int, Option | None] = field(default_factory=dict)

    def candidate(self) -> Candidate:
        division = self.division
        name = f"by parts, {division.name}" + (", with squares" if self.taste.effort else "")

        def tighter(factor: float) -> Candidate:
            return replace(self, tightness=self.tightness * factor).candidate()

        return Candidate(name, self._program, lambda _: division.schedule, tighter=tighter)

    def _program(self, schedule: Schedule) -> Program:
        """From the outputs backwards, since a curve's own slope decides what its operand's errors cost."""
        division, slopes, inners, turns = self.division, dict[int, Floats | float](), [], {}
        for k, gains in division.flow.backwards(slopes):
            if division.flow.rules[k] == "part":
                inners.append(self._inner(k, gains))
                slopes[k] = inners[-1].slope
            elif division.flow.rules[k] == "norm":
                turns[k] = self._turns(k, gains)
        return product_by_product(schedule, division.box, "shared", inners, turns)

    def _turns(self, k: int, gains: Gains) -> int:
        division = self.division
        keenest = (division.weight(gains) * reach(division.flow.ranges.of[k])).max()
        allowed = division.shares[k] * self.tightness / keenest
        return min(1 + sum(rotation.error > allowed for rotation in rotations()), len(rotations()))

    def _options(self, k: int, curve: Curve) -> Iterator[Option]:
        curves, folds = folded(curve)
        yield from (found := splines(curves, folds))
        if k not in self.kept:
            self.kept[k] = self._searched(curves, folds, min(each.size for each in found))
        if option := self.kept[k]:
            yield option

    def _searched(self, curves: list[Curve], folds: list[Fold], ceiling: float) -> Option | None:
        best, effort = None, self.taste.effort
        if effort and (option := by_cubic(curves, folds, ceiling, effort)) and option.size < ceiling:
            best, ceiling = option, option.size
        # A polynomial's squares are searched for as a whole.
        wanted = (effort or ceiling > Formulas.LARGEST_SPLINE) and not self.division.request.target.series
        if wanted and (option := by_squares(curves, folds, ceiling, effort)) and option.size < ceiling:
            best = option
        return best

    def _inner(self, k: int, gains: Gains) -> Inner:
        division, (price, place, _) = self.division, self.taste
        curve = division.curve(k, gains, division.shares[k] * self.tightness)
        options = sorted(self._options(k, curve), key=lambda each: each.size + price * each.depth)
        if options[0].size == np.inf:
            raise CandidateError("a curve needs too many knots")
        if place >= len(options) or options[place].size > Formulas.RUNNER_UP * options[0].size + 10:
            raise CandidateError("no other spline is worth building")
        spline = options[place].build()
        lo, hi = division.flow.ranges.hull(division.operands[k])
        draft = Draft(((Fraction(lo), Fraction(hi)),))
        program = draft.finish([spline.write(draft, {0: 1.0})])

        stride = 1 + len(curve.x) // Formulas.LEAST_POINTS
        points = np.unique(np.clip(np.r_[curve.x[::stride], spline.bends, 1], -1, 1).round(15))
        slope = division.slopes(k, points, Evaluator(program).forms(points[None])[-1])
        tolerance = curve.tolerance
        if options[place] is self.kept.get(k):
            tolerance = np.full_like(tolerance, tolerance.min() / self.tightness)
        miss = spline.share * greatest(
            curve.x, np.minimum(tolerance[1:], tolerance[:-1]), *division.unit_ranges(k)
        )
        return Inner((k,), program, points[None], miss[None], slope)

"""The points that a fit is judged on, and the share of them that it is trained on."""

from __future__ import annotations

from math import comb
from typing import NamedTuple

import numpy as np

from ...analysis.sampling import Floats, box_points, climb
from ..settings import FitSamples
from .dense import TINY, Dense, Shape
from .goal import Goal, Meter


class Data(NamedTuple):
    """The points to fit, what the outputs should be there, and how much each counts (1 on average)."""

    points: Floats
    wanted: Floats
    emphasis: Floats


class Samples:
    """`wanted` is in units of eps. `chosen` are the training points, and `emphasis` how much each counts."""

    def __init__(self, goal: Goal, rng: np.random.Generator, meter: Meter) -> None:
        self.goal, self.rng, self.meter, self.inputs = goal, rng, meter, len(goal.box)
        points = box_points(self.inputs, FitSamples.POINTS[min(self.inputs, 3) - 1], seed=1)
        # Training takes the first few, so they must not be all at one end, or all corners.
        self.points = rng.permutation(points, axis=1) if self.inputs == 1 else points[:, ::-1].copy()
        self.wanted = self._wanted(self.points)
        self.forget()

    def forget(self) -> None:
        self.chosen, self.emphasis = np.arange(0), np.ones((0, 0))

    def _wanted(self, points: Floats) -> Floats:
        self.meter.spend(calls=50, cells=3 * self.goal.terms * points.shape[1])
        return self.goal.function(points) / self.goal.eps[:, None]

    def _errors(self, dense: Dense, points: Floats, wanted: Floats) -> Floats:
        forms = dense.at(points).forms
        self.meter.spend(calls=70, cells=3 * forms.size, products=dense.weights.size * points.shape[1])
        errors: Floats = abs(forms[dense.shape.atoms :] - wanted)
        return errors

    def data(self, shape: Shape) -> Data:
        """A few points for each unknown, or for each term that the program could have."""
        outputs, total = self.wanted.shape
        terms = comb(self.inputs + 2 ** len(shape.counts), self.inputs)
        needed = FitSamples.PER_UNKNOWN * min(terms, shape.unknowns / outputs**0.5) + FitSamples.SPARE
        least = FitSamples.LEAST_ON_A_LINE if self.inputs == 1 else 0
        count = int(min(max(needed, least), FitSamples.MOST_SHARE * total))
        if count > FitSamples.SLACK * len(self.chosen):
            if self.inputs == 1:
                self.chosen = np.argsort(self.points[0])[np.linspace(0, total - 1, count).astype(int)]
            else:
                self.chosen = np.r_[self.chosen, np.setdiff1d(np.arange(count), self.chosen)][:count]
            self.emphasis = np.ones((outputs, count))
        return Data(self.points[:, self.chosen], self.wanted[:, self.chosen], self.emphasis)

    def judge(self, dense: Dense) -> float:
        """The largest error that can be found, in units of eps. The training points learn from it."""
        errors = self._errors(dense, self.points, self.wanted)
        if not np.isfinite(errors).all():
            return np.inf
        if errors.max() > FitSamples.NEGLIGIBLE:
            if self.inputs > 2:
                self._hunt(dense, errors)
            self._learn(errors)
        return float(errors.max())

    def _hunt(self, dense: Dense, errors: Floats) -> None:
        """Climb to the worst points, which samples in many variables miss. They replace dull ones."""
        order = np.argsort(-errors.max(0))
        starts = self.rng.choice(order[: FitSamples.HUNTING_GROUND], FitSamples.HUNTERS, replace=False)
        peaks = climb(
            lambda points, _: self._errors(dense, points, self._wanted(points)).max(0),
            self.points[:, starts],
            FitSamples.CLIMBS,
        )
        dull = np.setdiff1d(order[len(order) // 3 :], self.chosen)
        places = self.rng.choice(dull, FitSamples.HUNTERS, replace=False)
        self.points[:, places], self.wanted[:, places] = peaks, self._wanted(peaks)
        errors[:, places] = self._errors(dense, peaks, self.wanted[:, places])

    def _learn(self, errors: Floats) -> None:
        """Lean towards a minimax fit: stress the points that err most, and swap the worst others in."""
        least, newcomer, most = FitSamples.EMPHASIS
        trained = errors[:, self.chosen] + TINY
        emphasis = self.emphasis * (FitSamples.STRESS_FLOOR + trained / trained.mean()) ** FitSamples.STRESS
        emphasis = np.minimum(least + (1 - least) * emphasis / emphasis.mean(), most)
        if self.inputs > 1:
            others = errors.max(0)
            others[self.chosen] = 0
            joining = np.argsort(-others)[: int(FitSamples.SWAPPED * len(self.chosen))]
            joining = joining[others[joining] > FitSamples.SWAPPED_ERROR * trained.max()]
            leaving = np.argsort(emphasis.max(0))[: len(joining)]
            self.chosen[leaving], emphasis[:, leaving] = joining, newcomer
        self.emphasis = emphasis / emphasis.mean()

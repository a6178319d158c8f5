"""The points that a fit is judged on, and the share of them that it is trained on."""

from __future__ import annotations

from math import comb
from typing import NamedTuple

import numpy as np

from ...analysis.sampling import Floats, box_points, climb
from ..settings import FitSamples
from .dense import TINY, Dense, Indices
from .goal import Goal, Meter


class Data(NamedTuple):
    """The points to fit, what the outputs should be there, and how much each counts (1 on average)."""

    points: Floats
    wanted: Floats
    emphasis: Floats
    roundoff: float = 0.0  # of the dtype


class Samples:
    """`wanted` is in units of eps. `chosen` are the training points, and `emphasis` how much each counts."""

    def __init__(self, goal: Goal, rng: np.random.Generator, meter: Meter) -> None:
        self.goal, self.rng, self.meter, self.inputs = goal, rng, meter, len(goal.box)
        count = FitSamples.POINTS[min(self.inputs, 3) - 1]
        self.points = np.hstack([_even_points(self.inputs, count), box_points(self.inputs, count, seed=1)])
        self.angles = np.arcsin(self.points)
        self.wanted, self.even = self._wanted(self.points), count
        self.forget()

    def forget(self) -> None:
        self.chosen, self.emphasis = np.arange(0), np.ones((len(self.wanted), 0))

    def _choose(self, points: Indices, emphasis: float) -> None:
        self.chosen = np.concatenate([self.chosen, points])
        self.emphasis = np.hstack([self.emphasis, np.full((len(self.wanted), len(points)), emphasis)])
        self.emphasis /= self.emphasis.mean()

    def _wanted(self, points: Floats) -> Floats:
        self.meter.spend(calls=50, cells=3 * self.goal.terms * points.shape[1])
        return self.goal.function(points) / self.goal.eps[:, None]

    def _errors(self, dense: Dense, points: Floats, wanted: Floats) -> Floats:
        forms = dense.at(points).forms
        self.meter.spend(calls=70, cells=3 * forms.size, products=dense.weights.size * points.shape[1])
        errors: Floats = abs(forms[dense.shape.atoms :] - wanted)
        return errors

    def _follow(self, dense: Dense) -> None:
        """A spline's points move with its knots, so that each piece has as many as the next."""
        if dense.shape.knots:
            ends = np.sort(np.clip(np.r_[-1, dense.bends(), 1], -1, 1))
            self.points = np.interp(self.angles, np.linspace(-np.pi / 2, np.pi / 2, len(ends)), ends)
            self.wanted = self._wanted(self.points)

    def data(self, dense: Dense) -> Data:
        """A few points for each unknown, or for each term that the program could have."""
        self._follow(dense)
        shape = dense.shape
        terms = np.inf if shape.knots else comb(self.inputs + 2 ** len(shape.counts), self.inputs)
        needed = FitSamples.PER_UNKNOWN * min(terms, shape.unknowns / len(self.wanted) ** 0.5)
        count, taken = min(int(needed) + FitSamples.SPARE, self.even), np.sum(self.chosen < self.even)
        if count > taken:
            self._choose(np.arange(taken, count), 1.0)
        return Data(
            self.points[:, self.chosen], self.wanted[:, self.chosen], self.emphasis, self.goal.roundoff
        )

    def judge(self, dense: Dense) -> float:
        """The largest error that can be found, in units of eps. The training points learn from it."""
        self._follow(dense)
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
        places = self.rng.choice(dull[dull >= self.even], FitSamples.HUNTERS, replace=False)
        self.points[:, places], self.wanted[:, places] = peaks, self._wanted(peaks)
        errors[:, places] = self._errors(dense, peaks, self.wanted[:, places])

    def _learn(self, errors: Floats) -> None:
        """Lean towards a minimax fit: stress the points that err most, and swap the worst others in."""
        least, newcomer, most = FitSamples.EMPHASIS
        trained = errors[:, self.chosen] + TINY
        emphasis = self.emphasis * (FitSamples.STRESS_FLOOR + trained / trained.mean()) ** FitSamples.STRESS
        self.emphasis = np.minimum(least + (1 - least) * emphasis / emphasis.mean(), most)
        others = errors.max(0)
        others[self.chosen] = others[: self.even] = 0
        joining = np.argsort(-others)[: int(FitSamples.JOINING * len(self.chosen))]
        joining = joining[others[joining] > FitSamples.JOINING_ERROR * trained.max()]
        extras = np.flatnonzero(self.chosen >= self.even)
        surplus = max(len(extras) + len(joining) - int(FitSamples.JOINED * len(self.chosen)), 0)
        leaving = extras[np.argsort(self.emphasis.max(0)[extras])[:surplus]]
        self.chosen, self.emphasis = np.delete(self.chosen, leaving), np.delete(self.emphasis, leaving, 1)
        self._choose(joining, newcomer)


def _even_points(inputs: int, count: int) -> Floats:
    """Any first few of them cover the box evenly, but for crowding towards its faces and onto them."""
    ratio = 2.0
    for _ in range(30):  # to the golden ratio of this many dimensions
        ratio = (1 + ratio) ** (1 / (inputs + 1))
    angles = np.outer(ratio ** -np.arange(1.0, inputs + 1), np.arange(count)) + 0.5
    points: Floats = np.cos(np.pi * (angles % 1))
    return np.clip(points * (1 + FitSamples.STRETCH * (inputs - 1)), -1, 1)

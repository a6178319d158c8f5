"""The formula and the network at points of the unit box, for plots."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import flint
import numpy as np

from polyrelu_runtime.deploy.model import load
from polyrelu_runtime.function.exact import balls_at
from polyrelu_runtime.proof import Proof

from ..analysis.sampling import Floats, box_points
from ..analysis.target import Target
from ..passes.lower import lower

WORK = 4e8  # roughly the multiplications that one set of points may take
BITS, PRECISE_COST = 512, 1000  # a precise number, and what an operation on it costs in those
MOST_POINTS = 32_000


class Values(NamedTuple):
    """`points` is [variables, n], in the user's units. The others are [outputs, n]."""

    points: Floats
    formula: Floats
    network: Floats

    @property
    def error(self) -> Floats:
        return self.network - self.formula


class Sampler:
    """`free` lists the variables that the box lets vary, and `count` is how many points are affordable."""

    def __init__(self, proof: Proof, file: bytes) -> None:
        self.claim, self._run = proof.statement, load(file)
        self._target = Target(proof.problem, lower(proof.problem))
        self._lo, self._hi = np.array(self.claim.box, float).T[:, :, None]
        self.free: list[int] = np.flatnonzero(self._lo < self._hi).tolist() or [0]
        # Cancellation can leave float64 too coarse to judge the network by.
        trial = box_points(len(self._lo), 5)
        gaps = abs(self._target(trial) - self._precisely(trial)).max(1)
        self._precise = not np.all(gaps <= np.divide(self.claim.bound, 200))
        operations = len(self._target.formula.nodes) * (PRECISE_COST if self._precise else 5)
        cost = operations + proof.network.size + len(file) / 50 + len(self._lo) * 20
        self.count = int(np.clip(WORK / cost, 100, MOST_POINTS))

    def _in_box(self, unit: Floats) -> Floats:
        points: Floats = np.clip((self._lo * (1 - unit) + self._hi * (1 + unit)) / 2, self._lo, self._hi)
        return points

    def _precisely(self, unit: Floats) -> Floats:
        with flint.ctx.workprec(BITS):
            points = self._in_box(unit).T.tolist()
            rows = [balls_at(self._target.formula, list(map(flint.arb, point))) for point in points]
        return np.array(rows, float).T

    def _network(self, unit: Floats) -> Floats:
        return self._run(self._in_box(unit).T, allow_outside=True).T.astype(float)

    def at(self, unit: Floats) -> Values:
        truth = self._precisely(unit) if self._precise else self._target(unit)
        return Values(self._in_box(unit), truth, self._network(unit))

    @cached_property
    def unit(self) -> Floats:
        """A line for one free variable, a square grid for two, and scattered points for more."""
        if len(self.free) > 2:
            return box_points(len(self._lo), min(self.count, 8000))
        side = min(self.count, 4001) if len(self.free) == 1 else int(self.count**0.5)
        unit = np.zeros((len(self._lo), side ** len(self.free)))
        unit[self.free] = np.reshape(
            np.meshgrid(*[np.linspace(-1, 1, side)] * len(self.free)), (len(self.free), -1)
        )
        return unit

    @cached_property
    def values(self) -> Values:
        return self.at(self.unit)

    def along(self, start: Floats, variable: int, count: int) -> Values:
        """On the line across the box that runs through `start`."""
        unit = np.repeat(start[:, None], count, 1)
        unit[variable] = np.linspace(-1, 1, count)
        return self.at(unit)

    def movers(self, start: Floats, output: int, most: int) -> list[int]:
        """The variables that move the output most, each by itself, from `start`."""
        unit = np.tile(start[:, None, None], (1, len(self.free), 4))
        unit[self.free, np.arange(len(self.free))] = [-1, -0.4, 0.3, 1]
        values = self._network(unit.reshape(len(start), -1))[output].reshape(-1, 4)
        moves = np.ptp(values, axis=1)
        ranked = np.argsort(-moves, kind="stable")[: np.clip(np.count_nonzero(moves), 1, most)]
        return sorted(self.free[k] for k in ranked)

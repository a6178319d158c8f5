"""The formula and the network at points of the unit box, for plots."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import flint
import numpy as np

from polyrelu_runtime.deploy.model import load
from polyrelu_runtime.function.exact import balls_at
from polyrelu_runtime.proof import Proof

from ..analysis.sampling import Floats, box_points, in_box
from ..analysis.target import Target
from ..analysis.values import of_formula
from ..passes.lower import lower

WORK = 4e8  # roughly the multiplications that one set of points may take
BITS, PRECISE_COST = 512, 1000  # a precise number, and what an operation on it costs in those
MOST_POINTS, SLICE_POINTS = 32_000, (25, 240)
LONGEST_EXPANDED = 5_000  # nodes; the expansion of a longer formula would cost more than it saves


class Evaluated(NamedTuple):
    """`points` are the `unit` box's [variables, n], in the user's units. The others are [outputs, n]."""

    unit: Floats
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
        self._inputs = len(self.claim.box)
        self.free = [i for i, (lo, hi) in enumerate(self.claim.box) if lo < hi] or [0]
        # Cancellation can leave float64 too coarse to judge the network by.
        trial = box_points(self._inputs, 5)
        gaps = abs(self._roughly(trial) - self._precisely(trial)).max(1)
        self._precise = not np.all(gaps <= np.divide(self.claim.bound, 200))
        operations = len(self._target.formula.nodes) * (PRECISE_COST if self._precise else 5)
        cost = operations + proof.network.size + len(file) / 50 + self._inputs * 20
        self.count = int(np.clip(WORK / cost, 100, MOST_POINTS))

    def _roughly(self, unit: Floats) -> Floats:
        if len(self._target.formula.nodes) <= LONGEST_EXPANDED:
            return self._target(unit)
        return of_formula(self._target.formula, in_box(self.claim.box, unit))

    def _precisely(self, unit: Floats) -> Floats:
        with flint.ctx.workprec(BITS):
            points = in_box(self.claim.box, unit).T.tolist()
            rows = [balls_at(self._target.formula, list(map(flint.arb, point))) for point in points]
        values = np.array(rows, float).T
        # The float64 at an end of the box may lie just past it, where a root has no value.
        return (
            values
            if np.isfinite(values).all()
            else np.where(np.isfinite(values), values, self._roughly(unit))
        )

    def _network(self, unit: Floats) -> Floats:
        return self._run(in_box(self.claim.box, unit).T, allow_outside=True).T.astype(float)

    def at(self, unit: Floats) -> Evaluated:
        truth = self._precisely(unit) if self._precise else self._roughly(unit)
        return Evaluated(unit, in_box(self.claim.box, unit), truth, self._network(unit))

    @cached_property
    def _spread(self) -> Floats:
        """A line for one free variable, a square grid for two, and scattered points for more."""
        if len(self.free) > 2:
            return box_points(self._inputs, min(self.count, 8000))
        side = min(self.count, 4001) if len(self.free) == 1 else int(self.count**0.5)
        unit = np.zeros((self._inputs, side ** len(self.free)))
        unit[self.free] = np.reshape(
            np.meshgrid(*[np.linspace(-1, 1, side)] * len(self.free)), (len(self.free), -1)
        )
        return unit

    @cached_property
    def values(self) -> Evaluated:
        return self.at(self._spread)

    def across(self, start: Floats, variables: Sequence[int]) -> list[Evaluated]:
        """For each variable, on the line across the box that runs through `start`."""
        count = int(np.clip(self.count // 40, *SLICE_POINTS))
        unit = np.tile(start[:, None, None], (1, len(variables), count + 1))
        for k, variable in enumerate(variables):
            unit[variable, k] = np.sort(np.append(np.linspace(-1, 1, count), start[variable]))
        together = self.at(unit.reshape(len(start), -1))
        return list(map(Evaluated, *(np.split(each, len(variables), 1) for each in together)))

    def movers(self, start: Floats, output: int, most: int) -> list[int]:
        """The variables that move the output most, each by itself, from `start`."""
        unit = np.tile(start[:, None, None], (1, len(self.free), 4))
        unit[self.free, np.arange(len(self.free))] = [-1, -0.4, 0.3, 1]
        values = self._network(unit.reshape(len(start), -1))[output].reshape(-1, 4)
        moves = np.ptp(values, axis=1)
        ranked = np.argsort(-moves, kind="stable")[: np.clip(np.count_nonzero(moves), 1, most)]
        return sorted(self.free[k] for k in ranked)

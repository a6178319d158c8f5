"""Takes a rough square program to a sparse one that fits within the tolerance."""

from __future__ import annotations

from math import inf
from typing import NamedTuple

import numpy as np

from . import moves, surgery
from .dense import Dense
from .descent import LEVEL, Descent, weight_costs
from .pool import Pool

LARGEST_MISS = 0.6
MOST_UNKNOWNS = 600


class Recipe(NamedTuple):
    looseness: float  # of the first tolerance, as a share of the loosest
    sparsity: float  # the weight on the count of weights
    stages: int  # the most that growth may reach


class Fit(NamedTuple):
    """`miss` is the largest error seen, in units of eps. `size` is a quick guess, infinite if it misses."""

    dense: Dense
    miss: float
    size: float


class Trainer:
    """`tolerance` is the one that descents work to, in units of eps."""

    def __init__(self, pool: Pool, deadline: float) -> None:
        self.pool, self.meter, self.deadline = pool, pool.meter, deadline
        self.loosest = max(float(pool.wanted.std(1).max()) / 30, 1.0)
        self.tolerance = 1.0

    def descent(self, dense: Dense, sparsity: float, tighter: float = 1.0) -> Descent:
        data = self.pool.data(dense)
        return Descent(dense.normalised(data.points), data, self.tolerance * tighter, sparsity, self.meter)

    def assess(self, run: Descent) -> Fit:
        """Judge the run's program on the whole pool, which learns from its errors."""
        dense, shape, pool = run.dense, run.shape, self.pool
        pool.hunt(dense)
        forms, atoms = shape.forward(dense.weights, pool.points).forms, len(shape.level)
        errors = np.nan_to_num(abs(forms[atoms:] - pool.wanted), nan=1e100)
        miss, seen = float(errors.max()), forms[:, pool.chosen]
        keen = abs(shape.backward(dense.weights, seen)[0])
        demand = shape.square * np.ptp(seen[:atoms], axis=1) ** 2 / 8 * keen.max((1, 2), initial=0)
        rivals = max(int(shape.square.sum()), 1) / len(errors) ** 0.5
        lanes = LEVEL * np.log1p(demand * rivals / max(1 - miss, 0.05)) + shape.square
        size = lanes.sum() + (weight_costs(shape) * shape.mask).sum()
        self.meter.spent += 150 + forms.size * (shape.mask.shape[1] / 12000 + 0.003) + keen.size / 200
        if miss > 0.02:
            pool.learn(errors)
        return Fit(dense, miss, size if miss < 0.7 else inf)

    def settle(self, dense: Dense, recipe: Recipe, ceiling: float) -> Fit:
        """Tighten the tolerance by stages, adding and dropping squares and weights, until the program fits.

        Gives up once it is clear that the size will pass the ceiling.
        """
        self.pool.forget()
        self.tolerance = max(recipe.looseness * self.loosest, 1.0)
        fit, waited, barren = Fit(dense, inf, inf), 0, False
        ungrown: Descent | None = None  # to go back to, should the new squares not pay
        for _ in range(80):
            if self.tolerance < 0.2 or self.meter.spent > self.deadline or not dense.shape.square.any():
                break
            run, waited = self.descent(dense, recipe.sparsity), waited + 1
            before, squares = run.state.cost, int(dense.shape.square.sum())
            gained = before - run.run(8, 0.15).state.cost
            little = 1.5 + 0.2 * squares + 0.03 * (run.state.residual @ run.state.residual)
            calm = gained < little or (waited > 3 and gained < 0.2 * before)
            if ungrown and (calm or not np.isfinite(gained)):
                barren = not run.state.cost < ungrown.state.cost - 2
                run, ungrown = ungrown if barren else run, None
            if not np.isfinite(run.state.cost):
                break
            if run.error < 0.4 and not ungrown:
                fit = self.assess(run)
                if fit.miss < LARGEST_MISS and self.tolerance <= 1 and (calm or waited > 2):
                    break
            lanes = LEVEL * np.log1p(run.state.demand * max(self.tolerance, 1)).sum()
            if calm and lanes + min(len(run.rows), 4 * squares) > 1.2 * ceiling:
                break
            fertile = not barren and run.error > 0.08 * self.tolerance and len(run.rows) < MOST_UNKNOWNS
            if calm and fertile and (found := surgery.sprouts(run, recipe.stages)[: 1 + squares // 6]):
                dense, ungrown, waited = surgery.with_sprouts(run.dense, found), run, 0
                continue
            dense = _thinned(run, MOST_UNKNOWNS)
            if ungrown:
                continue
            if calm and run.error > 1.5 * self.tolerance:
                break  # a dead end: neither new squares nor further steps help
            if self.tolerance > 1 and (calm or run.error < 0.08 * self.tolerance):
                tighter = min(self.tolerance / 3, max(8 * run.error, self.tolerance / 30))
                self.tolerance, waited, barren = max(tighter, 1.0), 0, False
            elif calm and waited > 2:
                self.tolerance, waited, barren = self.tolerance / 1.4, 0, False
        return fit

    def prune(self, fit: Fit) -> Fit:
        """Shrink weights away, then cut them out for as long as that pays, then polish."""
        self.tolerance = min(self.tolerance, 1.0)
        for _ in range(2):
            dense = _thinned(self.descent(fit.dense, 1.0).run(12, 0.1), 0)
            if dense.shape.square.any():
                trial = self.assess(self.descent(dense, 1.0).run(3, 0.1))
                fit = trial if trial.size < fit.size + 3 else fit
        fit = self._cut(fit)
        for tighter in (1.0, 0.7, 0.7, 0.4):
            trial = self.assess(self.descent(fit.dense, 0.0, tighter).run(8))
            fit = min(fit, trial, key=lambda fit: fit.size)
        return fit

    def _cut(self, fit: Fit) -> Fit:
        batch, failures = max(int(fit.dense.shape.mask.sum()) // 3, 1), 0
        barred = np.zeros(fit.dense.weights.shape, bool)
        while failures < 3 and self.meter.spent < 1.2 * self.deadline:
            dense, dropped = surgery.without_weights(self.descent(fit.dense, 0.0), batch, barred)
            if not dropped or not len((dense := dense.tidy()).shape.level):
                break
            trial = self.assess(self.descent(dense, 0.5).run(6, 0.2))
            if trial.size > fit.size and trial.miss < 3:
                trial = self.assess(self.descent(trial.dense, 0.0).run(6, 0.2))
            if trial.size < fit.size:
                fit = trial
                barred = (
                    barred if barred.shape == dense.weights.shape else np.zeros(dense.weights.shape, bool)
                )
            elif len(dropped) > 1:
                batch = max(len(dropped) // 3, 1)
            else:
                barred[dropped[0]], failures = True, failures + 1
        return fit


def _thinned(run: Descent, most_unknowns: int) -> Dense:
    return moves.without_faint_squares(surgery.rewired(run, most_unknowns), run.state.demand, run.data.points)

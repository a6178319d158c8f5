"""Takes a rough square program to a sparse one that fits within the tolerance."""

from __future__ import annotations

from math import comb, inf
from typing import NamedTuple

import numpy as np

from ...ir.sampling import Floats, box_points
from ..candidate import Request
from . import moves
from .dense import Dense
from .descent import LEVEL, Data, Descent, Meter, weight_costs


class Fit(NamedTuple):
    """`miss` is the largest error seen, in units of eps. `size` is a quick guess, infinite if it misses."""

    dense: Dense
    miss: float
    size: float
    demand: Floats


class Trainer:
    def __init__(self, request: Request, rng: np.random.Generator, meter: Meter) -> None:
        target, self.rng, self.meter = request.target, rng, meter
        d = len(target.box)
        self.pool = box_points(d, {1: 400, 2: 1500}.get(d, 4000), seed=1)
        self.pool = self.pool[:, rng.permutation(self.pool.shape[1])] if d == 1 else self.pool[:, ::-1]
        self.wanted = target(self.pool) / request.eps[:, None]
        self.loosest = max(float(self.wanted.std(1).max()) / 30, 1.0)
        self.chosen, self.emphasis = np.arange(0), np.ones(0)

    def _choose_points(self, dense: Dense) -> None:
        d, outputs, unknowns = len(self.pool), len(self.wanted), int(dense.shape.mask.sum())
        space = comb(d + 2 ** len(np.unique(dense.shape.level[dense.shape.square])), d)
        count = int(min(max(min(3 * space, 3 * unknowns / outputs**0.5) + 30, 100 * (d == 1)), self.pool.shape[1] * 0.8))
        if count > len(self.chosen):
            spaced = np.argsort(self.pool[0])[np.linspace(0, self.pool.shape[1] - 1, count).astype(int)]
            self.chosen = spaced if d == 1 else np.r_[self.chosen, np.setdiff1d(np.arange(count), self.chosen)[: count - len(self.chosen)]]
            self.emphasis = np.ones((outputs, count))

    def descent(self, dense: Dense, tolerance: float, sparsity: float) -> Descent:
        self._choose_points(dense)
        data = Data(self.pool[:, self.chosen], self.wanted[:, self.chosen], self.emphasis)
        return Descent(dense.normalised(data.points), data, tolerance, sparsity, self.meter)

    def assess(self, dense: Dense, learn: bool = False) -> Fit:
        """Judge on all the points. To `learn` is to take on the worst, and to weigh errors towards a minimax fit."""
        shape, squares = dense.shape, max(int(dense.shape.square.sum()), 1)
        forms = shape.forward(dense.weights, self.pool).forms
        errors = np.nan_to_num(abs(forms[len(shape.level) :] - self.wanted), nan=1e100)
        miss, seen = float(errors.max()), forms[:, self.chosen]
        keen = abs(shape.backward(dense.weights, seen)[0])
        demand = shape.square * np.ptp(seen[: len(shape.level)], axis=1) ** 2 / 8 * keen.max((1, 2), initial=0)
        lanes = LEVEL * np.log1p(demand * squares / len(errors) ** 0.5 / max(1 - miss, 0.05)) + shape.square
        size = lanes.sum() + (weight_costs(shape) * shape.mask).sum()
        self.meter.spent += 150 + forms.size * (shape.mask.shape[1] / 12000 + 0.003) + keen.size / 200
        if learn and miss > 0.02:
            self._learn(errors)
        return Fit(dense, miss, size if miss < 0.85 else inf, demand)

    def _learn(self, errors: Floats) -> None:
        worst, inside = errors.max(0), errors[:, self.chosen]
        emphasis = self.emphasis * (0.3 + inside / inside.mean()) ** 0.7
        emphasis = np.minimum(0.9 * emphasis / emphasis.mean() + 0.1, 30)
        worst[self.chosen] = 0
        new = np.argsort(-worst)[: len(self.chosen) // 12]
        new = new[worst[new] > 0.8 * inside.max()]
        spare = np.argsort(emphasis.max(0))[: len(new)]
        if len(self.pool) > 1:
            self.chosen[spare], emphasis[:, spare] = new, 2
        self.emphasis = emphasis / emphasis.mean()

    def settle(self, dense: Dense, looseness: float, sparsity: float, ceiling: float, most_unknowns: int) -> Fit:
        """Tighten the tolerance by stages, and add squares when the fit stalls, until it would pass the ceiling."""
        self.chosen, tolerance, stalls = np.arange(0), max(looseness * self.loosest, 1.0), 0
        steps = 12 + int(dense.shape.mask.sum()) // 25
        for _ in range(40):
            run = self.descent(dense, tolerance, sparsity).run(steps, 0.15)
            dense, last = run.dense, float(np.sqrt(np.mean((run.state.residual / run.stiffness.ravel()) ** 2)))
            if last < 0.3 * tolerance and tolerance > 1:
                tolerance, stalls = max(tolerance / (4 if last > 0.02 * tolerance else 30), 1.0), 0
                continue
            fit = self.assess(dense, learn=last < 0.4)
            stalls += 1
            if tolerance <= 1 and fit.miss < 0.6:
                break
            if last < 0.3 and stalls < 5:
                tolerance = max(tolerance / 1.3, 0.5)
            elif stalls > 1:
                lanes = LEVEL * np.log1p(fit.demand * len(fit.demand)).sum()
                if fit.size < inf or lanes + 0.7 * min(dense.shape.mask.sum(), 5 * len(fit.demand)) + 10 > ceiling:
                    break
                if dense.shape.mask.sum() > most_unknowns:
                    break
                dense, stalls = moves.grow(dense, self.rng, self.pool[:, self.chosen], last), 0
        self.tolerance = min(tolerance, 1.0)
        return self.assess(dense)

    def prune(self, fit: Fit) -> Fit:
        """Drop squares and weights for as long as that makes the network smaller."""
        for sparsity in (1.0, 1.0, 1.0):
            dense = moves.without_faint_squares(fit.dense, fit.demand, self.pool[:, self.chosen])
            run = self.descent(dense, self.tolerance, sparsity).run(15, 0.1)
            trial = self.assess(run.dense, learn=True)
            fit = trial if trial.size < fit.size + 3 else fit
        batch, failures, barred = max(int(fit.dense.shape.mask.sum()) // 3, 1), 0, np.zeros(fit.dense.weights.shape)
        while failures < 3:
            dense, dropped = self.descent(fit.dense, self.tolerance, 0.0).without_weights(batch, barred)
            if not dropped:
                break
            dense = dense.tidy()
            if not len(dense.shape.level):
                break
            trial = self.assess(self.descent(dense, self.tolerance, 0.5).run(6, 0.2).dense, learn=True)
            if trial.size > fit.size and trial.miss < 3:
                trial = self.assess(self.descent(trial.dense, self.tolerance, 0.0).run(6, 0.2).dense, learn=True)
            if trial.size < fit.size:
                fit, barred = trial, barred if barred.shape == dense.weights.shape else np.zeros(dense.weights.shape)
            elif len(dropped) > 1:
                batch = len(dropped) // 3 + (len(dropped) < 3)
            else:
                barred[dropped[0]], failures = 1, failures + 1
        for tolerance in (1.0, 0.7, 0.7, 0.4):
            trial = self.assess(self.descent(fit.dense, self.tolerance * tolerance, 0.0).run(8).dense, learn=True)
            fit = min(fit, trial, key=lambda fit: fit.size)
        return fit

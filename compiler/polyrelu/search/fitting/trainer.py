"""Takes a rough square program to a sparse one that fits within the tolerance."""

from __future__ import annotations

from math import comb, inf
from typing import NamedTuple

import numpy as np

from ...ir.sampling import Floats, box_points, climb
from ..candidate import Request
from . import moves, surgery
from .dense import Dense
from .descent import LEVEL, Data, Descent, Meter, weight_costs

LARGEST_MISS = 0.6
MOST_UNKNOWNS = 600


class Recipe(NamedTuple):
    looseness: float  # of the first tolerance, as a share of the loosest
    sparsity: float  # the weight on the count of weights
    stages: int  # the most that growth may reach
    deadline: float  # on the meter


class Fit(NamedTuple):
    """`miss` is the largest error seen, in units of eps. `size` is a quick guess, infinite if it misses."""

    dense: Dense
    miss: float
    size: float


class Trainer:
    def __init__(self, request: Request, rng: np.random.Generator, meter: Meter) -> None:
        self.request, self.rng, self.meter = request, rng, meter
        d, self.terms = len(request.target.box), sum(map(len, request.target.series or ()))
        self.pool = box_points(d, {1: 400, 2: 1500}.get(d, 4000), seed=1)
        self.pool = self.pool[:, rng.permutation(self.pool.shape[1])] if d == 1 else self.pool[:, ::-1].copy()
        self.wanted = self.evaluate(self.pool)
        self.loosest = max(float(self.wanted.std(1).max()) / 30, 1.0)
        self.chosen, self.emphasis = np.arange(0), np.ones(0)
        self.tolerance, self.deadline = 1.0, inf

    def _choose_points(self, dense: Dense) -> None:
        d, outputs, unknowns = len(self.pool), len(self.wanted), int(dense.shape.mask.sum())
        space = comb(d + 2 ** len(np.unique(dense.shape.level[dense.shape.square])), d)
        count = int(
            min(
                max(min(3 * space, 3 * unknowns / outputs**0.5) + 30, 100 * (d == 1)),
                self.pool.shape[1] * 0.6,
            )
        )
        if count > 1.15 * len(self.chosen):
            spaced = np.argsort(self.pool[0])[np.linspace(0, self.pool.shape[1] - 1, count).astype(int)]
            self.chosen = (
                spaced
                if d == 1
                else np.r_[
                    self.chosen, np.setdiff1d(np.arange(count), self.chosen)[: count - len(self.chosen)]
                ]
            )
            self.emphasis = np.ones((outputs, count))

    def descent(self, dense: Dense, tolerance: float, sparsity: float) -> Descent:
        self._choose_points(dense)
        data = Data(self.pool[:, self.chosen], self.wanted[:, self.chosen], self.emphasis)
        return Descent(dense.normalised(data.points), data, tolerance, sparsity, self.meter)

    def assess(self, dense: Dense, learn: bool = False) -> Fit:
        """Judge on all the points. To `learn` is to take on the worst, and lean towards a minimax fit."""
        shape, squares = dense.shape, max(int(dense.shape.square.sum()), 1)
        if learn and len(self.pool) > 2:
            self._hunt(dense)
        forms = shape.forward(dense.weights, self.pool).forms
        errors = np.nan_to_num(abs(forms[len(shape.level) :] - self.wanted), nan=1e100)
        miss, seen = float(errors.max()), forms[:, self.chosen]
        keen = abs(shape.backward(dense.weights, seen)[0])
        demand = (
            shape.square * np.ptp(seen[: len(shape.level)], axis=1) ** 2 / 8 * keen.max((1, 2), initial=0)
        )
        lanes = LEVEL * np.log1p(demand * squares / len(errors) ** 0.5 / max(1 - miss, 0.05)) + shape.square
        size = lanes.sum() + (weight_costs(shape) * shape.mask).sum()
        self.meter.spent += 150 + forms.size * (shape.mask.shape[1] / 12000 + 0.003) + keen.size / 200
        if learn and miss > 0.02:
            self._learn(errors)
        return Fit(dense, miss, size if miss < 0.7 else inf)

    def _hunt(self, dense: Dense) -> None:
        """Climb to the worst points, which samples in many variables miss, and keep them in the pool."""

        def errors(points: Floats, wanted: Floats) -> Floats:
            found: Floats = abs(
                dense.shape.forward(dense.weights, points).forms[-len(wanted) :] - wanted
            ).max(0)
            self.meter.spent += 100 + points.shape[1] * (dense.weights.size / 12000 + 0.05)
            return found

        known = errors(self.pool, self.wanted)
        if known.max() > 0.05:
            starts = self.pool[:, self.rng.choice(np.argsort(-known)[:100], 12, replace=False)]
            worst = climb(lambda points, _: errors(points, self.evaluate(points)), starts, 3)
            places = self.rng.choice(np.setdiff1d(np.argsort(known)[: len(known) // 2], self.chosen), 12)
            self.pool[:, places] = worst
            self.wanted[:, places] = self.evaluate(self.pool[:, places])

    def evaluate(self, points: Floats) -> Floats:
        self.meter.spent += 80 + points.shape[1] * self.terms / 250
        return self.request.target(points) / self.request.eps[:, None]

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

    def settle(self, dense: Dense, recipe: Recipe, ceiling: float) -> Fit:
        """Tighten the tolerance by stages, adding and dropping squares and weights, until the program fits.

        Gives up once it is clear that the size will pass the ceiling.
        """
        self.chosen, self.tolerance = np.arange(0), max(recipe.looseness * self.loosest, 1.0)
        self.deadline = recipe.deadline
        fit, waited, barren = Fit(dense, inf, inf), 0, False
        ungrown: Descent | None = None  # to go back to, should the new squares not pay
        for _ in range(80):
            if self.tolerance < 0.2 or self.meter.spent > recipe.deadline or not dense.shape.square.any():
                break
            run, waited = self.descent(dense, self.tolerance, recipe.sparsity), waited + 1
            before, squares = run.state.cost, int(dense.shape.square.sum())
            gained = before - run.run(8, 0.15).state.cost
            calm = (waited > 3 and gained < 0.2 * before) or gained < 1.5 + 0.2 * squares + 0.03 * (
                run.state.residual @ run.state.residual
            )
            if ungrown and (calm or not np.isfinite(gained)):
                barren = not run.state.cost < ungrown.state.cost - 2
                run, ungrown = ungrown if barren else run, None
            if not np.isfinite(run.state.cost):
                break
            if run.error < 0.4 and not ungrown:
                fit = self.assess(run.dense, learn=True)
                if fit.miss < LARGEST_MISS and self.tolerance <= 1 and (calm or waited > 2):
                    break
            lanes = LEVEL * np.log1p(run.state.demand * max(self.tolerance, 1)).sum()
            if calm and lanes + min(len(run.rows), 4 * squares) > 1.2 * ceiling:
                break
            fertile = (
                calm and not barren and run.error > 0.08 * self.tolerance and len(run.rows) < MOST_UNKNOWNS
            )
            if fertile and (found := surgery.sprouts(run, recipe.stages)[: 1 + squares // 6]):
                dense, ungrown, waited = surgery.with_sprouts(run.dense, found), run, 0
                continue
            dense = moves.without_faint_squares(
                surgery.rewired(run, MOST_UNKNOWNS), run.state.demand, run.data.points
            )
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
        """Drop weights for as long as that makes the network smaller."""
        self.tolerance = min(self.tolerance, 1.0)
        for _ in range(2):
            run = self.descent(fit.dense, self.tolerance, 1.0).run(12, 0.1)
            dense = moves.without_faint_squares(surgery.rewired(run, 0), run.state.demand, run.data.points)
            if dense.shape.square.any():
                trial = self.assess(self.descent(dense, self.tolerance, 1.0).run(3, 0.1).dense, learn=True)
                fit = trial if trial.size < fit.size + 3 else fit
        batch, failures, barred = (
            max(int(fit.dense.shape.mask.sum()) // 3, 1),
            0,
            np.zeros(fit.dense.weights.shape, bool),
        )
        while failures < 3 and self.meter.spent < 1.2 * self.deadline:
            dense, dropped = surgery.without_weights(
                self.descent(fit.dense, self.tolerance, 0.0), batch, barred
            )
            if not dropped:
                break
            dense = dense.tidy()
            if not len(dense.shape.level):
                break
            trial = self.assess(self.descent(dense, self.tolerance, 0.5).run(6, 0.2).dense, learn=True)
            if trial.size > fit.size and trial.miss < 3:
                trial = self.assess(
                    self.descent(trial.dense, self.tolerance, 0.0).run(6, 0.2).dense, learn=True
                )
            if trial.size < fit.size:
                fit, barred = (
                    trial,
                    barred if barred.shape == dense.weights.shape else np.zeros(dense.weights.shape, bool),
                )
            elif len(dropped) > 1:
                batch = len(dropped) // 3 + (len(dropped) < 3)
            else:
                barred[dropped[0]], failures = 1, failures + 1
        for tolerance in (1.0, 0.7, 0.7, 0.4):
            trial = self.assess(
                self.descent(fit.dense, self.tolerance * tolerance, 0.0).run(8).dense, learn=True
            )
            fit = min(fit, trial, key=lambda fit: fit.size)
        return fit

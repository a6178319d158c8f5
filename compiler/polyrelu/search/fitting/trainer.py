"""One run: takes a rough square program to a sparse one that fits within the tolerance."""

from __future__ import annotations

from math import inf, isfinite
from typing import NamedTuple

import numpy as np

from ..settings import Fit, FitGrowth, FitPruning, FitRounds, Work
from .cost import LANE_COST, estimated_size
from .dense import Dense
from .descent import Descent
from .goal import Meter
from .growth import new_squares, with_squares, with_useful_weights
from .pruning import live_weights, thinned, without_weights
from .samples import Samples
from .starts import Start


class Fitted(NamedTuple):
    """`miss` is the largest error seen, in units of eps. `size` is an estimate, infinite if it misses."""

    dense: Dense
    miss: float = inf
    size: float = inf


class Trainer:
    """`tolerance` is the one that descents work to, in units of eps."""

    def __init__(self, samples: Samples, meter: Meter) -> None:
        samples.forget()
        self.samples, self.meter, self.tolerance = samples, meter, 1.0
        self.rounds_left = FitRounds.MOST

    def settle(self, start: Start, ceiling: float) -> Fitted:
        """Tighten the tolerance bit by bit, adding and dropping squares and weights, until the program fits.

        Gives up once it is clear that the size will pass the ceiling.
        """
        dense, self.tolerance = start.dense, start.tolerance
        fitted, rounds, may_grow = Fitted(dense), 0, True  # the last two start again at each tolerance
        while self.tolerance > FitRounds.TIGHTEST and self._may_go_on(dense):
            rounds += 1
            run, calm = self._round(dense, start.sparsity, rounds)
            if not isfinite(run.state.cost):
                break
            patient = rounds < FitRounds.PATIENCE
            if run.error < FitRounds.WORTH_JUDGING:
                fitted = self._judged(run)
                if fitted.miss < FitRounds.GOOD_MISS and self.tolerance <= 1 and (calm or not patient):
                    break
            if calm and self._least_size(run) > ceiling:
                break
            has_slack = run.error < FitRounds.SLACK * self.tolerance
            if calm and may_grow and not has_slack:
                if grown := self._grown(run, start):
                    dense, rounds = _rewired(grown), 1
                    continue
                may_grow = False
            if calm and run.error > FitRounds.DEAD_END * self.tolerance:
                break
            dense = _rewired(run)
            if (calm or has_slack) if self.tolerance > 1 else (calm and not patient):
                self.tolerance, rounds, may_grow = self._tighter(run.error), 0, True
        return fitted

    def _may_go_on(self, dense: Dense) -> bool:
        return self.rounds_left > 0 and self.meter.spent < self.meter.deadline and dense.shape.squares > 0

    def _descent(self, dense: Dense, sparsity: float, tighter: float = 1.0) -> Descent:
        return Descent(dense, self.samples.data(dense.shape), self.tolerance * tighter, sparsity, self.meter)

    def _round(self, dense: Dense, sparsity: float, rounds: int) -> tuple[Descent, bool]:
        """A few steps, and whether they were calm: whether they gained too little to go on as they are."""
        self.rounds_left -= 1
        run = self._descent(dense, sparsity)
        before = run.state.cost
        after = run.run(FitRounds.STEPS).state
        little = FitRounds.CALM + FitRounds.CALM_PER_SQUARE * dense.shape.squares
        little += FitRounds.CALM_OF_ERROR * after.error_cost
        if rounds > FitRounds.PATIENCE:
            little = max(little, FitRounds.CALM_OF_COST * before)
        return run, before - after.cost < little

    def _grown(self, run: Descent, start: Start) -> Descent | None:
        """With the squares that promise most, if they pay once the descent is calm again."""
        if run.shape.unknowns >= Fit.MOST_UNKNOWNS or not (
            squares := new_squares(run, start.most_generations)
        ):
            return None
        dense, rounds = with_squares(run.dense, squares), 1
        grown, calm = self._round(dense, start.sparsity, rounds)
        while not calm and isfinite(grown.state.cost) and self._may_go_on(dense := _rewired(grown)):
            rounds += 1
            grown, calm = self._round(dense, start.sparsity, rounds)
        return grown if grown.state.cost < run.state.cost - FitGrowth.PAYOFF else None

    def _tighter(self, error: float) -> float:
        if self.tolerance <= 1:
            return self.tolerance / FitRounds.SQUEEZE
        loosest, tightest = (self.tolerance / factor for factor in FitRounds.TIGHTEN)
        return max(min(FitRounds.OVER_ERROR * error, loosest), tightest, 1.0)

    def _least_size(self, run: Descent) -> float:
        """Were no more squares needed on the way to eps."""
        lanes = LANE_COST * np.log1p(run.state.lanes.demand * max(self.tolerance, 1)).sum()
        return float(lanes) + min(run.shape.unknowns, FitRounds.WEIGHTS_PER_SQUARE * run.shape.squares)

    def _judged(self, run: Descent) -> Fitted:
        miss = self.samples.judge(run.dense)
        if miss > FitRounds.LARGEST_MISS:
            return Fitted(run.dense, miss)
        self.meter.spend(calls=100, cells=8 * run.state.sensitivities.by_form.size)
        return Fitted(run.dense, miss, estimated_size(run.dense, run.data.points, 1 - miss))

    def prune(self, fitted: Fitted) -> Fitted:
        """Shrink weights away, then cut them out for as long as that pays, then polish."""
        self.tolerance = min(self.tolerance, 1.0)
        for _ in range(FitPruning.SHRINKINGS):
            run = self._descent(fitted.dense, 1.0).run(FitPruning.SHRINKING_STEPS)
            dense = thinned(run, live_weights(run))
            if dense.shape.squares:
                trial = self._judged(self._descent(dense, 1.0).run(FitPruning.REPAIR_STEPS // 2))
                if trial.size < fitted.size + FitPruning.SHRINKING_LOSS:
                    fitted = trial
        fitted = self._cut(fitted)
        for tighter in FitPruning.POLISH:
            trial = self._judged(self._descent(fitted.dense, 0.0, tighter).run(FitRounds.STEPS))
            if trial.size < fitted.size:
                fitted = trial
        return fitted

    def _cut(self, fitted: Fitted) -> Fitted:
        """Cut weights in batches, smaller after each failure. A weight that fails alone is barred."""
        batch, failures = max(fitted.dense.shape.unknowns // FitPruning.BATCH, 1), 0
        barred = np.zeros(fitted.dense.weights.shape, bool)
        while failures < FitPruning.FAILURES and self.meter.spent < Work.OVERTIME * self.meter.deadline:
            dense = without_weights(self._descent(fitted.dense, 0.0), batch, barred)
            cut, dense = fitted.dense.shape.mask & ~dense.shape.mask, dense.tidy()
            if not cut.any() or not dense.shape.squares:
                break
            trial = self._repaired(dense, FitPruning.REPAIR_SPARSITY)
            if trial.size > fitted.size and trial.miss < FitPruning.REPAIRABLE:
                trial = self._repaired(trial.dense, 0.0)
            if trial.size < fitted.size:
                fitted = trial
                if barred.shape != dense.weights.shape:
                    barred = np.zeros(dense.weights.shape, bool)
            elif cut.sum() > 1:
                batch = max(int(cut.sum()) // FitPruning.BATCH, 1)
            else:
                barred, failures = barred | cut, failures + 1
        return fitted

    def _repaired(self, dense: Dense, sparsity: float) -> Fitted:
        return self._judged(self._descent(dense, sparsity).run(FitPruning.REPAIR_STEPS))


def _rewired(run: Descent) -> Dense:
    return thinned(run, with_useful_weights(run, live_weights(run)))

"""One run: takes a rough square program to a sparse one that fits within the tolerance."""

from __future__ import annotations

from collections.abc import Iterator
from math import inf, isfinite
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ..settings import Fit, FitGrowth, FitPruning, FitRounds, Work
from .cost import LANE_COST, estimated_size
from .dense import Dense
from .descent import Descent
from .goal import Meter
from .growth import new_squares, with_squares, with_useful_weights
from .pruning import live_weights, thinned, without_faintest, without_weights
from .samples import Samples
from .starts import Start

SIZE = attrgetter("size")


class Fitted(NamedTuple):
    """`miss` is the largest error seen, in units of eps. `size` is an estimate, infinite if it misses."""

    dense: Dense
    miss: float = inf
    size: float = inf


class Trainer:
    """`tolerance` is the one that descents work to, in units of eps. `bar` is the size to beat."""

    def __init__(self, samples: Samples, meter: Meter, bar: float) -> None:
        samples.forget()
        self.samples, self.meter, self.bar = samples, meter, bar
        self.tolerance, self.rounds_left = 1.0, FitRounds.MOST

    def settle(self, start: Start) -> Fitted:
        """Tighten the tolerance bit by bit, adding and dropping squares and weights, until the program fits.

        Gives up once it is clear that it will not, or that it will be too large.
        """
        dense, self.tolerance = start.dense, start.tolerance
        fitted, rounds, may_grow = Fitted(dense), 0, True  # the last two start again at each tolerance
        while self.tolerance > FitRounds.TIGHTEST and self._may_go_on(dense):
            rounds += 1
            run, calm = self._round(dense, start.sparsity, rounds)
            if not isfinite(run.state.cost):
                break
            waited = rounds >= FitRounds.PATIENCE
            if run.error < FitRounds.WORTH_JUDGING:
                fitted = self._judged(run)
                if fitted.miss < FitRounds.GOOD_MISS and self.tolerance <= 1 and (calm or waited):
                    break
            if calm and self._too_large(run, run.shape.squares):
                if _wants_square(run) or run.shape.knots:
                    break
                dense, rounds = without_faintest(run), 0
                start = start._replace(most_generations=0)  # or the square would come and go for ever
                continue
            if calm and may_grow and _wants_square(run):
                if grown := self._grown(run, start):
                    dense, rounds = _rewired(grown), 1
                    continue
                may_grow = False
            if calm and run.error > FitRounds.DEAD_END * self.tolerance:
                break
            dense = _rewired(run)
            has_slack = run.error < FitRounds.SLACK * self.tolerance
            if (calm or has_slack) if self.tolerance > 1 else (calm and waited):
                self.tolerance, rounds, may_grow = self._tighter(run.error), 0, True
        return fitted

    def _may_go_on(self, dense: Dense) -> bool:
        return self.rounds_left > 0 and self.meter.spent < self.meter.deadline and dense.shape.squares > 0

    def _descent(self, dense: Dense, sparsity: float) -> Descent:
        return Descent(dense, self.samples.data(dense), self.tolerance, sparsity, self.meter)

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
        # Near a fit the training points change with every round, so each may seem to gain.
        circling = run.error < FitRounds.WORTH_JUDGING and rounds > FitRounds.MOST_NEAR_A_FIT
        return run, before - after.cost < little or circling

    def _too_large(self, run: Descent, squares: int) -> bool:
        """Whether the program would be, with this many squares, once it is pruned."""
        weights = float(run.weight_costs[run.shape.mask].sum())
        kept = min(FitRounds.WEIGHTS_KEPT * weights + FitRounds.WEIGHTS_PER_SQUARE * squares, weights)
        return (run.size() - weights) * squares / run.shape.squares + kept > Fit.GIVE_UP * self.bar

    def _grown(self, run: Descent, start: Start) -> Descent | None:
        """With the squares that promise most, if they pay once the descent is calm again."""
        if run.shape.unknowns >= Fit.MOST_UNKNOWNS or self._too_large(run, run.shape.squares + 1):
            return None
        if not (squares := new_squares(run, start.most_generations)):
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
        tolerance = max(min(error / FitRounds.SLACK, loosest), tightest)
        return tolerance if tolerance > FitRounds.NEARLY_EPS else 1.0

    def _judged(self, run: Descent) -> Fitted:
        miss = self.samples.judge(run.dense)
        if miss > FitRounds.LARGEST_MISS:
            return Fitted(run.dense, miss)
        self.meter.spend(calls=100, cells=8 * run.state.sensitivities.by_form.size)
        return Fitted(
            run.dense, miss, estimated_size(run.dense, run.data.points, 1 - miss, run.data.roundoff)
        )

    def prune(self, fitted: Fitted) -> Fitted:
        """Shrink weights away, then cut them out for as long as that pays, then polish.

        Each cut gains less than the last, so it gives up once the rest could not reach the bar.
        """
        dense, self.tolerance = fitted.dense, min(self.tolerance, 1.0)
        for _ in range(FitPruning.SHRINKINGS):
            run = self._descent(dense, 1.0).run(FitPruning.SHRINKING_STEPS)
            dense = thinned(run, live_weights(run))
            if not dense.shape.squares:
                return fitted
        fitted = min(fitted, self._mended(self._descent(dense, 0.0).run(FitPruning.REPAIR_STEPS)), key=SIZE)
        for turn, smaller in enumerate(self._cuts(fitted), 1):
            fitted = smaller
            if fitted.size > (FitPruning.NEAR + FitPruning.HOPE / turn) * self.bar:
                return fitted
        trial = fitted
        for _ in range(FitPruning.POLISHES):
            trial = self._balanced(self._descent(trial.dense, 0.0).run(FitRounds.STEPS))
            fitted = min(fitted, trial, key=SIZE)
        return fitted

    def _cuts(self, fitted: Fitted) -> Iterator[Fitted]:
        """The program, and each cut that pays. Batches shrink at each failure, and a lone one is barred."""
        batch, failures = max(fitted.dense.shape.unknowns // FitPruning.BATCH, 1), 0
        barred = np.zeros(fitted.dense.weights.shape, bool)
        yield fitted
        while failures < FitPruning.FAILURES and self.meter.spent < Work.OVERTIME * self.meter.deadline:
            run = self._descent(fitted.dense, 0.0).run(1)  # on the points as they now are
            dense = without_weights(run, batch, barred)
            cut, dense = run.shape.mask & ~dense.shape.mask, dense.tidy()
            if not cut.any() or not dense.shape.squares:
                return
            trial = self._descent(dense, FitPruning.REPAIR_SPARSITY).run(FitPruning.REPAIR_STEPS)
            promising = trial.size() + trial.state.error_cost < run.size() + run.state.error_cost
            if promising and (smaller := self._mended(trial)).size < fitted.size:
                yield (fitted := smaller)
                if barred.shape != dense.weights.shape:
                    barred = np.zeros(dense.weights.shape, bool)
            elif cut.sum() > max(FitPruning.LEAST_BATCH * dense.shape.unknowns, 1):
                batch = max(int(cut.sum()) // FitPruning.BATCH, 1)
            else:
                barred, failures = barred | cut, failures + 1

    def _mended(self, run: Descent) -> Fitted:
        """Fewer weights err in new places, and the training points take a few rounds to learn them."""
        best = trial = self._balanced(run)
        for _ in range(FitPruning.MENDINGS):
            if trial.miss < FitRounds.GOOD_MISS:
                break
            trial = self._balanced(self._descent(trial.dense, 0.0).run(FitPruning.MENDING_STEPS))
            best = min(best, trial, key=SIZE)
        return best

    def _balanced(self, run: Descent) -> Fitted:
        """Judge it, and move the tolerance towards where a change in error costs what it does in lanes."""
        fitted, (least, most) = self._judged(run), FitPruning.MISSES
        if least < fitted.miss < most:
            fair_cost = LANE_COST * run.shape.squares * fitted.miss / (1 - fitted.miss) / 2
            self.tolerance = run.tolerance * (run.state.error_cost / fair_cost) ** FitPruning.BALANCING
        return fitted


def _wants_square(run: Descent) -> bool:
    """Whether the error costs about as much as another lane would."""
    return run.state.error_cost > FitGrowth.WORTH_A_LANE * run.state.lanes.cost / run.shape.squares


def _rewired(run: Descent) -> Dense:
    """Weights that cost nothing neither come nor go."""
    mask = live_weights(run)
    if run.state.error_cost > FitGrowth.EXACT and run.price.any():
        mask = with_useful_weights(run, mask)
    return thinned(run, mask)

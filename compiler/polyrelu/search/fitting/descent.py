"""Levenberg-Marquardt on a smooth stand-in for the network's size, plus the squared error."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from ...analysis.sampling import Floats
from ...analysis.waves import Evaluation, Sensitivities, backward, forward
from ..settings import FitCost, FitSteps
from .cost import Lanes, size_of, weight_costs
from .dense import TINY, Dense
from .goal import Meter
from .samples import Data


class Trial(NamedTuple):
    """`residual` is scaled so that `error_cost`, the sum of its squares, is in nonzeros."""

    weights: Floats
    evaluation: Evaluation
    residual: Floats
    error_cost: float


class State(NamedTuple):
    weights: Floats
    evaluation: Evaluation
    sensitivities: Sensitivities
    lanes: Lanes
    residual: Floats
    error_cost: float
    cost: float


class System(NamedTuple):
    """The residual's Jacobian, half the cost's gradient, and a positive stand-in for half its Hessian."""

    jacobian: Floats
    gradient: Floats
    hessian: Floats


def solve(factor: Floats, right: Floats) -> Floats:
    solution: Floats = dpotrs(factor, right, lower=1)[0]
    return solution


class Descent:
    """`tolerance`, in units of eps, starts loose, since a tight one allows only short steps.

    `sparsity` is the share of their cost that weights are charged. The unknowns are the weights at `cells`.
    """

    def __init__(self, dense: Dense, data: Data, tolerance: float, sparsity: float, meter: Meter) -> None:
        dense = dense.normalised(data.points)
        self.shape, self.data, self.tolerance, self.meter = dense.shape, data, tolerance, meter
        self.cells = rows, columns = np.nonzero(self.shape.free)
        self.pairs = np.nonzero((rows[:, None] == rows) | (columns[:, None] == columns))
        few_inputs, many_inputs = FitCost.ERROR
        price = (many_inputs if len(data.points) > 2 else few_inputs) / data.wanted.size
        self.stiffness = (
            np.sqrt(data.emphasis * price * (self.shape.squares + FitCost.SPARE_SQUARES)) / tolerance
        )
        # A weight is large or small by the share of its row's spread that it gives.
        self.spread = np.concatenate([np.ones(self.shape.atoms), data.wanted.std(1) + tolerance])
        column_spread = dense.at(data.points).values.std(1) + TINY
        column_spread[0] = 1
        self.shares = column_spread / self.spread[:, None]
        self.share, self.price = self.shares[self.cells], np.zeros(len(rows))
        state = self._state(self._trial(dense.weights))
        self.weight_costs = weight_costs(self.shape, state.lanes.demand * FitCost.PEAKS * tolerance)
        self.prices = sparsity * self.weight_costs / np.log1p(1 / FitCost.KNEE)
        self.price = self.prices[self.cells]
        self.state = state._replace(cost=state.cost + self._weights_cost(dense.weights))
        self.damping = 1 + FitSteps.FIRST_DAMPING * self.state.error_cost
        meter.spend(calls=200, cells=2 * len(rows) ** 2)

    @property
    def dense(self) -> Dense:
        return Dense(self.shape, self.state.weights)

    @property
    def error(self) -> float:
        """Root mean square, in units of eps."""
        return float(np.sqrt(np.mean(np.square(self.state.residual / self.stiffness.ravel()))))

    def _sweeps(self, count: int) -> None:
        """Charge for going through the waves so many times."""
        forms = len(self.shape.mask) * self.data.wanted.size
        calls = 8 * len(self.shape.waves) + 16
        self.meter.spend(count * calls, count * 3 * forms, count * 2 * forms * self.shape.mask.shape[1])

    def size(self) -> float:
        """At eps, with every weight charged in full and nothing for the error."""
        lanes = self.state.lanes
        rounding = float(lanes.rounding.sum()) * min(self.tolerance, 1)
        return size_of(self.shape, lanes.demand * FitCost.PEAKS * self.tolerance) + rounding

    def _weights_cost(self, weights: Floats) -> float:
        return float(self.price @ np.log1p(abs(weights[self.cells]) * self.share / FitCost.KNEE))

    def _trial(self, weights: Floats) -> Trial:
        evaluation = forward(weights, self.shape.waves, self.data.points)
        residual = ((evaluation.forms[self.shape.atoms :] - self.data.wanted) * self.stiffness).ravel()
        self._sweeps(1)
        return Trial(weights, evaluation, residual, float(residual @ residual))

    def _state(self, trial: Trial) -> State:
        weights, evaluation, residual, error_cost = trial
        weights[abs(weights) < 1e-30] = 0  # subnormal products are very slow
        sensitivities = backward(weights, self.shape.waves, evaluation.forms)
        lanes = Lanes.of(
            self.shape, evaluation.forms, sensitivities.by_atom, self.tolerance, self.data.roundoff
        )
        self._sweeps(2)
        cost = error_cost + lanes.cost + self._weights_cost(weights)
        return State(weights, evaluation, sensitivities, lanes, residual, error_cost, cost)

    def system(self) -> System:
        state, (rows, columns) = self.state, self.cells
        unknowns = state.weights[self.cells]
        jacobian = (state.sensitivities.by_form * self.stiffness)[rows]
        jacobian *= state.evaluation.values[columns, None]
        jacobian = jacobian.reshape(len(unknowns), -1)
        # Each weight's cost is replaced by the parabola that touches it from above.
        sizes = abs(unknowns) * self.share
        ridge = self.price * self.share**2 / (sizes + FitCost.KNEE) / (sizes + FitCost.ROUNDED) / 2
        lanes = state.lanes.gradient(self.dense, state.evaluation, state.sensitivities)
        gradient = jacobian @ state.residual + lanes[self.cells] / 2 + ridge * unknowns
        hessian = jacobian @ jacobian.T
        hessian.flat[:: len(unknowns) + 1] += ridge
        self._sweeps(3)
        self.meter.spend(80, jacobian.size + 3 * hessian.size, jacobian.size * len(unknowns) / 2)
        return System(jacobian, gradient, hessian)

    def metric(self) -> Floats:
        """A step's length, at `pairs`: how much it changes each form and each sensitivity, for their sizes.

        That is also about the curvature of the lanes' cost.
        """
        values, (by_atom, by_form) = self.state.evaluation.values, self.state.sensitivities
        count, by_form = values.shape[1], by_form.reshape(len(by_form), -1)
        form_sizes = count * self.spread**2
        form_sizes[: self.shape.atoms] = np.square(self.state.lanes.centred).sum(1) + TINY
        if (knots := self.shape.knots) > 1:  # a knot's move counts against the gap to the next
            bends = self.dense.bends()
            gaps = np.partition(abs(bends[:, None] - bends), 1)[:, 1] * self.state.weights[:knots, 1]
            form_sizes[:knots] = count * (FitSteps.KNOT_REACH * gaps) ** 2 + TINY
        faint = FitSteps.FAINT * self.tolerance / max(self.shape.squares, 1)
        sensitivity_sizes = np.full(len(values), np.inf)
        sensitivity_sizes[self.shape.first :] = 2 * (np.square(by_atom).sum((1, 2)) + count * faint**2)
        sensitivity_sizes[: self.shape.first + self.shape.knots] = np.inf
        (row, other_row), (column, other_column) = ([axis[k] for k in self.pairs] for axis in self.cells)
        of_forms = (values @ values.T)[column, other_column] / form_sizes[row]
        of_sensitivities = (by_form @ by_form.T)[row, other_row] / sensitivity_sizes[column]
        same_row, same_column = row == other_row, column == other_column
        of_forms[same_row & same_column] *= 1 + FitSteps.RIDGE
        return np.where(same_row, of_forms, 0) + np.where(same_column, of_sensitivities, 0)

    def factor(self, hessian: Floats, metric: Floats, damping: float) -> Floats | None:
        """Cholesky's, or None where rounding has left the damped Hessian indefinite."""
        damped = hessian.copy()
        damped.flat[:: len(damped) + 1] *= 1 + 1e-13  # a little more than the rounding in its entries
        damped[self.pairs] += damping * metric
        factor, failed = dpotrf(damped.T, lower=1, overwrite_a=1, clean=0)
        self.meter.spend(calls=10, cells=damped.size, products=len(damped) ** 3 / 4)
        return None if failed else np.asarray(factor)

    def linearised(self) -> tuple[Floats, Floats | None]:
        """The residual's Jacobian, and the factor of the cost's curvature."""
        system = self.system()
        return system.jacobian, self.factor(system.hessian, self.metric(), FitSteps.CURVATURE)

    def run(self, steps: int) -> Descent:
        """Stops early after a step that fails, or two slow ones together."""
        was_slow = False
        for _ in range(steps):
            before = self.state.cost
            if not self._step():
                break
            enough = FitSteps.ENOUGH + FitSteps.ENOUGH_OF_ERROR * self.state.error_cost
            slow = before - self.state.cost < enough
            if slow and was_slow:
                break
            was_slow = slow
        return self

    def _step(self) -> bool:
        system, metric = self.system(), self.metric()
        for _ in range(FitSteps.TRIES):
            if (factor := self.factor(system.hessian, metric, self.damping)) is not None:
                # A step that overflows has no finite cost, so it fails like any other.
                with np.errstate(over="ignore", invalid="ignore"):
                    trial, corrections = self._stepped(system, factor)
                    hopeful = trial.error_cost < self.state.error_cost + FitSteps.HOPELESS
                    state = self._state(trial) if hopeful else self.state
                if state.cost < self.state.cost:
                    lower = FitSteps.LOWER if corrections > 1 else FitSteps.RAISE
                    self.state, self.damping = state, max(self.damping / lower, FitSteps.LEAST_DAMPING)
                    return True
            self.damping *= FitSteps.RAISE
        return False

    def _stepped(self, system: System, factor: Floats) -> tuple[Trial, int]:
        """A step, corrected until its error is about what the Jacobian foresaw; and how often that was.

        The exact fits form a curved surface, and corrections bring a long step back to it.
        """
        step = -solve(factor, system.gradient)
        foreseen = self.state.residual + step @ system.jacobian
        allowed = foreseen @ foreseen - FitSteps.SURPRISE * (system.gradient @ step)
        trial, corrections = self._moved(self.state.weights, step), 0
        while trial.error_cost > allowed and corrections < FitSteps.CORRECTIONS:
            correction = -solve(factor, system.jacobian @ (trial.residual - foreseen))
            self.meter.spend(calls=6, cells=system.jacobian.size / 4)
            corrected = self._moved(trial.weights, correction)
            if not corrected.error_cost - allowed < FitSteps.CONVERGING * (trial.error_cost - allowed):
                return trial, FitSteps.CORRECTIONS
            trial, corrections = corrected, corrections + 1
        return trial, corrections

    def _moved(self, weights: Floats, step: Floats) -> Trial:
        weights = weights.copy()
        weights[self.cells] += step
        return self._trial(weights)

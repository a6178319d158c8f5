"""Levenberg-Marquardt on a smooth stand-in for the network's size, plus the squared error."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from ...ir.sampling import Floats
from .dense import Dense, Pass, Shape

LEVEL = 3 / np.log(2)  # nonzeros for each factor of e in a lane's accuracy
# What a mean squared error of eps² costs each square: more in many variables, where peaks stand out further.
PEAKS = (70, 150)
KNEE = 0.05  # a weight of about this share of its row costs half of what a large one does


class Data(NamedTuple):
    """The points to fit, what the outputs should be there, and how much each counts (1 on average)."""

    points: Floats
    wanted: Floats
    emphasis: Floats


class Meter:
    """Counts work in units of about a microsecond, so that effort does not depend on the clock."""

    def __init__(self) -> None:
        self.spent = 0.0


def weight_costs(shape: Shape) -> Floats:
    """About how many nonzeros each weight takes. A lane begins with two neurons, unless it gathers."""
    squares = np.r_[shape.square, np.zeros(len(shape.mask) - len(shape.level), bool)]
    costs: Floats = np.ones(shape.mask.shape) + 0.7 * squares[:, None]
    costs[:, shape.first :] += 0.3
    costs[:, 0] = 1.5 * squares * ~shape.mask[:, shape.first :].any(1)
    return costs


class _State(NamedTuple):
    weights: Floats
    forward: Pass
    by_atom: Floats
    by_form: Floats
    centred: Floats
    moments: tuple[Floats, Floats]
    demand: Floats  # each lane's pieces, squared
    residual: Floats
    cost: float


class Descent:
    """`tolerance`, in units of eps, starts loose, since a tight one allows only short steps."""

    def __init__(self, dense: Dense, data: Data, tolerance: float, sparsity: float, meter: Meter) -> None:
        self.shape, self.data, self.meter = dense.shape, data, meter
        shape, squares = dense.shape, max(int(dense.shape.square.sum()), 1)
        self.rows, self.columns = np.nonzero(shape.mask)
        self.stiffness = (
            np.sqrt(data.emphasis * (PEAKS[len(data.points) > 2] * (squares + 2) / data.wanted.size))
            / tolerance
        )
        self.fineness = shape.square * (squares / np.sqrt(len(data.wanted)) / tolerance)
        # A weight is large or small beside the spread of its row.
        values, forms = shape.forward(dense.weights, data.points)
        spread = np.r_[np.ones(len(shape.level)), data.wanted.std(1) + tolerance]
        self.scales = np.r_[1, values[1:].std(1) + 1e-100] / spread[:, None]
        self.prices = sparsity * weight_costs(shape) / np.log(1 + 1 / KNEE)
        self.scale, self.price = self.scales[self.rows, self.columns], self.prices[self.rows, self.columns]
        self.pairs = np.nonzero((self.rows[:, None] == self.rows) | (self.columns[:, None] == self.columns))
        self.spread, self.faint = spread, tolerance / squares / 10
        count, points = len(self.rows), data.wanted.size
        self.pass_work = 12 * len(shape.blocks) + 25 + points * (len(forms) * (len(values) / 9000 + 0.004))
        self.step_work = (
            120
            + 3 * self.pass_work
            + count * (points * (count / 36000 + 0.0015) + count * (count / 70000 + 0.005))
        )
        self.state = self.state_at(dense.weights)
        self.damping = 1 + float(self.state.residual @ self.state.residual) / 20

    @property
    def dense(self) -> Dense:
        return Dense(self.shape, self.state.weights)

    def _residual(self, forward: Pass) -> Floats:
        return ((forward.forms[len(self.shape.level) :] - self.data.wanted) * self.stiffness).ravel()

    def state_at(self, weights: Floats, forward: Pass | None = None) -> _State:
        forward = forward or self.shape.forward(weights, self.data.points)
        by_atom, by_form = self.shape.backward(weights, forward.forms)
        n, forms = forward.forms.shape[1], forward.forms[: len(by_atom)]
        centred = forms - forms.sum(1, keepdims=True) / n
        # Fourth moments stand in for the widths of ranges, and for the largest sensitivities.
        wide, keen = np.square(centred), np.square(by_atom)
        moments = (
            np.einsum("an,an->a", wide, wide) / n + 1e-200,
            np.einsum("aon,aon->a", keen, keen) / n + 1e-200,
        )
        demand = self.fineness * moments[0] ** 0.5 * moments[1] ** 0.25
        residual, sizes = self._residual(forward), abs(weights[self.rows, self.columns]) * self.scale
        cost = residual @ residual + LEVEL * np.log1p(demand).sum() + self.price @ np.log1p(sizes / KNEE)
        self.meter.spent += 2 * self.pass_work
        return _State(weights, forward, by_atom, by_form, centred, moments, demand, residual, float(cost))

    def system(self) -> tuple[Floats, Floats, Floats]:
        """The residual's Jacobian, half the gradient, and a positive stand-in for half the Hessian."""
        weights, forward, by_atom, by_form, centred, moments, demand, residual, _ = self.state
        n, flat = centred.shape[1], weights[self.rows, self.columns]
        jacobian = (by_form * self.stiffness)[self.rows]
        jacobian *= forward.values[self.columns, None]
        jacobian = jacobian.reshape(len(flat), -1)
        pull = LEVEL * demand / (1 + demand)
        cubes = centred * centred * centred
        on_forms = (2 * pull / moments[0] / n)[:, None] * (cubes - cubes.mean(1, keepdims=True))
        on_by_atom = (pull / moments[1] / n)[:, None, None] * (by_atom * by_atom * by_atom)
        lanes = self.shape.pull_back(weights, forward, by_atom, by_form, on_by_atom, on_forms)
        sizes = abs(flat) * self.scale
        ridge = self.price * self.scale**2 / (sizes + KNEE) / (sizes + 3e-4) / 2
        gradient = jacobian @ residual + lanes[self.rows, self.columns] / 2 + ridge * flat
        hessian = jacobian @ jacobian.T
        hessian.flat[:: len(flat) + 1] += ridge
        self.meter.spent += self.step_work
        return jacobian, gradient, hessian

    def _metric(self) -> Floats:
        """A step's length, at `pairs`: how much it changes each form and each sensitivity, for their sizes.

        That is also about the curvature of the lanes' cost.
        """
        state, (a, b) = self.state, self.pairs
        atoms, n = state.centred.shape
        by_form = state.by_form.reshape(len(state.by_form), -1)
        values, sensitivities = state.forward.values @ state.forward.values.T, by_form @ by_form.T
        by_row = np.r_[1 / (np.square(state.centred).sum(1) + 1e-100), 1 / n / self.spread[atoms:] ** 2]
        keen = np.square(state.by_atom).sum((1, 2)) + n * self.faint**2
        by_column = np.r_[np.zeros(self.shape.first), 0.5 / keen]
        rows, columns = (self.rows[a], self.rows[b]), (self.columns[a], self.columns[b])
        metric: Floats = (rows[0] == rows[1]) * by_row[rows[0]] * values[columns] * (1 + 1e-3 * (a == b))
        metric += (columns[0] == columns[1]) * by_column[columns[0]] * sensitivities[rows]
        return metric

    def _factor(self, hessian: Floats, metric: Floats, damping: float) -> Floats | None:
        damped = hessian.copy()
        damped.flat[:: len(damped) + 1] *= 1 + 1e-13
        damped[self.pairs] += damping * metric
        factor, failed = dpotrf(damped.T, lower=1, overwrite_a=1, clean=0)
        return None if failed else np.asarray(factor)

    def run(self, steps: int, enough: float = 0.02) -> Descent:
        """Stops early after two steps that each gain less than `enough` nonzeros."""
        slow = 0
        for _ in range(steps):
            before = self.state.cost
            slow = (
                slow + 1
                if before - self._step() < enough + 0.003 * (self.state.residual @ self.state.residual)
                else 0
            )
            if slow == 2 or self.state.cost == before:
                break
        return self

    def _step(self) -> float:
        (jacobian, gradient, hessian), metric = self.system(), self._metric()
        for _ in range(7):
            if (factor := self._factor(hessian, metric, self.damping)) is not None:
                step = -dpotrs(factor, gradient, lower=1)[0]
                aim, weights = self.state.residual + step @ jacobian, self.state.weights.copy()
                # The exact fits form a curved surface. Corrections bring a long step back to it.
                for _ in range(2):
                    weights[self.rows, self.columns] += step
                    miss = self._residual(self.shape.forward(weights, self.data.points)) - aim
                    step = -dpotrs(factor, jacobian @ miss, lower=1)[0]
                weights[self.rows, self.columns] += step
                weights[abs(weights) < 1e-30] = 0  # subnormal products are very slow
                self.meter.spent += 2 * self.pass_work + len(step) * (
                    len(step) ** 2 / 70000 + len(miss) / 1500
                )
                if (state := self.state_at(weights)).cost < self.state.cost:
                    self.state, self.damping = state, max(self.damping / 3, 0.3)
                    break
            self.damping = min(self.damping * 5, 1e12)
        return self.state.cost

    def linearised(self) -> tuple[Floats, Floats | None]:
        """The residual's Jacobian, and the Cholesky factor of the cost's curvature."""
        jacobian, _, hessian = self.system()
        return jacobian, self._factor(hessian, self._metric(), 2.0)

    @property
    def error(self) -> float:
        """Root mean square, in units of eps."""
        return float(np.sqrt(np.mean(np.square(self.state.residual / self.stiffness.ravel()))))

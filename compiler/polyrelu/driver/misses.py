"""What to change when the checker proves a bound, but one above the tolerance."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from polyrelu_runtime.proof import Proof

from ..analysis.sampling import Floats
from ..ir.plan import Plan
from ..passes.attempt import Attempt
from ..passes.square import LONGEST_SUM
from ..search.settings import Finals


class Miss:
    """By output, the bound is the program's `own` error, what its `squares` bring, and `rounding`.

    The squares may bring more than was forecast, by a factor of `looseness`.
    """

    def __init__(self, attempt: Attempt, plan: Plan, proof: Proof) -> None:
        self.attempt, self.plan, self.eps = attempt, plan, attempt.request.eps
        self.own, forecast = np.array(proof.fit), np.array(plan.errors)
        drift = proof.proven - self.own
        self.rounding = np.clip(_rounding(attempt, plan, proof), 0, np.maximum(drift - forecast, 0))
        self.squares = drift - self.rounding
        self.looseness = np.divide(self.squares, forecast, out=np.ones_like(drift), where=forecast > 0)
        self.over = proof.proven > self.eps
        self.excess = proof.proven - Finals.AIM * self.eps

    def with_short_sums(self) -> Attempt | None:
        long = max(map(len, self.plan.program.forms)) > 2 * LONGEST_SUM
        least, most = Finals.MUCH_ROUNDING
        if self.attempt.short_sums or not (long and least < max(self.rounding / self.eps) < most):
            return None
        return replace(self.attempt, short_sums=True, like=None, widened={})

    def with_tighter_splines(self) -> Attempt | None:
        """If the squares alone would have to give up too much, splines and squares shrink alike."""
        tighter, over = self.attempt.candidate.tighter, self.over
        if not tighter or np.all(self.excess[over] < Finals.SQUARES_GIVE * self.squares[over]):
            return None
        factor = float(
            np.min(1 - Finals.ROUNDING_GROWTH * self.excess[over] / (self.own + self.squares)[over])
        )
        if factor < Finals.TIGHTEST:
            return None
        spare = np.where(over, 0, -self.excess)
        allowance = factor * (self.squares + np.maximum(spare, Finals.LEAST_ROOM * self.eps))
        return replace(self.attempt, candidate=tighter(factor), like=None, allowance=allowance, widened={})

    def left_for_squares(self) -> Floats:
        """A new allowance for each output."""
        free = Finals.AIM * self.eps - self.own - Finals.ROUNDING_GROWTH * self.rounding
        left = np.minimum(free, Finals.LEAST_CUT * self.squares) / self.looseness
        if self.plan.cost.size > Finals.LARGE:
            left *= Finals.MARGIN_IF_LARGE
        return np.where(self.over, left, self.attempt.allowed(self.plan.program))


def _rounding(attempt: Attempt, plan: Plan, proof: Proof) -> Floats:
    """Along a schedule the forecast is exact, so all that it misses is rounding, if there is any to speak of.

    Otherwise each square's rounding is taken to weigh as its error does. The budget has made those alike.
    """
    program = proof.program
    if plan.program.schedule or program.knot.any() or not program.atoms:
        rounds = attempt.dtype == "float32" or attempt.request.accuracy < Finals.FLOAT64_ROUNDS
        return np.full(len(plan.errors), np.inf if rounds else 0.0)
    operands, outputs = np.split(program.noise, [program.atoms])
    ratio = np.mean((program.rounding + 2 * abs(program.claim).max(1) * operands) / program.error)
    return np.asarray(outputs + (np.subtract(proof.proven, proof.fit) - outputs) * ratio / (1 + ratio))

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
    """By output, the bound is the program's `own` error, the forecast for its `squares`, and a `rest`.

    That rest is rounding, where the dtype is coarse enough to matter, and else the forecast's fault.
    """

    def __init__(self, attempt: Attempt, plan: Plan, proof: Proof) -> None:
        self.attempt, self.plan, self.eps = attempt, plan, attempt.request.eps
        self.own, self.squares = np.array(proof.fit), np.array(plan.errors)
        self.rest = proof.proven - self.own - self.squares
        self.over = proof.proven > self.eps
        self.excess = proof.proven - Finals.AIM * self.eps
        self.rounds = attempt.dtype == "float32" or attempt.request.accuracy < Finals.FLOAT64_ROUNDS

    def with_short_sums(self) -> Attempt | None:
        long = max(map(len, self.plan.program.forms)) > 2 * LONGEST_SUM
        least, most = Finals.MUCH_ROUNDING
        if self.attempt.short_sums or not (self.rounds and long and least < max(self.rest / self.eps) < most):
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
        free = Finals.AIM * self.eps - self.own
        if self.rounds:
            left = free - Finals.ROUNDING_GROWTH * self.rest
        else:
            left = free * self.squares / (self.squares + self.rest)
        left = np.minimum(left, Finals.LEAST_CUT * self.squares)
        if self.plan.cost.size > Finals.LARGE:
            left *= Finals.MARGIN_IF_LARGE
        return np.where(self.over, left, self.attempt.allowed(self.plan.program))

"""The default strategy: search, then put the finalists to the checker in turn."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from time import perf_counter

import numpy as np

from polyrelu_runtime.errors import ProofError
from polyrelu_runtime.proof import Proof
from polyrelu_runtime.proof.program import RangeError

from ..ir.program import Program
from ..ir.sampling import Floats
from ..passes.budget import Plan, budget
from ..passes.intervals import Span
from ..pipeline import Built, Pipeline
from ..search.candidate import LARGE, THOROUGH, Ranked, Request
from ..search.ranking import Progress, search
from .strategy import Strategy, Tolerance

MOST_TURNS = 8  # for the finalists of one effort
MOST_BUDGETS = 6  # for one finalist
WELL_BEATEN = 1.25  # no forecast overstates a size by this much


class Best(Strategy):
    def __init__(self, pipeline: Pipeline, eps: Tolerance, progress: Progress, effort: int) -> None:
        super().__init__(pipeline, progress)
        self.eps, options = eps, pipeline.options
        self.request = Request(pipeline.target, np.array(eps), effort, options.max_depth, options.clamp)
        self.finalists = sorted(filter(None, search(self.request, progress)), key=lambda found: found[0].cost)
        self.forecast = self.finalists[0][0].cost[1] if self.finalists else inf

    def relaxed(self, eps: Tolerance) -> Strategy:
        return Best(self.pipeline, eps, self.progress, 0)

    def certify(self, dtype: str, ceiling: float) -> Built | None:
        # Each effort's finalists get the turns that they would get alone, so more effort never loses.
        winners: list[Built] = []
        for found in self.finalists:
            if all(found[0].cost[1] <= WELL_BEATEN * winner.size for winner in winners):
                winners += self._take_turns(found, dtype, ceiling)
        return min(winners, key=_figures, default=None)

    def _take_turns(self, found: Sequence[Ranked], dtype: str, ceiling: float) -> list[Built]:
        accepted: list[Built] = []
        for turn, entry in enumerate(found[:MOST_TURNS]):
            # A large candidate is slow to prove, so it gets a turn only if there may be no other answer.
            enough = (
                turn > 2 and accepted if entry.cost[1] < LARGE else accepted or (turn > 1 and ceiling < inf)
            )
            hopeless = ceiling < inf and self.excess(self.nearest.get(dtype, self.eps)) > 5
            if enough or hopeless or entry.cost[1] >= min([ceiling, *(built.size for built in accepted)]):
                break
            if built := self._certify(entry.refine(), dtype, ceiling):
                accepted.append(built)
        return accepted

    def _certify(self, entry: Ranked, dtype: str, ceiling: float) -> Built | None:
        """Budget the candidate, and again with what the checker says, until it is accepted or hopeless."""
        plan, constraints = entry.plan, self.request.constraints(entry.analysis.residual, dtype)
        least = (0.2 if ceiling < inf else 0.02) * constraints.allowance
        for _ in range(MOST_BUDGETS):
            start = perf_counter()
            plan = plan and budget(entry.program, entry.analysis, constraints, THOROUGH, like=plan)
            if not plan or not self.shallow_enough(plan.depth) or (plan.size > ceiling and self.nearest):
                return None
            self.progress(f"proving in {dtype}", plan.size)
            try:
                stages = self.pipeline.stages(entry.candidate, entry.program, plan, perf_counter() - start)
                built, met = self.build(stages, dtype)
            except RangeError as fault:
                widened = constraints.widened | _spans(plan.program, fault.needed)
                constraints = replace(constraints, widened=widened)
                continue
            except ProofError as fault:
                self.fault = str(fault)
                return None
            if met:
                return built
            over = np.greater(built.proof.proven, self.eps)
            allowance = np.where(over, self._left_for_lanes(plan, built.proof), constraints.allowance)
            if not np.all(allowance >= least):
                return None
            constraints = replace(constraints, allowance=allowance)
        return None

    def _left_for_lanes(self, plan: Plan, proof: Proof) -> Floats:
        drift, room = np.subtract(proof.proven, proof.fit), 0.995 * self.request.eps - proof.fit
        if proof.network.dtype == "float64" and self.request.accuracy > 1e-10:
            left = room * plan.errors / drift  # the forecast was low by a factor
        else:
            left = room - 1.08 * (drift - plan.errors)  # it missed rounding, which grows as lanes lengthen
        # A large network loses little by a wide margin, and takes long to prove again.
        found: Floats = np.minimum(left, 0.99 * plan.errors) * (0.96 if plan.size > LARGE else 1)
        return found


def _figures(built: Built) -> tuple[int, int, int]:
    """Of two networks of one size, the shallower and narrower runs faster."""
    return built.size, built.proof.network.depth, built.proof.network.neurons


def _spans(program: Program, needed: dict[int, Span]) -> dict[int, Span]:
    """The ranges that the checker asks for, from its units and numbering into the program's."""
    atoms = [pair for pair in enumerate(program.atoms, program.inputs) if pair[1].kind != "sum"]
    spans = {}
    for number, ends in needed.items():
        value, atom = atoms[number]
        lo, hi = sorted(end / atom.gain for end in ends)
        spans[value] = (lo - 0.004 * (hi - lo), hi + 0.004 * (hi - lo))
    return spans

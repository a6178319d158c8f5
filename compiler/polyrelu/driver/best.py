"""The default strategy: search, then put the finalists to the checker in turn."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import cast

import numpy as np

from polyrelu_runtime.errors import ProofError
from polyrelu_runtime.proof.program import RangeError

from .. import passes, search
from ..analysis.forecast import rounding
from ..ir.errors import CandidateError
from ..ir.plan import Plan
from ..passes.attempt import Attempt, Request, roundoff
from ..passes.hints import asked_spans
from ..search.contender import Contender
from ..search.ranking import Progress, Ranking
from ..search.settings import Finals
from ..views.table import Table
from .misses import Miss
from .proving import Built
from .strategy import Strategy


class Best(Strategy):
    def __init__(self, request: Request, progress: Progress) -> None:
        super().__init__(request, progress)
        self.ranking = ranking = Ranking(request, progress)
        # Each effort keeps its own finalists, and they get the turns that they would get alone. So more
        # effort never loses a smaller network.
        efforts = search.PROPOSERS[: request.options.effort + 1]
        finalists = [ranking.refine(ranking.hear(proposers)) for proposers in efforts]
        self.finalists = sorted(filter(None, finalists), key=lambda found: found[0].rank)
        self.forecast = self.finalists[0][0].cost.size if self.finalists else inf
        self.authors: dict[Built, Contender] = {}

    def certify(self, dtype: str, ceiling: float) -> Built | None:
        winners: list[Built] = []
        for finalists in self.finalists:
            if all(finalists[0].cost.size <= Finals.WELL_BEATEN * winner.cost.size for winner in winners):
                winners += self._take_turns(finalists, dtype, ceiling)
        return min(winners, key=lambda built: (built.cost, built.proof.network.neurons), default=None)

    def _take_turns(self, finalists: Sequence[Contender], dtype: str, ceiling: float) -> list[Built]:
        """A finite ceiling means that float64 is there to fall back on."""
        accepted: list[Built] = []
        for turn, contender in enumerate(finalists[: Finals.MOST_TURNS]):
            if contender.cost.size >= min([ceiling, *(built.cost.size for built in accepted)]):
                break
            large, optional = contender.cost.size >= Finals.LARGE, ceiling < inf
            if accepted and (large or turn >= Finals.TURNS):
                break
            if optional and large and turn >= Finals.TURNS_IF_LARGE:
                break
            hopeless = Finals.HOPELESS_BY_PARTS if contender.program.inners else Finals.HOPELESS
            if optional and dtype in self.nearest and self.excess(self.nearest[dtype]) > hopeless:
                break
            try:
                accepted.append(built := self._certify(contender, dtype, ceiling))
            except (CandidateError, ProofError) as fault:
                contender.verdict = f"in {dtype}, {fault}"
                self.fault = str(fault) if isinstance(fault, ProofError) else self.fault
            else:
                self.authors[built], contender.proven[dtype] = contender, int(built.cost.size)
        return accepted

    def _certify(self, contender: Contender, dtype: str, ceiling: float) -> Built:
        """Budget it, and again with what the checker says, until it is accepted or hopeless."""
        contender.refine()
        attempt, stages = _first_attempt(contender, dtype), contender.stages
        redo = "square" if attempt.short_sums else "budget"
        least = Finals.LEAST_ROOM * self.request.room(dtype, contender.forecast.residual)
        for _ in range(Finals.MOST_BUDGETS):
            stages, redo = passes.run(attempt, "budget", passes.before(redo, stages)), "budget"
            plan = self._admitted(cast(Plan, stages["budget"].graph), ceiling)
            self.progress(f"proving in {dtype}", int(plan.cost.size))
            try:
                built = self.build(attempt, stages)
            except RangeError as fault:
                widened = {**attempt.widened, **asked_spans(plan, fault.needed)}
                attempt = replace(attempt, like=plan, widened=widened)
                continue
            if built.meets_tolerance:
                return built
            miss = Miss(attempt, plan, built.proof)
            if other := miss.with_short_sums() or miss.with_tighter_splines():
                attempt, redo = other, "square" if other.candidate is attempt.candidate else "schedule"
            elif np.all((allowance := miss.left_for_squares()) >= least):
                attempt = replace(attempt, like=plan, allowance=allowance)
            else:
                raise CandidateError(
                    f"its bound is {self.excess(built.proof.proven):.3g} times the tolerance"
                )
        raise CandidateError(f"{Finals.MOST_BUDGETS} budgets did not satisfy the checker")

    def _admitted(self, plan: Plan, ceiling: float) -> Plan:
        if plan.cost.rank(self.request.options.max_depth)[0] > 0:
            raise CandidateError(f"it needs a depth of {plan.cost.depth}")
        if plan.cost.size > ceiling and self.nearest:  # the first is built anyway, to learn what can be met
            raise CandidateError("rounding would cost too much size")
        return plan

    def account(self, winner: Built | None) -> list[str]:
        rows = [
            (
                each.name,
                int(each.cost.size) if each.plan else None,
                ", ".join(f"{size:,} in {dtype}" for dtype, size in each.proven.items()),
                self._verdict(each, winner),
            )
            for each in sorted(self.ranking.everyone, key=lambda each: (not each.plan, each.rank))
        ]
        return Table("candidates", ("candidate", "forecast", "proven", "outcome"), rows).text().splitlines()

    def _verdict(self, contender: Contender, winner: Built | None) -> str:
        if winner and self.authors[winner] is contender:
            return "chosen"
        if winner and contender.proven:
            smaller = min(contender.proven.values()) < winner.cost.size
            return "float32 is preferred" if smaller else "the chosen one is smaller or shallower"
        if contender.verdict or contender.too_deep:
            return contender.verdict or f"it needs a depth of {contender.cost.depth}"
        if winner and contender.cost.size >= winner.cost.size:
            return "its forecast is no smaller than the chosen network"
        return "others with better forecasts used up the turns"


def _first_attempt(contender: Contender, dtype: str) -> Attempt:
    """Where a proof is slow, it provides at once for the rounding that the checker would find."""
    attempt, plan = replace(contender.attempt, dtype=dtype, like=contender.plan), contender.plan
    if dtype != "float32" or plan is None:
        return attempt
    if max(map(len, plan.program.forms)) > Finals.LONG_SUM:
        attempt = replace(attempt, short_sums=True, like=None)
    if plan.cost.size > Finals.SLOW_PROOF:
        room, guess = attempt.allowed(plan.program), rounding(contender.forecast, plan.spans, roundoff(dtype))
        attempt = replace(attempt, allowance=np.maximum(room - guess, Finals.LEAST_GUESSED * room))
    return attempt

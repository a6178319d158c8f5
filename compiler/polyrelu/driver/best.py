"""The default strategy: search, then put the finalists to the checker in turn."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import cast

import numpy as np

from polyrelu_runtime.errors import ProofError
from polyrelu_runtime.proof import Proof
from polyrelu_runtime.proof.program import RangeError

from .. import passes, search
from ..analysis.sampling import Floats
from ..ir.plan import Plan
from ..passes.attempt import Attempt, CandidateError, Request
from ..passes.hints import asked_spans
from ..search.contender import Contender
from ..search.ranking import Progress, Ranking
from ..search.settings import Finals
from ..views.table import Table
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
            if optional and dtype in self.nearest and self.excess(self.nearest[dtype]) > Finals.HOPELESS:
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
        attempt = replace(contender.attempt, dtype=dtype, like=contender.plan)
        room = self.request.room(dtype, self.request.forecast(contender.program, True).residual)
        least = room * (Finals.LEAST_ROOM if ceiling == inf else Finals.LEAST_ROOM_IF_OPTIONAL)
        for _ in range(Finals.MOST_BUDGETS):
            stages = passes.run(attempt, "budget", passes.before("budget", contender.stages))
            plan = self._admitted(cast(Plan, stages["budget"].graph), ceiling)
            self.progress(f"proving in {dtype}", int(plan.cost.size))
            try:
                built = self.build(attempt, stages)
            except RangeError as fault:
                attempt = replace(
                    attempt, like=plan, widened={**attempt.widened, **asked_spans(plan, fault.needed)}
                )
                continue
            if built.meets_tolerance:
                return built
            allowance = self._left_for_squares(attempt, plan, built.proof, room)
            if not np.all(allowance >= least):
                raise CandidateError(
                    f"its bound is {self.excess(built.proof.proven):.3g} times the tolerance"
                )
            attempt = replace(attempt, like=plan, allowance=allowance)
        raise CandidateError(f"{Finals.MOST_BUDGETS} budgets did not satisfy the checker")

    def _admitted(self, plan: Plan, ceiling: float) -> Plan:
        if plan.cost.rank(self.request.options.max_depth)[0] > 0:
            raise CandidateError(f"it needs a depth of {plan.cost.depth}")
        if plan.cost.size > ceiling and self.nearest:  # the first is built anyway, to learn what can be met
            raise CandidateError("rounding would cost too much size")
        return plan

    def _left_for_squares(self, attempt: Attempt, plan: Plan, proof: Proof, room: Floats) -> Floats:
        """A new allowance for each output, from how far the proof was above the forecast."""
        eps, forecast = self.request.eps, np.array(plan.errors)
        drift, free = np.subtract(proof.proven, proof.fit), Finals.AIM * eps - proof.fit
        if attempt.dtype == "float64" and self.request.accuracy > Finals.FLOAT64_ROUNDS:
            left = free * forecast / drift  # the forecast was low by a factor
        else:
            left = free - Finals.ROUNDING_GROWTH * (drift - forecast)
        left = np.minimum(left, Finals.LEAST_CUT * forecast)
        if plan.cost.size > Finals.LARGE:
            left *= Finals.MARGIN_IF_LARGE
        return np.where(proof.proven > eps, left, room if attempt.allowance is None else attempt.allowance)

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

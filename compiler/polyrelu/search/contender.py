"""A candidate in the running: its stages so far, its forecast, and in the end how it fared."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import cast

from .. import passes
from ..analysis.forecast import Forecast
from ..ir.errors import CandidateError
from ..ir.plan import UNREACHABLE, Cost, Plan
from ..ir.program import Program
from ..passes.attempt import Attempt, Candidate, Request


class Contender:
    """`verdict` says why it is out, and `proven` has the size that the checker accepted in each dtype."""

    def __init__(self, attempt: Attempt, stages: passes.Stages) -> None:
        self.attempt, self.stages, self.name = attempt, stages, attempt.candidate.name
        self.verdict, self.proven = "", dict[str, int]()

    def advance(self, until: str) -> bool:
        """Run the passes that are still to come, up to this one. False if one of them gives up."""
        try:
            self.stages = passes.run(self.attempt, until, self.stages)
        except CandidateError as fault:
            self.verdict = str(fault)
        return until in self.stages

    def refine(self) -> None:
        """Budget it again, slowly and better."""
        if not self.attempt.thorough:
            self.attempt, self.stages = (
                replace(self.attempt, thorough=True),
                passes.before("budget", self.stages),
            )
            self.advance("budget")

    @property
    def program(self) -> Program:
        return cast(Program, self.stages["square"].graph)

    @property
    def forecast(self) -> Forecast:
        return self.attempt.request.forecast(self.program, self.attempt.thorough)

    @property
    def plan(self) -> Plan | None:
        return cast(Plan, self.stages["budget"].graph) if "budget" in self.stages else None

    @property
    def cost(self) -> Cost:
        return self.plan.cost if self.plan else UNREACHABLE

    @property
    def rank(self) -> tuple[float, float, float]:
        return self.cost.rank(self.attempt.request.options.max_depth)

    @property
    def too_deep(self) -> bool:
        return self.rank[0] > 0


# A proposer may look at the ranking so far, which is kept in order as its candidates come in.
Proposer = Callable[[Request, Sequence[Contender]], Iterator[Candidate]]

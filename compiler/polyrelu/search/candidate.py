"""What proposers are given, what they yield, and the one cost model that ranks it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polyrelu_runtime.function.formula import Formula

from ..ir.program import Program
from ..ir.sampling import Floats
from ..ir.target import Target
from ..passes.analysis import Analysis, IntervalAnalysis, SampledAnalysis
from ..passes.budget import Constraints, budget
from ..passes.routing import cost, share

LARGE = 2000  # nonzeros, past which fewer candidates get a second look
QUICK, THOROUGH = 5e3, 1.5e5  # the budget's work


@dataclass(frozen=True, eq=False)
class Request:
    target: Target
    eps: Floats
    effort: int = 1
    max_depth: int | None = None
    clamp: bool = False

    @cached_property
    def accuracy(self) -> float:
        """The tightest tolerance, as a share of its output's range."""
        return float(np.min(self.eps / np.maximum(np.ptp(self.target.values, axis=1), self.eps)))

    def constraints(self, residual: Floats, dtype: str = "float64") -> Constraints:
        """What is left for the lanes, after the program's own error and a guess at rounding."""
        unit = float(np.finfo(dtype).eps) / 2
        rounding = np.minimum(40 * unit * abs(self.target.values).max(1), 0.3 * self.eps)
        return Constraints(0.99 * self.eps - 1.005 * residual - rounding, unit, self.max_depth, self.clamp)


@dataclass(frozen=True, eq=False)
class Candidate:
    """`schedule` is the order of multiplication that the program came from, if it came from one.

    A program that follows its schedule is proven along it, and `dropped` bounds what that leaves out.
    """

    name: str
    program: Program
    schedule: Formula | None = None
    dropped: Floats | None = None
    seconds: tuple[float, float] = (0.0, 0.0)  # spent on the schedule and on the squares


class Ranked:
    """A candidate with its forecast size. `refine` makes the forecast slower and better."""

    def __init__(self, candidate: Candidate, request: Request) -> None:
        self.candidate, self.request, self.program = candidate, request, share(candidate.program)
        self.refined = False
        self._forecast()

    def _forecast(self) -> None:
        self.analysis: Analysis
        if not self.program.schedule:
            self.analysis = SampledAnalysis(self.program, self.request.target, self.refined)
        elif not self.refined:
            dropped = self.candidate.dropped
            self.analysis = IntervalAnalysis(
                self.program, 0 * self.request.eps if dropped is None else dropped
            )
        constraints = self.request.constraints(self.analysis.residual)
        self.plan = budget(self.program, self.analysis, constraints, THOROUGH if self.refined else QUICK)

    def refine(self) -> Ranked:
        if not self.refined:
            self.refined = True
            self._forecast()
        return self

    @property
    def cost(self) -> tuple[float, float]:
        return cost(self.plan, self.request.max_depth)


# A proposer may look at the ranking so far, which the driver keeps sorted as candidates come in.
Proposer = Callable[[Request, Sequence[Ranked]], Iterator[Candidate]]

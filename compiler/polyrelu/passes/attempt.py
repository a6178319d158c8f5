"""What the passes are given besides a graph: the request, a candidate, and what the checker has said."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NoReturn

import numpy as np

from polyrelu_runtime.function.formula import Formula

from ..analysis.forecast import Forecast
from ..analysis.sampled import sampled
from ..analysis.sampling import Floats
from ..analysis.scheduled import Scheduled
from ..analysis.target import Target
from ..ir.errors import CandidateError
from ..ir.gadget import Gadget
from ..ir.plan import Plan
from ..ir.program import Program, Span
from ..ir.schedule import Schedule
from ..options import Options

USABLE = 0.99  # of the tolerance; the checker's searches stop within the rest
RESIDUAL_MARGIN = 1.005  # on an error that was only sampled
ROUNDINGS = 40  # a first guess, in roundings of the largest output; the checker then measures it
MOST_ROUNDING = 0.3  # of the tolerance, that the guess may take


@dataclass(frozen=True, eq=False)
class Request:
    target: Target
    eps: Floats
    options: Options = field(default_factory=Options)
    _forecasts: dict[tuple[Program, bool], Forecast] = field(default_factory=dict, init=False)

    @cached_property
    def accuracy(self) -> float:
        """The tightest tolerance, as a share of its output's range."""
        return float(np.min(self.eps / np.maximum(np.ptp(self.target.values, axis=1), self.eps)))

    def room(self, dtype: str, residual: Floats | float = 0.0) -> Floats:
        """What is left of each tolerance after a program's own error and a guess at rounding."""
        rounding = ROUNDINGS * roundoff(dtype) * abs(self.target.values).max(1)
        rounding = np.minimum(rounding, MOST_ROUNDING * self.eps)
        left: Floats = USABLE * self.eps - RESIDUAL_MARGIN * residual - rounding
        return left

    def forecast(self, program: Program, thorough: bool) -> Forecast:
        """Kept, since a program may be budgeted several times."""
        key = (program, thorough and not program.schedule)
        if key not in self._forecasts:
            self._forecasts[key] = (
                Scheduled(program) if program.schedule else sampled(program, self.target, thorough)
            )
        return self._forecasts[key]


def roundoff(dtype: str) -> float:
    return float(np.finfo(dtype).eps) / 2


@dataclass(frozen=True, eq=False)
class Candidate:
    """A proposer's decisions: how `schedule` orders the formula, and how `square` turns that into atoms.

    Without an `order` the formula stays as it is. With `uniform`, every square gets that one gadget and
    values wait as pairs, as in the textbook. `tighter` gives a like candidate whose own error, apart
    from its squares', is so many times as large.
    """

    name: str
    squaring: Callable[[Schedule], Program]
    order: Callable[[Formula], Schedule] | None = None
    uniform: Gadget | None = None
    tighter: Callable[[float], Candidate] | None = None

    @staticmethod
    def found(name: str, program: Program) -> Candidate:
        """For a program that a search has found by itself, in no order of multiplication."""
        return Candidate(name, lambda _: program)

    @staticmethod
    def failed(name: str, fault: CandidateError) -> Candidate:
        """One that its proposer had to give up, so that the account can say why."""

        def fail(_: object) -> NoReturn:
            raise fault

        return Candidate(name, fail, fail)


@dataclass(frozen=True, eq=False)
class Attempt:
    """One run of the passes. The last three fields carry what was learnt from the run before it."""

    request: Request
    candidate: Candidate
    dtype: str = "float64"
    thorough: bool = False
    short_sums: bool = False  # for less rounding, at some cost in size
    like: Plan | None = None  # a plan to start from
    allowance: Floats | None = None  # in place of the first guess at what is `allowed`
    widened: Mapping[int, Span] = field(default_factory=dict)

    def allowed(self, program: Program) -> Floats:
        """The error that each output may take from its squares."""
        if self.allowance is not None:
            return self.allowance
        return self.request.room(self.dtype, self.request.forecast(program, self.thorough).residual)

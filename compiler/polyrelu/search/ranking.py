"""Runs proposers, and keeps their candidates in order of forecast size."""

from __future__ import annotations

import warnings
from bisect import insort
from collections.abc import Callable, Hashable, Iterable
from operator import attrgetter

from numpy.linalg import LinAlgError

from .. import passes
from ..ir.listing import bare
from ..ir.program import Program
from ..passes.attempt import Attempt, Candidate, Request
from .contender import Contender, Proposer
from .settings import Finals

Progress = Callable[[str, int | None], None]  # what is being done, and the best size so far
RANK = attrgetter("rank")


def quiet(doing: str, size: int | None) -> None:
    pass


class Ranking:
    """`ranked` has the contenders with a plan, best first, and `everyone` all of them in turn."""

    def __init__(self, request: Request, progress: Progress = quiet) -> None:
        self.request, self.progress = request, progress
        self.ranked: list[Contender] = []
        self.everyone: list[Contender] = []
        self._seen: dict[Hashable, Contender] = {}

    def hear(self, proposers: Iterable[Proposer]) -> list[Contender]:
        """These proposers' own contenders, best first."""
        start = len(self.everyone)
        for propose in proposers:
            try:
                for candidate in propose(self.request, self.ranked):
                    self.enter(candidate)
                    self.progress(candidate.name, int(self.ranked[0].cost.size) if self.ranked else None)
            except (ArithmeticError, LinAlgError) as fault:  # another proposer may still have an answer
                warnings.warn(f"a proposer of polyrelu's failed: {fault!r}", RuntimeWarning, stacklevel=1)
        return sorted((each for each in self.everyone[start:] if each.plan), key=RANK)

    def refine(self, contenders: list[Contender]) -> list[Contender]:
        """Budget the best few thoroughly. Returns those that still have a plan, best first."""
        if contenders:
            excess, size, _ = self.ranked[0].rank
            for each in contenders[: Finals.REFINED if size < Finals.LARGE else Finals.REFINED_IF_LARGE]:
                if each.rank[:2] <= (excess + 1, Finals.WORTH_REFINING * size):
                    each.refine()
        self.ranked[:] = sorted((each for each in self.ranked if each.plan), key=RANK)
        return sorted((each for each in contenders if each.plan), key=RANK)

    def enter(self, candidate: Candidate) -> Contender:
        lowered = passes.before("schedule", self.everyone[0].stages) if self.everyone else {}
        contender = Contender(Attempt(self.request, candidate), lowered)
        self.everyone.append(contender)
        contender.advance("lower")
        if (
            contender.advance("schedule")
            and self._is_new(contender, (bare(contender.stages["schedule"].graph), candidate.squaring))
            and contender.advance("square")
            and self._is_new(contender, _fingerprint(contender.program))
            and contender.advance("budget")
        ):
            insort(self.ranked, contender, key=RANK)
        return contender

    def _is_new(self, contender: Contender, key: Hashable) -> bool:
        if (first := self._seen.setdefault(key, contender)) is not contender:
            contender.verdict = f"it is the same as {first.name}"
        return first is contender


def _fingerprint(program: Program) -> Hashable:
    forms = (frozenset((value, f"{weight:.9e}") for value, weight in form.items()) for form in program.forms)
    return (bool(program.schedule), *forms)

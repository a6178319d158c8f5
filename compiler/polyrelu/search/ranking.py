"""Runs the proposers of each effort, and keeps their candidates in order of forecast size."""

from __future__ import annotations

from bisect import insort
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial
from operator import attrgetter

from numpy.linalg import LinAlgError

from ..ir.program import Program
from . import algebraic, fitting, splines
from .candidate import LARGE, Proposer, Ranked, Request

# By the effort that adds them.
PROPOSERS: tuple[tuple[Proposer, ...], ...] = (
    (algebraic.propose,),
    (splines.propose, fitting.propose),
    (partial(fitting.propose, effort=8),),
)
FINALISTS = 4
COST = attrgetter("cost")
Progress = Callable[[str, int | None], None]  # what is being done, and the best size so far


def search(request: Request, progress: Progress) -> list[list[Ranked]]:
    """Each effort's own finalists, best first. A lower effort's are the same whatever follows it."""
    ranking: list[Ranked] = []
    finalists, seen = [], set[Hashable]()
    for proposers in PROPOSERS[: request.effort + 1]:
        found = []
        for propose in proposers:
            with suppress(ArithmeticError, LinAlgError):  # numbers that defeat one proposer may suit another
                for candidate in propose(request, ranking):
                    key = _fingerprint(candidate.program)
                    if key not in seen and (entry := Ranked(candidate, request)).plan:
                        insort(ranking, entry, key=COST)
                        found.append(entry)
                    seen.add(key)
                    progress(candidate.name, int(ranking[0].cost[1]) if ranking else None)
        for entry in sorted(found, key=COST)[: FINALISTS if ranking and ranking[0].cost[1] < LARGE else 2]:
            if entry.cost <= (ranking[0].cost[0] + 1, 1.15 * ranking[0].cost[1]):
                entry.refine()
        ranking.sort(key=COST)
        finalists.append(sorted((entry for entry in found if entry.plan), key=COST))
    return finalists


def _fingerprint(program: Program) -> Hashable:
    forms = (frozenset((value, f"{weight:.9e}") for value, weight in form.items()) for form in program.forms)
    return (bool(program.schedule), *forms)

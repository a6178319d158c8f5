"""Runs the proposers of each effort, and keeps their candidates in order of forecast size."""

from __future__ import annotations

from bisect import insort
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from . import algebraic, fitting, splines
from .candidate import Proposer, Ranked, Request

# By the effort that adds them.
PROPOSERS: tuple[tuple[Proposer, ...], ...] = (
    (algebraic.propose,),
    (splines.propose, fitting.propose),
    (partial(fitting.propose, effort=8),),
)
FINALISTS = 4
Progress = Callable[[str, int | None], None]  # what is being done, and the best size so far


def search(request: Request, progress: Progress) -> list[list[Ranked]]:
    """Each effort's own finalists, best first. A lower effort's are the same whatever follows it."""
    ranking: list[Ranked] = []
    finalists, seen = [], set()
    for proposers in PROPOSERS[: request.effort + 1]:
        found = []
        for propose in proposers:
            with suppress(OverflowError):  # one proposer's numbers may not fit in floats
                for candidate in propose(request, ranking):
                    program = candidate.program
                    key = (
                        bool(program.schedule),
                        *(
                            tuple(sorted((k, float(f"{w:.9e}")) for k, w in form.items()))
                            for form in program.forms
                        ),
                    )
                    if key not in seen and (entry := Ranked(candidate, request)).plan:
                        insort(ranking, entry, key=lambda entry: entry.cost)
                        found.append(entry)
                    seen.add(key)
                    progress(candidate.name, int(ranking[0].cost[1]) if ranking else None)
        found.sort(key=lambda entry: entry.cost)
        near = [
            entry
            for entry in found[:FINALISTS]
            if entry.cost <= (ranking[0].cost[0] + 1, 1.15 * ranking[0].cost[1])
        ]
        for entry in near:
            entry.refine()
        ranking.sort(key=lambda entry: entry.cost)
        finalists.append(sorted((entry for entry in found if entry.plan), key=lambda entry: entry.cost))
    return finalists

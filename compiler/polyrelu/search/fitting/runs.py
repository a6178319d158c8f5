"""The search: each run starts from a random program or one of the best so far, and settles and prunes it.

Work is counted, not timed, and the seed is fixed, so the same goal gives the same programs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from math import inf
from typing import NamedTuple

import numpy as np

from ...ir.program import Program
from ..settings import Fit, Work
from .dense import Dense
from .goal import Goal, Meter
from .samples import Samples
from .starts import Starts
from .trainer import Trainer


class Standings(NamedTuple):
    """The best candidate's layers past the limit and its size; and programs with their sizes, best first."""

    excess_depth: float
    size: float
    programs: Sequence[tuple[float, Program]]


def fitted_programs(
    goal: Goal, standings: Callable[[], Standings], effort: float, seed: int
) -> Iterator[Program]:
    """`standings` is asked again after each program. `effort` multiplies the work."""
    rng, meter = np.random.default_rng(seed), Meter(effort * Work.MOST)
    samples = Samples(goal, rng, meter)
    starts = Starts(goal, samples, rng)
    if starts.generations > goal.most_generations:
        return
    best, last_gain = standings(), 0.0
    patience = effort * min(Work.PATIENCE * best.size, Work.MOST_PATIENCE)
    for runs in count():
        parents = _parents(standings())
        stalled = meter.spent > min(last_gain + patience, Work.PATIENCES * patience)
        unlikely_to_end = meter.spent + Work.LAST_RUN * meter.spent / max(runs, 1) > meter.deadline
        if not parents or unlikely_to_end or (stalled and runs >= Work.LEAST_RUNS):
            return
        parent = parents[int(len(parents) * rng.random() ** 2)]
        start = starts.draw(Dense.of(parent, goal.eps), first=runs == 0)
        trainer = Trainer(samples, meter)
        fitted = trainer.settle(start, inf if best.excess_depth else Fit.GIVE_UP * best.size)
        if fitted.size < Fit.WORTH_PRUNING * best.size:
            fitted = trainer.prune(fitted)
        if fitted.size < Fit.WORTH_RANKING * best.size:
            meter.spent += Work.RANKING + Work.RANKING_ROW * len(fitted.dense.weights)
            yield fitted.dense.tidy().program(goal.box, goal.eps)
        now = standings()
        if (now.excess_depth, now.size) < (best.excess_depth, Fit.PROGRESS * best.size):
            best, last_gain = now, meter.spent


def _parents(standings: Standings) -> list[Program]:
    """The best few programs of squares alone, unless something else is far ahead of them."""
    found = [
        (size, program)
        for size, program in standings.programs
        if {atom.kind for atom in program.atoms} - {"sum"} == {"square"}
    ]
    if not found or found[0][0] > Fit.HOPELESS * standings.size:
        return []
    return [program for _, program in found[: Fit.PARENTS]]

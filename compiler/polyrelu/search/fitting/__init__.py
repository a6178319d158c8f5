"""Proposes square programs whose weights were found by fitting.

Each run starts from a random program, or changes one of the best so far, and is then fitted and pruned.
Work is counted, not timed, and the seed is fixed, so the same request gives the same programs.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import inf

import numpy as np

from ..candidate import Candidate, Ranked, Request
from .dense import Dense
from .descent import Meter
from .pool import Pool
from .starts import Starts
from .trainer import Trainer

MOST_VARIABLES = 24
MOST_OUTPUTS = 24
PATIENCE = 6500  # work without a gain before the search stops, for each nonzero of the best network
MOST_PATIENCE = 7e6
MOST_WORK = 13e6


def propose(request: Request, ranking: Sequence[Ranked], effort: int = 1) -> Iterator[Candidate]:
    """`effort` multiplies the work, and picks the seed."""
    target = request.target
    if not target.series or len(target.box) > MOST_VARIABLES or len(request.eps) > MOST_OUTPUTS:
        return
    rng, meter = np.random.default_rng(effort), Meter()
    trainer = Trainer(Pool(request, rng, meter), effort * MOST_WORK)
    starts = Starts(trainer)
    if not _parents(ranking) or not starts.provable(starts.stages):
        return
    best, improved, runs = ranking[0].cost, 0.0, 0
    patience = effort * min(PATIENCE * best[1], MOST_PATIENCE)
    while parents := _parents(ranking):
        # A search that has had few runs is not judged on them, and none starts that is unlikely to end.
        stalled = meter.spent > min(improved + patience, 2.5 * patience) and runs > 3
        if stalled or meter.spent * (1 + 0.7 / (runs or inf)) > trainer.deadline:
            return
        parent = parents[int(len(parents) * rng.random() ** 2)].candidate.program
        dense, recipe = starts.next(Dense.of(parent, request.eps), first=not runs)
        runs, meter.spent = runs + 1, meter.spent + 3000
        fit = trainer.settle(dense, recipe, 1.1 * best[1] if best[0] == 0 else inf)
        if fit.size < 1.4 * best[1] and (fit := trainer.prune(fit)).size < 1.15 * best[1]:
            meter.spent += 8000 + 600 * len(fit.dense.weights)  # for its ranking
            yield Candidate("fitted", fit.dense.tidy().program(target.box, request.eps))
        if ranking[0].cost < (best[0], 0.99 * best[1]):
            best, improved = ranking[0].cost, meter.spent


def _parents(ranking: Sequence[Ranked]) -> list[Ranked]:
    """The best few programs of squares alone, unless something else is far ahead of them."""
    programs = (
        (entry, {atom.kind for atom in entry.program.atoms})
        for entry in ranking
        if not entry.program.schedule
    )
    found = [entry for entry, kinds in programs if "square" in kinds and "knot" not in kinds][:4]
    return found if found and found[0].cost[1] <= 1.5 * ranking[0].cost[1] else []

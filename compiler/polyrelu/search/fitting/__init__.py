"""Proposes square programs whose weights were found by fitting.

Each run starts from a random program, or changes one of the best so far, and is then fitted and pruned.
Work is counted, not timed, and the seed is fixed, so the same request gives the same programs.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import ceil, comb, inf, log2

import numpy as np

from polyrelu_runtime.proof.subdivision import negligible

from ...passes.schedule import degree
from ..candidate import Candidate, Ranked, Request
from . import moves
from .dense import Dense
from .descent import Meter
from .trainer import MOST_UNKNOWNS, Recipe, Trainer

MOST_VARIABLES = 24
MOST_OUTPUTS = 24
MOST_TERMS = 13_000
PATIENCE = 6500  # work without a gain before the search stops, for each nonzero of the best network
MOST_PATIENCE = 5e6
MOST_WORK = 13e6


def propose(request: Request, ranking: Sequence[Ranked], effort: int = 1) -> Iterator[Candidate]:
    """`effort` multiplies the work, and picks the seed."""
    target = request.target
    if not target.series or len(target.box) > MOST_VARIABLES or len(request.eps) > MOST_OUTPUTS:
        return
    rng, meter = np.random.default_rng(effort), Meter()
    trainer = Trainer(request, rng, meter)
    starts = _Starts(trainer, effort * MOST_WORK)
    if not _parents(ranking) or not starts.provable(starts.stages):
        return
    best, improved, runs = ranking[0].cost, 0.0, 0
    patience = effort * min(PATIENCE * best[1], MOST_PATIENCE)
    while parents := _parents(ranking):
        # A search that has had few runs is not judged on them, and none starts that is unlikely to end.
        stalled = meter.spent > min(improved + patience, 2.5 * patience) and runs > 3
        if stalled or meter.spent * (1 + 0.7 / (runs or inf)) > starts.deadline:
            return
        parent = parents[int(len(parents) * rng.random() ** 2)].candidate.program
        dense, recipe = starts.next(Dense.of(parent, request.eps), first=not runs)
        runs, meter.spent = runs + 1, meter.spent + 3000
        fit = trainer.settle(dense, recipe, 1.1 * best[1] if best[0] == 0 else inf)
        if fit.size < inf and (fit := trainer.prune(fit)).size < 1.15 * best[1]:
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


class _Starts:
    """Draws where each run begins, and how it goes on."""

    def __init__(self, trainer: Trainer, deadline: float) -> None:
        self.trainer, self.rng, self.deadline = trainer, trainer.rng, deadline
        series = zip(trainer.request.target.series or (), trainer.request.eps, strict=True)
        kept = [key for terms, eps in series for key in negligible(terms, 0.5 * eps)[0]]
        self.terms, self.degree = len(kept), max([2, *map(degree, kept)])
        self.stages, self.fine = ceil(log2(self.degree)), trainer.request.accuracy < 1e-5
        self.points = trainer.pool[:, :300].copy()

    def provable(self, stages: int) -> bool:
        """Each stage of a fit doubles its degree, and the proof expands it."""
        return comb(len(self.points) + 2**stages, len(self.points)) <= MOST_TERMS and stages <= 7

    def next(self, parent: Dense, first: bool) -> tuple[Dense, Recipe]:
        rng, span = self.rng, min(self.trainer.loosest, 3000)
        large = parent.shape.possible.sum() > MOST_UNKNOWNS
        move = rng.choice(["fresh", "drop", "shake", "polish"], p=[0.35, 0.35, 0.25, 0.05])
        if first or parent.shape.mask.sum() > 0.7 * MOST_UNKNOWNS:
            move = "fresh" if large else "polish"
        if not self.provable(len(moves.counts_of(parent))):
            move, large = "fresh", True
        if move == "fresh":
            dense = self._fresh(parent, large)
            # Where one run takes much of the effort, it gets the safest start.
            looseness = 10 ** rng.uniform(-1, -0.3) if self.terms > 60 else span ** -(rng.random() ** 2)
        elif move == "polish":
            dense, looseness = parent, 0.0
        else:
            dense, looseness = moves.densified(parent, 150, rng), span ** -rng.random()
            squares = np.flatnonzero(dense.shape.square)
            if move == "drop" and len(squares) > 1:
                dense = moves.without_square(dense, int(rng.choice(squares)), self.points).tidy()
            else:
                dense = moves.shaken(dense, rng.uniform(0.05, 0.7), rng, self.points)
        stages = max(len(moves.counts_of(dense)), self.stages)
        return dense, Recipe(looseness, float(rng.choice([0.1, 0.4, 1.0])), stages, self.deadline)

    def _fresh(self, parent: Dense, large: bool) -> Dense:
        """Shaped like the parent less a square, or by the polynomial's degree and its number of terms."""
        rng, counts, d = self.rng, moves.counts_of(parent), len(self.points)
        if large or rng.random() < 0.4:
            deeper = self.stages > 1 and not large and self.provable(self.stages + 1)
            depth = self.stages + int(deeper and rng.random() < 0.25)
            counts = [round(1.3 * self.terms**0.5 / depth * rng.uniform(0.8, 1.5)) for _ in range(depth)]
            while (
                large and max(counts) > 1 and _unknowns(counts, d, len(self.trainer.wanted)) > MOST_UNKNOWNS
            ):
                counts[int(np.argmax(counts))] -= 1
            counts = [max(count, 1) for count in counts]
        else:
            counts[rng.integers(len(counts))] -= 1
            counts[rng.integers(len(counts))] += int(rng.integers(2))
            counts = [count for count in counts if count] or [1]
        counts[0] = min(counts[0], d * (d + 1) // 2)
        # Products reach a degree that is not a power of two with nothing left over to cancel.
        paired = self.degree <= 0.75 * 2 ** len(counts) and rng.random() < (0.7 if self.fine else 0.3)
        return moves.fresh(counts, paired, rng, self.points, self.trainer.wanted)


def _unknowns(counts: Sequence[int], inputs: int, outputs: int) -> int:
    return int(np.dot([*counts, outputs], 1 + inputs + np.cumsum([0, *counts])))

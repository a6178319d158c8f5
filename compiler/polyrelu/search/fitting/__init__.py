"""Proposes square programs whose weights were found by fitting.

Each run starts from a random program, or changes one of the best so far, and is then fitted and pruned.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from math import ceil, inf, log2

import numpy as np

from polyrelu_runtime.proof.subdivision import negligible

from ...passes.schedule import degree
from ..candidate import Candidate, Ranked, Request
from . import moves
from .dense import Dense
from .descent import Meter
from .trainer import MOST_UNKNOWNS, Recipe, Trainer

MOST_VARIABLES = 24
DEBUG = os.environ.get("DBG")


def propose(request: Request, ranking: Sequence[Ranked], seed: int = 0, effort: float = 1.0) -> Iterator[Candidate]:
    target = request.target
    if not (target.series and ranking and ranking[0].program.atoms) or len(target.box) > MOST_VARIABLES:
        return
    rng, meter = np.random.default_rng(seed), Meter()
    trainer = Trainer(request, rng, meter)
    kept = [negligible(terms, 0.5 * eps)[0] for terms, eps in zip(target.series, request.eps, strict=True)]
    top, terms = max((degree(key) for part in kept for key in part), default=0), sum(map(len, kept))
    stages, sample = max(ceil(log2(max(top, 2))), 1), trainer.pool[:, :300]
    best, improved = ranking[0].cost, 0.0
    patience = effort * min(4000 * best[1], 7e6)
    while meter.spent < min(improved + patience, 2.2 * patience):
        parents = [e for e in ranking if not e.program.schedule and all(a.kind != "knot" for a in e.program.atoms) and e.program.atoms][:4]
        if not parents or parents[0].cost[1] > 1.7 * best[1]:
            return
        parent = Dense.of(parents[int(rng.integers(len(parents)) * rng.random() * 1.3) % len(parents)].candidate.program, request.eps)
        counts, unknowns = moves.counts_of(parent), int(parent.shape.possible.sum())
        move = rng.choice(["fresh", "drop", "shake", "polish"], p=[0.35, 0.35, 0.25, 0.05])
        if meter.spent == 0:
            move = "polish" if unknowns < MOST_UNKNOWNS else "fresh"
        looseness, ceiling = min(trainer.loosest, 3000) ** -(rng.random() ** 2), 1.1 * best[1]
        start = meter.spent
        depth = len(counts)
        if move == "fresh":
            if terms > 60:  # one run takes much of the effort, so it gets the safest start
                looseness = 10 ** rng.uniform(-1, -0.3)
            if unknowns > MOST_UNKNOWNS / 2 or rng.random() < 0.4:
                depth = max(stages + int(rng.choice([-1, 0, 0, 0, 1])), min(stages, 2)) if stages > 1 else 1
                counts = [max(1, round(1.3 * terms**0.5 / depth * rng.uniform(0.7, 1.5))) for _ in range(depth)]
            else:
                counts[rng.integers(len(counts))] -= 1
                counts[rng.integers(len(counts))] += rng.integers(2)
                counts = [int(count) for count in counts if count] or [1]
            counts[0] = min(counts[0], len(sample) * (len(sample) + 1) // 2)
            dense = moves.fresh(counts, paired := rng.random() < 0.4, rng, sample, trainer.wanted)
            move += str(counts) + "p" * paired
        elif move == "polish":
            dense, looseness = parent, 0.0
        else:
            dense = moves.densified(parent, 150, rng)
            looseness = min(trainer.loosest, 3000) ** -rng.random()
            if move == "drop" and dense.shape.square.sum() > 1:
                dense = moves.without_square(dense, int(rng.choice(np.flatnonzero(dense.shape.square))), sample).tidy()
            else:
                dense = moves.shaken(dense, rng.uniform(0.05, 0.7), rng, sample)
        meter.spent += 2000
        if dense.shape.mask.sum() > 1.5 * MOST_UNKNOWNS or not dense.shape.square.any():
            meter.spent += patience / 20
            continue
        recipe = Recipe(looseness, float(rng.choice([0.1, 0.4, 1.0])), depth, meter.spent + patience)
        move += f" l{looseness:.2f} s{recipe.sparsity}"
        fit = trainer.settle(dense, recipe, ceiling)
        settled = meter.spent
        if fit.size < inf:
            fit = trainer.prune(fit)
            if fit.size < 1.15 * best[1]:
                meter.spent += 6000 + 500 * len(fit.dense.weights)
                yield Candidate("fitted", fit.dense.tidy().program(target.box, request.eps))
        if DEBUG:
            print(f"  {move:32} {moves.counts_of(fit.dense)} w{fit.dense.shape.mask.sum()} miss {fit.miss:.2g} size {fit.size:.0f} best {ranking[0].cost[1]:.0f} work {(settled-start)/1e6:.2f}+{(meter.spent-settled)/1e6:.2f} = {meter.spent/1e6:.2f}")
        if ranking[0].cost < (best[0], 0.995 * best[1]):
            best, improved = ranking[0].cost, meter.spent

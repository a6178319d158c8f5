"""Where each run of the fit begins."""

from __future__ import annotations

from itertools import count
from math import ceil, comb, log2

import numpy as np

from polyrelu_runtime.proof.subdivision import negligible

from ...passes.schedule import degree
from . import moves
from .dense import Dense
from .trainer import MOST_UNKNOWNS, Recipe, Trainer

MOST_TERMS = 13_000  # in the expansion of a fitted program


class Starts:
    """Draws where each run begins, and how it goes on."""

    def __init__(self, trainer: Trainer) -> None:
        self.trainer, self.rng, request = trainer, trainer.pool.rng, trainer.pool.request
        series = zip(request.target.series or (), request.eps, strict=True)
        kept = [key for terms, eps in series for key in negligible(terms, 0.5 * eps)[0]]
        self.terms, self.degree = len(kept), max([2, *map(degree, kept)])
        self.stages, self.fine = ceil(log2(self.degree)), request.accuracy < 1e-5
        self.points = trainer.pool.points[:, :300].copy()

    def provable(self, stages: int) -> bool:
        """Each stage of a fit doubles its degree, and the proof expands it."""
        return comb(len(self.points) + 2**stages, len(self.points)) <= MOST_TERMS and stages <= 7

    def next(self, parent: Dense, first: bool) -> tuple[Dense, Recipe]:
        rng, span = self.rng, min(self.trainer.loosest, 3000)
        unusable = not self.provable(len(moves.counts_of(parent))) or parent.shape.mask.sum() > MOST_UNKNOWNS
        large = unusable or parent.shape.possible.sum() > MOST_UNKNOWNS
        move = rng.choice(["fresh", "drop", "shake", "polish"], p=[0.35, 0.35, 0.25, 0.05])
        sparsity = float(rng.choice([0.1, 0.4, 1.0]))
        if first or unusable:
            move = "fresh" if large else "polish"
        if move == "fresh" and self.fine and 3 * self.terms > MOST_UNKNOWNS - 50:
            # To match so many terms takes all the unknowns allowed, and a start too tight to lose any.
            dense, looseness, sparsity = self._random(self._largest_counts(), 1.0), 1e-3, 0.1
        elif move == "fresh":
            dense = self._random(self._usual_counts(parent, large), 0.7 if self.fine else 0.3)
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
        return dense, Recipe(looseness, sparsity, max(len(moves.counts_of(dense)), self.stages))

    def _random(self, counts: list[int], chance_of_pairs: float) -> Dense:
        # Products reach a degree that is not a power of two with nothing left over to cancel.
        paired = self.degree <= 0.75 * 2 ** len(counts) and self.rng.random() < chance_of_pairs
        return moves.fresh(self._capped(counts), paired, self.rng, self.points, self.trainer.pool.wanted)

    def _capped(self, counts: list[int]) -> list[int]:
        """The first stage needs no more squares than span every quadratic."""
        return [min(counts[0], comb(len(self.points) + 1, 2)), *counts[1:]]

    def _unknowns(self, counts: list[int]) -> int:
        read = 1 + len(self.points) + np.cumsum([0, *self._capped(counts)])
        return int(np.dot([*self._capped(counts), len(self.trainer.pool.wanted)], read))

    def _largest_counts(self) -> list[int]:
        each = next(n for n in count(2, 2) if self._unknowns([n + 1] * self.stages) > MOST_UNKNOWNS or n > 99)
        return [each] * self.stages

    def _usual_counts(self, parent: Dense, large: bool) -> list[int]:
        """The parent's less a square, or by the polynomial's degree and its number of terms."""
        rng, counts = self.rng, moves.counts_of(parent)
        if not large and rng.random() < 0.6:
            counts[rng.integers(len(counts))] -= 1
            counts[rng.integers(len(counts))] += int(rng.integers(2))
            return [n for n in counts if n] or [1]
        deeper = self.stages > 1 and not large and self.provable(self.stages + 1)
        depth = self.stages + int(deeper and rng.random() < 0.25)
        counts = [max(round(1.3 * self.terms**0.5 / depth * rng.uniform(0.8, 1.5)), 1) for _ in range(depth)]
        while max(counts) > 1 and self._unknowns(counts) > MOST_UNKNOWNS:
            counts[int(np.argmax(counts))] -= 1
        return counts

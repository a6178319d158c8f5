"""Where each run of the fit begins."""

from __future__ import annotations

from math import ceil, comb, log2
from typing import NamedTuple

import numpy as np

from ..settings import Fit, FitStarts
from . import moves
from .dense import Dense
from .goal import Goal
from .pruning import without_square
from .samples import Samples


class Start(NamedTuple):
    dense: Dense
    tolerance: float  # the first, in units of eps
    sparsity: float  # the share of their cost that weights are charged, until they are pruned
    most_generations: int  # that growth may reach


class Starts:
    """`generations` is the fewest that reach the goal's degree."""

    def __init__(self, goal: Goal, samples: Samples, rng: np.random.Generator) -> None:
        self.goal, self.rng, self.wanted = goal, rng, samples.wanted
        self.points = samples.points[:, : FitStarts.POINTS].copy()
        self.generations = ceil(log2(max(goal.degree, 2)))
        self.fine = np.ptp(samples.wanted, axis=1).max() * FitStarts.FINE > 1
        self.loosest = max(FitStarts.LOOSEST * float(samples.wanted.std(1).max()), 1.0)
        self.tightest = max(FitStarts.TIGHTEST, 1 / self.loosest)

    def draw(self, parent: Dense, first: bool) -> Start:
        rng, shape = self.rng, parent.shape
        unusable = len(shape.counts) > self.goal.most_generations or shape.unknowns > Fit.MOST_UNKNOWNS
        large = unusable or bool(shape.possible.sum() > Fit.MOST_UNKNOWNS)
        move = rng.choice(["fresh", "drop", "shake", "polish"], p=FitStarts.CHANCES)
        sparsity = float(rng.choice(FitStarts.SPARSITIES))
        if first or unusable:
            move = "fresh" if large else "polish"
        if move == "fresh":
            return self._fresh(None if large else shape.counts, sparsity)
        if move == "polish":
            return self._start(parent, 0.0, sparsity)
        dense = moves.with_spare_weights(parent, FitStarts.SHAKEN_UNKNOWNS, rng)
        if move == "drop" and shape.squares > 1:
            dense = without_square(dense, int(rng.choice(np.flatnonzero(shape.square))), self.points).tidy()
        else:
            dense = moves.shaken(dense, rng.uniform(*FitStarts.SHAKE), rng, self.points)
        return self._start(dense, self.tightest ** rng.random(), sparsity)

    def _start(self, dense: Dense, looseness: float, sparsity: float) -> Start:
        """`looseness` is the first tolerance, as a share of the loosest."""
        generations = max(len(dense.shape.counts), self.generations)
        return Start(dense, max(looseness * self.loosest, 1.0), sparsity, generations)

    def _fresh(self, like: list[int] | None, sparsity: float) -> Start:
        """`like` has the parent's counts of squares, unless it is too large to imitate."""
        rng, terms = self.rng, self.goal.terms
        if self.fine and FitStarts.UNKNOWNS_PER_TERM * terms > Fit.MOST_UNKNOWNS:
            dense = self._random(self._affordable([terms] * self.generations), 1.0)
            return self._start(dense, FitStarts.EXACT_LOOSENESS, min(FitStarts.SPARSITIES))
        if like and rng.random() < FitStarts.LIKE_PARENT:
            counts = list(like)  # one square goes, or moves to another generation
            counts[rng.integers(len(counts))] -= 1
            counts[rng.integers(len(counts))] += int(rng.integers(2))
            counts = [count for count in counts if count] or [1]
        else:
            deeper = (
                like and 1 < self.generations < self.goal.most_generations and rng.random() < FitStarts.DEEPER
            )
            generations = self.generations + 1 if deeper else self.generations
            shares = rng.uniform(*FitStarts.SQUARES, generations) * terms**0.5 / generations
            counts = self._affordable([max(round(share), 1) for share in shares])
        dense = self._random(counts, FitStarts.FINE_PRODUCTS if self.fine else FitStarts.PRODUCTS)
        if terms > FitStarts.MANY_TERMS:
            return self._start(dense, rng.uniform(*FitStarts.SAFE_LOOSENESS), sparsity)
        return self._start(dense, self.tightest ** (rng.random() ** 2), sparsity)

    def _random(self, counts: list[int], chance_of_products: float) -> Dense:
        # Products reach a degree that is not a power of two with nothing left over to cancel.
        reached = self.goal.degree <= 2 ** (len(counts) - 1) + 2 ** (len(counts) - 2)
        products = reached and self.rng.random() < chance_of_products
        return moves.fresh(self._capped(counts), products, self.rng, self.points, self.wanted)

    def _capped(self, counts: list[int]) -> list[int]:
        """The first generation needs no more squares than span every quadratic."""
        return [min(counts[0], comb(len(self.points) + 1, 2)), *counts[1:]]

    def _affordable(self, counts: list[int]) -> list[int]:
        """With the largest cut down, until a program with every weight has few enough unknowns."""
        counts = self._capped(counts)
        while max(counts) > 1:
            columns_read = 1 + len(self.points) + np.cumsum([0, *counts])
            if np.dot([*counts, len(self.wanted)], columns_read) <= Fit.MOST_UNKNOWNS:
                break
            counts[int(np.argmax(counts))] -= 1
        return counts

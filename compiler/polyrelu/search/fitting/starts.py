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
        self.many_terms = goal.terms > FitStarts.MANY_TERMS

    def draw(self, parent: Dense, first: bool) -> Start:
        """The first run only polishes its parent, if that is small enough."""
        rng, shape = self.rng, parent.shape
        unusable = len(shape.counts) > self.goal.most_generations or shape.unknowns > Fit.MOST_UNKNOWNS
        large = bool(shape.possible.sum() > Fit.MOST_UNKNOWNS)
        if unusable or (large and first):
            return self._fresh(self._by_terms())
        if first:
            return self._start(parent, 1.0)
        move = rng.choice(["like", "fresh", "drop", "shake"], p=FitStarts.CHANCES)
        if move == "like" and not large:
            return self._fresh(self._like(shape.counts))
        if move in ("like", "fresh"):
            return self._fresh(self._by_terms())
        dense = moves.with_spare_weights(parent, FitStarts.SHAKEN_UNKNOWNS, rng)
        if move == "drop" and shape.squares > 1:
            dense = without_square(dense, int(rng.choice(np.flatnonzero(shape.square))), self.points).tidy()
        else:
            dense = moves.shaken(dense, rng.uniform(*FitStarts.SHAKE), rng, self.points)
        return self._start(dense, self._tolerance(FitStarts.CHANGED))

    def _tolerance(self, tightness: tuple[float, float]) -> float:
        """`tightness` is on a log scale, from 0 for the loosest start to 1 for the tightest."""
        return float(self.loosest / min(self.loosest, FitStarts.SPAN) ** self.rng.uniform(*tightness))

    def _start(self, dense: Dense, tolerance: float) -> Start:
        sparsity = FitStarts.SPARSITY_IF_MANY if self.many_terms and self.fine else FitStarts.SPARSITY
        return Start(dense, tolerance, sparsity, max(len(dense.shape.counts), self.generations))

    def _fresh(self, counts: list[int]) -> Start:
        # Products reach a degree that is not a power of two with nothing left over to cancel.
        reached = self.goal.degree <= 2 ** (len(counts) - 1) + 2 ** (len(counts) - 2)
        products = reached and self.fine and (self.many_terms or self.rng.random() < FitStarts.PRODUCTS)
        dense = moves.fresh(self._capped(counts), products, self.rng, self.points, self.wanted)
        return self._start(
            dense, self._tolerance(FitStarts.FRESH_IF_MANY if self.many_terms else FitStarts.FRESH)
        )

    def _like(self, parent: list[int]) -> list[int]:
        """The parent's counts, with a square or a spare generation taken away, and a few squares added."""
        rng, counts = self.rng, list(parent)
        if len(counts) > self.generations and rng.random() < FitStarts.SHALLOWER:
            counts.pop(rng.integers(len(counts)))
        counts[rng.integers(len(counts))] -= 1
        total = sum(parent) + int(rng.integers(-1, 2 + int(FitStarts.SPARE * sum(parent))))
        for generation in rng.integers(len(counts), size=total - sum(counts)):
            counts[generation] += 1
        return [count for count in counts if count] or [1]

    def _by_terms(self) -> list[int]:
        terms = self.goal.terms
        if self.fine and FitStarts.UNKNOWNS_PER_TERM * terms > Fit.MOST_UNKNOWNS:
            return self._affordable([terms] * self.generations)
        shares = self.rng.uniform(*FitStarts.SQUARES, self.generations) * terms**0.5 / self.generations
        return self._affordable([max(round(share), 1) for share in shares])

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

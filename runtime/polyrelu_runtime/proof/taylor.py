"""Taylor models in one variable, on many cells at once."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .arithmetic import TINY, ULP, UP, Floats

DEGREE = 8  # past this, terms join the remainder


class Model(NamedTuple):
    """On each cell, with s running from -1 to 1 across it, a value is within `rest` of Σ terms[k]·s^k."""

    terms: Floats  # [degree + 1, ..., cells]
    rest: Floats  # [..., cells]

    @staticmethod
    def line(lo: Floats, hi: Floats) -> Model:
        """From lo to hi."""
        return Model(np.stack([lo + hi, hi - lo]) / 2, ULP * (abs(lo) + abs(hi)) + TINY)

    @staticmethod
    def constant(values: Floats) -> Model:
        return Model(values[None], np.zeros_like(values))

    @property
    def size(self) -> Floats:
        found: Floats = (abs(self.terms).sum(0) + self.rest) * UP
        return found

    def rows(self, chosen: Any) -> Model:
        return Model(self.terms[:, chosen], self.rest[chosen])

    def summed(self, weights: Floats) -> Model:
        """weights @ its rows."""
        rounding = (weights.shape[1] + 1) * ULP * self.size
        return Model(weights @ self.terms, abs(weights) @ (self.rest + rounding) * UP + TINY)

    def plus(self, other: Model) -> Model:
        shorter, longer = sorted((self.terms, other.terms), key=len)
        total = longer.copy()
        total[: len(shorter)] += shorter
        return Model(total, (self.rest + other.rest + ULP * abs(total).sum(0)) * UP)

    def times(self, other: Model) -> Model:
        mine, theirs = len(self.terms), len(other.terms)
        product = np.zeros((mine + theirs - 1, *self.rest.shape))
        for k in range(theirs):
            product[k : k + mine] += self.terms * other.terms[k]
        a, b = self.size, other.size
        rest = a * other.rest + b * self.rest + theirs * ULP * (a * b) + abs(product[DEGREE + 1 :]).sum(0)
        return Model(product[: DEGREE + 1], rest * UP + TINY)

    def relu(self, lo: Floats, hi: Floats) -> Model:
        """Given its bounds: itself or zero, whichever the ReLU is nearer to on the cell."""
        on = hi > -lo
        return Model(self.terms * on, np.where(on, self.rest + np.maximum(-lo, 0), np.maximum(hi, 0)) * UP)

    def at_ends(self) -> tuple[Floats, Floats]:
        even, odd = self.terms[::2].sum(0), self.terms[1::2].sum(0)
        return even - odd, even + odd

    def bounds(self) -> tuple[Floats, Floats]:
        """The extremes of the quadratic part, widened by the rest. There must be a linear term."""
        level, slope = self.terms[:2]
        lo, hi = level - abs(slope), level + abs(slope)
        if len(self.terms) > 2:
            bend = self.terms[2]
            vertex = np.divide(-slope, 2 * bend, out=np.ones_like(level), where=abs(slope) < 2 * abs(bend))
            turning = level + vertex * (slope + vertex * bend)
            lo, hi = np.minimum(lo + bend, turning), np.maximum(hi + bend, turning)
        spread = (abs(self.terms[3:]).sum(0) + self.rest + 4 * ULP * self.size) * UP + TINY
        return lo - spread, hi + spread


def greatest(ends: Floats, values: Floats, lo: Floats, hi: Floats) -> Floats:
    """For each range, the greatest of the values on the cells that cover it. It must lie within `ends`."""
    first = np.clip(np.searchsorted(ends, lo, "right") - 1, 0, len(values) - 1)
    stop = np.clip(np.searchsorted(ends, hi, "left"), first + 1, len(values))
    found, run = np.empty(len(first)), 1
    while len(values):  # each is now the greatest of `run` cells, from its own on
        mine = (run <= stop - first) & (stop - first < 2 * run)
        found[mine] = np.maximum(values[first[mine]], values[stop[mine] - run])
        values, run = np.maximum(values[:-run], values[run:]), 2 * run
    return found

"""True quantities, each with the form that a network has for it and a bound on how far that form drifts.

Ranges and drifts are zonotopes, which see errors cancel. Plain intervals would grow by a factor in
every layer of a lane.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csr_array

from polyrelu_runtime.errors import UnmetError
from polyrelu_runtime.proof.arithmetic import TINY, ULP, UP, Floats

LOOSEST = 16  # a zonotope this many times wider than the known range gives way to that range


class Forms(NamedTuple):
    """Each row is weight @ unknowns + bias. No unknown is larger than 1, and more may be added later."""

    weight: csr_array
    bias: Floats

    @staticmethod
    def constant(bias: Floats) -> Forms:
        return Forms(csr_array((len(bias), 0)), bias)

    def over(self, unknowns: int) -> csr_array:
        weight = self.weight
        return csr_array((weight.data, weight.indices, weight.indptr), (len(self.bias), unknowns))

    def radius(self) -> Floats:
        radius: Floats = abs(self.weight).sum(1) * UP
        return radius

    def size(self) -> Floats:
        return self.radius() + abs(self.bias)

    def mapped(self, matrix: csr_array, shift: Floats | float = 0.0) -> Forms:
        return Forms(matrix @ self.weight, matrix @ self.bias + shift)

    def plus(self, weights: Floats, first: int) -> Forms:
        """Each row gains an unknown of its own, with this weight. They are numbered from `first`."""
        rows, unknowns = np.flatnonzero(weights), first + len(weights)
        own = csr_array((weights[rows], (rows, first + rows)), (len(weights), unknowns))
        return Forms(self.over(unknowns) + own, self.bias)

    @staticmethod
    def stack(parts: Sequence[Forms]) -> Forms:
        unknowns = max(part.weight.shape[1] for part in parts)
        weight = sparse.vstack([part.over(unknowns) for part in parts], format="csr")
        return Forms(weight, np.concatenate([part.bias for part in parts]))


class Symbols:
    """Numbers the unknowns of zonotopes, each in [-1, 1], so that no two errors ever share one."""

    def __init__(self) -> None:
        self.count = 0

    def widen(self, forms: Forms, radius: Floats) -> Forms:
        self.count += len(radius)
        return forms.plus(radius * UP, self.count - len(radius))


def diagonal(factors: Any) -> csr_array:
    return csr_array(sparse.diags_array(np.asarray(factors, float)))


@dataclass(frozen=True)
class Values:
    """Each true value lies in `zonotope` and in [lo, hi], and equals its `form` plus its `drift`."""

    form: Forms  # in the network's inputs and neurons
    drift: Forms  # in symbols, with no bias
    zonotope: Forms  # in symbols
    lo: Floats
    hi: Floats
    symbols: Symbols

    @staticmethod
    def between(lo: Floats, hi: Floats, form: Forms, symbols: Symbols) -> Values:
        """Values that `form` gives, in [lo, hi], both but for rounding to float64."""
        zonotope = symbols.widen(Forms.constant((lo + hi) / 2), (hi - lo) / 2)
        exact = Values(form, Forms.constant(np.zeros_like(lo)), zonotope, lo, hi, symbols)
        return exact.uncertain(2 * ULP * exact.size())

    def __getitem__(self, rows: Any) -> Values:
        form, drift, zonotope = (Forms(w[rows], b[rows]) for w, b in (self.form, self.drift, self.zonotope))
        return Values(form, drift, zonotope, self.lo[rows], self.hi[rows], self.symbols)

    def join(self, *others: Values) -> Values:
        parts = (self, *others)
        return Values(
            Forms.stack([part.form for part in parts]),
            Forms.stack([part.drift for part in parts]),
            Forms.stack([part.zonotope for part in parts]),
            np.concatenate([part.lo for part in parts]),
            np.concatenate([part.hi for part in parts]),
            self.symbols,
        )

    def size(self) -> Floats:
        """A bound on every number here, which scales the rounding of this module's own arithmetic."""
        ends = np.maximum(abs(self.lo), abs(self.hi))
        return np.maximum(np.maximum(self.form.size() + self.drift.size(), self.zonotope.size()), ends)

    def drifting(self, radius: Floats) -> Values:
        """The same true values, after the forms have moved by up to `radius`."""
        return replace(self, drift=self.symbols.widen(self.drift, radius))

    def uncertain(self, radius: Floats) -> Values:
        """Any true values within `radius` of these."""
        lo, hi = np.nextafter(self.lo - radius, -np.inf), np.nextafter(self.hi + radius, np.inf)
        return replace(
            self.drifting(radius), zonotope=self.symbols.widen(self.zonotope, radius), lo=lo, hi=hi
        )

    def affine(self, matrix: csr_array, shift: NDArray[np.floating]) -> Values:
        """matrix @ values + shift. Each coefficient may stand for a number that rounds to it."""
        shift = shift.astype(np.float64)
        rising, falling = matrix.maximum(0), matrix.minimum(0)
        with np.errstate(all="ignore"):
            bulk = abs(matrix) @ (self.size() + TINY) + abs(shift)
            if not np.isfinite(LOOSEST * bulk).all():
                raise UnmetError("a value in the query overflows float64")
        lo, hi = rising @ self.lo + falling @ self.hi + shift, rising @ self.hi + falling @ self.lo + shift
        forms = (
            self.form.mapped(matrix, shift),
            self.drift.mapped(matrix),
            self.zonotope.mapped(matrix, shift),
        )
        mapped = Values(*forms, lo, hi, self.symbols).uncertain(
            (np.diff(matrix.indptr) + 2) * ULP * bulk + TINY
        )
        centre, radius = mapped.zonotope.bias, mapped.zonotope.radius()
        return mapped.within(centre - radius, centre + radius)

    def within(self, lo: Floats, hi: Floats) -> Values:
        """Given that the true values lie between these ends, or within a rounding of them."""
        lo, hi = np.nextafter(lo, -np.inf), np.nextafter(hi, np.inf)
        lo, hi = np.clip(self.lo, lo, hi), np.clip(self.hi, lo, hi)
        middle = (lo + hi) / 2
        radius = np.maximum(hi - middle, middle - lo)
        loose = self.zonotope.size() - abs(middle) > LOOSEST * radius
        kept = self.zonotope.mapped(diagonal(~loose), np.where(loose, middle, 0))
        return replace(self, zonotope=self.symbols.widen(kept, np.where(loose, radius, 0)), lo=lo, hi=hi)

    def rectified(self, form: Forms, slope: Floats, error: Floats) -> Values:
        """The ReLU of each true value. It equals `form`, plus `slope` times the drift, within `error`."""
        lo, hi = np.maximum(self.lo, 0), np.maximum(self.hi, 0)
        # On the range, relu(z) - chord·z lies in [0, gap].
        chord = np.divide(hi, hi - np.minimum(self.lo, 0), out=np.zeros_like(hi), where=hi > 0)
        gap = np.maximum(chord * np.maximum(-self.lo, 0), (1 - chord) * hi)
        slack = np.where(gap > 0, 4 * ULP * self.size(), 0)
        zonotope = self.symbols.widen(self.zonotope.mapped(diagonal(chord), gap / 2), gap / 2 + slack)
        drift = self.symbols.widen(self.drift.mapped(diagonal(slope)), error)
        return Values(form, drift, zonotope, lo, hi, self.symbols)

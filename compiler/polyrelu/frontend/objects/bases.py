"""Exact changes of interval and of basis, for polynomials in one variable."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.function.formula import Builder
from polyrelu_runtime.limits import MAX_NUMBER_BITS

from ..domain import Side
from ..limits import MAX_SERIES

# (a, b, c, d) for each k, in d P[k+1] = (a t + b) P[k] - c P[k-1], with P[0] = 1.
Recurrence = Callable[[int], tuple[int, int, int, int]]


def mapping(source: Side, target: Side) -> tuple[Fraction, Fraction]:
    """The scale and the offset that take one interval to another."""
    scale = (target[1] - target[0]) / (source[1] - source[0])
    return scale, target[0] - scale * source[0]


def rebased(
    weights: list[Fraction], recurrence: Recurrence, scale: Fraction, offset: Fraction
) -> list[Fraction]:
    """Chebyshev coefficients in u of a series in t = scale * u + offset."""
    import flint

    from polyrelu_runtime.function.intervals import fmpq, fraction

    if len(weights) > MAX_SERIES + 1:
        raise InputError(f"the degree passes the limit of {MAX_SERIES:,} for a series that changes basis")
    bits = max(fmpq(scale).height_bits(), fmpq(offset).height_bits())
    if (
        bits * (len(weights) - 1) > MAX_NUMBER_BITS
    ):  # the builder would refuse it too, but only after the work
        raise InputError(
            f"the series would need numbers of more than {MAX_NUMBER_BITS:,} bits; lower its degree"
        )
    total, previous, current = flint.fmpq_poly(0), flint.fmpq_poly(0), flint.fmpq_poly(1)
    t = flint.fmpq_poly([fmpq(offset), fmpq(scale)])
    for k, weight in enumerate(weights):
        total += current * fmpq(weight)
        a, b, c, d = recurrence(k)
        previous, current = current, ((a * t + b) * current - c * previous) / d
    # With the denominator set aside, and enough twos to divide by each leading term, all stays whole.
    twos, found = 2 ** len(weights), []
    rest, denominator = total.numer() * twos, total.denom() * twos
    for k in reversed(range(len(weights))):
        chebyshev = flint.fmpz_poly.chebyshev_t(k)
        share = rest[k] // chebyshev[k]
        rest -= share * chebyshev
        found.append(fraction(flint.fmpq(share, denominator)))
    return found[::-1]


def chebyshev_sum(build: Builder, u: int, weights: Sequence[Fraction]) -> int:
    """Each T[k] costs one product, at a depth of log k, and stays within [-1, 1]."""

    @cache
    def chebyshev(k: int) -> int:
        if k < 2:
            return u if k else build.const(1)
        product = build.mul(chebyshev(k // 2), chebyshev(k - k // 2))
        return build.add([build.scale(product, 2), build.scale(chebyshev(k % 2), -1)])

    return build.add([build.scale(chebyshev(k), weight) for k, weight in enumerate(weights) if weight])

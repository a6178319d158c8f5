"""numpy's series in one variable."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache
from typing import Any

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.function.formula import Builder
from polyrelu_runtime.function.problem import Box
from polyrelu_runtime.limits import MAX_NUMBER_BITS

from ..algebra import affine, monomials
from ..domain import UNIT, Side
from ..limits import MAX_SERIES
from ..parts import Part
from ..values import exact

# (a, b, c, d) for each k, in d P[k+1] = (a t + b) P[k] - c P[k-1], with P[0] = 1.
Recurrence = Callable[[int], tuple[int, int, int, int]]
RECURRENCES: dict[str, Recurrence] = {
    "Chebyshev": lambda k: (2 if k else 1, 0, 1, 1),
    "Legendre": lambda k: (2 * k + 1, 0, k, k + 1),
    "Hermite": lambda k: (2, 0, 2 * k, 1),
    "HermiteE": lambda k: (1, 0, k, 1),
    "Laguerre": lambda k: (-1, 2 * k + 1, k, k + 1),
}


def read_poly1d(poly: Any) -> Part:
    terms = [((k,), exact(value)) for k, value in enumerate(poly.coeffs[::-1])]
    return Part((poly.variable,), lambda build, x, _: [monomials(build, x, terms)], naming="default")


def read_series(series: Any) -> Part:
    """A power series stays as it is. An orthogonal one becomes the same polynomial in Chebyshev's basis.

    That basis is taken over the box, where its terms hardly cancel, and it is exact: nothing is rounded.
    """
    kinds = [kind.__name__ for kind in type(series).__mro__]
    family = next((kind for kind in kinds if kind in (*RECURRENCES, "Polynomial")), None)
    if family is None:
        raise InputError(f"the basis of a {kinds[0]} series is not known; convert it to a Chebyshev series")
    coefficients = [exact(value) for value in series.coef]
    domain, window = ((exact(lo), exact(hi)) for lo, hi in (series.domain, series.window))
    if domain[0] == domain[1]:
        raise InputError("the series' domain has no width, so it cannot be mapped to the window")

    def make(build: Builder, inputs: Sequence[int], box: Box) -> list[int]:
        if family == "Polynomial":
            t = affine(build, inputs[0], *_mapping(domain, window))
            return [monomials(build, [t], (((k,), value) for k, value in enumerate(coefficients)))]
        same = box[0][0] == box[0][1] or sorted(map(float, domain)) == list(map(float, box[0]))
        side, weights = domain if same else box[0], coefficients
        if (family, side, window) != ("Chebyshev", domain, UNIT):
            scale, offset = _mapping(domain, window)
            reach = (scale * side[0] + offset, scale * side[1] + offset)
            weights = _rebased(coefficients, RECURRENCES[family], *_mapping(UNIT, reach))
        return [_chebyshev_sum(build, affine(build, inputs[0], *_mapping(side, UNIT)), weights)]

    return Part((series.symbol,), make, naming="default", side=(min(domain), max(domain)))


def _mapping(source: Side, target: Side) -> tuple[Fraction, Fraction]:
    """The scale and the offset that take one interval to another."""
    scale = (target[1] - target[0]) / (source[1] - source[0])
    return scale, target[0] - scale * source[0]


def _rebased(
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


def _chebyshev_sum(build: Builder, u: int, weights: Sequence[Fraction]) -> int:
    """Each T[k] costs one product, at a depth of log k, and stays within [-1, 1]."""

    @cache
    def chebyshev(k: int) -> int:
        if k < 2:
            return u if k else build.const(1)
        product = build.mul(chebyshev(k // 2), chebyshev(k - k // 2))
        return build.add([build.scale(product, 2), build.scale(chebyshev(k % 2), -1)])

    return build.add([build.scale(chebyshev(k), weight) for k, weight in enumerate(weights) if weight])

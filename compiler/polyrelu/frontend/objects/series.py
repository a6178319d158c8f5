"""numpy's series in one variable."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from typing import Any

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.function.formula import Builder
from polyrelu_runtime.function.problem import Box

from ..algebra import affine, monomials
from ..domain import UNIT
from ..reading import ROUNDINGS, Reading
from ..values import exact
from .bases import Recurrence, chebyshev_sum, mapping, rebased

RECURRENCES: dict[str, Recurrence] = {
    "Polynomial": lambda k: (1, 0, 0, 1),
    "Chebyshev": lambda k: (2 if k else 1, 0, 1, 1),
    "Legendre": lambda k: (2 * k + 1, 0, k, k + 1),
    "Hermite": lambda k: (2, 0, 2 * k, 1),
    "HermiteE": lambda k: (1, 0, k, 1),
    "Laguerre": lambda k: (-1, 2 * k + 1, k, k + 1),
}


def read_series(series: Any) -> Reading:
    """A power series stays as it is. An orthogonal one becomes the same polynomial in Chebyshev's basis.

    That basis is taken over the box, where its terms hardly cancel, and it is exact: nothing is rounded.
    """
    kinds = [kind.__name__ for kind in type(series).__mro__]
    family = next((kind for kind in kinds if kind in RECURRENCES), None)
    if family is None:
        raise InputError(f"the basis of a {kinds[0]} series is not known; convert it to a Chebyshev series")
    coefficients = [exact(value) for value in series.coef]
    domain, window = ((exact(lo), exact(hi)) for lo, hi in (series.domain, series.window))
    if domain[0] == domain[1]:
        raise InputError("the series' domain has no width, so it cannot be mapped to the window")

    def make(build: Builder, inputs: Sequence[int], box: Box) -> list[int]:
        if family == "Polynomial":
            t = affine(build, inputs[0], *mapping(domain, window))
            return [monomials(build, [t], (((k,), value) for k, value in enumerate(coefficients)))]
        same = box[0][0] == box[0][1] or sorted(map(float, domain)) == list(map(float, box[0]))
        side, weights = domain if same else box[0], coefficients
        if (family, side, window) != ("Chebyshev", domain, UNIT):
            scale, offset = mapping(domain, window)
            reach = (scale * side[0] + offset, scale * side[1] + offset)
            weights = rebased(coefficients, RECURRENCES[family], *mapping(UNIT, reach))
        return [chebyshev_sum(build, affine(build, inputs[0], *mapping(side, UNIT)), weights)]

    return Reading(
        (series.symbol,),
        make,
        naming="default",
        side=(min(domain), max(domain)),
        evaluate=caller(series, series.coef),
        rounding=partial(_series_rounding, series, RECURRENCES[family]),
    )


def _series_rounding(series: Any, recurrence: Recurrence, x: Any) -> Any:
    """What numpy may lose in mapping x to the window and in summing there, in the series' own dtype."""
    import numpy as np

    arrays = (series.coef, series.domain, series.window)
    dtypes = [array.dtype for array in arrays if array.dtype.kind == "f"]
    unit = ROUNDINGS * max(float(np.finfo(dtype).eps) for dtype in [float, *dtypes])
    weights, domain, window = (array.astype(float) for array in arrays)
    offset, scale = map(float, series.mapparms())
    t = offset + scale * x[:, 0]
    reach = abs(domain).max() * abs(window).max() / np.ptp(domain) if (domain != window).any() else 0
    t = np.array([t, t + unit * (abs(t) + reach)])  # as it should be, and as it may be rounded
    total, previous, current = 0 * t[0], 0 * t, np.ones_like(t)
    for k, weight in enumerate(weights):
        a, b, c, d = recurrence(k)
        size = abs(current[0]) + abs(c / d * previous[0])  # neighbours never vanish together
        total += abs(weight) * (unit * (k + 1) * size + abs(current[1] - current[0]))
        previous, current = current, ((a * t + b) * current - c * previous) / d
    return total


def caller(poly: Any, coefficients: Any) -> Callable[[Any], Any] | None:
    """Point by point, since a subclass need not take arrays. Decimals and text do not mix with floats."""
    if any(isinstance(value, Decimal | str) for value in coefficients):
        return None
    return lambda x: [poly(point) for point in x[:, 0]]

"""A smooth curve as a short Chebyshev series, which the search for polynomials can turn into squares."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction

import numpy as np
from numpy.polynomial import chebyshev

from polyrelu_runtime.function.formula import Formula
from polyrelu_runtime.function.problem import Box
from polyrelu_runtime.proof.chebyshev import Terms

from ...analysis.sampling import Floats
from ...passes import orders
from ..settings import Series


def interpolated(
    function: Callable[[Floats], Floats], span: tuple[float, float], error: float
) -> Floats | None:
    """Coefficients on the span, less the smallest, to within about `error`; None if they are too many."""
    (lo, hi), points = span, chebyshev.chebpts1(Series.POINTS)
    values = function((lo + hi) / 2 + (hi - lo) / 2 * points)
    every = 2 * values @ chebyshev.chebvander(points, Series.POINTS - 1) / Series.POINTS
    every[0] /= 2
    order = np.argsort(abs(every))
    every[order[np.cumsum(abs(every[order])) <= error]] = 0
    kept: Floats = np.trim_zeros(every, "b")
    return kept if 0 < len(kept) <= Series.HIGHEST + 1 and np.isfinite(kept).all() else None


def as_formula(coefficients: Floats, box: Box) -> Formula:
    terms: Terms = {((0, n),) if n else (): Fraction(c) for n, c in enumerate(coefficients.tolist()) if c}
    return orders.ordered([terms], orders.chebyshev_tree, box)

"""numpy's poly1d, and scipy's orthogonal polynomials, which derive from it."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from math import prod
from typing import Any

from polyrelu_runtime.function.formula import Builder
from polyrelu_runtime.function.problem import Box

from ..algebra import affine, monomials
from ..domain import UNIT
from ..reading import ROUNDINGS, Reading
from ..values import about, exact
from .bases import chebyshev_sum, mapping, rebased
from .series import caller


def read_poly1d(poly: Any) -> Reading:
    terms = [((k,), exact(value)) for k, value in enumerate(poly.coeffs[::-1])]
    return Reading(
        (poly.variable,),
        lambda build, x, _: [monomials(build, x, terms)],
        naming="default",
        evaluate=caller(poly, poly.coeffs),
    )


def read_orthopoly1d(poly: Any) -> Reading:
    """scipy rounds the coefficients past all use, and never computes with them. Its roots are accurate."""
    if not poly.order or poly._eval_func is None:  # then it does compute with them
        return read_poly1d(poly)
    roots = sorted(map(exact, poly.weights[:, 0].real))
    # Between the middle roots, the value depends least on their errors.
    left, right, *_ = [*roots[(len(roots) - 1) // 2 :], roots[-1] + 2]
    peak = float(left + right) / 2
    with about(f"the object's value at {peak:.6g}"):
        height = exact(poly(peak))
    leading = height / prod(Fraction(peak) - root for root in roots)

    def factor(k: int) -> tuple[int, int, int, int]:
        top, bottom = roots[k % len(roots)].as_integer_ratio()
        return bottom, -top, 0, bottom

    def make(build: Builder, inputs: Sequence[int], box: Box) -> list[int]:
        side = box[0] if box[0][0] < box[0][1] else UNIT
        weights = rebased([Fraction(0)] * len(roots) + [leading], factor, *mapping(UNIT, side))
        return [chebyshev_sum(build, affine(build, inputs[0], *mapping(side, UNIT)), weights)]

    def rounding(x: Any) -> Any:
        """How far the value moves if each root is off by some roundings of the largest."""
        import numpy as np

        zeros = np.array(roots, float)
        error = ROUNDINGS * np.finfo(float).eps * abs(zeros).max(initial=1)
        distances = abs(x - zeros) + error
        return abs(float(height)) * (distances / abs(peak - zeros)).prod(1) * (error / distances).sum(1)

    return Reading((poly.variable,), make, naming="default", evaluate=caller(poly, ()), rounding=rounding)

"""The `lower` pass."""

from __future__ import annotations

from polyrelu_runtime.exact import rationalise
from polyrelu_runtime.polynomial import Polynomial
from polyrelu_runtime.statement import Problem


def lower(problem: Problem) -> Polynomial:
    """Leaves input, const, scale, add and mul nodes, as the user wrote them.

    An irrational constant becomes a rational, and so does an input that the box pins. The checker
    does the same for itself, and counts the difference in the bound.
    """
    return rationalise(problem.polynomial, problem.box)[0]

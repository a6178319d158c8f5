"""The `lower` pass."""

from __future__ import annotations

from polyrelu_runtime.function.exact import rationalise
from polyrelu_runtime.function.formula import Formula
from polyrelu_runtime.function.problem import Problem


def lower(problem: Problem) -> Formula:
    """Leaves input, const, scale, add and mul nodes, as the user wrote them.

    An irrational constant becomes a rational, and so does an input that the box pins. The checker
    does the same for itself, and counts the difference in the bound.
    """
    return rationalise(problem.formula, problem.box)[0]

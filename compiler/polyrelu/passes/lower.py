"""The `lower` pass."""

from __future__ import annotations

from polyrelu_runtime.function.exact import rationalise
from polyrelu_runtime.function.formula import Formula
from polyrelu_runtime.function.problem import Problem


def lower(problem: Problem) -> Formula:
    """An input that the box pins becomes a constant. In a polynomial, irrational constants become rationals.

    The checker does the same for itself, and counts the difference in the bound.
    """
    return rationalise(problem.formula, problem.box)[0]

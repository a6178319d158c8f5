"""Compares what was read from an object with the values that the object itself gives."""

from __future__ import annotations

import random
import warnings
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import flint
import numpy as np

from polyrelu_runtime.errors import InputError, listing
from polyrelu_runtime.function.intervals import fmpq, on_balls
from polyrelu_runtime.function.problem import Box, Problem

from .reading import ROUNDINGS, Reading

POINTS = 8


def compare(problem: Problem, objects: Sequence[tuple[Reading, list[int], int]]) -> None:
    """Refuse a reading that is further from its object than rounding can explain.

    Each object comes with the positions, in the problem, of its variables and of its first output.
    """
    points = _points(problem.box)
    balls = _blurred_values(problem, points)
    for reading, inputs, first in objects:
        own, slack = _own_values(reading, points[: 1 if reading.slow else POINTS, inputs])
        for row, column in np.argwhere(np.isfinite(own) & np.isfinite(slack)):
            value, ball = float(own[row, column]), balls[row][first + column]
            if not ball.overlaps(flint.arb(value, float(slack[row, column]))):
                point = listing(f"{problem.variables[k]} = {points[row, k]:.6g}" for k in inputs)
                raise InputError(
                    f"at {point} the object gives {value!r} for {problem.outputs[first + column]}, but its "
                    f"coefficients give {float(ball.mid())!r}; write the formula that it computes, "
                    "or fit a numpy Chebyshev series to its values"
                )


def _points(box: Box) -> Any:
    """Points that each fall in a different part of every side, then two opposite corners."""
    rng, inner = random.Random(0), POINTS - 2
    columns = []
    for lo, hi in box:
        shares = [*((k + rng.random()) / inner for k in rng.sample(range(inner), inner)), 0, 1]
        columns.append([float(lo + Fraction(share) * (hi - lo)) for share in shares])
    return np.array(columns).T


def _blurred_values(problem: Problem, points: Any) -> list[list[Any]]:
    """Balls around the outputs, with every input and number a little off. They grow with cancellation."""
    blur = flint.arb(1, ROUNDINGS * float(np.finfo(float).eps))
    blurred = ([blur * x for x in point] for point in points.tolist())
    return [problem.formula.fold(point, lambda c: blur * fmpq(c), on_balls) for point in blurred]


def _own_values(reading: Reading, x: Any) -> tuple[Any, Any]:
    """The object's values, and what it may lose to rounding beyond that of the formula as it was read."""
    assert reading.evaluate
    # scikit-learn warns of an array that has no feature names, and numpy of an overflow.
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        try:
            given = np.asarray(reading.evaluate(x)).reshape(len(x), reading.outputs)
            own = given.astype(float)
        except Exception as fault:  # the object's code is not ours, and may raise anything
            raise InputError(f"the object cannot evaluate itself in the box: {fault!r}") from fault
        slack = np.abs(np.spacing(given if given.dtype.kind == "f" else own)).astype(float)
        return own, slack + (reading.rounding(x)[:, None] if reading.rounding else 0)

"""What the frontend's tests share."""

from fractions import Fraction

import flint
import numpy as np

from polyrelu_runtime.function.exact import balls_at, evaluate, rationalise
from polyrelu_runtime.function.intervals import fmpq


def exact_values(problem, point):
    return evaluate(rationalise(problem.formula)[0], [Fraction(x) for x in point])


def values(problem, points):
    """[n, outputs], worked out with 2,048 bits and then rounded."""
    with flint.ctx.workprec(2048):
        balls = ([flint.arb(fmpq(x)) for x in point] for point in np.asarray(points).tolist())
        return np.array([balls_at(problem.formula, point) for point in balls], float)

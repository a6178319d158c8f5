"""What the frontend's tests share."""

from fractions import Fraction

import numpy as np

from polyrelu_runtime.function.exact import evaluate, rationalise


def exact_values(problem, point):
    return evaluate(rationalise(problem.formula)[0], [Fraction(x) for x in point])


def values(problem, points):
    """[n, outputs], worked out exactly and then rounded."""
    return np.array([exact_values(problem, point) for point in np.asarray(points).tolist()], float)

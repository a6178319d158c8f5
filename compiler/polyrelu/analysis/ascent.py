"""The extremes of a long polynomial in many variables, by following its gradient."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array

from polyrelu_runtime.proof.chebyshev import Terms

from .sampling import Floats

STARTS, STEPS = 6, 60  # for each of the two extremes
FIRST_STEP, LAST_STEP = 0.5, 0.05  # of the unit box, for a coordinate with the mean slope


def ascend(terms: Terms, box: Floats, points: Floats, values: Floats) -> Floats:
    """From the highest and the lowest of these points of the unit box. The terms are in the user's units."""
    d, every = len(box), [[i for i, n in key for _ in range(n)] for key in terms]
    top = max([1, *map(len, every)])
    factors = np.array([each + [d] * (top - len(each)) for each in every], int).reshape(-1, top).T
    weights, places = np.array(list(map(float, terms.values()))), np.arange(len(terms))
    gathers = [csr_array((weights, (column, places)), shape=(d + 1, len(terms))) for column in factors]
    centre, radius, ways = box.mean(1)[:, None], np.diff(box) / 2, np.repeat([-1, 1], STARTS)
    points = points[:, np.argsort(values)[np.r_[:STARTS, -STARTS:0]]]
    for step in np.geomspace(FIRST_STEP, LAST_STEP, STEPS):
        seen = np.vstack([centre + radius * points, np.ones(len(ways))])[factors]
        others = (np.delete(seen, place, 0).prod(0) for place in range(top))
        parts = [gather @ rest for gather, rest in zip(gathers, others, strict=True)]
        slopes = ways * radius * np.sum(parts, 0)[:d]
        points = np.clip(points + step * np.nan_to_num(slopes / abs(slopes).mean(0)), -1, 1)
    return points

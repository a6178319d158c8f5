"""The weights and squares that a program can do without."""

from __future__ import annotations

import numpy as np
from scipy.linalg.lapack import dpotri

from ...analysis.sampling import Floats
from ..settings import FitPruning
from .dense import TINY, Dense, Mask
from .descent import Descent


def live_weights(run: Descent) -> Mask:
    """The mask, less the weights that have shrunk to nothing. Those that cost nothing stay."""
    share = abs(run.state.weights) * run.shares
    by_form = run.state.sensitivities.by_form
    row_effect = np.sqrt(np.square(by_form * run.stiffness).sum((1, 2))) * run.spread
    felt = share * row_effect[:, None] > 1
    live: Mask = (share > FitPruning.VANISHED) | felt | (run.prices == 0)
    return run.shape.mask & live


def without_square(dense: Dense, row: int, points: Floats) -> Dense:
    """Each reader takes the nearest combination of the other values that it reads."""
    shape, weights, mask = dense.shape, dense.weights.copy(), dense.shape.mask.copy()
    values, column = dense.at(points).values, shape.first + row
    readers = np.flatnonzero(mask[:, column])
    mask[:, column], mask[readers, 0] = False, True
    gram = values @ values.T
    gram += np.diag(FitPruning.RIDGE * gram.diagonal() + TINY)
    for reader in readers:
        read = np.flatnonzero(mask[reader])
        nearest = np.linalg.solve(gram[np.ix_(read, read)], gram[read, column])
        weights[reader, read] += weights[reader, column] * nearest
    return Dense(shape, weights).masked(mask)


def without_faintest(run: Descent) -> Dense:
    faintest = np.where(run.shape.square, run.state.lanes.demand, np.inf).argmin()
    return without_square(run.dense, int(faintest), run.data.points).tidy()


def thinned(run: Descent, mask: Mask) -> Dense:
    """With this mask, and without the squares that a line would do for. One square always stays."""
    dense = run.dense.masked(mask)
    faint = np.flatnonzero(run.shape.square & (run.state.lanes.demand < FitPruning.FAINT))
    for row in faint[: run.shape.squares - 1]:
        dense = without_square(dense, row, run.data.points)
    run.meter.spend(calls=150 + 100 * len(faint), cells=6 * run.state.sensitivities.by_form.size)
    return dense.tidy()


def without_weights(run: Descent, most: int, barred: Mask) -> Dense:
    """Drop up to `most` weights that others can make up for, by the optimal brain surgeon's rule."""
    _, factor = run.linearised()
    if factor is None:
        return run.dense
    inverse = np.tril(dpotri(factor, lower=1)[0])
    inverse += np.tril(inverse, -1).T
    unknowns = run.state.weights[run.cells]
    saving = np.where(barred, 0, run.weight_costs)[run.cells]
    kept = np.ones(len(unknowns), bool)
    for _ in range(most):
        harm = unknowns**2 / np.maximum(inverse.diagonal(), TINY)
        gain = np.where(kept & (saving > 0), saving - harm, -np.inf)
        best = int(gain.argmax())
        if not gain[best] > (FitPruning.GAMBLE if kept.all() else FitPruning.SURE):
            break
        response = inverse[best] / inverse[best, best]
        unknowns -= unknowns[best] * response
        inverse -= np.outer(response, inverse[best])
        kept[best] = False
        run.meter.spend(calls=16, cells=inverse.size)
    weights, mask = run.state.weights.copy(), run.shape.mask.copy()
    weights[run.cells], mask[run.cells] = unknowns, kept
    return Dense(run.shape, weights).masked(mask)

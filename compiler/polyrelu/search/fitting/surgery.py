"""Changes of structure that a descent's own derivatives suggest: which weights and squares to add or drop."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotri, dpotrs

from ...ir.sampling import Floats
from . import moves
from .dense import Dense, Mask, Shape
from .descent import KNEE, Descent, weight_costs

SQUARE_COST = 15  # nonzeros that a new square must promise, to be tried


def rewired(run: Descent, most: int) -> Dense:
    """Without the weights that have shrunk to nothing, and with the absent ones that would pay their way."""
    shape, state, cells = run.shape, run.state, (run.rows, run.columns)
    pull = state.by_form * (state.residual.reshape(run.stiffness.shape) * run.stiffness)
    gradient = 2 * abs(pull.sum(1) @ state.forward.values.T) / run.scales
    worth = gradient / (run.prices / KNEE + 1e-9)
    effect = np.sqrt(np.square(state.by_form * run.stiffness).sum((1, 2)))[:, None] * run.spread[:, None]
    sizes = abs(state.weights) * run.scales
    mask = shape.mask.copy()
    mask[cells] = ((sizes > 2e-3) | (sizes * effect > 1) | (run.prices == 0))[cells]
    absent = np.flatnonzero(shape.possible & ~shape.mask & (worth > 1))
    room = min(max(most - int(mask.sum()), 0), 20 + int(mask.sum()) // 4)
    mask.flat[absent[np.argsort(-worth.flat[absent], kind="stable")[:room]]] = True
    run.meter.spent += 100 + 2 * run.pass_work
    return run.dense.masked(mask)


class Sprout(NamedTuple):
    """A new square: what it should save, its stage and form, and the weight with which one row reads it."""

    gain: float
    stage: int
    form: Floats
    reader: int
    weight: float


def sprouts(run: Descent, stages: int) -> list[Sprout]:
    """For each stage and reader, the squares most like the residual, best first.

    Each is scored by what it would remove if all the other weights moved to help.
    """
    shape, state = run.shape, run.state
    jacobian, factor = run.linearised()
    if factor is None:
        return []
    carried = state.by_form * run.stiffness
    pulls = (carried * state.residual.reshape(run.stiffness.shape)).sum(1)
    columns = np.r_[np.zeros(shape.first), shape.level]
    found, features = [], []
    for stage in range(1, min(stages, int(columns.max()) // 2 + 1) + 1):
        if stage == 1 and np.count_nonzero(shape.level == 2) >= shape.first * (shape.first - 1) // 2:
            continue  # its squares already span every quadratic
        read = np.flatnonzero((columns < 2 * stage) & (columns % 2 == 0))
        readers = np.flatnonzero((shape.row_level > 2 * stage) & ~shape.named)
        readers = readers[np.argsort(-np.square(pulls[readers]).sum(1), kind="stable")[:16]]
        values = state.forward.values[read]
        energy, axes = np.linalg.eigh(values @ values.T)
        whiten = (axes / np.sqrt(np.maximum(energy, 1e-8 * energy.max()))).T
        white = whiten @ values
        vectors = np.linalg.eigh((white * pulls[readers, None]) @ white.T)[1]
        for reader, ends in zip(readers, vectors[:, :, [0, -1]], strict=True):
            for weights in ends.T @ whiten * np.sqrt(values.shape[1]):
                form = np.zeros(len(columns))
                form[read] = weights
                found.append((stage, form, int(reader)))
                features.append((carried[reader] * np.square(weights @ values)).ravel())
        run.meter.spent += 200 + len(readers) * (60 + len(read) ** 2 * (1 + values.shape[1] / 3000) / 4)
    if not features:
        return []
    table = np.array(features)
    overlap = jacobian @ table.T
    sizes = np.square(table).sum(1)
    fresh = np.maximum(sizes - (overlap * dpotrs(factor, overlap, lower=1)[0]).sum(0), 1e-3 * sizes) + 1e-100
    slopes = table @ state.residual
    scored = zip(slopes**2 / fresh, found, -slopes / np.sqrt(sizes * fresh + 1e-100), strict=True)
    ranked = sorted((Sprout(gain, *where, weight) for gain, where, weight in scored), key=lambda s: -s.gain)
    # Those of one stage tend to promise the same gain twice, unless the outputs read them.
    best = {
        (s.stage, s.reader, s.weight > 0) if s.reader >= len(shape.level) and s.stage > 1 else s.stage: s
        for s in ranked[::-1]
    }
    return sorted(
        (s for s in best.values() if s.gain > max(SQUARE_COST, 0.1 * ranked[0].gain)), key=lambda s: -s.gain
    )


def with_sprouts(dense: Dense, chosen: list[Sprout]) -> Dense:
    old = dense.shape
    grown, rows = moves.extended(dense, [2 * sprout.stage for sprout in chosen])
    place = np.delete(np.arange(len(grown.weights)), rows)
    columns = np.r_[: old.first, old.first + place[: len(old.level)]]
    weights, mask, possible = grown.weights.copy(), grown.shape.mask.copy(), grown.shape.possible
    for row, sprout in zip(rows, chosen, strict=True):
        weights[row, columns], weights[place[sprout.reader], old.first + row] = sprout.form, sprout.weight
        mask[row], mask[:, old.first + row] = possible[row], possible[:, old.first + row]
    return Dense(Shape(grown.shape.level, mask), weights)


def without_weights(run: Descent, most: int, barred: Mask) -> tuple[Dense, list[tuple[int, int]]]:
    """Drop up to `most` weights that others can make up for, by the optimal brain surgeon's rule."""
    _, factor = run.linearised()
    if factor is None:
        return run.dense, []
    inverse = np.tril(dpotri(factor, lower=1)[0])
    inverse += np.tril(inverse, -1).T
    weights, mask, cells = run.state.weights.copy(), run.shape.mask.copy(), (run.rows, run.columns)
    flat, worth, dropped = weights[cells], (weight_costs(run.shape) * ~barred)[cells], list[tuple[int, int]]()
    for _ in range(most):
        gain = np.where(worth > 0, worth - flat**2 / np.maximum(inverse.diagonal(), 1e-300), -np.inf)
        if not gain[k := int(gain.argmax())] > (0.5 if dropped else -4):
            break
        column = inverse[k] / inverse[k, k]
        flat, worth[k] = flat - flat[k] * column, 0
        inverse -= np.outer(column, inverse[k])
        dropped.append((int(run.rows[k]), int(run.columns[k])))
        mask[dropped[-1]] = False
        run.meter.spent += 25 + len(flat) ** 2 / 800
    weights[cells] = flat
    return Dense(run.shape, weights).masked(mask), dropped

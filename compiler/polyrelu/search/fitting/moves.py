"""Changes of structure: new programs, more squares, fewer squares, more weights."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...ir.sampling import Floats
from .dense import Dense, Shape

Rng = np.random.Generator


def extended(dense: Dense, levels: Sequence[int]) -> tuple[Dense, np.typing.NDArray[np.intp]]:
    """With new atoms that have no weights yet, and their rows."""
    shape, atoms = dense.shape, len(dense.shape.level)
    level = np.r_[shape.level, levels].astype(np.intp)

    def widen(matrix: np.typing.NDArray[np.generic]) -> np.typing.NDArray[np.generic]:
        return np.pad(np.insert(matrix, [atoms] * len(levels), 0, 0), ((0, 0), (0, len(levels))))

    order = np.argsort(level, kind="stable")
    wider = Dense(Shape(level, widen(shape.mask).astype(bool)), widen(dense.weights).astype(float))
    return wider.select(order), np.argsort(order)[atoms:]


def add_squares(dense: Dense, stage: int, paired: bool, rng: Rng, points: Floats, size: float) -> Dense:
    """A random square, or the two of a product, that outputs read with weights of about `size`."""
    dense, rows = extended(dense, [2 * stage - 1] * 2 + [2 * stage] * 2 if paired else [2 * stage])
    shape, weights, mask = dense.shape, dense.weights.copy(), dense.shape.mask.copy()
    values = shape.forward(weights, points).values
    column_level = np.r_[0, np.zeros(shape.first - 1), shape.level]
    for k, row in enumerate(rows[:2]):
        # A product's second factor is of lower degree, which is how odd degrees come about.
        mask[row] = shape.possible[row] & (column_level < 2 * (stage - k) - 1 + (stage == 1) * k)
        read = np.flatnonzero(mask[row])[1:]
        weights[row, read] = rng.normal(size=len(read)) / (values[read].std(1) + 1e-9) / np.sqrt(len(read))
        weights[row, 0] = 0.3 * rng.normal() - weights[row] @ values.mean(1)
    squares = rows[-2:]
    if paired:
        cells = np.ix_(squares, shape.first + rows[:2])
        weights[cells], mask[cells] = [[1, 1], [1, -1]], True
    readers = Shape(shape.level, mask).possible[:, shape.first + squares[0]]
    mask[np.ix_(readers, shape.first + squares)] = True
    outgoing = (
        rng.normal(size=len(weights))
        * readers
        * np.r_[np.zeros(len(shape.level)), np.full(len(weights) - len(shape.level), size)]
    )
    weights[:, shape.first + squares] = outgoing[:, None] * [1, -1][: len(squares)]
    return Dense(Shape(shape.level, mask), weights)


def fresh(counts: Sequence[int], paired: bool, rng: Rng, points: Floats, wanted: Floats) -> Dense:
    """A random program with `counts` squares in its stages. If `paired`, the last holds products."""
    weights = np.c_[wanted.mean(1), np.zeros((len(wanted), len(points)))]
    dense = Dense(Shape(np.zeros(0, np.intp), np.ones(weights.shape, bool)), weights)
    for stage, count in enumerate(counts, 1):
        pairs = count // 2 if paired and stage == len(counts) > 1 else 0
        for pair in [True] * pairs + [False] * (count - 2 * pairs):
            dense = add_squares(dense, stage, pair, rng, points, 0.05 * float(wanted.std(1).mean()))
    return dense


def counts_of(dense: Dense) -> list[int]:
    return [int(count) for count in np.bincount(dense.shape.level[dense.shape.square]) if count]


def densified(dense: Dense, most: int, rng: Rng) -> Dense:
    """With more weights, all zero, up to `most` in all."""
    mask, absent = dense.shape.mask.copy(), np.flatnonzero(dense.shape.possible & ~dense.shape.mask)
    mask.flat[rng.permutation(absent)[: max(most - int(mask.sum()), 0)]] = True
    return dense.masked(mask)


def without_square(dense: Dense, row: int, points: Floats) -> Dense:
    """Each reader takes the nearest combination of the other values that it reads."""
    shape, weights, mask = dense.shape, dense.weights.copy(), dense.shape.mask.copy()
    values, column = shape.forward(weights, points).values, shape.first + row
    readers = np.flatnonzero(mask[:, column])
    mask[:, column], mask[readers, 0] = False, True
    gram = values @ values.T
    for reader in readers:
        read = np.flatnonzero(mask[reader])
        block = gram[np.ix_(read, read)]
        weights[reader, read] += weights[reader, column] * np.linalg.solve(
            block + 1e-6 * np.diag(block.diagonal() + 1e-30), gram[read, column]
        )
    return Dense(shape, weights).masked(mask)


def without_faint_squares(dense: Dense, demand: Floats, points: Floats) -> Dense:
    """Drop the squares that a line would do for."""
    faint = np.flatnonzero(dense.shape.square & (demand < 0.03))
    for row in faint[: int(dense.shape.square.sum()) - 1]:
        dense = without_square(dense, row, points)
    return dense.tidy()


def shaken(dense: Dense, amount: float, rng: Rng, points: Floats) -> Dense:
    dense = dense.normalised(points)
    spread = np.r_[1, dense.shape.forward(dense.weights, points).values[1:].std(1) + 1e-9]
    noise = rng.normal(size=dense.weights.shape) * dense.shape.mask / spread
    noise /= np.sqrt(np.maximum(dense.shape.mask.sum(1, keepdims=True), 1))
    noise[len(dense.shape.level) :] = 0
    return Dense(dense.shape, dense.weights + amount * noise)

"""Random programs, and random changes to a program."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...analysis.sampling import Floats
from ..settings import FitStarts
from .dense import TINY, Dense, Shape

Rng = np.random.Generator


def fresh(counts: Sequence[int], products: bool, rng: Rng, points: Floats, wanted: Floats) -> Dense:
    """A random program with `counts` squares in its generations. With `products`, the last holds those."""
    weights = np.c_[wanted.mean(1), np.zeros((len(wanted), len(points)))]
    dense = Dense(Shape(np.zeros(0, np.intp), np.ones(weights.shape, bool)), weights)
    size = FitStarts.OUTPUT_WEIGHT * float(wanted.std(1).mean())
    for generation, count in enumerate(counts, 1):
        pairs = count // 2 if products and generation == len(counts) > 1 else 0
        for product in [True] * pairs + [False] * (count - 2 * pairs):
            dense = _with_random_square(dense, generation, product, rng, points, size)
    return dense


def _with_random_square(
    dense: Dense, generation: int, product: bool, rng: Rng, points: Floats, size: float
) -> Dense:
    """One square, or the two of a product, that outputs read with weights of about `size`."""
    dense, rows = dense.extended(
        [2 * generation - 1] * 2 + [2 * generation] * 2 if product else [2 * generation]
    )
    shape, weights, mask = dense.shape, dense.weights.copy(), dense.shape.mask.copy()
    values = dense.at(points).values
    # A product's second factor is of an earlier generation, which is how odd degrees come about.
    for row, last_read in zip(rows[:2], (generation - 1, generation - 2), strict=False):
        mask[row] = shape.possible[row] & (shape.column_rank <= 2 * last_read)
        read = np.flatnonzero(mask[row])[1:]
        weights[row, read] = rng.normal(size=len(read)) / (values[read].std(1) + TINY) / np.sqrt(len(read))
        weights[row, 0] = FitStarts.OFF_CENTRE * rng.normal() - weights[row] @ values.mean(1)
    squares = rows[-2:]
    if product:
        cells = np.ix_(squares, shape.first + rows[:2])
        weights[cells], mask[cells] = [[1, 1], [1, -1]], True
    outgoing = size * rng.normal(size=len(weights) - shape.atoms)
    for square, sign in zip(squares, (1, -1), strict=False):
        weights[shape.atoms :, shape.first + square] = sign * outgoing
        mask[shape.atoms :, shape.first + square] = True
    return Dense(Shape(shape.rank, mask), weights)


def with_spare_weights(dense: Dense, most: int, rng: Rng) -> Dense:
    """With more weights, all zero, up to `most` in all."""
    mask, absent = dense.shape.mask.copy(), np.flatnonzero(dense.shape.possible & ~dense.shape.mask)
    mask.flat[rng.permutation(absent)[: max(most - dense.shape.unknowns, 0)]] = True
    return dense.masked(mask)


def shaken(dense: Dense, amount: float, rng: Rng, points: Floats) -> Dense:
    """With each atom's form moved by about `amount` of its spread."""
    shape, weights = dense = dense.normalised(points)
    spread = dense.at(points).values.std(1) + TINY
    spread[0] = 1
    noise = np.where(shape.mask, rng.normal(size=weights.shape) / spread, 0)
    noise /= np.sqrt(np.maximum(shape.mask.sum(1, keepdims=True), 1))
    noise[shape.atoms :] = 0
    return Dense(shape, weights + amount * noise)

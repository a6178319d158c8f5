"""Points of the unit box, as [d, n] arrays, and a hunt for a function's highest values."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from polyrelu_runtime.function.problem import Box

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
STRIDES = np.array([-4, -1, 0, 1, 4])
BATCH = 4000  # points scored at once
FIRST_STEP = 0.5
AFTER_A_GAIN, AFTER_NONE = 0.6, 0.1  # how the step shrinks


def box_points(dimensions: int, count: int, seed: int = 0) -> Floats:
    """Denser towards the faces, where polynomials swing most, with many on faces, edges and corners."""
    if dimensions == 1:
        return np.sin(np.linspace(-np.pi / 2, np.pi / 2, count | 1))[None]
    rng = np.random.default_rng(seed)
    points = np.cos(np.pi * rng.random((dimensions, count)))
    snapped = rng.random((dimensions, count)) < np.maximum(rng.uniform(-1, 1.1, count), 0)
    points = np.where(snapped, np.sign(points), points)
    if 2**dimensions <= count // 4:
        corners = np.arange(2**dimensions)
        points[:, 3 + corners] = (corners >> np.arange(dimensions)[:, None] & 1) * 2 - 1
    points[:, :3] = [0, 1, -1]
    return points


def in_box(box: Box, unit: Floats) -> Floats:
    """The same points in the user's units."""
    lo, hi = np.array(box, float).T[:, :, None]
    points: Floats = np.clip((lo * (1 - unit) + hi * (1 + unit)) / 2, lo, hi)
    return points


def climb(score: Callable[[Floats, NDArray[np.intp]], Floats], starts: Floats, rounds: int) -> Floats:
    """Move each start uphill. `score` takes points and, for each, the number of the start that it is from.

    A round tries every coordinate by itself, then the best few of those moves together.
    """
    d, points = len(starts), starts.copy()
    axes, together = np.arange(d), np.unique(np.minimum(np.r_[0, 2 ** np.arange(d.bit_length() + 1)], d))
    batch = max(BATCH // (len(STRIDES) * d), 1)
    for first in range(0, starts.shape[1], batch):
        owners = np.arange(first, min(first + batch, starts.shape[1]))
        here, step = points[:, owners, None], np.full((len(owners), 1), FIRST_STEP)
        for _ in range(rounds):
            moves = np.clip(here + step * STRIDES, -1, 1)
            trials = np.tile(here[:, None], (1, d, 1, len(STRIDES)))
            trials[axes, axes] = moves
            scores = score(trials.reshape(d, -1), np.tile(np.repeat(owners, len(STRIDES)), d)).reshape(
                moves.shape
            )
            best = np.take_along_axis(moves, scores.argmax(2)[:, :, None], 2)
            rank = np.argsort(np.argsort(-scores.max(2), 0, kind="stable"), 0, kind="stable")
            trials = np.where(rank[:, :, None] < together, best, here)
            scores = score(trials.reshape(d, -1), np.repeat(owners, len(together))).reshape(len(owners), -1)
            chosen = scores.argmax(1, keepdims=True)
            here = np.take_along_axis(trials, chosen[None], 2)
            step *= np.where(chosen == 0, AFTER_NONE, AFTER_A_GAIN)
        points[:, owners] = here[:, :, 0]
    return points

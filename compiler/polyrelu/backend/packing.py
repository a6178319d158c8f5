"""A sparse matrix as a few rectangular blocks, for the `packed` layout."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array


class Block(NamedTuple):
    """Sum i is values[i] @ h[columns[i]]. Short rows are filled out with zero values."""

    columns: NDArray[np.int32]
    values: NDArray[np.floating]


def pack(weight: csr_array) -> tuple[list[Block], NDArray[np.int32]]:
    """The blocks, and for each row of `weight` the place of its sum among all the blocks' sums."""
    fan_in = np.diff(weight.indptr)
    bucket = np.ceil(2 * np.log2(np.maximum(fan_in, 1)))
    blocks, order, placed = [], np.empty(len(fan_in), np.int32), 0
    for label in np.unique(bucket):
        rows = np.flatnonzero(bucket == label)
        blocks.append(_rectangle(weight[rows]))
        order[rows] = placed + np.arange(len(rows))
        placed += len(rows)
    return blocks, order


def _rectangle(rows: csr_array) -> Block:
    fan_in = np.diff(rows.indptr)
    used = np.arange(max(fan_in.max(), 1)) < fan_in[:, None]
    block = Block(np.zeros(used.shape, np.int32), np.zeros(used.shape, rows.dtype))
    block.columns[used], block.values[used] = rows.indices, rows.data
    return block

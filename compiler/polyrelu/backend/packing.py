"""A sparse matrix as a few rectangular blocks, for the `packed` layout."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Places = NDArray[np.int32]

FEW_TERMS = 4  # up to here, whole-block products and sums beat a small matrix product for each row
LONG_RUN = 256  # the fewest rows that earn a block of slices
MAX_RUNS = 4  # for each fan-in


class SumBlock(NamedTuple):
    """Sum i is values[i] @ h[columns[i]]. Short rows are filled out with zero values."""

    columns: Places
    values: NDArray[np.floating]


def pack(weight: csr_array) -> tuple[list[SumBlock], Places]:
    """The blocks, and for each row of `weight` the place of its sum among all the blocks' sums.

    Equal rows share a sum: the neurons of a lane's step differ only in their biases.
    """
    fan_in = np.maximum(np.diff(weight.indptr), 1)
    # Long rows are grouped by powers of two, which at most doubles their bytes.
    group = np.where(fan_in <= FEW_TERMS, fan_in, 2 ** np.ceil(np.log2(fan_in)))
    blocks, order, placed = [], np.empty(len(fan_in), np.int32), 0
    for label in np.unique(group):
        rows = np.flatnonzero(group == label)
        columns, values = _rectangle(weight[rows])
        keys = np.hstack([columns, values.view(np.int32)])
        _, first, copies = np.unique(keys.view(f"V{keys[0].nbytes}").ravel(), True, True)
        distinct, place = np.sort(first), np.empty(len(rows), np.int32)
        for part in _split(columns[distinct]):
            chosen = distinct[part]
            blocks.append(SumBlock(columns[chosen], values[chosen]))
            place[chosen] = placed + np.arange(len(chosen))
            placed += len(chosen)
        order[rows] = place[first[copies]]
    return blocks, order


def _rectangle(rows: csr_array) -> SumBlock:
    fan_in = np.diff(rows.indptr)
    used = np.arange(max(fan_in.max(), 1)) < fan_in[:, None]
    block = SumBlock(np.zeros(used.shape, np.int32), np.zeros(used.shape, rows.dtype))
    block.columns[used], block.values[used] = rows.indices, rows.data
    return block


def _split(columns: Places) -> list[NDArray[np.intp]]:
    """The longest runs of rows whose columns all count up by one, as lanes' do, and then the rest."""
    run = np.r_[0, (np.diff(columns, axis=0) != 1).any(1).cumsum()]
    length = np.bincount(run)
    longest = np.argsort(-length, kind="stable")[: MAX_RUNS if columns.shape[1] <= FEW_TERMS else 0]
    kept = longest[length[longest] >= LONG_RUN]
    masks = [*(run == k for k in kept), ~np.isin(run, kept)]
    return [np.flatnonzero(mask) for mask in masks if mask.any()]

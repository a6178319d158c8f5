"""Choose one option for each square, as cheaply as possible, with rows @ errors at most 1."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ...analysis.sampling import Floats

Choice = NDArray[np.intp]
PRICE_ROUNDS = 25
# The error's weight against cost is bisected between these powers of two, to within a percent.
LIGHTEST, HEAVIEST, BISECTIONS = -6.0, 30.0, 12
SPENDING_ROUNDS = 8
MOST_TRADERS = 32  # squares; trading takes a time that is quadratic in them
TINY = 1e-300


def prices(rows: sparse.csr_array) -> Floats:
    """What a unit of each square's error is worth, were a lane's cost just the logarithm of its accuracy."""
    weights, columns = np.ones(rows.shape[0]), rows.T
    for _ in range(PRICE_ROUNDS if rows.shape[0] > 1 else 1):
        weights *= rows @ (1 / np.maximum(columns @ weights, TINY))
    found: Floats = np.maximum(columns @ weights, TINY)
    return found


def allocate(
    rows: sparse.csr_array, price: Floats, cost: Floats, error: Floats, thorough: bool
) -> Choice | None:
    """`cost` and `error` are [squares, options], by rising cost. None if the finest will not do."""
    every = np.arange(len(cost))
    # Keep the options that are finer than all cheaper ones, and repeat the finest to fill each row.
    useful = error < np.minimum.accumulate(np.c_[np.full(len(cost), np.inf), error[:, :-1]], 1)
    counts = useful.sum(1)
    places = np.minimum(np.arange(counts.max()), counts[:, None] - 1)
    options = np.take_along_axis(np.argsort(~useful, 1, kind="stable"), places, 1)
    cost, error = cost[every[:, None], options], error[every[:, None], options]
    if (rows @ error[:, -1]).max() > 1:
        return None

    charged, choice = price[:, None] * error, counts - 1
    lo, hi = LIGHTEST, HEAVIEST
    for _ in range(BISECTIONS):
        trial = (cost + 2 ** (middle := (lo + hi) / 2) * charged).argmin(1)
        if (rows @ error[every, trial]).max() <= 1:
            choice, hi = trial, middle
        else:
            lo = middle
    choice = _spend_slack(rows.tocsc(), cost, error, charged, choice)
    if thorough and len(cost) <= MOST_TRADERS:
        choice = _trade(rows.toarray(), cost, error, choice)
    chosen: Choice = options[every, choice]
    return chosen


def _spend_slack(
    rows: sparse.csc_array, cost: Floats, error: Floats, charged: Floats, choice: Choice
) -> Choice:
    """Coarsen lanes while there is room, the best bargains first."""
    every, choice = np.arange(len(cost)), choice.copy()
    load = rows @ error[every, choice]
    for _ in range(SPENDING_ROUNDS):
        cheaper = np.maximum(choice - 1, 0)
        extra = error[every, cheaper] - error[every, choice]
        saved = cost[every, choice] - cost[every, cheaper]
        bargain = saved / np.maximum(charged[every, cheaper] - charged[every, choice], TINY)
        before = choice.sum()
        for j in np.argsort(-bargain, kind="stable")[: np.count_nonzero(saved > 0)].tolist():
            cells = slice(rows.indptr[j], rows.indptr[j + 1])
            new = load[rows.indices[cells]] + rows.data[cells] * extra[j]
            if new.max(initial=0) <= 1:
                load[rows.indices[cells]], choice[j] = new, cheaper[j]
        if choice.sum() == before:
            break
    return choice


def _trade(rows: Floats, cost: Floats, error: Floats, choice: Choice) -> Choice:
    """Coarsen one lane and change another, for as long as some such pair saves anything."""
    every, steps = np.arange(len(cost)), np.array([-3, -2, -1, 0, 1, 2, 3])
    owner = np.repeat(every, len(steps))
    while True:
        moved = np.clip(choice[:, None] + steps, 0, cost.shape[1] - 1).ravel()
        dearer = cost[owner, moved] - cost[owner, choice[owner]]
        shift = rows[:, owner] * (error[owner, moved] - error[owner, choice[owner]])
        room = 1 - rows @ error[every, choice]
        down = np.flatnonzero(dearer < 0)
        gain = dearer[down, None] + dearer
        a, b = np.nonzero((gain < -1e-9) & ((owner[down, None] != owner) | (dearer == 0)))
        for row in np.argsort(room):  # the tightest rows rule out the most
            fits = shift[row, down[a]] + shift[row, b] <= room[row]
            a, b = a[fits], b[fits]
            if not len(a):
                return choice
        best = gain[a, b].argmin()
        if dearer[b[best]] != 0 or owner[b[best]] != owner[down[a[best]]]:
            choice[owner[b[best]]] = moved[b[best]]
        choice[owner[down[a[best]]]] = moved[down[a[best]]]

"""Upper bounds on Chebyshev series over [-1, 1]^d, by branch and bound.

On any box a series is at most its constant plus the sum of its other coefficients' sizes. Halving a
side is a linear map on the coefficients. The order of the search affects only how tight the bound is.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import fsum, inf

import numpy as np
from scipy import sparse

from .arithmetic import ULP, UP, Floats
from .chebyshev import Key

Series = dict[Key, float]
MOST_TERMS = 40_000  # past these, the plain sum is the bound
MOST_DEGREE = 300
MOST_CELLS = 2_000_000  # in a basis's tables, or in one box
MOST_WORK = 1e8  # of one search, which may keep every coefficient that it makes
BATCH = 1 << 19  # coefficients split in one round


@dataclass
class Reserve:
    """The work that is left for all of a proof's searches. Once it is gone, bounds are plain sums."""

    left: float = 1e9


def connected(groups: Iterable[Iterable[int]]) -> list[int]:
    """For each group of variables, a label that it shares with all the groups that it meets; -1 if empty."""
    parent: dict[int, int] = {}

    def root(i: int) -> int:
        while parent.setdefault(i, i) != i:
            parent[i] = parent[parent[i]]
            i = parent[i]
        return i

    listed = list(map(tuple, groups))
    for group in dict.fromkeys(listed):
        for i in group[1:]:
            parent[root(i)] = root(group[0])
    return [root(group[0]) if group else -1 for group in listed]


def negligible(series: Series, allowed: float) -> tuple[Series, float]:
    """Drop the smallest terms. Returns the rest, and a bound on what went, within about `allowed`."""
    keys = sorted(series, key=lambda key: abs(series[key]))
    sums = np.cumsum([0.0, *(abs(series[key]) for key in keys)])
    cut = int(np.searchsorted(sums, allowed, "right")) - 1
    return {key: series[key] for key in keys[cut:]}, float(sums[cut]) * UP


def plain_bound(signed: Series, unsigned: Sequence[Series] = ()) -> float:
    sizes = [value if not key else abs(value) for key, value in signed.items()]
    sizes += [abs(value) for row in unsigned for value in row.values()]
    return fsum(sizes) + 2 * ULP * fsum(map(abs, sizes))  # the coefficients themselves were rounded


def maximum(
    signed: Series,
    unsigned: Sequence[Series],
    slack: float,
    work: float,
    enough: float = -inf,
    reserve: Reserve | None = None,
) -> float:
    """An upper bound on signed + Σ|unsigned|.

    The search ends within `slack` of the maximum, or at `enough`, or after `work` coefficients.
    """
    plain, reserve, work = plain_bound(signed, unsigned), reserve or Reserve(), min(work, MOST_WORK)
    if plain <= enough or reserve.left < 0:
        return plain
    trimmed = [negligible(row, slack / 4 / (1 + len(unsigned))) for row in (signed, *unsigned)]
    dropped = fsum(lost for _, lost in trimmed)
    keys = frozenset(key for row, _ in trimmed for key in row)
    if not 0 < len(keys - {()}) <= MOST_TERMS:
        return plain
    basis = _basis(keys)
    reserve.left -= 50 * basis.cells if basis else 300 * MOST_TERMS
    if not basis or len(trimmed) * len(basis.place) > MOST_CELLS:
        return plain
    boxes = np.zeros((1, len(trimmed), len(basis.place)))
    for k, (row, _) in enumerate(trimmed):
        boxes[0, k, [basis.place[key] for key in row]] = list(row.values())
    errors = ULP * abs(boxes).sum((1, 2)) + dropped
    waiting: list[Floats] = []  # boxes, each a view of its round's array
    tops, waiting_errors = np.empty(0), np.empty(0)
    reached, settled = -inf, -inf
    while True:
        sizes = abs(boxes).sum((1, 2))
        top = sizes - 2 * np.maximum(-boxes[:, 0, 0], 0) + errors + (boxes[0].size + 4) * ULP * sizes
        reached = max(reached, basis.attained(boxes))
        work -= boxes.size + len(tops) + 2000
        reserve.left -= boxes.size + 10 * len(tops) + 30_000
        tops, waiting_errors = np.r_[tops, top], np.r_[waiting_errors, errors]
        waiting += list(boxes)
        order = np.argsort(-tops, kind="stable")
        count = int(np.count_nonzero(tops > max(reached + slack, enough))) if work > 0 else 0
        settled = float(np.max(tops[order[count:]], initial=settled))
        if not count:
            return min(plain, settled)
        now, later = np.split(order[:count], [max(1, min(BATCH // boxes[0].size, 512, 8 + count // 2))])
        boxes, errors = basis.halve(np.stack([waiting[k] for k in now]), waiting_errors[now])
        waiting, tops, waiting_errors = [waiting[k] for k in later], tops[later], waiting_errors[later]


class Basis:
    """Keys that are closed under lowering a degree, with the constant first."""

    def __init__(self, keys: set[Key], variables: list[int], cells: int) -> None:
        self.place = {key: k for k, key in enumerate(sorted(keys))}
        self.variables, self.cells = variables, cells
        column = {i: k for k, i in enumerate(self.variables)}
        self.degrees = np.zeros((len(keys), len(column)))
        for key, k in self.place.items():
            for i, n in key:
                self.degrees[k, column[i]] = n
        self.linear = [self.place[((i, 1),)] for i in self.variables]
        self.curved = np.sqrt(self.degrees)
        self.curved[self.linear] *= 0.02  # a linear term is bounded exactly, unless its row changes sign
        self.centre = np.cos(self.degrees * np.pi / 2).round().prod(1)
        self.halves: dict[int, sparse.csr_array] = {}

    def attained(self, boxes: Floats) -> float:
        """The best value at a centre or an uphill corner. It only decides when to stop."""
        signs = np.sign(boxes[:, :, :1])
        signs[:, 0] = 1
        downhill = (signs * boxes[:, :, self.linear]).sum(1) < 0
        corner = 1 - 2 * ((downhill @ self.degrees.T).astype(int) & 1)
        values = np.vstack([boxes @ self.centre, np.einsum("brt,bt->br", boxes, corner)])
        return float((values[:, 0] + abs(values[:, 1:]).sum(1)).max())

    def halve(self, boxes: Floats, errors: Floats) -> tuple[Floats, Floats]:
        """Both halves of each box, across its most curved side."""
        sizes = abs(boxes).sum(1)
        axes, parts, part_errors = (sizes @ self.curved).argmax(1), [], []
        for axis in np.unique(axes).tolist():
            mine, degree = axes == axis, self.degrees[:, axis].max()
            rows = boxes[mine].reshape(-1, len(self.place))
            parts += np.split(
                (self._halves(axis) @ rows.T).T.reshape(-1, boxes.shape[1], 2 * rows.shape[1]), 2, 2
            )
            # Each row of the map sums to at most 2(degree + 1) in size.
            part_errors += 2 * [errors[mine] + (degree + 2) ** 2 * 2 * ULP * sizes[mine].sum(1)]
        return np.concatenate(parts), np.concatenate(part_errors)

    def _halves(self, axis: int) -> sparse.csr_array:
        if axis not in self.halves:
            variable, count = self.variables[axis], len(self.place)
            # Along a side on which every row is linear, what is bounded is convex, and greatest at an end.
            degree, cells = int(self.degrees[:, axis].max()), []
            table = _upper_half(degree) if degree > 1 else [[1.0], [1.0]]
            for key, source in self.place.items():
                n = dict(key).get(variable, 0)
                for m, value in enumerate(table[n]):
                    target = source if m == n else self.place[_with_degree(key, variable, m)]
                    cells += [(value, target, source), (value * (-1) ** (n - m), count + target, source)]
            values, rows, columns = zip(*cells, strict=True)
            self.halves[axis] = sparse.csr_array((values, (rows, columns)), shape=(2 * count, count))
        return self.halves[axis]


def _with_degree(key: Key, variable: int, degree: int) -> Key:
    return tuple([(i, degree if i == variable else n) for i, n in key if degree or i != variable])


@lru_cache(32)
def _basis(keys: frozenset[Key]) -> Basis | None:
    if any(2 ** len(key) > MOST_TERMS or any(n > MOST_DEGREE for _, n in key) for key in keys):
        return None
    closed, pending = set(keys), list(keys)
    while pending:
        key = pending.pop()
        lower = {_with_degree(key, i, n - 1) for i, n in key} - closed
        closed |= lower
        pending += lower
        if len(closed) > MOST_TERMS:
            return None
    variables = sorted({i for key in keys for i, _ in key})
    cells = len(closed) * len(variables) + sum(n for key in closed for _, n in key)
    return Basis(closed, variables, cells) if cells <= MOST_CELLS else None


@lru_cache(64)
def _upper_half(degree: int) -> list[list[float]]:
    """Row n is T_n((x + 1)/2) as a Chebyshev series, correctly rounded."""
    rows = [[1], [1, 1]]  # row n times 2^n, so that all are integers
    for n in range(1, degree):
        row = [2 * a - 4 * b for a, b in zip([*rows[n], 0], [*rows[n - 1], 0, 0], strict=True)]
        for k, value in enumerate(rows[n]):  # 2x·T_k = T_(k+1) + T_|k-1|
            row[k + 1] += value
            row[abs(k - 1)] += value
        rows.append(row)
    return [[value / 2**n for value in row] for n, row in enumerate(rows)]

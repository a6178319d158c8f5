"""The curve rule: a square program of one operand is compared with its function, cell by cell."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..function.exact import afford
from .arithmetic import TINY, ULP, UP, Floats, Indices, Mask
from .program import SquareProgram
from .table import Table
from .taylor import Model

FIRST_CELLS, MOST_DOUBLINGS = 32, 7  # twice as many for each generation of squares, whose slopes vary
TIGHT = 0.003  # a cell is split while its bound is this share above a value that is attained
FAINT = 0.01  # of the slack: a remainder that may be added up over many cells
ROUNDING = 4  # times the remainder at single points, which no splitting can lower
MOST_WEIGHTS = 2e7  # of a curve, as a dense matrix
MOST_ROUNDS = 60
BATCH = 100_000  # cells times symbols, worked on at once
WORK = 2e8  # the same, in all. Past half of it, no cell is split


class Profile(NamedTuple):
    """By cell, bounds on the ideal program's distance from the function, which counts only within the table,
    and on the computed result's `drift` from that program. Between two points of a cell, the ideal program
    changes by at most `slope` times their distance, plus `jump`."""

    ends: Floats
    miss: Floats
    drift: Floats
    slope: Floats
    jump: Floats
    operands: Floats  # [atoms, 2]: the range of each atom's computed operand
    work: float


def compare(program: SquareProgram, table: Table, ends: Floats, slack: float) -> Profile:
    """The program's one input is in the table's own units. It runs between the extremes of `ends`."""
    ideal = _Ideal(program)
    afford(ideal.batch_work <= WORK / 2)
    evenly = np.linspace(ends.min(), ends.max(), FIRST_CELLS << min(ideal.generations, MOST_DOUBLINGS))[1:-1]
    ends = np.unique(np.concatenate([ends, table.ends, evenly]))
    points = ends[np.linspace(0, len(ends) - 1, FIRST_CELLS).astype(int)]
    floor = ROUNDING * float(ideal.on(points, points).result.rest.max())
    pending, done, work = [(ends[:-1], ends[1:], 0)], [], 0.0
    operands = np.tile([np.inf, -np.inf], (program.atoms, 1))
    while pending:
        lo, hi, rounds = pending.pop()
        if (half := len(lo) // 2) and len(lo) * ideal.symbols > BATCH:
            pending += [(lo[:half], hi[:half], rounds), (lo[half:], hi[half:], rounds)]
            continue
        work += len(lo) * ideal.cell_work + ideal.batch_work
        afford(work <= WORK)
        found = ideal.on(lo, hi)
        miss, loose = _miss(found.result, table, lo, hi, slack, floor)
        if loose.any() and rounds < MOST_ROUNDS and work < WORK / 2:
            pending.append((*_split(found.knots, lo, hi, loose), rounds + 1))
        else:
            loose[:] = False
        least, most = found.least[:, ~loose], found.most[:, ~loose]
        drift, spread = ideal.errors(least, most)
        operands[:, 0] = np.minimum(operands[:, 0], (least - spread).min(1, initial=np.inf))
        operands[:, 1] = np.maximum(operands[:, 1], (most + spread).max(1, initial=-np.inf))
        slope, jump = _changes(found.result, hi - lo, slack)
        done.append(np.stack([lo[~loose], miss[~loose], drift, slope[~loose], jump[~loose]]))
    cells = np.hstack(done)
    starts, miss, drift, slope, jump = cells[:, np.argsort(cells[0])]
    return Profile(np.r_[starts, ends[-1]], miss, drift, slope, jump, operands, work)


def _changes(result: Model, width: Floats, slack: float) -> tuple[Floats, Floats]:
    """Each cell's slope and jump. A cell in which the result barely changes is all jump."""
    change = 2 * (np.arange(len(result.terms)) @ abs(result.terms)) * UP
    slight = change < FAINT * slack
    slope = np.divide(change + TINY, width, out=np.zeros_like(width), where=~slight)
    # The quotient may underflow, and is then multiplied by an error of any size.
    return np.nextafter(slope * UP, np.inf), (2 * result.rest + np.where(slight, change, 0)) * UP


def _miss(
    result: Model, table: Table, lo: Floats, hi: Floats, slack: float, floor: float
) -> tuple[Floats, Mask]:
    """A bound on each cell, and whether splitting the cell would lower it. Past the table, the result is
    only to be known well."""
    first, last = table.ends[0], table.ends[-1]
    inside = (first <= lo) & (hi <= last)
    wanted = table.on(np.clip(lo, first, last), np.clip(hi, first, last))
    gap = result.plus(Model(-wanted.terms, wanted.rest))
    least, most = gap.bounds()
    miss = np.maximum(-least, most)
    curved = inside & (abs(gap.terms[3:]).sum(0) > TIGHT * miss + slack)
    return miss, curved | (result.rest > FAINT * slack + floor)


def _split(knots: list[Model], lo: Floats, hi: Floats, loose: Mask) -> tuple[Floats, Floats]:
    """The loose cells, cut in the middle and wherever a knot seems to bend. Any cuts would be sound."""
    lo, hi = lo[loose], hi[loose]
    cuts = [lo, hi, lo / 2 + hi / 2]
    for operands in knots:
        left, right = (end[:, loose] for end in operands.at_ends())
        crossing = np.sign(left) * np.sign(right) < 0
        cell, shares = crossing.nonzero()[1], left[crossing] / (left - right)[crossing]
        cuts.append(np.clip(lo[cell] + shares * (hi - lo)[cell], lo[cell], hi[cell]))
    ends = np.unique(np.concatenate(cuts))
    within = ends[:-1] < hi[np.searchsorted(lo, ends[:-1], "right") - 1]
    return ends[:-1][within], ends[1:][within]


class _Found(NamedTuple):
    """On some cells: the result, each atom's least and greatest operand, and the knots' operands."""

    result: Model
    least: Floats
    most: Floats
    knots: list[Model]


class _Ball(NamedTuple):
    mid: Floats
    radius: Floats

    @property
    def size(self) -> Floats:
        return abs(self.mid) + self.radius

    def times(self, other: _Ball) -> _Ball:
        radius = abs(self.mid) * other.radius + self.radius * other.size + ULP * abs(self.mid * other.mid)
        return _Ball(self.mid * other.mid, radius * UP + TINY)

    def summed(self, weights: Floats) -> _Ball:
        radius = abs(weights) @ (self.radius + (weights.shape[1] + 1) * ULP * abs(self.mid))
        return _Ball(weights @ self.mid, radius * UP + TINY)


class _Ideal:
    """The program with exact squares. Its atoms are taken in waves, of one kind and one first layer."""

    def __init__(self, program: SquareProgram) -> None:
        self.program, self.symbols = program, 2 + program.atoms
        afford(self.symbols**2 <= MOST_WEIGHTS)
        self.weights: Floats = program.forms.toarray()
        ranks = 2 * program.start + program.knot
        self.waves: list[Indices] = [np.flatnonzero(ranks == rank) for rank in np.unique(ranks)]
        generation, self.group = np.zeros((2, self.symbols), int)
        self.groups = [np.array([1]), *(2 + rows for rows in self.waves)]  # of symbols: the input, each wave
        for place, rows in enumerate(self.waves, 1):
            generation[2 + rows] = ((self.weights[rows] != 0) * generation).max(1) + ~program.knot[rows]
            self.group[2 + rows] = place
        self.generations = int(generation.max())

        readers = [*self.waves, np.array([-1])]
        blocks = [(len(rows), len(self.groups[g])) for rows in readers for g in self._groups_read(rows)]
        self.cell_work = self.symbols + 50 + sum(rows * (0.5 + columns / 32) for rows, columns in blocks)
        self.batch_work = 2000 * len(self.waves) + 500 * len(blocks) + self.symbols**2 / 100

    def _groups_read(self, rows: Indices) -> list[int]:
        return sorted(set(self.group[1:][self.weights[rows, 1:].any(0)].tolist()))

    def on(self, lo: Floats, hi: Floats) -> _Found:
        values = [Model.line(lo[None], hi[None])]  # by group

        def forms(rows: Indices) -> Model:
            weights = self.weights[rows]
            level = weights[:, :1] + np.zeros_like(lo)
            total = Model(np.stack([level, 0 * level]), 0 * level)
            for group in self._groups_read(rows):
                total = total.plus(values[group].summed(weights[:, self.groups[group]]))
            return total

        (least, most), knots = np.empty((2, self.program.atoms, len(lo))), []
        for rows in self.waves:
            operands = forms(rows)
            least[rows], most[rows] = bounds = operands.bounds()
            if self.program.knot[rows[0]]:
                knots.append(operands)
                values.append(operands.relu(*bounds))
            else:
                values.append(operands.times(operands))
        return _Found(forms(np.array([-1])).rows(0), least, most, knots)

    def errors(self, least: Floats, most: Floats) -> tuple[Floats, Floats]:
        """From each operand's ideal range: how far the result may drift, and how far each operand may."""
        program, weights, secants = self.program, self.weights[:, 2:], []
        own, noise = (program.error + program.rounding)[:, None], program.noise[:, None]
        error, spread = np.zeros_like(least), np.zeros_like(least)
        for rows in self.waves:
            read = weights[rows].any(0)
            rounding = 2 * ULP * np.maximum(-least[rows], most[rows])  # of the sums that widen the range
            spread[rows] = (abs(weights[rows][:, read]) @ error[read] + noise[rows] + rounding) * UP + TINY
            secants.append(
                _secants(program.knot[rows[0]], least[rows] - spread[rows], most[rows] + spread[rows])
            )
            error[rows] = (secants[-1].size * spread[rows] + own[rows]) * UP

        # The result's sensitivity to each form.
        pull = _Ball(*np.zeros((2, program.atoms + 1, least.shape[1])))
        pull.mid[-1], drift = 1, noise[-1] + np.zeros(least.shape[1])
        for rows in reversed(self.waves):
            readers = weights[:, rows].any(1)
            by_atom = _Ball(pull.mid[readers], pull.radius[readers]).summed(weights[readers][:, rows].T)
            pull.mid[rows], pull.radius[rows] = by_form = by_atom.times(secants.pop())
            drift += (by_atom.size * own[rows] + by_form.size * noise[rows]).sum(0)
        return drift * UP + TINY, spread


def _secants(knot: bool, lo: Floats, hi: Floats) -> _Ball:
    """The slope between any two operands in a range: of a knot, or of a square."""
    if knot:
        undecided = (lo < 0) & (hi > 0)
        return _Ball(np.where(undecided, 0.5, lo >= 0), np.where(undecided, 0.5, 0))
    return _Ball(lo + hi, hi - lo + 2 * ULP * (abs(lo) + abs(hi)))

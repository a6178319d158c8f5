"""The square program that the checker found, as rows.

The proof holds for any values that keep each operand within its noise of its form, and each square within
its error of its operand's. So the rows need not follow the network's neurons. They only keep to those limits.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from ..function.intervals import fmpq
from ..proof.arithmetic import ULP, UP, Mask
from ..proof.program import SquareProgram
from .system import Exact, Form, Pieces, System, combine

Weights = dict[int, float]  # by symbol
ALIKE = 4  # decimal places to which two knots' operands must agree to be tried as one


class Knot(NamedTuple):
    """relu(gain·t + shift), where t is the operand of its group."""

    group: int
    gain: Exact
    shift: Exact

    @property
    def corner(self) -> Exact:
        return -self.shift / self.gain


def symbols_read(program: SquareProgram, outputs: Sequence[int]) -> list[int]:
    """The symbols, in order, on which these outputs depend: of inputs and of atoms."""
    first, found, pending = 1 + program.inputs, {0}, [program.atoms + k for k in outputs]
    while pending:
        fresh = {symbol for symbol, weight in program.form(pending.pop()) if weight} - found
        found |= fresh
        pending += [symbol - first for symbol in fresh if symbol >= first]
    return sorted(found - {0})


class Atoms:
    """`ways` has, for each wanted output, 1 if it may read too high, -1 if too low, and 0 if neither."""

    def __init__(
        self, system: System, program: SquareProgram, inputs: Sequence[Form], ways: Mapping[int, int]
    ):
        self.system, self.program, self.first = system, program, 1 + program.inputs
        sizes = abs(program.claim).max(1)
        atoms = np.where(program.knot, sizes, sizes**2 + program.error + program.rounding)
        self.magnitude: list[float] = [1.0] * self.first + atoms.tolist()
        needed = [symbol - self.first for symbol in symbols_read(program, list(ways)) if symbol >= self.first]
        self.operands = {row: self._trimmed(row) for row in (*needed, *(program.atoms + k for k in ways))}
        self.loose = self._may_rise(needed, ways)
        self.knots, groups = self._grouped([atom for atom in needed if program.knot[atom]])

        self.values = {0: system.unit} | {
            1 + i: combine((2, place), (-1, system.unit)) for i, place in enumerate(inputs)
        }
        self.pieces: dict[int, Pieces] = {}
        for atom in needed:
            if not program.knot[atom]:
                self.values[self.first + atom] = self._square(atom)
            elif atom in groups:
                self.pieces[atom] = self._pieces(groups[atom])

    def output(self, k: int) -> Form:
        return self._read(self.operands[self.program.atoms + k])

    def _trimmed(self, row: int) -> Weights:
        """Without the traces that rounded weights leave. They take at most half of the noise."""
        weights = dict(self.program.form(row))
        sizes = sorted((abs(weight) * self.magnitude[symbol], symbol) for symbol, weight in weights.items())
        for lost, (_, symbol) in zip(accumulate(size for size, _ in sizes), sizes, strict=True):
            if lost * UP <= self.program.noise[row] / 2 and (symbol or not weights[symbol]):
                del weights[symbol]
        return weights

    def _may_rise(self, needed: list[int], ways: Mapping[int, int]) -> Mask:
        """Atoms that need no binaries: too high a value moves each output only the way that it may go.

        A change of an operand changes its atom by a secant's slope times as much. So each output's
        sensitivity to each atom is enclosed, backwards, from the claimed ranges.
        """
        pull = np.zeros((len(self.magnitude), 2, len(ways)))  # the least and the greatest sensitivity

        def pass_back(row: int, ends: np.ndarray) -> None:
            symbols, weights = list(self.operands[row]), np.array(list(self.operands[row].values()))
            terms = np.sort(weights[:, None, None] * ends, 1)[:, [0, -1]]
            pull[symbols] += terms + 2 * ULP * (abs(terms) + abs(pull[symbols])) * [[-1], [1]]

        with np.errstate(all="ignore"):  # a NaN makes no atom loose
            for k, ends in zip(ways, np.eye(len(ways)), strict=True):
                pass_back(self.program.atoms + k, ends[None])
            for atom in reversed(needed):
                slopes = (0, 1) if self.program.knot[atom] else 2 * self.program.claim[atom]
                pass_back(atom, np.vstack([slope * pull[self.first + atom] for slope in slopes]))
        way, (least, most) = np.array(list(ways.values())), pull[self.first :].transpose(1, 0, 2)
        return np.asarray((((least >= 0) | (way < 0)) & ((most <= 0) | (way > 0))).all(1))

    def _grouped(self, atoms: list[int]) -> tuple[dict[int, Knot], dict[int, list[int]]]:
        """Knots follow the first whose operand is theirs, but for a gain, a shift and half their noise."""
        knots, groups, leaders = {}, defaultdict(list), dict[object, int]()
        for atom in atoms:
            weights = self._varying(atom)
            pivot = max(weights, key=lambda symbol: round(abs(weights[symbol]), ALIKE), default=0)
            shape = tuple((symbol, round(w / weights[pivot], ALIKE)) for symbol, w in weights.items())
            leader = leaders.setdefault(shape, atom)
            led = self._varying(leader)
            gain = fmpq(weights.get(pivot, 1)) / fmpq(led.get(pivot, 1))
            gap = sum(
                abs(fmpq(w) - gain * fmpq(led[s])) * fmpq(self.magnitude[s]) for s, w in weights.items()
            )
            if gap > fmpq(self.program.noise[atom] / 2 / UP):
                leader, gain = atom, fmpq(1)
            knots[atom] = Knot(leader, gain, fmpq(self.operands[atom].get(0, 0)))
            groups[leader].append(atom)
        return knots, groups

    def _varying(self, atom: int) -> Weights:
        return {symbol: weight for symbol, weight in self.operands[atom].items() if symbol}

    def _span(self, operand: Form) -> tuple[Exact, Exact]:
        (unit,) = self.system.unit
        level, weights = operand.get(unit, 0), [w for column, w in operand.items() if column != unit]
        return level + sum(w for w in weights if w < 0), level + sum(w for w in weights if w > 0)

    def _square(self, atom: int) -> Form:
        operand = self._read(self.operands[atom])
        (lo, hi), (least, most) = self._span(operand), map(fmpq, self.program.claim[atom].tolist())
        lo, hi = max(least, lo), min(most, hi)
        allowed = fmpq(self.program.error[atom]) + fmpq(self.program.rounding[atom])
        # The broken line passes the square by up to a quarter of a piece's squared width. Half is taken off.
        folds, error = 0, (hi - lo) ** 2 / fmpq(8)
        while error > allowed:
            folds, error = folds + 1, error / 4
        line = self.system.square(operand, lo, hi, folds, exact=not self.loose[atom])
        return combine((1, line), (-error, self.system.unit))

    def _pieces(self, members: list[int]) -> Pieces:
        operand = self._read(self._varying(members[0]))
        lo, hi = self._span(operand)
        for atom in members:
            _, gain, shift = self.knots[atom]
            least, most = sorted((fmpq(end) - shift) / gain for end in self.program.claim[atom].tolist())
            lo, hi = max(least, lo), min(most, hi)
        inside = {atom: corner for atom in members if lo < (corner := self.knots[atom].corner) < hi}
        corners = [lo, *sorted(set(inside.values())), hi]
        firm = [bisect_left(corners, corner) for atom, corner in inside.items() if not self.loose[atom]]
        return Pieces(self.system, operand, corners, firm)

    def _read(self, weights: Weights) -> Form:
        parts, by_group = [], defaultdict(list)
        for symbol, weight in weights.items():
            if knot := self.knots.get(symbol - self.first):
                by_group[knot.group].append((fmpq(weight), knot))
            else:
                parts.append((fmpq(weight), self.values[symbol]))
        for group, knots in by_group.items():
            pieces = self.pieces[group]
            parts.append((1, pieces.line(_values(pieces.corners, knots))))
        return combine(*parts)


def _values(corners: Sequence[Exact], knots: list[tuple[Exact, Knot]]) -> list[Exact]:
    """A weighted sum of knots, at each corner."""
    level, turns = 0, [0] * (len(corners) + 1)  # of the slope, at each corner
    for weight, knot in knots:
        level += weight * max(knot.gain * corners[0] + knot.shift, 0)
        turns[0] += weight * min(knot.gain, 0)
        turns[bisect_left(corners, knot.corner)] += weight * abs(knot.gain)
    rises = (slope * (b - a) for slope, (a, b) in zip(accumulate(turns), pairwise(corners), strict=False))
    return list(accumulate(rises, initial=level))

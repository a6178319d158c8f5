"""The rows and columns of a MILP in exact numbers, and the two blocks from which all others are made."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import Enum
from itertools import pairwise
from typing import Any, NamedTuple

from ..function.intervals import fmpq

Exact = Any  # flint.fmpq, or a whole number
Form = dict[int, Exact]  # weights by column
CONSTANT, SWITCH, FIRST_INPUT = range(3)  # of the columns. The outputs follow the inputs
MOST_CHOICES = 16  # runs of pieces that get a binary each. More are told apart by the digits of their number


class Kind(Enum):
    SHARE = "in [0, 1]"
    BINARY = "0 or 1"
    FREE = "any number"


class Row(NamedTuple):
    """The form is zero if `equal`, and otherwise at least zero."""

    form: Form
    equal: bool


def combine(*parts: tuple[Exact, Form]) -> Form:
    total: Form = defaultdict(int)
    for factor, form in parts:
        for column, weight in form.items():
            total[column] += factor * weight
    return {column: weight for column, weight in total.items() if weight}


def added(forms: Iterable[Form]) -> Form:
    return combine(*((1, form) for form in forms))


class System:
    """The columns from `first` on are its own.

    Every constant is a multiple of `unit`, which may be a switch. Each block keeps its columns at or below
    `unit`, so all is zero when the switch is off, and a switch that is partly on only scales a solution.
    """

    def __init__(self, first: int, switched: bool) -> None:
        self.first, self.unit = first, {SWITCH if switched else CONSTANT: 1}
        self.kinds: list[Kind] = []
        self.rows: list[Row] = []

    def column(self, kind: Kind = Kind.SHARE) -> Form:
        self.kinds.append(kind)
        return {self.first + len(self.kinds) - 1: 1}

    def share(self, whole: Form, kind: Kind = Kind.SHARE) -> Form:
        """A new column that is at most `whole`."""
        made = self.column(kind)
        if whole != {CONSTANT: 1}:
            self.at_least(whole, made)
        return made

    def at_least(self, left: Form, right: Form) -> None:
        self.rows.append(Row(combine((1, left), (-1, right)), equal=False))

    def equal(self, left: Form, right: Form) -> None:
        self.rows.append(Row(combine((1, left), (-1, right)), equal=True))

    def choice(self, count: int) -> list[Form]:
        """Forms of which one is `unit`, and the others zero."""
        others = [self.column(Kind.BINARY) for _ in range(count - 1)]
        if others:
            self.at_least(self.unit, added(others))
        return [combine((1, self.unit), (-1, added(others))), *others]

    def coded(self, options: Sequence[Form]) -> None:
        """Makes one of these forms `unit` and the others zero, with a binary for each digit of its number."""
        self.equal(added(options), self.unit)
        for bit in range((len(options) - 1).bit_length()):
            # In a Gray code, neighbours differ in just one digit.
            ones = (option for k, option in enumerate(options) if (k ^ k >> 1) >> bit & 1)
            self.equal(self.column(Kind.BINARY), added(ones))

    def square(self, operand: Form, lo: Exact, hi: Exact, folds: int, exact: bool) -> Form:
        """The broken line through the operand's square at the ends of 2^folds equal pieces of [lo, hi].

        Unless it is `exact` it has no binaries, and may be anything from that line up to the chord.
        """
        width, place = hi - lo, self.share(self.unit)
        self.equal(operand, combine((lo, self.unit), (width, place)))
        parts = [(lo * lo, self.unit), (hi * hi - lo * lo, place)]
        for fold in range(1, folds + 1):
            folded = self.column()
            self.at_least(combine((2, place)), folded)
            self.at_least(combine((2, self.unit), (-2, place)), folded)
            if exact:
                upper_half = self.share(self.unit, Kind.BINARY)
                self.at_least(folded, combine((2, place), (-2, upper_half)))
                self.at_least(folded, combine((2, upper_half), (-2, place)))
            parts.append((-width * width / fmpq(4**fold), place := folded))
        return combine(*parts)


class Pieces:
    """An operand's place among some corners, from which any broken line on those corners can be read.

    The corners in `firm`, by number, cut the pieces into runs, and binaries choose a run. Within it they may
    mix. So a line that bends upwards at all other corners may read too high, but never too low.
    """

    def __init__(self, system: System, operand: Form, corners: Sequence[Exact], firm: Iterable[int]) -> None:
        self.unit, self.corners = system.unit, corners
        runs = list(pairwise([*sorted({0, *firm}), len(corners) - 1]))
        self.moves: list[tuple[Form, int, int]] = []  # how much of the way from one corner to another is gone
        if len(runs) <= MOST_CHOICES:
            for (start, stop), chosen in zip(runs, system.choice(len(runs)), strict=True):
                self.moves.append((chosen, 0, start))
                for k in range(start, stop):
                    self.moves.append((system.share(self.moves[-1][0]), k, k + 1))  # at most the move before
        else:
            mixes = [{k: system.column() for k in range(start, stop + 1)} for start, stop in runs]
            system.coded([added(mix.values()) for mix in mixes])
            self.moves += [(weight, 0, k) for mix in mixes for k, weight in mix.items()]
        system.equal(operand, self.line(corners))

    def line(self, values: Sequence[Exact]) -> Form:
        """The broken line that has these values at the corners."""
        return combine((values[0], self.unit), *((values[b] - values[a], gone) for gone, a, b in self.moves))

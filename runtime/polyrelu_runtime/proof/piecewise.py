"""Bounds on polynomials in the unit inputs and the knots, by splitting the box where knots bend."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from math import fsum, inf, prod
from typing import Any

import flint

from ..function.exact import Allowance, MPoly, afford
from .arithmetic import ULP, require
from .chebyshev import Terms, polynomial_of, terms_of, to_chebyshev
from .subdivision import Reserve, Series, connected, maximum, plain_bound

Line = tuple[Any, Any]  # slope and intercept in one input
Cell = tuple[Any, Any, dict[int, Line]]  # an interval of that input, and each variable's line on it


class Bounder:
    """The ring's variables are the unit inputs, then the knots. `work` goes to each search."""

    def __init__(self, inputs: int, allowance: Allowance, work: float) -> None:
        self.allowance, self.work, self.reserve = allowance, work, Reserve()
        self.input_of = list(range(inputs))
        self.operand_of: dict[int, Terms] = {}

    def add_knot(self, operand: MPoly) -> MPoly:
        """The variable that stands for relu(operand)."""
        terms, variable = terms_of(operand, self.allowance), len(self.input_of)
        inputs = {self.input_of[i] for key in terms for i, _ in key}
        require(
            len(inputs) == 1 and operand.total_degree() == 1, "a knot is not piecewise linear in one input"
        )
        self.input_of += inputs
        self.operand_of[variable] = terms
        return self.allowance.context.gen(variable)

    def span(self, terms: Terms, slack: float, enough: Sequence[float] = (inf, -inf)) -> tuple[float, float]:
        """The range of a polynomial, to within about `slack`, or no tighter than `enough`."""
        parts: dict[int, Terms] = defaultdict(dict)
        for key, label in zip(
            terms, connected([self.input_of[i] for i, _ in key] for key in terms), strict=True
        ):
            parts[label][key] = terms[key]
        cells = [[row for (row,) in self._series([part])] for part in parts.values()]

        def top(sign: int, limit: float) -> float:
            signed = [[{key: sign * value for key, value in row.items()} for row in rows] for rows in cells]
            tops = [max(map(plain_bound, rows)) for rows in signed]
            for k, rows in enumerate(signed):
                # No cell needs a tighter bound than the worst one so far.
                best = -inf
                for row in sorted(rows, key=plain_bound, reverse=True):
                    goal = max(best, limit - (fsum(tops) - tops[k]))
                    share = slack / len(cells), self.work / len(cells)
                    best = max(best, maximum(row, (), *share, goal, self.reserve))
                tops[k] = best
            return fsum(tops) + ULP * fsum(map(abs, tops))

        return -top(-1, -enough[0]), top(1, enough[1])

    def total(self, rows: Sequence[Terms], slack: float) -> float:
        """An upper bound on Σ|row|."""
        parts: dict[int, list[Terms]] = defaultdict(list)
        labels = connected({self.input_of[i] for key in row for i, _ in key} for row in rows)
        for row, label in zip(rows, labels, strict=True):
            parts[label].append(row)
        share = slack / max(len(parts), 1), self.work / max(len(parts), 1)
        return fsum(
            max(maximum({}, cell, *share, -inf, self.reserve) for cell in self._series(part))
            for part in parts.values()
        )

    def _series(self, rows: Sequence[Terms]) -> Iterator[list[Series]]:
        """The rows as Chebyshev series, on each cell of the box in turn."""
        knots: dict[int, set[int]] = defaultdict(set)
        pending = {i for row in rows for key in row for i, _ in key}
        while pending:
            if (i := pending.pop()) in self.operand_of and i not in knots[self.input_of[i]]:
                knots[self.input_of[i]].add(i)
                pending |= {j for key in self.operand_of[i] for j, _ in key}
        context = self.allowance.context
        sides = [self._cells(i, sorted(knots[i])) for i in knots]
        bits = max((n.height_bits() for side in sides for cell in side for n in cell[:2]), default=0)
        shifted = ([n for i, n in key if self.input_of[i] in knots] for row in rows for key in row)
        # On a cell each power becomes a sum of lower ones, with longer coefficients.
        work = sum(8 + prod(n + 1 for n in key) * (1 + sum(key) * bits // 512) ** 2 for key in shifted)
        self.allowance.spend(prod(map(len, sides)) * (1000 + work))
        polynomials = [polynomial_of(row, context) for row in rows] if knots else []
        for cells in product(*sides):
            images = list(context.gens()) if knots else []
            for i, (lo, hi, lines) in zip(knots, cells, strict=True):
                point = context.gen(i) * ((hi - lo) / 2) + (hi + lo) / 2
                for variable, (slope, intercept) in lines.items():
                    images[variable] = point * slope + intercept
            local = [terms_of(p.compose(*images), self.allowance) for p in polynomials] or rows
            yield [rounded(to_chebyshev(row, self.allowance)) for row in local]

    def _cells(self, i: int, knots: Sequence[int]) -> list[Cell]:
        zero, one = flint.fmpq(0), flint.fmpq(1)
        cells: list[Cell] = [(-one, one, {i: (one, zero)})]
        for knot in knots:
            self.allowance.spend(16 * len(cells) * len(self.operand_of[knot]))
            split: list[Cell] = []
            for lo, hi, lines in cells:
                read = [
                    (lines[key[0][0]] if key else (zero, one), w) for key, w in self.operand_of[knot].items()
                ]
                slope, intercept = (sum((line[k] * w for line, w in read), zero) for k in (0, 1))
                afford(slope.height_bits() + intercept.height_bits() < 1 << 14)
                bend = [root] if slope and lo < (root := -intercept / slope) < hi else []
                for a, b in pairwise([lo, *bend, hi]):
                    live = slope * (a + b) + 2 * intercept > 0
                    split.append((a, b, lines | {knot: (slope, intercept) if live else (zero, zero)}))
            cells = split
        return cells


def rounded(terms: Terms) -> Series:
    return {key: int(value.p) / int(value.q) for key, value in terms.items()}

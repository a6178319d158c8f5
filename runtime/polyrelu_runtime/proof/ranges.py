"""The range of each node of a schedule, on each small box into which the certificate cuts the box."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from math import inf, nextafter
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError, ProofError
from ..function.domain import WORK as CLAIM_WORK
from ..function.domain import require_defined
from ..function.exact import afford
from ..function.formula import Builder, Formula, Node
from ..function.intervals import Interval, UndefinedError, enclose
from ..function.operations import MAXIMA
from ..function.problem import Box, Problem
from ..limits import MAX_VARIABLES
from .arithmetic import TINY, ULP, Floats, require
from .table import Table, tabulate

MOST_CELLS = 2e7  # operations times small boxes
WORK = 2e7  # of all the tables and parts
MOST_CLAIMS = 16  # each may take a few seconds
NO_CLAIMS: Mapping[int, tuple[float, float]] = {}
OUTWARDS: Floats = np.array([[-1.0], [1.0]])


class Part(NamedTuple):
    """A node is a function of these `operands` alone. Its proof is to be tight to within `slack`."""

    operands: tuple[int, ...]
    slack: float


def above(number: Any) -> float:
    """A float64 that is above a rational, of FLINT's or of Python's."""
    return nextafter(int(number.numerator) / int(number.denominator), inf)


def small_boxes(box: Box, cuts: Sequence[int]) -> Floats:
    """[inputs, 2, boxes]. Each box in turn is halved across the side that `cuts` names, or kept for -1.

    The halves join the end of the queue.
    """
    afford(len(cuts) * len(box) <= MOST_CELLS)
    queue = [np.array([(-above(-lo), above(hi)) for lo, hi in box])]
    for k, side in enumerate(cuts):
        require(k < len(queue) and -1 <= side < len(box), "the certificate cuts a box that is not there")
        if side >= 0:
            lower, upper = queue[k].copy(), queue[k].copy()
            lower[side, 1] = upper[side, 0] = np.clip((queue[k][side] / 2).sum(), *queue[k][side])
            queue += [lower, upper]
    return np.stack([each for k, each in enumerate(queue) if k >= len(cuts) or cuts[k] < 0], -1)


def extract(formula: Formula, k: int, operands: Sequence[int]) -> Formula:
    """A node as a formula whose inputs are these operands. It must read nothing else that varies."""
    inside, pending = set(operands), [k]
    while pending:
        if (node := pending.pop()) not in inside:
            require(formula.nodes[node].op != "input", "a part reads something besides its operands")
            inside.add(node)
            pending += formula.nodes[node].args
    order = [*operands, *sorted(inside.difference(operands))]
    place = {old: new for new, old in enumerate(order)}
    inputs = [Node("input", (), position) for position in range(len(operands))]
    others = (formula.nodes[old] for old in order[len(operands) :])
    moved = [node._replace(args=tuple(place[a] for a in node.args)) for node in others]
    return Formula((*inputs, *moved), (place[k],))


def reach(span: Floats) -> Floats:
    found: Floats = np.maximum(-span[0], span[1])
    return found


def scaled(factor: float, span: Floats) -> Floats:
    return factor * (span if factor >= 0 else span[::-1])


def outwards(span: Floats, slack: Floats | float) -> Floats:
    return span + OUTWARDS * slack


class Ranges:
    """`of[k]` is [2, boxes], for each node in `order`: those that the outputs need, outside any part.

    `claims` are ranges for the whole box that intervals alone would miss. They are proven here.
    """

    def __init__(
        self,
        formula: Formula,
        box: Box,
        parts: Mapping[int, Part],
        cuts: Sequence[int] = (),
        claims: Mapping[int, tuple[float, float]] = NO_CLAIMS,
    ) -> None:
        self.formula, self.parts, self.work = formula, parts, 0.0
        self.order, self.sides = self._needed(), small_boxes(box, cuts)
        self.boxes: int = self.sides.shape[2]
        afford(len(claims) <= MOST_CLAIMS)
        if self.boxes > 1:
            afford(sum(max(len(self.operands(k)) - 1, 1) for k in self.order) * self.boxes <= MOST_CELLS)
        self.of: dict[int, Floats] = {}
        self.inner: dict[int, Formula] = {}  # of each part
        self.tables: dict[int, Table] = {}  # of each part that has one operand
        for k in self.order:
            self.of[k] = self._of_part(k) if k in parts else self._of_node(k)
            if k in claims:
                prove_claim(formula, box, k, *claims[k])
                self.of[k] = np.clip(self.of[k], *claims[k])

    def operands(self, k: int) -> tuple[int, ...]:
        return self.parts[k].operands if k in self.parts else self.formula.nodes[k].args

    def hull(self, k: int) -> tuple[float, float]:
        return float(self.of[k][0].min()), float(self.of[k][1].max())

    def spend(self, work: float) -> None:
        self.work += work
        afford(self.work <= WORK)

    def _needed(self) -> list[int]:
        for k, (operands, slack) in self.parts.items():
            require(slack >= 0, "a part's slack is negative")
            sane = len(set(operands)) == len(operands) > 0 and all(0 <= a < k for a in operands)
            require(sane, "a part's operands are not distinct nodes before it")
            afford(len(operands) <= MAX_VARIABLES)
        needed = set(self.formula.roots)
        for k in reversed(range(len(self.formula.nodes))):
            if k in needed:
                needed.update(self.operands(k))
        return sorted(needed)

    def _of_part(self, k: int) -> Floats:
        operands, slack = self.parts[k]
        self.inner[k] = inner = extract(self.formula, k, operands)
        self.spend(10 * inner.operations + self.boxes)
        if len(operands) > 1:
            return self._by_intervals(inner, operands)
        self.tables[k] = table = tabulate(inner, *self.hull(operands[0]), slack)
        self.spend(table.work)
        return np.array(table.ranges(*self.of[operands[0]]))

    def _of_node(self, k: int) -> Floats:
        op, args, value = self.formula.nodes[k]
        if op == "input":
            return np.asarray(self.sides[int(value)])
        if op == "const":
            return np.broadcast_to([[-above(-value)], [above(value)]], (2, self.boxes))
        spans = [self.of[a] for a in args]
        if op == "scale":
            # The factor is rounded too, and may even underflow.
            found = scaled(float(value), spans[0])
            return outwards(found, 2 * ULP * abs(found) + TINY * (1 + reach(spans[0])))
        if op == "add":
            every = np.array(spans)
            return outwards(every.sum(0), len(args) * ULP * abs(every).sum(0))
        if op == "mul":
            corners = (spans[0][:, None] * spans[1]).reshape(4, -1)
            found = np.array([corners.min(0), corners.max(0)])
            if args[0] == args[1]:
                found[0] = np.maximum(found[0], 0)
            return outwards(found, 2 * ULP * abs(found) + TINY)
        if op in MAXIMA:
            sign, left, right = MAXIMA[op]
            found = scaled(sign, np.maximum(scaled(left, spans[0]), scaled(right, spans[-1])))
            return np.maximum(found, 0) if op == "abs" else found
        if op == "hypot":
            sizes = [np.array([np.maximum(np.maximum(lo, -hi), 0), np.maximum(-lo, hi)]) for lo, hi in spans]
            found = np.sqrt(sizes[0] ** 2 + sizes[1] ** 2)  # IEEE 754 rounds a square root correctly
            return outwards(found, 4 * ULP * found + TINY**0.5)
        operands = tuple(dict.fromkeys(args))
        return self._by_intervals(extract(self.formula, k, operands), operands)

    def _by_intervals(self, inner: Formula, operands: Iterable[int]) -> Floats:
        """One range for all the boxes."""
        try:
            (found,) = enclose(inner, [Interval.between(*self.hull(a)) for a in operands])
        except UndefinedError:
            raise ProofError("a function may be unbounded on the range proven for its operand") from None
        return np.tile([[-above(-found.lo)], [above(found.hi)]], self.boxes)


def prove_claim(formula: Formula, box: Box, k: int, lo: float, hi: float, work: int = CLAIM_WORK) -> None:
    """A node lies between two numbers if the square roots of its distances from them are defined."""
    build = Builder()
    node = build.copy(formula)[k]
    gaps = (
        build.add([build.scale(node, way), build.const(-way * Fraction(end))])
        for way, end in ((1, lo), (-1, hi))
    )
    try:
        require_defined(Problem.unnamed(build.finish([build.call("sqrt", gap) for gap in gaps]), box), work)
    except InputError:
        raise ProofError(
            f"node {k} of the schedule may leave the range that the certificate claims"
        ) from None

"""The second and third links, node by node, for programs too large to expand.

The certificate's schedule is a polynomial that the network follows product by product. Each of its
nodes gets a range, and a linear form in the program's symbols whose computed value is near the node's.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from math import fsum, inf, nextafter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..function.exact import Allowance, MPoly, TooLargeError, afford, ring, unit_inputs
from ..function.formula import ARITHMETIC, Formula
from ..function.intervals import fmpq
from ..function.problem import Box
from .arithmetic import TINY, UP, require
from .program import RangeError, SquareProgram

EXPANSION_WORK = 6e7
Weights = dict[int, Any]  # exact weights, by symbol


class Value(NamedTuple):
    """A node lies in [lo, hi]. Its form is computed to within `error`, from atoms done by layer `ready`."""

    form: Weights
    lo: float
    hi: float
    error: float
    ready: int

    @property
    def reach(self) -> float:
        return max(-self.lo, self.hi)


def _above(number: Any) -> float:
    return nextafter(int(number.p) / int(number.q), inf)


def bound_by_schedule(
    program: SquareProgram, polynomial: Formula, box: Box, schedule: Formula, products: NDArray[np.void]
) -> list[tuple[float, float]]:
    """For each output: the schedule's distance from the polynomial, and the network's from the schedule."""
    require(len(schedule.roots) == len(polynomial.roots), "the schedule has the wrong number of outputs")
    squares = np.flatnonzero(~program.knot)
    covered = len(squares) == program.atoms and np.array_equal(np.unique(products["atom"]), squares)
    require(covered, "the certificate's products do not cover exactly the program's squares")
    rows = defaultdict(list)
    for node, *row in products.tolist():
        rows[node].append(row)
    walk, values, one = Walk(program, len(schedule.nodes)), list[Value](), fmpq(1)
    for k, (op, args, number) in enumerate(schedule.nodes):
        require(op in ARITHMETIC, "the schedule holds an irrational constant")
        if op == "mul":
            values.append(walk.product(values[args[0]], values[args[1]], rows.pop(k, ())))
        elif op in ("scale", "add"):
            values.append(walk.combine((fmpq(number) if op == "scale" else one, values[a]) for a in args))
        else:
            lo, hi = map(fmpq, box[int(number)] if op == "input" else (number, number))
            form = {0: (lo + hi) / 2} | ({1 + int(number): (hi - lo) / 2} if op == "input" else {})
            values.append(Value(form, -_above(-lo), _above(hi), 0.0, -1))
    require(not rows, "the certificate has squares for a node that is not a product")
    if walk.needed:
        raise RangeError(walk.needed)
    roots = enumerate((values[root] for root in schedule.roots), program.atoms)
    drifts = [(root.error + walk.gap(row, root.form)) * UP for row, root in roots]
    return list(zip(map(_above, distance(polynomial, schedule, box)), drifts, strict=True))


class Walk:
    def __init__(self, program: SquareProgram, nodes: int) -> None:
        self.program = program
        self.lane_error = (program.error + program.rounding).tolist()
        squares = abs(program.claim).max(1) ** 2 + self.lane_error
        self.magnitude = [1.0] * (1 + program.inputs) + squares.tolist()
        self.needed: dict[int, tuple[float, float]] = {}
        self.left = 5e6 + 20 * (program.forms.nnz + nodes)  # weights, with a long one counted as several

    def combine(self, parts: Iterable[tuple[Any, Value]]) -> Value:
        """Σ factor·value, for exact factors."""
        form: Weights = defaultdict(int)
        lo, hi, errors, ready = fmpq(0), fmpq(0), [TINY], -1
        for factor, value in parts:
            if factor:
                for symbol, weight in value.form.items():
                    form[symbol] += factor * weight
                    self.left -= 1 + (form[symbol].height_bits() // 1024) ** 2
                    afford(self.left >= 0)
                a, b = factor * fmpq(value.lo), factor * fmpq(value.hi)
                lo, hi, ready = lo + min(a, b), hi + max(a, b), max(ready, value.ready)
                errors.append(_above(abs(factor)) * value.error)
        return Value(form, -_above(-lo), _above(hi), fsum(errors) * UP, ready)

    def gap(self, row: int, form: Weights) -> float:
        """How far the computed value of a row may be from that of a form."""
        self.left -= len(form) + int(self.program.forms.indptr[row + 1] - self.program.forms.indptr[row])
        afford(self.left >= 0)
        difference = defaultdict(int, form)
        for symbol, weight in self.program.form(row):
            difference[symbol] -= fmpq(weight)
        sizes = (_above(abs(weight)) * self.magnitude[symbol] for symbol, weight in difference.items())
        return (float(self.program.noise[row]) + fsum(sizes)) * UP

    def product(self, a: Value, b: Value, rows: Sequence[Sequence[Any]]) -> Value:
        """a·b as Σ weight·(left·a + right·b)², which must hold for the computed a and b too."""
        form: Weights = defaultdict(int)
        aa, ab, bb = fmpq(0), fmpq(-1), fmpq(0)  # what that sum leaves over a·b
        errors, ready = [a.reach * b.error, b.reach * a.error, a.error * b.error, TINY], max(a.ready, b.ready)
        for atom, *numbers in rows:
            weight, left, right = map(fmpq, numbers)
            operand = self.combine([(left, a), (right, b)])
            require(
                operand.ready < self.program.start[atom], "a square begins before its operand is finished"
            )
            gap = self.gap(atom, operand.form)
            spread = (operand.error + gap) * UP
            lo, hi = nextafter(operand.lo - spread, -inf), nextafter(operand.hi + spread, inf)
            if not (self.program.claim[atom, 0] <= lo and hi <= self.program.claim[atom, 1]):
                self.needed[atom] = (lo, hi)
            errors.append(abs(numbers[0]) * (self.lane_error[atom] + 2 * max(-lo, hi) * gap))
            form[1 + self.program.inputs + atom] += weight
            aa, ab, bb = aa + weight * left**2, ab + 2 * weight * left * right, bb + weight * right**2
            ready = max(ready, int(self.program.end[atom]))
        if a is b:
            aa, ab, bb = aa + ab + bb, fmpq(0), fmpq(0)
        x, y = a.reach + a.error, b.reach + b.error
        errors += [_above(abs(aa)) * x * x, _above(abs(ab)) * (x * y + TINY), _above(abs(bb)) * y * y]
        corners = [fmpq(s) * fmpq(t) for s in (a.lo, a.hi) for t in (b.lo, b.hi)]
        lo = -_above(-min(corners))
        return Value(form, max(lo, 0.0) if a is b else lo, _above(max(corners)), fsum(errors) * UP, ready)


def distance(polynomial: Formula, schedule: Formula, box: Box) -> list[Any]:
    """For each output, an exact bound on |polynomial - schedule|: the sum of its terms' sizes."""
    if polynomial == schedule:
        return [fmpq(0)] * len(schedule.roots)
    context = ring(len(box))

    def sizes(inputs: Sequence[MPoly], work: float) -> list[Any]:
        """The inputs must cover the box as the ring's variables range over [-1, 1]."""
        allowance = Allowance(work, context)
        wanted, got = (allowance.expand(p, inputs) for p in (polynomial, schedule))
        found = []
        for p, q in zip(wanted, got, strict=True):
            allowance.spend(4 * len(difference := allowance.add(p, -q)))
            found.append(sum(map(abs, difference.coeffs()), fmpq(0)))
        return found

    if any(lo + hi for lo, hi in box):
        with suppress(TooLargeError):  # tighter, but moving the origin can multiply the terms
            return sizes(unit_inputs(box, context), EXPANSION_WORK / 20)
    return sizes([context.gen(i) * fmpq(max(-lo, hi)) for i, (lo, hi) in enumerate(box)], EXPANSION_WORK)

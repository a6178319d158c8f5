"""The second and third links, node by node along the certificate's schedule.

Each node gets a linear form in the program's symbols, and a bound on how far the computed value of that
form is from the node's. On the way, each rule proves the claimed ranges of its atoms.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import fsum
from typing import Any, NamedTuple

import numpy as np

from ..function.exact import afford
from ..function.intervals import fmpq
from ..function.operations import MAXIMA
from .arithmetic import TINY, ULP, UP, Floats, require
from .program import SquareProgram
from .ranges import OUTWARDS, above, outwards, reach, scaled
from .rotation import MOST_ROTATIONS, rotations

Weights = dict[int, Any]  # exact, by symbol
Row = tuple[int, float, float, float]  # of the certificate's products: atom, weight, left, right
DRIFT = np.array([[1.0], [0.0]])  # times an error that comes from squares or from rounding
BOXES_PER_WEIGHT = 50  # that take about as long to work on


class Value(NamedTuple):
    """A node lies in `span`, and its form is computed to within error[0]. Both are by small box.

    error[1] is the share that the ideal program has too; it is for accounts, and no bound rests on it.
    The form's atoms are finished by layer `ready`.
    """

    form: Weights
    span: Floats
    error: Floats
    ready: int = -1

    @property
    def is_constant(self) -> bool:
        return not any(weight for symbol, weight in self.form.items() if symbol)

    @property
    def computed(self) -> Floats:
        """The range of the form's computed value."""
        return outwards(self.span, self.error[0] * UP + ULP * abs(self.span))


class Walk:
    """`needed` gathers the ranges that can be proven for atoms whose claims cannot."""

    def __init__(self, program: SquareProgram, nodes: int, boxes: int) -> None:
        self.program, self.exact = program, np.zeros((2, boxes))
        self.lane_error = (program.error + program.rounding).tolist()
        sizes = abs(program.claim).max(1)
        atoms = np.where(program.knot, sizes, sizes**2 + self.lane_error)
        self.magnitude: list[float] = [1.0] * (1 + program.inputs) + atoms.tolist()
        self.needed: dict[int, tuple[float, float]] = {}
        self.vouched: set[int] = set()
        self.left = 5e6 + 40 * (program.forms.nnz + nodes)  # weights, with a long one counted as several

    def spend(self, weights: float) -> None:
        self.left -= weights
        afford(self.left >= 0)

    def symbol(self, atom: int) -> int:
        return 1 + self.program.inputs + atom

    def form_of(self, parts: Iterable[tuple[Any, Weights]]) -> Weights:
        """Σ factor·form, for exact factors."""
        form: Weights = defaultdict(int)
        for factor, weights in parts:
            for symbol, weight in weights.items() if factor else ():
                form[symbol] += factor * weight
                self.spend(1 + (form[symbol].height_bits() // 1024) ** 2)
        return form

    def linear(self, parts: Sequence[tuple[Any, Value]], span: Floats) -> Value:
        """Σ factor·value, which is known to lie in `span`."""
        parts = [(factor, value) for factor, value in parts if factor]
        errors = [
            above(abs(factor)) * value.error for factor, value in parts if value.error is not self.exact
        ]
        error = np.sum(errors, 0) * UP + TINY if errors else self.exact
        ready = max((value.ready for _, value in parts), default=-1)
        return Value(self.form_of((factor, value.form) for factor, value in parts), span, error, ready)

    def pair(self, left: float, a: Value, right: float, b: Value) -> Value:
        x, y = scaled(left, a.span), scaled(right, b.span)
        span = outwards(x + y, 2 * ULP * (abs(x) + abs(y)) + TINY)
        return self.linear([(fmpq(left), a), (fmpq(right), b)], span)

    def leftover(self, row: int, form: Weights) -> Weights:
        """A row of the program, less a form."""
        self.spend(len(form) + int(self.program.forms.indptr[row + 1] - self.program.forms.indptr[row]))
        difference = defaultdict(int, {symbol: -weight for symbol, weight in form.items()})
        for symbol, weight in self.program.form(row):
            difference[symbol] += fmpq(weight)
        return difference

    def noise(self, row: int, leftover: Weights) -> float:
        sizes = (above(abs(weight)) * self.magnitude[symbol] for symbol, weight in leftover.items())
        return (float(self.program.noise[row]) + fsum(sizes)) * UP + TINY

    def gap(self, row: int, form: Weights) -> float:
        """How far the computed value of a row may be from that of a form."""
        return self.noise(row, self.leftover(row, form))

    def require_after(self, ready: int, atom: int) -> None:
        """The proof of an atom's claim may rest on the claims of atoms that are finished by `ready`."""
        require(ready < self.program.start[atom], "an atom begins before its operand is finished")

    def vouch(self, atom: int, lo: float, hi: float) -> None:
        """The atom's computed operand lies in this range."""
        self.vouched.add(atom)
        if not (self.program.claim[atom, 0] <= lo and hi <= self.program.claim[atom, 1]):
            self.refuse(atom, lo, hi)

    def refuse(self, atom: int, lo: float, hi: float) -> None:
        """No bound will be given. The walk goes on only to find the ranges of other atoms."""
        known = self.needed.get(atom, (lo, hi))
        self.needed[atom] = (min(lo, known[0]), max(hi, known[1]))

    def _reads(self, atom: int, operand: Value, knot: bool) -> tuple[float, Floats]:
        """An atom is to read this operand. Returns the gap between the two, and its own operand's range."""
        known = 0 <= atom < self.program.atoms and self.program.knot[atom] == knot
        require(known, f"the certificate names a {'knot' if knot else 'square'} that the program lacks")
        self.require_after(operand.ready, atom)
        self.spend(self.exact.shape[1] / BOXES_PER_WEIGHT)
        gap = self.gap(atom, operand.form)
        span = operand._replace(error=operand.error + gap).computed
        self.vouch(atom, float(span[0].min()), float(span[1].max()))
        return gap, span

    def dropped(self, span: Floats, level: float = 0.0) -> Value:
        """A node that the network leaves out, or takes for a constant. It rests on no atom."""
        return Value({0: fmpq(level)}, span, self.exact + reach(span - level) * UP)

    def product(self, a: Value, b: Value, rows: Sequence[Row], span: Floats) -> Value:
        """a·b as Σ weight·(left·a + right·b)², which must hold for the computed a and b too."""
        if not rows:
            constant, other = (a, b) if a.is_constant else (b, a)
            if not constant.is_constant:
                return self.dropped(span)
            found = self.linear([(constant.form.get(0, 0), other)], span)
            error = (found.error + reach(other.span) * constant.error) * UP + TINY
            return Value(found.form, span, error, max(a.ready, b.ready))
        form: Weights = defaultdict(int)
        aa, ab, bb = fmpq(0), fmpq(-1), fmpq(0)  # what that sum leaves over a·b
        own, ready = TINY + self.exact[0], max(a.ready, b.ready)
        for atom, weight, left, right in rows:
            gap, operand = self._reads(atom, self.pair(left, a, right, b), knot=False)
            own = own + abs(weight) * (self.lane_error[atom] + 2 * reach(operand) * gap)
            w, x, y = map(fmpq, (weight, left, right))
            form[self.symbol(atom)] += w
            aa, ab, bb = aa + w * x * x, ab + 2 * w * x * y, bb + w * y * y
            ready = max(ready, int(self.program.end[atom]))
        if a is b:
            aa, ab, bb = aa + ab + bb, fmpq(0), fmpq(0)
        x, y = reach(a.span) + a.error[0], reach(b.span) + b.error[0]
        own = own + above(abs(aa)) * x * x + above(abs(ab)) * (x * y + TINY) + above(abs(bb)) * y * y
        return Value(form, span, (x * b.error + reach(b.span) * a.error + DRIFT * own) * UP, ready)

    def _knot(self, row: Row, operand: Value, way: int) -> tuple[Weights, float]:
        """The row's knot as relu(way·operand): its form, and the gap that joins the operand's error."""
        atom, _, gain, _ = row
        require(gain * way > 0, "a knot reads its operand with the wrong sign")
        gap, _ = self._reads(atom, self.pair(gain, operand, 0.0, operand), knot=True)
        return {self.symbol(atom): 1 / fmpq(abs(gain))}, gap / abs(gain) * UP + TINY

    def maximum(self, op: str, a: Value, b: Value, rows: Sequence[Row], span: Floats) -> Value:
        """max(p, q) = q + relu(p - q), with the two either way round. That holds for computed values too."""
        require(len(rows) == 1, "a maximum takes one knot")
        sign, left, right = MAXIMA[op]
        p, q = self.pair(left, a, 0.0, a), self.pair(right, b, 0.0, b)
        way = 1 if rows[0][2] > 0 else -1
        knot, gap = self._knot(rows[0], self.pair(1.0, p, -1.0, q), way)
        form = self.form_of([(sign, knot), (sign, (q if way > 0 else p).form)])
        high, low = p.computed, q.computed
        error = np.where(high[0] >= low[1], p.error, np.maximum(p.error, q.error))
        error = np.where(low[0] >= high[1], q.error, error)
        return Value(form, span, (error + DRIFT * gap) * UP, int(self.program.end[rows[0][0]]))

    def norm(self, a: Value, b: Value, rows: Sequence[Row], span: Floats) -> Value:
        """hypot(a, b), by dropping both signs and then rotating and dropping b's sign, again and again.

        None of those steps changes a vector's length or lengthens the distance between two vectors. So
        `strayed` bounds the distance from where exact steps would take the computed a and b.
        """
        turns, odd = divmod(len(rows) - 2, 2)
        require(not odd and 0 < turns <= MOST_ROTATIONS, "a norm takes two knots for each sign that it drops")
        pairs, ready = zip(rows[::2], rows[1::2], strict=True), max(a.ready, b.ready)
        length, strayed = (span[1] + a.error[0] + b.error[0]) * UP, 0.0

        def size(value: Value) -> Weights:
            nonlocal strayed, ready
            plus, minus = next(pairs)
            (up, up_gap), (down, down_gap) = self._knot(plus, value, 1), self._knot(minus, value, -1)
            strayed = (strayed + up_gap + down_gap) * UP
            ready = max(ready, *self.program.end[[plus[0], minus[0]]].tolist())
            return self.form_of([(1, up), (1, down)])

        along, across = size(a), size(b)
        for k, (cos, sin, angle) in enumerate(rotations()[:turns], 1):
            turned = self.form_of([(cos, across), (-sin, along)])
            along = self.form_of([(cos, along), (sin, across)])
            if k < turns:
                across = size(Value(turned, OUTWARDS * length * angle * UP, self.exact + strayed, ready))
        last = rotations()[turns - 1]
        error = a.error + b.error + last.error * length + DRIFT * last.gain * strayed
        return Value(self.form_of([(fmpq(last.gain), along)]), span, error * UP + TINY, ready)

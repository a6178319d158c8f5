"""The `square` pass with lazy quadratic forms.

A sum of products stays one quadratic form until it is multiplied or output. It is then split into as
few squares as its rank allows, or into its products if their short operands make that cheaper.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from math import log2
from typing import NamedTuple

import numpy as np

from polyrelu_runtime.function.formula import Formula

from ..ir.program import ONE, Atom, Form, Program, combine
from ..ir.sampling import Floats
from ..ir.target import Target
from .square import input_form

Term = tuple[float, Form, Form]  # weight·a·b
SAMPLES = 400
MOST_KEYS = 200
MOST_TERMS = 30_000


class Quadratic(NamedTuple):
    linear: Form
    terms: list[Term]


def square_lazily(schedule: Formula, target: Target, accuracy: float, share: bool = False) -> Program:
    """`accuracy` is the relative tolerance. With `share`, ab leans on a² and b² wherever it can."""
    pool, values = _Pool(target, accuracy, share), list[Quadratic]()

    def linear(node: int) -> Form:
        if values[node].terms:
            values[node] = Quadratic(pool.split(values[node], node), [])
        return values[node].linear

    uses: dict[int, int] = defaultdict(int)
    for node in schedule.nodes:
        for arg in node.args if node.op == "mul" else ():
            uses[arg] += 1
    for k, (op, args, value) in enumerate(schedule.nodes):
        if op == "mul":
            values.append(Quadratic({}, [(1.0, linear(args[0]), linear(args[1]))]))
        elif op in ("scale", "add"):
            factor, parts = float(value) if op == "scale" else 1.0, [values[a] for a in args]
            terms = [(factor * weight, a, b) for part in parts for weight, a, b in part.terms]
            values.append(Quadratic(combine(*((factor, part.linear) for part in parts)), terms))
        else:
            values.append(
                Quadratic(input_form(target.box, int(value)) if op == "input" else {ONE: float(value)}, [])
            )
        if uses[k] or len(values[k].terms) > MOST_TERMS:
            linear(k)  # it will need its squares anyway, so sums may as well read them
    outputs = tuple(combine((1.0, linear(root))) for root in schedule.roots)
    return Program(target.box, tuple(pool.atoms), outputs).pruned()


def _variable(form: Form) -> Form:
    return {key: weight for key, weight in form.items() if key != ONE}


def _direction(form: Form) -> tuple[tuple[int, float], ...]:
    """Equal for forms that differ by a factor and a constant."""
    keys = sorted(_variable(form))
    return tuple((key, float(f"{form[key] / form[keys[0]]:.11e}")) for key in keys)


class _Pool:
    """The atoms made so far, with their values at sample points."""

    def __init__(self, target: Target, accuracy: float, share: bool) -> None:
        self.accuracy, self.share, self.inputs = accuracy, share, len(target.box)
        points = (
            target.points[:, :: 1 + target.points.shape[1] // SAMPLES]
            if self.inputs == 1
            else target.points[:, :SAMPLES]
        )
        self.samples: dict[int, Floats] = {ONE: np.ones(points.shape[1])} | dict(enumerate(points))
        self.atoms: list[Atom] = []
        self.known: dict[tuple[tuple[int, float], ...], int] = {}
        self.own: dict[tuple[tuple[int, float], ...], int] = {}  # sums that name a long form

    def _sample(self, form: Form) -> Floats:
        return sum((weight * self.samples[key] for key, weight in form.items()), 0 * self.samples[ONE])

    def _extent(self, form: Form) -> tuple[float, float]:
        """Centre and radius."""
        if max(form, default=ONE) < self.inputs:
            return form.get(ONE, 0.0), sum(map(abs, _variable(form).values()))
        values = self._sample(form)
        lo, hi = float(values.min()), float(values.max())
        return (lo + hi) / 2, max((hi - lo) / 2, 1e-12 * abs(hi), 1e-200)

    def _add(self, atom: Atom) -> int:
        self.atoms.append(atom)
        value, sample = self.inputs + len(self.atoms) - 1, self._sample(atom.form)
        self.samples[value] = sample**2 if atom.kind == "square" else sample
        return value

    def _square(self, weight: float, form: Form, origin: int) -> Form:
        """weight·form², from the pool's square in that direction."""
        centre, radius = self._extent(form)
        if (direction := _direction(form)) not in self.known:
            shift = centre if abs(centre) > 8 * radius else 0.0  # a far vertex would cost precision
            operand = combine((1 / radius, form), (-shift / radius, {ONE: 1.0}))
            self.known[direction] = self._add(Atom("square", operand, origin))
        value = self.known[direction]
        base, key = self.atoms[value - self.inputs].form, direction[0][0]
        factor = form[key] / base[key]
        rest = combine((1.0, {ONE: form.get(ONE, 0.0)}), (-factor, {ONE: base.get(ONE, 0.0)})).get(ONE, 0.0)
        return combine(
            (weight * factor**2, {value: 1.0}),
            (2 * weight * factor * rest, base),
            (weight * rest**2, {ONE: 1.0}),
        )

    def _name(self, form: Form, origin: int) -> Form:
        if len(form) <= 4:
            return form
        if (direction := _direction(form)) not in self.own:
            self.own[direction] = self._add(
                Atom("sum", combine((1 / self._extent(form)[1], _variable(form))), origin)
            )
        value, key = self.own[direction], direction[0][0]
        return {value: form[key] / self.atoms[value - self.inputs].form[key], ONE: form.get(ONE, 0.0)}

    def _squares(self, term: Term, origin: int | None = None) -> tuple[list[tuple[float, Form]], Form]:
        """A product as weighted squares and a linear rest. Given an origin, long operands get names."""
        weight, a, b = term
        if not _variable(a) or not _variable(b):
            constant, other = (a, b) if not _variable(a) else (b, a)
            return [], combine((weight * constant.get(ONE, 0.0), other))
        if (direction := _direction(a)) == _direction(b):
            factor = b[direction[0][0]] / a[direction[0][0]]
            gap = (b.get(ONE, 0.0) / factor - a.get(ONE, 0.0)) / 2
            return [(weight * factor, combine((1.0, a), (gap, {ONE: 1.0})))], {ONE: -weight * factor * gap**2}
        known = [_direction(form) in self.known for form in (a, b)]
        polarise = all(known) or (self.share and max(len(_variable(a)), len(_variable(b))) == 1)
        if origin is not None and not polarise:
            a, b = self._name(a, origin), self._name(b, origin)
        x, y = 1 / self._extent(a)[1], 1 / self._extent(b)[1]
        plus, minus = combine((x, a), (y, b)), combine((x, a), (-y, b))
        if not polarise:
            return [(weight / 4 / x / y, plus), (-weight / 4 / x / y, minus)], {}
        use_minus = _direction(minus) in self.known or (
            _direction(plus) not in self.known and self._extent(minus)[1] < 0.999 * self._extent(plus)[1]
        )
        half = weight / 2 / x / y * (-1 if use_minus else 1)
        return [(half, minus if use_minus else plus), (-half * x * x, a), (-half * y * y, b)], {}

    def _cost(self, terms: list[Term], size: float) -> float:
        """About how many nonzeros the new squares would take."""
        new: dict[tuple[tuple[int, float], ...], float] = {}
        for term in terms:
            for weight, form in self._squares(term)[0]:
                if _variable(form) and (direction := _direction(form)) not in self.known:
                    share = abs(weight) * self._extent(form)[1] ** 2 / size
                    new[direction] = 3 * log2(1 + share * len(terms) / self.accuracy) + min(
                        2 * len(form), len(form) + 5
                    )
        return sum(new.values())

    def split(self, quadratic: Quadratic, origin: int) -> Form:
        options = [quadratic]
        if len(quadratic.terms) > 1:
            options += self._eliminations(quadratic)
        if len(options) > 1:
            sample = sum(weight * self._sample(a) * self._sample(b) for weight, a, b in quadratic.terms)
            size = float(np.ptp(sample + self._sample(quadratic.linear))) or 1e-200
            options.sort(key=lambda option: self._cost(option.terms, size) + len(option.linear))
        parts = [options[0].linear]
        # Plain squares first, so that products can lean on them.
        for term in sorted(options[0].terms, key=lambda term: term[1] != term[2]):
            squares, rest = self._squares(term, origin)
            parts.append(rest)
            for weight, form in squares:
                parts.append(
                    self._square(weight, form, origin)
                    if _variable(form)
                    else {ONE: weight * form.get(ONE, 0.0) ** 2}
                )
        return combine(*((1.0, part) for part in parts))

    def _eliminations(self, quadratic: Quadratic) -> Iterator[Quadratic]:
        """The same form after symmetric elimination, with fill and without, on values scaled to one width."""
        keys = sorted({key for _, a, b in quadratic.terms for key in (*a, *b)} - {ONE})
        if len(keys) > MOST_KEYS:
            return
        place = {key: k for k, key in enumerate([*keys, ONE])}
        centre, radius = np.array([self._extent({key: 1.0}) for key in keys]).reshape(-1, 2).T

        def inward(forms: list[Form]) -> Floats:
            rows = np.zeros((len(forms), len(place)))
            for row, form in zip(rows, forms, strict=True):
                row[[place[key] for key in form]] = list(form.values())
            return np.column_stack([rows[:, :-1] * radius, rows[:, -1] + rows[:, :-1] @ centre])

        def outward(row: Floats) -> Form:
            weights = row[:-1] / radius
            form = {keys[k]: float(weights[k]) for k in np.flatnonzero(weights).tolist()}
            return combine((1.0, form | {ONE: float(row[-1])}), (-float(weights @ centre), {ONE: 1.0}))

        apart = {key: weight for key, weight in quadratic.linear.items() if key not in place}
        inside = {key: weight for key, weight in quadratic.linear.items() if key in place}
        weights, left, right = map(list, zip(*quadratic.terms, (1.0, inside, {ONE: 1.0}), strict=True))
        half = (inward(left).T * weights) @ inward(right) / 2
        noise = 1e-14 * ((abs(inward(left)).T * np.abs(weights)) @ abs(inward(right)))[:-1, :-1].max(
            initial=0
        )
        for fill in (True, False):
            matrix = half + half.T
            terms = [(w, outward(a), outward(b)) for w, a, b in _pivots(matrix, noise, fill)]
            yield Quadratic(outward(np.r_[2 * matrix[-1, :-1], matrix[-1, -1]]) | apart, terms)


def _pivots(matrix: Floats, noise: float, fill: bool) -> Iterator[tuple[float, Floats, Floats]]:
    """Take products out of the matrix until only its last row and column, the linear part, are left."""
    while True:
        matrix[:-1][abs(matrix[:-1]) <= noise] = 0
        matrix[-1] = matrix[:, -1]
        sizes = abs(matrix[:-1, :-1])
        counts, diagonal = np.count_nonzero(sizes, axis=1), sizes.diagonal()
        if not counts.any():
            return
        steady = np.flatnonzero((diagonal > 0) & (diagonal >= 0.4 * sizes.max(1)) & (fill | (counts == 1)))
        rows = matrix * np.r_[np.ones(len(sizes)), 0]  # without their constants
        if len(steady):
            pivots = [i := steady[np.lexsort((-diagonal[steady], counts[steady]))[0]]]
            row = matrix[i].copy() if abs(matrix[i, -1]) < 4 * diagonal[i] else rows[i]
            terms = [(1 / row[i], row, row)]
        elif fill:
            pivots = list(divmod(int(sizes.argmax()), len(sizes)))
            values, vectors = np.linalg.eigh(matrix[np.ix_(pivots, pivots)])
            mixed = vectors.T @ rows[pivots]
            terms = [
                (1 / value, row, row) for value, row in zip(values, mixed * (abs(mixed) > noise), strict=True)
            ]
        else:
            pivots = [i := int(counts.argmax())]
            own = np.eye(len(matrix))[i]
            terms = [(1.0, own, rows[i] * (2 - own))]
        for weight, a, b in terms:
            product = np.outer(a, b) * (weight / 2)
            matrix -= product + product.T
            yield float(weight), a, b
        matrix[pivots, :-1], matrix[:-1, pivots] = 0, 0  # whatever rounding left

"""Squares from lazy quadratic forms.

A sum of products stays one quadratic form until it is multiplied or output. It is then split into as
few squares as its rank allows, or into its products if their short operands make that cheaper.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import log1p
from typing import NamedTuple

import numpy as np

from ...analysis.intervals import unit_span
from ...analysis.sampling import Floats
from ...analysis.target import Target
from ...analysis.waves import activate
from ...gadgets.lane import LEVEL_SIZE
from ...ir.program import ONE, Draft, Form, Kind, Program, combine, variable_part
from ...ir.schedule import Schedule

Term = tuple[float, Form, Form]  # weight·a·b
Direction = tuple[tuple[int, float], ...]
SAMPLES = 400  # they only balance operands, so a rough range will do
MOST_KEYS = 200  # values in a form that is eliminated, which takes a time that is cubic in them
MOST_TERMS = 30_000  # that stay lazy
FAR_VERTEX = 8  # radii from an operand's range, past which a square's vertex would cost precision
LONGEST_UNNAMED = 4  # weights in an operand that both its squares may read; a longer one gets a sum
GATHERING = 5  # nonzeros, besides its weights, for an operand that is added up in a layer of its own
STEADY = 0.4  # the least share of its row's largest entry that a pivot may have
NEAR_VERTEX = 4  # a pivot's square takes its linear term along, if that is under so many times the pivot
NOISE = 1e-14  # of the largest entry, below which an entry is taken for rounding


class Quadratic(NamedTuple):
    """`products` has each term's node in the schedule, unless an elimination has mixed them."""

    linear: Form
    terms: list[Term]
    products: Sequence[int] = ()


def lazily(schedule: Schedule, target: Target, accuracy: float, share: bool = False) -> Program:
    """`accuracy` is the relative tolerance. With `share`, ab leans on a² and b² wherever it can."""
    squares, values, nodes = _Squares(target, accuracy, share), list[Quadratic](), schedule.formula.nodes

    def linear(node: int) -> Form:
        if values[node].terms:
            values[node] = Quadratic(squares.split(values[node], node), [])
        return values[node].linear

    multiplied = {arg for node in nodes if node.op == "mul" for arg in node.args}
    for k, (op, args, value) in enumerate(nodes):
        if op == "mul":
            values.append(Quadratic({}, [(1.0, linear(args[0]), linear(args[1]))], [k]))
        elif op in ("scale", "add"):
            factor, parts = float(value) if op == "scale" else 1.0, [values[a] for a in args]
            terms = [(factor * weight, a, b) for part in parts for weight, a, b in part.terms]
            products = [node for part in parts for node in part.products]
            values.append(Quadratic(combine(*((factor, part.linear) for part in parts)), terms, products))
        else:
            values.append(
                Quadratic(squares.draft.input(int(value)) if op == "input" else {ONE: float(value)}, [])
            )
        if k in multiplied or len(values[k].terms) > MOST_TERMS:
            linear(k)  # it will need its squares anyway, so sums may as well read them
    return squares.draft.finish([combine((1.0, linear(root))) for root in schedule.formula.roots])


def _direction(form: Form) -> Direction:
    """Equal for forms that differ by a factor and a constant."""
    keys = sorted(variable_part(form))
    return tuple((key, float(f"{form[key] / form[keys[0]]:.11e}")) for key in keys)


class _Squares:
    """The atoms made so far, with their values at sample points."""

    def __init__(self, target: Target, accuracy: float, share: bool) -> None:
        self.accuracy, self.share, self.inputs = accuracy, share, len(target.box)
        stride = 1 + target.points.shape[1] // SAMPLES if self.inputs == 1 else 1  # those are in order
        points = target.points[:, ::stride][:, :SAMPLES]
        self.samples: dict[int, Floats] = {ONE: np.ones(points.shape[1])} | dict(enumerate(points))
        self.draft = Draft(target.box)
        self.known: dict[Direction, int] = {}  # squares
        self.own: dict[Direction, int] = {}  # sums that name a long form

    def _sample(self, form: Form) -> Floats:
        return sum((weight * self.samples[key] for key, weight in form.items()), 0 * self.samples[ONE])

    def _extent(self, form: Form) -> tuple[float, float]:
        """Centre and radius."""
        if max(form, default=ONE) < self.inputs:
            return form.get(ONE, 0.0), unit_span(variable_part(form))[1]
        values = self._sample(form)
        lo, hi = float(values.min()), float(values.max())
        return (lo + hi) / 2, max((hi - lo) / 2, 1e-12 * abs(hi), 1e-200)

    def _add(self, kind: Kind, form: Form, origin: int) -> int:
        value = self.draft.add(kind, form, origin)
        self.samples[value] = activate(kind, self._sample(form))
        return value

    def _square(self, weight: float, form: Form, origin: int) -> Form:
        """weight·form², from the known square in that direction."""
        centre, radius = self._extent(form)
        if (direction := _direction(form)) not in self.known:
            shift = centre if abs(centre) > FAR_VERTEX * radius else 0.0
            operand = combine((1 / radius, form), (-shift / radius, {ONE: 1.0}))
            self.known[direction] = self._add("square", operand, origin)
        value = self.known[direction]
        base, key = self.draft.form_of(value), direction[0][0]
        factor = form[key] / base[key]
        rest = combine((1.0, {ONE: form.get(ONE, 0.0)}), (-factor, {ONE: base.get(ONE, 0.0)})).get(ONE, 0.0)
        return combine(
            (weight * factor**2, {value: 1.0}),
            (2 * weight * factor * rest, base),
            (weight * rest**2, {ONE: 1.0}),
        )

    def _name(self, form: Form, origin: int) -> Form:
        if len(form) <= LONGEST_UNNAMED:
            return form
        if (direction := _direction(form)) not in self.own:
            self.own[direction] = self._add(
                "sum", combine((1 / self._extent(form)[1], variable_part(form))), origin
            )
        value, key = self.own[direction], direction[0][0]
        return {value: form[key] / self.draft.form_of(value)[key], ONE: form.get(ONE, 0.0)}

    def _squares(self, term: Term, origin: int | None = None) -> tuple[list[tuple[float, Form]], Form]:
        """A product as weighted squares and a linear rest. Given an origin, long operands get names."""
        weight, a, b = term
        if not variable_part(a) or not variable_part(b):
            constant, other = (a, b) if not variable_part(a) else (b, a)
            return [], combine((weight * constant.get(ONE, 0.0), other))
        if (direction := _direction(a)) == _direction(b):
            factor = b[direction[0][0]] / a[direction[0][0]]
            gap = (b.get(ONE, 0.0) / factor - a.get(ONE, 0.0)) / 2
            return [(weight * factor, combine((1.0, a), (gap, {ONE: 1.0})))], {ONE: -weight * factor * gap**2}
        known = [_direction(form) in self.known for form in (a, b)]
        polarise = all(known) or (self.share and max(len(variable_part(a)), len(variable_part(b))) == 1)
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

    def _estimate(self, terms: list[Term], size: float) -> float:
        """About how many nonzeros the new squares would take."""
        new: dict[Direction, float] = {}
        for term in terms:
            for weight, form in self._squares(term)[0]:
                if variable_part(form) and (direction := _direction(form)) not in self.known:
                    share = abs(weight) * self._extent(form)[1] ** 2 / size
                    new[direction] = LEVEL_SIZE * log1p(share * len(terms) / self.accuracy)
                    new[direction] += min(2 * len(form), len(form) + GATHERING)
        return sum(new.values())

    def split(self, quadratic: Quadratic, origin: int) -> Form:
        options = [quadratic]
        if len(quadratic.terms) > 1:
            options += self._eliminations(quadratic)
        if len(options) > 1:
            sample = sum(weight * self._sample(a) * self._sample(b) for weight, a, b in quadratic.terms)
            size = float(np.ptp(sample + self._sample(quadratic.linear))) or 1e-200
            options.sort(key=lambda option: self._estimate(option.terms, size) + len(option.linear))
        parts, (_, terms, products) = [options[0].linear], options[0]
        sourced = zip(terms, products or [origin] * len(terms), strict=True)
        # Plain squares first, so that products can lean on them.
        for term, node in sorted(sourced, key=lambda pair: pair[0][1] != pair[0][2]):
            squares, rest = self._squares(term, node)
            parts.append(rest)
            for weight, form in squares:
                parts.append(
                    self._square(weight, form, node)
                    if variable_part(form)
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
        sizes = (abs(inward(left)).T * np.abs(weights)) @ abs(inward(right))
        noise = NOISE * sizes[:-1, :-1].max(initial=0)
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
        steady = np.flatnonzero((diagonal > 0) & (diagonal >= STEADY * sizes.max(1)) & (fill | (counts == 1)))
        rows = matrix * np.r_[np.ones(len(sizes)), 0]  # without their constants
        if len(steady):
            pivots = [i := steady[np.lexsort((-diagonal[steady], counts[steady]))[0]]]
            row = matrix[i].copy() if abs(matrix[i, -1]) < NEAR_VERTEX * diagonal[i] else rows[i]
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

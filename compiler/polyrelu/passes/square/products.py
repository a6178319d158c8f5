"""A program that follows its schedule.

Products become squares one by one: ab = ((a + b)² - (a - b)²)/4, or ((a + b)² - a² - b²)/2.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from math import frexp, ldexp
from typing import Literal, NamedTuple

from polyrelu_runtime.function.operations import MAXIMA
from polyrelu_runtime.function.problem import Box
from polyrelu_runtime.proof.rotation import rotations

from ...analysis.flow import flow_of
from ...analysis.intervals import reach
from ...ir.program import ONE, Draft, Form, Inner, Product, Program, combine, unit_scale, variable_part
from ...ir.schedule import Schedule

Style = Literal["balanced", "shared", "textbook"]
LONGEST_UNNAMED = 3  # weights in an operand that both its squares may read; a longer one gets a sum
LEAST_SHARERS = 3  # products that a value must be in for its own square to pay
NARROWEST = 1e-9  # of a value's size: the least width that it is scaled by
LEAST_WIDTH = 1e-150
LONGEST_UNCLIPPED = 12  # weights in the operand of a curve
TRACE = 1e-20  # a weight that keeps the square of x - x from reading only a constant


class Square(NamedTuple):
    """weight·(left·a + right·b)²."""

    weight: float
    left: float
    right: float


def product_by_product(
    schedule: Schedule,
    box: Box,
    style: Style = "balanced",
    inners: Sequence[Inner] = (),
    turns: Mapping[int, int] | None = None,
) -> Program:
    """The program mirrors the schedule, so its proof needs no expansion.

    `balanced` scales both operands to one width. `shared` also reuses a² and b² where a and b are in
    many products. `textbook` scales nothing, and names each product. `inners` compute the schedule's parts,
    and `turns` gives each norm its rotations.
    """
    writer = _Writer(schedule, box, style, inners, turns or {})
    for k in writer.flow.ranges.order:
        if k not in writer.forms:
            writer.forms[k] = writer.form(k)
    outputs = tuple(writer.forms[root] for root in schedule.formula.roots)
    atoms, products = tuple(writer.draft.atoms), tuple(writer.products)
    return Program(box, atoms, outputs, schedule, products, tuple(writer.written)).pruned()


class _Writer:
    def __init__(
        self, schedule: Schedule, box: Box, style: Style, inners: Sequence[Inner], turns: Mapping[int, int]
    ) -> None:
        self.nodes, self.style, self.draft, self.turns = schedule.formula.nodes, style, Draft(box), turns
        self.flow = flow_of(schedule, box)
        self.inners = {node: each for each in inners for node in each.nodes}
        ranges = self.flow.ranges
        self.readers = Counter(a for k in ranges.order for a in set(ranges.operands(k)))
        self.uses = Counter(
            a for k, rule in self.flow.rules.items() if rule == "product" for a in set(self.nodes[k].args)
        )
        self.forms: dict[int, Form] = {}  # by node
        self.products: list[Product] = []
        self.written: list[Inner] = []
        self.own_square: dict[int, int] = {}  # by node

    def form(self, k: int) -> Form:
        op, args, value = self.nodes[k]
        match self.flow.rules.get(k):
            case "product":
                return self._product(k, *args)
            case "part":
                return self._part(k)
            case "maximum":
                return self._maximum(k, op, args[0], args[-1])
            case "norm":
                return self._norm(k, *args)
            case "left out":
                return {}
        if op == "input":
            return self.draft.input(int(value))
        if not self.flow.ranges.formula.varies[k]:
            return combine((self.flow.constant(k), {ONE: 1.0}))
        return combine(*((factor, self.forms[a]) for factor, a in self.flow.terms(k)))

    def _knot(self, k: int, way: float, operand: Form) -> Form:
        form = combine((way, operand))
        value = self.draft.add("knot", form if variable_part(form) else form | {0: TRACE}, k)
        self.products.append(Product(k, value, 0.0, way, 0.0))
        return {value: 1.0}

    def _maximum(self, k: int, op: str, a: int, b: int) -> Form:
        """max(p, q) = q + relu(p - q), where q is the one that is cheaper to carry."""
        sign, left, right = MAXIMA[op]
        p, q = combine((left, self.forms[a])), combine((right, self.forms[b]))
        way = 1.0 if len(variable_part(q)) <= len(variable_part(p)) else -1.0
        return combine((sign, q if way > 0 else p), (sign, self._knot(k, way, combine((1.0, p), (-1.0, q)))))

    def _norm(self, k: int, a: int, b: int) -> Form:
        """The checker's rule for a norm, step for step."""

        def size(form: Form) -> Form:
            return self._knot(k, 1.0, form) | self._knot(k, -1.0, form)

        along, across = size(self.forms[a]), size(self.forms[b])
        for turn, rotation in enumerate(rotations()[: self.turns[k]], 1):
            cos, sin = float(rotation.cos), float(rotation.sin)
            turned, along = combine((cos, across), (-sin, along)), combine((cos, along), (sin, across))
            if turn < self.turns[k]:
                along, across = {self.draft.add("sum", along, k): 1.0}, size(turned)
        return combine((rotation.gain, along))

    def _part(self, k: int) -> Form:
        inner, first = self.inners[k], len(self.draft.box) + len(self.draft.atoms)
        operands = zip(self.flow.ranges.operands(k), unit_scale(inner.program.box), strict=True)
        inputs = [combine((weight, self.forms[a]), (bias, {ONE: 1.0})) for a, (weight, bias) in operands]
        if len(inputs) == 1 and len(inputs[0]) > LONGEST_UNCLIPPED and len(inner.program.atoms) > 1:
            inner = _behind_a_knot(inner)
        else:
            readers = Counter(value for form in inner.program.forms for value in form)
            for i, form in enumerate(inputs):
                if readers[i] > 1 and len(variable_part(form)) > 1:
                    inputs[i] = {self.draft.add("sum", form, k): 1.0}
            first = len(self.draft.box) + len(self.draft.atoms)
        for node, form in zip(inner.nodes, self.draft.include(inner.program, inputs, k), strict=True):
            several = self.readers[node] > 1 and len(form) > LONGEST_UNNAMED
            self.forms[node] = self._named(node, form) if several else form
        shift = first - inner.program.inputs
        self.written.append(
            inner._replace(values=tuple(v + shift for v in inner.program.values_of("square", "knot")))
        )
        return self.forms[k]

    def _unit(self, k: int) -> float:
        """The factor that gives a node a width of 2."""
        if self.style == "textbook":
            return 1.0
        lo, hi = self.flow.ranges.hull(k)
        return 2 / max(hi - lo, NARROWEST * reach((lo, hi)), LEAST_WIDTH)

    def _named(self, k: int, form: Form) -> Form:
        scale = ldexp(1, frexp(self._unit(k))[1] - 1)
        return {self.draft.add("sum", combine((scale, form)), k): 1 / scale}

    def _squares(self, a: int, b: int) -> list[Square]:
        x, y = self._unit(a), self._unit(b)
        if a == b:
            return [Square(0.25, 1.0, 1.0) if self.style == "textbook" else Square(1 / x / x, x, 0.0)]
        if not all(variable_part(combine((x, self.forms[a]), (way, self.forms[b]))) for way in (y, -y)):
            y *= 2  # or one square would read only a constant
        half = 0.5 / x / y
        if self.style == "shared" and min(self.uses[a], self.uses[b]) >= LEAST_SHARERS:
            return [Square(half, x, y), Square(-half, x, 0.0), Square(-half, 0.0, y)]
        return [Square(half / 2, x, y), Square(-half / 2, x, -y)]

    def _product(self, k: int, a: int, b: int) -> Form:
        squares, form = self._squares(a, b), Form()
        for node in (a, b) if len(squares) > 1 else ():
            if len(self.forms[node]) > LONGEST_UNNAMED:
                self.forms[node] = self._named(node, self.forms[node])
        for weight, left, right in squares:
            operand = combine((left, self.forms[a]), (right, self.forms[b]))
            if not variable_part(operand):
                operand[0] = TRACE
            if left and right:
                value = self.draft.add("square", operand, k)
            elif (value := self.own_square.get(a if left else b, ONE)) == ONE:
                value = self.own_square[a if left else b] = self.draft.add("square", operand, k)
            self.products.append(Product(k, value, weight, left, right))
            form[value] = weight
        return self._named(k, form) if self.style == "textbook" or len(squares) == 3 else form


def _behind_a_knot(inner: Inner) -> Inner:
    """The curve reads a knot that adds up its operand: one symbol to the checker, where a sum is many."""
    draft = Draft(inner.program.box)
    lifted = draft.add("knot", {0: 1.0, ONE: 1.0})
    return inner._replace(program=draft.finish(draft.include(inner.program, [{lifted: 1.0, ONE: -1.0}])))

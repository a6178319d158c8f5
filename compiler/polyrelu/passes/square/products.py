"""Squares product by product: ab = ((a + b)² - (a - b)²)/4, or ((a + b)² - a² - b²)/2."""

from __future__ import annotations

from collections import Counter
from math import frexp, ldexp
from typing import Literal, NamedTuple

from polyrelu_runtime.function.problem import Box

from ...analysis.intervals import node_spans, reach
from ...ir.program import ONE, Draft, Form, Product, Program, combine, variable_part
from ...ir.schedule import Schedule

Style = Literal["balanced", "shared", "textbook"]
LONGEST_UNNAMED = 3  # weights in an operand that both its squares may read; a longer one gets a sum
LEAST_SHARERS = 3  # products that a value must be in for its own square to pay
NARROWEST = 1e-9  # of a value's size: the least width that it is scaled by
TRACE = 1e-20  # a weight that keeps the square of x - x from reading only a constant


class Square(NamedTuple):
    """weight·(left·a + right·b)²."""

    weight: float
    left: float
    right: float


def product_by_product(schedule: Schedule, box: Box, style: Style = "balanced") -> Program:
    """The program mirrors the schedule, so its proof needs no expansion.

    `balanced` scales both operands to one width. `shared` also reuses a² and b² where a and b are in
    many products. `textbook` scales nothing, and names each product.
    """
    writer = _Writer(schedule, box, style)
    for k in range(len(schedule.formula.nodes)):
        writer.forms.append(writer.form(k))
    outputs = tuple(writer.forms[root] for root in schedule.formula.roots)
    return Program(box, tuple(writer.draft.atoms), outputs, schedule, tuple(writer.products)).pruned()


class _Writer:
    def __init__(self, schedule: Schedule, box: Box, style: Style) -> None:
        self.nodes, self.style, self.draft = schedule.formula.nodes, style, Draft(box)
        self.spans = node_spans(schedule.formula, box)
        self.uses = Counter(a for op, args, _ in self.nodes if op == "mul" for a in set(args))
        self.forms: list[Form] = []  # by node
        self.products: list[Product] = []
        self.own_square: dict[int, int] = {}  # by node

    def form(self, k: int) -> Form:
        op, args, value = self.nodes[k]
        if op == "input":
            return self.draft.input(int(value))
        if op == "const":
            return combine((float(value), {ONE: 1.0}))
        if op == "mul":
            return self._product(k, *args)
        factor = float(value) if op == "scale" else 1.0
        return combine(*((factor, self.forms[a]) for a in args))

    def _unit(self, k: int) -> float:
        """The factor that gives a node a width of 2."""
        if self.style == "textbook":
            return 1.0
        lo, hi = self.spans[k]
        return 2 / (max(hi - lo, NARROWEST * reach(self.spans[k])) or 2)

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

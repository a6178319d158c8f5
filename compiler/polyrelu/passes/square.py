"""The `square` pass, product by product: ab = ((a + b)² - (a - b)²)/4, or ((a + b)² - a² - b²)/2."""

from __future__ import annotations

from collections import Counter
from math import frexp, ldexp
from typing import Literal

from polyrelu_runtime.function.formula import Formula
from polyrelu_runtime.function.problem import Box

from ..ir.program import ONE, Atom, Form, Product, Program, combine
from .intervals import node_spans, reach

Style = Literal["balanced", "shared", "textbook"]


def input_form(box: Box, i: int) -> Form:
    lo, hi = box[i]
    return combine((float((hi - lo) / 2), {i: 1.0}), (float((hi + lo) / 2), {ONE: 1.0}))


def square(schedule: Formula, box: Box, style: Style = "balanced") -> Program:
    """The program mirrors the schedule, so its proof needs no expansion.

    `balanced` scales both operands to one width. `shared` also reuses a² and b² where a and b are in
    many products. `textbook` scales nothing, and names each product.
    """
    spans, atoms, products = node_spans(schedule, box), list[Atom](), list[Product]()
    forms: list[Form] = []
    own_square: dict[int, int] = {}
    multiplied = Counter(a for op, args, _ in schedule.nodes if op == "mul" for a in set(args))

    def add(kind: Literal["square", "sum"], form: Form, origin: int) -> int:
        atoms.append(Atom(kind, form, origin))
        return len(box) + len(atoms) - 1

    def unit(node: int) -> float:
        lo, hi = spans[node]
        return 1.0 if style == "textbook" else 2 / max(hi - lo, 1e-9 * reach(spans[node]), 1e-300)

    def name(node: int) -> None:
        scale = ldexp(1, frexp(unit(node))[1] - 1)
        forms[node] = {add("sum", combine((scale, forms[node])), node): 1 / scale}

    for k, (op, args, value) in enumerate(schedule.nodes):
        if op == "input":
            forms.append(input_form(box, int(value)))
        elif op == "const":
            forms.append(combine((float(value), {ONE: 1.0})))
        elif op != "mul":
            forms.append(combine(*((float(value) if op == "scale" else 1.0, forms[a]) for a in args)))
        else:
            a, b = args
            x, y = unit(a), unit(b)
            if a != b and any(combine((x, forms[a]), (s, forms[b])).keys() <= {ONE} for s in (y, -y)):
                y *= 2  # or one square would read only a constant
            if a == b:
                squares = [(0.25, 1.0, 1.0)] if style == "textbook" else [(1 / x / x, x, 0.0)]
            elif style == "shared" and min(multiplied[a], multiplied[b]) > 2:
                squares = [(0.5 / x / y, x, y), (-0.5 / x / y, x, 0.0), (-0.5 / x / y, 0.0, y)]
            else:
                squares = [(0.25 / x / y, x, y), (-0.25 / x / y, x, -y)]
            for node in args:
                if len(squares) > 1 and len(forms[node]) > 3:
                    name(node)
            forms.append({})
            for weight, left, right in squares:
                alone = None if left and right else a if left else b
                if alone is None or (atom := own_square.get(alone)) is None:
                    operand = combine((left, forms[a]), (right, forms[b]))
                    # (x - x)² has no variable left, but the proof still expects its square.
                    atom = add("square", operand if operand.keys() - {ONE} else operand | {0: 1e-20}, k)
                if alone is not None:
                    own_square[alone] = atom
                products.append(Product(k, atom, weight, left, right))
                forms[k][atom] = weight
            if style == "textbook" or len(squares) == 3:
                name(k)
    return Program(
        box, tuple(atoms), tuple(forms[root] for root in schedule.roots), schedule, tuple(products)
    ).pruned()

"""sympy's expressions, Poly objects and matrices, as they are written."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fractions import Fraction
from functools import reduce
from typing import Any

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.function.formula import Builder
from polyrelu_runtime.function.problem import Box
from polyrelu_runtime.limits import MAX_NUMBER_BITS

from .. import functions
from ..algebra import power
from ..names import natural
from ..reading import Reading

_VARIABLES = ("Symbol", "Dummy", "Indexed", "MatrixElement")
_ARITHMETIC = ("Add", "Mul", "Pow", "UnevaluatedExpr", "re")
_DIGITS = 30  # of its own values, so that their rounding is far below float64's


def read_sympy(source: Any) -> Reading:
    """A matrix gives its elements in row-major order. A Poly's generators give the order of the inputs."""
    from sympy import Float, flatten

    first = []
    if getattr(source, "is_Poly", False):
        if source.domain.is_FiniteField:
            raise InputError(f"a Poly over {source.domain} is not a real polynomial")
        first, source = [x for x in source.gens if _kind(x) in _VARIABLES], source.as_expr()
    roots = flatten(source.tolist() if hasattr(source, "tolist") else [source], cls=list)
    order = _operands_first(roots)
    rest = {node for node in order if _kind(node) in _VARIABLES}.difference(first)
    symbols = [*first, *sorted(rest, key=lambda symbol: natural(str(symbol)))]
    names = tuple(map(str, symbols))
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"two different sympy symbols are named {twice}; give them the same assumptions")
    if loose := [symbol for symbol in symbols if symbol.is_commutative is False]:
        raise InputError(f"the sympy symbol {loose[0]} does not commute, so it is not a real variable")

    def make(build: Builder, inputs: Sequence[int], _: Box) -> list[int]:
        variables, made = dict(zip(symbols, inputs, strict=True)), dict[int, int]()
        for node in order:
            if _kind(node) in _VARIABLES:
                made[id(node)] = variables[node]
            else:
                made[id(node)] = _node(build, node, [made[id(operand)] for operand in _operands(node)])
        return [made[id(root)] for root in roots]

    def values(point: Sequence[float]) -> list[Any]:
        """Node by node, since evalf takes time exponential in the nesting."""
        given, found = dict(zip(symbols, map(Float, point), strict=True)), dict[int, Any]()
        for node in order:
            if operands := [found[id(operand)] for operand in _operands(node)]:
                value = node.func(*operands)
                found[id(node)] = value if value.is_Number else value.doit().evalf(_DIGITS)
            else:
                found[id(node)] = node if node.is_Integer else given.get(node, node).evalf(_DIGITS)
        return [found[id(root)] for root in roots]

    return Reading(
        names, make, len(roots), ordered=bool(first), evaluate=lambda x: list(map(values, x)), slow=True
    )


def read_ring_element(element: Any) -> Reading:
    """It is a mapping from exponents too, but its variables have names."""
    from sympy import Poly

    return read_sympy(Poly.from_dict(dict(element), element.ring.symbols, domain=element.ring.domain))


def _kind(node: Any) -> str:
    return type(node).__name__


def _operands(node: Any) -> Sequence[Any]:
    return node.args if _kind(node) in _ARITHMETIC or _function(node) else ()


def _function(node: Any) -> str | None:
    """A Function("sin") of the user's own has the name of sympy's, but no values."""
    name = functions.canonical(_kind(node))
    is_sympys = str(type(node).__module__).startswith("sympy.")
    return name if is_sympys and (name in functions.NAMES or name in ("log2", "log10")) else None


def _operands_first(roots: Sequence[Any]) -> list[Any]:
    """Each subexpression once. sympy's own traversals recurse, and visit shared ones again."""
    order, seen, stack = [], set(), [(root, False) for root in roots]
    while stack:
        node, ready = stack.pop()
        if ready:
            order.append(node)
        elif id(node) not in seen:
            seen.add(id(node))
            stack += [(node, True), *((operand, False) for operand in _operands(node))]
    return order


def _node(build: Builder, node: Any, operands: list[int]) -> int:
    from sympy import Rational

    match kind := _kind(node):
        case "Add" | "UnevaluatedExpr" | "re":
            return build.add(operands)
        case "Mul":
            return reduce(build.mul, operands)
        case "Pow":
            return power(build, *operands)
        case "Pi":
            return build.pi()
        case "Exp1":
            return build.call("exp", build.const(1))
        case "ImaginaryUnit":
            raise InputError("sympy's I is imaginary; use Symbol('I') for a variable")
        case "log" if len(operands) == 2:
            return functions.logarithm(build, *operands)
        case "Float" if abs(node.num.exp) > MAX_NUMBER_BITS:
            raise InputError(f"a number has more than {MAX_NUMBER_BITS:,} bits")
    if name := _function(node):
        return functions.call(build, name, operands)
    if re.fullmatch(f"{functions.JUMPS}|frac|arg", kind.lower()):
        raise InputError(functions.discontinuous(f"sympy's {kind}"))
    if not isinstance(node, Rational) and kind != "Float":
        hint = "; .evalf() makes a number of a constant" if getattr(node, "is_number", False) else ""
        raise InputError(f"sympy's {kind} is not part of a formula that is read{hint}")
    value = Rational(node)
    return build.const(Fraction(int(value.p), int(value.q)))

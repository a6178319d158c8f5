"""Polynomials as flat lists of nodes with exact numbers, so that nothing here parses text."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import isqrt
from typing import Any, Literal, NamedTuple, TypeVar

from ..errors import InputError
from ..limits import MAX_DEGREE, MAX_NODES, MAX_NUMBER_BITS

T = TypeVar("T")
Op = Literal["input", "const", "scale", "add", "mul", "pi", "sqrt", "inverse"]
IRRATIONAL = ("pi", "sqrt", "inverse")  # the last two take a constant
NUMBER_WORK = 5e12  # the sum of each number's bits squared: what folding them may cost in all


class Node(NamedTuple):
    """One operation on earlier nodes. `value` is an input's position, a constant or a scale factor."""

    op: Op
    args: tuple[int, ...] = ()
    value: Fraction | int = 0


@dataclass(frozen=True)
class Formula:
    """One or more polynomials that share subexpressions. `roots` holds each output's node."""

    nodes: tuple[Node, ...]
    roots: tuple[int, ...]

    def fold(
        self,
        inputs: Sequence[T],
        number: Callable[[Fraction], T],
        multiply: Callable[[Any, Any], T] = operator.mul,
        add: Callable[[Any, Any], T] = operator.add,
    ) -> list[T]:
        """Evaluate each output in any ring. `number` makes a ring element of a rational.

        Irrational constants must be gone: `exact.rationalise` replaces them.
        """
        last_use = {arg: k for k, node in enumerate(self.nodes) for arg in node.args}
        last_use.update(dict.fromkeys(self.roots, -1))
        values: list[Any] = []
        for k, (op, args, value) in enumerate(self.nodes):
            result: Any
            if op == "mul":
                result = multiply(values[args[0]], values[args[1]])
            elif op == "scale":
                result = multiply(values[args[0]], number(Fraction(value)))
            elif op == "add":
                result = pairwise_sum([values[arg] for arg in args], add)
            elif op == "input":
                result = inputs[int(value)]
            elif op == "const":
                result = number(Fraction(value))
            else:
                raise ValueError(f"cannot fold the irrational node {op}")
            values.append(result)
            for arg in args:
                if last_use[arg] == k:
                    values[arg] = None
        return [values[root] for root in self.roots]

    def to_json(self) -> dict[str, Any]:
        # Hexadecimal, because Python refuses to convert long decimal integers.
        def row(node: Node) -> list[Any]:
            if node.op in ("const", "scale"):
                return [node.op, *node.args, f"{node.value.numerator:x}/{node.value.denominator:x}"]
            return [node.op, node.value] if node.op == "input" else [node.op, *node.args]

        return {"nodes": [row(node) for node in self.nodes], "roots": list(self.roots)}

    @staticmethod
    def from_json(data: Any, variables: int) -> Formula:
        """Rebuild a polynomial from untrusted JSON, node for node, under the same limits as any other."""
        build = Builder()
        made: list[int] = []
        factors: dict[int, int] = {}  # in each product of constants, which has no degree to limit it

        def earlier(k: Any) -> int:
            if type(k) is not int or not 0 <= k < len(made):
                raise InputError(f"node {len(made)} of the polynomial reads a node that is not before it")
            return made[k]

        def rational(text: str) -> Fraction:
            if len(text) > MAX_NUMBER_BITS:
                raise InputError(f"a number has more than {MAX_NUMBER_BITS:,} bits")
            top, bottom = text.split("/")
            return Fraction(int(top, 16), int(bottom, 16))

        def product(a: int, b: int) -> int:
            if not build.degrees[node := build.unshared_mul(a, b)]:
                factors[node] = factors.get(a, 1) + factors.get(b, 1)
                if factors[node] > MAX_NODES:
                    raise InputError(f"a product has more than {MAX_NODES:,} constant factors")
            return node

        for row in data["nodes"]:
            match row:
                case ["mul", a, b]:
                    made.append(product(earlier(a), earlier(b)))
                case ["scale", a, str(text)]:
                    made.append(build.scale(earlier(a), rational(text)))
                case ["add", *args]:
                    made.append(build.add(map(earlier, args)))
                case ["input", position] if type(position) is int and 0 <= position < variables:
                    made.append(build.input(position))
                case ["const", str(text)]:
                    made.append(build.const(rational(text)))
                case ["pi"]:
                    made.append(build.pi())
                case ["sqrt", a]:
                    made.append(build.sqrt(earlier(a)))
                case ["inverse", a]:
                    made.append(build.inverse(earlier(a)))
                case _:
                    raise InputError(f"node {len(made)} of the polynomial is malformed")
        return build.finish(map(earlier, data["roots"]))


def _fraction(value: Fraction | int) -> Fraction:
    return value if type(value) is Fraction else Fraction(value)


def pairwise_sum(values: list[Any], add: Callable[[Any, Any], Any] = operator.add) -> Any:
    """Add in pairs: a running total would copy a long polynomial once for each term."""
    while len(values) > 1:
        values = [*map(add, values[::2], values[1::2]), *values[len(values) & ~1 :]]
    return values[0]


class Builder:
    """Makes a Formula. Equal nodes are shared, rationals are folded, and limits are enforced.

    Scale factors move outside products, so `2*x*y` and `3*x*y` share `x*y`.
    """

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.degrees: list[int] = []  # as written: cancellation is not noticed
        self._seen: dict[tuple[Any, ...], int] = {}  # by whole numbers, which hash far faster than fractions
        self._work = 0

    def _node(self, node: Node, degree: int) -> int:
        op, args, value = node
        top, bottom = value.as_integer_ratio()
        bits = (abs(top) | bottom).bit_length()
        if bits > MAX_NUMBER_BITS:
            raise InputError(f"a number has more than {MAX_NUMBER_BITS:,} bits")
        self._work += bits * bits
        if self._work > NUMBER_WORK:
            raise InputError("the polynomial has too many very long numbers")
        index = self._seen.setdefault((op, args, top, bottom), len(self.nodes))
        if index == len(self.nodes):
            if degree > MAX_DEGREE:
                raise InputError(f"the degree passes the limit of {MAX_DEGREE:,}")
            if index >= MAX_NODES:
                raise InputError(f"the polynomial passes the limit of {MAX_NODES:,} operations")
            self.nodes.append(node)
            self.degrees.append(degree)
        return index

    def rational(self, a: int) -> Fraction | None:
        """The node's value, if it is a rational constant."""
        return Fraction(self.nodes[a].value) if self.nodes[a].op == "const" else None

    def input(self, position: int) -> int:
        return self._node(Node("input", (), position), 1)

    def const(self, value: Fraction | int) -> int:
        return self._node(Node("const", (), _fraction(value)), 0)

    def scale(self, a: int, factor: Fraction | int) -> int:
        op, args, value = self.nodes[a]
        if op == "const" or not factor:
            return self.const(value * factor)
        if op == "scale":
            a, factor = args[0], factor * value
        return a if factor == 1 else self._node(Node("scale", (a,), _fraction(factor)), self.degrees[a])

    def add(self, terms: Iterable[int]) -> int:
        args = [a for a in terms if self.nodes[a].op != "const" or self.nodes[a].value]
        if all(self.nodes[a].op == "const" for a in args):
            total = self.const(0)
            for a in args:  # one at a time, so that the limit on numbers applies as the sum grows
                total = self.const(self.nodes[total].value + self.nodes[a].value)
            return total
        if len(args) == 1:
            return args[0]
        return self._node(Node("add", tuple(args)), max(self.degrees[a] for a in args))

    def mul(self, a: int, b: int) -> int:
        left, right = self.nodes[a], self.nodes[b]
        if left.op == "const":
            return self.scale(b, left.value)
        if left.op == "scale":
            return self.scale(self.mul(left.args[0], b), left.value)
        if right.op == "const":
            return self.scale(a, right.value)
        if right.op == "scale":
            return self.scale(self.mul(a, right.args[0]), right.value)
        return self._node(Node("mul", (a, b)), self.degrees[a] + self.degrees[b])

    def unshared_mul(self, a: int, b: int) -> int:
        """A new node, even if this product has one already."""
        self._seen.pop(("mul", (a, b), 0, 1), None)
        return self._node(Node("mul", (a, b)), self.degrees[a] + self.degrees[b])

    def power(self, a: int, exponent: int) -> int:
        """a^exponent, by repeated squaring."""
        if exponent * max(self.degrees[a], 1) > MAX_DEGREE:
            raise InputError(f"the degree passes the limit of {MAX_DEGREE:,}")
        result = self.const(1)
        for bit in f"{exponent:b}":
            result = self.mul(result, result)
            if bit == "1":
                result = self.mul(result, a)
        return result

    def pi(self) -> int:
        return self._node(Node("pi"), 0)

    def sqrt(self, a: int) -> int:
        if self.degrees[a]:
            raise InputError("the square root of a variable is not a polynomial")
        if (value := self.rational(a)) is not None:
            if value < 0:
                raise InputError("the square root of a negative number is not real")
            if (root := Fraction(isqrt(value.numerator), isqrt(value.denominator))) ** 2 == value:
                return self.const(root)
        return self._node(Node("sqrt", (a,)), 0)

    def inverse(self, a: int) -> int:
        if self.degrees[a]:
            raise InputError("division by a variable is not a polynomial")
        if (value := self.rational(a)) == 0:
            raise InputError("division by zero")
        return self._node(Node("inverse", (a,)), 0) if value is None else self.const(1 / value)

    def apply(self, node: Node, args: Sequence[int]) -> int:
        """Make a node like `node`, with other operands."""
        match node.op:
            case "mul":
                return self.mul(*args)
            case "scale":
                return self.scale(args[0], node.value)
            case "add":
                return self.add(args)
            case "input":
                return self.input(int(node.value))
            case "const":
                return self.const(node.value)
            case "pi":
                return self.pi()
            case "sqrt":
                return self.sqrt(args[0])
            case "inverse":
                return self.inverse(args[0])

    def finish(self, roots: Iterable[int]) -> Formula:
        """The polynomial with these outputs, less the nodes that they do not use."""
        return pruned(self.nodes, list(roots))


def pruned(nodes: Sequence[Node], roots: Sequence[int]) -> Formula:
    live = set(roots)
    for k in reversed(range(len(nodes))):
        if k in live:
            live.update(nodes[k].args)
    place = {old: new for new, old in enumerate(sorted(live))}
    kept = (nodes[old] for old in place)
    renumbered = tuple(Node(op, tuple([place[a] for a in args]), value) for op, args, value in kept)
    return Formula(renumbered, tuple(place[root] for root in roots))

"""Formulas as flat lists of nodes with exact numbers, so that nothing here parses text."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import isqrt
from typing import Any, NamedTuple, TypeVar

from ..errors import InputError
from ..limits import MAX_DEGREE, MAX_NODES, MAX_NUMBER_BITS
from .operations import MAXIMA, OPERATIONS

T = TypeVar("T")
ARITHMETIC = frozenset({"input", "const", "scale", "add", "mul"})  # any other node is pi, or in OPERATIONS
NUMBER_WORK = 5e12  # the sum of each number's bits squared: what folding them may cost in all


def no_call(op: str, *operands: Any) -> Any:
    raise ValueError(f"{op} has no value in this ring")


class Node(NamedTuple):
    """One operation on earlier nodes. `value` is an input's position, a constant or a scale factor."""

    op: str
    args: tuple[int, ...] = ()
    value: Fraction | int = 0

    @property
    def operations(self) -> int:
        """A long sum counts as its additions, and a long number as the work of reducing it."""
        bits = max(self.value.numerator.bit_length(), self.value.denominator.bit_length())
        return max(len(self.args) - 1, 1) + (bits // 4096) ** 2

    def evaluate(
        self,
        inputs: Sequence[T],
        operands: list[Any],
        number: Callable[[Fraction], T],
        call: Callable[..., T] = no_call,
    ) -> Any:
        """In any ring. `number` makes an element of a rational, and `call(op, *operands)` any other."""
        op, _, value = self
        if op == "mul":
            return operands[0] * operands[1]
        if op == "scale":
            return operands[0] * number(_fraction(value))
        if op == "add":
            return pairwise_sum(operands)
        if op == "input":
            return inputs[int(value)]
        return number(_fraction(value)) if op == "const" else call(op, *operands)


@dataclass(frozen=True)
class Formula:
    """One or more expressions that share their parts. `roots` holds each output's node."""

    nodes: tuple[Node, ...]
    roots: tuple[int, ...]

    @cached_property
    def varies(self) -> list[bool]:
        """Whether each node reads an input."""
        found: list[bool] = []
        for op, args, _ in self.nodes:
            found.append(op == "input" or any(found[a] for a in args))
        return found

    @cached_property
    def operations(self) -> int:
        """The work of one evaluation."""
        return sum(node.operations for node in self.nodes)

    @cached_property
    def is_rational(self) -> bool:
        """Whether it is a polynomial with rational coefficients, as it is written."""
        return all(node.op in ARITHMETIC for node in self.nodes)

    @property
    def is_polynomial(self) -> bool:
        return self.is_rational or all(
            node.op in ARITHMETIC or not varies for node, varies in zip(self.nodes, self.varies, strict=True)
        )

    def fold(
        self, inputs: Sequence[T], number: Callable[[Fraction], T], call: Callable[..., T] = no_call
    ) -> list[T]:
        """Each output, by `Node.evaluate`. A value is let go once its last reader has it."""
        last_use = {arg: k for k, node in enumerate(self.nodes) for arg in node.args}
        last_use.update(dict.fromkeys(self.roots, -1))
        values: list[Any] = []
        for k, node in enumerate(self.nodes):
            values.append(node.evaluate(inputs, [values[arg] for arg in node.args], number, call))
            for arg in node.args:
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
        """Rebuild a formula from untrusted JSON, node for node, under the same limits as any other."""
        build = Builder()
        made: list[int] = []
        factors: dict[int, int] = {}  # in the longest term of each constant, which has no degree to limit it

        def earlier(k: Any) -> int:
            if type(k) is not int or not 0 <= k < len(made):
                raise InputError(f"node {len(made)} of the formula reads a node that is not before it")
            return made[k]

        def rational(text: str) -> Fraction:
            if len(text) > MAX_NUMBER_BITS:
                raise InputError(f"a number has more than {MAX_NUMBER_BITS:,} bits")
            top, bottom = text.split("/")
            return Fraction(int(top, 16), int(bottom, 16))

        def count_factors(k: int) -> None:
            op, args, _ = build.nodes[k]
            counts = [factors.get(a, 1) for a in args]
            factors[k] = sum(counts) if op == "mul" else max(counts, default=1)
            if factors[k] > MAX_NODES:
                raise InputError(f"a product has more than {MAX_NODES:,} constant factors")

        for row in data["nodes"]:
            match row:
                case ["mul", a, b]:
                    made.append(build.unshared_mul(earlier(a), earlier(b)))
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
                case [str(op), *args] if op in OPERATIONS and len(args) == OPERATIONS[op].arity:
                    made.append(build.call(op, *map(earlier, args)))
                case _:
                    raise InputError(f"node {len(made)} of the formula is malformed")
            if not build.degrees[made[-1]] and made[-1] not in factors:
                count_factors(made[-1])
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
        self.degrees: list[int] = []  # as written, with a function of a variable counted as a variable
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
            raise InputError("the formula has too many very long numbers")
        index = self._seen.setdefault((op, args, top, bottom), len(self.nodes))
        if index == len(self.nodes):
            if degree > MAX_DEGREE:
                raise InputError(f"the degree passes the limit of {MAX_DEGREE:,}")
            if index >= MAX_NODES:
                raise InputError(f"the formula passes the limit of {MAX_NODES:,} operations")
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

    def call(self, op: str, *args: int) -> int:
        """A function from OPERATIONS. On rationals, those with a plain rational value are folded."""
        numbers = [number for number in map(self.rational, args) if number is not None]
        if len(numbers) == len(args) and (value := _rational_value(op, numbers)) is not None:
            return self.const(value)
        return self._node(Node(op, args), int(any(self.degrees[a] for a in args)))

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
        return self.pi() if node.op == "pi" else self.call(node.op, *args)

    def copy(self, formula: Formula, inputs: Sequence[int] | None = None) -> list[int]:
        """Each of a formula's nodes, made again here, with these nodes in place of its inputs."""
        made: list[int] = []
        for node in formula.nodes:
            if inputs is not None and node.op == "input":
                made.append(inputs[int(node.value)])
            else:
                made.append(self.apply(node, [made[a] for a in node.args]))
        return made

    def finish(self, roots: Iterable[int]) -> Formula:
        """The formula with these outputs, less the nodes that they do not use."""
        return pruned(self.nodes, list(roots))


def _rational_value(op: str, numbers: Sequence[Fraction]) -> Fraction | None:
    value = numbers[0]
    if op in MAXIMA:
        sign, left, right = MAXIMA[op]
        return sign * max(left * value, right * numbers[-1])
    if op == "inverse":
        if not value:
            raise InputError("division by zero")
        return 1 / value
    if op == "sqrt":
        if value < 0:
            raise InputError("the square root of a negative number is not real")
        root = Fraction(isqrt(value.numerator), isqrt(value.denominator))
        return root if root**2 == value else None
    return None


def places(nodes: Sequence[Node], roots: Sequence[int]) -> dict[int, int]:
    """The nodes that these roots need, in order, each with its number among them."""
    live = set(roots)
    for k in reversed(range(max(live, default=-1) + 1)):
        if k in live:
            live.update(nodes[k].args)
    return {old: new for new, old in enumerate(sorted(live))}


def pruned(nodes: Sequence[Node], roots: Sequence[int]) -> Formula:
    place = places(nodes, roots)
    kept = (nodes[old] for old in place)
    renumbered = tuple(Node(op, tuple([place[a] for a in args]), value) for op, args, value in kept)
    return Formula(renumbered, tuple(place[root] for root in roots))

"""Formulas, boxes and numbers as text for people. The compiler reads the full text back unchanged."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Context, Decimal, Inexact
from fractions import Fraction
from itertools import groupby

from .formula import Formula
from .problem import Box, Problem

SUM, PRODUCT, POWER, ATOM = range(4)  # how tightly a piece of text binds
LONG = 24  # characters past which a shortened text rounds a number
SWOLLEN, SHORT = 4, 2000  # nodes as written, past which parts are named: times those stored, and besides
Piece = str | tuple[int, int]  # text, or a node and how tightly it must bind to go without parentheses


def number(value: Fraction | int) -> str:
    """The exact decimal if there is one, else a ratio."""
    top, bottom = Decimal(value.numerator), Decimal(value.denominator)  # str() refuses long integers
    context = Context(prec=value.numerator.bit_length() + value.denominator.bit_length())
    decimal = context.divide(top, bottom).normalize(context)
    if context.flags[Inexact]:
        return f"{top}/{bottom}"
    return _decimal(decimal)


def _decimal(value: Decimal) -> str:
    fixed = -5 <= value.adjusted() < max(9, len(value.as_tuple().digits))
    return f"{value:f}" if fixed else f"{value:e}".replace("e+", "e")


def _rounded(value: Fraction | int) -> str:
    """Like `number`, but a long one is cut to ten digits and marked with an ellipsis."""
    if len(text := number(value)) <= LONG:
        return text
    digits, mark, exponent = _decimal(Context(prec=10).divide(value.numerator, value.denominator)).partition(
        "e"
    )
    return f"{digits}…{mark}{exponent}"


def describe_box(variables: Sequence[str], box: Box) -> str:
    """Every variable in input order, with neighbours that share a range listed together."""
    runs = groupby(zip(variables, box, strict=True), key=lambda pair: pair[1])
    return "; ".join(
        f"{', '.join(name for name, _ in run)} in [{_rounded(lo)}, {_rounded(hi)}]" for (lo, hi), run in runs
    )


def describe(problem: Problem, width: int | None = 100) -> list[str]:
    """One `name = text` for each output, as it was written, cut in the middle to fit `width`.

    With no width the text is whole, and shared subexpressions can make it exponentially long.
    """
    writer = Writer(problem.formula, problem.variables)
    roots = zip(problem.outputs, problem.formula.roots, strict=True)
    if width is None:
        return [f"{name} = {''.join(writer.text(root))}" for name, root in roots]
    return [f"{name} = {writer.fitted(root, max(width - len(name) - 3, 20))}" for name, root in roots]


def describe_shared(problem: Problem, width: int) -> list[str]:
    """Like `describe`, but with a line for each shared part if sharing would swell the text."""
    nodes = problem.formula.nodes
    readers = Counter(arg for node in nodes for arg in node.args)
    most = SWOLLEN * (readers.total() + len(problem.outputs)) + SHORT
    sizes: list[int] = []
    for node in nodes:
        sizes.append(min(1 + sum(sizes[arg] for arg in node.args), most))
    if sum(sizes[root] for root in problem.formula.roots) < most:
        return describe(problem, width)
    writer = Writer(problem.formula, problem.variables)
    shared = (k for k, node in enumerate(nodes) if readers[k] > 1 and node.args)
    named = [k for k in shared if nodes[k].op != "scale" and writer.powers[k][1] == 1]
    writer.names = {k: f"%{count}" for count, k in enumerate(named)}
    lines = [
        *zip(problem.outputs, problem.formula.roots, strict=True),
        *((writer.names[k], k) for k in named),
    ]
    return [f"{name} = {writer.fitted(k, width)}" for name, k in lines]


def describe_node(formula: Formula, k: int, variables: Sequence[str], width: int = 60) -> str:
    return Writer(formula, variables).fitted(k, width)


class Writer:
    """Writes lazily from either end, so the work follows the length of what is shown."""

    def __init__(self, formula: Formula, variables: Sequence[str]) -> None:
        self.nodes, self.variables, self.number = formula.nodes, variables, number
        self.names: dict[int, str] = {}  # of the parts that are written elsewhere
        # Each node as a power of another, since a power is stored as its multiplications.
        self.powers: list[tuple[int, int]] = []
        for k, (op, args, _) in enumerate(self.nodes):
            self.powers.append((k, 1))
            if op == "mul":
                (base, m), (other, n) = self.powers[args[0]], self.powers[args[1]]
                if base == other:
                    self.powers[k] = (base, m + n)

    def fitted(self, root: int, width: int) -> str:
        for self.number in (number, _rounded):
            whole, complete = self._take(root, width, backwards=False)
            if complete:
                return "".join(whole)
        head = "".join(self._take(root, (width - 1) * 2 // 3, backwards=False)[0])
        tail = "".join(self._take(root, width - 1 - len(head), backwards=True)[0][::-1])
        return f"{head}…{tail}"

    def _take(self, root: int, room: int, *, backwards: bool) -> tuple[list[str], bool]:
        """The pieces from one end that fit in `room`, cut at a sign if possible, and whether they are all."""
        taken: list[str] = []
        for piece in self.text(root, backwards):
            if (room := room - len(piece)) < 0:
                signs = [k + 1 for k, sign in enumerate(taken) if sign in (" + ", " - ")]
                return taken[: max(signs, default=None)], False
            taken.append(piece)
        return taken, True

    def text(self, root: int, backwards: bool = False) -> Iterator[str]:
        stack: list[Iterator[Piece]] = [iter([(root, SUM)])]
        while stack:
            piece = next(stack[-1], None)
            if piece is None:
                stack.pop()
            elif isinstance(piece, str):
                yield piece
            elif piece[0] in self.names and piece[0] != root:
                yield self.names[piece[0]]
            elif self.nodes[piece[0]].op == "add":
                stack.append(self._sum(*piece, backwards))
            else:
                binds, pieces = self._pieces(piece[0])
                pieces = pieces if binds >= piece[1] else ["(", *pieces, ")"]
                stack.append(reversed(pieces) if backwards else iter(pieces))

    def _sum(self, k: int, binds: int, backwards: bool) -> Iterator[Piece]:
        args, step = self.nodes[k].args, -1 if backwards else 1
        opening, closing = ["(", ")"][::step] if binds > SUM else ["", ""]
        yield opening
        for place in range(len(args))[::step]:
            op, _, value = self.nodes[args[place]]
            negative = op in ("const", "scale") and value < 0
            sign = (" - " if negative else " + ") if place else "-" * negative
            term = self._scaled(args[place]) if negative else [(args[place], PRODUCT)]
            yield from [sign, *term][::step]
        yield closing

    def _divides(self, k: int) -> bool:
        return self.nodes[k].op == "inverse" and k not in self.names

    def _scaled(self, k: int) -> list[Piece]:
        """A constant or a scaled node, without its sign."""
        args, size = self.nodes[k].args, abs(Fraction(self.nodes[k].value))
        if not args:
            return [self.number(size)]
        if size != 1 and self._divides(args[0]) and "/" not in self.number(size):
            return [self.number(size), "/", (self.nodes[args[0]].args[0], POWER)]
        return [(args[0], PRODUCT)] if size == 1 else [self.number(size), "*", (args[0], PRODUCT)]

    def _pieces(self, k: int) -> tuple[int, list[Piece]]:
        op, args, value = self.nodes[k]
        base, exponent = self.powers[k]
        if exponent > 1:
            return POWER, [(base, ATOM), f"^{exponent}"]
        if op == "mul" and self._divides(args[1]):
            return PRODUCT, [(args[0], PRODUCT), "/", (self.nodes[args[1]].args[0], POWER)]
        if op == "mul":
            return PRODUCT, [(args[0], PRODUCT), "*", (args[1], PRODUCT)]
        if op == "input":
            return ATOM, [self.variables[int(value)]]
        if op == "pi":
            return ATOM, ["π" if {"pi", "p"} & set(self.variables) else "pi"]
        if op == "pow":
            return POWER, [(args[0], ATOM), "^", (args[1], ATOM)]
        if op == "inverse":
            return PRODUCT, ["1/", (args[0], POWER)]
        if op == "const" and value >= 0 and not set(text := self.number(value)) & set("/e"):
            return ATOM, [text]
        if op in ("const", "scale"):
            return PRODUCT, ["-" * (value < 0), *self._scaled(k)]
        operands: list[Piece] = [piece for a in args for piece in (", ", (a, SUM))]
        mark = "\\" if op in self.variables else ""  # tells the function from a variable of its name
        return ATOM, [f"{mark}{op}(", *operands[1:], ")"]

"""Exact work on formulas: rational stand-ins, values at a point, and expansion."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from math import comb, prod
from typing import Any

import flint
import numpy as np

from ..errors import InputError
from ..limits import MAX_VARIABLES
from .formula import ARITHMETIC, Builder, Formula, no_call
from .intervals import PRECISION, fmpq, fraction, on_balls
from .operations import OPERATIONS, KinkError
from .problem import Box

MOST_BITS = 1 << 20  # of a coefficient in an expansion
MOST_TERMS = 2_000_000  # of one expansion
MOST_BYTES = 1e9  # of the expansions that are alive at once
MPoly = Any  # flint.fmpq_mpoly


class TooLargeError(Exception):
    """Something would take more work or memory than it was allowed."""


def afford(condition: object) -> None:
    if not condition:
        raise TooLargeError


def pinned(formula: Formula, box: Box) -> Formula:
    """With a constant in place of each input whose range is one point."""
    if all(lo < hi for lo, hi in box):
        return formula
    build = Builder()
    made = build.copy(
        formula, [build.input(i) if lo < hi else build.const(lo) for i, (lo, hi) in enumerate(box)]
    )
    return build.finish(made[root] for root in formula.roots)


def rationalise(formula: Formula, box: Box | None = None) -> tuple[Formula, list[float]]:
    """Pin the inputs and, if that leaves a polynomial, put rationals in place of its irrational constants.

    Also bounds how far that moves each output on the box (on [-1, 1] for each input, without one).
    """
    formula = pinned(formula, box or ())
    if formula.is_rational or not formula.is_polynomial:
        return formula, [0.0] * len(formula.roots)
    build, made = Builder(), list[int]()
    # Each ball holds its node's value at every point, with true constants or with their stand-ins.
    balls: list[Any] = []
    moved: list[Any] = []
    with flint.ctx.workprec(PRECISION):
        for node in formula.nodes:
            op, args, value = node
            ball, shift = _enclose(op, fmpq(value), [balls[a] for a in args], [moved[a] for a in args])
            if op == "input" and box:
                ball = flint.arb(fmpq(box[int(value)][0])).union(flint.arb(fmpq(box[int(value)][1])))
            if not ball.is_finite():
                raise InputError("a constant divides by zero, or takes a function outside its domain")
            if op in ARITHMETIC:
                made.append(build.apply(node, [made[a] for a in args]))
            else:
                mantissa, exponent = ball.mid().man_exp()
                if abs(exponent) > 100 * PRECISION:
                    raise InputError("a constant is too large or too small")
                made.append(build.const(int(mantissa) * Fraction(2) ** int(exponent)))
            balls.append(ball)
            moved.append(shift)
        errors = [2 * float(moved[root].abs_upper()) + 5e-324 for root in formula.roots]
    return build.finish(made[root] for root in formula.roots), errors


def _enclose(op: str, value: Any, balls: list[Any], moved: list[Any]) -> tuple[Any, Any]:
    """A node's ball, and a bound on how far the stand-ins move it, from those of its operands."""
    zero = flint.arb(0)
    if op == "mul":
        return balls[0] * balls[1], balls[0].abs_upper() * moved[1] + balls[1].abs_upper() * moved[0]
    if op == "add":
        return sum(balls, zero), sum(moved, zero)
    if op == "scale":
        return balls[0] * value, moved[0] * abs(value)
    if op in ("const", "input"):
        return (flint.arb(value) if op == "const" else flint.arb(0, 1)), zero
    try:
        ball = OPERATIONS[op].exact(*balls) if balls else flint.arb.pi()
    except KinkError:
        ball = on_balls(op, *balls)
    return ball, ball.rad()


def balls_at(formula: Formula, point: Sequence[Any]) -> list[Any]:
    """A ball around each output, at FLINT's precision. A coordinate is a ball, or an array of them."""

    def call(op: str, *operands: Any) -> Any:
        return np.frompyfunc(partial(on_balls, op), len(operands), 1)(*operands) if operands else on_balls(op)

    return formula.fold(point, lambda value: flint.arb(fmpq(value)), call)


def evaluate(polynomial: Formula, point: Sequence[Fraction | float]) -> list[Fraction]:
    """Each output of a rational polynomial at a point, exactly."""
    return [fraction(value) for value in polynomial.fold([fmpq(x) for x in point], fmpq)]


def ring(variables: int) -> Any:
    return flint.fmpq_mpoly_ctx.get(("v", variables), "lex")


class Allowance:
    """Arithmetic on expanded polynomials, until a set amount of work or of memory is spent."""

    def __init__(self, work: float, context: Any) -> None:
        self.left, self.context, self.room = work, context, MOST_BYTES
        self.term: float = 1 + context.nvars() / 64  # a term stores an exponent for every variable
        self.bits = 0  # of the longest coefficient of any output that was expanded

    def spend(self, terms: float) -> None:
        self.left -= terms * self.term
        afford(self.left >= 0)

    def bytes(self, terms: int, bits: int) -> float:
        return terms * (64 * self.term + bits / 8)

    def multiply(self, a: MPoly, b: MPoly, bits: int = 0) -> MPoly:
        """`bits` bounds the length of the product's coefficients, where that is known."""
        if pairs := len(a) * len(b):
            # The middle coefficient stands for the length of all, since reading each would cost more.
            usual = a.coefficient(len(a) // 2).height_bits() + b.coefficient(len(b) // 2).height_bits()
            self.spend(pairs * (1 + max(usual, bits - 4096) / 512))
            most = min(MOST_TERMS, self.room / self.bytes(1, bits))
            afford(pairs <= most or _possible_terms(a, b) <= most)
        return a * b

    def add(self, a: MPoly, b: MPoly) -> MPoly:
        self.spend((len(a) + len(b)) / 4)
        return a + b

    def subtract(self, a: MPoly, b: MPoly) -> MPoly:
        """Of formulas that were expanded here. A long number in one lengthens every term of the other."""
        terms = len(a) + len(b)
        afford(terms * self.bits / 8 <= MOST_BYTES)
        self.spend(terms * (self.bits // 4096) ** 2)
        return self.add(a, -b)

    def expand(
        self, formula: Formula, inputs: Sequence[MPoly], call: Callable[..., MPoly] = no_call
    ) -> list[MPoly]:
        """Each output, with `inputs` substituted. Without `call`, it must be a rational polynomial."""

        def held(value: MPoly) -> _Held:
            size, denominator = sum(map(abs, value.coeffs()), flint.fmpq(0)), flint.fmpz(1)
            for coefficient in value.coeffs():
                denominator = denominator.lcm(coefficient.q)
            return _Held(self, value, size.p.bit_length() - size.q.bit_length() + 1, denominator)

        roots = formula.fold(
            list(map(held, inputs)),
            lambda number: held(self.context.constant(fmpq(number))),
            lambda op, *operands: held(call(op, *(operand.value for operand in operands))),
        )
        self.bits = max([self.bits, *(_bits(root.scale, root.denominator) for root in roots)])
        return [root.value for root in roots]


class _Held:
    """An expansion that takes up an allowance's room while it lives.

    Its coefficients are whole multiples of 1/`denominator`, and their sizes sum to at most 2^`scale`.
    So their length is known before an operation, and a short file cannot ask for huge numbers.
    """

    __slots__ = ("allowance", "bytes", "denominator", "scale", "value")

    def __init__(self, allowance: Allowance, value: MPoly, scale: int, denominator: Any) -> None:
        self.allowance, self.value, self.scale, self.denominator = allowance, value, scale, denominator
        bits = _bits(scale, denominator)
        self.bytes = allowance.bytes(len(value), bits)
        allowance.room -= self.bytes
        afford(allowance.room >= 0 and bits <= MOST_BITS)
        allowance.spend((len(value) + 1) * (bits // 4096) ** 2)  # long fractions are slow to reduce

    def __del__(self) -> None:
        self.allowance.room += self.bytes

    def __mul__(self, other: _Held) -> _Held:
        sizes = self.scale + other.scale, self.denominator * other.denominator
        return _Held(self.allowance, self.allowance.multiply(self.value, other.value, _bits(*sizes)), *sizes)

    def __add__(self, other: _Held) -> _Held:
        sizes = max(self.scale, other.scale) + 1, self.denominator.lcm(other.denominator)
        afford(self.allowance.bytes(len(self.value) + len(other.value), _bits(*sizes)) <= self.allowance.room)
        return _Held(self.allowance, self.allowance.add(self.value, other.value), *sizes)


def _bits(scale: int, denominator: Any) -> int:
    return max(scale, 0) + int(denominator.bit_length())


def _possible_terms(a: MPoly, b: MPoly) -> int:
    """How many monomials have degrees that could occur in a·b."""
    degrees = [int(m + n) for m, n in zip(a.degrees(), b.degrees(), strict=True) if m + n]
    total = int(a.total_degree() + b.total_degree())
    return min(prod(n + 1 for n in degrees), comb(total + len(degrees), total))


def unit_inputs(box: Box, context: Any) -> list[MPoly]:
    """x = centre + radius * u for each side of the box, with u the ring's first generators."""
    return [context.gen(i) * fmpq((hi - lo) / 2) + fmpq((hi + lo) / 2) for i, (lo, hi) in enumerate(box)]


def differences(a: Formula, b: Formula, inputs: int, work: float) -> Iterator[MPoly]:
    """Each output's a - b, expanded, with each distinct call of a function as one more variable.

    Where that is zero, the two are equal wherever both are defined.
    """
    calls = sum(node.op not in ARITHMETIC for formula in (a, b) for node in formula.nodes)
    afford(calls <= MAX_VARIABLES)
    allowance = Allowance(work, ring(inputs + calls))
    variables, known = allowance.context.gens(), dict[tuple[str, ...], int]()

    def call(op: str, *operands: MPoly) -> MPoly:
        allowance.spend(16 * sum(map(len, operands)))
        texts = list(map(str, operands))
        allowance.room -= sum(map(len, texts))  # they are kept to the end
        return variables[inputs + known.setdefault((op, *texts), len(known))]

    left, right = (allowance.expand(formula, variables[:inputs], call) for formula in (a, b))
    # One at a time, since many outputs may share a long expansion.
    return map(allowance.subtract, left, right)

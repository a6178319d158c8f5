"""Exact work on polynomials: rational stand-ins, values at a point, and expansion."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from math import comb, prod
from typing import Any

import flint

from ..errors import InputError
from .formula import IRRATIONAL, Builder, Formula
from .problem import Box

PRECISION = 256  # bits kept of an irrational constant
MOST_BITS = 1 << 20  # of a coefficient in an expansion
MOST_TERMS = 2_000_000  # of one expansion
MOST_BYTES = 1e9  # of the expansions that are alive at once
MPoly = Any  # flint.fmpq_mpoly


class TooLargeError(Exception):
    """Something would take more work or memory than it was allowed."""


def afford(condition: object) -> None:
    if not condition:
        raise TooLargeError


def fmpq(value: Fraction | float) -> Any:
    return flint.fmpq(*value.as_integer_ratio())


def fraction(value: Any) -> Fraction:
    return Fraction(int(value.p), int(value.q))


def rationalise(polynomial: Formula, box: Box | None = None) -> tuple[Formula, list[float]]:
    """Put rationals in place of irrational constants, and of inputs that the box pins to one value.

    Also bounds how far that moves each output on the box (on [-1, 1] for each input, without one).
    """
    pinned = {i: lo for i, (lo, hi) in enumerate(box or ()) if lo == hi}
    if not pinned and not any(node.op in IRRATIONAL for node in polynomial.nodes):
        return polynomial, [0.0] * len(polynomial.roots)
    build, made = Builder(), list[int]()
    # Each ball holds its node's value at every point, with true constants or with their stand-ins.
    balls: list[Any] = []
    moved: list[Any] = []
    with flint.ctx.workprec(PRECISION):
        for node in polynomial.nodes:
            op, args, value = node
            ball, shift = _enclose(op, fmpq(value), [balls[a] for a in args], [moved[a] for a in args])
            if op == "input" and box:
                ball = flint.arb(fmpq(box[int(value)][0])).union(flint.arb(fmpq(box[int(value)][1])))
            if not ball.is_finite():
                raise InputError("a constant divides by zero, or takes the square root of a negative number")
            if op in IRRATIONAL:
                mantissa, exponent = ball.mid().man_exp()
                if abs(exponent) > 100 * PRECISION:
                    raise InputError("a constant is too large or too small")
                made.append(build.const(int(mantissa) * Fraction(2) ** int(exponent)))
            elif op == "input" and value in pinned:
                made.append(build.const(pinned[int(value)]))
            else:
                made.append(build.apply(node, [made[a] for a in args]))
            balls.append(ball)
            moved.append(shift)
        errors = [2 * float(moved[root].abs_upper()) + 5e-324 for root in polynomial.roots]
    return build.finish(made[root] for root in polynomial.roots), errors


def _enclose(op: str, value: Any, balls: list[Any], moved: list[Any]) -> tuple[Any, Any]:
    """A node's ball, and a bound on how far the stand-ins move it, from those of its operands."""
    zero = flint.arb(0)
    if op in IRRATIONAL:
        ball = flint.arb.pi() if op == "pi" else balls[0].sqrt() if op == "sqrt" else 1 / balls[0]
        return ball, ball.rad()
    if op == "mul":
        return balls[0] * balls[1], balls[0].abs_upper() * moved[1] + balls[1].abs_upper() * moved[0]
    if op == "add":
        return sum(balls, zero), sum(moved, zero)
    if op == "scale":
        return balls[0] * value, moved[0] * abs(value)
    return (flint.arb(value) if op == "const" else flint.arb(0, 1)), zero


def enclose(polynomial: Formula, point: Sequence[Fraction]) -> list[Any]:
    """A ball around each output at a point, at FLINT's current precision. Constants may be irrational."""
    balls: list[Any] = []
    for op, args, value in polynomial.nodes:
        read = [balls[a] for a in args]
        is_input = op == "input"
        balls.append(
            flint.arb(fmpq(point[int(value)])) if is_input else _enclose(op, fmpq(value), read, read)[0]
        )
    return [balls[root] for root in polynomial.roots]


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

    def expand(self, polynomial: Formula, inputs: Sequence[MPoly]) -> list[MPoly]:
        """Each output of a rational polynomial, with `inputs` substituted."""

        def held(value: MPoly) -> _Held:
            size, denominator = sum(map(abs, value.coeffs()), flint.fmpq(0)), flint.fmpz(1)
            for coefficient in value.coeffs():
                denominator = denominator.lcm(coefficient.q)
            return _Held(self, value, size.p.bit_length() - size.q.bit_length() + 1, denominator)

        roots = polynomial.fold(list(map(held, inputs)), lambda c: held(self.context.constant(fmpq(c))))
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

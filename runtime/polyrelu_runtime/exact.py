"""Exact work on polynomials: rational stand-ins, values at a point, and expansion."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import flint

from .errors import InputError
from .polynomial import IRRATIONAL, Builder, Polynomial
from .statement import Box

PRECISION = 256  # bits kept of an irrational constant
MPoly = Any  # flint.fmpq_mpoly


class TooLargeError(Exception):
    """An expansion would take more work than it was allowed."""


def fmpq(value: Fraction | float) -> Any:
    return flint.fmpq(*value.as_integer_ratio())


def fraction(value: Any) -> Fraction:
    return Fraction(int(value.p), int(value.q))


def rationalise(polynomial: Polynomial, box: Box | None = None) -> tuple[Polynomial, list[float]]:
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


def evaluate(polynomial: Polynomial, point: Sequence[Fraction | float]) -> list[Fraction]:
    """Each output of a rational polynomial at a point, exactly."""
    return [fraction(value) for value in polynomial.fold([fmpq(x) for x in point], fmpq)]


def ring(variables: int) -> Any:
    return flint.fmpq_mpoly_ctx.get(("v", variables), "lex")


class Allowance:
    """Arithmetic on expanded polynomials, until a set amount of work is spent."""

    def __init__(self, work: float, context: Any) -> None:
        self.left, self.context = work, context
        self.term = 1 + context.nvars() / 64  # a term stores an exponent for every variable

    def spend(self, terms: float) -> None:
        self.left -= terms * self.term
        if self.left < 0:
            raise TooLargeError

    def multiply(self, a: MPoly, b: MPoly) -> MPoly:
        if pairs := len(a) * len(b):
            # The middle coefficient stands for the length of all, since reading each would cost more.
            bits = a.coefficient(len(a) // 2).height_bits() + b.coefficient(len(b) // 2).height_bits()
            self.spend(pairs * (1 + bits / 512))
        return a * b

    def add(self, a: MPoly, b: MPoly) -> MPoly:
        self.spend((len(a) + len(b)) / 4)
        return a + b

    def expand(self, polynomial: Polynomial, inputs: Sequence[MPoly]) -> list[MPoly]:
        """Each output of a rational polynomial, with `inputs` substituted."""
        return polynomial.fold(
            inputs, lambda value: self.context.constant(fmpq(value)), self.multiply, self.add
        )


def unit_inputs(box: Box, context: Any) -> list[MPoly]:
    """x = centre + radius * u for each side of the box, with u the ring's first generators."""
    return [context.gen(i) * fmpq((hi - lo) / 2) + fmpq((hi + lo) / 2) for i, (lo, hi) in enumerate(box)]

"""Interval arithmetic with rational ends, so that 0.09 - x² is seen to reach zero and go no lower."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cache, lru_cache
from itertools import product
from typing import Any

import flint

from .formula import Formula
from .operations import ANY, MAXIMA, OPERATIONS, KinkError

PRECISION = 256  # bits of a function's value
LONGEST = 2048  # bits of an end, past which it is rounded outwards
MOST_EXPONENT = 1 << 18  # binary; a larger value counts as unbounded, and a smaller one is rounded outwards


class UndefinedError(ArithmeticError):
    """A function may have a pole in an interval, or a value too large to hold."""


def fmpq(value: Fraction | float) -> Any:
    return flint.fmpq(*value.as_integer_ratio())


def fraction(value: Any) -> Fraction:
    return Fraction(int(value.p), int(value.q))


def _below(ball: Any) -> Any:
    """A rational that is at most every number in the ball."""
    if not ball.is_finite():
        raise UndefinedError
    mantissa, exponent = ball.lower().man_exp()
    if exponent > MOST_EXPONENT:
        raise UndefinedError
    if exponent + mantissa.bit_length() < -MOST_EXPONENT:
        mantissa, exponent = (-1 if mantissa < 0 else 0), -MOST_EXPONENT
    return mantissa * flint.fmpq(2) ** int(exponent)


class Interval:
    """`t * t`, of one object, is a square. A plain number may stand on the right of an operator."""

    __slots__ = ("hi", "lo")

    def __init__(self, lo: Any, hi: Any) -> None:
        if max(lo.height_bits(), hi.height_bits()) > LONGEST:
            with flint.ctx.workprec(PRECISION):
                lo, hi = _below(flint.arb(lo)), -_below(flint.arb(-hi))
        self.lo, self.hi = lo, hi

    @staticmethod
    def between(lo: Fraction | float, hi: Fraction | float) -> Interval:
        return Interval(fmpq(lo), fmpq(hi))

    @staticmethod
    def point(value: Interval | Fraction | float) -> Interval:
        return value if isinstance(value, Interval) else Interval.between(value, value)

    @staticmethod
    def around(ball: Any) -> Interval:
        with flint.ctx.workprec(PRECISION):
            return Interval(_below(ball), -_below(-ball))

    @staticmethod
    def pi() -> Interval:
        with flint.ctx.workprec(PRECISION):
            return Interval.around(flint.arb.pi())

    def ball(self) -> Any:
        return flint.arb(self.lo).union(flint.arb(self.hi))

    def __neg__(self) -> Interval:
        return Interval(-self.hi, -self.lo)

    def __add__(self, other: Interval | int) -> Interval:
        other = Interval.point(other)
        return Interval(self.lo + other.lo, self.hi + other.hi)

    def __sub__(self, other: Interval | int) -> Interval:
        return self + -other

    def __mul__(self, other: Interval | Fraction | int) -> Interval:
        other = Interval.point(other)
        corners = [a * b for a in (self.lo, self.hi) for b in (other.lo, other.hi)]
        least = max(min(corners), flint.fmpq(0)) if other is self else min(corners)
        return Interval(least, max(corners))

    def step(self) -> Interval:
        """The slopes of max(t, 0). At zero itself both count."""
        return Interval.between(int(self.lo > 0), int(self.hi >= 0))

    def clipped(self, ends: tuple[float, float]) -> Interval:
        lo, hi = self.lo, self.hi
        if ends[0] != ANY[0]:
            lo, hi = max(lo, fmpq(ends[0])), max(hi, fmpq(ends[0]))
        if ends[1] != ANY[1]:
            lo, hi = min(lo, fmpq(ends[1])), min(hi, fmpq(ends[1]))
        return Interval(lo, hi)

    def of(self, op: str, *others: Interval | Fraction | int) -> Interval:
        """A function's values. Past a closed end of its domain, it is taken to keep its value there."""
        row = OPERATIONS[op]
        first, rest = self.clipped(row.domain), list(map(Interval.point, others))
        holds_zero = first.lo <= 0 <= first.hi
        if row.pole_at_zero and holds_zero and not any(exponent.lo > 0 for exponent in rest):
            raise UndefinedError
        ends = [{operand.lo, operand.hi} for operand in (first, *rest)]
        for each in ends if row.turns_at_zero else ():
            each.add(min(max(flint.fmpq(0), min(each)), max(each)))
        found = [_at(op, *corner) for corner in product(*ends)]
        if row.phase is not None:
            turns = first._multiples_of_pi(row.phase)
            if turns and row.image == ANY:
                raise UndefinedError
            found += [Interval.point(-1 if k % 2 else 1) for k in turns[:2]]
        return Interval(min(each.lo for each in found), max(each.hi for each in found)).clipped(row.image)

    def _multiples_of_pi(self, phase: Fraction) -> range:
        """Every whole k for which (k + phase)·π may lie in the interval."""
        turns = self * _half_turns() + Interval.point(-phase)
        return range(int(turns.lo.ceil()), int(turns.hi.floor()) + 1)


@cache
def _half_turns() -> Interval:
    return Interval.pi().of("inverse")


@lru_cache(4096)
def _at(op: str, *point: Any) -> Interval:
    """A function at one point: exactly, where that is rational."""
    if op in MAXIMA:
        sign, left, right = MAXIMA[op]
        value = sign * max(left * point[0], right * point[-1])
        return Interval(value, value)
    if op == "inverse":
        return Interval(1 / point[0], 1 / point[0])
    if op == "pow" and not point[0]:
        return Interval.point(0)
    with flint.ctx.workprec(PRECISION + max(number.height_bits() for number in point).bit_length()):
        ball = OPERATIONS[op].exact(*map(flint.arb, point))
        if not ball.is_finite():  # a long number next to the end of the domain
            with flint.ctx.workprec(4 * LONGEST):
                ball = OPERATIONS[op].exact(*map(flint.arb, point))
        return Interval.around(ball)


def on_intervals(op: str, *operands: Interval) -> Interval:
    return operands[0].of(op, *operands[1:]) if operands else Interval.pi()


def enclose(formula: Formula, box: Sequence[Interval]) -> list[Interval]:
    """Each output's range on a box. Raises UndefinedError if a function may have a pole there."""
    return formula.fold(box, Interval.point, call=on_intervals)


def on_balls(op: str, *operands: Any) -> Any:
    """A function of balls, which may reach a little past its domain. It is not finite at a pole."""
    if not operands:
        return flint.arb.pi()
    with suppress(KinkError):
        if (ball := OPERATIONS[op].exact(*operands)).is_finite():
            return ball
    try:
        return on_intervals(op, *map(Interval.around, operands)).ball()
    except UndefinedError:
        return flint.arb.nan()

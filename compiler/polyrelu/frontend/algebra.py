"""Ways of building nodes that several readers share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cache, reduce
from itertools import compress

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.function.formula import Builder
from polyrelu_runtime.limits import MAX_DEGREE

from .limits import MAX_TERMS

ExactTerm = tuple[Sequence[int], Fraction]  # exponents and coefficient


def power(build: Builder, base: int, exponent: int) -> int:
    """One node to the power of another. A whole power is multiplications, and so allows a negative base."""
    value, constant = build.rational(exponent), not build.degrees[base]
    if value is None or value.denominator > 1:
        op, args, _ = build.nodes[base]
        if op == "exp" and build.rational(args[0]) == 1:
            return build.call("exp", exponent)
        if value is None or value.denominator > 2 or not (constant or value.numerator == 1):
            return build.call("pow", base, exponent)
        base = build.call("sqrt", base)
    if constant and abs(value.numerator) > MAX_DEGREE:
        raise InputError(f"the power of a number passes the limit of {MAX_DEGREE:,}")
    return build.power(build.call("inverse", base) if value < 0 else base, abs(value.numerator))


def minus(build: Builder, a: int, b: int) -> int:
    return build.add([a, build.scale(b, -1)])


def quotient(build: Builder, a: int, b: int) -> int:
    return build.mul(a, build.call("inverse", b))


def affine(build: Builder, node: int, scale: Fraction, offset: Fraction) -> int:
    return build.add([build.scale(node, scale), build.const(offset)])


def products(build: Builder, inputs: Sequence[int], rows: Iterable[Sequence[int]]) -> Iterator[int]:
    """inputs^exponents, for each row of exponents."""
    raised = cache(build.power)
    for count, exponents in enumerate(rows):
        if count == MAX_TERMS:
            raise InputError(f"the polynomial passes the limit of {MAX_TERMS:,} terms")
        factors = [raised(x, int(k)) for x, k in compress(zip(inputs, exponents, strict=True), exponents)]
        yield reduce(build.mul, factors or [build.const(1)])


def monomials(build: Builder, inputs: Sequence[int], terms: Iterable[ExactTerm]) -> int:
    """The sum of coefficient * inputs^exponents."""
    kept = [term for term in terms if term[1]]
    nodes = products(build, inputs, (exponents for exponents, _ in kept))
    return build.add([build.scale(node, c) for node, (_, c) in zip(nodes, kept, strict=True)])

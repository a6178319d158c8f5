"""An output that is a sum of products of two different inputs, from the inputs' binary digits.

A network needs two squares for each product. Here a digit serves every product that its input is in, so one
branch of the solver's search narrows them all.
"""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from ..function.exact import Allowance, TooLargeError, rationalise, ring
from ..function.formula import Formula
from ..function.intervals import fmpq
from ..function.problem import Box
from ..proof.chebyshev import terms_of
from .system import Exact, Form, Kind, System, combine

WORK = 1e6  # of the expansion
MOST_DIGITS = 40  # of a product; a solver's tolerance is far coarser


class Bilinear(NamedTuple):
    """Coefficients by the inputs that they multiply, each of which runs over [0, 1]."""

    terms: dict[tuple[int, ...], Exact]
    error: Exact  # from the rationals that stand for irrational constants
    digits: int  # of each product's two factors together


class Digits:
    """An input's place in [0, 1] is its first k `digits`, plus rests[k]/2^k."""

    def __init__(self, system: System, place: Form) -> None:
        self.system, self.place, self.digits, self.rests = system, place, list[Form](), [place]

    def first(self, count: int) -> tuple[list[Form], Form]:
        while len(self.digits) < count:
            digit, rest = (self.system.share(self.system.unit, kind) for kind in (Kind.BINARY, Kind.SHARE))
            self.system.equal(combine((2, self.rests[-1])), combine((1, digit), (1, rest)))
            self.digits.append(digit)
            self.rests.append(rest)
        return self.digits[:count], self.rests[count]


def bilinear(formula: Formula, box: Box, bound: float, most: int) -> Bilinear | None:
    """The formula's one output, if it is such a sum, with enough digits to be off by at most twice the bound.

    It may have `most` products: a product of two long sums has very many, and is better left to its squares.
    """
    formula, (moved,) = rationalise(formula, box)
    degrees: list[int] = []
    for op, args, _ in formula.nodes:
        found = [degrees[a] for a in args]
        degrees.append(sum(found) if op == "mul" else max(found, default=int(op == "input")))
    if not formula.is_rational or degrees[formula.roots[0]] != 2:
        return None
    with suppress(TooLargeError):
        allowance = Allowance(WORK, ring(len(box)))
        places = zip(box, allowance.context.gens(), strict=True)
        (expanded,) = allowance.expand(formula, [fmpq(lo) + fmpq(hi - lo) * u for (lo, hi), u in places])
        terms = {
            tuple(i for i, n in key for _ in range(n)): c for key, c in terms_of(expanded, allowance).items()
        }
        pairs = [inputs for inputs in terms if len(inputs) == 2]
        if len(pairs) > most or any(i == j for i, j in pairs):
            return None
        size, room = sum(abs(terms[pair]) for pair in pairs), 2 * (fmpq(bound) - fmpq(moved))
        for digits in range(MOST_DIGITS):
            if size <= 4 * 2**digits * room:  # McCormick's rows leave a quarter of what the digits leave
                return Bilinear(terms, fmpq(moved), digits)
    return None


def products(system: System, output: Bilinear, inputs: list[Digits]) -> Form:
    """The output, which can take its true value at every point."""
    parts = []
    for factors, coefficient in output.terms.items():
        if len(factors) == 2:
            left, right = (inputs[i] for i in factors)
            parts.append((coefficient, _product(system, left, right, output.digits)))
        else:
            parts.append((coefficient, inputs[factors[0]].place if factors else system.unit))
    return combine(*parts)


def _product(system: System, left: Digits, right: Digits, count: int) -> Form:
    """Left's digits times right, then right's digits times the rest of left, then rest times rest."""
    (own, rest), (others, other_rest) = left.first(count - count // 2), right.first(count // 2)
    pairs = [*((digit, right.place) for digit in own), *((digit, rest) for digit in others)]
    parts = [(fmpq(0.5**k), _mccormick(system, *pair)) for k, pair in enumerate(pairs, 1)]
    return combine(*parts, (fmpq(0.5**count), _mccormick(system, rest, other_rest)))


def _mccormick(system: System, a: Form, b: Form) -> Form:
    """Within a quarter of a·b, and exactly that if either is 0 or 1."""
    product = system.share(a)
    system.at_least(b, product)
    system.at_least(product, combine((1, a), (1, b), (-1, system.unit)))
    return product

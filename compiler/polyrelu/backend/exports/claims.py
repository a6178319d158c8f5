"""Claims, such as `xn + 2*yn <= x + 4`, read as exact linear inequalities."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from polyrelu_runtime.errors import InputError, listing
from polyrelu_runtime.function.exact import rationalise
from polyrelu_runtime.function.problem import Box
from polyrelu_runtime.limits import MAX_VARIABLES

from ...frontend import read
from .linear import CONSTANT, Linear

RELATION = "<=|>=|[<>≤≥]"
WIDEST_RATIO = 1e100  # of two weights, so that each fits float64 with room to spare
Terms = tuple[tuple[int, Fraction], ...]  # each quantity's position and weight; the first weight is 1


class Claim(NamedTuple):
    """A weighted sum of quantities is at least the threshold (`floor`), or at most it."""

    text: str
    terms: Terms
    floor: bool
    threshold: Fraction
    error: Fraction = Fraction(0)  # how far the stand-ins for irrational constants may move the sum


def read_claims(text: str, names: Sequence[str], box: Box) -> list[Claim]:
    """One claim, or two for `0 <= f <= 1`. `box` holds the quantities. A repeated name means the first."""
    parts = _split(text, names)
    sides, relations = parts[::2], parts[1::2]
    if not relations or any(not side or ("=" in side and side not in names) for side in sides):
        raise InputError(f"the claim {text!r} is not an inequality; write it like '{names[0]} >= -0.02'")
    try:
        forms = [_linear(side, names, box) for side in sides]
    except InputError as fault:
        raise InputError(f"in the claim {text!r}: {fault}") from None
    claims = []
    for relation, ((left, left_error), (right, right_error)) in zip(relations, pairwise(forms), strict=True):
        difference = left - right
        constant = difference.pop(CONSTANT, Fraction(0))
        if not difference:
            raise InputError(f"the claim {text!r} depends on none of {listing(names)}")
        first = difference[min(difference)]
        terms = tuple((k, weight / first) for k, weight in sorted(difference.items()))
        if not all(1 / WIDEST_RATIO < abs(weight) < WIDEST_RATIO for _, weight in terms):
            raise InputError(f"the weights in the claim {text!r} differ by a factor past {WIDEST_RATIO:g}")
        floor = (relation[0] in ">≥") == (first > 0)
        claims.append(Claim(text, terms, floor, -constant / first, (left_error + right_error) / abs(first)))
    return claims


def _split(text: str, names: Sequence[str]) -> list[str]:
    """Sides and relations in turn. A name that begins the claim may itself hold a relation's sign."""
    text = text.strip()
    lead = max((name for name in names if text.startswith(name)), key=len, default="")
    first, *rest = re.split(f"({RELATION})", text.removeprefix(lead))
    return [part.strip() for part in (lead + first, *rest)]


def _linear(side: str, names: Sequence[str], box: Box) -> tuple[Linear, Fraction]:
    """The side with rational weights, and how far that may be from it."""
    if side in names:  # whatever characters it has
        return Linear.of(names.index(side)), Fraction(0)
    known = [name for name in dict.fromkeys(names) if len(names) <= MAX_VARIABLES or name in side]
    places = list(map(names.index, known))
    # With a line's end it is no file's name. On this box, log(f) is not undefined but merely not linear.
    formula = read(f"{side}\n", variables=known, domain=(1, 2)).problem.formula
    formula, (error,) = rationalise(formula, tuple(box[k] for k in places))
    try:
        (form,) = formula.fold(list(map(Linear.of, places)), Linear.constant)
    except ValueError:
        raise InputError(f"{side} is not linear; compile it as one more output, and name that") from None
    return form, Fraction(error)

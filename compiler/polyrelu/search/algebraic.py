"""Proposes orders of multiplication for a polynomial, each turned into squares in a few ways."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from math import prod

import numpy as np

from polyrelu_runtime.function import exact
from polyrelu_runtime.function.formula import Formula
from polyrelu_runtime.function.intervals import fmpq, fraction
from polyrelu_runtime.function.problem import Box
from polyrelu_runtime.proof.chebyshev import Terms, to_monomials
from polyrelu_runtime.proof.subdivision import Series, negligible

from ..ir.errors import CandidateError
from ..ir.schedule import Schedule
from ..passes import orders
from ..passes.attempt import Candidate, Request
from ..passes.square.products import product_by_product
from ..passes.square.quadratic import lazily
from .contender import Contender
from .settings import Algebra

Ordering = Callable[[Formula], Schedule]


def propose(request: Request, ranking: Sequence[Contender]) -> Iterator[Candidate]:
    target = request.target
    if not target.formula.is_rational:
        return
    if target.monomials and all(
        sum(map(abs, terms.values())) <= fmpq(eps)
        for terms, eps in zip(target.monomials, request.eps, strict=True)
    ):
        nothing = _ordering([{}] * len(request.eps), orders.rows, None)
        yield Candidate("zero", partial(product_by_product, box=target.box), nothing)
    if target.series:
        yield from expanded(request)
    else:
        yield from _along_schedule("grouped rows", cache(partial(_grouped_rows, request)), request)
    products = sum(node.op == "mul" for node in target.formula.nodes)
    short = len(target.formula.nodes) < Algebra.LONGEST_WRITTEN
    if not ranking or (short and products * Algebra.LEAST_PRODUCT < ranking[0].cost.size):
        yield from _along_schedule("as written", Schedule, request)


def _along_schedule(name: str, ordering: Ordering, request: Request) -> Iterator[Candidate]:
    target = request.target
    yield Candidate(name, partial(product_by_product, box=target.box, style="shared"), ordering)
    if len(target.formula.nodes) < Algebra.LONGEST_WRITTEN:
        yield Candidate(name, partial(product_by_product, box=target.box), ordering)


def _ordering(outputs: Sequence[Terms], order: orders.Order, box: Box | None) -> Ordering:
    @cache
    def ordered() -> Schedule:
        terms = [{key: fraction(value) for key, value in output.items()} for output in outputs]
        return Schedule(orders.ordered(terms, order, box))

    return lambda _: ordered()


def _grouped_rows(request: Request, formula: Formula) -> Schedule:
    """For a polynomial too large for a proof by expansion: in the user's variables, less its least terms."""
    outputs = request.target.long_expansion
    if outputs is None:
        raise CandidateError("the polynomial is too large to expand")
    reach, kept, dropped = [float(max(-lo, hi)) for lo, hi in request.target.box], [], []
    for terms, eps in zip(outputs, request.eps, strict=True):
        try:
            sizes = {key: abs(float(c)) * prod(reach[i] ** n for i, n in key) for key, c in terms.items()}
        except OverflowError:
            raise CandidateError("its terms pass the range of float64") from None
        large, lost = negligible(sizes, Algebra.DROPPED_IF_LARGE * eps)
        kept.append({key: fraction(value) for key, value in terms.items() if key in large})
        dropped.append(lost)
    return Schedule(orders.ordered(kept, orders.rows, None), tuple(dropped))


def expanded(request: Request) -> Iterator[Candidate]:
    """The candidates for a proof by expansion."""
    target = request.target
    assert target.series
    squarings = [
        partial(lazily, target=target, accuracy=request.accuracy, share=way) for way in (False, True)
    ]
    short = Algebra.SHARING_NODES + Algebra.SHARING_NODES_PER_OUTPUT * len(request.eps)
    for name, ordering in _orderings(request):
        yield Candidate(name, squarings[0], ordering)
        if len(target.box) > 1 and len(ordering(target.formula).formula.nodes) < short:
            yield Candidate(name, squarings[1], ordering)


def _orderings(request: Request) -> Iterator[tuple[str, Ordering]]:
    target = request.target
    assert target.series and target.monomials
    if len(target.formula.nodes) < Algebra.FEW_TERMS:
        yield "as written", Schedule
    for series in _economised(target.series, request):
        whole, few = series == target.series, sum(map(len, series)) < Algebra.FEW_TERMS
        label = "" if whole else ", economised"
        chebyshev = [{key: fmpq(value) for key, value in terms.items()} for terms in series]
        yield f"Chebyshev division{label}", _ordering(chebyshev, orders.chebyshev_division, target.box)
        if few:
            yield f"Chebyshev tree{label}", _ordering(chebyshev, orders.chebyshev_tree, target.box)
        degree = max((orders.degree(key) for terms in series for key in terms), default=0)
        if degree <= Algebra.HIGHEST_MONOMIAL:
            unlimited = exact.Allowance(np.inf, exact.ring(1))
            monomials = target.monomials if whole else [to_monomials(each, unlimited) for each in chebyshev]
            yield f"grouped rows{label}", _ordering(monomials, orders.rows, target.box)
            if few:
                yield f"Horner{label}", _ordering(monomials, orders.horner, target.box)
                yield f"monomial tree{label}", _ordering(monomials, orders.monomial_tree, target.box)
    # Moving the origin to the centre of the box may have made a short polynomial long.
    short = any(lo + hi for lo, hi in target.box) and target.expansion(False, Algebra.UNCENTRED_WORK)
    if short and Algebra.UNCENTRED_GAIN * sum(map(len, short)) < sum(map(len, target.monomials)):
        yield "Horner, uncentred", _ordering(short, orders.horner, None)
        yield "grouped rows, uncentred", _ordering(short, orders.rows, None)


def _economised(series: list[Series], request: Request) -> Iterator[list[Series]]:
    """The series without their smallest terms."""
    counts: set[int] = set()
    for share in Algebra.DROPPED:
        kept = [negligible(terms, share * eps)[0] for terms, eps in zip(series, request.eps, strict=True)]
        count = sum(map(len, kept))
        nearly_whole = share == Algebra.DROPPED[0]
        if count not in counts and not (nearly_whole and count >= Algebra.LONGEST_WHOLE):
            counts.add(count)
            yield [{key: terms[key] for key in sorted(terms)} for terms in kept]

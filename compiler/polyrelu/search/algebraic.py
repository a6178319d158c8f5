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

from ..analysis.target import highest_degree
from ..ir.errors import CandidateError
from ..ir.schedule import Schedule
from ..passes import orders
from ..passes.attempt import Candidate, Request
from ..passes.square.products import Style, product_by_product
from ..passes.square.quadratic import lazily
from .contender import Contender
from .settings import Algebra, Structure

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
    terms = sum(map(len, target.monomials or target.long_expansion or ()))
    if not ranking or ranking[0].too_deep or terms < Algebra.HOPELESS_TERMS * ranking[0].cost.size:
        if target.series:
            yield from expanded(request)
        if not target.series or (len(target.box) > 2 and terms > Algebra.MID_SIZE):
            rows = cache(partial(_grouped_rows, request))
            yield from (_in_rows(request, rows, style, 1.0) for style in _styles(request))
    products = sum(node.op == "mul" for node in target.formula.nodes)
    short = len(target.formula.nodes) < Algebra.LONGEST_WRITTEN
    if not ranking or (short and products * Algebra.LEAST_PRODUCT < ranking[0].cost.size):
        for style in _styles(request):
            yield Candidate("as written", partial(product_by_product, box=target.box, style=style), Schedule)


def _styles(request: Request) -> list[Style]:
    return (
        ["shared", "balanced"] if len(request.target.formula.nodes) < Algebra.LONGEST_WRITTEN else ["shared"]
    )


def _in_rows(request: Request, rows: Callable[[float], Schedule], style: Style, part: float) -> Candidate:
    """For a proof along the schedule. Small terms get this part of their usual share of the tolerance."""
    squaring = partial(product_by_product, box=request.target.box, style=style)
    return Candidate(
        "grouped rows",
        squaring,
        lambda _: rows(part),
        tighter=lambda factor: _in_rows(request, rows, style, part * factor),
    )


def _ordering(outputs: Sequence[Terms], order: orders.Order, box: Box | None) -> Ordering:
    @cache
    def ordered() -> Schedule:
        terms = [{key: fraction(value) for key, value in output.items()} for output in outputs]
        return Schedule(orders.ordered(terms, order, box))

    return lambda _: ordered()


def _grouped_rows(request: Request, part: float) -> Schedule:
    """Less its least terms. In the user's variables, unless moving the origin makes few more of them."""
    target = request.target
    outputs, box = target.long_expansion, None
    centred = target.long_monomials if len(target.formula.nodes) < Structure.LONGEST else None
    if centred and (not outputs or sum(map(len, centred)) < Algebra.UNCENTRED_GAIN * sum(map(len, outputs))):
        outputs, box = centred, target.box
    if outputs is None:
        raise CandidateError("the polynomial is too large to expand")
    if box and target.series and highest_degree(target.series) <= Algebra.HIGHEST_MONOMIAL:
        series, dropped = zip(*map(_thinned, target.series, part * request.eps), strict=True)
        return Schedule(
            _ordering(list(map(_monomials, series)), orders.shared_rows, box)(target.formula).formula, dropped
        )
    reach, kept, lost = [1.0 if box else float(max(-lo, hi)) for lo, hi in target.box], [], []
    for terms, eps in zip(outputs, request.eps, strict=True):
        try:
            sizes = {key: abs(float(c)) * prod(reach[i] ** n for i, n in key) for key, c in terms.items()}
        except OverflowError:
            raise CandidateError("its terms pass the range of float64") from None
        large, small = _thinned(sizes, part * eps)
        kept.append({key: fraction(value) for key, value in terms.items() if key in large})
        lost.append(small)
    return Schedule(orders.ordered(kept, orders.shared_rows, box), tuple(lost))


def _thinned(terms: Series, eps: float) -> tuple[Series, float]:
    """The large terms and the sum of the rest. Fewer terms leave less of the tolerance to each."""
    choices = (negligible(terms, share * eps) for share in Algebra.DROPPED_IF_LARGE)
    return min(choices, key=lambda each: len(each[0]) / (1 - each[1] / eps) ** Algebra.ELASTICITY)


def _monomials(series: Series) -> Terms:
    exactly = {key: fmpq(series[key]) for key in sorted(series)}
    return to_monomials(exactly, exact.Allowance(np.inf, exact.ring(1)))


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
        if highest_degree(series) <= Algebra.HIGHEST_MONOMIAL:
            monomials = target.monomials if whole else list(map(_monomials, series))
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

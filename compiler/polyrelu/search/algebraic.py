"""Proposes exact or economised schedules, each turned into squares in a few ways."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import prod
from time import perf_counter

import numpy as np

from polyrelu_runtime.function import exact
from polyrelu_runtime.function.formula import Formula
from polyrelu_runtime.function.intervals import fmpq, fraction
from polyrelu_runtime.proof.chebyshev import Terms, to_monomials
from polyrelu_runtime.proof.subdivision import Series, negligible

from ..ir.sampling import Floats
from ..ir.target import LARGE_WORK
from ..passes import schedule as orders
from ..passes.quadratic import square_lazily
from ..passes.square import square
from .candidate import Candidate, Ranked, Request

LONGEST_WRITTEN = 20_000  # nodes; past this the written form is used only if nothing else can be
DEEPEST_MONOMIALS = 16  # past this degree the monomial basis is too ill conditioned to be of use


def propose(request: Request, ranking: Sequence[Ranked]) -> Iterator[Candidate]:
    target = request.target
    if target.monomials and all(
        sum(map(abs, terms.values())) <= fmpq(eps)
        for terms, eps in zip(target.monomials, request.eps, strict=True)
    ):
        zero = orders.schedule([{}] * len(request.eps), orders.rows, None)
        yield Candidate("zero", square(zero, target.box), zero)
    with suppress(OverflowError):  # an expansion's numbers may pass float64 where the written ones do not
        yield from _small(request) if target.series else _large(request)
    best = ranking[0].cost[1] if ranking else np.inf
    products = sum(node.op == "mul" for node in target.formula.nodes)
    if products * 5 < best and (len(target.formula.nodes) < LONGEST_WRITTEN or not ranking):
        yield from _product_by_product("as written", target.formula, request, perf_counter())


def _fractions(outputs: Sequence[Terms]) -> list[orders.Terms]:
    return [{key: fraction(value) for key, value in terms.items()} for terms in outputs]


def _product_by_product(
    name: str, schedule: Formula, request: Request, start: float, dropped: Floats | None = None
) -> Iterator[Candidate]:
    scheduled = perf_counter()
    program = square(schedule, request.target.box, "shared")
    yield Candidate(name, program, schedule, dropped, (scheduled - start, perf_counter() - scheduled))
    if (
        len(program.products) > len({row.value for row in program.products})
        and len(schedule.nodes) < LONGEST_WRITTEN
    ):
        yield Candidate(name, square(schedule, request.target.box), schedule, dropped)


def _large(request: Request) -> Iterator[Candidate]:
    start, box = perf_counter(), request.target.box
    expanded = request.target.expansion(False, min(LARGE_WORK, 1e6 + 300 * len(request.target.formula.nodes)))
    if expanded is None:
        return
    reach, kept, dropped = [float(max(-lo, hi)) for lo, hi in box], [], []
    for terms, eps in zip(_fractions(expanded), request.eps, strict=True):
        sizes = {key: float(abs(value)) * prod(reach[i] ** n for i, n in key) for key, value in terms.items()}
        large, lost = negligible(sizes, 0.25 * eps)
        kept.append({key: value for key, value in terms.items() if key in large})
        dropped.append(lost)
    yield from _product_by_product(
        "grouped rows", orders.schedule(kept, orders.rows, None), request, start, np.array(dropped)
    )


def _small(request: Request) -> Iterator[Candidate]:
    target, seen = request.target, set[Formula]()
    assert target.series and target.monomials

    def squares(name: str, schedule: Formula, start: float) -> Iterator[Candidate]:
        scheduled = perf_counter()
        if schedule not in seen:
            seen.add(schedule)
            small = len(schedule.nodes) < 200 + 20 * len(schedule.roots) and len(target.box) > 1
            for share in (False, True) if small else (False,):
                begun = perf_counter()
                program = square_lazily(schedule, target, request.accuracy, share)
                yield Candidate(name, program, schedule, None, (scheduled - start, perf_counter() - begun))

    if len(target.formula.nodes) < 400:
        yield from squares("as written", target.formula, perf_counter())
    for series in _economised(request):
        allowance = exact.Allowance(np.inf, exact.ring(1))
        whole = series == target.series
        exactly = [{key: fmpq(value) for key, value in terms.items()} for terms in series]
        options: list[tuple[str, orders.Order, list[Terms]]] = [
            ("Chebyshev division", orders.chebyshev_division, exactly)
        ]
        few = sum(map(len, series)) < 400
        options += [("Chebyshev tree", orders.chebyshev_tree, exactly)] * few
        if max((orders.degree(key) for terms in series for key in terms), default=0) <= DEEPEST_MONOMIALS:
            monomials = target.monomials if whole else [to_monomials(terms, allowance) for terms in exactly]
            options += [("grouped rows", orders.rows, monomials)]
            options += [
                ("Horner", orders.horner, monomials),
                ("monomial tree", orders.monomial_tree, monomials),
            ] * few
        for name, order, terms in options:
            start = perf_counter()
            schedule = orders.schedule(_fractions(terms), order, target.box)
            yield from squares(name if whole else f"{name}, economised", schedule, start)
    if any(lo + hi for lo, hi in target.box) and (sparse := target.expansion(False, 1e5)):
        # Moving the origin to the centre of the box may have made a short polynomial long.
        for name, order in (("Horner", orders.horner), ("grouped rows", orders.rows)):
            start = perf_counter()
            if 1.5 * sum(map(len, sparse)) < sum(map(len, target.monomials)):
                yield from squares(
                    f"{name}, uncentred", orders.schedule(_fractions(sparse), order, None), start
                )


def _economised(request: Request) -> Iterator[list[Series]]:
    """The series without their smallest terms. The sum of those overstates the loss, so some go further."""
    assert request.target.series
    counts: set[int] = set()
    for share in (0.02, 0.3, 0.9):
        kept = [
            negligible(terms, share * eps)[0]
            for terms, eps in zip(request.target.series, request.eps, strict=True)
        ]
        count = sum(map(len, kept))
        if count not in counts and (share > 0.1 or count < 60):  # a long series is not worth trying whole
            counts.add(count)
            yield [{key: terms[key] for key in sorted(terms)} for terms in kept]

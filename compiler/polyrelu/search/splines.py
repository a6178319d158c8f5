"""Proposes splines for the terms of a polynomial that are in one variable, and squares for the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
from numpy.polynomial import Chebyshev

from polyrelu_runtime.proof.subdivision import Series

from ..analysis.sampling import Floats
from ..analysis.target import Target
from ..ir.program import ONE, Draft, Program, combine
from ..passes import orders
from ..passes.attempt import Candidate, Request
from . import algebraic
from .contender import Contender
from .curves.curve import Curve, Option
from .curves.folds import best_fold
from .curves.linear import linear
from .curves.quadratic import quadratic
from .ranking import Ranking
from .settings import Separable

GRID = np.sin(np.linspace(-np.pi / 2, np.pi / 2, 1001))


def propose(request: Request, ranking: Sequence[Contender]) -> Iterator[Candidate]:
    series = request.target.series
    if not series or not ranking:
        return
    room = request.room("float32" if request.accuracy > Separable.FLOAT32 else "float64")
    for parts, rest in _separations(series):
        for whole, size in _programs(request, rest):
            curves, base = _absorb(parts, whole)
            left = np.inf if ranking[0].too_deep else ranking[0].cost.size
            left -= Separable.HOPE * size * len(base.atoms) / max(len(whole.atoms), 1)
            for name, kind, order in (("linear spline", linear, 2), ("quadratic spline", quadratic, 3)):
                for share in Separable.SHARES if base.atoms else Separable.SHARES_ALONE:
                    options = _options(curves, room * share, kind, order)
                    if Separable.HOPE * sum(each.size for each in options) < min(
                        left, Separable.LARGEST[order]
                    ):
                        yield Candidate(name, partial(_with_splines, base, curves, options))


Parts = list[tuple[int, int, Chebyshev]]  # output, variable, and the terms in that variable alone


def _separations(series: list[Series]) -> Iterator[tuple[Parts, list[Series]]]:
    """Ways to take out whole one-variable parts: all that are curved, or just those above degree two."""
    seen = set()
    for least in Separable.DEGREES:
        high = (
            (o, key)
            for o, terms in enumerate(series)
            for key in terms
            if len(key) == 1 and key[0][1] >= least
        )
        chosen = tuple(sorted({(output, key[0][0]) for output, key in high}))
        if 0 < len(chosen) <= Separable.MOST_PARTS and chosen not in seen:
            seen.add(chosen)
            rest, parts = [dict(terms) for terms in series], []
            for output, i in chosen:
                top = max(key[0][1] for key in rest[output] if len(key) == 1 and key[0][0] == i)
                coefficients = [rest[output].pop(((i, n),), 0.0) for n in range(1, top + 1)]
                parts.append((output, i, Chebyshev([0.0, *coefficients])))
            if sum(map(len, rest)) <= Separable.LONGEST_REST:
                yield parts, rest


def _programs(request: Request, rest: list[Series]) -> Iterator[tuple[Program, float]]:
    """For what the splines leave: the best algebraic program and the one that leans most on plain
    squares, with their sizes."""
    box = request.target.box
    terms = [{key: Fraction(value) for key, value in part.items()} for part in rest]
    inner = Request(
        Target.part(orders.ordered(terms, orders.chebyshev_tree, box), box),
        request.eps * Separable.REST_SHARE,
    )
    found = Ranking(inner).hear([lambda *_: algebraic.expanded(inner)]) if inner.target.series else []
    sizes = {entry.program: entry.cost.size for entry in found}
    if sizes:
        leanest = min(sizes, key=lambda program: len(program.atoms) - len(_plain_squares(program)))
        yield from ((program, sizes[program]) for program in dict.fromkeys([next(iter(sizes)), leanest]))


def _plain_squares(program: Program) -> dict[int, tuple[int, Chebyshev]]:
    """The squares of a single input that only outputs read, each as that input and its series."""
    read, found = {value for atom in program.atoms for value in atom.form}, {}
    for value, (kind, form, *_) in enumerate(program.atoms, program.inputs):
        if (
            kind == "square"
            and value not in read
            and form.keys() <= {ONE, i := max(form)}
            and i < program.inputs
        ):
            found[value] = i, Chebyshev([form.get(ONE, 0.0), form[i]]) ** 2
    return found


def _absorb(parts: Parts, program: Program) -> tuple[Parts, Program]:
    """A spline takes over the plain squares of its variable at no cost, as in xy = ((x + y)² - x² - y²)/2."""
    outputs, plain, curves = [dict(form) for form in program.outputs], _plain_squares(program), []
    for output, i, curve in parts:
        mine = [value for value in outputs[output] if value in plain and plain[value][0] == i]
        curves.append(
            (output, i, sum((plain[value][1] * outputs[output].pop(value) for value in mine), curve))
        )
    return curves, replace(program, outputs=tuple(outputs)).pruned()


def _options(parts: Parts, room: Floats, kind: Callable[[Curve], Option], order: int) -> list[Option]:
    """With n = mass / error^(1/order) knots for each part, this split of an output's error needs fewest."""
    owners = np.array([output for output, _, _ in parts])
    masses = np.array([Curve(series, GRID, np.ones(len(GRID))).pieces(order)[-1] for _, _, series in parts])
    claims = (masses + 1e-9 * masses.max() + 1e-300) ** (order / (order + 1))
    options = []
    for (_, _, series), error in zip(
        parts, room[owners] * claims / np.bincount(owners, claims)[owners], strict=True
    ):
        curve = Curve(series, GRID, np.full(len(GRID), error))
        choices = [kind(curve)]
        if (
            fold := best_fold(curve)
        ) and not fold.odd:  # an expansion cannot follow a knot that reads a square
            choices.append(fold.around(kind(fold.inner)))
        options.append(min(choices, key=lambda option: option.size))
    return options


def _with_splines(base: Program, parts: Parts, options: list[Option], _: object) -> Program:
    draft = Draft(base.box)
    outputs = draft.include(base, [{i: 1.0} for i in range(base.inputs)])
    for (output, i, _), option in zip(parts, options, strict=True):
        outputs[output] = combine((1.0, outputs[output]), (1.0, option.build().write(draft, {i: 1.0})))
    return draft.finish(outputs)

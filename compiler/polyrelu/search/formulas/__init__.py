"""Proposes programs that follow a formula's own structure, and so serve any formula.

`forms.py` rewrites the formula, and `division.py` finds its curves and shares out the tolerance. Then
`by_parts.py` and `whole.py` are two routes to a program.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import inf

from ...ir.errors import CandidateError
from ...ir.schedule import Schedule
from ...passes.attempt import Candidate, Request
from ..contender import Contender
from ..settings import Formulas
from .by_parts import ByParts, Taste
from .division import Division
from .forms import Variant, variants
from .whole import as_a_whole


def propose(request: Request, ranking: Sequence[Contender]) -> Iterator[Candidate]:
    target = request.target
    if target.formula.is_rational:
        return
    divisions = []
    for variant in variants(target.formula, target.box, request.accuracy):
        try:
            divisions.append(Division(variant, request))
        except CandidateError as fault:
            yield Candidate.failed(f"by parts, {variant.name}", fault)
    divisions.sort(key=lambda division: division.estimate)
    for division in divisions[: Formulas.DIVISIONS]:
        wanting = not ranking or ranking[0].too_deep
        if wanting or division.estimate <= Formulas.RUNNER_UP * divisions[0].estimate:
            yield from (ByParts(division, taste).candidate() for taste in _tastes(division))
    if not divisions or not request.options.effort:
        return
    best, count = divisions[0], len(divisions[0].operands)
    if 0 < count <= Formulas.FEW_CURVES:
        yield ByParts(
            best, Taste(_tastes(best)[0].layer_price, 0, request.options.effort**3 / count)
        ).candidate()
    if len(target.box) > 1:
        for division in divisions:
            try:
                found = list(as_a_whole(division, ranking[0].cost.size if ranking else inf))
            except CandidateError:
                continue
            yield from found
            if found:
                break


def by_parts(name: str, schedule: Schedule, request: Request, effort: int) -> Iterator[Candidate]:
    """The first route alone, for a polynomial. With effort, its curves are fitted."""
    try:
        division = Division(Variant(name, schedule), request)
    except CandidateError as fault:
        yield Candidate.failed(f"by parts, {name}", fault)
        return
    tastes = _tastes(division)
    for taste in [tastes[0]._replace(effort=effort)] if effort else tastes:
        yield ByParts(division, taste).candidate()


def _tastes(division: Division) -> list[Taste]:
    count, limited = len(division.operands), division.request.options.max_depth
    alone = len(division.flow.rules) == 1
    tastes = [Taste(price) for price in (Formulas.LAYER_PRICES_ALONE if alone else Formulas.LAYER_PRICES)]
    if count > Formulas.FEW_CURVES:
        tastes = [Taste(Formulas.LAYER_PRICE_IF_MANY)]
    if count == 1:
        tastes += [Taste(tastes[0].layer_price, place) for place in range(1, Formulas.PLACES)]
    return tastes + [Taste(price) for price in Formulas.LAYER_PRICES_IF_LIMITED if limited]

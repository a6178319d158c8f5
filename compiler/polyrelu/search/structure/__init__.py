"""Proposes programs for a polynomial's compact form, so that size does not depend on how it is written.

`blocks.py` peels off linear and negligible terms, and splits the rest. `forms.py` and `factors.py` find the
linear forms that a block depends on. Each block then gets a search of its own.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache, partial
from math import inf

import numpy as np

from polyrelu_runtime.function.exact import TooLargeError
from polyrelu_runtime.function.formula import Builder
from polyrelu_runtime.proof.ranges import Part, above, extract
from polyrelu_runtime.proof.schedule import distance

from ...analysis.flow import flow_of
from ...analysis.target import Target
from ...ir.errors import CandidateError
from ...ir.schedule import Schedule
from ...passes.attempt import Candidate, Request
from .. import formulas
from ..contender import Contender
from ..formulas.parts import curves
from ..inner import PROOF_SLACK, Subproblem, assembled
from ..settings import Structure
from .blocks import Compact, compact


def propose(request: Request, ranking: Sequence[Contender], effort: int) -> Iterator[Candidate]:
    target = request.target
    if not target.formula.is_rational:
        return
    found = _compact(request)
    if not effort or (effort == 1 and len(target.box) == 1):
        yield from _by_parts(found, request, effort)
    if found and not (found[0].is_plain and target.series):
        try:
            yield from _by_blocks(*found, request, effort, ranking[0].cost.size if ranking else inf)
        except CandidateError as fault:
            yield Candidate.failed("by blocks", fault)


def _by_parts(found: tuple[Compact, Schedule] | None, request: Request, effort: int) -> Iterator[Candidate]:
    """Powers of forms are curves. The written form may be shorter, but its terms may cancel."""
    target, longest = request.target, Structure.LONGEST_BY_PARTS
    alone, written = len(target.box) == 1, len(target.formula.nodes)
    compact_length = len(found[1].formula.nodes) if found and (alone or not found[0].is_plain) else inf
    shorter = written * (Structure.SHORTER if alone else 1) < compact_length
    if shorter and written < longest and (alone or not target.series) and curves(target.formula):
        yield from formulas.by_parts("as written", Schedule(target.formula), request, effort)
    elif found and compact_length < longest:
        yield from formulas.by_parts("in compact form", found[1], request, effort)


@lru_cache(1)
def _compact(request: Request) -> tuple[Compact, Schedule] | None:
    target = request.target
    if len(target.formula.nodes) > Structure.LONGEST or not (monomials := target.long_monomials):
        return None
    try:
        found = compact(monomials, target.box, request.eps)
        if not found.blocks or (
            found.is_plain and len(target.box) > 1 and len(found.formula.nodes) > Structure.LONGEST_WRITTEN
        ):
            return None
        dropped = tuple(map(above, distance(target.formula, found.formula, target.box)))
    except (TooLargeError, OverflowError):
        return None
    return (found, Schedule(found.formula, dropped)) if np.all(dropped < request.eps) else None


def _by_blocks(
    found: Compact, plain: Schedule, request: Request, effort: int, ceiling: float
) -> Iterator[Candidate]:
    """The blocks that an output reads get equal shares of its tolerance."""
    formula, blocks = found.formula, found.blocks
    if sum(len(set(block.nodes.values())) for block in blocks) > Structure.MOST_BLOCKS:
        raise CandidateError("it has too many blocks")
    readers = Counter(output for block in blocks for output in block.nodes)
    shares = (request.eps - plain.dropped) / [readers[output] or 1 for output in range(len(request.eps))]
    ranges, parts, problems = flow_of(plain, request.target.box).ranges, dict[int, Part](), []
    for operands, by_output in blocks:
        nodes, build = list(by_output.values()), Builder()
        inner = build.finish(
            [build.copy(each)[each.roots[0]] for each in (extract(formula, k, operands) for k in nodes)]
        )
        box = tuple((Fraction(lo), Fraction(hi)) for lo, hi in map(ranges.hull, operands))
        eps = shares[list(by_output)]
        parts |= {k: Part(operands, PROOF_SLACK * each) for k, each in zip(nodes, eps.tolist(), strict=True)}
        problems.append(Subproblem(Request(Target.part(inner, box), eps, request.options), nodes))
    schedule = Schedule(formula, plain.dropped, parts=parts)
    ranked = [each.search(effort and (8 if effort > 1 else 1) / len(blocks), ceiling) for each in problems]
    for place in range(min(Structure.FINALISTS, *map(len, ranked))):
        chosen = [(problem, each[place].program) for problem, each in zip(problems, ranked, strict=True)]
        name = f"by blocks, {ranked[0][place].name}" if len(blocks) == 1 else "by blocks"
        yield Candidate(name, partial(assembled, request.target.box, chosen), lambda _: schedule)

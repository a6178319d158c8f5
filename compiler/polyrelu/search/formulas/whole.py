"""A formula as a whole: a series stands in for each curve, and the search for polynomials does the rest.

The schedule is that polynomial plus the difference, written so that each of its terms is plainly small.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import partial

from polyrelu_runtime.function.exact import rationalise
from polyrelu_runtime.function.formula import Builder, Formula, places, pruned
from polyrelu_runtime.proof.ranges import Part

from ...analysis.sampling import Floats
from ...analysis.target import Target
from ...analysis.values import of_formula
from ...ir.errors import CandidateError
from ...ir.schedule import Schedule
from ...passes.attempt import Candidate, Request
from ..curves.series import as_formula, interpolated
from ..inner import PROOF_SLACK, Subproblem, assembled
from ..settings import Formulas
from .division import Division


def as_a_whole(division: Division, ceiling: float) -> Iterator[Candidate]:
    """`ceiling` is the size to beat."""
    request, series = division.request, _series(division)
    if not series:
        return
    schedule, nodes = _schedule(division, series)
    target = Target.part(rationalise(pruned(schedule.formula.nodes, nodes), division.box)[0], division.box)
    if not target.series or sum(map(len, target.series)) > Formulas.MOST_WHOLE_TERMS:
        return
    problem = Subproblem(Request(target, request.eps * (1 - Formulas.STAND_IN_SHARE), request.options), nodes)
    for each in problem.search(request.options.effort**2, ceiling)[: Formulas.WHOLE_FINALISTS]:
        squaring = partial(assembled, division.box, [(problem, each.program)])
        yield Candidate(f"as a whole, {each.name}", squaring, lambda _: schedule)


def _series(division: Division) -> dict[int, Floats] | None:
    """Coefficients for each curve, if all have short series and all else is polynomial."""
    flow, found, slopes = division.flow, {}, dict.fromkeys(division.operands, 0.0)
    formula = division.schedule.formula
    if not set(flow.rules.values()) <= {"part", "product"} or len(formula.nodes) > Formulas.LONGEST_CLAIMED:
        return None
    if not pruned(formula.nodes, list(division.operands.values())).is_polynomial:
        return None
    for k, gains in flow.backwards(slopes):
        if k in division.operands and not (function := division.functions[k]).is_polynomial:
            error = Formulas.STAND_IN_SHARE / len(slopes) / division.weight(gains).max()
            span = flow.ranges.hull(division.operands[k])
            if (series := interpolated(partial(_on_line, function), span, error)) is None:
                return None
            found[k] = series
    return found


def _on_line(function: Formula, t: Floats) -> Floats:
    return of_formula(function, t[None]).ravel()


def _schedule(division: Division, series: Mapping[int, Floats]) -> tuple[Schedule, list[int]]:
    """The schedule, and in it each output's polynomial."""
    old, ranges, build = division.schedule, division.flow.ranges, Builder()
    inputs = [build.input(i) for i in range(len(division.box))]
    true = build.copy(old.formula)
    near, gap = dict(enumerate(true)), dict.fromkeys(range(len(true)), build.const(0))
    parts = {
        true[k]: Part((true[a],), old.parts[k].slack) for k, a in division.operands.items() if k in series
    }

    def less(a: int, b: int) -> int:
        return build.add([a, build.scale(b, -1)])

    for k in ranges.order:
        node = old.formula.nodes[k]
        if k in series:
            operand = true[division.operands[k]]
            lo, hi = ranges.hull(division.operands[k])
            stand_in = as_formula(series[k], ((Fraction(lo), Fraction(hi)),))
            near[k] = build.copy(stand_in, [operand])[stand_in.roots[0]]
            gap[k] = less(true[k], near[k])
            parts[gap[k]] = Part((operand,), Formulas.STAND_IN_SHARE * old.parts[k].slack)
        elif k not in old.parts and node.op in ("scale", "add", "mul"):
            near[k] = build.apply(node, [near[a] for a in node.args])
            if node.op == "mul":
                a, b = node.args
                gap[k] = build.add([build.mul(gap[a], true[b]), build.mul(less(true[a], gap[a]), gap[b])])
            else:
                gap[k] = build.apply(node, [gap[a] for a in node.args])

    roots = [build.add([near[root], gap[root]]) for root in old.formula.roots]
    place, formula = places(build.nodes, roots), build.finish(roots)
    polynomials = [place[near[root]] for root in old.formula.roots]
    operands = tuple(place[k] for k in inputs if k in place)
    if len(operands) < len(inputs) or len(inputs) < 2:
        raise CandidateError("it does not read all its inputs")
    kept = {place[k]: Part((place[part.operands[0]],), part.slack) for k, part in parts.items() if k in place}
    left_out = frozenset(k for k, node in enumerate(formula.nodes) if k in kept or node.op == "mul")
    for k, tolerance in zip(polynomials, division.request.eps.tolist(), strict=True):
        if formula.nodes[k].op not in ("input", "const"):
            kept[k] = Part(operands, PROOF_SLACK * tolerance)
    return Schedule(formula, (), old.rewrites, kept, left_out - set(polynomials), old.cuts), polynomials

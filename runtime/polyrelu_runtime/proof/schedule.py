"""A proof along a schedule: a formula that equals the claimed one, and that the network follows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from ..errors import InputError, ProofError
from ..file.certificate import Certificate
from ..function.domain import require_defined
from ..function.exact import Allowance, MPoly, TooLargeError, differences, ring, unit_inputs
from ..function.formula import Builder, Formula
from ..function.intervals import fmpq
from ..function.operations import MAXIMA
from ..function.problem import Box, Problem
from ..function.rewrites import Rewrite, rewritten
from .arithmetic import UP, require
from .chebyshev import terms_of, to_chebyshev
from .parts import part
from .program import RangeError, SquareProgram
from .ranges import Part, Ranges, above
from .walk import Row, Value, Walk

EXPANSION_WORK = 4e8
FEW_INPUTS = 2  # up to here, a polynomial's terms are few for its degree, wherever its origin is
BASIS_WORK = 3e7
SUMMING = 12  # the work of adding up one term's size


def bound_by_schedule(
    program: SquareProgram, formula: Formula, box: Box, certificate: Certificate
) -> list[tuple[float, float]]:
    """For each output: the ideal program's distance from the formula, and the network's from that."""
    schedule = certificate.schedule
    assert schedule
    require(len(schedule.roots) == len(formula.roots), "the schedule has the wrong number of outputs")
    ranges = _ranges(schedule, box, certificate)
    walk = Walk(program, len(schedule.nodes), ranges.boxes)
    walk.spend(len(certificate.links))
    rows, links = _by_node(certificate.products), _by_node(certificate.links)
    values: dict[int, Value] = {}
    try:
        for k in ranges.order:
            operands = [values[a] for a in ranges.operands(k)]
            if k in ranges.parts:
                values[k] = part(walk, ranges, k, operands, links.pop(k, ()))
            else:
                values[k] = _value(walk, ranges, box, k, operands, rows)
    except ArithmeticError:
        if walk.needed:  # the first fault, from which errors may grow without end
            raise RangeError(walk.needed) from None
        raise
    require(not rows and not links, "the certificate has atoms for a node that is not a product or a part")
    require(len(walk.vouched) == program.atoms, "the certificate's nodes do not cover the program's atoms")
    if walk.needed:
        raise RangeError(walk.needed)

    bounds, rewrites = [], [Rewrite(*row) for row in certificate.rewrites.tolist()]
    gaps = distance(rewritten(formula, rewrites), schedule, box)
    for row, (root, gap) in enumerate(zip(schedule.roots, gaps, strict=True), program.atoms):
        total, ideal = values[root].error.max(1).tolist()
        ideal = min(ideal, total)
        bounds.append(((above(gap) + ideal) * UP, (total - ideal + walk.gap(row, values[root].form)) * UP))
    return bounds


def _by_node(table: Any) -> dict[int, list[Any]]:
    rows = defaultdict(list)
    for node, *row in table.tolist():
        rows[node].append(tuple(row))
    return rows


def _ranges(schedule: Formula, box: Box, certificate: Certificate) -> Ranges:
    parts = {
        node: Part(tuple(operand for operand, _ in rows), rows[0][1])
        for node, rows in _by_node(certificate.parts).items()
    }
    claims = {node: (lo, hi) for node, lo, hi in certificate.claims.tolist()}
    _require_defined(schedule, box, "schedule")
    return Ranges(schedule, box, parts, certificate.cuts["side"].tolist(), claims)


def _value(
    walk: Walk, ranges: Ranges, box: Box, k: int, operands: Sequence[Value], rows: dict[int, list[Row]]
) -> Value:
    (op, _, number), span = ranges.formula.nodes[k], ranges.of[k]
    if op == "input":
        lo, hi = map(fmpq, box[int(number)])
        return Value({0: (lo + hi) / 2, 1 + int(number): (hi - lo) / 2}, span, walk.exact)
    if op == "const":
        return Value({0: fmpq(number)}, span, walk.exact)
    if op in ("scale", "add"):
        factor = fmpq(number if op == "scale" else 1)
        return walk.linear([(factor, operand) for operand in operands], span)
    if op == "mul":
        return walk.product(operands[0], operands[1], rows.pop(k, ()), span)
    if op in MAXIMA and k in rows:
        return walk.maximum(op, operands[0], operands[-1], rows.pop(k), span)
    if op == "hypot" and k in rows:
        return walk.norm(operands[0], operands[1], rows.pop(k), span)
    return walk.dropped(span, 0.0 if ranges.formula.varies[k] else float(span[0, 0] / 2 + span[1, 0] / 2))


def _require_defined(formula: Formula, box: Box, name: str) -> None:
    try:
        require_defined(Problem.unnamed(formula, box))
    except InputError as fault:
        raise ProofError(f"in the certificate's {name}, {str(fault).partition(';')[0]}") from None


@lru_cache(4)
def distance(formula: Formula, schedule: Formula, box: Box) -> tuple[Any, ...]:
    """For each output, an exact bound on |formula - schedule|, where the schedule is defined.

    For two polynomials it is the sum of the sizes of their difference's terms, in a basis that stays
    within ±1. Any others must be equal.
    """
    if not formula.is_rational:
        _require_defined(formula, box, "rewritten formula")
    if formula == schedule or _written_alike(formula, schedule):
        return (fmpq(0),) * len(schedule.roots)
    if not (formula.is_rational and schedule.is_rational):
        gaps = differences(formula, schedule, len(box), EXPANSION_WORK)
        require(all(gap.is_zero() for gap in gaps), "the schedule is not the formula")
        return (fmpq(0),) * len(schedule.roots)
    context = ring(len(box))

    def sizes(inputs: Sequence[MPoly], work: float) -> tuple[Any, ...]:
        """The inputs must cover the box as the ring's variables range over [-1, 1]."""
        allowance, spare = Allowance(work, context), Allowance(BASIS_WORK, context)
        wanted, got = (allowance.expand(p, inputs) for p in (formula, schedule))
        found = []
        for p, q in zip(wanted, got, strict=True):
            allowance.spend(SUMMING * len(difference := allowance.subtract(p, q)))
            found.append(sum(map(abs, difference.coeffs()), fmpq(0)))
            with suppress(TooLargeError):  # never a larger sum, and at a high degree a far smaller one
                series = to_chebyshev(terms_of(difference, spare), spare)
                found[-1] = sum(map(abs, series.values()), fmpq(0))
        return tuple(found)

    if any(lo + hi for lo, hi in box):
        with suppress(TooLargeError):  # tighter, but moving the origin can multiply the terms
            return sizes(unit_inputs(box, context), EXPANSION_WORK / (1 if len(box) <= FEW_INPUTS else 40))
    return sizes([context.gen(i) * fmpq(max(-lo, hi)) for i, (lo, hi) in enumerate(box)], EXPANSION_WORK)


def _written_alike(a: Formula, b: Formula) -> bool:
    """But for the order in which their nodes are listed."""
    if len(a.nodes) != len(b.nodes):
        return False
    build = Builder()
    made_a, made_b = build.copy(a), build.copy(b)
    return all(made_a[p] == made_b[q] for p, q in zip(a.roots, b.roots, strict=True))

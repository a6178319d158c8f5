"""The rule for a part: a node that some atoms compute together, from a few operands.

Those atoms are a square program of their own. With one operand it is a curve, and is compared with its
function's table. With more, the function must be a polynomial, and both are expanded.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack

from ..function.exact import rationalise
from ..function.intervals import fmpq
from .arithmetic import TINY, ULP, UP, Floats, require
from .curve import WORK, compare
from .expansion import bound_by_expansion
from .program import RangeError, SquareProgram
from .ranges import WORK as ALL_WORK
from .ranges import Ranges, reach
from .taylor import greatest
from .walk import DRIFT, Value, Walk, Weights

RESULT = -1  # the reader that stands for the part's own value
Link = tuple[int, int, float]  # a reader, what it reads (0 for 1, then the operands, then atoms), a weight
MOST_CURVE_WORK = 20 * WORK  # in one proof
EXPANSIONS = 4  # whose work the polynomial parts of one proof share


def part(walk: Walk, ranges: Ranges, k: int, operands: Sequence[Value], links: Sequence[Link]) -> Value:
    first = 1 + len(operands)
    reads: dict[int, Weights] = defaultdict(dict)
    for reader, read, weight in links:
        reads[reader][read] = fmpq(weight)
    atoms = sorted({*reads, *(read - first for read in reads[RESULT] if read >= first)} - {RESULT})
    known = all(0 <= atom < walk.program.atoms for atom in atoms) and min(reads[RESULT], default=0) >= 0
    require(known, "the certificate names an atom that the program lacks")
    if len(operands) == 1 and not atoms and not reads[RESULT].get(1):
        return walk.dropped(ranges.of[k], float(reads[RESULT].get(0, 0)))
    ready = max(operand.ready for operand in operands)
    for atom in atoms:
        walk.require_after(ready, atom)

    program = _inner(walk, operands, atoms, reads)
    try:
        error, proven = (_curve if len(operands) == 1 else _polynomial)(program, ranges, k, operands)
    except RangeError as fault:
        error, proven = walk.exact, program.claim
        for place, (lo, hi) in fault.needed.items():
            walk.refuse(atoms[place], lo, hi)
    for atom, (lo, hi) in zip(atoms, proven.tolist(), strict=True):
        walk.vouch(atom, lo, hi)
    forms = {0: {0: fmpq(1)}} | {1 + i: operand.form for i, operand in enumerate(operands)}
    forms |= {first + atom: {walk.symbol(atom): fmpq(1)} for atom in atoms}
    form = walk.form_of((weight, forms[read]) for read, weight in reads[RESULT].items())
    return Value(form, ranges.of[k], error * UP + TINY, max([ready, *walk.program.end[atoms].tolist()]))


def _inner(
    walk: Walk, operands: Sequence[Value], atoms: list[int], reads: dict[int, Weights]
) -> SquareProgram:
    """The atoms as a program whose inputs are the operands' computed values, in their own units."""
    outer, first = walk.program, 1 + len(operands)
    column = {0: 0} | {walk.symbol(atom): first + place for place, atom in enumerate(atoms)}
    cells, noise = [], []
    walk.spend(len(atoms) * len(operands) / 10)
    for row, atom in enumerate(atoms):
        weights = [reads[atom].get(1 + i, 0) for i in range(len(operands))]
        rest = walk.leftover(atom, walk.form_of(zip(weights, (each.form for each in operands), strict=True)))
        cells += [(float(weight), row, 1 + i) for i, weight in enumerate(weights) if weight]
        for symbol in rest.keys() & column.keys():
            cells.append((near := float(rest[symbol]), row, column[symbol]))
            rest[symbol] -= fmpq(near)
        noise.append(walk.noise(atom, rest))
    for read, weight in reads[RESULT].items():
        cells.append((float(weight), len(atoms), read if read < first else column[walk.symbol(read - first)]))
    values, *places = np.array(cells).reshape(-1, 3).T
    forms = csr_array((values, np.array(places, int)), shape=(len(atoms) + 1, first + len(atoms)))
    forms.eliminate_zeros()
    by_atom = {
        name: getattr(outer, name)[atoms] for name in ("knot", "error", "rounding", "claim", "start", "end")
    }
    return SquareProgram(len(operands), forms, np.array([*noise, 0.0]), **by_atom)


def _curve(
    program: SquareProgram, ranges: Ranges, k: int, operands: Sequence[Value]
) -> tuple[Floats, Floats]:
    """The result drifts from the ideal program at the computed operand. That differs from the ideal program
    at the true operand by at most its slope times the operand's error, and that misses the function."""
    (operand,), table = operands, ranges.tables[k]
    seen = operand.computed
    ends = np.r_[operand.span.ravel(), seen[0].min(), seen[1].max()]
    found = compare(program, table, ends, ranges.parts[k].slack)
    ranges.spend(found.work * ALL_WORK / MOST_CURVE_WORK)
    first, last = np.searchsorted(found.ends, table.ends[[0, -1]])
    miss = greatest(found.ends[first : last + 1], found.miss[first:last], *operand.span)
    drift, slope = (greatest(found.ends, values, *seen) for values in (found.drift, found.slope))
    jumps = np.r_[0, np.cumsum(found.jump)]  # of every cell that the two operands may lie in or between
    first, last = np.searchsorted(found.ends, seen[0], "right") - 1, np.searchsorted(found.ends, seen[1])
    jump = jumps[last] - jumps[first] + 2 * len(jumps) * ULP * jumps[-1]
    moved = slope * operand.error + np.where(operand.error[0] > 0, jump, 0)
    return miss + moved + DRIFT * drift, found.operands


def _polynomial(
    program: SquareProgram, ranges: Ranges, k: int, operands: Sequence[Value]
) -> tuple[Floats, Floats]:
    """The operands are scaled to [-1, 1], and their errors join the noise of whatever reads them."""
    lo, hi = np.array([ranges.hull(a) for a in ranges.parts[k].operands]).T
    box = tuple((Fraction(a), Fraction(b)) for a, b in zip(lo.tolist(), hi.tolist(), strict=True))
    polynomial, (moved,) = rationalise(ranges.inner[k], box)
    require(polynomial.is_rational, "a part with several operands is not a polynomial")
    first, forms = 1 + len(operands), program.forms
    constants, weights = forms[:, [0]].toarray(), forms[:, 1:first]
    errors = np.array([operand.error[0].max() for operand in operands])
    rounding = (first + 4) * ULP * (abs(constants[:, 0]) + abs(weights) @ reach(np.array([lo, hi])))
    noise = (program.noise + abs(weights) @ (errors + TINY) + rounding) * UP + TINY
    centred = csr_array(constants + (weights @ ((lo + hi) / 2))[:, None])
    scaled = hstack([centred, weights @ diags_array((hi - lo) / 2), forms[:, first:]], format="csr")
    inner = replace(program, forms=scaled, noise=noise)
    share = min(EXPANSIONS / (len(ranges.inner) - len(ranges.tables)), 1.0)
    ((fit, drift),) = bound_by_expansion(inner, polynomial, box, (ranges.parts[k].slack,), share=share)
    return np.zeros((2, ranges.boxes)) + (fit + moved) + DRIFT * drift, program.claim

"""The second and third links, by expanding the square program in the unit box's variables.

The ideal program has exact squares. Atom j's computed value differs from its ideal one by
    δ_j = 2·f_j·Σ_k w_jk·δ_k + local_j,
where f_j is its ideal operand. So an output differs from its ideal value by Σ_j λ_j·local_j, with
the sensitivities λ_j found backwards. Both that sum and the ideal output's distance from the
polynomial are bounded over the box.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from heapq import heappop, heappush
from math import fsum

from ..function.exact import MOST_TERMS, Allowance, MPoly, afford, ring, unit_inputs
from ..function.formula import Formula, pairwise_sum
from ..function.intervals import fmpq
from ..function.problem import Box
from .arithmetic import TINY, ULP, UP, require
from .chebyshev import Terms, polynomial_of, terms_of, to_chebyshev, to_monomials
from .piecewise import Bounder, rounded
from .program import RangeError, SquareProgram
from .subdivision import negligible

EXPANSION_WORK = 2e8
SEARCH_WORK = 3e7
MOST_KNOTS = 2_000


def bound_by_expansion(
    program: SquareProgram,
    polynomial: Formula,
    box: Box,
    slacks: Sequence[float],
    patience: int = 1,
    share: float = 1.0,
) -> list[tuple[float, float]]:
    """For each output: the ideal program's distance from the polynomial, and the network's from that.

    The searches for each end within about its slack. It may take this `share` of the usual work.
    """
    require(program.knot.sum() <= MOST_KNOTS, f"the program has more than {MOST_KNOTS:,} knots")
    ideal = Ideal(program, patience, share)
    targets = ideal.allowance.expand(polynomial, unit_inputs(box, ideal.context))
    bounds = []
    for k, (target, wanted) in enumerate(zip(targets, slacks, strict=True)):
        row = program.atoms + k
        slack = max(wanted, float(program.noise[row]) / 20) / patience
        miss = ideal.allowance.subtract(ideal.value(row), target)
        lo, hi = ideal.bounder.span(terms_of(miss, ideal.allowance), slack)
        bounds.append((max(-lo, hi) * UP, ideal.drift(row, slack)))
    return bounds


class Ideal:
    """The ideal program's values as polynomials. Building it proves the claimed ranges."""

    def __init__(self, program: SquareProgram, patience: int, share: float) -> None:
        self.program, self.first = program, 1 + program.inputs
        self.context = ring(program.inputs + int(program.knot.sum()))
        self.allowance = Allowance(share * EXPANSION_WORK, self.context)
        self.bounder = Bounder(program.inputs, self.allowance, SEARCH_WORK * patience)
        self.bounder.reserve.left *= share
        self.bounder.reserve.left += 5e5 * len(program.noise)  # a few rounds for each atom and output
        self.values = [self.context.constant(1), *self.context.gens()[: program.inputs]]
        self.errors = [0.0] * self.first  # bounds on |δ|, by symbol
        self.operands: list[MPoly] = []
        self.local: list[float] = []
        needed, held = {}, 0
        for j, (least, most) in enumerate(program.claim.tolist()):
            noise, knot = float(program.noise[j]), program.knot[j]
            # Rounded weights do not cancel exactly. What they leave would double the degree at each stage.
            operand, terms, lost = self._trim(self.value(j), 0.0 if knot else 2 * noise)
            noise += lost
            spread = (noise + fsum(abs(w) * self.errors[symbol] for symbol, w in program.form(j))) * UP
            margin = spread + 2 * ULP * (abs(least) + abs(most) + spread)
            lo, hi = self.bounder.span(
                terms, (most - least) / 1000 / patience, (least + margin, most - margin)
            )
            if not (least + margin <= lo and hi <= most - margin):
                needed[j] = (lo - margin, hi + margin)
            self.operands.append(operand)
            if knot:
                require(most <= 1, "a knot may pass 1")  # trimming takes every variable to be within ±1
                self.values.append(self.bounder.add_knot(operand))
                self.local.append(spread)
                self.errors.append(spread)
            else:
                reach, own = max(abs(lo), abs(hi)), float(program.error[j] + program.rounding[j]) + spread**2
                self.values.append(self.allowance.multiply(operand, operand))
                afford((held := held + len(self.values[-1])) <= MOST_TERMS)
                self.local.append((own + 2 * reach * noise) * UP)
                self.errors.append((own + 2 * reach * spread) * UP)
        if needed:
            raise RangeError(needed)

    def value(self, row: int) -> MPoly:
        parts = [self.values[symbol] * fmpq(w) for symbol, w in self.program.form(row)]
        return pairwise_sum([*parts, self.context.constant(0)], self.allowance.add)

    def _trim(self, polynomial: MPoly, allowed: float, share: float = 0) -> tuple[MPoly, Terms, float]:
        """A shorter polynomial, its terms, and its distance: about `allowed`, plus a `share` of its size."""
        terms = terms_of(polynomial, self.allowance)
        if polynomial.total_degree() <= 1 and all(value.height_bits() < 4096 for value in terms.values()):
            return polynomial, terms, 0.0
        series = rounded(to_chebyshev(terms, self.allowance))
        size = fsum(map(abs, series.values()))
        kept, lost = negligible(series, allowed + share * size)
        terms = to_monomials({key: fmpq(value) for key, value in kept.items()}, self.allowance)
        return polynomial_of(terms, self.context), terms, lost + ULP * size + TINY

    def drift(self, row: int, slack: float) -> float:
        """How far the computed value of a row may be from its ideal value."""
        parts: dict[int, list[MPoly]] = defaultdict(list)
        queue: list[int] = []

        def pass_back(reader: int, sensitivity: MPoly) -> None:
            for symbol, w in self.program.form(reader):
                if symbol >= self.first:
                    if symbol not in parts:
                        heappush(queue, -symbol)
                    parts[symbol].append(sensitivity * fmpq(w))

        pass_back(row, self.context.constant(1))
        rows, extra = [], [float(self.program.noise[row])]
        while queue:
            symbol = -heappop(queue)
            j = symbol - self.first
            sensitivity, terms, lost = self._trim(
                pairwise_sum(parts.pop(symbol), self.allowance.add), 0, 1e-4
            )
            extra.append(lost * self.errors[symbol])
            local = fmpq(self.local[j])
            rows.append({key: value * local for key, value in terms.items()})
            if not self.program.knot[j] and any(read >= self.first for read, _ in self.program.form(j)):
                pass_back(j, self.allowance.multiply(sensitivity, 2 * self.operands[j]))
        return (self.bounder.total(rows, slack) + fsum(extra)) * UP

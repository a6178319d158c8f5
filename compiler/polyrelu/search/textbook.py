"""The textbook strategy: a chain of equal multiplier blocks for each monomial. docs/mathematics.md has it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from math import comb
from time import perf_counter

import numpy as np

from polyrelu_runtime.errors import InputError, UnmetError
from polyrelu_runtime.function.intervals import fraction
from polyrelu_runtime.limits import MAX_DEPTH
from polyrelu_runtime.proof.chebyshev import Key

from ..ir.lane import Lane
from ..ir.program import Routing
from ..ir.target import Target
from ..passes import schedule as orders
from ..passes.budget import Plan
from ..passes.routing import Router
from ..passes.square import square
from .candidate import Candidate

MOST_WORK = 1e7
MOST_NONZEROS = 10_000_000
OPERANDS = 4.0  # u ± v for u and v in [-2, 2]


@dataclass(frozen=True)
class Theorem:
    """The theorem's figures for the output that needs the smallest η. `terms` has each output's monomials
    in the unit box's variables, or none for an output that the zero network serves."""

    eta: Fraction
    blocks: int
    A: Fraction
    s: int
    m: int
    dense_terms: int
    bounds: tuple[Fraction, ...]  # for each output, Σ|c|·max(|α| - 1, 0)·η, or A if it is left at zero
    terms: tuple[orders.Terms, ...]
    output: int

    def to_json(self) -> dict[str, float]:
        counts = {"blocks": self.blocks, "s": self.s, "m": self.m, "dense_terms": self.dense_terms}
        return {
            "eta": float(self.eta),
            "A": float(self.A),
            **counts,
            "theorem_bound": float(self.bounds[self.output]),
        }


def _blocks(key: Key) -> int:
    return max(orders.degree(key) - 1, 0)


def theorem(target: Target, eps: Sequence[float] | None, eta: float | None) -> Theorem:
    """From each output's tolerance, or from the block error itself."""
    expanded = target.expansion(True, MOST_WORK)
    if expanded is None:
        raise UnmetError(
            "the textbook strategy needs every monomial, and there are too many; use the best strategy"
        )
    outputs = [{key: fraction(value) for key, value in terms.items()} for terms in expanded]
    sizes = [sum(map(abs, terms.values()), Fraction(0)) for terms in outputs]
    degrees = [max(map(orders.degree, terms), default=0) for terms in outputs]
    if eps is None:
        lead, chosen, zero = int(np.argmax(degrees)), Fraction(str(eta)), [False] * len(outputs)
        if chosen > (most := Fraction(1, max(2, degrees[lead] - 1))):
            raise InputError(
                f"eta may be at most {most} at degree {degrees[lead]}, or operands could leave [-2, 2]"
            )
    else:
        zero = [size <= min(Fraction(e), Fraction(str(e))) for size, e in zip(sizes, eps, strict=True)]
        etas = [
            Fraction(1, 2) if z else Fraction(str(e)) / a / max(m, 2)
            for z, e, a, m in zip(zero, eps, sizes, degrees, strict=True)
        ]
        lead = min(range(len(etas)), key=lambda k: (zero[k] or degrees[k] < 2, etas[k]))
        chosen = etas[lead]
    kept = tuple({} if z else terms for z, terms in zip(zero, outputs, strict=True))
    bounds = (
        size if z else chosen * sum(abs(c) * _blocks(key) for key, c in terms.items())
        for z, size, terms in zip(zero, sizes, kept, strict=True)
    )
    blocks, m = sum(_blocks(key) for terms in kept for key in terms), degrees[lead]
    return Theorem(
        chosen,
        blocks,
        sizes[lead],
        len(outputs[lead]),
        m,
        comb(len(target.box) + m, m),
        tuple(bounds),
        kept,
        lead,
    )


def levels(eta: Fraction) -> int:
    """A block is two squares, each a quarter of (8 / 2^levels)² / 8 off."""
    count = 2
    while Fraction(4, 4**count) > eta:
        count += 1
    return count


def candidate(figures: Theorem, target: Target) -> Candidate:
    depth = max((_blocks(key) for terms in figures.terms for key in terms), default=0) * levels(figures.eta)
    size = 15 * figures.blocks * levels(figures.eta) + 4 * depth * (
        len(target.box) + sum(map(len, figures.terms))
    )
    if size > MOST_NONZEROS or depth >= MAX_DEPTH:
        raise UnmetError(
            f"the textbook network would have about {size:,} nonzeros in {depth:,} layers, "
            f"past its limits of {MOST_NONZEROS:,} and {MAX_DEPTH:,}; use the best strategy"
        )
    start = perf_counter()
    schedule = orders.schedule(figures.terms, orders.chains, target.box)
    scheduled = perf_counter()
    program = square(schedule, target.box, "textbook")
    return Candidate(
        "a chain for each monomial", program, schedule, None, (scheduled - start, perf_counter() - scheduled)
    )


def plan(chains: Candidate, count: int, clamp: bool) -> Plan:
    """Every square gets the same lane of `count` levels, and every value waits until it is read."""
    lane, span = Lane(-OPERANDS, OPERANDS, (2,) * count, mirror=True), (-0.99 * OPERANDS, 0.99 * OPERANDS)
    atoms = (
        atom._replace(span=span, lane=lane) if atom.kind == "square" else atom
        for atom in chains.program.atoms
    )
    program = replace(chains.program, atoms=tuple(atoms))
    router = Router(program, clamp)
    routing = Routing(held=frozenset([*range(program.inputs), *router.sums]))
    timing = router.time(routing)
    return Plan(replace(program, routing=routing), np.zeros(len(program.outputs)), timing.size, timing.depth)

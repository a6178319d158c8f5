"""The textbook strategy: a chain of equal multiplier blocks for each monomial. docs/mathematics.md has it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from math import comb

import numpy as np

from polyrelu_runtime.errors import InputError, UnmetError
from polyrelu_runtime.function.intervals import fraction
from polyrelu_runtime.function.problem import Box
from polyrelu_runtime.limits import MAX_DEPTH
from polyrelu_runtime.proof.chebyshev import Key

from ..analysis.target import Target
from ..gadgets import lane
from ..ir.schedule import Schedule
from ..passes import orders
from ..passes.attempt import Candidate
from ..passes.square.products import product_by_product

MOST_WORK = 1e7
MOST_NONZEROS = 10_000_000
OPERANDS = 4.0  # u ± v for u and v in [-2, 2]
BLOCK_LEVEL, PAIR = 15, 4  # nonzeros in a layer, for the estimate that refuses a huge network at once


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


def theorem(target: Target, eps: Sequence[float], eta: float | None) -> Theorem:
    """From each output's tolerance, or from the block error itself."""
    expanded = target.expansion(True, MOST_WORK)
    if expanded is None:
        raise UnmetError(
            "the textbook strategy needs every monomial, and there are too many; use the best strategy"
        )
    outputs = [{key: fraction(value) for key, value in terms.items()} for terms in expanded]
    sizes = [sum(map(abs, terms.values()), Fraction(0)) for terms in outputs]
    degrees = [max(map(orders.degree, terms), default=0) for terms in outputs]
    if eta:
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


def candidate(figures: Theorem, box: Box, count: int) -> Candidate:
    """Every square gets the same lane of `count` levels."""
    depth = max((_blocks(key) for terms in figures.terms for key in terms), default=0) * count
    carried = len(box) + sum(map(len, figures.terms))
    size = BLOCK_LEVEL * figures.blocks * count + PAIR * depth * carried
    if size > MOST_NONZEROS or depth >= MAX_DEPTH:
        raise UnmetError(
            f"the textbook network would have about {size:,} nonzeros in {depth:,} layers, "
            f"past its limits of {MOST_NONZEROS:,} and {MAX_DEPTH:,}; use the best strategy"
        )
    return Candidate(
        "a chain for each monomial",
        partial(product_by_product, box=box, style="textbook"),
        lambda _: Schedule(orders.ordered(figures.terms, orders.chains, box)),
        lane.between(-OPERANDS, OPERANDS, (2,) * count, mirrored=True),
    )

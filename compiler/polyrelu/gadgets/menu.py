"""The designs that are worth offering for a square, each priced by emitting it."""

from __future__ import annotations

from functools import cache, lru_cache
from math import log2
from typing import NamedTuple

import numpy as np

from .. import gadgets
from ..analysis.sampling import Floats
from ..ir.program import Span
from .design import Design, Operand

# A design's cost depends on its operand only through where the bias lies, so it is emitted for one of these.
PLAIN = Operand((0.3183, 1.3183))
AT_MIDDLE, AT_START, AT_STOP = (PLAIN._replace(bias=bias) for bias in (0.8183, 0.3183, 1.3183))
AT_ZERO = Operand((-0.4183, 0.5817), 0.0)
NEAR = 1e-4  # of the width
SPANS = (PLAIN.span, (-0.5, 0.5), (0.0, 1.0))  # a design is kept if it is the best buy for one of these
WINDOW = 9  # octaves of error on each side of a square's fair share, past which no design is offered
GATHERING = 3  # nonzeros that it takes to add an operand up in a layer of its own, besides its weights


class Wanted(NamedTuple):
    """All that a menu depends on. Many squares share one."""

    typical: Operand
    weights: int  # in the operand
    octave: int  # of the fair error, for a width of 1
    layers: int | None  # the most that the gadget may take
    layer_price: float  # the square's share of what a layer costs in carriers


def typical(operand: Operand) -> Operand:
    (lo, hi), bias = operand
    if bias is None:
        return PLAIN
    place = (bias - lo) / (hi - lo)
    if bias == 0 and 0.1 < place < 0.9:  # near enough to the middle for a gadget to centre on it
        return AT_ZERO
    if abs(place - 0.5) < NEAR**3:
        return AT_MIDDLE
    if 0 <= place < NEAR:
        return AT_START
    return AT_STOP if 0 <= 1 - place < NEAR else PLAIN


def octave(error: float, span: Span) -> int:
    """In strides of four, so that few menus serve."""
    share = error / (span[1] - span[0]) ** 2
    return 4 * round(log2(min(max(share, 2.0**-60), 1)) / 4)


class Menu:
    """By rising cost."""

    def __init__(self, wanted: Wanted) -> None:
        designs, counts, tried = _emitted(wanted.layers, wanted.octave, wanted.typical)
        entrances, biases, rest, depth = counts
        entrance = entrances * wanted.weights + biases
        if wanted.layers is None:
            entrance = np.minimum(entrance, wanted.weights + GATHERING + 2 * entrances)
        costs, kept = entrance + rest + wanted.layer_price * depth, set()
        for errors in tried:
            order = np.lexsort((errors, costs))
            improves = np.diff(np.minimum.accumulate(errors[order]), prepend=np.inf) < 0
            kept.update(order[improves].tolist())
        rising = sorted(kept, key=lambda k: (costs[k], k))
        self.designs: list[Design] = [designs[k] for k in rising]
        self.costs: Floats = costs[rising]
        self._unit_errors = cache(self._errors_from)

    def _errors_from(self, start: float) -> Floats:
        return np.array([design.error((start, start + 1)) for design in self.designs])

    def errors(self, span: Span) -> Floats:
        """To about three digits, so that like spans share the work."""
        width, near = span[1] - span[0], span[0] if span[0] + span[1] >= 0 else -span[1]
        return self._unit_errors(float(f"{near / width:.3g}")) * width**2


menu = lru_cache(4096)(Menu)


def any_design(layers: int | None) -> bool:
    return bool(_catalogue(layers)[0])


@cache
def _catalogue(layers: int | None) -> tuple[list[Design], Floats]:
    """Every design, and its error on each of SPANS."""
    designs = [design for listed in gadgets.SQUARES for design in listed(layers)]
    return designs, np.array([[design.error(span) for design in designs] for span in SPANS])


@cache
def _emitted(layers: int | None, fair: int, operand: Operand) -> tuple[list[Design], Floats, Floats]:
    """The designs near an octave of error, with their counts and their errors."""
    designs, errors = _catalogue(layers)
    octaves = np.log2(errors.min(0))
    near = np.flatnonzero(abs(octaves - np.clip(fair, octaves.min(), octaves.max())) <= WINDOW)
    chosen = [designs[k] for k in near]
    return chosen, np.array([_counts(design, operand) for design in chosen], float).T, errors[:, near]


@cache
def _counts(design: Design, operand: Operand) -> tuple[int, int, int, int]:
    """The neurons that read the operand, their biases, all other nonzeros, and the layers."""
    gadget = design.emit(operand)
    rest = gadget.wiring.inner + sum(gadget.wiring.taps)
    return gadget.entrances, gadget.biases(operand.bias), rest, gadget.depth

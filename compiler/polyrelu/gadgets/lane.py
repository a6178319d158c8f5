"""The square lane: a piecewise linear t² from repeated folds.

With r = relu(t - c) and t' = t - 2r, (t - v)² = (t' - v)² + 4(c - v)·r for every v. A fold halves the
range, so after the last one t lies in a single piece, where (t - v)² is near a constant.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise
from math import log, prod
from typing import Literal

from ..ir.gadget import Gadget, Neuron, Step, Wiring
from ..ir.program import Span
from .design import Operand

Radices = tuple[int, ...]  # the number of parts into which each level cuts its range
LEVEL_SIZE = 3 / log(2)  # nonzeros for each factor of e in accuracy: six a level, for a factor of four
MOST_LEVELS = 26  # past this, a lane's error is below float64's
HAIR = 1 + 2.0**-18  # past the operand's range, so that rounded knots leave each fold's carrier above zero
AT_END = 1e-4  # of the range: a bias this near an end is taken for that end
# About four to an octave, up to the widest step that the checker takes.
RADICES = (2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 56, 64, 80, 96, 128, 160, 200, 256,
           360, 512, 720, 1024, 1448, 2048)  # fmt: skip


@dataclass(frozen=True)
class Lane:
    """Equal pieces that just cover the range (`fitted`), that lie evenly about zero (`centred`), or the
    first of which has zero in its middle (`edge`). The last two waste some range, and save a tap."""

    radices: Radices
    placing: Literal["fitted", "centred", "edge"]

    def error(self, span: Span) -> float:
        return self._piece(span) ** 2 / 8

    def _piece(self, span: Span) -> float:
        near, far = span if span[0] + span[1] >= 0 else (-span[1], -span[0])
        pieces = prod(self.radices)
        if self.placing == "edge":
            return HAIR * max(far / (pieces - 0.5), -2 * near)
        return HAIR * (2 * far if self.placing == "centred" else far - near) / pieces

    def emit(self, operand: Operand) -> Gadget:
        (lo, hi), bias = operand
        piece, middle = self._piece(operand.span), (lo + hi) / 2
        half = piece * prod(self.radices) / 2
        if self.placing == "centred":
            return between(-half, half, self.radices, mirrored=True)
        if self.placing == "edge":
            sign = 1 if middle >= 0 else -1
            return between(-sign * piece / 2, sign * (2 * half - piece / 2), self.radices)
        if bias is not None and 0 <= bias - lo < AT_END * (hi - lo):
            return between(bias, middle + half, self.radices)
        if bias is not None and 0 <= hi - bias < AT_END * (hi - lo):
            return between(bias, middle - half, self.radices)
        mirrored = bias is not None and abs(bias - middle) < AT_END * (hi - lo)
        return between(middle - half, middle + half, self.radices, mirrored)


def between(start: float, stop: float, radices: Radices, mirrored: bool = False) -> Gadget:
    """A lane from `start` to `stop`, in either order.

    If `mirrored`, a first halving is relu(t) and relu(-t) about the middle, where they may need no bias.
    """
    pieces = prod(radices)
    vertex = -start / (stop - start) * pieces
    if abs(2 * vertex - round(2 * vertex)) < 1e-15 * pieces:
        vertex = round(2 * vertex) / 2  # where a tap vanishes, but for rounding
    wiring = _wiring(radices, vertex, mirrored and radices[0] == 2 and len(radices) > 1)
    error = ((stop - start) / pieces) ** 2 / 8
    return Gadget(wiring, start, wiring.steps[0].width / (stop - start), error, pieces)


@lru_cache(4096)
def _wiring(radices: Radices, vertex: float, mirrored: bool) -> Wiring:
    """`vertex` is in pieces. A piece is a power of two, so that every knot is exact."""
    piece = 2.0 ** (1 - (prod(radices) - 1).bit_length())
    width, vertex, steps, constant = prod(radices) * piece, vertex * piece, list[Step](), 0.0
    for radix in radices[:-1]:
        part, after = width / radix, piece / 2  # with the vertex in mid piece, the last step needs no slope
        if mirrored and not steps:
            lean = part - vertex
            if lean == 0 and len(radices) > 2:
                after = 0.0  # one tap in the next step replaces two here
            neurons = (Neuron(1, part, 1, 2 * (after + lean)), Neuron(-1, part, 1, 2 * (after - lean)))
            steps.append(Step(width, vertex, neurons))
            constant += lean**2 - after**2
        else:
            steps.append(Step(width, vertex, _folds(radix, part, vertex, after)))
            constant += vertex**2 - after**2
        width, vertex = part, after
    nearest = min(max(int(vertex / piece + 0.5), 0), radices[-1])
    steps.append(Step(width, vertex, _chords(radices[-1], piece, vertex, nearest)))
    lowered = piece**2 / 8  # chords lie above the square, by up to twice this
    return Wiring(tuple(steps), constant + ((nearest * piece - vertex) ** 2 - lowered))


def _folds(radix: int, part: float, vertex: float, after: float) -> tuple[Neuron, ...]:
    """A zigzag that maps each part onto the first. The next step's vertex is `after`."""
    neurons = [Neuron(1, 0.0, 1, 2 * (after - vertex))]
    for k in range(1, radix):
        neurons.append(
            Neuron(1, k * part, -2, 4 * (part - after)) if k % 2 else Neuron(1, k * part, 2, 4 * after)
        )
    return tuple(neurons)


def _chords(radix: int, piece: float, vertex: float, nearest: int) -> tuple[Neuron, ...]:
    """Outwards, both ways, from the knot that is nearest the vertex."""
    neurons = []
    for sign, end in ((1, radix), (-1, 0)):
        for k in range(nearest, end, sign):
            slope = 2 * sign * (k * piece - vertex) + piece if k == nearest else 2 * piece
            if slope:
                neurons.append(Neuron(sign, k * piece, 0, slope))
    return tuple(neurons)


@cache
def designs(layers: int | None) -> list[Lane]:
    """Halvings are the cheapest. Wider levels are of use only to a lane that takes all its layers."""
    shapes = set(_halvings(min(layers or MOST_LEVELS, MOST_LEVELS)))
    if layers and layers < MOST_LEVELS:
        shapes.update(_promising(set(_wide(layers))))
    return [Lane(radices, placing) for placing in ("fitted", "centred", "edge") for radices in sorted(shapes)]


def _halvings(most: int) -> Iterator[Radices]:
    for folds in range(most):
        for last in range(2, 8):
            yield (2,) * folds + (last,)
            if folds:
                yield (2,) * (folds - 1) + (3, last)


def _wide(layers: int) -> Iterator[Radices]:
    """The inner levels alternate two like radices. The first may be narrower, and the last wider."""
    if layers == 1:
        yield from ((radix,) for radix in (*range(8, 64), *RADICES))
        return
    inner = layers - 2
    for k, (radix, wider) in enumerate(pairwise(RADICES)):
        if radix**layers > 2**MOST_LEVELS:
            return
        for count in range(max(inner, 1)):
            pairs = min(count, inner - count)
            middle = (wider, radix) * pairs + (radix if pairs == count else wider,) * (inner - 2 * pairs)
            for first in {2, *RADICES[max(k - 4, 0) : k + 2]}:
                yield from ((first, *middle, last) for last in RADICES[max(k - 1, 0) : k + 7])


def _promising(shapes: set[Radices]) -> Iterator[Radices]:
    """Those that no smaller shape outdoes, by a quick estimate for a short operand and for a long one."""
    inner = {
        shape: sum(a * b + 2 * b for a, b in pairwise(shape)) - (shape[-2] if len(shape) > 1 else 0)
        for shape in shapes
    }
    for entrance in (2, 4, 8, 20):  # nonzeros for each neuron of the first level
        finest = 0
        for _, minus_pieces, shape in sorted(
            (size + entrance * s[0], -prod(s), s) for s, size in inner.items()
        ):
            if -minus_pieces > finest:
                finest = -minus_pieces
                yield shape

"""The lanes that a square may have, with the nonzeros and the error of each."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, lru_cache
from math import prod
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..ir.lane import Lane
from ..ir.sampling import Floats
from .intervals import Span, reach

MOST_LEVELS = 26  # past this, a lane's error is below float64's
RADICES = (
    2,
    3,
    4,
    5,
    6,
    7,
    8,
    10,
    12,
    14,
    16,
    20,
    24,
    28,
    32,
    40,
    48,
    56,
    64,
    80,
    96,
    128,
    160,
    200,
    256,
    360,
    512,
    720,
    1024,
    1448,
    2048,
)
# A lane fits its range, is centred on zero, or has zero in the middle of its first piece. The last two
# waste some range, and save a tap.
FITTED, CENTRED, EDGE = range(3)
Zero = Literal["middle", "centre", "start", "stop"] | None


class Operand(NamedTuple):
    """What a lane's cost depends on. `zero` is where in its range the operand's weights alone give zero."""

    weights: int
    zero: Zero
    layers: int | None  # the most that the lane may take
    layer_price: float


class Menu(NamedTuple):
    """By rising cost."""

    cost: Floats
    pieces: Floats
    fit: NDArray[np.intp]
    radices: list[tuple[int, ...]]

    def errors(self, span: Span) -> Floats:
        near, far = sorted(span if span[0] + span[1] >= 0 else (-span[0], -span[1]))
        widths = (
            (far - near) / self.pieces,
            2 * far / self.pieces,
            np.maximum(far / (self.pieces - 0.5), -2 * near),
        )
        errors: Floats = np.choose(self.fit, widths) ** 2 / 8
        return errors

    def lane(self, choice: int, span: Span, zero: Zero, bias: float | None) -> Lane:
        radices, (lo, hi) = self.radices[choice], span
        folds = radices[0] == 2 and len(radices) > 1
        # Past the claimed range by a hair, so that rounded knots leave each fold's carrier above zero.
        hair = 1 + 2.0**-18
        if self.fit[choice] == CENTRED:
            return Lane(-hair * reach(span), hair * reach(span), radices, folds)
        if self.fit[choice] == EDGE:
            sign, pieces = 1 if lo + hi >= 0 else -1, prod(radices)
            piece = hair * max(reach(span) / (pieces - 0.5), -2 * min(sign * lo, sign * hi))
            return Lane(-sign * piece / 2, sign * piece * (pieces - 0.5), radices)
        middle, radius = (lo + hi) / 2, hair * (hi - lo) / 2
        if bias is not None and zero in ("start", "stop"):
            return Lane(bias, middle + (radius if zero == "start" else -radius), radices)
        return Lane(middle - radius, middle + radius, radices, folds and zero in ("middle", "centre"))


def locate_zero(bias: float | None, span: Span) -> Zero:
    if bias is None:
        return None
    place = (bias - span[0]) / (span[1] - span[0])
    if abs(place - 0.5) < 1e-12 or (bias == 0 and 0.1 < place < 0.9):
        return "middle" if bias else "centre"
    return "start" if 0 <= place < 1e-4 else "stop" if 0 <= 1 - place < 1e-4 else None


def _radices(layers: int | None) -> Iterator[tuple[int, ...]]:
    """Halvings are the cheapest. Wider steps are of use only to a lane that takes all its layers."""
    for levels in range(min(layers or MOST_LEVELS, MOST_LEVELS)):
        for last in range(2, 8):
            yield (2,) * levels + (last,)
            if levels:
                yield (2,) * (levels - 1) + (3, last)
    if layers == 1:
        yield from ((radix,) for radix in (*range(8, 64), *RADICES[18:]))
    elif layers and layers < MOST_LEVELS:
        for k, radix in enumerate(RADICES[:-1]):
            if radix**layers > 2**MOST_LEVELS:
                break
            for wider in range(max(layers - 2, 1)):
                middle = (
                    (RADICES[k + 1], radix) * min(wider, layers - 2 - wider)
                    + (radix,) * (layers - 2 - 2 * wider)
                    + (RADICES[k + 1],) * (2 * wider - layers + 2)
                )[: layers - 2]
                for first in {2, *RADICES[max(k - 4, 0) : k + 2]}:
                    yield from ((first, *middle, last) for last in RADICES[max(k - 1, 0) : k + 7])


@cache
def _catalogue(layers: int | None) -> tuple[list[tuple[int, ...]], Floats]:
    """Each shape's pieces, layers, first radix, and nonzeros after its first step's own."""
    shapes, facts = sorted(set(_radices(layers))), []
    for radices in shapes:
        sizes = [*radices[:-1], radices[-1] - (len(radices) > 1)]
        inner = sum(sizes[k] * sizes[k - 1] + 2 * (radices[k] - 1) for k in range(1, len(sizes)))
        facts.append((prod(radices), len(radices), radices[0], inner))
    return shapes, np.array(facts, float).T


@lru_cache(4096)
def menu(operand: Operand) -> Menu:
    shapes, (pieces, layers, first, inner) = _catalogue(operand.layers)
    weights, zero, single = operand.weights, operand.zero, layers == 1

    def entrance(neurons: Floats) -> Floats:
        direct = neurons * (weights + 2)
        return (
            direct if operand.layers else np.minimum(direct, weights + 3 + 3 * neurons)
        )  # or gathered first

    base = inner + operand.layer_price * layers
    folds = (first == 2) & (~single | (first % 2 == 0))
    spared = 2 * folds * (zero in ("middle", "centre")) + (zero in ("start", "stop")) * ~single
    odd = single & (first % 2 == 1)
    centred = entrance(first - odd) - folds * (layers > 2) - 2 * (folds | single & ~odd) * (zero == "centre")
    costs = (
        base + entrance(first) - spared * (zero != "centre"),
        base + centred,
        base + entrance(first - single) - ~single,
    )
    kept = []
    for fit, cost in enumerate(costs):
        order = np.lexsort((-pieces, cost))
        best = order[np.r_[True, np.diff(np.maximum.accumulate(pieces[order])) > 0]]
        kept += [(cost[k], fit, k) for k in best.tolist()]
    prices, fits, chosen = map(np.array, zip(*sorted(kept), strict=True))
    return Menu(prices, pieces[chosen], fits, [shapes[k] for k in chosen])

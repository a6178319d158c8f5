"""Joins networks into one that a verifier can be trusted with: float32, and well scaled throughout.

Marabou takes any value that varies by less than 1e-5 for a constant, and then answers a false `unsat`.
So every input, neuron and output is scaled to the range that it has in this very query. All rounding is
counted in the drift of `Values`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from polyrelu_runtime.errors import UnmetError
from polyrelu_runtime.file.network import Layer, Network
from polyrelu_runtime.function.problem import Box
from polyrelu_runtime.milp.ranged import Range, scale_for
from polyrelu_runtime.proof.arithmetic import TINY, ULP, UP, Floats, Indices

from .values import Forms, Symbols, Values, diagonal

# Marabou divides by weights, and one much smaller than this can magnify its rounding into a false `unsat`.
NEGLIGIBLE = 2.0**-18
LARGEST_WEIGHT = 2.0**18  # after scaling, even in a sum whose terms all but cancel
MOST_ROUNDING = 1 / 8  # of a neuron's scale


class Scaling(NamedTuple):
    """The sizes of a finished network's numbers. Each is a power of two, so that it adds no rounding.

    Marabou's tolerances are absolute. Small values drown in them, which gives a false `sat`. On large ones
    its own rounding passes them, which gives a false `unsat`.
    """

    span: Fraction  # what inputs and neurons reach
    output_span: Fraction
    sliver: float  # a ReLU that passes zero by less than this share of its range is taken not to switch


FOR_PROVING = Scaling(Fraction(2), Fraction(2), 2.0**-18)
FOR_REFUTING = FOR_PROVING._replace(span=Fraction(64))
FOR_LOOPS = Scaling(Fraction(1, 8), Fraction(1, 8), 2.0**-13)  # each step magnifies Marabou's rounding


class Port(NamedTuple):
    """An input or an output. Its value is the offset plus the scale times what the verifier sees."""

    offset: Fraction
    scale: Fraction
    lo: Fraction  # the ends of what the verifier sees
    hi: Fraction
    error: Fraction = Fraction(0)  # how far the true value may be from an output's


class Assembly:
    """Until `finish`, inputs and neurons lie in [0, 1], and a neuron may read any that came before it."""

    def __init__(self, scaling: Scaling) -> None:
        self._span, self._output_span, self._sliver = scaling
        self._symbols, self._count = Symbols(), 0  # inputs and neurons are numbered together
        self._inputs: list[int] = []
        self._layers: list[tuple[int, Forms]] = []  # the number of each one's first neuron, and its sums
        self._outputs: list[Forms] = []

    def inputs(self, box: Box) -> tuple[Values, list[Port]]:
        """New inputs that cover a box exactly."""
        lo, hi, width = np.array([(lo, hi, hi - lo) for lo, hi in box], float).reshape(-1, 3).T
        values = Values.between(lo, hi, self._plus_inputs(Forms.constant(lo), width), self._symbols)
        return values, [self._input(lo, hi) for lo, hi in box]

    def absorb(self, values: Values) -> tuple[Values, list[Port]]:
        """Give each value a new input that can cancel its drift. The verifier then deals with its growth."""
        radius = values.drift.radius()
        form = self._plus_inputs(Forms(values.form.weight, values.form.bias - radius), 2 * radius)
        exact = replace(values, form=form, drift=Forms.constant(np.zeros_like(radius)))
        return exact.drifting(ULP * abs(form.bias)), [self._input(-r, r) for r in map(Fraction, radius)]

    def apply(self, network: Network, values: Values, ranges: Sequence[Range]) -> Values:
        """The network's outputs in exact arithmetic. `ranges` holds each layer's sums."""
        for depth, (weight, bias) in enumerate(network.layers):
            values = self.relu(values) if depth else values
            values = values.affine(weight.astype(float), bias.astype(float)).within(*ranges[depth])
        return values

    def relu(self, values: Values) -> Values:
        """Only a ReLU that can switch is kept. Where none can, no layer is made."""
        sliver = np.maximum(np.minimum(-values.lo, values.hi), 0)
        switches = (sliver > self._sliver * (values.hi - values.lo)) & (values.form.radius() > 0)
        on = ~switches & (values.hi > -values.lo)
        passed = replace(values, form=values.form.mapped(diagonal(on | switches)))
        form, rounding = self._layer(passed, switches) if switches.any() else (passed.form, 0.0)
        # A ReLU passes on between none and all of a drift: a half of it, give or take the other half.
        slope = np.where(switches, 0.5, on)
        return values.rectified(form, slope, rounding + np.where(switches, values.drift.radius() / 2, sliver))

    def hold(self, values: Values) -> Values:
        """The same values, each in one neuron of a new layer, so that carrying them on is cheap."""
        form, rounding = self._layer(values, np.zeros(len(values.lo), bool))
        return replace(values, form=form).drifting(rounding)

    def outputs(self, values: Values) -> list[Port]:
        lo, hi = _reach(values)
        rows, scale, rounding = _scaled(values.form, lo, hi)
        self._outputs.append(rows)
        span, parts = self._output_span, (lo, scale, values.drift.radius(), rounding)
        return [
            Port(offset, size / span, Fraction(0), span, drift + moved)
            for offset, size, drift, moved in zip(*(map(Fraction, part) for part in parts), strict=True)
        ]

    def finish(self) -> Network:
        """Plain layers. Whatever is read later is carried by a ReLU of weight 1, which changes nothing."""
        weight, bias = Forms.stack(self._outputs)
        span, gain = float(self._span), float(self._output_span / self._span)
        plan = [(np.arange(0), Forms(gain * weight, gain * bias))]
        for first, sums in reversed(self._layers):
            wanted = np.unique(plan[-1][1].weight.indices)
            made = (first <= wanted) & (wanted < first + len(sums.bias))
            if made.any():
                rows, carried = wanted[made] - first, wanted[~made]
                parts = Forms(sums.weight[rows], sums.bias[rows]), _copies(carried, self._count)
                plan.append((np.r_[wanted[made], carried], Forms.stack(parts)))
        layers, before = [], np.array(self._inputs)
        for neurons, sums in reversed(plan):
            weight = sums.over(self._count)[:, before].astype(np.float32)
            layers.append(Layer(weight.sorted_indices(), (span * sums.bias).astype(np.float32)))
            before = neurons
        return Network(tuple(layers))

    def _input(self, lo: Fraction, hi: Fraction) -> Port:
        if lo == hi:
            return Port(lo, Fraction(1), Fraction(0), Fraction(0))
        return Port(lo, (hi - lo) / self._span, Fraction(0), self._span)

    def _plus_inputs(self, forms: Forms, weights: Floats) -> Forms:
        first, self._count = self._count, self._count + len(weights)
        self._inputs += range(first, self._count)
        return forms.plus(weights, first)

    def _layer(self, values: Values, switches: NDArray[np.bool_]) -> tuple[Forms, Floats]:
        """New forms for the values, or for the ReLUs of those that switch, and how far rounding moves them.

        Any other value is lifted a whole range clear of zero, so that its ReLU does nothing, however it is
        rounded. A constant needs no neuron.
        """
        (lo, hi), varies = _reach(values), values.form.radius() > 0
        offset = np.where(switches, 0, np.where(varies, lo - (hi - lo), values.form.bias))
        sums, scale, rounding = _scaled(values.form, offset, hi)
        first, self._count = self._count, self._count + len(offset)
        self._layers.append((first, sums))
        return Forms.constant(offset).plus(np.where(varies, scale, 0), first), rounding


def _copies(neurons: Indices, count: int) -> Forms:
    rows = np.arange(len(neurons))
    return Forms(csr_array((np.ones(len(rows)), (rows, neurons)), (len(rows), count)), np.zeros(len(rows)))


def _reach(values: Values) -> Range:
    """Ends that hold each form. They are never so close that its terms would drown it in float32."""
    room = values.drift.radius() + values.form.radius() / LARGEST_WEIGHT + 4 * ULP * values.size()
    return values.lo - room, values.hi + room


def _scaled(form: Forms, offset: Floats, top: Floats) -> tuple[Forms, Floats, Floats]:
    """(form - offset) / scale in float32, the scale, and how far the rounding may move the form.

    While the form is at most `top`, the result is at most 1.
    """
    scale = scale_for((top - offset) / (1 - MOST_ROUNDING))
    exact = Forms(diagonal(1 / scale) @ form.weight, (form.bias - offset) / scale)
    weight = exact.weight.copy()
    weight.data[abs(weight.data) < NEGLIGIBLE] = 0
    weight.eliminate_zeros()
    # A dropped term lies between 0 and its weight: a half of it, give or take the other half.
    halves = (exact.weight - weight) / 2
    kept = Forms(weight, exact.bias + halves.sum(1))
    rounded = Forms(_float32(weight), _float32(np.where(abs(kept.bias) < ULP, 0, kept.bias)))
    moved = Forms(kept.weight - rounded.weight, kept.bias - rounded.bias).size() + abs(halves).sum(1)
    moved += 2 * ULP * exact.size() + TINY
    if not np.all(moved <= MOST_ROUNDING):
        raise UnmetError("a sum in the network has too many small terms for float32, which verifiers read")
    return rounded, scale, scale * moved * UP


def _float32(numbers: Any) -> Any:
    return numbers.astype(np.float32).astype(float)

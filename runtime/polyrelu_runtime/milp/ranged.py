"""A network with the proven range of every neuron, and the same network in units that suit a solver."""

from __future__ import annotations

import json
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array

from ..file.container import ModelSource
from ..file.modelfile import read
from ..file.network import Layer, Network
from ..file.statement import reading
from ..proof import Proof, verify

Floats = NDArray[np.float64]
Range = tuple[Floats, Floats]

RANGES_KEY = "polyrelu.ranges"  # in the metadata of an exported network
SLIVER = 1e-11  # of a range: above the checker's own slack, and far below a solver's tolerance
LARGEST_WEIGHT = 2.0**20  # after scaling, even in a sum whose terms all but cancel
# HiGHS drops a coefficient below 1e-9, and refuses one above 1e15.
LEAST_COEFFICIENT, GREATEST_COEFFICIENT = 2.0**-26, 2.0**46


class Units(NamedTuple):
    """Each value is its offset plus its scale times a scaled value."""

    offset: Floats
    scale: Floats


@dataclass(frozen=True)
class Ranged:
    """`ranges` holds the inputs, and then each layer's values before their ReLU."""

    network: Network
    ranges: tuple[Range, ...]

    @staticmethod
    def of(proof: Proof) -> Ranged:
        lo, hi = np.array(proof.statement.box, float).T
        return Ranged(proof.network, ((lo, hi), *proof.neuron_ranges()))

    @staticmethod
    def read(source: ModelSource) -> Ranged:
        """From an exported network, which holds its ranges, or from a model, whose ranges are proven now."""
        file = read(source)
        if RANGES_KEY not in file.metadata:
            return Ranged.of(verify(source))
        with reading("list of ranges"):
            sizes = [file.shape[0], *(len(bias) for _, bias in file.network.layers)]
            listed = zip(json.loads(file.metadata[RANGES_KEY]), sizes, strict=True)
            ranges = [np.array(ends, float).reshape(2, size) for ends, size in listed]
        return Ranged(file.network, tuple((lo, hi) for lo, hi in ranges))

    def to_metadata(self) -> dict[str, str]:
        return {RANGES_KEY: json.dumps([[lo.tolist(), hi.tolist()] for lo, hi in self.ranges])}

    def switching(self) -> list[NDArray[np.bool_]]:
        """Which ReLUs of each hidden layer can be both off and on.

        A proven range may pass zero by a sliver. That is ignored only if it is negligible both to the
        neuron and to every neuron that reads it, so the answer does not depend on anyone's units.
        """
        masks = []
        readers = zip(self.network.layers[1:], pairwise(self.ranges[1:]), strict=True)
        for (weight, _), ((lo, hi), (next_lo, next_hi)) in readers:
            sliver, reads = np.minimum(-lo, hi), weight.tocoo()
            switches = sliver > SLIVER * (hi - lo)
            felt = abs(reads.data) * sliver[reads.col] > SLIVER * (next_hi - next_lo)[reads.row]
            switches[reads.col[felt]] = True
            masks.append(switches)
        return masks

    def scaled(self) -> tuple[Units, Ranged, Units]:
        """The same function in float64, with every input, neuron and output within [-1, 1].

        Returns the inputs' units, the network and the outputs' units. Scales are powers of two and
        offsets are applied exactly, so nothing is rounded but each new bias, once.
        """
        lo, hi = self.ranges[0]
        inputs = Units(lo, scale_for(hi - lo))
        layers, ranges = [], [(np.zeros_like(lo), (hi - lo) / inputs.scale)]
        # As the next layer reads them: a value that never changes is all offset.
        offsets, scales = list(map(Fraction, lo)), np.where(hi > lo, inputs.scale, 0)
        for depth, layer in enumerate(self.network.layers, 1):
            lo, hi = self.ranges[depth]
            weight = csr_array(layer.weight.astype(float) @ diags_array(scales))
            weight.eliminate_zeros()
            reach, at_offsets = abs(weight).sum(1), _exact_values(layer, offsets)
            varies, constant = reach > 0, np.array(at_offsets, float)
            lo, hi = np.where(varies, lo, constant), np.where(varies, hi, constant)
            # A ReLU that switches must keep its zero. Any other may move until its range touches zero.
            offset = lo if depth == self.network.depth else np.clip(0, lo, hi)
            scale = scale_for(np.maximum(hi - lo, reach / LARGEST_WEIGHT))
            bias = np.array([z - Fraction(at) for z, at in zip(at_offsets, offset, strict=True)], float)
            weight = csr_array(diags_array(1 / scale) @ weight)
            layers.append(Layer(weight.sorted_indices(), np.where(varies, bias / scale, 0)))
            ranges.append(((lo - offset) / scale, (hi - offset) / scale))
            kept = zip(varies, offset, at_offsets, strict=True)
            offsets = [max(Fraction(at) if moves else z, Fraction(0)) for moves, at, z in kept]
            scales = np.where(varies & (hi > 0), scale, 0)
        return inputs, Ranged(Network(tuple(layers)), tuple(ranges)), Units(offset, scale)


def scale_for(width: Floats) -> Floats:
    """A power of two above each width, and 1 for a width of 0."""
    scale: Floats = np.ldexp(1.0, np.frexp(width)[1])
    return scale


def _exact_values(layer: Layer, point: list[Fraction]) -> list[Fraction]:
    """In floating point, a box far from the origin would lose its digits here."""
    values, terms = list(map(Fraction, layer.bias.tolist())), layer.weight.tocoo()
    for row, column, weight in zip(terms.row.tolist(), terms.col.tolist(), terms.data.tolist(), strict=True):
        if point[column]:
            values[row] += Fraction(weight) * point[column]
    return values

"""Affine and ReLU nodes, in arrays, since a network may have millions."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from polyrelu_runtime.file.certificate import Certificate


class Op(IntEnum):
    INPUT = 0
    AFFINE = 1  # weights @ nodes + bias
    RELU = 2  # the ReLU of that


NODE = np.dtype(
    [
        ("op", "i1"),
        ("layer", "i4"),  # a ReLU's own; for an affine node, the layer whose neurons complete it
        ("origin", "i4"),  # the square program's value or output that it serves
        ("bias", "f8"),
        ("lo", "f8"),  # the range of an input or a ReLU
        ("hi", "f8"),
        # A ReLU's hints to the checker. `knot` is where it bends, measured from its step's vertex.
        ("role", "i1"),
        ("sign", "i1"),
        ("group", "i4"),
        ("knot", "f8"),
        ("tap", "f8"),
    ]
)


@dataclass(frozen=True, eq=False)
class Circuit:
    """Nodes in topological order, inputs first and outputs last. `weights` has a row for each.

    `when` gives, for each stored weight, the layer from which it is read. `hints` holds the parts of
    the certificate that are not about single neurons.
    """

    nodes: NDArray[np.void]
    weights: csr_array
    when: NDArray[np.int32]
    outputs: int
    hints: Certificate

    @property
    def inputs(self) -> int:
        return int(np.count_nonzero(self.nodes["op"] == Op.INPUT))

    @property
    def readers(self) -> NDArray[np.intp]:
        """The node that each stored weight belongs to."""
        return np.repeat(np.arange(len(self.nodes)), np.diff(self.weights.indptr))


class LayerCount(NamedTuple):
    """Nonzero weights and biases. `carrying` neurons only pass one value on; all others are `computing`."""

    neurons: int
    computing: int
    carrying: int
    output: int

    @property
    def size(self) -> int:
        return self.computing + self.carrying + self.output


@dataclass(frozen=True, eq=False)
class Counted(Circuit):
    """A padded circuit, with its parameters by layer and purpose."""

    layers: tuple[LayerCount, ...]

"""A ReLU network as sparse layers, whichever layout its file has."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array


class Layer(NamedTuple):
    """z = weight @ h + bias. `weight` has a row for each neuron, sorted indices and no stored zero."""

    weight: csr_array
    bias: NDArray[np.floating]


@dataclass(frozen=True, eq=False)
class Network:
    """Affine layers with a ReLU between each two. All arrays have one dtype, float32 or float64."""

    layers: tuple[Layer, ...]

    @property
    def dtype(self) -> str:
        return str(self.layers[0].bias.dtype)

    @property
    def size(self) -> int:
        """Nonzero weights and biases."""
        return sum(int(weight.nnz) + int(np.count_nonzero(bias)) for weight, bias in self.layers)

    @property
    def depth(self) -> int:
        return len(self.layers)

    @property
    def neurons(self) -> int:
        return sum(len(layer.bias) for layer in self.layers[:-1])

    @property
    def width(self) -> int:
        return max((len(layer.bias) for layer in self.layers[:-1]), default=0)

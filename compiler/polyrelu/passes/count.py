"""The `count` pass: where a padded circuit's parameters go."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from polyrelu_runtime.file.certificate import Certificate, Role
from polyrelu_runtime.file.network import Network


@dataclass(frozen=True)
class LayerCount:
    """Nonzero weights and biases. `carrying` neurons only pass one value on; `blocks` are all others."""

    neurons: int
    blocks: int
    carrying: int
    output: int

    @property
    def size(self) -> int:
        return self.blocks + self.carrying + self.output


def count(network: Network, certificate: Certificate) -> tuple[LayerCount, ...]:
    """Counts the weights as they are stored, so a saved model gives the same figures."""
    counts, start = [], 0
    nonlinear = np.zeros(network.layers[0].weight.shape[1], bool)
    for weight, bias in network.layers[:-1]:
        sizes = np.diff(weight.indptr) + (bias != 0)
        taps = abs(weight).astype(bool) @ nonlinear
        role = certificate.neurons["role"][start : start + len(bias)]
        nonlinear = np.isin(role, (Role.LANE, Role.KNOT))
        adds = np.diff(weight.indptr) > np.where(np.isin(role, (Role.PLUS, Role.MINUS)), 2, 1)
        blocks = int(sizes[nonlinear | taps | adds].sum())
        counts.append(LayerCount(len(bias), blocks, int(sizes.sum()) - blocks, 0))
        start += len(bias)
    weight, bias = network.layers[-1]
    return (*counts, LayerCount(len(bias), 0, 0, int(weight.nnz + np.count_nonzero(bias))))

"""The `count` pass: where a padded circuit's parameters go."""

from __future__ import annotations

import numpy as np

from polyrelu_runtime.file.certificate import Certificate, Role
from polyrelu_runtime.file.network import Network

from ..ir.circuit import Circuit, Counted, LayerCount
from ..ir.weights import to_network


def count(circuit: Circuit) -> Counted:
    return Counted(**vars(circuit), layers=by_layer(*to_network(circuit, "float64")))


def by_layer(network: Network, certificate: Certificate) -> tuple[LayerCount, ...]:
    """Counts the weights as they are stored, so a saved model gives the same figures."""
    counts, start = [], 0
    nonlinear = np.zeros(network.layers[0].weight.shape[1], bool)
    for weight, bias in network.layers[:-1]:
        fan_in = np.diff(weight.indptr)
        sizes = fan_in + (bias != 0)
        taps = abs(weight).astype(bool) @ nonlinear
        role = certificate.neurons["role"][start : start + len(bias)]
        nonlinear = np.isin(role, (Role.LANE, Role.KNOT))
        adds = fan_in > np.where(np.isin(role, (Role.PLUS, Role.MINUS)), 2, 1)
        computing = int(sizes[nonlinear | taps | adds].sum())
        counts.append(LayerCount(len(bias), computing, int(sizes.sum()) - computing, 0))
        start += len(bias)
    weight, bias = network.layers[-1]
    return (*counts, LayerCount(len(bias), 0, 0, int(weight.nnz + np.count_nonzero(bias))))

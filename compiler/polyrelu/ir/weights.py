"""A padded circuit as a network of one dtype, with its certificate."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

import numpy as np

from polyrelu_runtime.errors import ProofError
from polyrelu_runtime.file.certificate import NEURON, Certificate
from polyrelu_runtime.file.network import Layer, Network

from .circuit import Circuit


def to_network(circuit: Circuit, dtype: str) -> tuple[Network, Certificate]:
    nodes, info = circuit.nodes, np.finfo(dtype)

    def stored(values: np.typing.NDArray[np.float64]) -> np.typing.NDArray[np.floating]:
        if not np.all(abs(values) <= float(info.max)):
            raise ProofError(f"a weight overflows {dtype}")
        return np.where(abs(values) < info.tiny, 0, values).astype(dtype)  # runtimes differ on subnormals

    starts = np.searchsorted(nodes["layer"], np.arange(nodes["layer"][-1] + 2))
    layers = []
    for before, mine in pairwise(slice(a, b) for a, b in pairwise(starts)):
        weight = circuit.weights[mine, before]
        weight.data = stored(weight.data)
        weight.eliminate_zeros()
        layers.append(Layer(weight, stored(nodes["bias"][mine])))

    hidden = nodes[starts[1] : starts[-2]]
    hints = np.zeros(len(hidden), NEURON)
    for field in ("role", "sign", "group", "tap"):
        hints[field] = hidden[field]
    hints["shift"] = hidden["sign"] * hidden["bias"] + hidden["knot"]
    return Network(tuple(layers)), replace(circuit.hints, neurons=hints)

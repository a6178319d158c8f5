"""A network as plain arrays, and as a PyTorch module."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from polyrelu_runtime.deploy.backends import require
from polyrelu_runtime.errors import UnmetError
from polyrelu_runtime.file.container import MAX_FILE_BYTES
from polyrelu_runtime.file.network import Network

from .onnx_file import dense_bytes


def require_dense(network: Network) -> None:
    if (size := dense_bytes(network)) > MAX_FILE_BYTES:
        raise UnmetError(
            f"dense matrices would take {size / 1e9:,.1f} GB, past the limit of 2 GB; "
            "polyrelu_runtime.verify(path).network holds sparse ones"
        )


def dense_layers(network: Network) -> list[tuple[NDArray[np.floating], NDArray[np.floating]]]:
    """Copies of each layer's weight [outputs, inputs] and bias. A ReLU goes between each two layers."""
    require_dense(network)
    return [(weight.toarray(), bias.copy()) for weight, bias in network.layers]


def to_torch(network: Network) -> Any:
    """An `nn.Sequential` in the network's dtype. It is frozen, since training would void the bound."""
    torch = require("torch", "torch")
    modules = []
    for weight, bias in dense_layers(network):
        linear = torch.nn.Linear(weight.shape[1], len(bias), device="meta")  # draws no random numbers
        linear.weight, linear.bias = (torch.nn.Parameter(torch.from_numpy(part)) for part in (weight, bias))
        modules += [linear, torch.nn.ReLU()]
    return torch.nn.Sequential(*modules[:-1]).requires_grad_(False)

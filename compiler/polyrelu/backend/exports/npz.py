"""A model as plain arrays."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any

import numpy as np

from polyrelu_runtime.file.container import ModelSource
from polyrelu_runtime.files import PathLike
from polyrelu_runtime.proof import verify

from ..frameworks import dense_layers
from .writing import write


def to_npz(source: ModelSource, path: PathLike) -> list[Path]:
    """`weight_k` [outputs, inputs] and `bias_k` for each layer, and the proven statement, with no pickle."""
    proof = verify(source)
    statement = proof.statement
    arrays: dict[str, Any] = vars(statement) | {"box": np.array(statement.box, np.float64)}
    for k, (weight, bias) in enumerate(dense_layers(proof.network)):
        arrays |= {f"weight_{k}": weight, f"bias_{k}": bias}
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return write({Path(path): buffer.getvalue()}, source)

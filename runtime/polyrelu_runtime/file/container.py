"""What the writer, the checker and the loader all know about a model file, without importing onnx."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Literal

from ..errors import InputError
from ..files import PathLike

Source = PathLike | bytes
Layout = Literal["mlp", "packed"]

IR_VERSION = 8
OPSET = 13
MAX_FILE_BYTES = 2**31 - 1  # protobuf's limit
MAX_BATCH = 1_000_000
# The most values that one point holds at once. It only sizes the loader's chunks, so nothing checks it.
FOOTPRINT = "polyrelu.footprint"


def read_bytes(source: Source) -> bytes:
    if isinstance(source, bytes):
        return source
    if not isinstance(source, str | os.PathLike):
        kind = type(source).__name__
        raise InputError(f"give a model's path, or its bytes as in model.to_bytes(); this is of type {kind}")
    path = Path(source)
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise InputError(f"cannot read {path}: it is not a file")
        if size > MAX_FILE_BYTES:
            raise InputError(f"cannot read {path}: an ONNX file holds at most 2 GB")
        return path.read_bytes()
    except OSError as fault:
        raise InputError(f"cannot read {path}: {fault.strerror}") from fault


def not_onnx(source: Source) -> InputError:
    name = "the data" if isinstance(source, bytes) else source
    return InputError(f"{name} is not an ONNX model, or it is truncated")

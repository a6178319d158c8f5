"""What the writer, the checker and the loader all know about a model file, without importing onnx."""

from __future__ import annotations

import hashlib
import os
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from google.protobuf.message import DecodeError

from ..errors import InputError
from ..files import PathLike

ModelSource = PathLike | bytes
Layout = Literal["mlp", "packed"]

IR_VERSION = 8
OPSET = 13
MAX_FILE_BYTES = 2**31 - 1  # protobuf's limit
MAX_BATCH = 1_000_000
# The most values that one point holds at once. It only sizes the loader's chunks, so nothing checks it.
FOOTPRINT = "polyrelu.footprint"
# The last entry of the metadata, whose value ends the file. It tells the loader that nothing has changed.
DIGEST, DIGEST_LENGTH = "polyrelu.digest", 64


def _import_schema() -> Any:
    """onnx's protobuf classes alone. The whole package takes longer to import than `run` takes in all."""
    package: Any = find_spec("onnx")
    spec: Any = PathFinder.find_spec("onnx_ml_pb2", package.submodule_search_locations)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if TYPE_CHECKING:
    from onnx import onnx_ml_pb2

    schema = onnx_ml_pb2
else:
    schema = _import_schema()


def read_bytes(source: ModelSource) -> bytes:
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


def name_of(source: ModelSource) -> str:
    return "the data" if isinstance(source, bytes) else str(source)


def parse(data: bytes, name: str) -> onnx_ml_pb2.ModelProto:
    """Any ONNX model, whatever its graph."""
    if data[4:8] == b"ORTM":  # it may be valid ONNX as well, and hold a different network as that
        raise InputError(f"{name} is marked as onnxruntime's own format; give the plain ONNX file")
    try:
        model: onnx_ml_pb2.ModelProto = schema.ModelProto.FromString(data)
        if model.HasField("graph") and model.opset_import:
            return model
    except (DecodeError, UnicodeDecodeError):
        pass
    raise InputError(f"{name} is not an ONNX model, or it is truncated")


def digest(data: bytes) -> bytes:
    """What an unchanged file ends in: the SHA-256 of all that comes before, in hexadecimal."""
    return hashlib.sha256(memoryview(data)[:-DIGEST_LENGTH]).hexdigest().encode()

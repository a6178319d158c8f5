"""Thin adapters that run a model in a third-party runtime, at the model's own precision."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, UnmetError
from ..file.container import Source, not_onnx, read_bytes

Matrix = NDArray[np.floating]
# Providers whose defaults would narrow float32, and the options that stop them.
FULL_PRECISION = {"CUDAExecutionProvider": {"use_tf32": "0"}}


class Session(NamedTuple):
    """`run` takes rows of `dtype`: exactly `batch` of them if that is set, and never none."""

    run: Callable[[Matrix], Matrix]
    metadata: Mapping[str, str]
    dtype: str
    batch: int | None
    shape: tuple[int, int]  # the numbers of inputs and outputs


def require(module: str, package: str) -> Any:
    """Import an optional package, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as fault:
        raise UnmetError(f"this needs {module}, which is not installed: pip install {package}") from fault


def open_session(source: Source, backend: str, providers: Sequence[str] | None) -> Session:
    if backend == "onnxruntime":
        return _onnxruntime(source, [providers] if isinstance(providers, str) else providers)
    if backend not in ADAPTERS:
        raise InputError(f"unknown backend {backend!r}; choose onnxruntime, {' or '.join(ADAPTERS)}")
    if providers:
        raise InputError(f"providers belong to onnxruntime, not to {backend}")
    from ..file.modelfile import read

    file = read(source)
    run = ADAPTERS[backend](read_bytes(source), file.network.dtype)
    return Session(run, file.metadata, file.network.dtype, file.batch, file.shape)


def _onnxruntime(source: Source, providers: Sequence[str] | None) -> Session:
    """onnxruntime parses the file itself, since importing onnx would double the time of a short run."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # its own default is to report every session
    import onnxruntime

    providers = providers or ["CPUExecutionProvider"]
    available = onnxruntime.get_available_providers()
    if missing := [name for name in providers if name not in available]:
        raise UnmetError(f"this onnxruntime has no {missing[0]}; it has {', '.join(available)}")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # it raises what it would log
    settings = [(name, FULL_PRECISION.get(name, {})) for name in providers]
    data, errors = read_bytes(source), onnxruntime.capi.onnxruntime_pybind11_state
    try:
        session = onnxruntime.InferenceSession(data, options, settings, enable_fallback=False)
        metadata = session.get_modelmeta().custom_metadata_map
    except (errors.InvalidProtobuf, errors.InvalidArgument, UnicodeDecodeError) as fault:
        raise not_onnx(source) from fault
    except Exception as fault:  # its errors have no common base
        raise InputError(f"onnxruntime cannot load the model: {fault}") from fault
    if idle := [name for name in providers if name not in session.get_providers()]:
        raise UnmetError(f"onnxruntime could not start {idle[0]}")

    match [(value.name, value.type, *value.shape) for value in session.get_inputs() + session.get_outputs()]:
        case [("x", "tensor(float)" | "tensor(double)" as kind, rows, int(d)), ("y", _, _, int(outputs))]:
            dtype = "float32" if kind == "tensor(float)" else "float64"
        case _:
            raise InputError("this ONNX file was not written by polyrelu: it does not map a matrix x to y")

    def run(x: Matrix) -> Matrix:
        y: Matrix = session.run(["y"], {"x": x})[0]
        return y

    return Session(run, metadata, dtype, rows if isinstance(rows, int) else None, (d, outputs))


def _reference(data: bytes, dtype: str) -> Callable[[Matrix], Matrix]:
    from onnx.reference import ReferenceEvaluator

    evaluator: Any = ReferenceEvaluator(data)
    return lambda x: evaluator.run(None, {"x": x})[0]


def import_openvino() -> Any:
    """Importing OpenVINO sends a usage event if it finds its telemetry package, so hide that meanwhile."""
    modules: dict[str, Any] = sys.modules
    modules.setdefault("openvino_telemetry", None)
    try:
        return require("openvino", "--no-deps openvino")
    finally:
        if modules["openvino_telemetry"] is None:
            del modules["openvino_telemetry"]


def _openvino(data: bytes, dtype: str) -> Callable[[Matrix], Matrix]:
    if dtype != "float32":
        raise UnmetError(
            "OpenVINO would run this float64 model in float32; "
            "use another backend, or compile with --dtype float32"
        )
    core = import_openvino().Core()
    compiled = core.compile_model(core.read_model(data), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda x: compiled.create_infer_request().infer([x])[0]


ADAPTERS = {"reference": _reference, "openvino": _openvino}

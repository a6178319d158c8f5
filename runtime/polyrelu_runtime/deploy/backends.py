"""Thin adapters that run a model in a third-party runtime, at the model's own precision."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, PolyreluError, UnmetError, listing

Matrix = NDArray[np.floating]
Run = Callable[[Matrix], Matrix]
# Providers whose defaults would narrow float32, and the options that stop them.
FULL_PRECISION = {"CUDAExecutionProvider": {"use_tf32": "0"}}
# It deletes a float64 Mul or Add that would do nothing in float32. Files of release 0.1.0 can hold those.
INEXACT_OPTIMISERS = ["NoopElimination"]


def require(module: str, package: str) -> Any:
    """Import an optional package, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as fault:
        raise UnmetError(f"this needs {module}, which is not installed: pip install {package}") from fault


def start(data: bytes, dtype: str, backend: str, providers: Sequence[str] | None) -> Run:
    """The file as a function of rows of `dtype`: as many as its batch if that is fixed, and never none."""
    if backend not in ADAPTERS:
        raise InputError(f"unknown backend {backend!r}; choose {listing(ADAPTERS)}")
    if providers and backend != "onnxruntime":
        raise InputError(f"providers belong to onnxruntime, not to {backend}")
    try:
        session = ADAPTERS[backend](data, dtype, [providers] if isinstance(providers, str) else providers)
    except (PolyreluError, MemoryError):
        raise
    except Exception as fault:  # the runtimes' errors have no common base
        raise InputError(f"{backend} cannot load the model: {fault}") from fault

    def run(x: Matrix) -> Matrix:
        try:
            return session(x)
        except Exception as fault:
            raise UnmetError(f"{backend} cannot run the model: {fault}") from fault

    return run


def _onnxruntime(data: bytes, dtype: str, providers: Sequence[str] | None) -> Run:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # its own default is to report every session
    import onnxruntime

    providers = providers or ["CPUExecutionProvider"]
    available = onnxruntime.get_available_providers()
    if missing := [name for name in providers if name not in available]:
        raise UnmetError(f"this onnxruntime has no {missing[0]}; it has {', '.join(available)}")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # it raises what it would log
    options.add_session_config_entry("session.load_model_format", "ONNX")
    settings = [(name, FULL_PRECISION.get(name, {})) for name in providers]
    session = onnxruntime.InferenceSession(
        data, options, settings, enable_fallback=False, disabled_optimizers=INEXACT_OPTIMISERS
    )
    if idle := [name for name in providers if name not in session.get_providers()]:
        raise UnmetError(f"onnxruntime could not start {idle[0]}")
    return lambda x: session.run(["y"], {"x": x})[0]


def _reference(data: bytes, dtype: str, providers: object) -> Run:
    from onnx.reference import ReferenceEvaluator

    evaluator: Any = ReferenceEvaluator(data)
    return lambda x: evaluator.run(["y"], {"x": x})[0]


def import_openvino() -> Any:
    """Importing OpenVINO sends a usage event if it finds its telemetry package, so hide that meanwhile."""
    modules: dict[str, Any] = sys.modules
    modules.setdefault("openvino_telemetry", None)
    try:
        return require("openvino", "--no-deps openvino")
    finally:
        if modules["openvino_telemetry"] is None:
            del modules["openvino_telemetry"]


def _openvino(data: bytes, dtype: str, providers: object) -> Run:
    if dtype == "float64":
        raise UnmetError(
            "OpenVINO would run this float64 model in float32; "
            "use another backend, or compile with --dtype float32"
        )
    openvino = import_openvino()
    reader = openvino.frontend.FrontEndManager().load_by_framework("onnx")  # `read_model` guesses the format
    model = reader.convert(reader.load(io.BytesIO(data)))
    compiled = openvino.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda x: compiled.create_infer_request().infer([x])[0]


ADAPTERS: dict[str, Callable[..., Run]] = {
    "onnxruntime": _onnxruntime,
    "reference": _reference,
    "openvino": _openvino,
}

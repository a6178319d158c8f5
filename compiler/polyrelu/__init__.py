"""Compile a polynomial to a small ReLU network with a proven error bound."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from polyrelu_runtime.errors import InputError, PolyreluError, ProofError, UnmetError

if TYPE_CHECKING:
    from .api import compile
    from .model import Model

__all__ = ["InputError", "Model", "PolyreluError", "ProofError", "UnmetError", "compile"]
_HOMES = {"compile": "api", "Model": "model"}  # imported on first use, so that the command starts quickly


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)

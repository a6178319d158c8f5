"""Compile a formula to a small ReLU network with a proven error bound."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from polyrelu_runtime.errors import InputError, PolyreluError, ProofError, UnmetError

if TYPE_CHECKING:
    from .api import compile
    from .identity import verify_against
    from .model import Model

__all__ = ["InputError", "Model", "PolyreluError", "ProofError", "UnmetError", "compile", "verify_against"]
# Imported on first use, so that the command starts quickly.
_HOMES = {"compile": "api", "Model": "model", "verify_against": "identity"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__

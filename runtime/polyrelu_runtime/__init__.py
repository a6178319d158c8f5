"""Load, run and check polyrelu models. Imports nothing from the compiler."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import InputError, PolyreluError, ProofError, UnmetError

if TYPE_CHECKING:
    from .model import LoadedModel, load
    from .proof import Proof, verify

__all__ = [
    "InputError",
    "LoadedModel",
    "PolyreluError",
    "Proof",
    "ProofError",
    "UnmetError",
    "load",
    "verify",
]

# Imported on first use, so that a command pays only for what it needs.
_HOMES = {"LoadedModel": "model", "load": "model", "Proof": "proof", "verify": "proof"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__

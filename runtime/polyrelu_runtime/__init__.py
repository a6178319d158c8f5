"""Load, run and check polyrelu models. Imports nothing from the compiler."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import InputError, PolyreluError, ProofError, UnmetError

if TYPE_CHECKING:
    from .deploy.checking import CheckError, Probes, Report, check
    from .deploy.model import LoadedModel, load
    from .proof import Proof, verify

__all__ = [
    "CheckError",
    "InputError",
    "LoadedModel",
    "PolyreluError",
    "Probes",
    "Proof",
    "ProofError",
    "Report",
    "UnmetError",
    "check",
    "load",
    "verify",
]

# Imported on first use, so that a command pays only for what it needs.
_HOMES = {
    "deploy.checking": ("CheckError", "Probes", "Report", "check"),
    "deploy.model": ("LoadedModel", "load"),
    "proof": ("Proof", "verify"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

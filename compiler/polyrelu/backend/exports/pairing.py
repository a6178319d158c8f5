"""Names for a property and its network. People and scripts pair NAME.vnnlib with NAME.onnx."""

from __future__ import annotations

from hashlib import sha256
from pathlib import Path

from polyrelu_runtime.errors import InputError, PolyreluError
from polyrelu_runtime.file.container import read_bytes
from polyrelu_runtime.file.modelfile import read

from .vnnlib import OPENING

QUERY_KEY = "polyrelu.query"  # in the metadata of a network that an export made, and so may replace


def digest(network: bytes) -> str:
    return sha256(network).hexdigest()


def partner(path: Path) -> Path:
    """The network that a property's name pairs it with."""
    if path.suffix.lower() == ".onnx":
        raise InputError(f"cannot write a property to {path}: that is a network's name; end it in .vnnlib")
    return path.parent / f"{path.stem}.onnx"


def suits(path: Path, network: bytes) -> bool:
    """Whether this name pairs a property with no network but that one."""
    return not partner(path).exists() or read_bytes(partner(path)) == network


def name_beside_new_network(path: Path, model: Path | None, fits_model: bool) -> Path:
    """`path` if it is free for a new pair, and NAME.query.vnnlib if not.

    `fits_model` says that a verifier would take the property with the model's file, and not complain.
    """
    misleads = (model and model.stem == path.stem) or (fits_model and not path.stem.endswith(".query"))
    if misleads or not _is_replaceable(partner(path)):
        path = path.parent / f"{path.stem}.query.vnnlib"
    if not _is_replaceable(partner(path)):
        raise InputError(
            f"cannot write {partner(path)}: it is not from an earlier export; choose a name with -o"
        )
    return path


def is_stale(path: Path, model: bytes) -> bool:
    """Whether an earlier export left a property here that is not for the network it would be paired with."""
    if not path.is_file() or not (text := read_bytes(path)).startswith(OPENING.encode()):
        return False
    return digest(read_bytes(partner(path)) if partner(path).is_file() else model).encode() not in text


def _is_replaceable(network: Path) -> bool:
    try:
        return not network.exists() or QUERY_KEY in read(network).metadata
    except PolyreluError:
        return False

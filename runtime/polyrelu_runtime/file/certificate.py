"""The hints that guide the checker. A wrong hint can cause a rejection, never a wrong bound."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..function.formula import Formula
from ..limits import MAX_NONZEROS
from .statement import parse, reading


class Role(IntEnum):
    CARRIER = 0  # never negative, so its ReLU does nothing
    LANE = 1  # part of the square `group`
    KNOT = 2  # the knot `group`
    PLUS = 3  # relu(t) in t = relu(t) - relu(-t); `group` pairs the two halves
    MINUS = 4


# One row for each hidden neuron, layer by layer. A lane's neurons in one layer read one scalar,
# t = sign * (weights @ h) + shift, and add tap * neuron to the square.
NEURON = np.dtype([("role", "i1"), ("sign", "i1"), ("group", "<i4"), ("shift", "<f8"), ("tap", "<f8")])
# One row for each atom (square or knot), in program order: the range of its operand.
ATOM = np.dtype([("lo", "<f8"), ("hi", "<f8")])
# The schedule's product `node` = a*b is the sum over its rows of weight * (left*a + right*b)^2.
# A maximum or a norm has a row for each of its knots, with the gain on that knot's operand as `left`.
PRODUCT = np.dtype([("node", "<i4"), ("atom", "<i4"), ("weight", "<f8"), ("left", "<f8"), ("right", "<f8")])


# A `node` of the schedule is a function of its rows' operands alone, to be proven to within about `slack`.
PART = np.dtype([("node", "<i4"), ("operand", "<i4"), ("slack", "<f8")])
# In a part, an atom or the result (-1) reads the constant (0), an operand (from 1), or an atom (after those).
LINK = np.dtype([("node", "<i4"), ("reader", "<i4"), ("read", "<i4"), ("weight", "<f8")])
CUT = np.dtype([("side", "<i2")])
CLAIM = np.dtype([("node", "<i4"), ("lo", "<f8"), ("hi", "<f8")])
REWRITE = np.dtype([("node", "<i4"), ("rule", "i1"), ("floor", "<f8")])
TABLES = {"neurons": NEURON, "atoms": ATOM, "products": PRODUCT}
SINCE_FORMAT_2 = {"parts": PART, "links": LINK, "cuts": CUT, "claims": CLAIM, "rewrites": REWRITE}
MOST_CUTS = 1 << 17


@dataclass(frozen=True, eq=False)
class Certificate:
    """With a `schedule`, the proof goes node by node along it. Without one, it expands."""

    neurons: NDArray[np.void]
    atoms: NDArray[np.void]
    products: NDArray[np.void]
    schedule: Formula | None = None
    parts: NDArray[np.void] = field(default_factory=lambda: np.empty(0, PART))
    links: NDArray[np.void] = field(default_factory=lambda: np.empty(0, LINK))
    cuts: NDArray[np.void] = field(default_factory=lambda: np.empty(0, CUT))
    claims: NDArray[np.void] = field(default_factory=lambda: np.empty(0, CLAIM))
    rewrites: NDArray[np.void] = field(default_factory=lambda: np.empty(0, REWRITE))

    def to_metadata(self) -> dict[str, str]:
        names = [*TABLES, *(name for name in SINCE_FORMAT_2 if len(getattr(self, name)))]
        data: dict[str, Any] = {name: _pack(getattr(self, name)) for name in names}
        data["schedule"] = self.schedule and self.schedule.to_json()
        return {"polyrelu.certificate": json.dumps(data, separators=(",", ":"))}


def read_certificate(metadata: Mapping[str, str], variables: int, neurons: int = MAX_NONZEROS) -> Certificate:
    """The network's number of `neurons` limits the tables, which can unpack to far more than the file."""
    with reading("certificate"):
        data = parse(metadata["polyrelu.certificate"])
        schedule = None if data["schedule"] is None else Formula.from_json(data["schedule"], variables)
        size = neurons + len(schedule.nodes if schedule else ())
        most = {"neurons": neurons, "atoms": neurons, "links": 64 * size, "cuts": MOST_CUTS}
        rows = TABLES | {name: row for name, row in SINCE_FORMAT_2.items() if name in data}
        tables = {name: _unpack(data[name], row, most.get(name, 4 * size)) for name, row in rows.items()}
        return Certificate(**tables, schedule=schedule)


def _pack(table: NDArray[np.void]) -> str:
    return base64.b64encode(zlib.compress(table.tobytes())).decode()


def _unpack(text: str, row: np.dtype[Any], most: int) -> NDArray[np.void]:
    stream = zlib.decompressobj()
    try:
        raw = stream.decompress(base64.b64decode(text, validate=True), most * row.itemsize + 1)
    except zlib.error as fault:
        raise ValueError(fault) from fault
    if not stream.eof or stream.unused_data:
        raise ValueError("a table is cut short, or is too long for the network")
    table = np.frombuffer(raw, row)
    if not all(np.isfinite(table[name]).all() for name in row.names or ()):
        raise ValueError("a hint is not finite")
    return table

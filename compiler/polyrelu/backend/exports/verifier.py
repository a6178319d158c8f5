"""Claims about a formula or a plant, as a network and a property for a verifier."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from polyrelu_runtime.errors import InputError, UnmetError, listing
from polyrelu_runtime.file.container import MAX_FILE_BYTES, ModelSource, read_bytes
from polyrelu_runtime.file.modelfile import ModelFile, read
from polyrelu_runtime.file.network import Network
from polyrelu_runtime.files import PathLike, is_stdout
from polyrelu_runtime.proof import verify

from ..onnx_file import dense_bytes, serialise
from . import pairing
from .assembly import NEGLIGIBLE, Port
from .loop import Loop, read_loop
from .query import MARGIN, Condition, Quantity, Query
from .unrolling import Unrolling
from .vnnlib import property_text
from .witness import known_failures
from .writing import write

# Of any input, neuron or output in a file that serves as it is. Past these, Marabou goes wrong now and then.
LEAST_RANGE, GREATEST_VALUE = 1e-3, 1e3


def to_vnnlib(
    source: ModelSource,
    path: PathLike,
    claims: Sequence[str] | str = (),
    *,
    domain: Any = None,
    steps: int | None = None,
    controller: ModelSource | None = None,
    version: str = "1.0",
    refute: bool = False,
) -> Query:
    """Write a property whose `unsat` proves the claims, or with `refute` one whose `sat` refutes a claim.

    Give the verifier the result's `network` and `property`. The network may be a new one, and the property
    may then have another name than `path`. docs/verifiers.md has the rest.
    """
    if version not in ("1.0", "2.0"):
        raise InputError(f"unknown VNN-LIB version {version!r}; choose 1.0 or 2.0")
    if refute and not claims:
        raise InputError("there is no claim to refute")
    if refute and steps is not None:
        raise InputError(
            "--refute cannot go with --steps, since the verifier chooses each step's error; "
            "leave it out, and run the true plant from the point that sat gives"
        )
    data, path = read_bytes(source), Path(path)
    model, files = None if isinstance(source, bytes) else Path(source), dict[Path, bytes | None]()
    loop = read_loop(verify(data), [claims] if isinstance(claims, str) else claims, domain, steps, controller)
    obstacle = _why_new_network(loop, read(data))
    if model and not obstacle and pairing.suits(path, data):
        query, network = _on_own_file(loop, model, path, refute), data
    elif is_stdout(path):
        raise InputError(f"a new network is needed, {obstacle}, and two files cannot go to standard output")
    else:
        query, network = _on_new_network(loop, model, path, refute)
        files[query.network] = network
        if query.property != path and pairing.is_stale(path, data):
            files[path] = None
            query = replace(query, notes=(*query.notes, f"{path} was for another network, and is removed"))
    text = property_text(query, pairing.digest(network), version=version, refute=refute)
    write(files | {query.property: text.encode()}, source, controller)
    return query


def _why_new_network(loop: Loop, file: ModelFile) -> str:
    plant = loop.statement
    if loop.states or loop.start != plant.box:
        return "for --steps and for --domain"
    if any(len(claim.terms) > 1 or claim.terms[0][0] >= len(plant.outputs) for claim in loop.claims):
        return "since a claim is about more than one output"
    if (file.network.dtype, file.layout, file.batch or 1) != ("float32", "mlp", 1):
        return "since verifiers read only float32, the mlp layout and one point"
    sides = np.array(plant.box, float).T
    lo, hi = (np.concatenate(ends) for ends in zip(sides, *loop.ranges, strict=True))
    weights = np.concatenate([weight.data for weight, _ in file.network.layers])
    in_range = np.all(hi - lo >= LEAST_RANGE) and np.all(np.maximum(-lo, hi) <= GREATEST_VALUE)
    if not in_range or np.any(abs(weights) < NEGLIGIBLE) or min(plant.bound) < 2 * MARGIN:
        return "since the model's numbers are too small or too large for a verifier"
    return ""


def _on_own_file(loop: Loop, model: Path, path: Path, refute: bool) -> Query:
    plant, unscaled = loop.statement, (Fraction(0), Fraction(1))
    sides = zip(plant.variables, plant.box, strict=True)
    inputs = tuple(Quantity(name, 1, Port(*unscaled, *side)) for name, side in sides)
    ends = zip(plant.outputs, *loop.ranges[-1], plant.bound, strict=True)
    outputs = tuple(Quantity(name, 1, Port(*unscaled, *map(Fraction, numbers))) for name, *numbers in ends)
    places = ((claim, claim.terms[0][0]) for claim in loop.claims)
    conditions = tuple(Condition.of(claim, k, outputs[k], refute) for claim, k in places)
    return _with_notes(Query(model, path, inputs, outputs, conditions), loop, loop.network)


def _on_new_network(loop: Loop, model: Path | None, path: Path, refute: bool) -> tuple[Query, bytes]:
    _require_room(loop.steps * dense_bytes(loop.network))
    made = Unrolling(loop, refute)
    _require_room(dense_bytes(made.network))
    path = pairing.name_beside_new_network(path, model, len(made.outputs) == len(loop.statement.outputs))
    query = Query(
        pairing.partner(path), path, tuple(made.inputs), tuple(made.outputs), tuple(made.conditions)
    )
    network = serialise(made.network, {pairing.QUERY_KEY: "1"}, layout="mlp")
    return _with_notes(query, loop, made.network), network


def _with_notes(query: Query, loop: Loop, network: Network) -> Query:
    notes = known_failures(query, network, loop.statement.variables)
    if loop.controller and (saturated := loop.controller.saturated(loop.statement)):
        notes.append(
            f"the controller saturates {listing(saturated)} at the very edge of the plant's box, where "
            "it can never be proven inside; widen the box a little, and compile the plant again"
        )
    return replace(query, notes=tuple(notes))


def _require_room(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UnmetError(
            f"verifiers read dense matrices, which would take {size / 1e9:,.1f} GB, past the limit of 2 GB; "
            "compile with a larger tolerance, or take fewer steps"
        )

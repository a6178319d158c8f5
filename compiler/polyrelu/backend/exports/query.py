"""A question for a verifier, and how to read its answer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from polyrelu_runtime.errors import InputError

from .assembly import Port
from .claims import Claim

# Marabou merges values that are within 1e-5. Each threshold moves by more than that, in the file's units.
MARGIN = Fraction(2, 100_000)


class Quantity(NamedTuple):
    """What an `X_i` or a `Y_j` stands for."""

    name: str
    step: int
    port: Port


class Condition(NamedTuple):
    """It fails where its `Y_j` is at most the threshold (`floor`), or at least it."""

    text: str
    step: int
    output: int
    floor: bool
    threshold: Fraction

    @staticmethod
    def of(claim: Claim, output: int, quantity: Quantity, refute: bool) -> Condition:
        """The threshold moves by every error: towards the claim's side, so that `unsat` proves the claim, or
        with `refute` away from it, so that `sat` is a true counterexample."""
        port = quantity.port
        move = (port.error + claim.error) / port.scale + MARGIN
        threshold = (claim.threshold - port.offset) / port.scale + (move if claim.floor != refute else -move)
        # Far outside the output's range, a threshold means no more, and may be too large to read.
        room = 1 + port.hi - port.lo
        threshold = min(max(threshold, port.lo - room), port.hi + room)
        return Condition(claim.text, quantity.step, output, claim.floor, threshold)

    def __str__(self) -> str:
        return f"step {self.step}: {self.text}"


@dataclass(frozen=True)
class Query:
    """The two files to give a verifier, and what their inputs, outputs and conditions mean."""

    network: Path
    property: Path
    inputs: tuple[Quantity, ...]
    outputs: tuple[Quantity, ...]
    conditions: tuple[Condition, ...]  # in the order of time
    notes: tuple[str, ...] = ()

    def point(self, inputs: Sequence[float]) -> list[float]:
        """A counterexample's `X_i`, in the user's units."""
        _require_one_each(inputs, self.inputs)
        ports = (quantity.port for quantity in self.inputs)
        return [float(port.offset + port.scale * Fraction(x)) for port, x in zip(ports, inputs, strict=True)]

    def failure(self, outputs: Sequence[float]) -> Condition | None:
        """The first condition that fails at a counterexample's `Y_j`. Later ones may only follow from it."""
        _require_one_each(outputs, self.outputs)
        for condition in self.conditions:
            above = outputs[condition.output] - condition.threshold
            if (above if condition.floor else -above) <= MARGIN / 2:  # a verifier prints few digits
                return condition
        return None

    def to_json(self) -> dict[str, Any]:
        def described(letter: str, quantities: Sequence[Quantity]) -> list[dict[str, Any]]:
            return [
                {"symbol": f"{letter}_{k}", "name": name, "step": step}
                | {"offset": float(port.offset), "scale": float(port.scale)}
                | ({"error": float(port.error)} if letter == "Y" else {})
                for k, (name, step, port) in enumerate(quantities)
            ]

        return {
            "network": str(self.network),
            "property": str(self.property),
            "inputs": described("X", self.inputs),
            "outputs": described("Y", self.outputs),
            "conditions": [
                {"text": text, "step": step, "symbol": f"Y_{output}"}
                | {"fails": "<=" if floor else ">=", "threshold": float(threshold)}
                for text, step, output, floor, threshold in self.conditions
            ],
            "notes": list(self.notes),
        }


def _require_one_each(numbers: Sequence[float], quantities: Sequence[Quantity]) -> None:
    if len(numbers) != len(quantities):
        raise InputError(f"the query needs {len(quantities)} values here, not {len(numbers)}")

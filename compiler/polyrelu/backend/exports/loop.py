"""What is asked about a model: its claims, on part of its box, over some steps of a closed loop."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from polyrelu_runtime.errors import InputError, listing
from polyrelu_runtime.file.container import ModelSource
from polyrelu_runtime.file.network import Network
from polyrelu_runtime.file.statement import Statement
from polyrelu_runtime.function.problem import Box
from polyrelu_runtime.milp.ranged import Range
from polyrelu_runtime.proof import Proof

from ...frontend.domain import read_domain
from .claims import Claim, read_claims
from .controller import Controller, read_controller

MAX_STEPS = 100


@dataclass(frozen=True)
class Loop:
    """A model that is not run in steps is a loop of one step, with no state and all its variables free."""

    statement: Statement
    network: Network
    ranges: Sequence[Range]
    claims: Sequence[Claim]  # about the outputs, and after them the variables
    start: Box  # of the first step's variables
    limits: Box  # which every step's variables must keep to
    steps: int
    states: int  # how many of the first variables are the outputs of the step before
    controller: Controller | None


def read_loop(
    proof: Proof, claims: Sequence[str], domain: Any, steps: int | None, controller: ModelSource | None
) -> Loop:
    plant, ranges = proof.statement, proof.neuron_ranges()
    states = 0 if steps is None else _count_states(plant, steps)
    if controller is not None and steps is None:
        raise InputError("a controller closes a loop; give the number of steps with --steps")
    steering = None if controller is None else read_controller(controller, plant)
    limits = list(plant.box)
    for k, (lo, hi) in zip(steering.reads, steering.problem.box, strict=True) if steering else ():
        limits[k] = max(limits[k][0], lo), min(limits[k][1], hi)

    # A side that is symmetric and not a single point pins no quantity.
    outputs = zip(*ranges[-1], plant.bound, strict=True)
    reach = [Fraction(max(-lo, hi) + 2 * bound) for lo, hi, bound in outputs]
    reach += [max(-lo, hi) for lo, hi in plant.box]
    box = tuple((-size, size or Fraction(1)) for size in reach)
    read = [claim for text in claims for claim in read_claims(text, plant.outputs + plant.variables, box)]
    start = _start(plant, tuple(limits), domain, states)
    return Loop(plant, proof.network, ranges, read, start, tuple(limits), steps or 1, states, steering)


def _count_states(plant: Statement, steps: int) -> int:
    if type(steps) is not int or not 1 <= steps <= MAX_STEPS:
        raise InputError(f"the number of steps must be a whole number from 1 to {MAX_STEPS}, not {steps!r}")
    if len(plant.outputs) > len(plant.variables):
        raise InputError(
            f"a plant's outputs are the next values of its first variables, but this model has "
            f"{len(plant.outputs)} outputs and only the variables {listing(plant.variables)}"
        )
    # Variables that nobody declared are sorted by name, so their order may be an accident.
    state = plant.variables[: len(plant.outputs)]
    stems = [max(filter(output.startswith, plant.variables), key=len, default="") for output in plant.outputs]
    if all(stems) and len(set(stems)) == len(stems) and tuple(stems) != state:
        order = ",".join(dict.fromkeys([*stems, *plant.variables]))
        raise InputError(
            f"the outputs {listing(plant.outputs)} would be the next values of the first variables, "
            f"{listing(state)}, but their names say otherwise; "
            f"compile with --variables {order}, or rename the outputs"
        )
    return len(state)


def _start(plant: Statement, limits: Box, domain: Any, states: int) -> Box:
    narrowed, count = read_domain(domain), states or len(plant.variables)
    if states and (named := [name for name in narrowed.named if name in plant.variables[count:]]):
        raise InputError(
            f"with --steps, --domain is the initial state, and {listing(named)} is not part of the state; "
            "to narrow a control, compile the plant on a narrower box"
        )
    start = [side or plant.box[k] for k, side in enumerate(narrowed.sides(plant.variables[:count]))]
    for k, (lo, hi) in enumerate(start):
        for owner, (least, most) in (("model", plant.box[k]), ("controller", limits[k])):
            if not least <= lo <= hi <= most:
                raise InputError(
                    f"{plant.variables[k]} ranges over [{float(lo)}, {float(hi)}], but the {owner}'s box "
                    f"allows [{float(least)}, {float(most)}]; "
                    f"narrow --domain, or compile the {owner} on a wider box"
                )
    return (*start, *plant.box[count:])

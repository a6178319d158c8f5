"""A controller, matched to the state and the controls of a plant."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from polyrelu_runtime.errors import InputError, listing
from polyrelu_runtime.file.container import ModelSource, name_of, read_bytes
from polyrelu_runtime.file.statement import Statement
from polyrelu_runtime.function.problem import Problem
from polyrelu_runtime.proof import verify
from polyrelu_runtime.proof.arithmetic import Floats

from ...analysis.values import of_formula
from ...frontend import read
from ...frontend.source import is_compiled, is_onnx
from .assembly import Assembly
from .linear import NotLinearError
from .relu_graph import ReluGraph
from .values import Values

SAMPLES = 1024  # of the state, in the search for saturation
EDGE = 1e-4  # of a side: a control this near to its end is lost in rounding and in the verifier's tolerance


@dataclass(frozen=True)
class Controller:
    problem: Problem  # the true control law, on a box that the state must keep to
    apply: Callable[[Assembly, Values], Values]  # its network
    bound: Floats | None  # on each output's error, if the network is not the law itself
    reads: list[int]  # each input's place in the state
    gives: list[int]  # each control's place among the outputs

    def saturated(self, plant: Statement) -> list[str]:
        """The controls that have an extreme on the edge of the plant's box."""
        count, box = len(plant.outputs), np.array(plant.box, float)
        lo, hi = box[self.reads].T
        states = np.random.default_rng(0).uniform(lo, hi, (SAMPLES, len(self.reads)))
        columns = np.clip(states, *np.array(self.problem.box, float).T).T
        values = of_formula(self.problem.formula, columns)[self.gives]
        extremes = np.c_[values.min(1), values.max(1)]
        near = EDGE * np.ptp(box[count:], axis=1) + (0 if self.bound is None else self.bound[self.gives])
        touching = abs(extremes - box[count:]).min(1) <= near
        return [name for name, touches in zip(plant.variables[count:], touching, strict=True) if touches]


def read_controller(source: ModelSource, plant: Statement) -> Controller:
    count, data = len(plant.outputs), read_bytes(source)
    state, controls = plant.variables[:count], plant.variables[count:]
    if not controls:
        raise InputError(
            f"the plant has no variable for a controller to set, since all are its state: {listing(state)}; "
            "leave out --controller, or compile the plant with the controls as its last variables"
        )
    if is_compiled(data, name_of(source)):
        proof = verify(data)
        problem, ranges = proof.problem, proof.neuron_ranges()
        reads = list(map(state.index, problem.variables)) if set(problem.variables) <= set(state) else None
        gives = list(map(problem.outputs.index, controls)) if set(controls) <= set(problem.outputs) else None
        return Controller(
            problem,
            lambda assembly, values: assembly.apply(proof.network, values, ranges),
            np.array(proof.statement.bound),
            reads or _by_position(problem.variables, state, "input", named=True),
            gives or _by_position(problem.outputs, controls, "output", named=True),
        )

    # By its path if it can be, since PyTorch keeps the weights in a second file.
    network = Path(source) if not isinstance(source, bytes) and is_onnx(Path(source)) else data
    ends = [end for side in plant.box[:count] for end in side]
    problem = read(network, domain=(min(ends), max(ends))).problem
    places = (
        _by_position(problem.variables, state, "input"),
        _by_position(problem.outputs, controls, "output"),
    )
    try:
        return Controller(problem, ReluGraph(problem.formula, count), None, *places)
    except NotLinearError as fault:
        raise InputError(
            f"the controller uses {fault}, which a verifier's network cannot hold; convert it to ReLU layers "
            "with `polyrelu compile CONTROLLER.onnx --domain ...`, on the state's box, and give the result "
            "as the controller"
        ) from None


def _by_position(names: Sequence[str], wanted: Sequence[str], role: str, named: bool = False) -> list[int]:
    theirs = f"the plant's {'state is' if role == 'input' else 'controls are'} {listing(wanted)}"
    if len(names) != len(wanted):
        raise InputError(
            f"the controller has {len(names)} {role}{'' if len(names) == 1 else 's'}, but {theirs}; give a "
            "controller of that shape, or compile the plant with the state as its first variables and the "
            "controller's outputs as the rest"
        )
    if named and any(name in wanted and name != own for name, own in zip(names, wanted, strict=True)):
        raise InputError(
            f"the controller's {role}s are {listing(names)} and {theirs}, so they match neither by name nor "
            "by position; compile the controller with the plant's names"
        )
    return list(range(len(names)))

"""A loop as one network. docs/verifiers.md has the argument that `unsat` is then a proof."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from polyrelu_runtime.function.problem import Box

from .assembly import FOR_LOOPS, FOR_PROVING, FOR_REFUTING, Assembly, Port
from .claims import Claim, Terms
from .controller import Controller
from .linear import as_layer
from .loop import Loop
from .query import Condition, Quantity
from .values import Values


class Unrolling:
    """Has the `network`, what its `inputs` and `outputs` stand for, and the `conditions` on those outputs."""

    def __init__(self, loop: Loop, refute: bool) -> None:
        self.inputs, self.outputs, self.conditions = list[Quantity](), list[Quantity](), list[Condition]()
        scaling = FOR_LOOPS if loop.steps > 1 else FOR_REFUTING if refute else FOR_PROVING
        self._loop, self._assembly, self._refute = loop, Assembly(scaling), refute
        plant, states = loop.statement, loop.states
        self._sums, self._checks = _watched(loop)
        summing = as_layer(list(map(dict, self._sums)), len(plant.outputs) + len(plant.variables))

        state = self._free(plant.variables[:states], loop.start[:states], 1)
        for step in range(1, loop.steps + 1):
            if loop.controller:
                controls = self._steer(loop.controller, state, step)
            else:
                controls = self._free(plant.variables[states:], loop.start[states:], step)
            variables = state.join(controls)
            # Proven ranges hold only in the box. The controls may leave it, so they are watched as they are.
            outputs = self._assembly.apply(loop.network, _inside(variables, loop.limits), loop.ranges)
            watched = outputs.uncertain(np.array(plant.bound)).join(variables).affine(*summing)
            if step < loop.steps:
                watched = self._assembly.hold(watched)
                state = _inside(self._absorb(watched[:states], plant.outputs, step), loop.limits[:states])
            self._watch(watched, step)
        self.network = self._assembly.finish()

    def _free(self, names: Sequence[str], box: Box, step: int) -> Values:
        values, ports = self._assembly.inputs(box)
        self._add_inputs(names, ports, step)
        return values

    def _absorb(self, values: Values, names: Sequence[str], step: int) -> Values:
        values, ports = self._assembly.absorb(values)
        self._add_inputs([f"error in {name}" for name in names], ports, step)
        return values

    def _add_inputs(self, names: Sequence[str], ports: Sequence[Port], step: int) -> None:
        self.inputs += [Quantity(name, step, port) for name, port in zip(names, ports, strict=True)]

    def _steer(self, controller: Controller, state: Values, step: int) -> Values:
        values = controller.apply(self._assembly, state[controller.reads])
        if controller.bound is None:
            return values
        controls = values.uncertain(controller.bound)[controller.gives]
        return self._absorb(controls, self._loop.statement.variables[self._loop.states :], step)

    def _watch(self, values: Values, step: int) -> None:
        plant, first = self._loop.statement, len(self.outputs)
        for terms, port in zip(self._sums, self._assembly.outputs(values), strict=True):
            self.outputs.append(Quantity(_name(terms, plant.outputs + plant.variables), step, port))
        for claim, k in self._checks:
            self.conditions.append(Condition.of(claim, first + k, self.outputs[first + k], self._refute))


def _watched(loop: Loop) -> tuple[list[Terms], list[tuple[Claim, int]]]:
    """The sums that are outputs at each step, the model's first; and each condition with its sum's place."""
    plant, states = loop.statement, loop.states
    count = len(plant.outputs)

    def staying(k: int, name: str, side: tuple[Fraction, Fraction]) -> list[Claim]:
        ends = zip((">=", "<="), side, strict=True)
        return [
            Claim(f"{name} {sign} {float(end)}, the box", _alone(k), sign == ">=", end) for sign, end in ends
        ]

    steered = range(states, len(plant.variables)) if loop.controller else ()
    claims = [claim for k in steered for claim in staying(count + k, plant.variables[k], loop.limits[k])]
    claims += loop.claims
    claims += [claim for k in range(states) for claim in staying(k, plant.outputs[k], loop.limits[k])]
    # With no state, each claim has an output past the model's, so no verifier accepts the model's own file.
    sums, unshared = [_alone(k) for k in range(count)], 0 if states else count
    sums += dict.fromkeys(claim.terms for claim in claims if claim.terms not in sums[unshared:])
    return sums, [(claim, sums.index(claim.terms, unshared)) for claim in claims]


def _alone(k: int) -> Terms:
    return ((k, Fraction(1)),)


def _inside(values: Values, box: Box) -> Values:
    return values.within(*np.array(box, float).T)


def _name(terms: Terms, names: Sequence[str]) -> str:
    text = " + ".join(names[k] if weight == 1 else f"{float(weight)}*{names[k]}" for k, weight in terms)
    return text.replace("+ -", "- ")

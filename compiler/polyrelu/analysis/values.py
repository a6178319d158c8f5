"""Any pass's graph at points, in float64. Squares are exact until `expand`."""

from __future__ import annotations

from fractions import Fraction
from math import pi
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from polyrelu_runtime.errors import UnmetError
from polyrelu_runtime.function.formula import Formula, Node
from polyrelu_runtime.function.operations import on_arrays

from ..ir.circuit import Circuit
from ..ir.listing import Graph, bare, entries
from ..ir.program import ONE, Atom, Program, unit_scale
from . import waves
from .sampling import Floats

DENSE_CELLS = 40_000  # up to here a dense matrix is faster than a sparse one


class Evaluator:
    """A program as waves. What it returns has a row for each atom, or each form, in the program's order."""

    def __init__(self, program: Program) -> None:
        self.program, inputs, atoms = program, program.inputs, len(program.atoms)
        ranks, kinds = self._ranks(), [atom.kind for atom in program.atoms]
        self._order = np.r_[np.argsort(ranks, kind="stable"), atoms : len(program.forms)]
        self._row = np.argsort(self._order)
        by_wave = self._order[:atoms]
        self._waves = waves.waves_of(ranks[by_wave], [kinds[k] for k in by_wave], inputs)
        column = np.r_[1 : 1 + inputs, 1 + inputs + self._row[:atoms], 0]  # by value, so that ONE is last
        forms = [program.forms[k] for k in self._order]
        data = [weight for form in forms for weight in form.values()]
        read = column[[value for form in forms for value in form]]
        shape = len(forms), 1 + inputs + atoms
        matrix = csr_array((data, read, np.cumsum([0, *map(len, forms)])), shape=shape, dtype=float)
        self._weights = matrix.toarray() if shape[0] * shape[1] <= DENSE_CELLS else matrix

    def _ranks(self) -> np.typing.NDArray[np.intp]:
        """Equal for atoms of one kind that are equally far from the inputs."""
        distance, kinds = [0] * self.program.inputs, ("square", "knot", "sum")
        for atom in self.program.atoms:
            distance.append(1 + max((distance[value] for value in atom.form if value != ONE), default=0))
        ranks = [len(kinds) * distance[v] + kinds.index(a.kind) for v, a in self.program.numbered.items()]
        return np.array(ranks, np.intp)

    def forms(self, points: Floats) -> Floats:
        """Each atom's operand, then each output, at [inputs, n] points of the unit box."""
        return waves.forward(self._weights, self._waves, points).forms[self._row]

    def sensitivities(self, forms: Floats, output: int) -> tuple[list[int], Floats]:
        """The atoms that one output depends on, as values, and its derivative by each."""
        program, form = self.program, self.program.outputs[output]
        values = program.needed_by(form)
        if len(program.outputs) > 1 or len(values) < len(program.atoms):
            alone = Evaluator(program.reordered(values, [form]))
            rows = [*(value - program.inputs for value in values), len(program.atoms) + output]
            return values, alone.sensitivities(forms[rows], 0)[1]
        by_atom = waves.backward(self._weights, self._waves, forms[self._order]).by_atom
        return values, by_atom[self._row[: len(values)], 0]


def of_formula(formula: Formula, inputs: Floats) -> Floats:
    """[outputs, n] at [inputs, n] points, in the user's units."""
    with np.errstate(all="ignore"):
        outputs = formula.fold(list(inputs), _float, _call)
        return np.array([np.broadcast_to(output, inputs.shape[1]) for output in outputs])


def of_node(node: Node, inputs: Floats, operands: list[Floats]) -> Floats:
    """[n] at the same points, given its operands there."""
    return np.zeros(inputs.shape[1]) + node.evaluate(inputs, operands, _float, _call)  # type: ignore


def _call(op: str, *operands: Floats) -> Any:
    return on_arrays(op, *operands) if operands else pi


def _float(value: Fraction) -> Floats:
    try:
        return np.float64(value)  # type: ignore[return-value]
    except OverflowError:
        raise UnmetError("a coefficient is too large for float64; rescale the formula") from None


def interpret(graph: Graph, points: ArrayLike) -> Floats:
    """[n, outputs] at [n, inputs] points of the box."""
    nodes, inputs = bare(graph), np.asarray(points, float).T
    if isinstance(nodes, Formula):
        return of_formula(nodes, inputs).T
    program = _as_program(nodes) if isinstance(nodes, Circuit) else nodes
    weight, bias = np.array(unit_scale(program.box)).T[:, :, None]
    return Evaluator(program).forms(weight * inputs + bias)[len(program.atoms) :].T


def _as_program(circuit: Circuit) -> Program:
    atoms = [
        Atom(
            "knot" if op == "relu" else "sum",
            dict(zip((*args, ONE), map(float, (*weights, bias)), strict=True)),
        )
        for op, args, weights, bias, _, _ in entries(circuit)
        if op != "input"
    ]
    box = ((Fraction(-1), Fraction(1)),) * circuit.inputs
    return Program(box, tuple(atoms[: -circuit.outputs]), tuple(a.form for a in atoms[-circuit.outputs :]))

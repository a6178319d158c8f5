"""The square program: each atom is the square, the ReLU or just the value of a linear form."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polyrelu_runtime.function.problem import Box

from .schedule import Schedule

ONE = -1  # the constant's key in a form
Form = dict[int, float]  # weights by value: first the inputs, scaled to [-1, 1], then the atoms
Kind = Literal["square", "knot", "sum"]
Span = tuple[float, float]
CANCELLED = 1e-14  # what rounding may leave of a weight, as a share of it


def combine(*parts: tuple[float, Form]) -> Form:
    """Σ factor·form. Weights that cancel, but for rounding, are dropped."""
    total: Form = {}
    for factor, form in parts:
        for key, weight in form.items():
            weight *= factor
            new = total.get(key, 0.0) + weight
            total[key] = new if abs(new) > CANCELLED * abs(weight) else 0.0
    return {key: weight for key, weight in total.items() if weight}


def substitute(form: Form, forms: Mapping[int, Form]) -> Form:
    """With each value that is among `forms` replaced by its own form."""
    return combine(*((weight, forms.get(value, {value: 1.0})) for value, weight in form.items()))


def variable_part(form: Form) -> Form:
    return {key: weight for key, weight in form.items() if key != ONE}


class Atom(NamedTuple):
    """form², relu(form), or the form itself under a name. `origin` is a node of the schedule, if any."""

    kind: Kind
    form: Form
    origin: int | None = None


class Product(NamedTuple):
    """The schedule's `node`, a·b, includes weight·value, where the value is (left·a + right·b)².

    For a maximum or a norm, the value is a knot, and `left` the factor on its operand.
    """

    node: int
    value: int
    weight: float
    left: float
    right: float


class Inner(NamedTuple):
    """A program for some parts of the schedule that have the same operands: an output for each of `nodes`.

    Its box is their ranges. On each small box, `miss` has each output's error with exact squares, and `slope`
    how a curve passes on its operand's error. Its forms have their extremes among `points`, or near them.
    Once it is written into a larger program, `values` has the places there of its squares and knots.
    """

    nodes: tuple[int, ...]
    program: Program
    points: NDArray[np.float64]
    miss: NDArray[np.float64]
    slope: NDArray[np.float64] | float = 0.0
    values: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Program:
    """With a `schedule`, the program follows it node by node, and so does its proof."""

    box: Box
    atoms: tuple[Atom, ...]
    outputs: tuple[Form, ...]
    schedule: Schedule | None = None
    products: tuple[Product, ...] = ()
    inners: tuple[Inner, ...] = ()
    subtotals: frozenset[int] = frozenset()  # sums that must have a neuron of their own

    @property
    def inputs(self) -> int:
        return len(self.box)

    @cached_property
    def forms(self) -> list[Form]:
        """Each atom's form, then each output's."""
        return [*(atom.form for atom in self.atoms), *self.outputs]

    @cached_property
    def numbered(self) -> dict[int, Atom]:
        """Each atom under its value."""
        return dict(enumerate(self.atoms, self.inputs))

    def values_of(self, *kinds: Kind) -> list[int]:
        return [value for value, atom in self.numbered.items() if atom.kind in kinds]

    @cached_property
    def generations(self) -> list[int]:
        """For each value, the most squares and knots on a path to it, itself included."""
        found = [0] * self.inputs
        for atom in self.atoms:
            highest = max((found[value] for value in atom.form if value != ONE), default=0)
            found.append(highest if atom.kind == "sum" else highest + 1)
        return found

    def reads_only_inputs(self, form: Form) -> bool:
        return max(form, default=ONE) < self.inputs

    def needed_by(self, values: Iterable[int]) -> list[int]:
        """The atoms among these values and all that they read, in order."""
        found: set[int] = set()
        pending = list(values)
        while pending:
            if (value := pending.pop()) >= self.inputs and value not in found:
                found.add(value)
                pending += self.numbered[value].form
        return sorted(found)

    def reordered(self, order: Sequence[int], outputs: Iterable[Form] | None = None) -> Program:
        """With just these atoms (given as values), in this order, and perhaps other outputs."""
        place = {k: k for k in range(ONE, self.inputs)}
        place |= {old: new for new, old in enumerate(order, self.inputs)}

        def moved(form: Form) -> Form:
            return {place[key]: weight for key, weight in form.items()}

        kept = (self.numbered[old] for old in order)
        return replace(
            self,
            atoms=tuple(atom._replace(form=moved(atom.form)) for atom in kept),
            outputs=tuple(map(moved, self.outputs if outputs is None else outputs)),
            subtotals=frozenset(place[value] for value in self.subtotals if value in place),
            products=tuple(row._replace(value=place[row.value]) for row in self.products),
            inners=tuple(
                each._replace(values=tuple(map(place.__getitem__, each.values))) for each in self.inners
            ),
        )

    def pruned(self) -> Program:
        """Without the atoms that neither an output nor the schedule needs."""
        read = [value for form in self.outputs for value in form]
        read += [row.value for row in self.products] + [
            value for each in self.inners for value in each.values
        ]
        return self.reordered(self.needed_by(read))


class Draft:
    """A program that is being written, atom by atom."""

    def __init__(self, box: Box, atoms: Iterable[Atom] = ()) -> None:
        self.box, self.atoms = box, list(atoms)

    def add(self, kind: Kind, form: Form, origin: int | None = None) -> int:
        self.atoms.append(Atom(kind, form, origin))
        return len(self.box) + len(self.atoms) - 1

    def form_of(self, value: int) -> Form:
        return self.atoms[value - len(self.box)].form

    def input(self, position: int) -> Form:
        """An input in the user's units."""
        lo, hi = self.box[position]
        return combine((float((hi - lo) / 2), {position: 1.0}), (float((hi + lo) / 2), {ONE: 1.0}))

    def include(self, program: Program, inputs: Sequence[Form], origin: int | None = None) -> list[Form]:
        """Another program's atoms, in order, with these forms for its scaled inputs. Returns its outputs."""
        forms = dict(enumerate(inputs))
        for value, atom in program.numbered.items():
            forms[value] = {self.add(atom.kind, substitute(atom.form, forms), origin): 1.0}
        return [substitute(form, forms) for form in program.outputs]

    def finish(self, outputs: Iterable[Form]) -> Program:
        return Program(self.box, tuple(self.atoms), tuple(outputs)).pruned()


def unit_scale(box: Box) -> list[tuple[float, float]]:
    """For each input, (weight, bias) with u = weight·x + bias. A pinned input has u = 0."""
    return [(float(2 / (hi - lo)), float((hi + lo) / (lo - hi))) if lo < hi else (0.0, 0.0) for lo, hi in box]

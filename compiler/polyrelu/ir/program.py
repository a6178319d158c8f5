"""The square program: each nonlinear node squares a linear form of earlier values, or is a knot."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from math import frexp, ldexp
from typing import Literal, NamedTuple

from polyrelu_runtime.function.formula import Formula
from polyrelu_runtime.function.problem import Box

from .lane import Lane

ONE = -1  # the constant's key in a form
Form = dict[int, float]  # weights by value: first the inputs, scaled to [-1, 1], then the atoms
Kind = Literal["square", "knot", "sum"]


def combine(*parts: tuple[float, Form]) -> Form:
    """Σ factor·form. Weights that cancel, but for rounding, are dropped."""
    total: Form = {}
    for factor, form in parts:
        for key, weight in form.items():
            weight *= factor
            new = total.get(key, 0.0) + weight
            total[key] = new if abs(new) > 1e-14 * abs(weight) else 0.0
    return {key: weight for key, weight in total.items() if weight}


class Atom(NamedTuple):
    """form², relu(form), or the form itself under a name. `origin` is a node of the schedule, if any.

    The budget gives each atom the `span` of its form's computed values, and each square its `lane`.
    """

    kind: Kind
    form: Form
    origin: int | None = None
    span: tuple[float, float] | None = None
    lane: Lane | None = None

    @property
    def gain(self) -> float:
        """The factor on the form as the network's neurons read it. A knot's keeps it below 1."""
        assert self.span
        return self.lane.gain if self.lane else ldexp(1, -frexp(self.span[1])[1])


class Product(NamedTuple):
    """The schedule's `node`, a·b, includes weight·value, where the value is (left·a + right·b)²."""

    node: int
    value: int
    weight: float
    left: float
    right: float


class Routing(NamedTuple):
    """How values travel between layers. Each field is the set of values that travel that way."""

    gathered: frozenset[int] = frozenset()  # take a layer to add the form up into one neuron
    held: frozenset[int] = frozenset()  # carried until their readers have a running sum to add them to
    inlined: frozenset[int] = frozenset()  # sums whose readers tap the lanes themselves


@dataclass(frozen=True, eq=False)
class Program:
    """With a `schedule`, the program follows it product by product, and its proof can too."""

    box: Box
    atoms: tuple[Atom, ...]
    outputs: tuple[Form, ...]
    schedule: Formula | None = None
    products: tuple[Product, ...] = ()
    routing: Routing = field(default_factory=Routing)

    @property
    def inputs(self) -> int:
        return len(self.box)

    @property
    def forms(self) -> list[Form]:
        """Each atom's form, then each output's."""
        return [*(atom.form for atom in self.atoms), *self.outputs]

    def stages(self) -> list[int]:
        """For each value, the most squares and knots on a path to it, itself included."""
        stage = [0] * self.inputs
        for atom in self.atoms:
            stage.append(max((stage[k] for k in atom.form if k != ONE), default=0) + (atom.kind != "sum"))
        return stage

    def reordered(self, order: Iterable[int]) -> Program:
        """With just these atoms (given as values), in this order."""
        order = list(order)
        place = {k: k for k in range(ONE, self.inputs)} | {
            old: new for new, old in enumerate(order, self.inputs)
        }

        def moved(form: Form) -> Form:
            return {place[key]: weight for key, weight in form.items()}

        kept = (self.atoms[old - self.inputs] for old in order)
        return replace(
            self,
            atoms=tuple(atom._replace(form=moved(atom.form)) for atom in kept),
            outputs=tuple(map(moved, self.outputs)),
            products=tuple(row._replace(value=place[row.value]) for row in self.products),
        )

    def pruned(self) -> Program:
        """Without the atoms that neither an output nor the schedule needs."""
        live = {key for form in self.outputs for key in form} | {row.value for row in self.products}
        for value, atom in reversed(list(enumerate(self.atoms, self.inputs))):
            if value in live:
                live.update(atom.form)
        return self.reordered(sorted(value for value in live if value >= self.inputs))


def unit_scale(box: Box) -> Sequence[tuple[float, float]]:
    """For each input, (weight, bias) with u = weight·x + bias. A pinned input has u = 0."""
    return [(float(2 / (hi - lo)), float((hi + lo) / (lo - hi))) if lo < hi else (0.0, 0.0) for lo, hi in box]

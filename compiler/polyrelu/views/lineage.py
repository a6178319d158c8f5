"""Traces a node of any pass back to the term of the schedule that it was made for."""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Context
from fractions import Fraction
from functools import cached_property
from math import isclose
from typing import Any, NamedTuple, cast

from polyrelu_runtime.function.formula import Formula
from polyrelu_runtime.function.notation import Writer
from polyrelu_runtime.function.operations import MAXIMA

from ..ir.circuit import Circuit
from ..ir.listing import Entry, Stage, bare
from ..ir.plan import Plan
from ..ir.program import Program, substitute
from ..ir.schedule import Schedule

MOST_NODES = 5_000  # past this no term is spelled out, since each may take a walk through the whole graph
TERM_WIDTH = 41
DIGITS = 5  # to which weights that were stored in float32 agree
KINDS = {"mul": "product", "hypot": "norm"} | dict.fromkeys(MAXIMA, "kink")


class Trace(NamedTuple):
    """`value` numbers a node of the square program, and `step` one of the schedule."""

    value: int | None
    step: int | None
    term: str


def _short(value: Fraction | int) -> Fraction | int:
    """A term only has to be recognised, so a long number keeps four digits."""
    top, bottom = value.as_integer_ratio()
    return value if abs(top) * bottom < 10**7 else Fraction(Context(4).divide(top, bottom))


class Lineage:
    """`measured` has facts about a saved model's squares, which have no plan to give them."""

    def __init__(self, stages: Mapping[str, Stage], measured: Mapping[int, dict[str, Any]] = {}) -> None:
        self.stages, self.measured = stages, measured
        self.program = cast(Program, stages["square"].graph)
        self._writers: dict[str, Writer] = {}
        self._terms: dict[tuple[str, int], str] = {}

    @property
    def schedule(self) -> Schedule:
        """A saved model has one only if its proof follows it. Without one, no value has a step."""
        return cast(Schedule, self.stages["schedule"].graph)

    @cached_property
    def atoms(self) -> list[int]:
        """The value of each square and knot, in the checker's order."""
        return self.program.values_of("square", "knot")

    @cached_property
    def folds(self) -> dict[int, int]:
        """Each knot relu(s) that some reader adds to a knot relu(-s), making |s|, with that other knot."""
        sizes, directions, opposite = {}, {}, {}
        for value in self.program.values_of("knot"):
            form = self.program.numbered[value].form
            sizes[value] = max(map(abs, form.values()), default=0.0) or 1.0
            unit = [(key, w) for key in sorted(form) if (w := round(form[key] / sizes[value], DIGITS))]
            directions[tuple(unit)] = value
            if (other := directions.get(tuple((key, -w) for key, w in unit), value)) != value:
                opposite[value] = other
        found: dict[int, int] = {}
        aliases = {
            v: form
            for v, (kind, form, _) in self.program.numbered.items()
            if kind == "sum" and len(form) == 1
        }
        for form in (substitute(form, aliases) for form in self.program.forms if opposite):
            for a, b in ((a, opposite[a]) for a in form if a in opposite):
                if isclose(form[a] * sizes[a], form.get(b, 0.0) * sizes[b], rel_tol=10**-DIGITS):
                    found |= {a: b, b: a}
        return found

    def gain(self, value: int) -> float:
        """The checker sees a square's operand times this."""
        return cast(Plan, self.stages["budget"].graph).gadgets[value].gain if "budget" in self.stages else 1.0

    def kind(self, step: int) -> str:
        """What a node of the schedule is to the squares and knots that compute it."""
        if step in self.schedule.left_out:
            return "left out"
        if part := self.schedule.parts.get(step):
            return "curve" if len(part.operands) == 1 else "polynomial"
        return KINDS.get(self.schedule.formula.nodes[step].op, "sum")

    def trace(self, stage: Stage, k: int, node: Entry) -> Trace:
        if isinstance(bare(stage.graph), Formula):
            return Trace(None, k if stage.name == "schedule" else None, self.term(k, stage.name))
        return self.of_value(
            node.origin if isinstance(stage.graph, Circuit) and node.origin is not None else k
        )

    def of_value(self, value: int) -> Trace:
        program, stage = self.program, self.stages["square"]
        atom = value - program.inputs
        if atom < 0:
            return Trace(value, None, stage.variables[value])
        if atom >= len(program.atoms):
            return Trace(value, None, stage.outputs[atom - len(program.atoms)])
        step = program.atoms[atom].origin
        return Trace(value, step, self.term(step))

    def term(self, k: int | None, after: str = "schedule") -> str:
        """A node of a formula as short text, or nothing."""
        if k is None or len(nodes := cast(Formula, bare(self.stages[after].graph)).nodes) > MOST_NODES:
            return ""
        if after not in self._writers:
            short = Formula(tuple(node._replace(value=_short(node.value)) for node in nodes), ())
            self._writers[after] = Writer(short, self.stages[after].variables)
        if (after, k) not in self._terms:
            self._terms[after, k] = self._writers[after].fitted(k, TERM_WIDTH)
        return self._terms[after, k]

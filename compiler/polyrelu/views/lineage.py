"""Traces a node of any pass back to the square and the term that it came from."""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Context
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple, cast

from polyrelu_runtime.function.formula import Formula
from polyrelu_runtime.function.notation import describe
from polyrelu_runtime.function.problem import Problem

from ..ir.circuit import Circuit
from ..ir.listing import Entry, Stage, bare
from ..ir.plan import Plan
from ..ir.program import Program

MOST_NODES = 5_000  # past this no term is spelled out, since each may take a walk through the whole graph
TERM_WIDTH = 44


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

    def __init__(self, stages: Mapping[str, Stage], measured: Mapping[int, dict[str, Any]]) -> None:
        self.stages, self.measured = stages, measured
        self.program = cast(Program, stages["square"].graph)
        self._terms: dict[str, list[str]] = {}

    @cached_property
    def atoms(self) -> list[int]:
        """The value of each square and knot, in the checker's order."""
        return self.program.values_of("square", "knot")

    def gain(self, value: int) -> float:
        """The checker sees a square's operand times this."""
        return cast(Plan, self.stages["budget"].graph).gadgets[value].gain if "budget" in self.stages else 1.0

    def trace(self, stage: Stage, k: int, node: Entry) -> Trace:
        if isinstance(bare(stage.graph), Formula):
            return Trace(None, k if stage.name == "schedule" else None, self._term(stage, k))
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
        return Trace(value, step, "" if step is None else self._term(self.stages["schedule"], step))

    def _term(self, stage: Stage, k: int) -> str:
        nodes = cast(Formula, bare(stage.graph)).nodes
        if len(nodes) > MOST_NODES:
            return ""
        if stage.name not in self._terms:
            short = tuple(node._replace(value=_short(node.value)) for node in nodes)
            every = Formula(short, tuple(range(len(nodes))))
            problem = Problem(stage.variables, self.program.box, ("",) * len(nodes), every)
            self._terms[stage.name] = [text.removeprefix(" = ") for text in describe(problem, TERM_WIDTH)]
        return self._terms[stage.name][k]

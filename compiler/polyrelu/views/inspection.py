"""What `inspect`, `report` and a notebook look at, with its accounts as text, JSON and HTML."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any, cast

from polyrelu_runtime.errors import InputError, listing
from polyrelu_runtime.file.certificate import Certificate
from polyrelu_runtime.file.network import Network
from polyrelu_runtime.function.notation import describe
from polyrelu_runtime.function.problem import Problem
from polyrelu_runtime.proof import Proof

from ..ir.circuit import Circuit
from ..ir.weights import to_network
from . import accounts, summary
from .lineage import Lineage
from .sensitivity import Share, shares
from .stage import StageView
from .table import Table

if TYPE_CHECKING:
    from ..search.textbook import Theorem

MOST_OUTPUTS = 16  # that get a budget and a plot, unless others are named
MOST_ROWS = 40


@dataclass(frozen=True, eq=False)
class Inspection:
    """A compilation, a saved model, or the textbook's construction with real weights, which has no file and
    no proof: `unproven` then says why. `only` names the outputs to account for."""

    problem: Problem
    stages: dict[str, StageView]
    file: bytes = b""
    proof: Proof | None = None
    theorem: Theorem | None = None
    unproven: str = ""
    only: Sequence[str] = ()

    @property
    def saved(self) -> bool:
        return "pad" not in self.stages

    @cached_property
    def outputs(self) -> list[int]:
        return choose(self.problem.outputs, self.only)

    @cached_property
    def weights(self) -> tuple[Network, Certificate]:
        if self.proof:
            return self.proof.network, self.proof.certificate
        return to_network(cast(Circuit, self.stages["pad"].graph), "float64")

    @cached_property
    def parameters(self) -> Table:
        return accounts.parameters(*self.weights)

    @property
    def lineage(self) -> Lineage:
        return self.stages["square"].lineage

    @cached_property
    def _shares(self) -> dict[str, list[Share]]:
        names = [self.problem.outputs[k] for k in self.outputs]
        return (
            dict(zip(names, shares(self.proof, self.lineage, self.outputs), strict=True))
            if self.proof
            else {}
        )

    @cached_property
    def budgets(self) -> dict[str, Table]:
        return {name: accounts.budget(name, each, self.lineage) for name, each in self._shares.items()}

    @cached_property
    def terms(self) -> list[Table]:
        """One table, or none."""
        return [table] if (table := accounts.terms(*self.weights, self.lineage, self._shares)) else []

    @cached_property
    def monomials(self) -> dict[str, Table]:
        return accounts.monomials(self.theorem, self.problem, self.outputs) if self.theorem else {}

    @property
    def left_out(self) -> str:
        """Says so if some outputs have no budget here."""
        rest = 0 if self.only else len(self.problem.outputs) - len(self.outputs)
        return f"{rest:,} more outputs are not shown; name them with --only" if rest else ""

    def headline(self) -> str:
        if self.proof:
            return summary.summary(self.proof, self.theorem, None)
        assert self.theorem
        return summary.labelled(
            [
                (summary.kind_of(self.problem), summary.some(describe(self.problem), summary.MOST_OUTPUTS)),
                ("box", summary.box_lines(self.problem)),
                ("network", [f"{summary.shape(self.weights[0])}, real weights"]),
                ("textbook", [summary.theorem_line(self.theorem)]),
                ("note", [f"counted, not proven: {self.unproven}"]),
            ]
        )

    def sections(self, after: Sequence[str], overview: bool, full: bool) -> Iterator[str]:
        """Lines of text: the graphs `after` these passes, inside the `overview` if that is wanted."""
        most = None if full else MOST_ROWS
        if overview:
            yield from (self.headline(), "")
        sizes = [self.parameters, *self.terms]
        for stage in (self.stages[name] for name in after):
            yield stage.title
            if stage.name == "count":  # its graph is pad's
                yield "\n\n".join(table.text(most if overview else None) for table in sizes)
            else:
                yield from stage.lines()
            yield from [""] * overview
        if not overview:
            return
        graphs = self.stages.values() if self.saved and not after else ()
        tables = [*(() if "count" in after else sizes), *self.budgets.values(), *self.monomials.values()]
        times = "" if self.saved else accounts.passes(self.stages).text()
        texts = [
            *(stage.text(most and 5 * most) for stage in graphs),
            *(table.text(most) for table in tables),
        ]
        yield "\n\n".join(filter(None, [*texts, self.left_out, times]))

    def to_json(self, graphs: bool) -> dict[str, Any]:
        network, problem = self.weights[0], self.problem
        data: dict[str, Any] = {"variables": problem.variables, "outputs": problem.outputs}
        data |= {name: getattr(network, name) for name in ("size", "neurons", "depth", "width")}
        data["bound"] = self.proof and dict(zip(problem.outputs, self.proof.statement.bound, strict=True))
        # `blocks` is the name under which programs have been reading the `computing` column.
        data["layers"] = [row | {"blocks": row["computing"]} for row in self.parameters.to_json()]
        data["terms"] = [row for table in self.terms for row in table.to_json()]
        data["budget"] = {name: table.to_json() for name, table in self.budgets.items()}
        if self.theorem:
            monomials = {name: table.to_json() for name, table in self.monomials.items()}
            data["textbook"] = self.theorem.to_json() | {"monomials": monomials}
        if not self.saved:
            data["passes"] = accounts.passes(self.stages).to_json()
        return data | {"graphs": {name: stage.to_json() for name, stage in self.stages.items() if graphs}}

    def html(self) -> str:
        """For a notebook. It needs no optional library."""
        parts = {
            "parameters": [self.parameters, *self.terms],
            "error budget": list(self.budgets.values()),
            "the theorem's bound": list(self.monomials.values()),
            "passes": [accounts.passes(self.stages)],
        }
        return f"<pre>{escape(self.headline())}</pre>" + "".join(
            f"<details><summary>{title}</summary>{''.join(t.html(MOST_ROWS) for t in tables)}</details>"
            for title, tables in parts.items()
            if tables
        )


def choose(outputs: Sequence[str], names: Sequence[str]) -> list[int]:
    """The places of the named outputs, or of the first few."""
    if unknown := [name for name in names if name not in outputs]:
        known = listing(outputs)
        raise InputError(f"there is no output named {unknown[0]!r}; the outputs are {known}")
    return [outputs.index(name) for name in dict.fromkeys(names or outputs[:MOST_OUTPUTS])]

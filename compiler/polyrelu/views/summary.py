"""A model in a few lines."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from polyrelu_runtime.file.network import Network
from polyrelu_runtime.function.notation import describe, describe_box, describe_shared
from polyrelu_runtime.function.problem import Problem
from polyrelu_runtime.proof import Proof

if TYPE_CHECKING:
    from ..search.textbook import Theorem

MOST_OUTPUTS = 12


def labelled(rows: Sequence[tuple[str, Sequence[str]]]) -> str:
    """Each label once, beside its lines."""
    return "\n".join(
        f"{label if k == 0 else '':12}{line}" for label, lines in rows for k, line in enumerate(lines)
    )


def some(lines: Sequence[str], most: int | None) -> list[str]:
    return (
        list(lines)
        if most is None or len(lines) <= most
        else [*lines[: most - 1], f"and {len(lines) - most + 1:,} more"]
    )


def box_lines(problem: Problem) -> list[str]:
    """Every variable, in lines that end after a range or else after a name."""
    text = describe_box(problem.variables, problem.box)
    return re.findall(r"(.{1,100}(?:;|$)|.{1,100},(?= )(?! \S+\](?:;|$))|[^;]+;?) ?", text)


def kind_of(problem: Problem) -> str:
    return "polynomial" if problem.formula.is_polynomial else "formula"


def shape(network: Network) -> str:
    sizes = f"{network.size:,} nonzeros, {network.neurons:,} neurons"
    return f"{sizes}, depth {network.depth}, width {network.width:,}"


def theorem_line(theorem: Theorem) -> str:
    line = "A = {A:g}, s = {s:,}, m = {m}, eta = {eta:g}, blocks = {blocks:,}"
    return (line + ", the theorem's bound = {theorem_bound:g}").format(**theorem.to_json())


def statement_rows(proof: Proof, whole: bool = False) -> list[tuple[str, Sequence[str]]]:
    """What was proven. Unless `whole`, long formulas and lists of outputs are shortened."""
    claim, network, most = proof.statement, proof.network, None if whole else MOST_OUTPUTS
    claims = zip(claim.outputs, claim.bound, claim.eps, strict=True)
    formulas = describe_shared(proof.problem, 1_000_000) if whole else describe(proof.problem)
    clamped = ["a point outside gives the value at the nearest point inside"] * claim.clamp
    return [
        (kind_of(proof.problem), some(formulas, most)),
        ("box", [*box_lines(proof.problem), *clamped]),
        (
            "bound",
            some([f"|error in {name}| <= {bound!r} (eps {eps:g})" for name, bound, eps in claims], most),
        ),
        ("network", [f"{shape(network)}, {network.dtype}, {proof.layout} layout"]),
    ]


def summary(proof: Proof, theorem: Theorem | None, float32_eps: Sequence[float] | None) -> str:
    rows = statement_rows(proof)
    if theorem:
        rows.append(("textbook", [theorem_line(theorem)]))
    if proof.network.dtype == "float64":
        lines = ["float64: a runtime that narrows it to float32 may break the bound"]
        if float32_eps:
            lines.append(
                f"float32 can meet eps {', '.join(some([f'{eps:g}' for eps in float32_eps], MOST_OUTPUTS))}"
            )
        rows.append(("note", lines))
    return labelled(rows)

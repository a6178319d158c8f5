"""Graphs as text, one node to a line, numbered the same on every run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from decimal import Context
from fractions import Fraction
from typing import Any

from polyrelu_runtime.function import notation

from .listing import Entry, Graph, entries, roots


def number(value: Fraction | float) -> str:
    """Six digits of a float. A rational is exact, unless it is long and marked with ~."""
    if isinstance(value, float):
        return f"{value:.6g}"
    exact = notation.number(Fraction(value))
    if len(exact) <= notation.LONG:
        return exact
    return f"{'-' * (value < 0)}~{Context(10).divide(abs(value.numerator), value.denominator):g}"


def linear(weights: Sequence[Fraction | float], names: Sequence[str], bias: Fraction | float) -> str:
    terms = [
        size[:-1] + name if size in ("1", "-1") else f"{size} {name}"
        for size, name in zip(map(number, weights), names, strict=True)
    ]
    first, *rest = [*terms, number(bias or 0)] if bias or not terms else terms
    return first + "".join(f" - {term[1:]}" if term[0] == "-" else f" + {term}" for term in rest)


def operation(node: Entry, variables: Sequence[str]) -> str:
    """A node's right-hand side."""
    names = (
        [variables[node.facts["position"]]]
        if node.op == "input" and node.facts
        else [f"%{a}" for a in node.args]
    )
    if node.op == "add" or (node.args and not node.weights) or node.op == "pi":
        return f"{node.op} {', '.join(names)}".strip()
    if node.op == "scale":
        return f"scale {names[0]}, {number(node.weights[0])}"
    return f"{node.op} {linear(node.weights, names, node.bias)}"


def _fact(value: Any) -> str:
    """A tuple is a range, and a list holds nodes."""
    if isinstance(value, tuple):
        return f"[{value[0]:.4g}, {value[1]:.4g}]"
    if isinstance(value, list):
        return " ".join(f"%{k}" for k in value)
    if isinstance(value, float):
        return f"{value:.3g}"
    return "" if value is True else str(value)


def facts(node: Entry) -> list[str]:
    found = node.facts if node.facts and node.op != "input" else {}
    return [f"{name.replace('_', ' ')} {_fact(value)}".strip() for name, value in found.items()]


def line(k: int, node: Entry, variables: Sequence[str], term: str = "") -> str:
    """`term` spells out the node's origin."""
    remarks = facts(node)
    if node.origin is not None and node.op != "input":
        remarks.append(f"from %{node.origin}" + f" ({term})" * bool(term))
    text = f"%{k} = {operation(node, variables)}"
    return f"{text:44}  ; {', '.join(remarks)}" if remarks else text


def output_lines(graph: Graph, outputs: Sequence[str]) -> Iterator[str]:
    return (f"output {name} = %{root}" for name, root in zip(outputs, roots(graph), strict=True))


def lines(graph: Graph, variables: Sequence[str], outputs: Sequence[str]) -> Iterator[str]:
    yield from (line(k, node, variables) for k, node in enumerate(entries(graph)))
    yield from output_lines(graph, outputs)

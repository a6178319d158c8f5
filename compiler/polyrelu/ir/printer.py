"""Graphs as text, one node to a line, numbered the same on every run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

from polyrelu_runtime import notation

from .graph import Graph, Node, nodes, roots


def number(value: Fraction | float) -> str:
    return f"{value:.6g}" if isinstance(value, float) else notation.number(Fraction(value))


def linear(weights: Sequence[Fraction | float], names: Sequence[str], bias: Fraction | float) -> str:
    terms = [
        (w, name if number(abs(w)) == "1" else f"{number(abs(w))} {name}")
        for w, name in zip(weights, names, strict=True)
    ]
    if bias or not terms:
        terms.append((bias, number(abs(bias))))
    text = "".join(f" {'-' if weight < 0 else '+'} {term}" for weight, term in terms)
    return text[3:] if text[1] == "+" else f"-{text[3:]}"


def operation(node: Node, variables: Sequence[str]) -> str:
    """A node's right-hand side."""
    names = (
        [variables[node.facts["position"]]]
        if node.op == "input" and node.facts
        else [f"%{a}" for a in node.args]
    )
    if node.op in ("add", "mul"):
        return f"{node.op} {', '.join(names)}"
    if node.op == "scale":
        return f"scale {names[0]}, {number(node.weights[0])}"
    return f"{node.op} {linear(node.weights, names, node.bias)}"


def _fact(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{value[0]:.4g}, {value[1]:.4g}]"
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def lines(graph: Graph, variables: Sequence[str], outputs: Sequence[str]) -> Iterator[str]:
    for k, node in enumerate(nodes(graph)):
        facts = [f"{name} {_fact(value)}" for name, value in (node.facts or {}).items() if node.op != "input"]
        if node.origin is not None and node.op != "input":
            facts.append(f"from %{node.origin}")
        line = f"%{k} = {operation(node, variables)}"
        yield f"{line:44}  ; {', '.join(facts)}" if facts else line
    for name, root in zip(outputs, roots(graph), strict=True):
        yield f"output {name} = %{root}"

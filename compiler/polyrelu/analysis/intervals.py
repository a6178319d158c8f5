"""Interval arithmetic along a schedule, as the checker's node-by-node proof does it."""

from __future__ import annotations

from polyrelu_runtime.function.formula import Formula
from polyrelu_runtime.function.problem import Box

from ..ir.program import ONE, Form, Span, variable_part


def scaled(factor: float, span: Span) -> Span:
    return (factor * span[0], factor * span[1]) if factor >= 0 else (factor * span[1], factor * span[0])


def reach(span: Span) -> float:
    return max(-span[0], span[1])


def unit_span(form: Form) -> Span:
    """The exact range of a form in the scaled inputs."""
    radius = sum(map(abs, variable_part(form).values()))
    return form.get(ONE, 0.0) - radius, form.get(ONE, 0.0) + radius


def node_spans(schedule: Formula, box: Box) -> list[Span]:
    spans: list[Span] = []
    for op, args, value in schedule.nodes:
        if op == "mul":
            corners = [a * b for a in spans[args[0]] for b in spans[args[1]]]
            spans.append((max(min(corners), 0) if args[0] == args[1] else min(corners), max(corners)))
        elif op == "scale":
            spans.append(scaled(float(value), spans[args[0]]))
        elif op == "add":
            spans.append((sum(spans[a][0] for a in args), sum(spans[a][1] for a in args)))
        else:
            lo, hi = box[int(value)] if op == "input" else (value, value)
            spans.append((float(lo), float(hi)))
    return spans

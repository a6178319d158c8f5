"""Ranges of single values. Those of a schedule's nodes come from the checker's own `Ranges`."""

from __future__ import annotations

from ..ir.program import ONE, Form, Span, variable_part


def reach(span: Span) -> float:
    return max(-span[0], span[1])


def unit_span(form: Form) -> Span:
    """The exact range of a form in the scaled inputs."""
    radius = sum(map(abs, variable_part(form).values()))
    return form.get(ONE, 0.0) - radius, form.get(ONE, 0.0) + radius

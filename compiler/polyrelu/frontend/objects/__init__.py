"""Polynomials that other libraries made."""

from __future__ import annotations

from ..parts import Part


def read_object(source: object) -> Part | None:
    return None

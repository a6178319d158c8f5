"""The formula in the order in which the network will work it out."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from polyrelu_runtime.function.formula import Formula
from polyrelu_runtime.function.rewrites import Rewrite
from polyrelu_runtime.proof.ranges import Part


@dataclass(frozen=True, eq=False)
class Schedule:
    """It is the lowered formula after `rewrites`, but for small terms that `dropped` bounds by output.

    Each of the `parts` will be a program of its own, and the nodes in `left_out` are small enough to need
    none. Ranges are found on each small box that `cuts` makes, and are narrowed to `claims`.
    """

    formula: Formula
    dropped: tuple[float, ...] = ()
    rewrites: tuple[Rewrite, ...] = ()
    parts: Mapping[int, Part] = field(default_factory=dict)
    left_out: frozenset[int] = frozenset()
    cuts: tuple[int, ...] = ()
    claims: Mapping[int, tuple[float, float]] = field(default_factory=dict)

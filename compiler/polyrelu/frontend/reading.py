"""What each reader of Python objects hands on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from polyrelu_runtime.function.formula import Builder
from polyrelu_runtime.function.problem import Box

from .domain import Side

ROUNDINGS = 64  # how often an object may round each number that it works with, as it evaluates itself


@dataclass(frozen=True)
class Reading:
    """One object's formulas, which can be built once the variables and the box are settled.

    `make` takes the nodes and the ranges of `variables`, and gives one node for each of `outputs`.
    """

    variables: tuple[str, ...]
    make: Callable[[Builder, Sequence[int], Box], list[int]]
    outputs: int = 1
    # chosen: by the user. default: by the library, so they may be replaced. invented: there were none.
    naming: Literal["chosen", "default", "invented"] = "chosen"
    ordered: bool = True  # whether the order of `variables` means something
    side: Side | None = None  # the range that the object was made for
    needs_box: bool = False
    # The object's own values at [n, variables] points, and their error where its form is not `make`'s.
    evaluate: Callable[[Any], Any] | None = None
    rounding: Callable[[Any], Any] | None = None
    slow: bool = False  # whether `evaluate` should be asked for one point only


def invented(count: int) -> tuple[str, ...]:
    return ("x",) if count == 1 else tuple(f"x{k}" for k in range(count))

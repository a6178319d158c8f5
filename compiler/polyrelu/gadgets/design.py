"""What a gadget's file offers to the budget."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

from ..ir.gadget import Gadget
from ..ir.program import Span


class Operand(NamedTuple):
    """`bias` is its value where the network's inputs are zero, if it reads them directly.

    A neuron that bends just there needs no bias of its own.
    """

    span: Span
    bias: float | None = None


class Design(Protocol):
    """One way to square any operand. A frozen dataclass will do."""

    def __hash__(self) -> int: ...

    def error(self, span: Span) -> float:
        """It must grow with the square of the span's scale."""

    def emit(self, operand: Operand) -> Gadget: ...


# The designs that take at most so many layers, or any number for None.
Designs = Callable[[int | None], Iterable[Design]]

"""What the first link hands to the others: the square program that the network computes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ..errors import ProofError
from .arithmetic import Floats, Indices


@dataclass(frozen=True, eq=False)
class SquareProgram:
    """Holds as long as each atom's computed operand stays in its `claim`.

    Symbols are 1, the inputs scaled to [-1, 1], then the atoms. `forms` has a row for each atom's
    operand, then one for each output, and each is computed to within its `noise`. An atom is the ReLU
    of its operand (a knot), or its square to within `error` + `rounding`.
    """

    inputs: int
    forms: csr_array
    noise: Floats
    knot: NDArray[np.bool_]
    error: Floats
    rounding: Floats
    claim: Floats  # [atoms, 2]
    start: Indices  # the layer of each atom's first neurons
    end: Indices  # and of its last

    @property
    def atoms(self) -> int:
        return len(self.knot)

    def form(self, row: int) -> Iterator[tuple[int, float]]:
        """A row's (symbol, weight) pairs."""
        cells = slice(*self.forms.indptr[row : row + 2])
        return zip(self.forms.indices[cells].tolist(), self.forms.data[cells].tolist(), strict=True)


class RangeError(ProofError):
    """Operands may leave their claimed ranges. `needed` gives, by atom, what could be proven."""

    def __init__(self, needed: dict[int, tuple[float, float]]) -> None:
        super().__init__(f"the operand of atom {min(needed)} may leave the range that the certificate claims")
        self.needed = needed

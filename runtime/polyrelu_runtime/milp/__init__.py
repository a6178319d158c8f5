"""Models as parts of mixed-integer linear programs. docs/solvers.md is the manual."""

from .embedding import embed
from .omlt import formulation

__all__ = ["embed", "formulation"]

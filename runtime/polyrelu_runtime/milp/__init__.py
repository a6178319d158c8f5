"""Models as parts of mixed-integer linear programs. docs/solvers.md is the manual."""

from .omlt import formulation

__all__ = ["formulation"]

"""Model files turned into what verifiers, MILP solvers and frameworks read."""

from .npz import to_npz
from .omlt import to_omlt
from .query import Query
from .solver_files import to_milp
from .verifier import to_vnnlib

__all__ = ["Query", "to_milp", "to_npz", "to_omlt", "to_vnnlib"]

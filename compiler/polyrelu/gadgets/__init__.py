"""The ways to compute a square or a knot with ReLUs. docs/architecture.md says how to add one."""

from . import lane
from .design import Designs

SQUARES: tuple[Designs, ...] = (lane.designs,)

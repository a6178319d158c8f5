"""Where the examples of 0.1.0 import the exports from. Nothing in polyrelu imports this."""

from ..export import to_omlt, to_vnnlib

__all__ = ["to_omlt", "to_vnnlib"]

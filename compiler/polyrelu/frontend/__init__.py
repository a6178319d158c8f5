"""Text, files, networks and library objects become an exact Problem. docs/input.md says how each is read."""

from .source import Source, read
from .values import read_eps

__all__ = ["Source", "read", "read_eps"]

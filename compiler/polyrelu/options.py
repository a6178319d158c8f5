"""What a user may ask of the compiler, besides the problem and its tolerance."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf
from numbers import Integral

import numpy as np

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.file.container import MAX_BATCH

CHOICES: dict[str, tuple[object, ...]] = {
    "strategy": ("best", "textbook"),
    "effort": (0, 1, 2),
    "dtype": ("auto", "float32", "float64"),
    "layout": ("auto", "mlp", "packed"),
}


@dataclass(frozen=True)
class Options:
    strategy: str = "best"
    effort: int = 1
    eta: float | None = None
    max_depth: int | None = None
    dtype: str = "auto"
    layout: str = "auto"
    clamp: bool = False
    batch: int | None = None

    def __post_init__(self) -> None:
        for name in (*CHOICES, "max_depth", "batch"):
            object.__setattr__(self, name, _plain(getattr(self, name)))
        for name, choices in CHOICES.items():
            if type(value := getattr(self, name)) is not type(choices[0]) or value not in choices:
                raise InputError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}")
        for name, most in (("max_depth", inf), ("batch", MAX_BATCH)):
            value = getattr(self, name)
            if value is not None and not (type(value) is int and 1 <= value <= most):
                limit = "" if most == inf else f" and at most {most:,}"
                raise InputError(f"{name} must be a whole number of at least 1{limit}, not {value!r}")
        if self.clamp not in (False, True):
            raise InputError(f"clamp must be True or False, not {self.clamp!r}")
        object.__setattr__(self, "clamp", bool(self.clamp))
        if self.eta is not None and self.strategy != "textbook":
            raise InputError("eta is the textbook's block error; it needs the textbook strategy")


def _plain(value: object) -> object:
    """numpy's integers, strings and dtypes as Python's integers and strings."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value)
    if isinstance(value, str | np.dtype):
        return str(value)
    return value.__name__ if isinstance(value, type) and issubclass(value, np.generic) else value

"""What a user may ask of the compiler, besides the problem and its tolerance."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf

from polyrelu_runtime.container import MAX_BATCH
from polyrelu_runtime.errors import InputError

CHOICES = {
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
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}")
        for name, most in (("max_depth", inf), ("batch", MAX_BATCH)):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int) and 1 <= value <= most):
                limit = "" if most == inf else f" and at most {most:,}"
                raise InputError(f"{name} must be a whole number of at least 1{limit}, not {value!r}")
        if self.eta is not None and self.strategy != "textbook":
            raise InputError("eta is the textbook's block error; it needs the textbook strategy")

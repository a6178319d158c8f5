"""The errors that users see. Each names its cause and carries the command's exit status."""

from collections.abc import Iterable
from typing import Any


class PolyreluError(Exception):
    """Base of every error that polyrelu raises on purpose."""

    status = 1

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickling skips `__init__`, whose arguments a subclass may change."""
        return _restore, (type(self), self.args), vars(self)


def _restore(kind: type[PolyreluError], args: tuple[Any, ...]) -> PolyreluError:
    return kind.__new__(kind, *args)


class InputError(PolyreluError, ValueError):
    """The input is malformed, ambiguous or past a limit."""

    status = 2


class ProofError(PolyreluError):
    """The checker cannot prove a model's claim."""


class UnmetError(PolyreluError):
    """The request is well formed, but it cannot be met."""


def listing(names: Iterable[str]) -> str:
    """Names for a message, with the middle of a long list left out."""
    names = list(names)
    return ", ".join(names if len(names) <= 12 else [*names[:10], "…", names[-1]])

"""The errors that users see. Each names its cause and carries the command's exit status."""

from collections.abc import Iterable


class PolyreluError(Exception):
    """Base of every error that polyrelu raises on purpose."""

    status = 1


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

"""Square programs for a function of one value: splines, folded where the function is symmetric."""

from __future__ import annotations

from .curve import Curve, Option
from .folds import Fold, best_fold
from .linear import linear
from .quadratic import quadratic


def folded(curve: Curve) -> tuple[list[Curve], list[Fold]]:
    """The curve, and what is left of it after each fold."""
    curves, folds = [curve], []
    while fold := best_fold(curves[-1]):
        curves.append(fold.inner)
        folds.append(fold)
    return curves, folds


def splines(curves: list[Curve], folds: list[Fold]) -> list[Option]:
    """Of each kind, after each number of folds."""
    options = [linear(curves[-1]), quadratic(curves[-1])]
    for curve, fold in zip(curves[-2::-1], reversed(folds), strict=True):
        options = [linear(curve), quadratic(curve), *map(fold.around, options)]
    return options

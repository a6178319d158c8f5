"""Formulas that other libraries made. A library is known by its classes, so none has to be installed."""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Decimal
from numbers import Number

from ..reading import Reading
from ..values import exact
from . import fitted, poly1d, series, symbolic, terms


def read_object(source: object) -> Reading | None:
    """The object's formulas, or None if it is of no kind that is known here."""
    if isinstance(source, Reading):
        return source
    classes = {(str(kind.__module__).partition(".")[0], kind.__name__) for kind in type(source).__mro__}
    if classes & {("sympy", "Basic"), ("sympy", "MatrixBase"), ("sympy", "NDimArray")}:
        return symbolic.read_sympy(source)
    if ("sympy", "PolyElement") in classes:
        return symbolic.read_ring_element(source)
    if ("numpoly", "ndpoly") in classes:
        return terms.read_numpoly(source)
    if ("numpy", "ABCPolyBase") in classes:
        return series.read_series(source)
    if ("scipy", "orthopoly1d") in classes:
        return poly1d.read_orthopoly1d(source)
    if ("numpy", "poly1d") in classes:
        return poly1d.read_poly1d(source)
    if ("sklearn", "BaseEstimator") in classes:
        return fitted.read_estimator(source)
    if isinstance(source, Mapping) and any(isinstance(name, tuple) for name in source):
        return terms.read_exponents(source)
    if isinstance(source, Number | Decimal):
        value = exact(source)
        return Reading((), lambda build, inputs, box: [build.const(value)])
    return None

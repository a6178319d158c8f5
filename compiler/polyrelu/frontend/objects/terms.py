"""Polynomials given term by term: mappings from exponents to coefficients, and numpoly or chaospy arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.function.formula import Builder
from polyrelu_runtime.function.problem import Box

from ..algebra import monomials
from ..document import brief
from ..names import natural
from ..reading import Reading, invented
from ..values import exact


def read_exponents(mapping: Mapping[Any, Any]) -> Reading:
    count = len(next(exponents for exponents in mapping if isinstance(exponents, tuple)))
    terms = []
    for exponents, coefficient in mapping.items():
        try:
            if not isinstance(exponents, tuple) or len(exponents) != count:
                raise InputError(f"each key must be a tuple of {count} exponents, like the first")
            whole = all(issubclass(kind, Integral) for kind in set(map(type, exponents)))
            if not whole or min(exponents, default=0) < 0:
                raise InputError("exponents must be whole numbers, and not negative")
            terms.append((exponents, exact(coefficient)))
        except InputError as fault:  # not `about`, which would format every term
            raise InputError(f"the term {brief(exponents)}: {fault}") from None
    return Reading(
        invented(count), lambda build, inputs, _: [monomials(build, inputs, terms)], naming="invented"
    )


def read_numpoly(array: Any) -> Reading:
    """Each element of the array is an output, in row-major order."""
    order = sorted(range(len(array.names)), key=lambda k: natural(array.names[k]))
    names = tuple(array.names[k] for k in order)
    exponents = array.exponents[:, order].tolist()
    rows = [[exact(value) for value in coefficient.flat] for coefficient in array.coefficients]

    def make(build: Builder, inputs: Sequence[int], _: Box) -> list[int]:
        columns = zip(*rows, strict=True)
        return [monomials(build, inputs, zip(exponents, column, strict=True)) for column in columns]

    def evaluate(x: Any) -> Any:
        return array(**dict(zip(names, x.T, strict=True))).reshape(array.size, -1).T

    return Reading(names, make, array.size, naming="default", ordered=False, evaluate=evaluate)

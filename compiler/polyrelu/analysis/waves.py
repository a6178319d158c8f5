"""The compiler's one evaluator of square programs, forwards for values and backwards for sensitivities.

A program is a matrix here, dense or sparse. Its rows are the atoms, then the outputs. Its columns are 1,
the inputs, then the atoms. The atoms come in waves, each of one kind and reading only earlier waves.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ..ir.program import Kind
from .sampling import Floats

Matrix: TypeAlias = Floats | csr_array


class Wave(NamedTuple):
    rows: slice
    columns: slice
    kind: Kind


class Evaluation(NamedTuple):
    """At n points: `values` by column and `forms` by row."""

    values: Floats
    forms: Floats


class Sensitivities(NamedTuple):
    """Each output's derivative by each atom [atoms, outputs, n], and by each form [rows, outputs, n]."""

    by_atom: Floats
    by_form: Floats


def waves_of(ranks: NDArray[np.intp], kinds: Sequence[Kind], inputs: int) -> list[Wave]:
    """One for each run of equal ranks."""
    ends = np.flatnonzero(np.diff(ranks, prepend=-1, append=-1)).tolist() if len(ranks) else []
    return [Wave(slice(a, b), slice(1 + inputs + a, 1 + inputs + b), kinds[a]) for a, b in pairwise(ends)]


def activate(kind: Kind, form: Floats) -> Floats:
    """An atom's value, from its form's."""
    if kind == "square":
        return form * form
    return np.maximum(form, 0) if kind == "knot" else form


def through(kind: Kind, form: Floats, change: Floats) -> Floats:
    """`change` times the slope of `activate`."""
    if kind == "square":
        return change * (2 * form)
    return change * (form > 0) if kind == "knot" else change


def forward(weights: Matrix, waves: Sequence[Wave], points: Floats) -> Evaluation:
    """With exact squares, at [inputs, n] points."""
    (rows, columns), (inputs, count) = weights.shape, points.shape
    values, forms = np.empty((columns, count)), np.empty((rows, count))
    values[0], values[1 : 1 + inputs] = 1, points
    for own_rows, own_columns, kind in waves:
        forms[own_rows] = form = weights[own_rows, : own_columns.start] @ values[: own_columns.start]
        values[own_columns] = activate(kind, form)
    atoms = columns - 1 - inputs
    forms[atoms:] = weights[atoms:] @ values
    return Evaluation(values, forms)


def backward(weights: Matrix, waves: Sequence[Wave], forms: Floats) -> Sensitivities:
    atoms = waves[-1].rows.stop if waves else 0
    rows, count = weights.shape[0], forms.shape[1]
    outputs = rows - atoms
    by_atom, by_form = np.empty((atoms, outputs, count)), np.empty((rows, outputs, count))
    by_form[atoms:] = np.eye(outputs)[:, :, None]
    for wave in reversed(waves):
        later = slice(wave.rows.stop, None)
        pulled = weights[later, wave.columns].T @ by_form[later].reshape(-1, outputs * count)
        by_atom[wave.rows] = pulled.reshape(-1, outputs, count)
        by_form[wave.rows] = through(wave.kind, forms[wave.rows, None], by_atom[wave.rows])
    return Sensitivities(by_atom, by_form)

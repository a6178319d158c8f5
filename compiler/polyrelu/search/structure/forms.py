"""Finds the few linear forms that polynomials really depend on, and writes the polynomials in them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import comb, log, prod, sqrt
from typing import NamedTuple

import numpy as np
from scipy.linalg import inv, qr
from scipy.sparse import csr_array

from polyrelu_runtime.function.exact import Allowance, ring
from polyrelu_runtime.function.intervals import fmpq
from polyrelu_runtime.proof.chebyshev import Key, Terms, polynomial_of, terms_of
from polyrelu_runtime.proof.subdivision import negligible

from ...analysis.sampling import Floats
from ...analysis.target import highest_degree
from ...passes.orders import degree, lowered
from ..settings import Structure
from .factors import factor_frames


class InForms(NamedTuple):
    """Each output is its `terms` in the `forms`, plus its row of `rest`. Rows end with their constant."""

    forms: Floats
    terms: list[Terms]
    rest: Floats


def in_forms(outputs: Sequence[Terms], variables: int, eps: Floats) -> InForms | None:
    """For monomials in the unit box's variables. None if those serve as well as any other forms."""
    curved = [{key: value for key, value in terms.items() if degree(key) > 1} for terms in outputs]
    span = _span(curved, variables, eps)
    rank, count = len(span), sum(map(len, curved))
    if not rank or (rank == variables and count <= Structure.SPARSE * variables):
        return None
    # In echelon form, each form is one variable plus some that are in no form's place. With those others
    # at zero, the polynomial's own terms are what it is in the forms.
    pivots = np.sort(qr(span, mode="r", pivoting=True)[1][:rank])
    echelon, place = np.linalg.solve(span[:, pivots], span), {int(i): k for k, i in enumerate(pivots)}
    own = [
        {
            tuple((place[i], n) for i, n in key): c
            for key, c in terms.items()
            if all(i in place for i, _ in key)
        }
        for terms in curved
    ]
    base, found = np.pad(echelon, (0, 1)), []
    base[-1, -1] = 1
    for frame in _frames(own, inv(span[:, pivots])):
        forms = (inv(frame) @ base)[:-1]
        forms[abs(forms) < Structure.FAINT * abs(forms).max(1, keepdims=True)] = 0
        found.append(_written(_substituted(own, frame), forms, outputs, eps))
    cost, best = min(found, key=lambda each: each[0])
    return None if rank == variables and cost > Structure.GAIN * found[0][0] else best


def _span(curved: Sequence[Terms], variables: int, eps: Floats) -> Floats:
    """Orthonormal rows that span the gradients, but for directions in which the outputs barely bend."""
    columns: dict[tuple[int, Key], int] = {}
    cells = [
        (n * float(value) / tolerance, i, columns.setdefault((output, lowered(key, i, n - 1)), len(columns)))
        for output, (terms, tolerance) in enumerate(zip(curved, eps.tolist(), strict=True))
        for key, value in terms.items()
        for i, n in key
    ]
    values, *places = np.array(cells).T
    top = abs(values).max()
    gradient = csr_array((values / top, np.array(places, int)), shape=(variables, len(columns)))
    squares, directions = np.linalg.eigh((gradient @ gradient.T).toarray())
    least = max(Structure.NOISE / top / sqrt(len(cells)), Structure.FINEST * sqrt(squares[-1]))
    return np.asarray(directions.T[squares > least**2])


def _frames(own: Sequence[Terms], principal: Floats) -> Iterator[Floats]:
    """Matrices that give the echelon forms and 1 from other forms and 1, beginning with the identity."""
    rank, top = len(principal), highest_degree(own)
    yield (frame := np.eye(rank + 1))
    cells = comb(rank + top, top) * sum(map(bool, own))
    if top and cells <= Structure.MOST_TURNED:
        frame = frame.copy()
        frame[:-1, :-1] = principal
        yield frame
        if 1 < rank <= Structure.MOST_FACTORS:
            yield from factor_frames(own, rank)


def _substituted(outputs: Sequence[Terms], frame: Floats) -> list[Terms]:
    if np.array_equal(frame, np.eye(len(frame))):
        return list(outputs)
    context = ring(len(frame) - 1)
    new = [*context.gens(), context.constant(1)]
    old = [sum(fmpq(w) * each for w, each in zip(row, new, strict=True)) for row in frame[:-1].tolist()]
    return [
        terms_of(polynomial_of(terms, context).compose(*old), Allowance(np.inf, context)) for terms in outputs
    ]


def _written(
    in_new: Sequence[Terms], forms: Floats, outputs: Sequence[Terms], eps: Floats
) -> tuple[float, InForms]:
    """With about how many nonzeros it would take."""
    reach, cost = abs(forms).sum(1).tolist(), float(np.count_nonzero(forms))
    found = InForms(forms, [], np.zeros((len(outputs), forms.shape[1])))
    for terms, whole, rest, tolerance in zip(in_new, outputs, found.rest, eps.tolist(), strict=True):
        sizes = {
            key: float(c) * prod(reach[i] ** n for i, n in key) for key, c in terms.items() if degree(key) > 1
        }
        large, _ = negligible(sizes, Structure.NOISE * tolerance)
        cost += Structure.TERM * len(large) * log(1 + sum(map(abs, large.values())) / tolerance)
        rest[:] = _linear(whole, len(rest) - 1) + _linear(terms, len(forms))[:-1] @ forms
        rest[-1] += float(terms.get((), 0))
        weights = _absorbed(rest, forms, tolerance) if large else np.zeros(len(forms))
        linear = {((k, 1),): fmpq(weight) for k, weight in enumerate(weights.tolist()) if weight}
        found.terms.append({key: terms[key] for key in sorted(large)} | linear)
    return cost, found


def _linear(terms: Terms, variables: int) -> Floats:
    return np.array([float(terms.get(key, 0)) for key in [*(((i, 1),) for i in range(variables)), ()]])


def _absorbed(rest: Floats, forms: Floats, tolerance: float) -> Floats:
    """Takes out of a linear row the multiples of the forms that leave it the fewest weights, if any help."""
    faint, stress = Structure.NOISE * tolerance / len(rest), np.ones(len(rest) - 1)
    rest[:-1][abs(rest[:-1]) < faint] = 0
    for _ in range(Structure.REWEIGHTINGS):
        weights = np.linalg.lstsq((forms[:, :-1] * stress).T, rest[:-1] * stress)[0]
        left = rest - weights @ forms
        stress = (abs(left[:-1]) + faint / 100) ** -0.5
    left[:-1][abs(left[:-1]) < faint] = 0
    if np.count_nonzero(left[:-1]) + len(forms) >= np.count_nonzero(rest[:-1]) and left[:-1].any():
        return np.zeros(len(forms))
    rest[:] = left
    return np.asarray(weights)

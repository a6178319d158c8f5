"""Finds the linear forms in which a polynomial is a sum of powers and products, if there are any.

Two kinds of matrix X are diagonal in those forms. Flowing along X·t leaves a product unchanged if the
stretches of its factors cancel. And H·X is symmetric for every Hessian H if X scales each summand as a whole.
Both conditions are linear in X, so the forms are the eigenvectors of a sum of their random solutions.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import cdf2rdf, pinv

from polyrelu_runtime.proof.chebyshev import Terms

from ...analysis.sampling import Floats
from ..settings import Structure


def factor_frames(outputs: Sequence[Terms], k: int) -> Iterator[Floats]:
    """Matrices that give the k variables and 1 from such forms and 1. Linear terms count for nothing."""
    rng, unit = np.random.default_rng(0), np.eye(k)
    points = rng.choice([-1, 1], (2 * (k + 2) ** 2, k)) * rng.uniform(0.3, 1, (2 * (k + 2) ** 2, k))
    affine = np.c_[points, np.ones(len(points))]
    flows, twists = [], []
    for terms in filter(None, outputs):
        gradients, hessians = _derivatives(terms, points)
        flow = (gradients[:, :, None] * affine[:, None]).reshape(len(points), -1)
        flows.append(flow - affine @ np.linalg.lstsq(affine, flow)[0])
        twist = np.einsum("pai,bj->pabij", hessians[: Structure.HESSIANS], unit)
        twists.append((twist - twist.swapaxes(1, 2)).reshape(-1, k * k))
    still, scaling = _solution(flows, rng).reshape(k, k + 1), _solution(twists, rng).reshape(k, k)
    for matrix in (still[:, :k] + scaling, still[:, :k]):  # with a repeated factor, scalings may shear too
        vectors = cdf2rdf(*np.linalg.eig(matrix))[1]
        if np.linalg.cond(vectors) < 1 / Structure.NULL:
            # All the factors vanish where the flow rests.
            shift = pinv(still[:, :k] @ vectors, atol=Structure.NULL**0.5) @ -still[:, k]
            yield np.vstack([np.c_[vectors, vectors @ shift], np.eye(k + 1)[k]])


def _derivatives(terms: Terms, points: Floats) -> tuple[Floats, Floats]:
    """Gradients and Hessians, at points with no coordinate of zero."""
    powers = np.array([[dict(key).get(i, 0) for i in range(points.shape[1])] for key in terms])
    values = np.exp(np.log(points + 0j) @ powers.T).real * list(map(float, terms.values()))
    values /= abs(values).max()
    second = powers[:, :, None] * (powers[:, None] - np.eye(points.shape[1]))
    return values @ powers / points, np.tensordot(values, second, 1) / points[:, :, None] / points[:, None]


def _solution(equations: list[Floats], rng: np.random.Generator) -> Floats:
    """A random vector that nearly solves them all."""
    _, sizes, rows = np.linalg.svd(np.vstack(equations), full_matrices=False)
    null = rows[sizes <= Structure.NULL * sizes[0]]
    return np.asarray(rng.normal(size=len(null)) @ null)

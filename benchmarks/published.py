"""Neurons beside those of Neural Abstractions (Abate, Edwards and Giacobbe, 2022), at the same error.

    python benchmarks/published.py

The errors and neurons are from the authors' repository. Here the error is shared between the outputs,
so that the bounds' Euclidean length is within it.
"""

from math import sqrt
from statistics import geometric_mean

from size import case, table

import polyrelu

JET_ENGINE = {"outputs": {"dx": "-y - 1.5*x^2 - 0.5*x^3 - 0.1", "dy": "3*x - y"}}
PUBLISHED = {
    "jet-engine": (0.039, 26),
    "steam-governor": (0.105, 12),
    "exponential-field": (0.113, 28),
    "water-tank": (0.097, 12),
    "non-lipschitz-1": (0.093, 10),
    "non-lipschitz-2": (0.081, 22),
}

if __name__ == "__main__":
    rows, shares = [], []
    for name, (error, theirs) in PUBLISHED.items():
        problem = JET_ENGINE if name == "jet-engine" else case(name)
        model = polyrelu.compile(problem, eps=error)
        curved = sum(bound > error / 1000 for bound in model.bounds.values())
        if curved > 1:
            model = polyrelu.compile(problem, eps=error / sqrt(curved))
        shares.append(model.neurons / theirs)
        rows.append([name, error, theirs, model.neurons, model.switching, f"{shares[-1]:.2f}"])
    rows.append(["Geometric mean", "", "", "", "", f"{geometric_mean(shares):.2f}"])
    table(["Case", "Error", "Published neurons", "polyrelu", "That switch", "Share"], rows)

"""A quick search for a point that makes a query `sat`. A verifier's rounding can miss even an obvious one."""

from __future__ import annotations

import numpy as np

from polyrelu_runtime.errors import listing
from polyrelu_runtime.file.network import Network
from polyrelu_runtime.proof.arithmetic import Floats, Mask

from .query import Query

STARTS, ROUNDS = 64, 4


def known_failures(query: Query, network: Network, variables: tuple[str, ...]) -> list[str]:
    """A note, if a condition is seen to fail. Finding none proves nothing."""
    if not query.conditions or not (found := _search(query, network)):
        return []
    inputs, outputs = found
    pairs = zip(query.inputs, query.point(inputs), strict=True)
    start = [f"{name} = {value:.9g}" for (name, step, _), value in pairs if step == 1 and name in variables]
    failure = query.failure(outputs)
    assert failure
    when = f" at step {failure.step}" if query.outputs[-1].step > 1 else ""
    return [
        f"{failure.text!r} breaks its threshold{when} for {listing(start)}; "
        "so a verifier must answer sat, and any other answer is its own mistake"
    ]


def _search(query: Query, network: Network) -> tuple[list[float], list[float]] | None:
    """From random points, jump to the corner towards which the nearest condition's slack falls."""
    lo, hi = np.array([(quantity.port.lo, quantity.port.hi) for quantity in query.inputs], float).T[..., None]
    rows = np.array([condition.output for condition in query.conditions])
    signs = np.array([1.0 if condition.floor else -1.0 for condition in query.conditions])
    thresholds = np.array([condition.threshold for condition in query.conditions], float)
    points = np.random.default_rng(0).uniform(lo, hi, (len(lo), STARTS))
    for _ in range(ROUNDS):
        outputs, masks = _forward(network, points)
        slack = signs[:, None] * (outputs[rows] - thresholds[:, None])
        if slack.min() < 0:
            worst = slack.min(0).argmin()
            return points[:, worst].tolist(), outputs[:, worst].tolist()
        nearest, slope = slack.argmin(0), np.zeros_like(outputs)
        slope[rows[nearest], np.arange(STARTS)] = signs[nearest]
        for (weight, _), mask in zip(reversed(network.layers), reversed(masks), strict=True):
            slope = mask * (weight.T @ slope)
        points[:] = np.where(slope > 0, lo, hi)
    return None


def _forward(network: Network, values: Floats) -> tuple[Floats, list[Mask]]:
    """The outputs, a column for each point, and which of each layer's inputs pass their ReLU."""
    masks = list[Mask]()
    for depth, (weight, bias) in enumerate(network.layers):
        masks.append(values > 0 if depth else np.ones(values.shape, bool))
        values = weight @ (masks[-1] * values) + bias[:, None]
    return values, masks

"""The step rule. A step is a lane's neurons in one layer: h_i = relu(sign_i * t + offset_i) ± noise_i.

The next step reads t' = weights @ h + shift, so t² - t'² - taps @ h is piecewise quadratic in t.
Its bounds, summed along the lane, telescope into bounds on t_0² less the lane's tapped sum.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .arithmetic import TINY, ULP, UP, Floats, Indices, require

WIDEST_STEP = 2048


class Steps(NamedTuple):
    """One layer's steps. `neuron` lists their members, step by step; `sizes` and `lane` have a row a step."""

    lane: Indices
    sizes: Indices
    neuron: Indices
    sign: Floats
    offset: Floats
    noise: Floats
    tap: Floats


def bound_steps(steps: Steps, span: Floats, weight: Floats, shift: Floats) -> tuple[Floats, Floats, Floats]:
    """From each step's range of t: the range of t', of the defect without noise, and the defect's noise."""
    require(steps.sizes.max(initial=0) <= WIDEST_STEP, f"a step has more than {WIDEST_STEP} neurons")
    next_span, defect, noise = np.empty_like(span), np.empty_like(span), np.empty(len(span))
    starts = np.cumsum(steps.sizes) - steps.sizes
    for size in np.unique(steps.sizes):
        rows = np.flatnonzero(steps.sizes == size)
        members = starts[rows, None] + np.arange(size)
        columns = (column[members] for column in (steps.sign, steps.offset, steps.noise, steps.tap, weight))
        next_span[rows], defect[rows], noise[rows] = _bound(span[rows], shift[rows, None], *columns)
    return next_span, defect, noise


def _bound(
    span: Floats, shift: Floats, sign: Floats, offset: Floats, noise: Floats, tap: Floats, weight: Floats
) -> tuple[Floats, Floats, Floats]:
    lo, hi = span[:, :1], span[:, 1:]
    t = np.sort(np.hstack([span, np.clip(-sign * offset, lo, hi)]), axis=1)  # the knots are exact
    after, tapped = shift + np.zeros_like(t), np.zeros_like(t)
    for i in range(sign.shape[1]):
        h = np.maximum(sign[:, i, None] * t + offset[:, i, None], 0)
        after += weight[:, i, None] * h
        tapped += tap[:, i, None] * h

    # Between two knots the defect is start + θ·rise - θ(1 - θ)·bend, for θ in [0, 1].
    at_knots = t**2 - after**2 - tapped
    rise, bend = np.diff(at_knots), np.diff(t) ** 2 - np.diff(after) ** 2
    theta = np.clip(0.5 - np.divide(rise, 2 * bend, out=np.zeros_like(rise), where=bend != 0), 0, 1)
    values = np.hstack([at_knots, at_knots[:, :-1] + theta * rise - theta * (1 - theta) * bend])

    # The sums above are as wrong as if each neuron had a little more noise.
    own = (sign.shape[1] + 2) * ULP
    noise = noise + own * np.maximum(np.maximum(sign * lo, sign * hi) + offset, 0)
    drift = ((abs(weight) * noise).sum(1) + own * abs(shift[:, 0])) * UP + TINY
    reach = abs(after).max(1)
    slack = 8 * ULP * ((t**2).max(1) + reach**2 + abs(tapped).max(1))  # the roundings in `values`
    defect_noise = (2 * reach * drift + drift**2 + (abs(tap) * noise).sum(1) + slack) * UP + TINY
    drift += ULP * reach
    next_span = np.stack([after.min(1) - drift, after.max(1) + drift], 1)
    return next_span, np.stack([values.min(1), values.max(1)], 1), defect_noise

"""A ReLU network for a function that is not a polynomial, by way of Chebyshev interpolation.

There are two errors. The network against the interpolant is proven, everywhere on the interval.
The interpolant against the function is only measured, at sample points.
"""

import numpy as np
from numpy.polynomial import Chebyshev

import polyrelu


def damped_wave(x):
    return np.exp(-x / 2) * np.sin(3 * x)


interpolant = Chebyshev.interpolate(damped_wave, 16, domain=[0, 4])
model = polyrelu.compile(interpolant, eps=5e-3, effort=0)  # the box is the series' domain
model.save("damped-wave.onnx")
print(model)

x = np.linspace(0, 4, 10_001)
network = model(x)[:, 0]
print(f"network against interpolant, proven bound:   {model.bound:.2e}")
print(f"network against interpolant, sampled:        {abs(network - interpolant(x)).max():.2e}")
print(f"interpolant against function, NOT proven:    {abs(interpolant(x) - damped_wave(x)).max():.2e}")
print(f"network against function, NOT proven:        {abs(network - damped_wave(x)).max():.2e}")

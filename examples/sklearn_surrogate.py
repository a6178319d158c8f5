"""A fitted scikit-learn surrogate as a ReLU network. Needs the `libraries` extra.

The bound is on the network against the fitted polynomial, everywhere in the box of the training data.
How well that polynomial fits the data is the regression's affair, and is not proven.
"""

import numpy as np
from sklearn.datasets import make_friedman1
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import polyrelu

X, y = make_friedman1(n_samples=500, n_features=5, noise=0.1, random_state=0)
surrogate = make_pipeline(StandardScaler(), PolynomialFeatures(3), Ridge(alpha=0.1)).fit(X, y)

model = polyrelu.compile(surrogate, data=X, eps=0.05, effort=0)
model.save("surrogate.onnx")
print(model)

network, predicted = model(X)[:, 0], surrogate.predict(X)
print(f"network against surrogate, proven bound:   {model.bound:.2e}")
print(f"network against surrogate, sampled:        {abs(network - predicted).max():.2e}")
print(f"surrogate against data (RMS), NOT proven:  {np.sqrt(np.mean((predicted - y) ** 2)):.2e}")

"""Plot size against tolerance, beside the textbook strategy and the lower bound on neurons.

python benchmarks/curve.py docs/size.png
"""

import sys

import numpy as np
from matplotlib.figure import Figure

import polyrelu

# Each with its box, and a segment of the box: its length, and the least second derivative along it.
PANELS = {
    "x^2": ((-1, 1), 2, 2),
    "x^4*y^2 + x^2*y^4 - 3*x^2*y^2 + 1": ((-2, 2), 4, 8),  # y = 2, where f'' = 48x² + 8
}
TOLERANCES = 10.0 ** -np.arange(1, 10)


def least_neurons(eps, length, curvature):
    """A piece within eps is at most 4·sqrt(eps / curvature) long, and a neuron at most doubles the pieces."""
    return np.ceil(np.log2(length / (4 * np.sqrt(eps / curvature))))


figure = Figure(figsize=(10, 4.2), layout="constrained")
for axes, (text, (box, *segment)) in zip(figure.subplots(1, 2), PANELS.items(), strict=True):
    for strategy, colour in (("textbook", "tab:orange"), ("best", "tab:blue")):
        models = [polyrelu.compile(text, domain=box, eps=eps, strategy=strategy) for eps in TOLERANCES]
        axes.plot(
            TOLERANCES, [model.size for model in models], "o-", color=colour, label=f"{strategy}: nonzeros"
        )
        axes.plot(
            TOLERANCES, [model.neurons for model in models], ".--", color=colour, label=f"{strategy}: neurons"
        )
    axes.plot(
        TOLERANCES, least_neurons(TOLERANCES, *segment), ":", color="black", label="lower bound on neurons"
    )
    axes.set(title=f"{text} on {list(box)}", xlabel="eps", xscale="log", yscale="log")
    axes.invert_xaxis()
    axes.grid(alpha=0.3)
figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
figure.savefig(sys.argv[1], dpi=100)

"""Where each layer's nonzeros lie, as a small picture."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polyrelu_runtime.file.network import Layer, Network

MOST_LAYERS = 64
MOST_CELLS = 96  # along a side; in a larger layer a cell stands for several weights
SIDE = 150  # pixels along the longest side of any layer, unless cells would pass CELL
CELL = 12
SIGNS = {1: "positive", -1: "negative"}


class Pattern(NamedTuple):
    number: int
    shape: tuple[int, int]
    svg: str


def patterns(network: Network) -> list[Pattern]:
    """All to one scale. A deep network shows evenly spaced layers, with the first and the last."""
    chosen = np.unique(np.linspace(0, network.depth - 1, min(network.depth, MOST_LAYERS)).round().astype(int))
    layers = {k + 1: network.layers[k] for k in chosen.tolist()}
    longest = max(max(layer.weight.shape) for layer in layers.values())
    pixels = max(SIDE, min(2 * longest, 2 * MOST_CELLS)) / longest
    return [Pattern(k, layer.weight.shape, _svg(layer, min(pixels, CELL))) for k, layer in layers.items()]


def _svg(layer: Layer, pixels: float) -> str:
    """A row for each neuron and a column for each value that it may read. The bias stands apart."""
    weight, shape = layer.weight.tocoo(), np.maximum(layer.weight.shape, 1)
    step = -(-shape // MOST_CELLS)
    rows, columns = -(-shape // step)
    biased = np.flatnonzero(layer.bias)
    place = np.r_[weight.row, biased] // step[0] * (columns + 2)
    place += np.r_[weight.col // step[1], np.full(len(biased), columns + 1)]
    signs, paths = np.sign(np.r_[weight.data, layer.bias[biased]]), []
    for sign, name in SIGNS.items():
        cells = (divmod(cell, columns + 2) for cell in np.unique(place[signs == sign]).tolist())
        paths.append(f'<path class="{name}" d="{"".join(f"M{x} {y}h1v1h-1z" for y, x in cells)}"/>')
    height, width = np.array([rows, columns + 2]) * np.maximum(step * pixels, 2)
    ground = f'<path class="ground" d="M0 0h{columns}v{rows}H0zM{columns + 1} 0h1v{rows}h-1z"/>'
    return (
        f'<svg width="{width:.0f}" height="{height:.0f}" viewBox="0 0 {columns + 2} {rows}" '
        f'preserveAspectRatio="none" shape-rendering="crispEdges">{ground}{"".join(paths)}</svg>'
    )

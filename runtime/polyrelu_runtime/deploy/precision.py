"""The narrow arithmetic that runtimes fall back on, imitated in order to recognise its errors."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..file.network import Network
from .backends import Matrix


class Format(NamedTuple):
    bits: int  # of the significand
    min_exponent: int
    max_exponent: int
    to_integer: np.ufunc = np.rint

    def round(self, values: Matrix) -> Matrix:
        """With subnormals and overflow, held in float64."""
        wide = np.asarray(values, np.float64)
        unit = np.maximum(np.frexp(wide)[1], self.min_exponent) - self.bits
        rounded = np.ldexp(self.to_integer(np.ldexp(wide, -unit)), unit)
        return np.where(np.frexp(rounded)[1] > self.max_exponent, np.copysign(np.inf, wide), rounded)


BF16, FP16, TF32 = Format(8, -125, 128), Format(11, -13, 16), Format(11, -125, 128)
CUT_TF32 = TF32._replace(to_integer=np.trunc)
FLOAT32, FLOAT64 = Format(24, -125, 128), Format(53, -1021, 1024)


class Arithmetic(NamedTuple):
    """The format of a layer's weights, biases, inputs and results."""

    weights: Format
    biases: Format
    inputs: Format
    results: Format
    remedy: str = ""

    def run(self, network: Network, x: Matrix) -> Matrix:
        h = x.T
        with np.errstate(all="ignore"):
            for k, (weight, bias) in enumerate(network.layers):
                narrow = weight.astype(np.float64)
                narrow.data = self.weights.round(narrow.data)
                h = self.inputs.round(np.maximum(h, 0) if k else h)
                h = self.results.round(narrow @ h + self.biases.round(bias)[:, None])
        return h.T


FULL = Arithmetic(FLOAT64, FLOAT64, FLOAT64, FLOAT64)
_ASK_FLOAT32 = "ask the runtime for float32 (OpenVINO: INFERENCE_PRECISION_HINT=f32)"
_NO_TF32 = "turn TF32 off (onnxruntime: use_tf32=0; others: NVIDIA_TF32_OVERRIDE=0)"
NARROW = {
    "bf16 arithmetic": Arithmetic(BF16, BF16, BF16, BF16, _ASK_FLOAT32),
    "bf16 products": Arithmetic(BF16, FLOAT32, BF16, FLOAT32, _ASK_FLOAT32),
    "fp16 arithmetic": Arithmetic(FP16, FP16, FP16, FP16, _ASK_FLOAT32),
    # Converters leave alone what is out of fp16's range, and TF32 is its precision without that range.
    "fp16 weights": Arithmetic(
        TF32, TF32, FLOAT32, FLOAT32, "keep the weights whole (OpenVINO: save_model(compress_to_fp16=False))"
    ),
    "TF32 arithmetic": Arithmetic(TF32, FLOAT32, TF32, FLOAT32, _NO_TF32),
    "TF32 arithmetic that truncates": Arithmetic(CUT_TF32, FLOAT32, CUT_TF32, FLOAT32, _NO_TF32),
    "a float64 model run in float32": Arithmetic(
        FLOAT32,
        FLOAT32,
        FLOAT32,
        FLOAT32,
        "use a runtime that keeps float64, or compile with --dtype float32",
    ),
}


def likely_cause(network: Network, x: Matrix, y: Matrix, bound: Matrix) -> str | None:
    """The key in NARROW that best explains why the outputs at `x` were `y`, if any does."""

    def distance(a: Matrix, b: Matrix) -> float:
        """A geometric mean, in bounds, so that a few overflows do not drown the rest."""
        with np.errstate(all="ignore"):
            gap = np.nan_to_num(abs(a - b) / bound, nan=1e30, posinf=1e30)
        gap[(a == b) | ~(np.isfinite(a) | np.isfinite(b))] = 0
        return float(np.expm1(np.log1p(gap).mean())) + 1e-30

    full = FULL.run(network, x)
    observed, scores = distance(y, full), {}
    # A constant offset, such as a lost bias, can have the size of a narrow format's errors by chance.
    with np.errstate(all="ignore"):
        offset = distance(y, full + np.median(y - full, axis=0)) / observed
    for name, arithmetic in NARROW.items():
        imitated = arithmetic.run(network, x)
        unexplained = distance(y, imitated) / observed
        mismatch = abs(np.log(distance(imitated, full) / observed))
        # Where results are narrow, outputs that fit them speak for it, and others against.
        narrow = arithmetic.results.bits <= np.finfo(network.dtype).nmant
        with np.errstate(all="ignore"):
            fit = np.array_equal(arithmetic.results.round(y), y, equal_nan=True)
        if offset < min(0.05, unexplained):
            continue
        # A runtime rounds in places of its own, so its errors may match in size alone.
        if unexplained < 0.8 or (unexplained < 0.92 and mismatch < 1) or (narrow and fit and mismatch < 3):
            scores[name] = unexplained + mismatch + narrow * (-1 if fit else 1)
    return min(scores, key=scores.__getitem__, default=None)

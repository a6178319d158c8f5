"""The narrow arithmetic that runtimes fall back on, imitated in order to recognise its errors."""

from __future__ import annotations

from enum import IntEnum
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..file.network import Network
from .backends import Matrix

# What counts as evidence for a cause.
FEWEST_VALUES = 8
MOST_UNEXPLAINED = 0.7  # of the errors, by its imitation
SIZE_FACTOR = 10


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

    def holds(self, values: Matrix) -> NDArray[np.bool_]:
        return np.equal(self.round(values), values)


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

    def run(self, network: Network, x: Matrix, *, fused: bool = True) -> Matrix:
        """Unless `fused`, a layer's product is rounded before its bias is added."""
        h = x.T
        with np.errstate(all="ignore"):
            for k, (weight, bias) in enumerate(network.layers):
                narrow = weight.astype(np.float64)
                narrow.data = self.weights.round(narrow.data)
                h = self.inputs.round(np.maximum(h, 0) if k else h)
                h = narrow @ h if fused else self.results.round(narrow @ h)
                h = self.results.round(h + self.biases.round(bias)[:, None])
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


class Evidence(IntEnum):
    """What speaks for an arithmetic, from the strongest."""

    SAME_OUTPUTS = 0  # or the same overflows
    OUTPUTS_IN_ITS_FORMAT = 1  # which shows even if the runtime rounds in places of its own
    SAME_ERRORS = 2
    SAME_ERRORS_BUT_WIDER_OUTPUTS = 3


def likely_cause(network: Network, x: Matrix, y: Matrix, bound: Matrix) -> str | None:
    """The key in NARROW that best explains why the outputs at `x` were `y`, if the evidence fits any.

    Errors of the right size are not enough, since a quantiser's can be of any size.
    """
    if len(x) < FEWEST_VALUES:
        return None
    full, fits = FULL.run(network, x), []
    unit = np.maximum(np.median(np.nan_to_num(abs(y - full), posinf=0), axis=0), bound)
    observed, values = _gaps(y, full, unit), np.unique(y[np.isfinite(y)])
    for (name, arithmetic), fused in product(NARROW.items(), (True, False)):
        imitated = arithmetic.run(network, x, fused=fused)
        left = _gaps(y, imitated, unit)
        same_size = 1 / SIZE_FACTOR < _size(_gaps(imitated, full, unit)) / _size(observed) < SIZE_FACTOR
        # Most faults shift all the outputs, and two shifts can agree by chance. So only the rest counts.
        unexplained = _size(_centred(left)) / _size(_centred(observed))
        narrow = arithmetic.results.bits <= np.finfo(network.dtype).nmant
        wider = narrow and not arithmetic.results.holds(values).all()
        if not left.any():
            evidence = Evidence.SAME_OUTPUTS
        elif len(values) < FEWEST_VALUES or not same_size:
            continue
        elif narrow and not wider and _need_most_bits(values, arithmetic.results):
            evidence = Evidence.OUTPUTS_IN_ITS_FORMAT
        elif unexplained < MOST_UNEXPLAINED:
            evidence = Evidence.SAME_ERRORS_BUT_WIDER_OUTPUTS if wider else Evidence.SAME_ERRORS
        else:
            continue
        fits.append((evidence, unexplained, name))
    return min(fits)[-1] if fits else None


def _gaps(a: Matrix, b: Matrix, unit: Matrix) -> Matrix:
    """a - b in units: infinite where just one of them overflowed, and zero where both did."""
    with np.errstate(all="ignore"):
        gaps = np.where(np.isfinite(a) & np.isfinite(b), (a - b) / unit, np.inf)
    return np.where((a == b) | ~(np.isfinite(a) | np.isfinite(b)), 0, gaps)


def _centred(gaps: Matrix) -> Matrix:
    centre: Matrix = np.median(np.nan_to_num(gaps, posinf=0, neginf=0), axis=0)
    return gaps - centre


def _size(gaps: Matrix) -> float:
    """A geometric mean, so that a few overflows do not drown the rest. It is never zero."""
    return float(np.expm1(np.log1p(np.minimum(abs(gaps), 1e30)).mean())) + 1e-30


def _need_most_bits(values: Matrix, narrow: Format) -> bool:
    """Cancellation leaves a format's last bits unused. But whole numbers and coarse values prove nothing."""
    coarser = narrow._replace(bits=2 * narrow.bits // 3)
    return bool(coarser.holds(values).mean() < 2 / 3 and (values != values.round()).any())

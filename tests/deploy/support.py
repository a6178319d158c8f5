"""Networks and models for the deployment tests."""

from fractions import Fraction
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
from scipy.sparse import csr_array

from polyrelu.backend.onnx_file import serialise
from polyrelu_runtime import Probes
from polyrelu_runtime.file.network import Layer, Network
from polyrelu_runtime.file.statement import Statement, to_metadata
from polyrelu_runtime.function.formula import Builder


def random_network(widths=(2, 9, 40, 3), dtype="float32", seed=0):
    """Its rows run from empty to full, and some repeat the row before, as a lane's do."""
    rng, layers = np.random.default_rng(seed), []
    for inputs, outputs in pairwise(widths):
        weight = rng.normal(size=(outputs, inputs))
        weight *= rng.random(weight.shape) < rng.random((outputs, 1))
        weight[4::5] = weight[3::5][: outputs // 5]
        weight[1::7] = 0
        layers.append(Layer(csr_array(weight.astype(dtype)), rng.normal(size=outputs).astype(dtype)))
    return Network(tuple(layers))


def forward(network, x):
    h = np.asarray(x, np.float64).T
    for k, (weight, bias) in enumerate(network.layers):
        h = weight.toarray() @ (np.maximum(h, 0) if k else h) + bias[:, None]
    return h.T


def model_bytes(network, box=(-1, 1), clamp=False, **options):
    """A file with a statement of the right shape. Its bound is not meant to hold."""
    inputs, outputs = network.layers[0].weight.shape[1], len(network.layers[-1].bias)
    statement = Statement(
        tuple("abcdefgh"[:inputs]),
        (tuple(map(Fraction, box)),) * inputs,
        tuple(f"p{k}" for k in range(outputs)),
        (1.0,) * outputs,
        (1.0,) * outputs,
        clamp,
    )
    build = Builder()
    return serialise(network, to_metadata(statement, build.finish([build.input(0)] * outputs)), **options)


def bare(source):
    """The model in onnxruntime, with every default."""
    session = onnxruntime.InferenceSession(source)
    return lambda x: session.run(None, {"x": x})[0]


def quantised(path, kind):
    """A copy from onnxruntime's own tools: "dynamic", "float16", or a QuantType for its static quantiser."""
    from onnxruntime import quantization
    from onnxruntime.transformers.float16 import convert_float_to_float16

    copy = path.with_suffix(f".{kind}.onnx")
    if kind == "dynamic":
        quantization.quantize_dynamic(path, copy)
    elif kind == "float16":
        onnx.save(convert_float_to_float16(onnx.load(path)), copy)
    else:
        batches, integer = iter([{"x": Probes(path).points}]), quantization.QuantType[kind]
        reader = SimpleNamespace(get_next=lambda: next(batches, None))
        quantization.quantize_static(path, copy, reader, activation_type=integer, weight_type=integer)
    return copy

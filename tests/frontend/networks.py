"""ONNX graphs for tests, and their values."""

from itertools import pairwise

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper


def network(body, inputs="float[N, 4] x", opset=20, **weights):
    """From ONNX's text syntax. The output is y, and a list of whole numbers among the weights is int64."""
    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": {opset}, "ai.onnx.ml": 1]> g ({inputs}) => (y) {{ {body} }}'
    )
    for name, value in weights.items():
        array = np.asarray(value)
        stored = array.astype("float32") if array.dtype == float else array
        model.graph.initializer.append(numpy_helper.from_array(stored, name))
    return model


def perceptron(widths, activation="Tanh"):
    rng, lines, weights = np.random.default_rng(0), ["h0 = Identity(x)"], {}
    for k, (before, after) in enumerate(pairwise(widths)):
        weights |= {
            f"w{k}": rng.normal(size=(before, after)) / before**0.5,
            f"b{k}": rng.normal(size=after) / 4,
        }
        lines.append(f"p{k} = MatMul(h{k}, w{k})  t{k} = Add(p{k}, b{k})  h{k + 1} = {activation}(t{k})")
    lines[-1] = f"y = Gemm(h{k}, w{k}, b{k})"
    return network(" ".join(lines), f"float[N, {widths[0]}] x", **weights)


def predictions(model, points):
    """onnxruntime's [n, outputs], one point at a time. A fixed batch is filled with the point."""
    session = onnxruntime.InferenceSession(model.SerializeToString() if hasattr(model, "graph") else model)
    (given,) = session.get_inputs()
    shape = [size if isinstance(size, int) else 1 for size in given.shape]
    rows, dtype = np.prod(shape) // len(points[0]), "float64" if "double" in given.type else "float32"
    outputs = (session.run(None, {given.name: np.resize(x, shape).astype(dtype)}) for x in points)
    return np.array([np.concatenate([y.reshape(rows, -1)[0] for y in each]) for each in outputs])

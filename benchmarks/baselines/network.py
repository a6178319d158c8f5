"""Strictly layered ReLU networks, built from linear forms and counted."""

from collections import defaultdict

import numpy as np
import scipy.sparse as sp
from onnx import helper as oh
from onnx.numpy_helper import from_array

ONE = -1  # key of the constant in a linear form {key: weight}


def lin(*pairs):
    out = defaultdict(float)
    for scale, form in pairs:
        for key, weight in form.items():
            out[key] += scale * weight
    return {k: w for k, w in out.items() if w}


def const(value):
    return {ONE: float(value)} if value else {}


class Net:
    """A strictly layered ReLU network. A form at layer k reads the neurons of layer k."""

    def __init__(self, inputs):
        self.inputs, self.layers = inputs, defaultdict(list)

    def relu(self, layer, form):
        self.layers[layer].append(form)
        return {len(self.layers[layer]) - 1: 1.0}

    def finish(self, layer, outputs):
        self.layers[layer] = outputs
        self.rows = [self.layers[k] for k in range(layer + 1)]
        return self

    def figures(self):
        return {
            "size": sum(len(f) for rows in self.rows for f in rows),
            "neurons": sum(map(len, self.rows[:-1])),
            "depth": len(self.rows),
        }

    def matrices(self):
        width = self.inputs
        for rows in self.rows:
            cells = [(i, k, w) for i, f in enumerate(rows) for k, w in f.items() if k != ONE]
            i, k, w = zip(*cells, strict=True) if cells else ((), (), ())
            yield (
                sp.csr_array((w, (i, k)), shape=(len(rows), width)),
                np.array([f.get(ONE, 0.0) for f in rows]),
            )
            width = len(rows)

    def __call__(self, x):
        h = x.T
        for k, (w, b) in enumerate(self.matrices()):
            h = w @ (np.maximum(h, 0) if k else h) + b[:, None]
        return h.T

    def to_bytes(self, dtype):
        """A dense chain of MatMul, Add and Relu, like the `mlp` layout."""
        nodes, stored, name = [], [], "x"
        for k, (w, b) in enumerate(self.matrices()):
            if k:
                nodes.append(oh.make_node("Relu", [name], [name := f"h{k}"]))
            stored += [from_array(w.toarray().T.astype(dtype), f"w{k}"), from_array(b.astype(dtype), f"b{k}")]
            nodes.append(oh.make_node("MatMul", [name, f"w{k}"], [f"m{k}"]))
            nodes.append(oh.make_node("Add", [f"m{k}", f"b{k}"], [name := f"z{k}"]))
        kind = oh.np_dtype_to_tensor_dtype(np.dtype(dtype))
        ends = [
            [oh.make_tensor_value_info(n, kind, ["batch", d])]
            for n, d in (("x", self.inputs), (name, len(b)))
        ]
        graph = oh.make_graph(nodes, "baseline", *ends, stored)
        return oh.make_model(graph, opset_imports=[oh.make_opsetid("", 14)], ir_version=8).SerializeToString()

"""Time inference in onnxruntime: the default strategy, the textbook's, and plain Mul and Add nodes.

    python benchmarks/speed.py [CASE ...]

All three take 1,024 points on one thread, in the dtype of the default network, at the coarse tier.
"""

import sys
from statistics import geometric_mean

import numpy as np
from layouts import bare, fastest
from onnx import helper, numpy_helper
from size import BASELINE, case, table

import polyrelu


def arithmetic(polynomial, variables, dtype):
    """The polynomial as written, in Mul and Add nodes."""
    nodes, constants = [], []

    def emit(op, *inputs):
        nodes.append(helper.make_node(op, inputs, [f"n{len(nodes)}"]))
        return nodes[-1].output[0]

    def number(value):
        constants.append(numpy_helper.from_array(np.array(float(value), dtype), f"c{len(constants)}"))
        return constants[-1].name

    columns = [f"x{k}" for k in range(variables)]
    nodes.append(helper.make_node("Split", ["x"], columns, axis=1))
    outputs = polynomial.fold(columns, number, lambda a, b: emit("Mul", a, b), lambda a, b: emit("Add", a, b))
    outputs = [emit("Add", emit("Mul", "x0", number(0)), y) if y[0] == "c" else y for y in outputs]
    nodes.append(helper.make_node("Concat", outputs, ["y"], axis=1))
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    ends = [
        [helper.make_tensor_value_info(name, element, ["batch", n])]
        for name, n in (("x", variables), ("y", len(outputs)))
    ]
    graph = helper.make_graph(nodes, "arithmetic", *ends, constants)
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8
    ).SerializeToString()


def measure(name):
    eps = BASELINE[name]["coarse"]["eps"]
    best = polyrelu.compile(case(name), eps=eps)
    try:
        textbook = polyrelu.compile(case(name), eps=eps, strategy="textbook", dtype=best.dtype)
    except polyrelu.UnmetError:  # its long chains may need float64
        textbook = polyrelu.compile(case(name), eps=eps, strategy="textbook")
    plain = arithmetic(best.proof.problem.polynomial, len(best.variables), best.dtype)
    x = np.random.default_rng(0).uniform(*np.array(list(best.domain.values())).T, (1024, len(best.variables)))
    files = (best.to_bytes(), best.dtype), (textbook.to_bytes(), textbook.dtype), (plain, best.dtype)
    ours, theirs, limit = fastest(*(bare(file, x.astype(dtype)) for file, dtype in files))
    return ours * 1e6, theirs / ours, ours / limit, textbook.size / best.size


if __name__ == "__main__":
    rows = {name: measure(name) for name in sys.argv[1:] or BASELINE}
    groups = {}
    for name, row in rows.items():
        groups.setdefault(case(name)["family"], []).append(row)
    groups["all"] = list(rows.values())
    header = [
        "Family",
        "Default, µs",
        "Textbook ÷ default",
        "Default ÷ Mul and Add",
        "Textbook ÷ default, in nonzeros",
    ]
    table(
        header,
        [
            [group, *(f"{geometric_mean(column):.1f}" for column in zip(*found, strict=True))]
            for group, found in groups.items()
        ],
    )

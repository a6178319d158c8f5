"""Time inference in onnxruntime: the default strategy, the baseline, the textbook, and Mul and Add.

    python benchmarks/speed.py [CASE ...]

Each takes 1,024 points on one thread, at the coarse tier. Mul and Add take the faster of the
written form and Horner's.
"""

import sys
from collections import defaultdict
from contextlib import suppress
from statistics import geometric_mean

import numpy as np
from baselines import baseline
from layouts import bare, fastest
from onnx import helper, numpy_helper
from size import POLYNOMIALS, case, table

import polyrelu
from polyrelu.analysis.target import Target
from polyrelu.passes.orders import horner, ordered
from polyrelu_runtime.function.intervals import fraction


def arithmetic(polynomial, variables, dtype):
    """The polynomial in Mul and Add nodes."""
    nodes, constants = [], []

    def emit(op, *inputs):
        nodes.append(helper.make_node(op, inputs, [f"n{len(nodes)}"]))
        return nodes[-1].output[0]

    class Tensor(str):
        def __add__(self, other):
            return Tensor(emit("Add", self, other))

        def __mul__(self, other):
            return Tensor(emit("Mul", self, other))

    def number(value):
        constants.append(numpy_helper.from_array(np.array(float(value), dtype), f"c{len(constants)}"))
        return Tensor(constants[-1].name)

    columns = [f"x{k}" for k in range(variables)]
    nodes.append(helper.make_node("Split", [emit("Transpose", "x")], columns, axis=0))  # rows are faster
    outputs = polynomial.fold(list(map(Tensor, columns)), number)
    outputs = [emit("Add", emit("Mul", "x0", number(0)), y) if y[0] == "c" else y for y in outputs]
    nodes.append(helper.make_node("Concat", outputs, ["rows"], axis=0))
    nodes.append(helper.make_node("Transpose", ["rows"], ["y"]))
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    ends = [
        [helper.make_tensor_value_info(name, element, ["batch", n])]
        for name, n in (("x", variables), ("y", len(outputs)))
    ]
    graph = helper.make_graph(nodes, "arithmetic", *ends, constants)
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8
    ).SerializeToString()


def textbook(name, eps, dtype):
    """In that dtype if its long chains allow, else in float64, else not at all."""
    for attempt in (dtype, "float64"):
        with suppress(polyrelu.UnmetError):
            return polyrelu.compile(case(name), eps=eps, strategy="textbook", dtype=attempt)
    print(f"{name} is left out: the textbook's network cannot be proven in float64", file=sys.stderr)
    return None


def measure(name):
    eps, tuned = baseline(case(name), "coarse")
    best = polyrelu.compile(case(name), eps=eps)
    if not (chains := textbook(name, eps, best.dtype)):
        return None
    written = best.proof.problem.formula
    expanded = Target.part(written, best.proof.problem.box).expansion(unit=False, work=1e9)
    nested = ordered([{key: fraction(c) for key, c in terms.items()} for terms in expanded], horner, None)
    plain = [(arithmetic(form, len(best.variables), best.dtype), best.dtype) for form in (written, nested)]
    x = np.random.default_rng(0).uniform(*np.array(list(best.domain.values())).T, (1024, len(best.variables)))
    files = (
        (best.to_bytes(), best.dtype),
        (tuned.to_bytes(best.dtype), best.dtype),
        (chains.to_bytes(), chains.dtype),
        *plain,
    )
    ours, peer, theirs, *limits = fastest(*(bare(file, x.astype(dtype)) for file, dtype in files))
    return ours * 1e6, peer / ours, theirs / ours, ours / min(limits), chains.size / best.size


if __name__ == "__main__":
    groups = defaultdict(list)
    for name in sys.argv[1:] or POLYNOMIALS:
        if row := measure(name):
            groups[case(name)["family"]].append(row)
    groups["all"] = [row for rows in groups.values() for row in rows]
    header = [
        "Family",
        "Default, µs",
        "Tuned ÷ default",
        "Textbook ÷ default",
        "Default ÷ Mul and Add",
        "Textbook ÷ default, size",
    ]
    means = {
        group: [geometric_mean(column) for column in zip(*rows, strict=True)]
        for group, rows in groups.items()
    }
    table(header, [[group, *(f"{mean:.1f}" for mean in row)] for group, row in means.items()])

"""Time both layouts in onnxruntime, and a loaded model's call beside a bare session's.

    python benchmarks/layouts.py [MODEL.onnx ...]

Without models it compiles a few, from tiny to large. Times are the least of several runs, on one thread.
"""

import os
import sys
import time

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnxruntime

import polyrelu
from polyrelu.backend.onnx_file import dense_bytes, serialise
from polyrelu_runtime import load
from polyrelu_runtime.file.modelfile import read
from polyrelu_runtime.file.statement import read_statement


def quartic(terms, variables):
    rng = np.random.default_rng(0)
    monomials = (" ".join(f"x{k}" for k in rng.integers(variables, size=4)) for _ in range(terms))
    return " ".join(f"{rng.normal():+.3f} {monomial}" for monomial in monomials)


def fastest(*calls):
    """Each call's least time. They take turns, so that a busy machine slows all alike."""
    times, end = [], time.perf_counter() + 0.5
    while len(times) < 3 or time.perf_counter() < end:
        times.append([])
        for call in calls:
            start = time.perf_counter()
            call()
            times[-1].append(time.perf_counter() - start)
    return np.min(times, 0)


def bare(data, x, threads=1):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(data, options)
    return lambda: session.run(None, {"x": x})


def row(file):
    network, box = file.network, np.array(read_statement(file.metadata).box, float)
    x = np.random.default_rng(0).uniform(*box.T, (1024, len(box))).astype(network.dtype)
    cells = [f"{network.neurons:,}", f"{network.width:,}"]
    for layout in ("mlp", "packed"):
        if layout == "mlp" and dense_bytes(network) > 2e8:
            cells += ["", "", ""]
            continue
        data = serialise(network, file.metadata, layout=layout)
        one, many = fastest(bare(data, x[:1]), bare(data, x))
        cells += [f"{len(data) / 1e6:.3f}", f"{one * 1e3:.3f}", f"{many * 1e3:.2f}"]
    data = serialise(network, file.metadata)
    model = load(data)
    ours, theirs = fastest(lambda: model(x), bare(data, x, threads=0))  # both with the default threads
    return [*cells, f"{ours / theirs:.2f}"]


def main(sources):
    texts = ["x + y", "x^2", "x^2 y", quartic(10, 6), quartic(30, 12), quartic(300, 100), quartic(2000, 100)]
    heads = [
        f"{layout}, {unit}" for layout in ("mlp", "packed") for unit in ("MB", "ms for 1", "ms for 1,024")
    ]
    print("| Neurons | Width |", " | ".join(heads), "| Loaded ÷ bare |\n|" + " --- |" * 9)
    for source in sources or (polyrelu.compile(text, effort=0).to_bytes() for text in texts):
        print("|", " | ".join(row(read(source))), "|", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

"""Prove with Marabou that Motzkin's polynomial stays above -0.02, and refute that it stays above 0.5.

Needs: pip install maraboupy
"""

import multiprocessing
import tempfile
import warnings
from fractions import Fraction
from pathlib import Path

import polyrelu
from polyrelu.backend.exports import to_vnnlib

SECONDS = 60


def marabou(model, query):
    """Marabou's answer, and its point if the answer is sat. Its Python parser also reads float64."""
    warnings.filterwarnings("ignore", "Tensorflow parser is unavailable")
    from maraboupy import Marabou

    network = Marabou.read_onnx(str(model))
    options = Marabou.createOptions(verbosity=0)
    answer, values, _ = network.solve(verbose=False, options=options, propertyFilename=str(query))
    return answer, [values[k] for k in network.inputVars[0].flat] if values else None


def solve(model, query):
    """Marabou can hang and ignore its own time limit, so it gets a process that is then killed."""
    processes = multiprocessing.get_context("spawn")
    with processes.Pool(1) as pool:
        try:
            return pool.apply_async(marabou, (model, query)).get(SECONDS)
        finally:
            for worker in processes.active_children():
                worker.kill()


def main(folder):
    model, query = folder / "motzkin.onnx", folder / "motzkin.vnnlib"
    text = "f = x^4 y^2 + x^2 y^4 - 3 x^2 y^2 + 1"
    polyrelu.compile(text, eps=0.01, domain={"x": (-2, 2), "y": (-2, 2)}, effort=0).save(model)

    to_vnnlib(model, query, ["f >= -0.02"])
    answer, _ = solve(model, query)
    print(f"f >= -0.02: {'proven' if answer == 'unsat' else f'not proven ({answer})'}")

    to_vnnlib(model, query, ["f >= 0.5"], refute=True)
    answer, point = solve(model, query)
    if answer != "sat":
        raise SystemExit(f"f >= 0.5: not refuted ({answer})")
    x, y = map(Fraction, point)
    value = x**4 * y**2 + x**2 * y**4 - 3 * x**2 * y**2 + 1
    print(f"f >= 0.5: false, since f({float(x):.6f}, {float(y):.6f}) = {float(value):.6f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))

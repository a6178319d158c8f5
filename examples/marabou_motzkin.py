"""Prove with Marabou that Motzkin's polynomial stays above -0.02, and refute that it stays above 0.5.

Needs: pip install maraboupy
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import polyrelu
from polyrelu.backend.exports import to_vnnlib

MOTZKIN = "f = x^4 y^2 + x^2 y^4 - 3 x^2 y^2 + 1"
# Marabou can stall on one path and finish at once on another.
ATTEMPTS = (["--seed=1"], ["--seed=2"], ["--prove-unsat"])
SECONDS = 40


def solve(query):
    """Marabou's answer, and the inputs and outputs that it found if the answer is sat."""
    for options in ATTEMPTS:
        command = [
            sys.executable,
            "-m",
            "maraboupy",
            query.network,
            query.property,
            "--verbosity=0",
            *options,
        ]
        try:  # a stalled Marabou ignores its own time limit and SIGTERM, but this kills it
            text = subprocess.run(command, capture_output=True, text=True, timeout=SECONDS, check=True).stdout
        except subprocess.TimeoutExpired:
            continue
        if answer := re.search(r"^(un)?sat$", text, re.MULTILINE):
            x, y = ([float(value) for value in re.findall(rf"{kind}\d+ = (\S+)", text)] for kind in "xy")
            return answer[0], x, y
    return "unknown", [], []


def main(folder):
    model, path = folder / "motzkin.onnx", folder / "motzkin.vnnlib"
    polyrelu.compile(MOTZKIN, eps=0.01, domain={"x": (-2, 2), "y": (-2, 2)}, effort=0).save(model)

    answer, _, _ = solve(to_vnnlib(model, path, ["f >= -0.02"]))
    if answer != "unsat":
        sys.exit(f"f >= -0.02: not proven ({answer})")
    print("f >= -0.02: proven")

    query = to_vnnlib(model, path, ["f >= 0.5"], refute=True)
    answer, inputs, _ = solve(query)
    if answer != "sat":
        sys.exit(f"f >= 0.5: not refuted ({answer})")
    x, y = query.point(inputs)
    print(f"f >= 0.5: false, since f({x}, {y}) = {x**4 * y**2 + x**2 * y**4 - 3 * x**2 * y**2 + 1:.6f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))

"""Time and memory of `compile`, `verify` and `run` on random sparse quartics in 100 variables.

python benchmarks/scale.py [TERMS ...]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

VARIABLES = 100


def quartic(terms, seed=0):
    rng, monomials = np.random.default_rng(seed), set()
    while len(monomials) < terms:
        monomials.add(tuple(sorted(rng.integers(VARIABLES, size=4).tolist())))
    return " ".join(f"{rng.normal():+.6f}*" + "*".join(f"x{i}" for i in key) for key in sorted(monomials))


def measure(*arguments):
    """A command's output, seconds and peak megabytes."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-m", "polyrelu", *map(str, arguments)], stdout=subprocess.PIPE)
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"polyrelu {arguments[0]} failed")
    return output, f"{time.perf_counter() - start:.1f} s, {usage.ru_maxrss / 1024:,.0f} MB"


if __name__ == "__main__":
    print("| Terms | Nonzeros | Neurons | File | `compile` | `verify` | `run`, 2,000 points |")
    print("| ---: " * 7 + "|")
    for terms in [int(word) for word in sys.argv[1:]] or (1_000, 10_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            source, model, points = (Path(folder, name) for name in ("p.txt", "p.onnx", "x.npy"))
            source.write_text(f"f = {quartic(terms)}\n")
            summary, compiling = measure("compile", source, "-o", model, "--rel-eps", "1e-3", "--json")
            figures = json.loads(summary)
            np.save(points, np.random.default_rng(0).uniform(-1, 1, (2000, len(figures["variables"]))))
            file = f"{model.stat().st_size / 1e6:.1f} MB, {figures['dtype']}, {figures['layout']}"
            cells = [f"{terms:,}", f"{figures['size']:,}", f"{figures['neurons']:,}", file, compiling]
            cells += [
                measure("verify", model)[1],
                measure("run", model, points, "-o", Path(folder, "y.npy"))[1],
            ]
            print("|", " | ".join(cells), "|", flush=True)

"""CPU seconds of every command, on small and large models: python benchmarks/commands.py"""

import gc
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from itertools import product
from pathlib import Path

import numpy as np
from scale import quartic
from size import cpu_seconds, table

import polyrelu_runtime
from polyrelu.frontend import read

ENTRIES = (
    f"c{i}{j} = " + " + ".join(f"a{i}{k}*b{k}{j}" for k in range(4)) for i, j in product(range(4), repeat=2)
)
FORMULAS = {
    "x²": "f = x^2",
    "y·cos(3x)": "f = y*cos(3*x)",
    "80 sines": "f = " + " + ".join(f"sin(3*x{i})" for i in range(80)),
    "4×4 matrix product": "\n".join(ENTRIES),
    "1,000 quartic terms": f"f = {quartic(1000)}",
}
COMMANDS = (
    "compile m.txt",
    "verify m.onnx --against m.txt",
    "run m.onnx x.npy -o y.npy",
    "run m.onnx x.csv -o y.csv",
    "check m.onnx",
    "inspect m.onnx",
    "report m.onnx",
    "export m.onnx --to vnnlib --domain=0:1",
    "export m.onnx --to omlt",
    "export m.onnx --to lp",
    "export m.onnx --to npz",
)
POINTS, TERMS = 10_000, 100_000


def seconds(command):
    """A dash if the command refuses, as some do past a limit."""
    before, arguments = cpu_seconds(), [sys.executable, "-m", "polyrelu", *command.split()]
    done = subprocess.run(arguments, stdout=subprocess.DEVNULL)
    return "–" if done.returncode else f"{cpu_seconds() - before:.1f}"


def column(text):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("m.txt").write_text(text)
        compiling, proof = seconds(COMMANDS[0]), polyrelu_runtime.verify("m.onnx")
        names = proof.statement.variables
        points = np.random.default_rng(0).uniform(-1, 1, (POINTS, len(names)))
        np.save("x.npy", points)
        np.savetxt("x.csv", points, "%.6f", ",", header=",".join(names), comments="")
        return [f"{proof.network.size:,}", compiling, *map(seconds, COMMANDS[1:])]


if __name__ == "__main__":
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    labels = ["Nonzeros", *(f"`{command}`" for command in COMMANDS)]
    table(["", *FORMULAS], zip(labels, *map(column, FORMULAS.values()), strict=True))
    gc.set_threshold(100_000)  # as the command does
    text, start = quartic(TERMS), time.process_time()
    read(text)
    print(f"Reading {TERMS:,} quartic terms takes {time.process_time() - start:.1f} s.")

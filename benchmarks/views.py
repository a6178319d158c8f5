"""CPU seconds of `verify`, `inspect` and `report` on saved models: python benchmarks/views.py"""

import os
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

from scale import quartic

import polyrelu

ENTRIES = (
    f"c{i}{j} = " + " + ".join(f"a{i}{k}*b{k}{j}" for k in range(4)) for i, j in product(range(4), repeat=2)
)
MODELS = {
    "x²": "x^2",
    "y·cos(3x)": "y*cos(3*x)",
    "A sum of 80 sines in 80 variables": " + ".join(f"sin(3*x{i})" for i in range(80)),
    "A 4×4 matrix product, with 16 outputs": "\n".join(ENTRIES),
    "3,000 random terms of degree 4 in 100 variables": f"f = {quartic(3000)}",
}


def seconds(*arguments):
    before = sum(os.times()[2:4])
    subprocess.run([sys.executable, "-m", "polyrelu", *arguments], stdout=subprocess.DEVNULL, check=True)
    return sum(os.times()[2:4]) - before


if __name__ == "__main__":
    print("| Model | Nonzeros | `verify` | `inspect` | `report` | Page |")
    print("| --- " + "| ---: " * 5 + "|")
    for name, text in MODELS.items():
        with tempfile.TemporaryDirectory() as folder:
            model, file, page = (
                polyrelu.compile(text, effort=0),
                Path(folder, "m.onnx"),
                Path(folder, "m.html"),
            )
            model.save(file)
            commands = ("verify", file), ("inspect", file), ("report", file, "-o", page)
            times = [f"{min(seconds(*command) for _ in range(2)):.1f}" for command in commands]
            print(
                "|",
                " | ".join([name, f"{model.size:,}", *times, f"{page.stat().st_size / 1000:,.0f} kB"]),
                "|",
            )

"""CPU seconds and memory of converting networks, and of proving closed loops with Marabou.

python benchmarks/networks.py convert [tanh:64 relu:200 ...]
python benchmarks/networks.py loops [STEPS]
python benchmarks/networks.py false [TRIALS]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import onnx

import polyrelu
from polyrelu.backend.exports import to_vnnlib
from polyrelu_runtime import verify
from polyrelu_runtime.file.modelfile import read
from polyrelu_runtime.function.operations import on_arrays

PENDULUM = (
    "thn = th + 0.05*om\nomn = om + 0.05*(9.81*sin(th) + 2*u)",
    {"th": (-1.5, 1.5), "om": (-4, 4), "u": (-10, 10)},
    {"th": (0.9, 1), "om": (0, 0.1)},
)
VAN_DER_POL = (
    "xn = x + 0.05*y\nyn = y + 0.05*((1 - x^2)*y - x)",
    {"x": (-3, 3), "y": (-3, 3)},
    {"x": (1.25, 1.55), "y": (2.25, 2.35)},
)
# Each has a compiled control law, or none, and a claim that is true by about 0.03 for ten steps.
LOOPS = {
    "Pendulum": (*PENDULUM, "u = -7*th + 0.5*th^3 - 1.5*om", "omn >= -1.08"),
    "Van der Pol": (*VAN_DER_POL, None, "yn >= -0.01"),
}


def measure(*arguments):
    """A command's output, CPU seconds and peak megabytes."""
    child = subprocess.Popen(
        [sys.executable, "-m", "polyrelu", *map(str, arguments)], stdout=subprocess.PIPE, text=True
    )
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    return output, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def network(activation, widths):
    """Each weight is normal, with a variance of one over its layer's inputs."""
    rng, constants, lines = np.random.default_rng(0), {}, []
    for k, (inputs, outputs) in enumerate(pairwise(widths)):
        constants[f"w{k}"] = rng.normal(0, inputs**-0.5, (inputs, outputs))
        constants[f"b{k}"] = rng.normal(0, 0.1, outputs)
        lines += [f"s{k} = Gemm(h{k}, w{k}, b{k})", f"h{k + 1} = {activation.title()}(s{k})"]
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 13]> net (float[N, {widths[0]}] h0) => '
        f"(float[N, {widths[-1]}] s{k}) {{ {' '.join(lines[:-1])} }}"
    )
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(value.astype("float32"), name) for name, value in constants.items()
    )
    return model, sum(value.size for value in constants.values())


def convert(folder, *cases):
    print("| Source | Its parameters | Nonzeros | Neurons | `compile` | `verify` |")
    print("| --- " + "| ---: " * 5 + "|")
    source, result = folder / "net.onnx", folder / "relu.onnx"
    for case in cases or ("relu:64", "tanh:64", "tanh:210"):
        activation, width = case.split(":")
        model, parameters = network(activation, (4, int(width), int(width), 2))
        onnx.save(model, source)
        options = "--domain=-2:2", "--rel-eps", "1e-3", "-o", result, "--json"
        summary, *compiling = measure("compile", source, *options)
        _, *verifying = measure("verify", result)
        counts = (f"{n:,}" for n in (parameters, *map(json.loads(summary).get, ("size", "neurons"))))
        costs = (f"{seconds:.1f} s, {memory:,.0f} MB" for seconds, memory in (compiling, verifying))
        print("|", " | ".join([f"{activation} 4-{width}-{width}-2", *counts, *costs]), "|", flush=True)


def compiled_law(law, box, state):
    return law and polyrelu.compile(law, domain={name: box[name] for name in state}, eps=0.01).to_bytes()


def marabou(query, seconds=600):
    """The answer, and the CPU seconds that it took."""
    before = sum(os.times()[2:4])
    command = [sys.executable, "-m", "maraboupy", query.network, query.property, "--verbosity=0"]
    try:
        words = subprocess.run(command, capture_output=True, text=True, timeout=seconds).stdout.split()
    except subprocess.TimeoutExpired:
        words = []
    return next((word for word in words if word in ("sat", "unsat")), "no answer"), sum(
        os.times()[2:4]
    ) - before


def loops(folder, steps=10):
    print("| Plant | eps | Claim | Neurons | Export | Marabou |")
    print("| --- | --- | --- " + "| ---: " * 3 + "|")
    for name, (text, box, start, law, claim) in LOOPS.items():
        controller = compiled_law(law, box, start)
        for eps in (1e-3, 1e-4):
            plant, before = polyrelu.compile(text, domain=box, eps=eps).to_bytes(), time.process_time()
            options = {"domain": start, "steps": int(steps), "controller": controller}
            query = to_vnnlib(plant, folder / "loop.vnnlib", claim, **options)
            exporting = time.process_time() - before
            answer, solving = marabou(query)
            cells = (
                f"{read(query.network).network.neurons:,} | {exporting:.1f} s | {answer} in {solving:.1f} s"
            )
            print(f"| {name} | {eps:g} | `{claim}` | {cells} |", flush=True)


def false(folder, trials=100):
    """Marabou's answers to claims that the true loop breaks by 1e-9, and how many the export notes."""
    rng = np.random.default_rng(0)
    for name, (text, box, start, law, _) in LOOPS.items():
        plant, answers = polyrelu.compile(text, domain=box, eps=1e-3).to_bytes(), Counter()
        controller = compiled_law(law, box, start)
        step, steer = (model and verify(model).problem.formula for model in (plant, controller))
        for _ in range(int(trials)):
            corner, width, k = rng.uniform(-1, 0.8, 2), rng.choice([0.02, 0.1, 0.2]), rng.integers(2)
            sides = np.c_[corner, corner + width].round(2).tolist()
            state, least = list(np.transpose(list(product(*sides)))), np.inf
            for _ in range(10):
                controls = steer.fold(state, np.float64, on_arrays) if steer else []
                state = step.fold(state + controls, np.float64, on_arrays)
                least = min(least, state[k].min())
            options = {"domain": dict(zip(start, sides, strict=True)), "steps": 10, "controller": controller}
            query = to_vnnlib(
                plant, folder / "loop.vnnlib", f"{list(start)[k]}n >= {least + 1e-9}", **options
            )
            answers.update([marabou(query, seconds=10)[0], "noted" if query.notes else "not noted"])
        print(f"{name}: {dict(answers)}", flush=True)


if __name__ == "__main__":
    task = {"convert": convert, "loops": loops, "false": false}.get("".join(sys.argv[1:2])) or sys.exit(
        __doc__
    )
    with tempfile.TemporaryDirectory() as folder:
        task(Path(folder), *sys.argv[2:])

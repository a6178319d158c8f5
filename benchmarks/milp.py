"""Time the six-hump camel's minimisation with the proven neuron ranges, and with OMLT's own bounds.

    python benchmarks/milp.py [--eps 1e-3 1e-5] [--effort 1] [--limit 120]

Each time covers building the problem and solving it with HiGHS on one thread, in CPU seconds.
"""

import argparse
import runpy
import tempfile
import time
from pathlib import Path

import pyomo.environ as pyo
from omlt.io import load_onnx_neural_network_with_bounds
from omlt.neuralnet import FullSpaceNNFormulation

import polyrelu
from polyrelu.export import to_omlt
from polyrelu_runtime import milp

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "omlt_camel.py"))
FORMULATIONS = {
    "proven ranges": milp.formulation,
    "OMLT's own": lambda path: FullSpaceNNFormulation(load_onnx_neural_network_with_bounds(str(path))),
}


def main(folder):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--eps", type=float, nargs="+", default=[1e-3, 1e-5])
    parser.add_argument("--effort", type=int, default=1)
    parser.add_argument("--limit", type=float, default=120, help="seconds for each solve")
    options = parser.parse_args()

    model, exported = folder / "camel.onnx", folder / "camel.omlt.onnx"
    print("| eps | Bounds | Binaries | Seconds | The network's minimum |\n|" + " --- |" * 5)
    for eps in options.eps:
        polyrelu.compile(EXAMPLE["CAMEL"], eps=eps, domain=EXAMPLE["BOX"], effort=options.effort).save(model)
        to_omlt(model, exported)
        for name, formulate in FORMULATIONS.items():
            start = time.process_time()
            problem, lower, upper = EXAMPLE["minimise"](formulate(exported), eps / 10, options.limit)
            seconds = time.process_time() - start
            binaries = sum(variable.is_binary() for variable in problem.component_data_objects(pyo.Var))
            solved = upper is not None and upper - lower <= eps / 9
            found = f"{upper:.6f}" if solved else f"not found; at least {lower:.4g}"
            print(f"| {eps:g} | {name} | {binaries} | {seconds:.2f} | {found} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))

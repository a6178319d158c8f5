"""Time HiGHS on MILPs with nonlinear relations, through polyrelu and through the classic formulations.

    python benchmarks/milp.py                                  every problem, in every way
    python benchmarks/milp.py hydro --ways embed --seeds 1 2   one of them, with other data

`embed` is `milp.embed`, and `omlt` is `milp.formulation` with its band added. `classic` is the fastest of the
classic formulations that apply. `scip` is SCIP on the nonlinear problem itself. A time is the median CPU time
of three solver seeds, on one thread, and a solve that reaches the cap counts as the cap. Building is timed
apart, with the proofs but without compiling. Needs: pip install ".[milp,scip]"
"""

import argparse
import logging
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

import highspy
import milp_formulations as ways
import milp_problems
import numpy as np
import pyomo.environ as pyo
import pyscipopt

from polyrelu_runtime.milp import relations

GAP, TRIALS = 1e-3, 3
CLASSIC = dict.fromkeys(milp_problems.PROBLEMS, (ways.incremental, ways.logarithmic)) | {
    "pooling": (ways.digits,)
}


class Result(NamedTuple):
    seconds: float
    building: float
    binaries: int
    bound: float


def highs(path, seed, cap):
    """The solver's lower bound, and its CPU time."""
    solver = highspy.Highs()
    for option, value in {
        "output_flag": False,
        "threads": 1,
        "mip_rel_gap": GAP,
        "random_seed": seed,
    }.items():
        solver.setOptionValue(option, value)
    solver.readModel(str(path))
    start = time.process_time()
    solver.cbMipInterrupt.subscribe(lambda event: event.interrupt(time.process_time() - start > cap))
    solver.run()
    seconds = time.process_time() - start
    assert solver.getModelStatus().name == "kOptimal" or seconds > cap, solver.getModelStatus().name
    return solver.getInfo().mip_dual_bound, min(seconds, cap)


def scip(path, seed, cap):
    solver = pyscipopt.Model()
    solver.hideOutput()
    solver.readProblem(str(path))
    cpu_clock = {"timing/clocktype": 1, "limits/time": cap}
    solver.setParams(cpu_clock | {"limits/gap": GAP, "randomization/randomseedshift": seed})
    start = time.process_time()
    solver.optimize()
    assert solver.getStatus() in ("optimal", "gaplimit", "timelimit"), solver.getStatus()
    return solver.getDualbound(), min(time.process_time() - start, cap)


def build(name, relate, seed):
    problem = pyo.ConcreteModel()
    cost = milp_problems.PROBLEMS[name](milp_problems.Block(problem), relate, np.random.default_rng(seed))
    problem.cost = pyo.Objective(expr=cost)
    return problem


def measure(name, relate, seed, cap):
    build(name, relate, seed)  # compiles the models
    for remembered in (relations._proven, relations._formulated, ways.omlt_formulation):
        remembered.cache_clear()
    start = time.process_time()
    problem = build(name, relate, seed)
    building = time.process_time() - start
    binaries = sum(variable.is_binary() for variable in problem.component_data_objects(pyo.Var))

    solve, suffix = (scip, "nl") if relate is ways.original else (highs, "lp")
    with tempfile.TemporaryDirectory() as folder:
        problem.write(str(path := Path(folder, f"problem.{suffix}")))
        times, bounds = [], []
        while len(times) < TRIALS and times.count(cap) <= TRIALS // 2:
            bound, seconds = solve(path, len(times), cap)
            times.append(seconds)
            bounds.append(bound)
    return Result(median(times), building, binaries, max(bounds))


def fastest(name, rivals, seed, cap):
    """A later rival is stopped once it has lost."""
    best = measure(name, rivals[0], seed, cap)
    for rival in rivals[1:]:
        best = min(best, measure(name, rival, seed, best.seconds), key=lambda result: result.seconds)
    return best


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("problems", nargs="*", metavar="|".join(milp_problems.PROBLEMS))
    parser.add_argument("--ways", nargs="+", choices=["embed", "classic", "omlt", "scip"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="of the problems' data")
    parser.add_argument("--cap", type=float, default=60, help="seconds for each solve")
    options = parser.parse_args()
    logging.getLogger("pyomo.core").setLevel(logging.ERROR)

    print("| Problem | Seed | Way | Solving, s | Building, s | Binaries | Lower bound |\n|" + " --- |" * 7)
    for name in options.problems or milp_problems.PROBLEMS:
        rivals = {
            "embed": [ways.embed],
            "classic": CLASSIC[name],
            "omlt": [ways.omlt],
            "scip": [ways.original],
        }
        for seed in options.seeds:
            for way in options.ways or rivals:
                seconds, building, binaries, bound = fastest(name, rivals[way], seed, options.cap)
                cells = name, seed, way, f"{seconds:.2f}", f"{building:.2f}", binaries, f"{bound:.6g}"
                print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()

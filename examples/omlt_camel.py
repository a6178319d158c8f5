"""Find the six-hump camel's global minimum, as an interval, with OMLT and HiGHS.

Needs: pip install omlt highspy
"""

import tempfile
from pathlib import Path

import pyomo.environ as pyo
from omlt import OmltBlock
from pyomo.contrib.appsi.solvers import Highs

import polyrelu
from polyrelu.backend.exports import to_omlt
from polyrelu_runtime import milp, verify

CAMEL = "f = 4x^2 - 2.1x^4 + x^6/3 + x*y - 4y^2 + 4y^4"
BOX = {"x": (-2, 2), "y": (-1, 1)}


def minimise(formulation, gap, seconds=None):
    """The problem, with the best point loaded, and the solver's lower and upper bounds on the minimum."""
    problem = pyo.ConcreteModel()
    problem.net = OmltBlock()
    problem.net.build_formulation(formulation)
    problem.objective = pyo.Objective(expr=problem.net.outputs[0])
    solver = Highs()
    solver.config.time_limit, solver.config.load_solution = seconds, False
    # The default gap of 1e-4 would outweigh a smaller tolerance.
    solver.highs_options = {"mip_rel_gap": 0, "mip_abs_gap": gap, "threads": 1}
    result = solver.solve(problem)
    if result.best_feasible_objective is not None:
        result.solution_loader.load_vars()
    return problem, result.best_objective_bound, result.best_feasible_objective


def main(folder):
    model, exported = folder / "camel.onnx", folder / "camel.omlt.onnx"
    polyrelu.compile(CAMEL, eps=1e-3, domain=BOX, effort=0).save(model)
    to_omlt(model, exported)
    (bound,) = verify(model).statement.bound

    problem, lower, upper = minimise(milp.formulation(exported), gap=bound / 10)
    x, y = (problem.net.inputs[k].value for k in range(2))
    # The network is within `bound` of the formula everywhere, and so is its minimum.
    print(f"the minimum is in [{lower - bound:.6f}, {upper + bound:.6f}], near x = {x:.3f}, y = {y:.3f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))

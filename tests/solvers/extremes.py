"""The least and the greatest output that HiGHS finds feasible, beside where the guarantees put them."""

import math
from fractions import Fraction

import flint
import numpy as np

from polyrelu_runtime import milp, verify
from polyrelu_runtime.function.exact import balls_at
from polyrelu_runtime.function.intervals import fmpq

CASES = [("==", "relax"), (">=", "relax"), ("<=", "relax"), (">=", "restrict"), ("<=", "restrict")]
TOLERANCE = 0.01  # of the bound, for the solver's own. Its rows hold to 1e-6 of the output's range


def limits(relation, guarantee):
    """The ranges for the least and the greatest of (y - f)/bound."""
    below, above, none = (-2, 0), (0, 2), (math.inf, math.inf)
    if guarantee == "restrict":
        below, above = above, below
    return (below if relation != "<=" else (-math.inf, -math.inf)), (above if relation != ">=" else none)


def points(box, count):
    """Two corners, and then points inside."""
    lo, hi = np.array(box, float).T
    return [lo, hi, *np.random.default_rng(0).uniform(lo, hi, (count - 2, len(box)))]


def exact(problem, x):
    """The formula at the point of the box that is nearest to x."""
    inside = [min(max(Fraction(at), lo), hi) for at, (lo, hi) in zip(x, problem.box, strict=True)]
    with flint.ctx.workprec(300):
        return [float(ball) for ball in balls_at(problem.formula, [flint.arb(fmpq(at)) for at in inside])]


class Embedded:
    def __init__(self, data, relation="==", guarantee="relax", switched=False, off=None):
        import pyomo.environ as pyo
        from pyomo.contrib.appsi.solvers import Highs

        self.proof, self.problem = verify(data), pyo.ConcreteModel()
        problem = self.problem
        problem.x, problem.on = pyo.Var(self.proof.statement.variables), pyo.Var(within=pyo.Binary)
        problem.net, problem.objective = pyo.Block(), pyo.Objective(expr=0)
        on = problem.on if switched else None
        self.outputs = milp.embed(problem.net, data, problem.x, relation, guarantee, on, off)
        self.relations = [relation] * len(self.outputs) if isinstance(relation, str) else relation
        self.guarantee, self.solver = guarantee, Highs()
        self.solver.config.load_solution = False
        self.solver.highs_options = {"mip_rel_gap": 0, "mip_abs_gap": 1e-4}

    def extremes(self, x, k=0, on=1, centre=0.0):
        """Of (output k - centre)/bound, or None if the point is infeasible."""
        for variable, value in zip([*self.problem.x.values(), self.problem.on], [*x, on], strict=True):
            variable.bounds = float(value), float(value)
        bound, output, found = self.proof.statement.bound[k] or 1, self.outputs[k], []
        for sense, open_to in ((1, "<="), (-1, ">=")):
            # HiGHS does not see that a cost below its tolerance leads to infinity.
            self.problem.objective.expr = (
                sense * output / (min(bound, 1) if self.relations[k] == open_to else bound)
            )
            result = self.solver.solve(self.problem)
            if result.termination_condition.name == "optimal":
                found.append((result.solution_loader.get_primals([output])[output] - centre) / bound)
            else:
                assert result.termination_condition.name in (
                    "infeasible",
                    "unbounded",
                    "infeasibleOrUnbounded",
                )
                found.append(-sense * math.inf)
        return found if min(map(abs, found)) < math.inf else None

    def require_guarantee(self, count):
        for x in points(self.proof.statement.box, count):
            for k, value in enumerate(exact(self.proof.problem, x)):
                found = self.extremes(x, k, centre=value)
                assert found, x
                for end, (least, most) in zip(found, limits(self.relations[k], self.guarantee), strict=True):
                    assert least - TOLERANCE <= end <= most + TOLERANCE, (x, k, found)

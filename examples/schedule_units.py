"""Schedule two thermal units and a dam, and bracket the true least cost.

Needs: pip install pyomo highspy
"""

import math

import pyomo.environ as pyo
from pyomo.contrib.appsi.solvers import Highs

import polyrelu
from polyrelu_runtime import milp

FUEL = "fuel = 120 + 310*load - 95*load^2 + 160*load^3"
TURBINE = "power = 110*flow*head*(0.6 + 0.85*flow - 0.62*flow^2)"
UNITS = {"coal": (250, 10.0, 500), "gas": (180, 8.2, 300)}  # MW, the price of fuel, the cost of a start
DEMAND = [230, 380, 470, 300]
HEAD, INFLOW, DRAWDOWN = 0.88, 0.4, 0.06


def schedule(fuel, turbine, guarantee):
    problem, hours = pyo.ConcreteModel(), range(len(DEMAND))
    problem.share = pyo.Var(UNITS, hours)
    problem.on = pyo.Var([*UNITS, "dam"], hours, within=pyo.Binary)
    problem.start = pyo.Var(UNITS, hours, bounds=(0, 1))
    problem.flow, problem.head = pyo.Var(hours), pyo.Var(hours)
    problem.unit, problem.dam, problem.rules = pyo.Block(UNITS, hours), pyo.Block(hours), pyo.ConstraintList()

    cost, head = 0, HEAD
    for t, demand in enumerate(DEMAND):
        # When the turbine stops, its flow and its power are exactly 0, and the head keeps its value.
        inputs = {"flow": problem.flow[t], "head": problem.head[t]}
        (supply,) = milp.embed(
            problem.dam[t], turbine, inputs, "<=", guarantee, problem.on["dam", t], ["flow"]
        )
        problem.rules.add(problem.head[t] == head + DRAWDOWN * (INFLOW - problem.flow[t]))
        head = problem.head[t]
        for name, (size, price, restart) in UNITS.items():
            on, share, start = problem.on[name, t], problem.share[name, t], problem.start[name, t]
            (burnt,) = milp.embed(problem.unit[name, t], fuel, [share], ">=", guarantee, on)
            problem.rules.add(start >= on - (problem.on[name, t - 1] if t else 1))
            cost, supply = cost + price * burnt + restart * start, supply + size * share
        problem.rules.add(supply >= demand)
    problem.rules.add(head >= HEAD)
    problem.cost = pyo.Objective(expr=cost)
    return problem


def main():
    fuel = polyrelu.compile(FUEL, domain={"load": (0.25, 1)})
    turbine = polyrelu.compile(TURBINE, domain={"flow": (0.3, 1), "head": (0.7, 1)}, effort=0)

    # Every true schedule is feasible in the relaxed problem, so none costs less than the solver's bound.
    lower = Highs().solve(schedule(fuel, turbine, "relax")).best_objective_bound
    # A schedule of the restricted problem is a true one, and costs no more than the solver says.
    best = schedule(fuel, turbine, "restrict")
    upper = Highs().solve(best).best_feasible_objective

    for t in best.flow:
        outputs = (
            f"{name} {abs(size * best.share[name, t].value):3.0f} MW" for name, (size, *_) in UNITS.items()
        )
        print(f"hour {t}:", *outputs, f"flow {abs(best.flow[t].value):.2f}", sep="  ")
    print(f"the least cost is in [{math.floor(lower)}, {math.ceil(upper)}]")


if __name__ == "__main__":
    main()

"""LP and MPS files hold what `milp.embed` builds, under the user's names, for HiGHS and for SCIP."""

import json
from functools import cache

import pytest

import polyrelu
from polyrelu.backend.exports import to_milp
from polyrelu_runtime.milp.relations import formulate

from .extremes import CASES, TOLERANCE, exact, limits, points

KEPT = ["inflow", "e1", "θ", "end", "free", "bounds", "x_0", "obj", "r0", "RHS", "_0", "x(1)", "twelve_chars"]
CHANGED = ["x[0]", "x(0)_", "inf", "NAME", "wind speed", "wind_speed", "2x", "a + b >= 3", "\\ no", "*", "$"]


@cache
def turbine():
    box = {"q": (0.2, 1), "h": (70, 100)}
    return polyrelu.compile("P = q*h*(0.9 - 0.3*q) + sqrt(h)", domain=box, rel_eps=3e-3, effort=0)


def highs(path, fixed, output, sense):
    import highspy

    solver = highspy.Highs()
    solver.setOptionValue("output_flag", False)
    solver.setOptionValue("mip_rel_gap", 0)
    assert solver.readModel(str(path)) == highspy.HighsStatus.kOk
    place = solver.getLp().col_names_.index
    for name, value in fixed.items():
        solver.changeColBounds(place(name), value, value)
    solver.changeColCost(place(output), sense)
    solver.run()
    assert solver.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return solver.getSolution().col_value[place(output)]


def scip(path, fixed, output, sense):
    import pyscipopt

    solver = pyscipopt.Model()
    solver.hideOutput()
    solver.readProblem(str(path))
    columns = {variable.name: variable for variable in solver.getVars()}
    for name, value in fixed.items():
        solver.fixVar(columns[name], value)
    solver.setObjective(sense * columns[output])
    solver.optimize()
    assert solver.getStatus() == "optimal"
    return solver.getVal(columns[output])


@pytest.mark.ecosystem
@pytest.mark.parametrize("to", ["lp", "mps"])
@pytest.mark.parametrize(("relation", "guarantee"), CASES)
def test_both_solvers_agree_and_keep_the_guarantee(to, relation, guarantee, cli):
    (model := turbine()).save("m.onnx")
    switch = ["--on", "running", "--off", "q"] if guarantee == "restrict" else []
    assert cli("export", "m.onnx", "--to", to, "--relation", relation, "--guarantee", guarantee, *switch)
    for sense, (least, most) in zip((1, -1), limits(relation, guarantee), strict=True):
        for x in points(model.proof.statement.box, 4) if least < most else ():
            fixed = dict(zip("qh", x, strict=True)) | ({"running": 1} if switch else {})
            first, second = (solve(f"m.{to}", fixed, "P", sense) for solve in (highs, scip))
            assert first == pytest.approx(second, abs=TOLERANCE * model.bound)
            miss = (first - exact(model.proof.problem, x)[0]) / model.bound
            assert least - TOLERANCE <= miss <= most + TOLERANCE
        for solve in (highs, scip) if switch and least < most else ():
            assert solve(f"m.{to}", {"running": 0, "h": 80}, "P", sense) == pytest.approx(0, abs=1e-9)


@pytest.mark.ecosystem
@pytest.mark.parametrize("to", ["lp", "mps"])
def test_names_stay_names(to, tmp_path):
    names = [*KEPT, *CHANGED]
    model = polyrelu.compile({name: f"x + {k}" for k, name in enumerate(names)}, effort=0, eps=0.01)
    columns = to_milp(model.to_bytes(), path := tmp_path / f"m.{to}", to, ">=", on="general")
    assert all(columns[name] == name for name in [*KEPT, "x", "wind_speed"])
    assert columns["x[0]"] == {"lp": "x(0)", "mps": "x[0]"}[to]
    for k, name in enumerate(names):
        for solve in (highs, scip):
            found = solve(path, {"x": 0.5, columns["general"]: 1}, columns[name], 1)
            assert found == pytest.approx(k + 0.5, abs=0.02)


@pytest.mark.ecosystem
@pytest.mark.parametrize("to", ["lp", "mps"])
def test_a_file_keeps_every_digit(to, tmp_path):
    import highspy

    to_milp(turbine().to_bytes(), path := tmp_path / f"m.{to}", to)
    rows, solver = formulate(turbine(), "==", "relax", False, None).constraints, highspy.Highs()
    solver.readModel(str(path))
    assert solver.getLp().row_lower_ == [row.side for row in rows]
    assert sorted(solver.getLp().a_matrix_.value_) == sorted(w for row in rows for w in row.weights)


def test_the_command_says_which_names_changed(command, tmp_path):
    polyrelu.compile({"wind speed": "x^2", "g": "x^3"}, effort=0).save(path := tmp_path / "m.onnx")
    status, printed = command("export", path, "--to", "lp", "--relation", ">=", "--relation", "<=", "--json")
    summary, note = printed.splitlines()
    assert status == 0 and note.endswith("'wind speed'; its column is wind_speed")
    assert json.loads(summary)["columns"] == {"x": "x", "wind speed": "wind_speed", "g": "g"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--to", "lp", "--guarantee", "restrict"], "restrict is for inequalities"),
        (["--to", "lp", "--guarantee", ""], "relax or restrict"),
        (["--to", "mps", "--relation", "<"], "==, >= or <="),
        (["--to", "mps", "--on", "q"], "a name of its own"),
        (["--to", "lp", "--claim", "P >= 0"], "belong to --to vnnlib"),
        (["--to", "npz", "--relation", ">="], "belong to --to lp and --to mps"),
    ],
)
def test_a_mistake_writes_nothing(options, message, command, tmp_path):
    turbine().save(tmp_path / "m.onnx")
    status, printed = command("export", tmp_path / "m.onnx", *options)
    assert status == 2 and message in printed
    assert [path.name for path in tmp_path.iterdir()] == ["m.onnx"]

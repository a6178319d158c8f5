"""`milp.embed` keeps its guarantees, as the real HiGHS sees them."""

import math
import re
import runpy
from fractions import Fraction
from functools import cache
from itertools import cycle

import pytest
from deploy.units import UNITS, compiled
from support import ROOT

import polyrelu
from polyrelu_runtime import milp
from polyrelu_runtime.milp import curves, relations, system

from .extremes import CASES, Embedded, points

pytestmark = pytest.mark.ecosystem
SAMPLES = ROOT / "tests/samples"
MODELS = {
    "curve": ("120 + 310*p + 18*abs(sin(9*(p - 0.25)))", {"p": (0.25, 1)}),
    "turbine": ("q*h*(0.55 + 0.85*q - 0.62*q^2 + 0.1*h)", {"q": (0.2, 1), "h": (0.7, 1)}),
    "products": ("pi*a*b - b*c + 2*c + a*k", {"a": (1, 2), "b": (-3, 0.1), "c": (0, 1), "k": (3, 3)}),
    "parts": ("v*cos(t) + max(v, t) + exp(t)", {"v": (0, 2), "t": (-1, 2)}),
}


@cache
def model(name):
    text, box = MODELS[name]
    return polyrelu.compile(text, domain=box, rel_eps=3e-3, effort=0).to_bytes()


@pytest.fixture
def afresh():
    """For a test that changes a setting."""
    relations._formulated.cache_clear()
    yield
    relations._formulated.cache_clear()


@pytest.mark.parametrize("switched", [False, True])
@pytest.mark.parametrize(("relation", "guarantee"), CASES)
@pytest.mark.parametrize("name", MODELS)
def test_the_extreme_outputs_lie_where_the_guarantee_says(name, relation, guarantee, switched):
    Embedded(model(name), relation, guarantee, switched).require_guarantee(8)


@pytest.mark.parametrize(
    "path", [*SAMPLES.glob("*.onnx"), *SAMPLES.glob("format-2/*.onnx")], ids=lambda p: p.stem
)
def test_files_of_every_format_and_kind_of_proof_keep_it(path, monkeypatch, afresh):
    monkeypatch.setattr(curves, "MOST_PIECES", 0)  # so that every kind of atom is embedded
    outputs = Embedded(data := path.read_bytes()).outputs
    signs = [sign for sign, _ in zip(cycle([">=", "==", "<="]), outputs, strict=False)]
    Embedded(data, signs).require_guarantee(4)
    Embedded(data, "<=", "restrict", switched=True).require_guarantee(4)


def test_a_long_line_keeps_it_with_a_binary_for_each_digit(monkeypatch, afresh):
    monkeypatch.setattr(system, "MOST_CHOICES", 2)
    embedded = Embedded(model("curve"), switched=True)
    assert sum(variable.is_binary() for variable in embedded.problem.net.inner.values()) == 4
    embedded.require_guarantee(20)


@pytest.mark.parametrize("switched", [False, True])
@pytest.mark.parametrize("units", UNITS[:-1], ids=str)
def test_a_curve_keeps_it_in_any_units(units, switched):
    for relation, guarantee in (CASES[0], CASES[-1]):
        embedded = Embedded(compiled(units).to_bytes(), relation, guarantee, switched)
        embedded.require_guarantee(5)


@pytest.mark.parametrize("switched", [False, True])
@pytest.mark.parametrize("width", ["1e-9", "1e-3", "1e6", "1e12"])
def test_a_surface_keeps_it_on_a_box_of_any_width(width, switched):
    box = {"x": (0, width), "y": (Fraction(width), 2 * Fraction(width))}
    data = polyrelu.compile(f"x*y/{width} - x^3/{width}^2", domain=box, rel_eps=3e-3, effort=0).to_bytes()
    for relation, guarantee in (CASES[0], CASES[-2]):
        Embedded(data, relation, guarantee, switched).require_guarantee(5)


@pytest.mark.parametrize(("relation", "guarantee"), CASES)
@pytest.mark.parametrize("name", MODELS)
def test_off_is_exactly_zero(name, relation, guarantee):
    embedded = Embedded(model(name), relation, guarantee, switched=True)
    box = embedded.proof.statement.box
    wanted = [-math.inf if relation == "<=" else 0, math.inf if relation == ">=" else 0]
    assert embedded.extremes([0] * len(box), on=0) == pytest.approx(wanted, abs=1e-9)
    assert embedded.extremes(points(box, 3)[-1], on=0) is None


def test_an_input_that_off_leaves_out_stays_free_in_its_box():
    embedded = Embedded(model("turbine"), switched=True, off=["q"])
    embedded.require_guarantee(8)
    for head in (0.7, 0.8, 1):
        assert embedded.extremes([0, head], on=0) == pytest.approx([0, 0], abs=1e-9)
    for outside in ([0, 0], [0, 0.69], [0, 1.01], [0.01, 0.8]):
        assert embedded.extremes(outside, on=0) is None


@pytest.mark.parametrize("switched", [False, True])
def test_the_block_keeps_the_inputs_in_the_box(switched):
    embedded = Embedded(model("turbine"), ">=", switched=switched)
    for outside in ([0, 0], [0.19, 0.8], [1.01, 0.8], [0.5, 0.69], [0.5, 1.01]):
        assert embedded.extremes(outside) is None


def test_the_manuals_snippet_runs(capsys):
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/solvers.md").read_text("utf-8"), re.DOTALL)[1], {})
    assert 56.67 <= float(capsys.readouterr().out.split()[1]) <= 56.67 + 2 * 0.15


def test_the_example_brackets_what_scip_finds_for_the_formulas_themselves(monkeypatch, capsys, tmp_path):
    import pyomo.environ as pyo
    import pyscipopt

    example = runpy.run_path(ROOT / "examples/schedule_units.py", run_name="__main__")
    lower, upper = map(float, re.search(r"in \[(\d+), (\d+)\]", capsys.readouterr().out).groups())

    def nonlinear(block, text, inputs, relation, guarantee, on, off=None):
        block.y, block.rows = pyo.Var(), pyo.ConstraintList()
        names = inputs if off else {"load": inputs[0]}
        value = on * eval(text.partition("=")[2].replace("^", "**"), dict(names))
        block.rows.add(block.y >= value if relation == ">=" else block.y <= value)
        for name, variable in names.items():
            lo, unit = {"load": (0.25, on), "flow": (0.3, on), "head": (0.7, 1)}[name]
            block.rows.add(variable >= lo * unit)
            block.rows.add(variable <= unit)
        return (block.y,)

    monkeypatch.setattr(milp, "embed", nonlinear)
    example["schedule"](example["FUEL"], example["TURBINE"], None).write(path := str(tmp_path / "true.nl"))
    solver = pyscipopt.Model()
    solver.readProblem(path)
    solver.setParam("limits/gap", 1e-5)
    solver.optimize()
    assert lower <= solver.getDualbound() <= solver.getPrimalbound() <= upper <= 1.002 * lower

"""Boxes, tolerances, and problem and text files as people save them."""

import json
import math
import re
from fractions import Fraction

import numpy as np
import pytest
from frontend.support import exact_values
from support import CASES, python

from polyrelu.frontend import read, read_eps
from polyrelu_runtime import InputError

PROBLEM_FILES = sorted(CASES.glob("*.json"))
PROBLEM = {
    "variables": ["T", "RH"],
    "domain": {"RH": [40, 100], "T": ["80", 110.1]},
    "outputs": {"HI": "T - 0.1*RH", "wet": "RH^2"},
    "eps": {"wet": 2, "HI": 0.05},
}


@pytest.mark.parametrize(
    ("domain", "variables", "box"),
    [
        (None, "xy", [(-1, 1), (-1, 1)]),
        ([], "xy", [(-1, 1), (-1, 1)]),
        ((0, 0.1), "xy", [(0, "1/10"), (0, "1/10")]),
        (["-2", "2"], "xy", [(-2, 2), (-2, 2)]),
        (["-2:2"], "xy", [(-2, 2), (-2, 2)]),
        (["y=−3:1/3", "x = 0,5 : 2^3"], "yx", [(-3, "1/3"), ("1/2", 8)]),
        ({"y": (2, 2), "z": "0:1", "x": np.array([0, 1e-9])}, "yzx", [(2, 2), (0, 1), (0, "1e-9")]),
        (np.array([[0, 1], [2, 3]]), "xy", [(0, 1), (2, 3)]),
        (["y=0:1", "-2:2"], "xy", [(-2, 2), (0, 1)]),
    ],
)
def test_boxes(domain, variables, box):
    problem = read("x*y", domain=domain).problem
    assert problem.variables == tuple(variables)
    assert problem.box == tuple((Fraction(lo), Fraction(hi)) for lo, hi in box)


def test_an_irrational_end_is_rounded_outwards():
    ((lo, hi),) = read("x", domain=["x=-pi:sqrt(2)"]).problem.box
    assert -math.pi - 1e-15 < lo < Fraction("-3.14159265358979323847")
    assert 2 < hi**2 < 2 + 1e-14


@pytest.mark.parametrize("data", [[[1, 5], [0.1, 7]], {"y": [5, 7], "other": ["a", "b"], "x": [1, 0.1]}])
def test_a_box_from_data(data):
    assert read("x*y", data=data).problem.box == ((Fraction("0.1"), 1), (5, 7))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"domain": ["x=3:-3", "y=0:1"]}, "the range of x is reversed"),
        ({"domain": ["x=", "y=0:1"]}, "must have two ends"),
        ({"domain": ["x=0:"]}, "'' is not a finite number"),
        ({"domain": (0, math.inf)}, "not a finite number"),
        ({"domain": ["nan:1"]}, "not a finite number"),
        ({"domain": ["0:1e400"]}, "too large"),
        ({"domain": ["0:1,000"]}, "decimals or thousands"),
        ({"domain": (0, True)}, "not a real number"),
        (
            {"domain": ["x=0:1"]},
            "y is not a declared variable (x); once one variable is declared or has a box",
        ),
        ({"domain": ["x=0:1"], "variables": "x,y"}, "no box is given for y"),
        ({"domain": ["z=0:1"], "variables": "x,y"}, "the box names z"),
        ({"domain": ["x=0:1", "x=0:2"]}, "x is named twice"),
        ({"domain": ["0:1", "0:2"]}, "several ranges have no name"),
        ({"domain": [(0, 1)] * 3}, "the box has 3 ranges"),
        ({"variables": "x,y,x"}, "x is named twice"),
        ({"variables": "x,,y"}, "cannot name a variable"),
        ({"variables": {"x", "y"}}, "in input order"),
        ({"data": [[1, math.nan]]}, "the data for y: nan is not a finite number"),
        ({"data": np.zeros((4, 3))}, "shape (4, 3)"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        read("x*y", **options)


def test_tolerances():
    assert read_eps(0.5, ["a", "b"]) == (0.5, 0.5)
    assert read_eps({"b": "2^-3", "a": "0,25"}, ["a", "b"]) == (0.25, 0.125)
    assert read_eps(np.array([1e-3, 2]), ["a", "b"]) == (1e-3, 2)
    assert read_eps("1×10⁻³", ["a"]) == (1e-3,)


@pytest.mark.parametrize(
    "eps", [0, -1, math.nan, math.inf, "nan", "", "1e-999", "1%", True, None, [1], {"a": 1}, {"a": 1, "c": 1}]
)
def test_bad_tolerances(eps):
    with pytest.raises(InputError, match=r"tolerance|the outputs are a, b"):
        read_eps(eps, ["a", "b"])


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_problem_file(tmp_path, encoding, newline):
    path = tmp_path / "heat.JSON"
    path.write_text(json.dumps(PROBLEM, indent=2), encoding=encoding, newline=newline)
    source = read(str(path))
    assert (source.path, source.eps, source.problem.outputs) == (path, (0.05, 2), ("HI", "wet"))
    assert source.problem.box == ((80, Fraction("110.1")), (40, 100))
    assert exact_values(source.problem, [90, 1]) == [Fraction("89.9"), 1]
    assert source.problem == read(PROBLEM).problem


@pytest.mark.parametrize("ranges", [PROBLEM["domain"], [[80, 110], [40, 100]]])
def test_options_win_over_the_file(ranges):
    fields = PROBLEM | {"domain": ranges}
    problem = read(fields, variables="RH,T", domain=["T=0:1"]).problem
    assert (problem.variables, problem.box) == (("RH", "T"), ((40, 100), (0, 1)))
    assert read(fields, domain=["0:2"]).problem.box == ((0, 2), (0, 2))


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-8", "\r")])
def test_a_text_file(tmp_path, encoding, newline):
    path = tmp_path / "lorenz.txt"
    path.write_text(
        "Lorenz's system (1963)\n\n dx = 10(y − x)\t\ndy = x(28 - z)\n  - y\n\n", encoding, newline=newline
    )
    problem = read(path).problem
    assert (problem.outputs, problem.variables) == (("dx", "dy"), ("x", "y", "z"))
    assert exact_values(problem, [1, 2, 3]) == [10, 23]


@pytest.mark.parametrize("text", ["\ufeffHI = T²·RH\r\nwet = 1", json.dumps(PROBLEM)])
def test_standard_input(text):
    script = "from polyrelu.frontend import read; print(*read('-').problem.outputs)"
    done = python("-c", script, input=text.encode(), text=False)
    assert done.stdout.split() == [b"HI", b"wet"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"outputs": {"y": "x"}, "domian": {}}', "unknown key 'domian'; did you mean 'domain'?"),
        (b'{"outputs": {"y": "x", "y": "2x"}}', "the key 'y' is given twice"),
        (b'{"outputs": {"y": "x" "z"}}', "line 1, column 23: not valid JSON"),
        (b'{"outputs": {"y": "x +* 1"}}', "output y, column 4"),
        (b'{"outputs": {"y": [1, 2, 3]}}', "bare list of numbers"),
        (b'{"outputs": {"y": null}}', "cannot read None"),
        (b'{"outputs": {}}', "no outputs"),
        (b'{"outputs": {"y": "x"}, "eps": NaN}', "not a finite number"),
        (b'{"outputs": {"y": "x"}, "domain": {"x": [0, 1e999999999]}}', "passes the limit"),
        (b'{"variables": ["x"]}', '"outputs" is missing'),
        (b" \n", "the file is empty"),
        (b"[1, 2]", "is a JSON object"),
        pytest.param(b"[" * 100_000, "nested too deeply", id="deep"),
        ('{"outputs": {"y": "x"}}'.encode("utf-16"), "save it as UTF-8"),
        (None, "cannot read the file"),
    ],
)
def test_bad_files(tmp_path, content, cause):
    path = tmp_path / "bad.json"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError, match=rf"bad\.json: .*{re.escape(cause)}"):
        read(path)


@pytest.mark.parametrize("name", ["problem.json", "problem.txt"])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"outputs": {"y": "x",\n}}', "trailing comma"),
        ('{"outputs": ["x", ]}', "trailing comma"),
        ('{"outputs": "x"},\n', "trailing comma"),
        ('// heat\n{"outputs": "x"}', "JSON has no comments"),
        ('{\n # heat\n "outputs": "x"}', "JSON has no comments"),
        ('{"outputs": "x" /* heat */}', "JSON has no comments"),
        ('Here it is:\n```json\n{"outputs": "x"}\n```\n', "code fence"),
        ('{"outputs": "x"}\n```', "code fence"),
        ('{"outputs": “x”}', "straight double quotes"),
    ],
)
def test_what_is_nearly_json_is_told_why_not(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=rf"line \d, column \d+: not valid JSON .*{cause}"):
        read(tmp_path / name)


def test_real_polynomials_mean_what_python_makes_of_them():
    assert PROBLEM_FILES
    for path in PROBLEM_FILES:
        case, problem = json.loads(path.read_text(encoding="utf-8")), read(path).problem
        point = {name: Fraction(k + 3, 7) for k, name in enumerate(case["variables"])}
        literals = r"(?<![\w.])[\d.]+([eE][-+]?\d+)?"
        programs = [re.sub(literals, r"Fraction('\g<0>')", text) for text in case["outputs"].values()]
        expected = [eval(program, {"Fraction": Fraction}, point) for program in programs]
        assert exact_values(problem, point.values()) == expected, path.name


def test_text_needs_no_heavy_import():
    script = "import sys; from polyrelu.frontend import read; read('x^2'); print(*sys.modules)"
    done = python("-c", script)
    assert not {"numpy", "sympy", "flint", "onnx", "scipy"} & set(done.stdout.split())

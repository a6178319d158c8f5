"""A query's answer carries over to the formula in any units, and its files are never paired wrongly."""

import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, python

import polyrelu
from polyrelu.backend.exports import to_vnnlib
from polyrelu.backend.exports.claims import read_claims
from polyrelu_runtime import InputError
from polyrelu_runtime.file.modelfile import read

from .support import forward
from .units import FEW_UNITS, LEAST_AT, TOP, UNITS, compiled

SAMPLE = ROOT / "tests/samples/expansion-mlp.onnx"
NAMES = ("f", "g > h", "x", "θ")
BOX = ((Fraction(-9), Fraction(9)),) * len(NAMES)
PARTS = [(0, 1), (Fraction(1, 4), Fraction(1, 3)), (Fraction(7, 10), Fraction(700001, 10**6)), (1, 1)]


@pytest.fixture(scope="module")
def pair():
    return polyrelu.compile("xn = x*y\nyn = x^2 - y", eps=0.01, dtype="float32", effort=0)


@pytest.fixture
def saved(pair, tmp_path):
    pair.save(tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


@pytest.mark.parametrize(
    ("text", "claims"),
    [
        ("f >= -2e-2", [({0: 1}, True, "-1/50")]),
        ("g > h < 3", [({1: 1}, False, "3")]),
        ("−1 ≥ f", [({0: 1}, False, "-1")]),
        ("2(f - x) + theta/4 <= x + 4", [({0: 1, 2: "-3/2", 3: "1/8"}, False, "2")]),
        ("-3x > f - f + 1", [({2: 1}, False, "-1/3")]),
        ("0 <= f < 1/3", [({0: 1}, True, "0"), ({0: 1}, False, "1/3")]),
    ],
)
def test_a_claim_is_any_linear_inequality(text, claims):
    found = [(dict(claim.terms), claim.floor, claim.threshold) for claim in read_claims(text, NAMES, BOX)]
    assert found == [
        ({k: Fraction(w) for k, w in terms.items()}, floor, Fraction(c)) for terms, floor, c in claims
    ]


def test_an_irrational_constant_in_a_claim_counts_as_an_error():
    (claim,) = read_claims("f <= pi*x", NAMES, BOX)
    assert float(dict(claim.terms)[2]) == -np.pi
    assert 0 < claim.error < 1e-70


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *(
            (text, "not an inequality")
            for text in ("f = 0", "f == 0", "f", ">= 0", "f =< 1", "f >= x = 1", "")
        ),
        *(
            (text, "not linear")
            for text in ("f*x <= 1", "f^2 <= 1", "log(f) <= 1", "1/x <= f", "abs(f) <= 1")
        ),
        ("k >= 0", "k is not a declared variable"),
        ("f >= 1e999999999", "in the claim"),
        ("f <= notes.txt", "in the claim"),
        ("f - f <= 1", "depends on none"),
        ("f <= 1e300*x", "differ by a factor"),
    ],
)
def test_an_unclear_claim_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        read_claims(text, NAMES, BOX)


@pytest.mark.parametrize("refute", [False, True])
def test_on_its_own_file_a_query_rounds_the_box_and_moves_each_threshold(refute, tmp_path):
    box = {"x) (assert": ("-1/3", "1/3")}
    model = polyrelu.compile({"θ": np.poly1d([1, 0, 0])}, domain=box, eps=0.01, dtype="float32", effort=0)
    model.save(tmp_path / "m.onnx")
    query = to_vnnlib(tmp_path / "m.onnx", tmp_path / "m.vnnlib", "0.02 <= θ <= 0.1", refute=refute)
    assert (query.network.name, query.property.name) == ("m.onnx", "m.vnnlib")
    text = query.property.read_text("ascii")
    assert text.startswith('; X_0 is "x) (assert"\n; Y_0 is "\\u03b8"\n')
    *lines, failures = [line for line in text.splitlines() if not line.startswith(";")]
    third = "0.33333333333333333333" if refute else "0.33333333333333333334"
    assert lines == [
        "(declare-const X_0 Real)",
        "(declare-const Y_0 Real)",
        f"(assert (>= X_0 -{third}))",
        f"(assert (<= X_0 {third}))",
    ]
    words = failures.replace(")", "").split()
    floor, ceiling = Fraction(words.pop(5)), Fraction(words.pop())
    assert " ".join(words) == "(assert (or (and (<= Y_0 (and (>= Y_0"
    for moved in (floor - Fraction("0.02"), Fraction("0.1") - ceiling):
        assert model.bound + 1e-5 < (-moved if refute else moved) < model.bound + 1e-4


@pytest.mark.parametrize("part", PARTS, ids=str)
@pytest.mark.parametrize("units", FEW_UNITS, ids=str)
def test_a_new_network_is_well_scaled_and_within_its_error_of_the_formula(units, part, tmp_path):
    model, (lo, hi) = compiled(units), map(units.x, part)
    slope = Fraction(units.size) / Fraction(units.width)
    query = to_vnnlib(model.to_bytes(), tmp_path / "q.vnnlib", f"f <= {slope}*x", domain={"x": (lo, hi)})
    network, x = read(query.network).network, query.inputs[0].port
    assert network.dtype == "float32"
    assert (x.offset + x.scale * x.lo, x.offset + x.scale * x.hi) == (lo, hi)

    inputs = np.c_[np.linspace(float(x.lo), float(x.hi), 101), np.zeros(101)]
    for (seen, _), outputs in zip(inputs, forward(network, inputs), strict=True):
        point = x.offset + x.scale * Fraction(seen)
        true = units.f(point), units.f(point) - slope * point
        for (_, _, port), y, value in zip(query.outputs, outputs, true, strict=True):
            assert abs(port.offset + port.scale * Fraction(y) - value) <= port.error
    assert query.outputs[0].port.error <= 1.5 * model.bound + 1e-4 * float(units.size)

    values = inputs.T
    for weight, bias in network.layers:
        values = weight @ values + bias[:, None]
        spread = np.ptp(values, axis=1)
        assert values.max() <= 2
        assert np.all((spread == 0) | (spread > 2e-5))
        values = np.maximum(values, 0)


@pytest.mark.parametrize("options", [{"dtype": "float64"}, {"layout": "packed"}, {"batch": 7}], ids=str)
def test_a_file_that_verifiers_cannot_read_gets_a_new_network(options, command, tmp_path):
    path = tmp_path / "m.onnx"
    polyrelu.compile("x^2 - y", eps=0.01, domain=(-2, 2), effort=0, **options).save(path)
    status, text = command("export", path, "--to", "vnnlib", "--claim", "f >= -3", "--json")
    data = json.loads(text)
    assert (status, data["network"]) == (0, str(path.with_suffix(".query.onnx")))
    assert data["property"] == str(path.with_suffix(".query.vnnlib"))
    assert not path.with_suffix(".vnnlib").exists()
    file = read(data["network"])
    assert (file.network.dtype, file.layout, file.batch) == ("float32", "mlp", None)
    point = [side["offset"] + side["scale"] * 1.5 for side in data["inputs"]]
    y = forward(file.network, [[1.5, 1.5]])[0, 0]
    assert ([side["name"] for side in data["inputs"]], point) == (["x", "y"], [1, 1])
    assert abs(data["outputs"][0]["offset"] + data["outputs"][0]["scale"] * y) <= data["outputs"][0]["error"]


def test_a_property_is_never_named_for_another_network(saved, monkeypatch):
    monkeypatch.chdir(saved.parent)
    Path("other.onnx").write_bytes(SAMPLE.read_bytes())

    def names(path, claim="xn <= x + 2", **options):
        query = to_vnnlib("m.onnx", path, [claim] if claim else [], **options)
        assert query.property.is_file()
        return query.network.name, query.property.name

    assert names("m.vnnlib", "xn <= 2") == ("m.onnx", "m.vnnlib")
    assert names("m.vnnlib") == ("m.query.onnx", "m.query.vnnlib")
    assert names("q.vnnlib", "xn <= 2") == ("m.onnx", "q.vnnlib")
    assert names("q.vnnlib") == names("q.vnnlib", "xn <= 2") == ("q.onnx", "q.vnnlib")
    assert names("other.vnnlib", "xn <= 2") == ("other.query.onnx", "other.query.vnnlib")
    assert names("box.vnnlib", None, domain="x=0:1") == ("box.query.onnx", "box.query.vnnlib")
    assert Path("other.onnx").read_bytes() == SAMPLE.read_bytes()
    Path("m.query.onnx").write_text("the user's")
    with pytest.raises(InputError, match="not from an earlier export"):
        names("m.vnnlib")


def test_a_property_of_the_models_former_network_is_removed(saved, pair, command):
    old, arguments = saved.with_suffix(".vnnlib"), ("export", saved, "--to", "vnnlib", "--claim")
    assert command(*arguments, "xn <= 2")[0] == command(*arguments, "xn <= x")[0] == 0
    assert old.exists()
    polyrelu.compile("xn = 1e9*x", effort=0).save(saved)
    assert command(*arguments, "xn <= nonsense")[0] == 2
    assert old.exists()
    assert "is removed" in command(*arguments, "xn <= 2")[1]
    assert not old.exists()
    old.write_text("; the user's own")
    assert command(*arguments, "xn <= 2")[0] == 0
    assert old.exists()


@pytest.mark.ecosystem
def test_the_vnnlib_package_reads_version_2(saved):
    import vnnlib
    import vnnlib.compat

    query = to_vnnlib(saved, saved.with_suffix(".vnnlib"), ["xn >= -0.5", "yn < x"], version="2.0")
    (case,) = vnnlib.compat.transform(vnnlib.parse_query_string(query.property.read_text()))
    np.testing.assert_allclose(case.input_box, [(float(x.port.lo), float(x.port.hi)) for x in query.inputs])
    floor, ceiling = (pytest.approx(float(condition.threshold)) for condition in query.conditions)
    found = [(part.coeff_matrix, part.rhs) for part in case.output_constraints]
    assert (found[0], found[1][0], -found[1][1][0]) == (([[0, 0, 1, 0]], [floor]), [[0, 0, 0, -1]], ceiling)


@pytest.mark.ecosystem
def test_marabou_proves_and_refutes_claims_about_motzkin():
    proven, refuted = python(ROOT / "examples/marabou_motzkin.py").stdout.splitlines()[-2:]
    assert proven == "f >= -0.02: proven"
    assert 0 <= float(refuted.rpartition(" = ")[2]) < 0.5


@pytest.mark.ecosystem
@pytest.mark.parametrize("units", UNITS, ids=str)
def test_marabou_is_right_in_any_units(units, marabou, tmp_path):
    compiled(units).save(tmp_path / "m.onnx")

    def ask(relation, g, **options):
        query = to_vnnlib(tmp_path / "m.onnx", tmp_path / "m.vnnlib", f"f {relation} {units.y(g)}", **options)
        return query, *marabou(query)

    gap, hair = Fraction(1, 200), Fraction(1, 10**9)
    assert ask("<=", TOP + gap)[1] == ask(">=", -gap)[1] == "unsat"
    assert ask("<=", TOP - hair)[1] == ask(">=", hair)[1] == "sat"
    assert ask("<=", TOP, refute=True)[1] == "unsat"
    query, answer, inputs, _ = ask(">=", gap, refute=True)
    assert answer == "sat"
    assert units.f(query.point(inputs)[0]) < units.y(gap)
    for width in (0, Fraction(1, 10**7), Fraction(1, 100)):
        near = {"x": (units.x(LEAST_AT), units.x(LEAST_AT + width))}
        assert (ask("<=", gap, domain=near)[1], ask(">=", hair, domain=near)[1]) == ("unsat", "sat")


@pytest.mark.ecosystem
@pytest.mark.parametrize(("ceiling", "answer"), [(1.2, "unsat"), (0.9, "sat")])
def test_marabou_reads_several_claims_on_the_models_own_file(saved, marabou, ceiling, answer):
    query = to_vnnlib(saved, saved.with_suffix(".vnnlib"), ["yn >= -1.2", f"xn <= {ceiling}"])
    assert (query.network, marabou(query)[0]) == (saved, answer)


@pytest.mark.ecosystem
def test_marabou_decides_a_linear_claim_on_part_of_the_box(saved, marabou):
    """xn + 2·yn - x is at most 2 where x is in [0, 0.5], and 6 at (-1, -1)."""

    def ask(ceiling, **options):
        claims = ["xn >= -1.5", f"xn + 2*yn <= x + {ceiling}"]
        query = to_vnnlib(saved, saved.with_suffix(".vnnlib"), claims, **options)
        return query, *marabou(query)

    assert [ask(ceiling, domain="x=0:0.5")[1] for ceiling in (2.1, 1.999)] == ["unsat", "sat"]
    query, answer, inputs, outputs = ask(2.1, refute=True)
    x, y = query.point(inputs)
    assert (answer, query.failure(outputs).text) == ("sat", "xn + 2*yn <= x + 2.1")
    assert x * y + 2 * (x**2 - y) > x + 2.1


@pytest.mark.ecosystem
def test_marabou_rejects_a_new_networks_property_with_the_models_file(saved):
    query = to_vnnlib(saved, saved.with_name("q.vnnlib"), "xn <= 2", domain="x=0:1")
    command = [sys.executable, "-m", "maraboupy", saved, query.property]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert "Y_2" in done.stdout + done.stderr
    assert not {"sat", "unsat"} & set(done.stdout.split())

"""`polyrelu verify`, and its confirmation that a model is the one meant."""

from dataclasses import replace
from functools import partial

import pytest
from mutation import SAMPLES
from proof.support import saved
from support import python

import polyrelu
from polyrelu.frontend import read
from polyrelu.identity import Match, confirm
from polyrelu_runtime import InputError, ProofError, verify

MODEL = SAMPLES / "expansion-mlp.onnx"
TEXT, BOX = "x^2*y - y^3/3 + x", ["x=0.1:2", "y=-1:1.5"]
SUM = " + ".join(f"x{k}" for k in range(50))
PI = "3.14159265358979323846264338327950288419716939937510582097494459230781640628620899862803482534211706"


def compare(model, meant):
    """Stands another polynomial in for that of a proven model."""
    proof = replace(verify(SAMPLES / "clamp.onnx"), problem=read(model).problem)
    return confirm(proof, read(meant))


@pytest.mark.parametrize(
    ("model", "meant", "match"),
    [
        ("(x + y)^2", "y^2 + 2xy + x^2", Match.EXACT),
        ("x1*x2/10", "0.1 x_2 x_1", Match.EXACT),
        ("pi*(x + sqrt(2))", "x*pi + sqrt(2)*pi", Match.EXACT),
        (f"({SUM})^10", f"({' + '.join(SUM.split(' + ')[::-1])})^10", Match.EXACT),
        (f"({SUM})^10", f"({SUM})^3 * ({SUM})^7", Match.RANDOM),
        (f"pi*({SUM})^10", f"({SUM})^3 * pi * ({SUM})^7", Match.RANDOM),
        ("sqrt(8)*x", "2*sqrt(2)*x", Match.CLOSE),
        ("(sqrt(2)*x)^2", "2*x^2", Match.CLOSE),
        ("y*sin((x + 1)^2) + y", "(1 + sin(x^2 + 2x + 1))*y", Match.EXACT),
        ("max(x, y)/(2 + x)", "1/(x + 2)*max(y, x)", Match.EXACT),
        ("max(x*(y + 1), y)", "max(y, x*y + x)", Match.RANDOM),
        (f"tanh(({SUM})^10)", f"tanh(({SUM})^3 * ({SUM})^7)", Match.RANDOM),
    ],
    ids=range(12),
)
def test_another_way_of_writing_the_formula(model, meant, match):
    assert compare(model, meant) == (match,)


@pytest.mark.parametrize(
    ("model", "meant", "cause"),
    [
        ("x^2*y", "x*y^2", "not the formula given; at x=.*, y=.* it is off by"),
        ("x/3", "0.3333333333333333*x", "not the formula given"),
        ("x", "x + 1e-2000*x^2", "not the formula given"),
        (f"({SUM})^10", f"({SUM})^10 + 1e-300*x7^2", "not the formula given"),
        ("pi*x", f"{PI}*x", "not the formula given"),
        ("sqrt(2)*x", "sqrt(3)*x", "not the formula given"),
        (f"sqrt(8)*({SUM})^10", f"(sqrt(2)*({SUM})^5)^2*sqrt(2)", "cannot decide"),
        ("sin(x)", "x - x^3/6", "not the formula given; at x=.* it is off by"),
        ("(x + 2)^(y + 2)", "(y + 2)^(x + 2)", "not the formula given; at x="),
        ("x*3^(1/3)", "x*(1/3)^3", "not the formula given; at x="),
        ("min(x, 0.99)", "x", "not the formula given; at x=(1|0.99)"),
        ("sin(x)^2", "1 - cos(x)^2", "cannot decide"),
        ("x*y", "x*z", "variables are x, y, not x, z"),
        ("x + 0*y", "x", "variables are x, y, not x$"),
        ("f(y, x) = x*y", "x*y", "variables are y, x, not x, y; declare"),
        ("g = x", "h = x", "outputs are g, not h"),
        ("x", ["x", "x"], "outputs are f, not f0, f1"),
        ({"f1": "x", "f0": "x^2"}, ["x", "x^2"], "outputs are f1, f0, not f0, f1"),
        ({"a": "x", "b": "x^2"}, ["x", "x^3"], "the model's b is not"),
    ],
    ids=range(19),
)
def test_a_difference_is_named(model, meant, cause):
    with pytest.raises(ProofError, match=cause):
        compare(model, meant)


def test_unnamed_outputs_match_by_position():
    confirmed = polyrelu.verify_against(SAMPLES / "outputs.onnx", ["(x - y)*(x + y)", "2*x*y"])
    assert confirmed.matches == (Match.EXACT,) * 2
    assert confirmed.proof.statement.outputs == ("a", "b")


@pytest.mark.parametrize(
    ("domain", "cause"),
    [
        (None, r"x in \[0.1, 2\], not \[-1, 1\]; with no domain given"),
        (["x=0.1:2", "y=-1:1"], r"y in \[-1, 1.5\], not \[-1, 1\]$"),
        (["x=0.10000000000000000001:2", "y=-1:1.5"], "x in"),
    ],
)
def test_the_box_must_be_the_one_meant(domain, cause):
    with pytest.raises(ProofError, match=cause):
        polyrelu.verify_against(MODEL, TEXT, domain=domain)


def test_the_right_polynomial_does_not_excuse_a_false_bound():
    draft = saved("expansion-mlp")
    draft.biases[-1] += 1
    with pytest.raises(ProofError, match="can be proven"):
        polyrelu.verify_against(draft.to_bytes(), TEXT, domain=BOX)


@pytest.fixture
def printed_by_verify(cli):
    return partial(cli, "verify")


def test_the_command_prints_what_it_proved(printed_by_verify):
    printed = printed_by_verify(MODEL)
    for words in (f"f = {TEXT}".replace("y^3/3", "1/3*y^3"), "x in [0.1, 2]; y in [-1, 1.5]", "<= 0.00977"):
        assert words in printed
    assert "float32 with round-to-nearest" in printed and "against" not in printed
    assert Match.EXACT.value in printed_by_verify(
        MODEL, "--against", TEXT, *(f"--domain={side}" for side in BOX)
    )
    with pytest.raises(InputError, match="--against"):
        printed_by_verify(MODEL, "--domain", "0:1")


@pytest.mark.parametrize("name", ["x^3", "x³", "2", "xⁿ", "x + 1", "π"])
def test_a_name_cannot_pass_for_mathematics(name, printed_by_verify, tmp_path):
    draft = saved("outputs")
    draft.statement = replace(draft.statement, variables=(name, "y[1]"))
    (path := tmp_path / "model.onnx").write_bytes(draft.to_bytes())
    assert f"b = 2*'{name}'*y[1]\n" in printed_by_verify(path)


def test_exit_status(tmp_path):
    (cut := tmp_path / "cut.onnx").write_bytes(MODEL.read_bytes()[:999])
    for arguments, status in (([MODEL, "--against", "-x*y"], 1), ([cut], 2)):
        done = python("-m", "polyrelu", "verify", *arguments, status=status)
        assert (done.returncode, done.stdout) == (status, "")
        assert done.stderr.startswith("error: ") and "Traceback" not in done.stderr

"""The commands and calls that take a network, from its file to a proven model."""

import re
import runpy

import numpy as np
import onnx
import pytest
from frontend.networks import network, perceptron, predictions
from support import ROOT

import polyrelu
from polyrelu.identity import Match
from polyrelu_runtime import InputError, ProofError, load, verify

POINTS = np.random.default_rng(0).uniform(-1, 1, (50, 2)).astype("float32")
ROUNDING = 2e-6  # of the source in onnxruntime


def quadratic(bias=0.25):
    return network("t = Gemm(x, w, b) y = Mul(t, t)", "float[3, 2] x", w=[[1.0], [-0.5]], b=[bias])


def test_the_commands_take_a_network(cli, tmp_path):
    onnx.save(quadratic(), "net.onnx")
    onnx.save(quadratic(0.5), "other.onnx")
    assert "net.relu.onnx" in cli("compile", "net.onnx", "--eps", "0.01", "-O0")
    assert onnx.load("net.onnx") == quadratic()
    assert abs(load("net.relu.onnx")(POINTS) - predictions("net.onnx", POINTS)).max() <= 0.01
    assert Match.EXACT.value in cli("verify", "net.relu.onnx", "--against", "net.onnx")
    with pytest.raises(ProofError, match="not the formula given; at x0="):
        cli("verify", "net.relu.onnx", "--against", "other.onnx")
    assert "input" in cli("inspect", "net.onnx", "--eps", "0.01", "-O0", "--after", "lower")
    with pytest.raises(InputError, match="compiled already"):
        cli("inspect", "net.relu.onnx", "--eps", "0.01")
    with pytest.raises(InputError, match="it is the input"):
        cli("compile", "net.onnx", "-o", "net.onnx")


@pytest.mark.parametrize("activation", ["Tanh", "Gelu", "Elu", "Softmax"])
def test_a_converted_network_keeps_its_bound(activation):
    source = perceptron([2, 3, 2], activation)
    model = polyrelu.compile(source, eps=0.01, effort=0)
    assert abs(model(POINTS) - predictions(source, POINTS)).max() <= model.bound + ROUNDING
    assert polyrelu.verify_against(model.to_bytes(), source).matches == (Match.EXACT,) * 2


def test_a_relu_network_comes_back_its_own_size():
    source = perceptron([2, 8, 8, 2], "Relu")
    model = polyrelu.compile(source.SerializeToString(), effort=0)
    assert model.bound < 1e-4
    assert verify(model.to_bytes()).network.neurons <= 16
    assert abs(model(POINTS) - predictions(source, POINTS)).max() <= model.bound + ROUNDING


def test_the_example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model = runpy.run_path(str(ROOT / "examples" / "convert_network.py"))["model"]
    (sampled,) = re.findall(r"sampled: +(\S+)", capsys.readouterr().out)
    assert 0 < float(sampled) <= model.bound <= 0.01

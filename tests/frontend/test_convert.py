"""The commands and calls that take a network, from its file to a proven model."""

import numpy as np
import onnx
import pytest
from frontend.networks import network, predictions

from polyrelu.identity import Match
from polyrelu_runtime import InputError, ProofError, load

POINTS = np.random.default_rng(0).uniform(-1, 1, (50, 2)).astype("float32")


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

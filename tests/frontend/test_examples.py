"""The examples that compile library objects run, and keep the bound that they print."""

import re
import runpy
from pathlib import Path

import pytest

from polyrelu_runtime import verify

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    "name", ["chebyshev_function.py", pytest.param("sklearn_surrogate.py", marks=pytest.mark.ecosystem)]
)
def test_example(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model = runpy.run_path(str(EXAMPLES / name))["model"]
    (sampled,) = re.findall(r"sampled: +(\S+)", capsys.readouterr().out)
    (saved,) = tmp_path.glob("*.onnx")
    assert 0 < float(sampled) <= model.bound == max(verify(saved).statement.bound)

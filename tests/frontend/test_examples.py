"""The examples that compile library objects run, and keep the bound that they print."""

import re
import runpy

import pytest
from support import ROOT

from polyrelu_runtime import verify

EXAMPLES = ROOT / "examples"


@pytest.mark.parametrize(
    "name", ["chebyshev_function.py", pytest.param("sklearn_surrogate.py", marks=pytest.mark.ecosystem)]
)
def test_example(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model = runpy.run_path(str(EXAMPLES / name))["model"]
    (sampled,) = re.findall(r"sampled: +(\S+)", capsys.readouterr().out)
    (saved,) = tmp_path.glob("*.onnx")
    assert 0 < float(sampled) <= model.bound == max(verify(saved).statement.bound)

"""Formulas with a part that barely matters, or does not matter at all, on their box."""

import pytest
from hunt import worst_errors

import polyrelu
from polyrelu_runtime.file import modelfile


@pytest.mark.parametrize(
    "text",
    [
        "max(y + 4, sin(3*x))",
        "min(y, x*z + 2.2)",
        "x + sin(y)*relu(x - 2)",
        "z*(y + sin(x*y)/1e6)",
        "z*exp(relu(x*y - 2))",
    ],
)
def test_an_idle_part_does_not_stop_the_proof(text):
    model = polyrelu.compile(text, eps=0.01, effort=0)
    assert worst_errors(modelfile.read(model.to_bytes()))[0] <= 0.01

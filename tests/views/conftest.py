import pytest

import polyrelu


@pytest.fixture(scope="session")
def camel():
    text = "f = 4*x^2 - 2.1*x^4 + x^6/3 + x*y - 4*y^2 + 4*y^4"
    return polyrelu.compile(text, domain={"x": (-3, 3), "y": (-2, 2)}, eps=0.5, effort=0)


@pytest.fixture(scope="session")
def chains():
    return polyrelu.compile("x^2*y - 3*x*y + y", strategy="textbook", eta=0.01)


@pytest.fixture(scope="session")
def spline():
    model = polyrelu.compile("x^7 - x^4 + x^3", eps=0.02)
    assert any(node.op == "knot" for node in model.stages["square"].nodes())
    return model


@pytest.fixture(scope="session")
def mixed():
    """A folded curve, a product and a kink."""
    box = {"v": (0, 2), "th": (-3, 3)}
    return polyrelu.compile("v*cos(th) + abs(v - 1)", domain=box, eps=0.01, effort=0)


@pytest.fixture(scope="session")
def rewritten():
    """Three variables, and two outputs whose schedule is not what was written."""
    return polyrelu.compile("f = sqrt(x^2 + y^2)\ng = x^z", domain=(1, 2), eps=0.003, effort=0)


@pytest.fixture(scope="session")
def tangle():
    """Too many squares to draw one by one."""
    return polyrelu.compile("(x + y + z + 1)^5", strategy="textbook", eta=0.01)


@pytest.fixture(scope="session")
def odd_name():
    return '<b>&amp;"\\N$_$</svg>温'

import runpy
from functools import cache

import pytest
from support import ROOT

import polyrelu

MOTZKIN = "f = x^4*y^2 + x^2*y^4 - 3*x^2*y^2 + 1"


@pytest.fixture(scope="session")
def motzkin(tmp_path_factory):
    """Compiles Motzkin's polynomial, once for each set of options, and gives the file's path."""
    folder = tmp_path_factory.mktemp("motzkin")

    @cache
    def build(eps=1e-2, dtype="float32", **options):
        path = folder / f"{build.cache_info().misses}.onnx"
        box = {"x": (-2, 2), "y": (-2, 2)}
        polyrelu.compile(MOTZKIN, eps=eps, domain=box, dtype=dtype, effort=0, **options).save(path)
        return path

    return build


@pytest.fixture(scope="session")
def marabou():
    """Marabou's command line on a query, in a process that is killed if it stalls."""
    return runpy.run_path(ROOT / "examples/marabou_motzkin.py")["solve"]

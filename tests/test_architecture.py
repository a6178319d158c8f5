import ast

import pytest
from support import ROOT, python

# Each part of the compiler imports only those before it.
ORDER = [
    "options",
    "frontend",
    "identity",
    "ir",
    "analysis",
    "gadgets",
    "passes",
    "search",
    "backend",
    "views",
    "driver",
    "inspections",
    "model",
    "api",
    "cli",
]


def imports(path, top):
    """The absolute name of everything that a module imports, wherever it does so."""
    package = path.relative_to(top).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = [*package[: len(package) + 1 - node.level]] if node.level else []
            base += node.module.split(".") if node.module else []
            yield from ([*base, alias.name] for alias in node.names)


def test_the_runtime_imports_nothing_from_the_compiler():
    found = {name[0] for path in (ROOT / "runtime").rglob("*.py") for name in imports(path, ROOT / "runtime")}
    assert "numpy" in found and "polyrelu" not in found


def test_the_compilers_imports_run_one_way():
    parts = {path.stem for path in (ROOT / "compiler" / "polyrelu").iterdir() if path.name[0] != "_"}
    assert parts - {"py"} == set(ORDER)
    for place, part in enumerate(ORDER):
        home = ROOT / "compiler" / "polyrelu" / part
        for path in home.rglob("*.py") if home.is_dir() else [home.with_suffix(".py")]:
            used = {name[1] for name in imports(path, ROOT / "compiler") if name[0] == "polyrelu"}
            assert used <= set(ORDER[: place + 1]), path


@pytest.mark.parametrize("module", ["polyrelu", "polyrelu.cli", "polyrelu_runtime"])
def test_starting_up_imports_nothing_heavy(module):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = python("-c", code).stdout.split()
    assert module in loaded
    assert not {"numpy", "onnx", "onnxruntime", "scipy", "flint", "lark"} & set(loaded)

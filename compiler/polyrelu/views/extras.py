"""The optional libraries that drawings, plots and reports need."""

from __future__ import annotations

from typing import Any

from polyrelu_runtime.deploy.backends import require


def library(module: str) -> Any:
    return require(module, "contourpy jinja2 matplotlib pillow 'pygraphviz>=2'")

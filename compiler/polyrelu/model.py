"""A compiled model, as Python users hold it."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from polyrelu_runtime.deploy.model import LoadedModel, load
from polyrelu_runtime.files import PathLike, replacing
from polyrelu_runtime.milp.ranged import Ranged

from .backend import frameworks
from .driver import Compiled
from .inspections import of_compiled, write_report
from .views.inspection import choose
from .views.summary import summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Model:
    """A ReLU network whose error the checker has bounded. Call it on points of its box."""

    def __init__(self, compiled: Compiled) -> None:
        self.compiled, self.proof, self._inspection = compiled, compiled.proof, of_compiled(compiled)
        self.stages = self._inspection.stages
        self.network, statement = self.proof.network, self.proof.statement
        self.variables, self.outputs = statement.variables, statement.outputs
        self.domain = {
            name: (float(lo), float(hi)) for name, (lo, hi) in zip(self.variables, statement.box, strict=True)
        }
        self.eps = dict(zip(self.outputs, statement.eps, strict=True))
        self.bounds = dict(zip(self.outputs, statement.bound, strict=True))
        self.bound = max(statement.bound)
        self.size, self.depth = self.network.size, self.network.depth
        self.neurons, self.width = self.network.neurons, self.network.width
        self.dtype, self.layout = self.network.dtype, self.proof.layout

    @cached_property
    def _loaded(self) -> LoadedModel:
        return load(self.compiled.file)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_loaded"}  # holds a session

    def __call__(self, points: Any, *, allow_outside: bool = False) -> NDArray[np.floating]:
        """Map an [n, variables] array, or columns by name, to [n, outputs], in onnxruntime."""
        return self._loaded(points, allow_outside=allow_outside)

    def to_bytes(self) -> bytes:
        """The ONNX file."""
        return self.compiled.file

    def save(self, path: PathLike) -> None:
        with replacing(path) as stream:
            stream.write(self.compiled.file)

    @property
    def layers(self) -> list[tuple[NDArray[np.floating], NDArray[np.floating]]]:
        """Each affine layer's dense weights and bias."""
        return frameworks.dense_layers(self.network)

    def to_torch(self) -> Any:
        """The network as a torch.nn.Sequential."""
        return frameworks.to_torch(self.network)

    @cached_property
    def switching(self) -> int:
        """How many ReLUs can be both off and on in the box: a MILP solver's binaries."""
        return sum(int(mask.sum()) for mask in Ranged.of(self.proof).switching())

    def to_json(self) -> dict[str, Any]:
        """The summary, as `polyrelu compile --json` prints it."""
        names = (
            "variables",
            "outputs",
            "domain",
            "eps",
            "size",
            "neurons",
            "switching",
            "depth",
            "width",
            "dtype",
            "layout",
        )
        data = {name: getattr(self, name) for name in names} | {"bound": self.bounds}
        if self.compiled.theorem:
            data["textbook"] = self.compiled.theorem.to_json()
        if self.compiled.float32_eps:
            data["float32_eps"] = dict(zip(self.outputs, self.compiled.float32_eps, strict=True))
        return data

    def plot(self, output: str | None = None) -> Figure:
        """The formula, the network, and the error against the bound, for this output or the first."""
        from .views.figure import figure
        from .views.plots import chart
        from .views.samples import Sampler

        k = choose(self.outputs, [] if output is None else [output])[0]
        return figure(chart(Sampler(self.proof, self.compiled.file), k))

    def report(self, path: PathLike) -> None:
        """Write the HTML page that `polyrelu report` writes."""
        write_report(path, lambda: self._inspection)

    def _repr_html_(self) -> str:
        return self._inspection.html()

    def __repr__(self) -> str:
        return summary(self.proof, self.compiled.theorem, self.compiled.float32_eps)

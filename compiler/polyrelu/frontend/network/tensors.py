"""Arithmetic on a graph's real tensors. Each is an array of float64 that holds node numbers, not values.

So whatever only moves a tensor's elements needs no rule of its own. Tensors of integers hold their values.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, reduce
from math import prod
from typing import Any

import flint
import numpy as np
from numpy.typing import NDArray

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.function.domain import require_defined
from polyrelu_runtime.function.exact import balls_at
from polyrelu_runtime.function.formula import Builder
from polyrelu_runtime.function.intervals import fmpq
from polyrelu_runtime.function.problem import Box, Problem

from ..limits import MAX_ELEMENTS, MAX_OPERATIONS

Tensor = NDArray[Any]
NodeMaker = Callable[..., int]  # a node, from a Builder and nodes


class DryRun:
    """Builds nothing. It refuses a graph that is too large, and follows which elements read a marked one."""

    def __init__(self, rows: int = 1) -> None:
        self._rows, self._elements, self._operations = rows, 0, 0

    def reserve(self, elements: int, operations: int = 0) -> None:
        self._elements += elements
        self._operations += operations
        if self._elements > MAX_ELEMENTS:
            raise InputError(f"the tensors pass the limit of {MAX_ELEMENTS:,} elements in all")
        if self._operations > MAX_OPERATIONS * self._rows:
            raise InputError(f"the graph passes the limit of {MAX_OPERATIONS:,} operations for a point")

    def constant(self, values: Any) -> Tensor:
        """A value that is not finite stays as it is, since a clip may have such an end."""
        self.reserve(0, np.size(values))
        return np.where(np.isfinite(values), 0.0, values)

    def each(self, rule: NodeMaker, *operands: Tensor) -> Tensor:
        """One node for each element, with broadcasting."""
        _require_finite(operands)
        size = prod(np.broadcast_shapes(*map(np.shape, operands)))
        self.reserve(size, size)
        return np.asarray(reduce(np.maximum, operands))

    def along(self, rule: NodeMaker, x: Tensor, axes: Sequence[int]) -> Tensor:
        """One node for all the elements on some axes, which keep a length of one."""
        _require_finite([x])
        self.reserve(x.size, x.size)
        return np.asarray(x.max(tuple(axes), keepdims=True))

    def matmul(self, a: Tensor, b: Tensor) -> Tensor:
        """Of matrices, or of stacks of them."""
        _require_finite([a, b])
        size = prod(np.broadcast_shapes(a.shape[:-2], b.shape[:-2])) * a.shape[-2] * b.shape[-1]
        self.reserve(size, size * a.shape[-1])
        return np.asarray(a @ np.ones_like(b) + np.ones_like(a) @ b > 0, float)

    def is_positive(self, gaps: Tensor) -> Tensor:
        """The constant 1 or 0 for each element, which must keep to one side of zero in the whole box."""
        return gaps


def _require_finite(tensors: Sequence[Tensor]) -> None:
    if not all(np.isfinite(tensor).all() for tensor in tensors):
        raise InputError("it reads a constant that is not finite")


class Nodes(DryRun):
    """Builds the nodes, for a graph that has passed its dry run. Equal rows are worked out once."""

    def __init__(self, build: Builder, box: Box) -> None:
        self._build, self._box = build, box

    def reserve(self, elements: int, operations: int = 0) -> None:
        pass

    def constant(self, values: Any) -> Tensor:
        nodes = np.array(values, float)
        finite = np.isfinite(nodes)
        nodes[finite] = [self._build.const(Fraction(value)) for value in np.asarray(values)[finite].tolist()]
        return nodes

    def each(self, rule: NodeMaker, *operands: Tensor) -> Tensor:
        node = cache(lambda *nodes: rule(self._build, *nodes))
        return np.asarray(np.vectorize(node, [float])(*(operand.astype(int) for operand in operands)))

    def along(self, rule: NodeMaker, x: Tensor, axes: Sequence[int]) -> Tensor:
        moved = np.moveaxis(x, axes, range(-len(axes), 0))
        groups = moved.reshape(*moved.shape[: x.ndim - len(axes)], -1).astype(int)
        nodes = np.apply_along_axis(lambda group: rule(self._build, *group.tolist()), -1, groups)
        return np.expand_dims(nodes, tuple(axes)).astype(float)

    def matmul(self, a: Tensor, b: Tensor) -> Tensor:
        build, known = self._build, dict[tuple[bytes, int], list[int]]()
        stacked = b.astype(int).reshape(-1, *b.shape[-2:]).transpose(0, 2, 1).tolist()

        def product(row: Tensor, matrix: int) -> Tensor:
            if (key := (row.tobytes(), matrix)) not in known:
                nodes = row.tolist()
                known[key] = [build.add(map(build.mul, column, nodes)) for column in stacked[matrix]]
            return np.array(known[key], float)

        matrices = np.arange(len(stacked)).reshape(*b.shape[:-2], 1)
        return np.asarray(np.vectorize(product, signature="(k),()->(n)")(a.astype(int), matrices))

    def is_positive(self, gaps: Tensor) -> Tensor:
        build, nodes = self._build, np.unique(gaps).astype(int).tolist()
        # Inputs are numbered as the problem's variables, which are this graph's in order.
        centre = [flint.arb(fmpq((lo + hi) / 2)) for lo, hi in self._box]
        balls = balls_at(build.finish(nodes), centre)
        sides = {node: bool(ball > 0) for node, ball in zip(nodes, balls, strict=True)}
        # log(t) is defined just where t > 0, and sqrt(-t) just where it is not.
        tests = [build.call("log", t) if sides[t] else build.call("sqrt", build.scale(t, -1)) for t in nodes]
        names = tuple(f"x{k}" for k in range(len(self._box)))
        try:
            require_defined(Problem(names, self._box, ("",) * len(tests), build.finish(tests)))
        except InputError:
            raise InputError(
                "its answer may change inside the box, so the graph may jump. If it is the threshold "
                "of PyTorch's Softplus, export again with threshold=1e9, or with dynamo=False"
            ) from None
        return self.each(lambda build, t: build.const(int(sides[t])), gaps)

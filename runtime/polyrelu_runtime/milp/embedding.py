"""A model's relation as a Pyomo block."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from fractions import Fraction
from math import isfinite
from numbers import Real
from typing import Any

from ..deploy.backends import require
from ..errors import InputError, listing
from .relations import Relation, formulate
from .system import FIRST_INPUT, SWITCH, Kind


def embed(
    block: Any,
    model: Any,
    inputs: Any,
    relation: Relation = "==",
    guarantee: str = "relax",
    on: Any = None,
    off: str | Iterable[str] | None = None,
) -> tuple[Any, ...]:
    """Fill an empty Pyomo block with y == f(x), y >= f(x) or y <= f(x), and return each output's variable.

    The model is a path, bytes or a Model. The inputs are variables or linear expressions, in order or by
    name, and are kept in the box. With "relax", every true point is feasible. With "restrict", every feasible
    point is true. Either is within twice the model's bound of the truth. Where the binary variable `on` is 0,
    f is exactly 0, and so are the inputs that `off` names: by default, all.
    """
    pyomo = require("pyomo.environ", "pyomo")
    is_block = getattr(block, "ctype", None) is pyomo.Block and not block.is_indexed()
    if not (is_block and block.parent_component().is_constructed()) or len(block.component_map()):
        raise InputError("embed fills one empty Pyomo block; make one with `problem.name = pyo.Block()`")
    if on is not None and not (hasattr(on, "is_binary") and on.is_binary()):
        raise InputError("on must be one binary variable")
    milp = formulate(model, relation, guarantee, on is not None, off)
    given = _in_order(inputs, milp.statement.variables)

    columns: dict[int, Any] = {SWITCH: on}
    known = [_digits_of(each, side, on) for each, side in zip(given, milp.statement.box, strict=True)]
    for wanted, digits in zip(milp.digits, known, strict=True):
        columns.update(zip(wanted, digits, strict=False))
    kinds = {k: kind for k, kind in enumerate(milp.kinds, milp.first) if k not in columns}
    domains = {Kind.SHARE: pyomo.UnitInterval, Kind.BINARY: pyomo.Binary, Kind.FREE: pyomo.Reals}
    block.outputs = pyomo.Var(milp.statement.outputs)
    block.inner = pyomo.Var(list(kinds), domain=lambda _, k: domains[kinds[k]])
    outputs = tuple(block.outputs.values())
    columns.update([*enumerate([*given, *outputs], FIRST_INPUT), *block.inner.items()])
    for wanted, digits in zip(milp.digits, known, strict=True):
        digits += [columns[k] for k in wanted[len(digits) :]]

    block.rows = pyomo.ConstraintList()
    for row in milp.constraints:
        total = pyomo.quicksum(w * columns[k] for k, w in zip(row.columns, row.weights, strict=True))
        block.rows.add(total == row.side if row.equal else total >= row.side)
    return outputs


def _digits_of(given: Any, side: tuple[Fraction, Fraction], on: Any) -> list[Any]:
    """The binary digits that earlier blocks have made for a variable, with this range and this switch.

    Each block has all the rows that define them, so sharing them changes nothing but the solver's speed.
    """
    if not (
        hasattr(given, "is_variable_type") and given.is_variable_type() and given.parent_block() is not None
    ):
        return []
    home = given.parent_block()
    if not hasattr(home, "_polyrelu_digits"):
        home._polyrelu_digits = require("pyomo.environ", "pyomo").ComponentMap()
    known: list[tuple[Any, Any, list[Any]]] = home._polyrelu_digits.setdefault(given, [])
    for its_side, its_switch, digits in known:
        if its_side == side and its_switch is on and all(digit.model() is given.model() for digit in digits):
            return digits
    known.append((side, on, []))
    return known[-1][2]


def _in_order(inputs: Any, names: tuple[str, ...]) -> list[Any]:
    if hasattr(inputs, "is_indexed") and inputs.is_indexed():  # iterating it would give its keys
        inputs = dict(inputs.items()) if set(inputs) == set(names) else list(inputs.values())
    if isinstance(inputs, Mapping):
        if set(inputs) != set(names):
            raise InputError(f"the model's inputs are {listing(names)}, not {listing(map(str, inputs))}")
        given = [inputs[name] for name in names]
    else:
        several = isinstance(inputs, Iterable) and not hasattr(inputs, "polynomial_degree")
        given = list(inputs) if several else [inputs]
    if len(given) != len(names):
        raise InputError(
            f"the model's inputs are {listing(names)}, so give {len(names)} and not {len(given)}"
        )
    for name, each in zip(names, given, strict=True):
        linear = hasattr(each, "polynomial_degree") and each.polynomial_degree() in (0, 1)
        if not (linear or (isinstance(each, Real) and isfinite(each))):
            raise InputError(f"the input {name} must be one Pyomo variable, or a linear expression")
    return given

"""A piecewise linear formula, such as that of a controller that another tool trained, as layers of ReLUs."""

from __future__ import annotations

from collections import defaultdict

from polyrelu_runtime.function.formula import Formula
from polyrelu_runtime.function.operations import MAXIMA

from .assembly import Assembly
from .linear import CONSTANT, Linear, NotLinearError, as_layer
from .values import Values


class ReluGraph:
    """Each layer reads the inputs and all earlier layers. Raises NotLinearError for any other formula."""

    def __init__(self, formula: Formula, inputs: int) -> None:
        depths = dict.fromkeys([CONSTANT, *range(inputs)], 0)
        levels = defaultdict[int, dict[int, Linear]](dict)  # each ReLU's sum, by its depth and its number

        def call(op: str, *operands: Linear) -> Linear:
            if op not in MAXIMA:
                varies = any(operand.keys() - {CONSTANT} for operand in operands)
                raise NotLinearError(
                    op.title() if varies else "irrational weights, as batch normalisation does"
                )
            sign, left, right = map(Linear.constant, MAXIMA[op])
            floor, number = right * operands[-1], len(depths) - 1
            excess = left * operands[0] - floor
            depths[number] = 1 + max((depths[k] for k in excess), default=0)
            levels[depths[number]][number] = excess
            return sign * (floor + Linear.of(number))

        outputs = formula.fold(list(map(Linear.of, range(inputs))), Linear.constant, call)
        places, self._layers = {k: k for k in range(CONSTANT, inputs)}, []
        for level in [*(levels[depth] for depth in sorted(levels)), dict(enumerate(outputs, len(depths)))]:
            rows = [{places[k]: weight for k, weight in form.items()} for form in level.values()]
            self._layers.append(as_layer(rows, width := len(places) - 1))
            places |= {number: place for place, number in enumerate(level, width)}

    def __call__(self, assembly: Assembly, values: Values) -> Values:
        for layer in self._layers[:-1]:
            values = values.join(assembly.relu(values.affine(*layer)))
        return values.affine(*self._layers[-1])

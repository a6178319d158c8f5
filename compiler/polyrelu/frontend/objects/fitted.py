"""Fitted scikit-learn regressors and pipelines whose prediction is a polynomial.

Classes are matched by exact name: a subclass may predict something else from the same attributes.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

from polyrelu_runtime.errors import InputError
from polyrelu_runtime.function.formula import Builder

from ..algebra import affine, products
from ..names import checked
from ..reading import Reading, invented
from ..values import exact

_SCALERS = ("StandardScaler", "RobustScaler", "MinMaxScaler", "MaxAbsScaler")
_TUNED = ("Ridge", "Lasso", "ElasticNet", "Lars", "LassoLars", "MultiTaskLasso", "MultiTaskElasticNet")
_LINEAR = {
    *(name + suffix for name in (*_TUNED, "OrthogonalMatchingPursuit") for suffix in ("", "CV")),
    *("LinearRegression", "LassoLarsIC", "BayesianRidge", "ARDRegression", "LinearSVR"),
    *(f"{name}Regressor" for name in ("Huber", "TheilSen", "Quantile", "SGD", "PassiveAggressive")),
}
_WRAPPERS = {
    "GridSearchCV": "best_estimator_",
    "RandomizedSearchCV": "best_estimator_",
    "RANSACRegressor": "estimator_",
}


def read_estimator(estimator: Any) -> Reading:
    if not _steps(estimator):
        raise InputError("the pipeline has no steps")
    entrance = list(_entrance(estimator))
    count = _fitted(entrance[-1], "n_features_in_")
    given = [step.feature_names_in_ for step in entrance if hasattr(step, "feature_names_in_")]
    trial = Builder()  # finds the number of targets, and a step that is refused, before a box is asked for
    targets = len(_predict(trial, estimator, [trial.input(k) for k in range(count)]))
    return Reading(
        checked(given[0]) if given else invented(count),
        lambda build, inputs, _: _predict(build, estimator, inputs),
        targets,
        naming="chosen" if given else "invented",
        needs_box=True,
        evaluate=lambda x: estimator.predict(x),
    )


def _kind(step: Any) -> str:
    kind = type(step)
    return kind.__name__ if kind.__module__.startswith("sklearn.") else f"{kind.__module__}.{kind.__name__}"


def _fitted(step: Any, attribute: str) -> Any:
    if not hasattr(step, attribute):
        raise InputError(f"the {_kind(step)} is not fitted")
    return getattr(step, attribute)


def _entrance(estimator: Any) -> Iterator[Any]:
    """All that is handed the inputs as they come, from the outside in. Any one may have kept their names."""
    yield estimator
    kind = _kind(estimator)
    if kind == "Pipeline":
        for step in [step for _, step in estimator.steps if _steps(step)][:1]:
            yield from _entrance(step)
    elif kind == "MultiOutputRegressor":
        yield from _entrance(_fitted(estimator, "estimators_")[0])
    elif kind == "TransformedTargetRegressor":
        yield from _entrance(_fitted(estimator, "regressor_"))
    elif kind in _WRAPPERS:
        yield from _entrance(_fitted(estimator, _WRAPPERS[kind]))


def _steps(estimator: Any) -> list[Any]:
    if _kind(estimator) in _WRAPPERS:
        return _steps(_fitted(estimator, _WRAPPERS[_kind(estimator)]))
    if _kind(estimator) == "Pipeline":
        return [inner for _, step in estimator.steps for inner in _steps(step)]
    return [] if estimator in (None, "passthrough") else [estimator]


def _predict(build: Builder, estimator: Any, x: Sequence[int]) -> list[int]:
    *transformers, last = _steps(estimator)
    for step in transformers:
        x = _transform(build, step, x)
    if _kind(last) == "MultiOutputRegressor":
        return [y for each in _fitted(last, "estimators_") for y in _predict(build, each, x)]
    if _kind(last) == "TransformedTargetRegressor":
        scaled = _predict(build, _fitted(last, "regressor_"), x)
        return [
            affine(build, y, 1 / scale, centre)
            for y, (centre, scale) in zip(scaled, _scaling(last.transformer_, len(scaled)), strict=True)
        ]
    if _kind(last) not in _LINEAR:
        raise InputError(f"the last step, {_kind(last)}, is not a linear regressor whose formula is known")

    import numpy as np

    rows = np.atleast_2d(_fitted(last, "coef_"))
    _check_width(last, len(x))
    return [
        build.add([build.const(exact(intercept)), *map(build.scale, x, map(exact, row))])
        for row, intercept in zip(rows, np.broadcast_to(last.intercept_, len(rows)), strict=True)
    ]


def _check_width(step: Any, count: int) -> None:
    if _fitted(step, "n_features_in_") != count:
        raise InputError(
            f"the {_kind(step)} was fitted to {step.n_features_in_} features, but is given {count}"
        )


def _transform(build: Builder, step: Any, x: Sequence[int]) -> list[int]:
    if _kind(step) == "PolynomialFeatures":
        _check_width(step, len(x))
        return list(products(build, x, step.powers_.tolist()))
    return [
        build.scale(affine(build, node, Fraction(1), -centre), scale)
        for node, (centre, scale) in zip(x, _scaling(step, len(x)), strict=True)
    ]


def _scaling(step: Any, count: int) -> list[tuple[Fraction, Fraction]]:
    """A centre and a scale for each feature, so that the step gives (x - centre) * scale."""
    kind = _kind(step)
    if kind not in _SCALERS:
        readable = ", ".join(_SCALERS)
        raise InputError(
            f"the step {kind} is not read as a polynomial; only PolynomialFeatures, {readable} are"
        )
    if getattr(step, "clip", False):
        raise InputError(f"the step {kind} has clip=True, which is not a polynomial")
    _check_width(step, count)
    scales = [Fraction(1)] * count if step.scale_ is None else [exact(value) for value in step.scale_]
    if kind == "MinMaxScaler":
        return [(-exact(low) / scale, scale) for low, scale in zip(step.min_, scales, strict=True)]
    centres = step.mean_ if getattr(step, "with_mean", False) else getattr(step, "center_", None)
    centres = [0] * count if centres is None else centres
    return [(exact(centre), 1 / scale) for centre, scale in zip(centres, scales, strict=True)]

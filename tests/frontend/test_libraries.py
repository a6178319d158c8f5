"""sympy, numpoly, chaospy and scikit-learn objects, each against its own library's evaluation."""

from importlib import import_module

import numpy as np
import pytest
from frontend.support import values

from polyrelu.frontend import read, read_eps
from polyrelu_runtime import InputError

pytestmark = pytest.mark.ecosystem
X = np.random.default_rng(0).uniform([1, -5, 100], [2, 5, 300], (60, 3))
Y = np.column_stack([X[:, 0] * X[:, 1] + np.sin(X[:, 2] / 100), X[:, 0] ** 2 * X[:, 2]])


@pytest.fixture
def sympy():
    return import_module("sympy")


def sk(name, *args, **options):
    """A scikit-learn estimator by its name."""
    return dict(import_module("sklearn.utils").all_estimators())[name](*args, **options)


def pipeline(*steps):
    return import_module("sklearn.pipeline").make_pipeline(*steps)


def test_sympy_expressions_and_matrices(sympy):
    big, x2, x10 = symbols = sympy.symbols("E x2 x10")
    first = (x10 + 0.1 * x2) ** 5 / sympy.sqrt(3) - sympy.pi * big * x2 + sympy.Rational(1, 3)
    matrix = sympy.Matrix([[first, 2], [sympy.horner(x2**3 + x2 + 1), sympy.chebyshevt(5, big)]])
    expected = np.array([sympy.lambdify(symbols, matrix)(*point).ravel() for point in X])
    for source, columns in [(first, 1), (matrix, 4), (sympy.ImmutableMatrix(matrix), 4), (list(matrix), 4)]:
        problem = read(source).problem
        assert problem.variables == ("E", "x2", "x10")
        np.testing.assert_allclose(values(problem, X), expected[:, :columns], rtol=1e-12)


def test_a_sympy_poly_orders_the_inputs_by_its_generators(sympy):
    a, x, y = sympy.symbols("a x y")
    poly = sympy.Poly(a * x**2 * y - y / 3, y, x)
    problem = read(poly).problem
    assert problem.variables == ("y", "x", "a")
    np.testing.assert_allclose(values(problem, X)[:, 0], sympy.lambdify((y, x, a), poly.as_expr())(*X.T))


def test_sympy_names_are_matched_and_never_split(sympy):
    x, xy = sympy.IndexedBase("x"), sympy.Symbol("xy")
    problem = read(x[1] - 2 * xy, variables=[xy, x[1]]).problem
    assert (problem.variables, values(problem, [[1, 5]])) == (("xy", "x[1]"), 3)
    with pytest.raises(InputError, match="variables are xy"):
        read(xy**2, variables="x")


def test_sympy_refusals(sympy):
    x = sympy.Symbol("x")
    for source, cause in [
        (sympy.gamma(x) + x, "gamma is not part"),
        (sympy.Function("sin")(x), "sin is not part"),
        (sympy.floor(x), "floor is discontinuous"),
        (sympy.Piecewise((x, x > 0), (1, True)), "Piecewise is discontinuous"),
        (sympy.Function("g")(x), "g is not part"),
        (1 / x, "undefined at x=0"),
        (sympy.sqrt(x), "undefined at x=-1"),
        (sympy.I * x, "imaginary"),
        (sympy.oo * x, "Infinity"),
        (sympy.Float(2) ** 10**6 * x, "bits"),
        (sympy.Eq(x**2, 1), "Equality"),
        (x + sympy.Symbol("x", positive=True), "two different sympy symbols"),
        (sympy.Poly(x**2 + 1, modulus=2), "not a real polynomial"),
        (x * sympy.Symbol("A", commutative=False), "does not commute"),
    ]:
        with pytest.raises(InputError, match=cause):
            read(source)


def test_numpoly_puts_q10_after_q2():
    q = import_module("numpoly").variable(12)
    array = import_module("numpoly").polynomial([q[10] * q[2] ** 2 - 0.5, 3 * q[11] + q[0]])
    problem, points = read(array).problem, np.random.default_rng(1).normal(size=(5, 12))
    assert problem.variables == tuple(f"q{k}" for k in range(12))
    np.testing.assert_allclose(values(problem, points), array(*points.T).T)


def test_a_chaospy_expansion():
    chaospy = import_module("chaospy")
    joint = chaospy.J(chaospy.Uniform(1, 2), chaospy.Normal(0, 2), chaospy.Uniform(100, 300))
    fitted = chaospy.fit_regression(chaospy.generate_expansion(3, joint), X.T, Y[:, 0])
    problem = read(fitted, variables="a,b,c", data=X).problem
    np.testing.assert_allclose(values(problem, X)[:, 0], fitted(*X.T), atol=1e-9)


@pytest.mark.parametrize(
    ("scaler", "options"),
    [
        ("StandardScaler", {}),
        ("StandardScaler", {"with_mean": False}),
        ("StandardScaler", {"with_std": False}),
        ("MinMaxScaler", {"feature_range": (-1, 2)}),
        ("MaxAbsScaler", {}),
        ("RobustScaler", {}),
        ("RobustScaler", {"with_centering": False, "with_scaling": False}),
    ],
)
def test_scalers_on_either_side_of_the_features(scaler, options):
    steps = [sk(scaler, **options), sk("PolynomialFeatures", 2), "passthrough", sk(scaler, **options)]
    model = pipeline(*steps, sk("Ridge")).fit(X, Y)
    problem = read(model, data=X).problem
    np.testing.assert_allclose(values(problem, X), model.predict(X), atol=1e-8)
    np.testing.assert_array_equal(np.array(problem.box, float).T, [X.min(axis=0), X.max(axis=0)])


@pytest.mark.filterwarnings("ignore")
def test_linear_models_and_their_wrappers():
    names = ("LinearRegression", "LassoCV", "BayesianRidge", "HuberRegressor", "SGDRegressor", "LinearSVR")
    cases = [(sk(name), Y[:, 0]) for name in (*names, "RANSACRegressor")] + [
        (sk("LinearRegression", fit_intercept=False), Y),
        (sk("MultiOutputRegressor", sk("Ridge")), Y),
        (sk("GridSearchCV", sk("Ridge"), {"alpha": [0.1, 1]}), Y),
        (sk("TransformedTargetRegressor", sk("Ridge"), transformer=sk("MinMaxScaler")), Y),
    ]
    for last, targets in cases:
        features = pipeline(sk("StandardScaler"), sk("PolynomialFeatures", (2, 3), interaction_only=True))
        model = pipeline(features, last).fit(X, targets)
        found = values(read(model, domain=(0, 1)).problem, X)
        np.testing.assert_allclose(found, model.predict(X).reshape(len(X), -1), atol=1e-8, err_msg=str(last))


def test_feature_names_keep_their_order():
    frame = import_module("pandas").DataFrame(X, columns=["speed", "angle (deg)", "T"])
    model = pipeline(sk("PolynomialFeatures", 2), sk("LinearRegression")).fit(frame, Y)
    for options in [{"data": frame.iloc[:, ::-1]}, {"domain": dict.fromkeys(sorted(frame), (0, 1))}]:
        problem = read(model, **options).problem
        assert problem.variables == tuple(frame)
        np.testing.assert_allclose(values(problem, X), model.predict(frame), atol=1e-8)
    reordered = read(model, variables=list(frame)[::-1], data=frame).problem
    np.testing.assert_allclose(values(reordered, X[:, ::-1]), model.predict(frame), atol=1e-8)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_refusals():
    class Clipped(type(sk("Ridge"))):
        def predict(self, x):
            return super().predict(x).clip(0)

    for steps, cause in [
        ([sk("SplineTransformer"), sk("Ridge")], "SplineTransformer"),
        ([sk("MinMaxScaler", clip=True), sk("Ridge")], "clip=True"),
        ([sk("PoissonRegressor")], "PoissonRegressor"),
        ([sk("RidgeClassifier")], "RidgeClassifier"),
        ([sk("PolynomialFeatures")], "the last step, PolynomialFeatures"),
        ([sk("TransformedTargetRegressor", func=np.log1p, inverse_func=np.expm1)], "FunctionTransformer"),
        ([Clipped()], "Clipped"),
    ]:
        with pytest.raises(InputError, match=cause):
            read(pipeline(*steps).fit(X, (X[:, 1] > 0) * 1.0), data=X)
    with pytest.raises(InputError, match="not fitted"):
        read(pipeline(sk("StandardScaler"), sk("Ridge")), data=X)
    with pytest.raises(InputError, match="needs a box"):
        read(sk("Ridge").fit(X, Y))


def test_feature_names_are_found_at_any_depth():
    frame = import_module("pandas").DataFrame(X, columns=["speed", " angle", "T"])
    model = pipeline("passthrough", pipeline("passthrough", sk("RANSACRegressor", random_state=0)))
    scaled = sk("TransformedTargetRegressor", model, transformer=sk("StandardScaler"))
    for outer in (model, sk("MultiOutputRegressor", model), scaled):
        problem = read(outer.fit(frame, Y), data=frame.iloc[:, ::-1]).problem
        assert problem.variables == ("speed", "angle", "T")
        np.testing.assert_allclose(values(problem, X), outer.predict(frame), atol=1e-8)


@pytest.mark.parametrize("columns", [[0, 1, 2], [2, 0, 1], [1990, 2000, 2010]])
def test_numbered_columns_count_by_position_as_in_scikit_learn(columns):
    frame = import_module("pandas").DataFrame(X, columns=columns)
    problem = read(sk("Ridge").fit(frame, Y), data=frame).problem
    np.testing.assert_array_equal(np.array(problem.box, float).T, [X.min(axis=0), X.max(axis=0)])
    assert read("t^2", data=frame[columns[0]]).problem.box == problem.box[:1]


@pytest.mark.filterwarnings("ignore")
def test_a_model_is_compared_with_its_own_predictions():
    years = np.linspace(1990, 2020, 60)[:, None]  # whose powers cancel to a few digits
    model = pipeline(sk("PolynomialFeatures", 6), sk("StandardScaler"), sk("Ridge", 0, solver="svd"))
    model.fit(years, np.sin(years / 3))
    found = values(read(model, data=years).problem, years)
    np.testing.assert_allclose(found[:, 0], model.predict(years).ravel(), atol=0.1)

    model = sk("Ridge").fit(X, Y)
    honest = model.predict
    model.predict = lambda x: honest(x) * [1, 1.000001]
    with pytest.raises(InputError, match="for f1, but its coefficients give"):
        read(model, data=X)


def test_sympy_and_numpoly_are_compared_with_their_own_values(sympy):
    x, y = sympy.symbols("x y")
    with pytest.raises(InputError, match="cannot evaluate itself"):
        read(sympy.Function("Mul")(x, y))
    array = import_module("numpoly").variable(2)
    shifted = type("Shifted", (type(array),), {"__call__": lambda self, **point: array(**point) + 1})
    with pytest.raises(InputError, match="the object gives"):
        read(array.view(shifted))


def test_an_element_of_a_sympy_ring_keeps_its_names(sympy):
    _, y, x = sympy.ring("y,x", sympy.QQ)
    problem = read(y**2 - x / 2, domain={"x": (0, 1), "y": (0, 2)}).problem
    assert (problem.variables, values(problem, [[3, 4]])) == (("y", "x"), 7)


def test_labels_are_never_taken_for_values_or_passed_over():
    pandas = import_module("pandas")
    frame = pandas.DataFrame(X[:, :2], columns=["x", "y"])
    for source in (frame, [frame], frame.x, frame.columns, pandas.Series({"u": "x^2"})):
        with pytest.raises(InputError, match=r"is not a formula; fit a model|its type is Index"):
            read(source)
    with pytest.raises(InputError, match="neither a range nor"):
        read("x*y", domain=pandas.DataFrame([[5, 6], [7, 8]]))
    sides = pandas.Series({"y": (0, 1), "x": (2, 3)})
    assert read("x*y", variables="x,y", domain=sides).problem.box == ((2, 3), (0, 1))
    assert read_eps(pandas.Series({"b": 1, "a": 2}), ["a", "b"]) == (2, 1)

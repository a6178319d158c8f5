"""The tables of parameters and of error add up, and put each share where it belongs."""

import json
from math import fsum

import pytest

import polyrelu
from polyrelu.views.table import Table


def accounts(cli, *arguments):
    return json.loads(cli("inspect", *arguments, "--json"))


@pytest.mark.parametrize("name", ["camel", "chains", "spline", "tangle", "mixed", "rewritten"])
def test_a_saved_models_rows_sum_to_its_size_and_bound(name, request, cli):
    model = request.getfixturevalue(name)
    model.save("model.onnx")
    data = accounts(cli, "model.onnx")
    stored = [int((weight != 0).sum() + (bias != 0).sum()) for weight, bias in model.layers]
    assert [row["computing"] + row["carrying"] + row["output"] for row in data["layers"]] == stored
    errors = [row["error"] for row in data["budget"]["f"]]
    assert min(errors) >= 0 and fsum(errors) == pytest.approx(model.bounds["f"], rel=1e-12)
    assert all(row["blocks"] == row["computing"] for row in data["layers"])


@pytest.mark.parametrize("name", ["chains", "mixed", "rewritten"])
def test_the_terms_add_up_to_the_file_and_a_saved_model_has_the_same(name, request, cli):
    model = request.getfixturevalue(name)
    model.save("model.onnx")
    rows = accounts(cli, "model.onnx")["terms"]
    assert rows == [pytest.approx(row) for row in model._inspection.to_json(graphs=False)["terms"]]
    wholes = {"nonzeros": model.size, "neurons": model.neurons}
    for column, whole in (wholes | {f"error in {k}": bound for k, bound in model.bounds.items()}).items():
        figures = [row[column] or 0 for row in rows]
        assert min(figures) >= 0 and fsum(figures) == pytest.approx(whole, rel=1e-12)


def test_each_term_has_its_own_knots_and_lanes(mixed):
    rows = {row["term"]: row for row in mixed._inspection.to_json(graphs=False)["terms"]}
    curve, product, kink = rows["cos(th)"], rows["v*cos(th)"], rows["abs(v - 1)"]
    assert [row["node"] for row in (curve, product, kink)] == ["curve %2", "product %3", "kink %6"]
    assert curve["folds"] >= 1 and curve["knots"] > 2 * curve["folds"]
    assert (product["lanes"], product["knots"]) == (2, None)
    # A weight, a bias, and the weight by which it is read.
    assert (kink["knots"], kink["nonzeros"], kink["error in f"]) == (1, 3, None)


def test_a_curves_share_is_its_own_error_times_its_sensitivity(cli):
    """On these ranges the sensitivities are plain: 1 for the outer curve, and its slope e for the inner."""
    data = accounts(cli, "exp(sin(x) + y) + 5*abs(y)", "--domain", "x=0:1.5", "--domain", "y=-1:0", "-O0")
    rows = {row["term"]: row for row in data["budget"]["f"] if row["source"].startswith("curve")}
    assert rows["exp(sin(x) + y)"]["sensitivity"] == pytest.approx(1)
    assert 1 <= rows["sin(x)"]["sensitivity"] <= 2.72
    for row in rows.values():
        assert row["error"] == pytest.approx(row["own error"] * row["sensitivity"], 0.25)


def test_a_norms_error_is_its_last_angle(rewritten):
    norm = rewritten._inspection.budgets["f"].to_json()[0]
    assert norm["source"].startswith("norm") and norm["own error"] == pytest.approx(norm["error"], 0.01)


@pytest.mark.parametrize(
    "arguments",
    [["0"], ["3"], ["2*x - y"], ["x*y", "--clamp"], ["x*y/1000", "--eps", "0.1", "--strategy", "textbook"]],
)
def test_small_budgets_sum_to_the_bound(arguments, cli):
    data = accounts(cli, *arguments, "-O0")
    assert fsum(row["error"] for row in data["budget"]["f"]) == pytest.approx(data["bound"]["f"], rel=1e-12)


def test_a_squares_share_follows_its_sensitivity(cli):
    """Every lane has one error e. x² has 1/4 of a square, and the product with y passes that on times |y|."""
    data = accounts(cli, "x^2*y + 8*z^2", "--domain", "-1:1", "--strategy", "textbook", "--eta", "0.001")
    rows = [row for row in data["budget"]["f"] if row["source"].startswith("square")]
    assert rows[0]["term"] == "z^2" and sorted(row["term"] for row in rows[1:]) == ["x^2", "x^2*y", "x^2*y"]
    assert [row["sensitivity"] for row in rows] == pytest.approx([2, 0.25, 0.25, 0.25])
    assert [row["error"] for row in rows] == pytest.approx(
        [row["own error"] * row["sensitivity"] for row in rows], 0.01
    )


def test_a_splines_error_is_its_fit(spline, cli):
    spline.save("spline.onnx")
    fit = accounts(cli, "spline.onnx")["budget"]["f"][0]
    assert fit["source"].startswith(("curve", "dropped terms and fit")) and fit["error"] > 0.9 * spline.bound


def test_the_theorem_is_itemised(cli):
    data = accounts(cli, "x^2*y - 3*x*y + y", "--strategy", "textbook", "--eta", "0.01")["textbook"]
    rows = {row["monomial"]: (row["c"], row["blocks"], row["|c|(k-1)eta"]) for row in data["monomials"]["f"]}
    assert rows == {"x^2*y": (1, 2, 0.02), "x*y": (-3, 1, 0.03), "y": (1, 0, 0)}
    assert (data["blocks"], data["theorem_bound"]) == (3, 0.05)


def test_the_textbook_is_counted_far_below_float64(cli):
    """A level quarters η and always costs the same, so proven networks say what a finer one must count."""
    a, b, fine = (
        accounts(cli, "x^2 + 3*x*y + y + 2", "--strategy", "textbook", "--eta", 0.1 / 4**k)
        for k in (2, 3, 83)
    )
    assert a["bound"] and b["bound"] and fine["bound"] is None
    for figure in ("size", "neurons", "depth"):
        assert fine[figure] == b[figure] + 80 * (b[figure] - a[figure])
    assert "counted, not proven" in cli("inspect", "x^2*y", "--strategy", "textbook", "--eps", "1e-50")


def test_outputs_past_the_sixteenth_are_shown_when_named(cli):
    text = "\n".join(f"p{k} = {k + 1}*x^2" for k in range(20))
    assert "4 more outputs are not shown" in cli("inspect", text, "-O0")
    assert list(accounts(cli, text, "-O0", "--only", "p19")["budget"]) == ["p19"]
    with pytest.raises(polyrelu.InputError, match="no output named 'q'"):
        cli("inspect", text, "--only", "q")


def test_a_shortened_table_still_adds_up():
    table = Table("t", ("row", "n"), [(f"r{k}", k) for k in range(1, 6)], ("n",), kept=1)
    cells = [line.rsplit(None, 1) for line in table.text(3).splitlines()[2:]]
    assert [(label.strip(), n) for label, n in cells] == [
        ("r1", "1"),
        ("3 more", "9"),
        ("r5", "5"),
        ("total", "15"),
    ]

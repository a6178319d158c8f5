"""Drawings, plots and notebook displays."""

import io
import re
from xml.etree import ElementTree

import numpy as np
import pytest

import polyrelu
from polyrelu.views.plots import chart
from polyrelu.views.samples import Sampler

pytestmark = pytest.mark.ecosystem
SVG = "{http://www.w3.org/2000/svg}"


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter(f"{SVG}text")]


def test_svg_needs_no_graphviz_on_the_path(cli, monkeypatch):
    monkeypatch.setenv("PATH", "")
    labels = texts(cli("inspect", "x^2*y", "-O0", "--format", "svg"))
    assert sum(label.startswith("after ") for label in labels) == 7


def test_a_large_network_is_summarised_without_losing_a_neuron(tangle):
    svg = tangle.stages["pad"].to_svg()
    assert tangle.neurons > 2000 and svg.count("<rect") < 20 and "(summarised)" in svg
    counts = re.findall(r"([\d,]+) neuron", " ".join(texts(svg)))
    assert sum(int(count.replace(",", "")) for count in counts) == tangle.neurons


def test_boxes_neither_overlap_nor_leave_the_drawing(camel):
    for stage in camel.stages.values():
        root = ElementTree.fromstring(stage.to_svg())
        rectangles = root.findall(f".//{SVG}g[@class]/{SVG}rect")
        x, y, w, h = np.array(
            [[float(r.get(key)) for key in ("x", "y", "width", "height")] for r in rectangles]
        ).T
        across, down = x[:, None] < x + w, y[:, None] < y + h
        assert (across & across.T & down & down.T).sum() == len(x)
        assert min(x) >= 0 and max(x + w) <= int(root.get("width")) and max(y + h) <= int(root.get("height"))


def test_names_stay_text(odd_name):
    import pygraphviz

    model = polyrelu.compile({odd_name[:15]: "x*y"}, eps=0.1, effort=0)
    stage = model.stages["pad"]
    by_graphviz = pygraphviz.AGraph(string=stage.to_dot()).draw(format="svg", prog="dot")
    for svg in (stage.to_svg(), by_graphviz):
        assert f"output {odd_name[:15]}" in texts(svg)
    model.plot().savefig(io.BytesIO())  # as mathematics, $_$ would not parse


def test_the_curve_is_the_networks_error(spline):
    error, top, bottom, mark = spline.plot().axes[1].lines
    x = error.get_xdata()
    assert mark.get_xdata() == x[abs(error.get_ydata()).argmax()]
    np.testing.assert_allclose(error.get_ydata(), spline(x[:, None])[:, 0] - (x**7 - x**4 + x**3), atol=1e-12)
    assert (top.get_ydata()[0], bottom.get_ydata()[0]) == (spline.bound, -spline.bound)


def test_cancellation_in_the_text_is_not_plotted_as_error():
    model = polyrelu.compile("(x + 1e9)^2 - 1e18 - 2e9*x + x^512/1e6", eps=0.01, effort=0)
    assert abs(model.plot().axes[1].lines[0].get_ydata()).max() <= model.bound


def test_the_heat_map_has_x_across_and_its_colours_end_at_the_bound():
    model = polyrelu.compile("x^2 + 10*y", domain={"x": (0, 1), "y": (2, 3)}, effort=0)
    polynomial, _, error = (axes.images[0] for axes in model.plot().axes if axes.images)
    assert polynomial.get_extent() == [0, 1, 2, 3] and polynomial.origin == "lower"
    assert polynomial.get_array()[0, -1] == pytest.approx(21)
    assert error.get_clim() == (-model.bound, model.bound)
    assert 0.5 * model.bound < abs(error.get_array()).max() <= model.bound


def test_slices_follow_the_variables_that_matter():
    model = polyrelu.compile("p = a + b + c + d + e + g\nq = b^2 + g^2", effort=0)
    assert [axes.get_xlabel() for axes in model.plot("q").axes[:-1]] == ["b", "b", "g", "g"]
    with pytest.raises(polyrelu.InputError, match="the outputs are p, q"):
        model.plot("r")


@pytest.mark.parametrize("name", ["spline", "mixed", "rewritten", "tangle"])
def test_the_largest_error_covers_every_plot_and_is_at_its_point(name, request):
    model = request.getfixturevalue(name)
    found = chart(Sampler(model.proof, model.to_bytes()), len(model.outputs) - 1)
    plots = [plot for column in found.columns for plot in column if plot.title == "network − formula"]
    plotted = [abs(plot.shading.values if plot.shading else plot.lines[0].y).max() for plot in plots]
    # Every slice runs through the point.
    assert plotted == pytest.approx([found.largest] * len(plots), 1e-3) and max(plotted) <= found.largest
    point = [[float(pair.partition(" = ")[2]) for pair in found.point.split(", ")]]
    error = (model(point) - model.stages["lower"](point))[0, -1]
    assert abs(error) == pytest.approx(found.largest, 0.01) and found.largest <= found.bound


def test_a_root_that_ends_with_the_box_is_plotted():
    model = polyrelu.compile("sqrt(0.01 - x^2)", domain=("-0.1", "0.1"), eps=0.002, effort=0)
    assert abs(model.plot().axes[1].lines[0].get_ydata()).max() <= model.bound


def test_jupyter_gets_html_for_a_model_and_its_stages(camel):
    from IPython.core.formatters import DisplayFormatter

    formatter = DisplayFormatter()
    shown = formatter.format(camel)[0]
    assert "error budget of f" in shown["text/html"] and shown["text/plain"] == repr(camel)
    assert all("<svg" in formatter.format(stage)[0]["text/html"] for stage in camel.stages.values())

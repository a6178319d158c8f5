"""Rewrites the command output in walkthrough.md, and the pictures: python docs/refresh.py

The pictures need the `views` and `browser` extras, and chromium on PATH.
"""

import re
import shlex
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from typer.testing import CliRunner

import polyrelu
from polyrelu.cli import app

DOCS = Path(__file__).resolve().parent
WALKTHROUGH = DOCS / "walkthrough.md"
PICTURED = DOCS.parent / "benchmarks/cases/six-hump-camel.json"


def run(*arguments: str) -> str:
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def refreshed(page: str) -> str:
    """The page, with what each `$ polyrelu` line prints today. The commands share one empty folder."""
    with TemporaryDirectory() as folder, chdir(folder):
        return re.sub(
            r"^\$ polyrelu (.*)\n(?:(?!```|\$ ).*\n)*",
            lambda found: f"$ polyrelu {found[1]}\n{run(*shlex.split(found[1]))}",
            page,
            flags=re.MULTILINE,
        )


def take_picture(path: Path) -> None:
    """The report down to the end of its passes, in a palette to keep the file small."""
    from PIL import Image
    from playwright.sync_api import sync_playwright

    with TemporaryDirectory() as folder, sync_playwright() as driver:
        report = Path(folder, "report.html")
        run("report", str(PICTURED), "-o", str(report))
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 800})
        page.goto(report.as_uri())
        page.get_by_role("button", name="pad").click()
        bottom = page.locator("#after-pad .drawing").evaluate(
            "e => e.getBoundingClientRect().bottom + scrollY"
        )
        page.screenshot(path=path, full_page=True, clip={"x": 0, "y": 0, "width": 1200, "height": bottom + 6})
    Image.open(path).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3).save(
        path, optimize=True
    )


def draw_example(path: Path) -> None:
    """A function with its network's values, and that network's neurons and nonzero weights."""
    from matplotlib.figure import Figure

    model = polyrelu.compile("sin(x)", domain="0:6*pi", eps=0.05)
    figure = Figure((10, 3), dpi=100, layout="constrained")
    values, wiring = figure.subplots(1, 2, width_ratios=[3, 2])
    x = np.linspace(*model.domain["x"], 2000)
    band = np.sin(x) - model.bound, np.sin(x) + model.bound
    values.fill_between(x, *band, color="#bcd7f0", label=f"sin x ± {model.bound}, the proven bound")
    values.plot(x, model(x[:, None]), color="#123f68", lw=1, label="the network")
    values.set(xlabel="x", ylim=(-1.15, 1.5), xlim=model.domain["x"], yticks=[-1, 0, 1])
    values.legend(ncols=2, frameon=False, loc="upper left")
    values.spines[["top", "right"]].set_visible(False)

    heights = [np.arange(n) - (n - 1) / 2 for n in (1, *(len(bias) for _, bias in model.layers))]
    for k, (weight, _) in enumerate(model.network.layers):
        for row, column in zip(*weight.nonzero(), strict=True):
            colour = "#2b7bba" if weight[row, column] > 0 else "#d9652b"
            wiring.plot([k, k + 1], [heights[k][column], heights[k + 1][row]], color=colour, lw=1)
    for k, layer in enumerate(heights):
        wiring.plot(np.full(len(layer), k), layer, "o", mec="#123f68", mfc="white", ms=14)
    for k, name in ((0, "x"), (model.depth, "y")):
        wiring.text(k, 0, name, ha="center", va="center")
    wiring.set_title(f"{model.neurons} ReLUs, {model.size} nonzero weights and biases", size=10)
    wiring.margins(0.08, 0.2)
    wiring.axis("off")
    figure.savefig(path)


if __name__ == "__main__":
    WALKTHROUGH.write_text(refreshed(WALKTHROUGH.read_text("utf-8")), "utf-8")
    draw_example(DOCS / "example.png")
    take_picture(DOCS / "report.png")

"""Rewrites the command output in walkthrough.md, and retakes report.png: python docs/refresh.py

The picture needs the `views` and `browser` extras, and chromium on PATH.
"""

import re
import shlex
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from typer.testing import CliRunner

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


if __name__ == "__main__":
    WALKTHROUGH.write_text(refreshed(WALKTHROUGH.read_text("utf-8")), "utf-8")
    take_picture(DOCS / "report.png")

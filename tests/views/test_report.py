"""The report, in a real browser with no network."""

import shutil
from pathlib import Path

import pytest

import polyrelu
from polyrelu.passes import NAMES as PASSES

pytestmark = pytest.mark.ecosystem


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on PATH; .ci/install-browser installs it"
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def opened(browser):
    """Opens a report. Afterwards, it must have logged nothing and asked for nothing but itself."""
    page, logged, requested = browser.new_page(offline=True), [], []
    page.on("console", lambda message: logged.append(message.text))
    page.on("pageerror", logged.append)
    page.on("request", lambda request: requested.append(request.url))

    def show(path):
        page.goto(Path(path).resolve().as_uri())
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return page

    yield show
    assert logged == [] and [url for url in requested if not url.startswith("data:")] == [page.url]
    page.close()


def test_the_reader_steps_through_every_pass(cli, opened):
    cli("report", "x^2*y", "--eps", "0.01", "-O0")
    page = opened("polyrelu.html")
    forward = page.get_by_label("next pass")
    for name in PASSES:
        assert page.locator("#passes .panel:visible").get_attribute("id") == f"after-{name}"
        assert page.locator("#passes .box:visible").count() >= 4
        if name != "count":
            forward.click()
    assert forward.is_disabled()
    page.get_by_role("button", name="budget").press("ArrowLeft")
    assert page.locator("#after-pad").is_visible()


def test_a_click_follows_a_product_to_its_lanes(chains, tmp_path, opened):
    chains.report(tmp_path / "chains.html")
    page = opened(tmp_path / "chains.html")
    page.get_by_role("button", name="schedule").click()
    page.locator("#after-schedule .mul", has_text="x^2*y").click()
    lanes = page.locator("#after-pad .square.followed").all_text_contents()
    assert len(lanes) == 2 and all("for x^2*y" in lane for lane in lanes)


def test_a_saved_model_opens_with_its_claim_beside_the_textbook(camel, cli, opened):
    camel.save("camel.onnx")
    cli("report", "camel.onnx")
    page = opened("camel.html")
    textbook = polyrelu.compile(
        "4*x^2 - 2.1*x^4 + x^6/3 + x*y - 4*y^2 + 4*y^4", domain=camel.domain, eps=0.5, strategy="textbook"
    )
    header = page.inner_text("header")
    for figure in (repr(camel.bound), f"{camel.size:,} nonzeros", f"textbook {textbook.size:,} "):
        assert figure in header
    assert page.locator(".patterns figure").count() == camel.depth
    cells = page.locator(".patterns path").evaluate_all("paths => paths.map((p) => p.getAttribute('d'))")
    assert "".join(cells[1::3] + cells[2::3]).count("M") == camel.size


def test_each_output_has_a_tab_and_its_name_stays_text(odd_name, tmp_path, opened):
    polyrelu.compile({"p": "x*y*z", odd_name: "x^2"}, effort=0).report(tmp_path / "two.html")
    page = opened(tmp_path / "two.html")
    page.get_by_role("button", name=odd_name).click()
    assert page.locator("#error caption:visible").inner_text() == f"error budget of {odd_name}"
    assert page.locator("b").count() == 0


def test_a_construction_with_real_weights_claims_no_proof(cli, opened):
    cli("report", "x^2*y", "--strategy", "textbook", "--eps", "1e-50")
    page = opened("polyrelu.html")
    assert "not proven" in page.inner_text("h1") and "6.667e-51" in page.inner_text("#error")

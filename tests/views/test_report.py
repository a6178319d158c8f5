"""The report, in a real browser with no network."""

import re
import shutil
from pathlib import Path

import pytest

import polyrelu
from polyrelu.passes import NAMES as PASSES

pytestmark = pytest.mark.ecosystem
# Each word on show: its text, its height in pixels, and the lines that it takes.
TEXT_SIZES = r"""() => {
    const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), found = [];
    while (texts.nextNode()) {
        for (const word of texts.currentNode.data.matchAll(/[\d.]+e-\d+|[a-z]{2,}/g)) {
            const range = new Range();
            range.setStart(texts.currentNode, word.index);
            range.setEnd(texts.currentNode, word.index + word[0].length);
            const lines = range.getClientRects();
            if (lines.length) found.push([word[0], lines[0].height, lines.length]);
        }
    }
    return found;
}"""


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
    forward.press("Enter")
    assert forward.get_attribute("aria-disabled") == "true"
    assert page.evaluate("document.activeElement.ariaLabel") == "next pass"
    page.get_by_role("button", name="budget").press("ArrowLeft")
    assert page.locator("#after-pad").is_visible()


def test_a_click_follows_a_product_to_its_lanes(chains, tmp_path, opened):
    chains.report(tmp_path / "chains.html")
    page = opened(tmp_path / "chains.html")
    page.get_by_role("button", name="schedule").click()
    page.locator("#after-schedule .mul", has_text="x^2*y").click()
    lanes = page.locator("#after-pad .square.followed").all_text_contents()
    assert len(lanes) == 2 and all("for x^2*y" in lane for lane in lanes)


def marked(page, stage):
    return page.locator(f"#after-{stage} .followed").evaluate_all(
        "boxes => boxes.map((box) => box.ariaLabel)"
    )


def choose(page, stage, label):
    """By keyboard."""
    page.get_by_role("button", name=stage, exact=True).click()
    page.get_by_role("button", name=re.compile(label)).press("Enter")


def test_a_product_in_a_sum_leads_to_its_own_squares_and_back(cli, opened):
    cli("report", "dy = x*(28 - z) - y; dz = x*y - 8/3*z", "-O0")
    page = opened("polyrelu.html")
    choose(page, "lower", r"mul, x\*y$")
    for stage in PASSES[2:]:
        squares = [label for label in marked(page, stage) if "square" in label]
        assert len(squares) == 2 and all("for x*y" in label for label in squares)
    page.get_by_role("button", name="pad").click()
    page.locator("#after-pad .square", has_text="for x*(28 - z)").first.click()
    assert [label.partition(", ")[2] for label in marked(page, "lower")] == ["x*(28 - z)"]
    choose(page, "lower", "input, z$")
    assert "input z" in marked(page, "pad") and not any("square" in label for label in marked(page, "pad"))


def test_a_curve_leads_to_its_knots(mixed, tmp_path, opened):
    mixed.report(tmp_path / "mixed.html")
    page = opened(tmp_path / "mixed.html")
    choose(page, "lower", r"cos, cos\(th\)$")
    labels = marked(page, "pad")
    assert any("fold" in label for label in labels) and all("for cos(th)" in label for label in labels)
    assert len(labels) == page.locator("#after-pad .box", has_text="for cos(th)").count()
    assert page.get_by_role("status").inner_text().endswith(f"after {', '.join(PASSES)}.")


def test_following_passes_through_a_rewrite_and_is_offered_only_where_it_leads(rewritten, tmp_path, opened):
    rewritten.report(tmp_path / "rewritten.html")
    page = opened(tmp_path / "rewritten.html")
    choose(page, "lower", "sqrt → f")
    assert any("hypot" in label for label in marked(page, "schedule"))
    assert any("fold" in label for label in marked(page, "pad"))
    assert (
        page.locator("#after-lower .box:not([role])", has_text="x^2").count() == 2
    )  # it and its sum are gone
    alone = """boxes => boxes.filter((box) => {
        box.onclick();
        const marked = [...document.querySelectorAll('.followed')];
        return marked.every((other) => other.closest('.panel') === box.closest('.panel'));
    }).length"""
    assert page.locator(".box[role]").evaluate_all(alone) == 0


def test_tab_reaches_a_box(mixed, tmp_path, opened):
    mixed.report(tmp_path / "mixed.html")
    page = opened(tmp_path / "mixed.html")
    page.get_by_label("fit to the page").focus()
    for key in ("Tab", "Tab", "Space"):
        page.keyboard.press(key)
    assert page.locator(".box:focus").get_attribute("aria-pressed") == "true"


@pytest.mark.parametrize(("name", "width", "theme"), [("mixed", 1200, "dark"), ("rewritten", 400, "light")])
def test_axe_finds_no_fault(name, width, theme, request, tmp_path, opened):
    from axe_playwright_python.sync_playwright import Axe

    request.getfixturevalue(name).report(tmp_path / "page.html")
    page = opened(tmp_path / "page.html")
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=theme)
    page.get_by_role("button", name="pad").click()
    page.locator("details").evaluate_all("all => all.forEach((each) => (each.open = true))")
    results = Axe().run(page)
    assert results.violations_count == 0, results.generate_report()
    red = page.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
    assert (red < 128) == (theme == "dark")


def test_a_phone_can_read_it(cli, opened):
    terms = " - ".join(f"1.{k}e-07*sin(x)*y^{k % 3}" for k in range(1, 40))
    cli("report", terms, "--domain", "-1.5e-07:2.5e-07", "--rel-eps", "0.1", "-O0")
    page = opened("polyrelu.html")
    page.get_by_text("the whole formula").click()
    assert page.inner_text("header .text").count("sin(x)") == 39 > page.inner_text(".claims").count("sin(x)")
    for width in (380, 400, 420):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
        sizes = page.evaluate(TEXT_SIZES)
        assert min(height for _, height, _ in sizes) >= 10
        assert max(lines for text, _, lines in sizes if "e-" in text) == 1


def test_only_keeps_every_output_in_the_statement(rewritten, cli, opened):
    rewritten.save("model.onnx")
    cli("report", "model.onnx", "--only", "g")
    page = opened("model.html")
    assert "f = sqrt" in page.inner_text("header") and "error budget of f" not in page.content()
    assert re.search(r"It is at x = \S+, y = \S+, z = \S+\.", page.inner_text("#error"))
    assert "held at that point" in page.inner_text("#error") and page.locator(".plot .mark").count() == 4
    assert "polynomial" not in page.inner_text("body")


def test_captions_speak_only_of_what_there_is(cli, opened):
    cli("report", "exp(x)", "--eps", "0.02", "-O0")
    page = opened("polyrelu.html")
    captions = " ".join(page.locator("p, .words").all_text_contents())
    assert "One ReLU" in captions and not re.search("square|lane|level|block|textbook", captions)


def test_the_textbooks_symbols_are_explained(chains, tmp_path, opened):
    chains.report(tmp_path / "chains.html")
    words = opened(tmp_path / "chains.html").locator(".words dt").all_text_contents()
    assert {"A", "s", "m", "eta (η)", "block", "lane", "carrying"} <= set(words) and "knot" not in words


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

"""Opens the pages that `run` has made, offline and without scripts, as a desktop and a phone."""

import itertools
import os
import sys
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
MARKUP = '"><img src=x onerror=alert(1)></summary><script>alert(1)</script>&amp;'

# The lowest WCAG contrast of any text with what is behind it, and the lightness of the page.
CONTRAST = """() => {
  const light = (colour) => {
    const [r, g, b] = colour.match(/[\\d.]+/g).map((value) => value / 255)
      .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const behind = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(element.parentElement) : light(colour);
  };
  const hasText = (element) => [...element.childNodes].some((node) => node.data?.trim());
  const ratios = [...document.querySelectorAll("main *")].filter(hasText).map((element) => {
    const pair = [light(getComputedStyle(element).color) + 0.05, behind(element) + 0.05];
    return Math.max(...pair) / Math.min(...pair);
  });
  return [Math.min(...ratios), behind(document.body)];
}"""

EDGES = "parts => parts.map(part => part.getBoundingClientRect()).map(box => [box.left, box.right])"


def check_layout(page: Page, width: int, scheme: str) -> None:
    assert page.evaluate("document.documentElement.scrollWidth") <= width, "it scrolls sideways"
    contrast, lightness = page.evaluate(CONTRAST)
    assert contrast >= 4.5, f"a contrast of {contrast}"
    assert (lightness > 0.5) == (scheme == "light"), "it ignores the colour scheme"
    labels = page.locator(".ruler i").evaluate_all(EDGES)
    assert labels and all(a[1] <= b[0] for a, b in itertools.pairwise(labels)), "labels overlap"
    for left, right in page.locator(".bar i").evaluate_all(EDGES):
        assert 0 <= left < right <= width, "a part of a timeline is out of sight"
    # A wait differs from work by more than its colour.
    expect(page.locator(".wait").first).not_to_have_css("background-image", "none")
    expect(page.locator(".work").first).to_have_css("background-image", "none")


def check_few(page: Page) -> None:
    expect(page.locator(".tiles")).to_contain_text("5 finished")
    expect(page.locator("#needs code")).to_contain_text(["--max-spend"])
    expect(page.locator("#needs")).to_contain_text("Should it follow the system theme?")
    expect(page.locator("#runs details")).to_have_count(7)
    run = page.locator("#runs details", has_text="billing-api")
    failure, switch = (run.locator(kind).bounding_box() for kind in (".failure", ".switch"))
    assert failure and switch and failure["x"] + failure["width"] <= switch["x"], "marks overlap"
    expect(run.get_by_text("switched to standin small")).to_be_hidden()
    run.locator("summary").press("Enter")
    expect(run.get_by_text("switched to standin small")).to_be_visible()


def check_many(page: Page) -> None:
    expect(page.locator("#runs details")).to_have_count(300)
    expect(page.locator("#needs code:visible")).to_have_count(6)
    page.locator("#needs summary").click()
    expect(page.locator("#needs code:visible")).to_have_count(17)
    expect(page.locator("img, script")).to_have_count(0)
    run = page.locator("#runs details", has_text="onerror")
    run.locator("summary").click()
    expect(run.locator("bdi")).to_have_text(MARKUP)
    expect(run.locator("ol")).to_contain_text(f"on {MARKUP}")


def main(chromium: str, pages: str, screenshots: str | None = None) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=FLAGS, chromium_sandbox=os.geteuid() != 0
        )
        checks = {"few": check_few, "many": check_many}
        for name, width, scheme in itertools.product(checks, (1200, 360), ("light", "dark")):
            print(f"{name} runs, {width} pixels, {scheme}")
            page = browser.new_page(
                viewport={"width": width, "height": 1100},
                color_scheme=scheme,
                java_script_enabled=False,
                offline=True,
            )
            url = Path(pages, f"{name}.html").as_uri()
            page.goto(url)
            if screenshots:
                page.screenshot(path=Path(screenshots, f"{name}-{width}-{scheme}.png"))
            checks[name](page)
            check_layout(page, width, scheme)
            assert [request.url for request in page.requests()] == [url], "it fetches something"
            page.close()


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Remake the README's picture from the demo's report. It needs Playwright and Chromium."""

import argparse
import io
import shutil
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

_PHOTO = "coffee/01.png"
"""Put in the place of the page's own example, as it is easier to recognise than most crops."""

_SHOW_PHOTO = """name => {
    const shown = [...document.querySelectorAll("[popover] .detail")]
        .find(detail => detail.querySelector("figcaption").textContent.endsWith(name));
    if (shown) document.querySelector("#example .detail").replaceWith(shown);
    return document.querySelector("#example").getBoundingClientRect().bottom;
}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path, nargs="?", default=Path("out/demo/report.html"))
    parser.add_argument("--out", type=Path, default=Path("docs/images/report.png"))
    options = parser.parse_args()
    if not options.report.is_file():
        parser.error(f"There is no {options.report}. Run `make demo` first.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 1024, "height": 900}, device_scale_factor=1.25)
        page.goto(options.report.resolve().as_uri())
        bottom = page.evaluate(_SHOW_PHOTO, _PHOTO)
        shot = page.screenshot(clip={"x": 0, "y": 16, "width": 1024, "height": bottom})
    # A palette keeps the file small.
    image = Image.open(io.BytesIO(shot)).convert("RGB")
    image.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(options.out, optimize=True)


if __name__ == "__main__":
    main()

"""Remake the manual's picture of a report, from `make demo` on its sample photos. It needs Chromium."""

import argparse
import io
import shutil
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

_WIDTH = 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path, nargs="?", default=Path("out/demo/sort/report.html"))
    parser.add_argument("--out", type=Path, default=Path("docs/images/report.webp"))
    options = parser.parse_args()
    if not options.report.is_file():
        parser.error(f"There is no {options.report}. Run `make demo` first.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": _WIDTH, "height": 900}, device_scale_factor=1.25)
        page.goto(options.report.resolve().as_uri())
        # The top of the page, and below it the explanation that selecting a photo opens.
        bottom = page.evaluate("document.querySelector('#strangers').getBoundingClientRect().bottom")
        top = _image(page.screenshot(clip={"x": 0, "y": 16, "width": _WIDTH, "height": bottom}))
        page.locator("#predicted .tile").first.click()
        alone = "main { visibility: hidden; } [popover] { visibility: visible; border-radius: 0; }"
        panel = _image(page.locator(":popover-open").screenshot(style=alone))
    margin = (top.width - panel.width) // 2
    sheet = Image.new("RGB", (top.width, top.height + panel.height + 2 * margin), "#8e9298")
    sheet.paste(top)
    sheet.paste(panel, (margin, top.height + margin))
    sheet.save(options.out, quality=85)


def _image(png: bytes) -> Image.Image:
    return Image.open(io.BytesIO(png)).convert("RGB")


if __name__ == "__main__":
    main()

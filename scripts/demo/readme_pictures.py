"""Remake the README's two pictures from the demo's page. It needs Playwright and Chromium."""

import argparse
import io
import shutil
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

_PICTURES = {"count": "clicks-to-counts.webp", "sort": "pile-to-folders.webp"}
"""By the section of the page that each is taken from."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path, nargs="?", default=Path("out/demo/index.html"))
    parser.add_argument("--out", type=Path, default=Path("docs/images"), metavar="FOLDER")
    options = parser.parse_args()
    if not options.page.is_file() or 'id="count"' not in options.page.read_text("utf-8"):
        parser.error(f"{options.page} does not show the samples. Run `make demo` first, without DATA.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        tab = browser.new_page(viewport={"width": 1000, "height": 900}, device_scale_factor=2)
        tab.goto(options.page.resolve().as_uri())
        for section, name in _PICTURES.items():
            shot = tab.locator(f"#{section} figure").screenshot()
            Image.open(io.BytesIO(shot)).convert("RGB").save(options.out / name, quality=82, method=6)


if __name__ == "__main__":
    main()

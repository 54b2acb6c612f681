"""Remake the picture of docs/objects.md from scikit-image's coins. It needs Playwright and Chromium."""

import argparse
import io
import shutil
import tempfile
from pathlib import Path

import skimage.data
from PIL import Image
from playwright.sync_api import sync_playwright

from tests.labelling.running import Labelling

MARKS = """path,label,x,y,x0,y0,x1,y1
photos/coins.png,coin,,,132,105,175,147
photos/coins.png,coin,335,44,,,,
photos/coins.png,coin,46,260,,,,
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("docs/images/clicks.webp"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        Path(folder, "photos").mkdir()
        Image.fromarray(skimage.data.coins()).save(Path(folder, "photos", "coins.png"))
        Path(folder, "labels.csv").write_text(MARKS)
        page = Labelling(Path(folder), "photos", "--objects")
        try:
            page.settled()
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
            )
            tab = browser.new_page(viewport={"width": 1160, "height": 720})
            tab.goto(page.address)
            tab.locator("#finds rect").first.wait_for()
            tab.wait_for_timeout(1000)
            shot = tab.screenshot()
        finally:
            page.kill()
    Image.open(io.BytesIO(shot)).save(options.out, quality=85)


if __name__ == "__main__":
    main()

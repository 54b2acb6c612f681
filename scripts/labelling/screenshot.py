"""Remake the picture of docs/labelling.md from the demo's photographs. It needs Playwright and Chromium."""

import argparse
import io
import random
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from scripts.demo.samples import CLASSES, crops, save_crop
from tests.labelling.running import Labelling


def write_pile(folder: Path) -> list[str]:
    """The demo's crops in one folder, under names that tell nothing. Returns their classes."""
    squares = [(square, name) for name in (*CLASSES, "brick", "coffee") for square in crops(name, 4)]
    random.Random(0).shuffle(squares)
    for number, (square, _) in enumerate(squares):
        save_crop(square, folder / "pile" / f"IMG_{number:04}.png")
    return [name for _, name in squares]


def picture_of(page: Labelling, truth: list[str]) -> bytes:
    page.settled()
    for photo in page.call("lists/next")["photos"]:
        page.give(truth[photo["id"]], photo["id"])
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        tab = browser.new_page(viewport={"width": 1280, "height": 770})
        tab.goto(page.address)
        tab.locator(".card").first.wait_for()
        for card in tab.locator(".card").all()[:3]:
            tab.locator("#choices button", has_text=truth[int(card.get_attribute("data-id"))]).click()
        page.settled()
        tab.mouse.move(0, 0)
        tab.wait_for_timeout(2000)
        return tab.screenshot()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("docs/images/labelling.webp"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        truth = write_pile(Path(folder))
        page = Labelling(Path(folder), "pile", "-o", "model.h5")
        try:
            shot = picture_of(page, truth)
        finally:
            page.kill()
    Image.open(io.BytesIO(shot)).save(options.out, quality=90)


if __name__ == "__main__":
    main()

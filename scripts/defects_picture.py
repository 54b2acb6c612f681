"""Remake the picture of docs/defects.md, from made-up plates. It needs Playwright and Chromium."""

import io
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageDraw
from playwright.sync_api import sync_playwright
from scipy.ndimage import gaussian_filter

import nbnn_cli


def plate(random: np.random.Generator, kind: str) -> Image.Image:
    """Brushed metal with two holes, and perhaps a scratch or a stain of any strength."""
    metal = gaussian_filter(random.normal(0, 60, (300, 300)), (0.6, 9)) + random.uniform(140, 170)
    flaw, (x, y) = Image.new("F", (300, 300)), random.integers(70, 190, 2)
    if kind == "scratch":
        ImageDraw.Draw(flaw).line((x, y, x + random.integers(-40, 40), y + 50), 1, 2)
    elif kind == "stain":
        ImageDraw.Draw(flaw).ellipse((x, y, x + 20, y + 15), 0.6)
    metal -= random.uniform(10, 70) * gaussian_filter(np.asarray(flaw), 0.8)
    image = Image.fromarray(metal.clip(0, 255).astype(np.uint8))
    for centre in (45, 255):
        ImageDraw.Draw(image).circle((centre + random.uniform(-3, 3), centre), 18, 30, 210, 3)
    return image


def main() -> None:
    random = np.random.default_rng(0)
    with TemporaryDirectory() as scratch, sync_playwright() as playwright:
        root = Path(scratch)
        for folder, count in {"good": 20, "new/good": 10, "new/scratch": 4, "new/stain": 4}.items():
            (root / folder).mkdir(parents=True)
            for number in range(count):
                plate(random, Path(folder).name).save(root / folder / f"{number}.png")
        model = nbnn_cli.train(root / "good", root / "model.h5")
        nbnn_cli.predict(model, root / "new", None, nbnn_cli.PhotoSettings(), report=root / "report.html")
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 1024, "height": 1200})
        page.goto((root / "report.html").as_uri())
        bottom = page.evaluate("document.querySelector('#flagged .tile').getBoundingClientRect().bottom")
        shot = page.screenshot(clip={"x": 0, "y": 16, "width": 1024, "height": bottom - 8})
    Image.open(io.BytesIO(shot)).save("docs/images/defects.webp", quality=85)


if __name__ == "__main__":
    main()

"""The manual's examples, and the folders that they name."""

import re
import shlex
from pathlib import Path

import numpy as np

from tests.photos import save, texture, write_classes, write_objects

ROOT = Path(__file__).parents[1]


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def commands(text):
    """The arguments of each `nbnn` line. `label` is asked for suggestions, or it would wait for a person."""
    lines = (shlex.split(line, comments=True)[1:] for line in text.splitlines())
    return [words + ["--suggest", "2"] * (words[0] == "label") for words in lines if words]


def write_examples(folder):
    for photo in list(write_classes(folder / "photos").rglob("*.png")):
        photo.rename(photo.with_name(f"burst{int(photo.stem) // 2}_{photo.name}"))
    for seed, name in enumerate(("held-out", "more", "pile"), 1):
        write_classes(folder / name, 2, seed=seed)
    save(folder / "pile/loose.png", texture("dots", np.random.default_rng(6)))
    write_objects(folder / "street")
    (folder / "street/across").rename(folder / "street/bike")
    bike = min((folder / "street/bike").iterdir()).relative_to(folder)
    (folder / "marks.csv").write_text(f"path,label,x0,y0,x1,y1\n{bike},bike,10,10,40,40\n")
    for number, name in enumerate(("dots", "upright"), 1):
        save(folder / f"new/{number:04}.jpg", texture(name, np.random.default_rng(7)))

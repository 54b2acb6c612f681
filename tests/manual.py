"""The manual's examples, and the files that they name.

Blocks marked `sh`, `python` and `toml` are run. Commands of other programs, such as pip, are marked `bash`.
"""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np

from tests.annotation_files import voc
from tests.photos import CLASSES, save, texture, write_classes, write_objects

ROOT = Path(__file__).parents[1]


def blocks(page):
    text = (ROOT / page).read_text()
    return re.findall(r"^```(sh|python|toml)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def commands(text):
    """The arguments of each `nbnn` line. `label` must not wait for a person, nor `experiment` for SLURM."""
    lines = (shlex.split(line, comments=True)[1:] for line in text.splitlines())
    return [
        words + ["--suggest", "2"] * (words[0] == "label") + ["--dry-run"] * ("slurm" in words)
        for words in lines
        if words
    ]


def my_network(photo):
    """Stands for the reader's own network: a grid of tokens and a class token, which reveal the class."""
    noise = np.random.default_rng(list(str(photo).encode())).normal(size=(3, 3, 32))
    tokens = noise + 9 * np.eye(32)[CLASSES.index(photo.parent.name)]
    return tokens, tokens.mean(axis=(0, 1))


def write_examples(folder):
    _write_photos(folder)
    _write_objects(folder)
    _write_tables(folder)


def _write_photos(folder):
    for photo in write_classes(folder / "photos").glob("*/*"):
        (tokens := folder / "tokens" / photo.parent.name).mkdir(parents=True, exist_ok=True)
        np.savez(tokens / photo.stem, tokens=my_network(photo.relative_to(folder))[0])
    for seed, name in enumerate(("held-out", "more", "pile"), 1):
        write_classes(folder / name, 2, seed=seed)
    for seed, name in enumerate(("pile/loose.png", "query.jpg"), 5):
        save(folder / name, texture("dots", np.random.default_rng(seed)))
    for number, name in enumerate(("dots", "upright"), 1):
        save(folder / f"new/{number:04}.jpg", texture(name, np.random.default_rng(7)))
    copies = {"good": "photos/dots", "bad": "more/across"}
    for target, source in (copies | {"check/good": "held-out/dots", "check/scratch": "pile/across"}).items():
        shutil.copytree(folder / source, folder / target)


def _write_objects(folder):
    boxes = write_objects(folder / "street", 5)
    (folder / "street/masks").rename(folder / "masks")
    (folder / "street/across").rename(folder / "street/bike")
    shutil.copytree(folder / "street/bike", folder / "aerial")
    (folder / "boxes").mkdir()
    for path, box in boxes.items():
        (folder / "boxes" / f"{Path(path).stem}.xml").write_text(voc([("car", box)], (192, 144)))
    edges = ",".join(map(str, boxes["across/across00.png"]))
    (folder / "marks.csv").write_text(f"path,label,x0,y0,x1,y1\naerial/across00.png,car,{edges}\n")


def _write_tables(folder):
    numbers = np.random.default_rng(0).integers(0, 100, (60, 3)) + 150 * (np.arange(60) % 2)[:, None]
    rows = [f"{a},{b},{c},{'skin' if a >= 150 else 'other'}\n" for a, b, c in numbers]
    (folder / "colours.txt").write_text("".join(rows))
    for name, part in {"table.csv": rows[:50], "new.csv": rows[50:]}.items():
        (folder / name).write_text("length,width,colour,label\n" + "".join(part))

"""Finding defects: the time per photo, compared with the settings that release 0.2.0 used."""

import functools
import tempfile
from pathlib import Path

import nbnn_cli as api
from scripts.bench.results import Row, Section, Target
from scripts.bench.workbench import Workbench


def measure(bench: Workbench) -> Section:
    root = bench.data / "solar/tune"
    good, new = (sorted((root / name).iterdir())[: bench.size(40)] for name in ("train/good", "test/bad"))
    presets = {"Release 0.2.0": api.Preset.named("deep", deep_patches=784, deep_flaws=False), "Now": "deep"}
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as scratch:
        listing = Path(scratch, "good.csv")
        listing.write_text("path,label\n" + "".join(f'"{each}",good\n' for each in good))
        for number, (name, preset) in enumerate(presets.items()):
            model = api.Model(api.train(listing, Path(scratch, f"{number}.h5"), preset), jobs=1)
            seconds, _ = bench.timed(functools.partial(model.predict, new))
            rows.append({"Model": name, "ms per photo": 1000 * seconds / len(new)})
    before, now = (float(row["ms per photo"]) for row in rows)
    target = Target("A photo's time, against release 0.2.0's", now / before, 1, "×", at_most=True)
    return Section(f"{len(new)} solar cells against {len(good)} good ones, on one thread.", rows, [target])

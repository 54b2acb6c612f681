"""The demo's jobs on the sample photos. Each works in a subfolder of the current folder.

What a section says of its result is read from the files that the commands wrote.
"""

import json
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from nbnn_cli.core.errors import counted
from nbnn_cli.runtime.csv_files import write_csv
from scripts.demo import samples
from scripts.demo.page import Panel, Point, Section, Tile
from scripts.demo.shell import heading, nbnn, quoted, read_rows

UNKNOWN_FOLDER = "_unknown"


def count_coins() -> Section:
    title = heading("Count things from a few clicks")
    upper, lower = samples.write_coins(Path("count/marked"), Path("count/new"))
    clicks = [(f"marked/{upper.name}", "coin", x, y) for x, y in samples.CLICKS]
    write_csv(Path("count/clicks.csv"), ["path", "label", "x", "y"], clicks)
    commands = [
        nbnn(
            f"train count/marked --annotations count/clicks.csv --partial --object-size {samples.COIN_WIDTH} "
            "-o count/model.h5"
        ),
        nbnn(
            "predict count/model.h5 count/marked count/new --counts count/counts.csv --all-objects "
            "--csv count/boxes.csv --report count/report.html"
        ),
    ]
    boxes = defaultdict(list)
    for row in read_rows("count/boxes.csv"):
        if row["x0"]:
            x0, y0, x1, y1 = (float(row[side]) for side in ("x0", "y0", "x1", "y1"))
            boxes[Path(row["path"]).name].append([(x0, y0), (x1, y0), (x1, y1), (x0, y1)])
    above, below = boxes[upper.name], boxes[lower.name]
    return Section(
        "count",
        title,
        task=f"A photo of coins is cut in two. The model learns from {len(clicks)} clicks in the upper half, "
        "and the lower half is new to it. The clicks come with the demo, and are model-labelled.",
        result=f"It counted {len(below)} coins in the lower half, and {len(above)} in the upper half, "
        f"with the clicked ones. Each half has {samples.COINS_PER_HALF}.",
        commands=commands,
        links={
            "Report": Path("count/report.html"),
            "Counts": Path("count/counts.csv"),
            "Boxes": Path("count/boxes.csv"),
            "The clicks": Path("count/clicks.csv"),
        },
        panels=[
            Panel(f"Click on {len(clicks)} coins", {"": [Tile(upper, clicks=samples.CLICKS), Tile(lower)]}),
            Panel(
                f"nbnn counts {len(above) + len(below)}",
                {"": [Tile(upper, outlines=above), Tile(lower, outlines=below)]},
            ),
        ],
        try_next=(
            "To place the clicks yourself, in the browser:",
            "nbnn label count/marked count/new --objects --csv count/my-clicks.csv -o count/my-model.h5",
        ),
    )


def sort_pile(truth: dict[Path, str], preset: str) -> Section:
    """`truth` has the class of each file in sort/pile, or "" for a stranger."""
    title = heading("Sort a pile into folders")
    commands = [
        nbnn(f"train sort/examples {preset}-o sort/model.h5"),
        nbnn(
            "predict sort/model.h5 sort/pile --sort sort/sorted --csv sort/labels.csv "
            "--report sort/report.html"
        ),
    ]
    given = {Path("sort/pile", row["path"]): row["label"] for row in read_rows("sort/labels.csv")}
    known = [given[file] == name for file, name in truth.items() if name]
    strangers = [not given[file] for file, name in truth.items() if not name]
    return Section(
        "sort",
        title,
        task=f"The model learns {len(samples.CLASSES)} classes from five examples each. A class is one "
        "photo, cut into crops that share no pixel. The pile has the other crops, and two strangers that "
        "belong to no class: a cup and a rocket.",
        result=f"{sum(known)} of the {len(known)} crops went to the right folder, and {sum(strangers)} of "
        f"the {len(strangers)} strangers to {UNKNOWN_FOLDER}.",
        commands=commands,
        links={
            "Report": Path("sort/report.html"),
            "Labels": Path("sort/labels.csv"),
            "The folders": Path("sort/sorted"),
            "The examples": Path("sort/examples"),
        },
        panels=[
            Panel("A pile of photos", {"": [Tile(file) for file in truth]}),
            Panel("Sorted, from 5 examples per class", by_label({file: given[file] for file in truth})),
        ],
        try_next=(
            "With no examples to start from, label a few of the pile's photos in the browser:",
            f"nbnn label sort/pile {preset}--csv sort/my-labels.csv -o sort/my-model.h5",
        ),
    )


def by_label(labels: dict[Path, str]) -> dict[str, list[Tile]]:
    """The photos of each label, and last those that got none."""
    names = sorted(set(labels.values()), key=lambda name: (not name, name))
    return {name or UNKNOWN_FOLDER: [Tile(file) for file in labels if labels[file] == name] for name in names}


def inspect_parts() -> Section:
    title = heading("Find defects from good examples only")
    has_flaw = samples.write_parts(Path("defects/good"), Path("defects/new"))
    commands = [
        nbnn("train defects/good -o defects/model.h5"),
        nbnn(
            "predict defects/model.h5 defects/new --csv defects/found.csv --masks defects/masks "
            "--report defects/report.html"
        ),
    ]
    flagged = {
        Path("defects/new", row["path"]): row["status"] != "ok" for row in read_rows("defects/found.csv")
    }
    flawed = [flagged[file] for file in has_flaw if has_flaw[file]]
    sound = [flagged[file] for file in has_flaw if not has_flaw[file]]
    good = sorted(Path("defects/good").glob("[0-9][0-9].png"))
    inspected = [
        Tile(file, "flagged", outlines=_outlines(next(Path("defects/masks").glob(f"{file.stem}.*"))))
        if flagged[file]
        else Tile(file, "passed")
        for file in has_flaw
    ]
    return Section(
        "defects",
        title,
        task=f"The model learns from {samples.GOOD_PARTS} crops of a brick wall, and is shown no defect. "
        f"It inspects {len(has_flaw)} other crops. The scratch and the stain are fake: the demo drew them.",
        result=f"It flagged {sum(flawed)} of the {len(flawed)} crops with a drawn flaw, and {sum(sound)} "
        f"of the {len(sound)} sound ones.",
        commands=commands,
        links={"Report": Path("defects/report.html"), "Scores": Path("defects/found.csv")},
        panels=[
            Panel("Good examples", {"": [Tile(file) for file in good]}),
            Panel("nbnn outlines what is unlike them", {"": inspected}),
        ],
    )


def _outlines(mask: Path) -> list[list[Point]]:
    with Image.open(mask) as image:
        inside = (np.asarray(image) > 0).astype(np.uint8)
    contours, _ = cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [contour[:, 0].tolist() for contour in contours]


def find_similar(truth: dict[Path, str]) -> Section:
    title = heading("Find photos like this one")
    query, top = Path("sort/examples/tissue/3.png"), 6
    command = nbnn(
        f"find {quoted(query)} sort/pile --top {top} --csv find/found.csv --report find/report.html"
    )
    scores = {Path("sort/pile", row["path"]): float(row["score"]) for row in read_rows("find/found.csv")}
    alike = [file for file, name in truth.items() if name == query.parent.name]
    return Section(
        "find",
        title,
        task="One crop of the tissue is the query, and the pile from above is ranked by likeness to it. That "
        "needs no model and no labels.",
        result=f"The pile has {len(alike)} other crops of the tissue, and they took "
        f"{len(set(alike) & set(list(scores)[: len(alike)]))} of the first {len(alike)} places. The best "
        f"{top} photos are listed whether or not they match, so look for where the score drops.",
        commands=[command],
        links={"Report": Path("find/report.html"), "Ranking": Path("find/found.csv")},
        panels=[
            Panel("The query", {"": [Tile(query)]}),
            Panel(
                "nbnn ranks the pile", {"": [Tile(file, f"{score:.2f}") for file, score in scores.items()]}
            ),
        ],
    )


def run_stages(photos: Path, folder: str, describing: str, position: float) -> Section:
    """The paper's method on labelled photos. It leaves its two halves in `folder`/split.csv."""
    title = heading("The paper's method, stage by stage")
    features, split = f"{folder}/features.h5", f"--split {folder}/split.csv"
    commands = [
        nbnn(f"extract {quoted(photos)} {describing}-o {features}"),
        nbnn(f"split {features} --train 0.5 -o {folder}/split.csv"),
        nbnn(f"index {features} {split} --part train --position {position} -o {folder}/index.h5"),
        *(
            nbnn(
                f"distances {features} --index {folder}/index.h5 {split} --part {part} -o {folder}/{part}.h5"
            )
            for part in ("train", "test")
        ),
        nbnn(f"learn {folder}/train.h5 -o {folder}/weights.h5"),
        nbnn(f"classify {folder}/test.h5 --weights {folder}/weights.h5 -o {folder}/predictions.h5"),
        nbnn(f"evaluate {folder}/predictions.h5 --json {folder}/scores.json --report {folder}/report.html"),
    ]
    accuracy = json.loads(Path(folder, "scores.json").read_text("utf-8"))["accuracy"]
    tested = sum(row["part"] == "test" for row in read_rows(f"{folder}/split.csv"))
    return Section(
        "stages",
        title,
        task="Optimal Naive Bayes Nearest Neighbor, with no neural network. Each stage is a command that "
        "writes a file, so that it can be rerun alone, or on a cluster. It trains on about half the photos.",
        result=f"Of the other {counted(tested, 'photo')}, {round(accuracy * tested)} got the right label.",
        commands=commands,
        links={"Report": Path(folder, "report.html"), "Scores": Path(folder, "scores.json")},
    )


def on_samples(preset: str) -> list[Section]:
    """Every job, or with a `preset` that needs no network, those that can do without one."""
    truth = samples.write_classes(Path("sort/examples"), Path("sort/pile"))
    if preset:
        sections = [sort_pile(truth, preset)]
    else:
        sections = [count_coins(), sort_pile(truth, preset), inspect_parts(), find_similar(truth)]
    labels = {file: file.parent.name for file in sorted(Path("sort/examples").glob("*/*.png"))} | truth
    rows = [(f"../{file.as_posix()}", name) for file, name in labels.items() if name]
    crops = write_csv(Path("stages/crops.csv"), ["path", "label"], rows)
    # Colour helps with the crops, whereas a patch's place in a crop means nothing.
    describing = "--descriptor sift --descriptor color-histogram --step 12 "
    return [*sections, run_stages(crops, "stages", describing, position=0)]

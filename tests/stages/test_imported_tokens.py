"""Our own tokens, saved as another tool would save them and imported, give our own results."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.features import FeaturesFile
from tests.network.checkpoints import write_checkpoint
from tests.stages.test_objects import CORNERS, scene, write_boxes

NETWORK = "--descriptor dinov2 --deep-model network --deep-patches 96 --deep-precision float32"


def export(features, folder, layout):
    with Reader(Path(features)) as reader:
        file = FeaturesFile(reader)
        for row, photo in enumerate(file.photos):
            stem = Path(folder, photo.path)
            stem.parent.mkdir(parents=True, exist_ok=True)
            tokens, whole = (file.patches(row, kind.name) for kind in file.kinds)
            grid = tokens.vectors.reshape(len(np.unique(tokens.xy[:, 1])), -1, tokens.vectors.shape[1])
            if layout == "grid":
                np.savez(f"{stem}.npz", tokens=grid, class_token=whole.vectors[0])
            else:
                np.savez(f"{stem}___vit.npz", descriptors=tokens.vectors[::-1], xy=tokens.xy[::-1])
                np.savez(f"{stem}___vit-global.npz", descriptors=whole.vectors, xy=whole.xy)


@pytest.fixture
def both(run, tmp_path):
    """Makes ours.h5 and ours-new.h5 with `extract`, and theirs.h5 and theirs-new.h5 with `import`."""
    write_checkpoint(tmp_path / "network")
    boxes = []
    for seed in range(12):
        name = ("red", "blue", "empty")[seed % 3]
        boxes += scene(tmp_path / f"photos/{name}/{seed}.png", seed, [name] * (name != "empty"))
        scene(tmp_path / f"new/{name}/{seed}.png", 100 + seed, [name] * (name != "empty"))
    write_boxes(tmp_path / "boxes.csv", boxes)

    def make(layout, annotations=""):
        for photos, ending, options in (("photos", "", annotations), ("new", "-new", "")):
            run(f"extract {photos} {NETWORK} {options} -o ours{ending}.h5")
            export(f"ours{ending}.h5", f"arrays{ending}", layout)
            said = run(f"import arrays{ending} --photos {photos} {options} -o theirs{ending}.h5").stderr
            assert "as a network's tokens" in said and "on a grid" in said and "one network embedding" in said

    return make


def staged_table(run, rows, name, objects=""):
    run(f"index {name}.h5 {objects} -o {name}-index.h5")
    for part in (name, f"{name}-new"):
        run(f"distances {part}.h5 --index {name}-index.h5 -o {part}-distances.h5")
    run(f"learn {name}-distances.h5 -o {name}-weights.h5")
    stage = "detect" if objects else "classify"
    run(f"{stage} {name}-new-distances.h5 --weights {name}-weights.h5 -o {name}-out.h5 --csv {name}.csv")
    return rows(Path(f"{name}.csv"))


def assert_alike(ours, theirs):
    assert [row["label"] for row in ours] == [row["label"] for row in theirs]
    for column, tolerance in (("probability", 0.02), *((corner, 2) for corner in CORNERS)):
        values = ([float(row.get(column) or 0) for row in table] for table in (ours, theirs))
        assert next(values) == pytest.approx(next(values), abs=tolerance)


def test_a_classifier_through_the_stages(both, run, rows):
    both("points")
    assert_alike(*(staged_table(run, rows, name) for name in ("ours", "theirs")))


def test_a_detector_through_the_stages(both, run, rows):
    both("points", "--annotations boxes.csv")
    ours, theirs = (
        staged_table(run, rows, name, "--object red --object blue") for name in ("ours", "theirs")
    )
    assert sum(bool(row["x0"]) for row in theirs) >= 4
    assert_alike(ours, theirs)


@pytest.mark.parametrize(
    ("annotations", "one_class"), [("", False), ("--annotations boxes.csv", False), ("", True)]
)
def test_train_and_predict(both, run, rows, tmp_path, annotations, one_class):
    """A classifier, a detector, and a model of one class."""
    if one_class:
        for name in ("red", "blue"):
            shutil.rmtree(tmp_path / "photos" / name)
    both("grid", annotations)
    reject = "" if one_class else "--reject 0"
    for name in ("ours", "theirs"):
        run(f"train {name}.h5 -o {name}-model.h5")
        run(f"predict {name}-model.h5 {name}-new.h5 --csv {name}.csv --report {name}.html {reject}")
    ours, theirs = rows(Path("ours.csv")), rows(Path("theirs.csv"))
    assert len({row["label"] for row in theirs}) > 1
    assert not annotations or any(row["x0"] for row in theirs)
    assert_alike(ours, theirs)

"""What `merge` refuses, and features files with different descriptor kinds."""

import contextlib
from pathlib import Path

import numpy as np
import pytest

from nbnn_cli.stages.info import info
from tests.faults.files import contents
from tests.photos import write_classes


@pytest.fixture(scope="module")
def made(nbnn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    random = np.random.default_rng(0)
    with contextlib.chdir(folder):
        write_classes(Path("photos"), 3, size=(48, 40))
        write_classes(Path("redrawn"), 3, size=(48, 40), seed=1)
        for photo in sorted(Path("photos").glob("*/*")):
            Path("mine", photo.parent.name).mkdir(parents=True, exist_ok=True)
            file = Path("mine", photo.parent.name, f"{photo.name}___mine.npz")
            points = random.uniform(0, 40, (5, 2))
            np.savez(file, descriptors=random.normal(size=(5, 16)), xy=points, size=(48, 40))
        for command in (
            *(f"extract photos --shard {number}/3 -o {number}.h5" for number in range(3)),
            "extract photos --shard 1/3 --step 9 -o step.h5",
            "extract redrawn --shard 1/3 -o redrawn.h5",
            "extract photos --shard 1/2 -o half.h5",
            "extract photos -o sift.h5",
            "extract photos --descriptor color-histogram -o colour.h5",
            "extract photos --descriptor color-histogram --class dots -o dots.h5",
            "extract redrawn --descriptor color-histogram -o other.h5",
            "index sift.h5 --shard 1/3 -o index.h5",
            "import mine --photos photos -o mine.h5",
            "import mine -o alone.h5",
        ):
            nbnn(*command.split())
    return folder


@pytest.fixture(autouse=True)
def _in_made(made, monkeypatch):
    monkeypatch.chdir(made)


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ("0.h5", ["Missing", "shard 1/3, 2/3"]),
        ("0.h5 1.h5 2.h5 1.h5", ["Shard 1/3 is repeated: 1.h5, 1.h5"]),
        ("step.h5 0.h5 2.h5", ["step.h5 is not a shard of the same job as 0.h5", "step"]),
        ("0.h5 redrawn.h5 2.h5", ["redrawn.h5 is not a shard", "differ in photos"]),
        ("0.h5 half.h5 2.h5", ["half.h5 is not a shard", "shard 1/2, not one of 3"]),
        ("0.h5 index.h5 2.h5", ["index.h5 is not a shard", "holds index, not features"]),
        ("0.h5 nowhere.h5 2.h5", ["Cannot read nowhere.h5"]),
        ("0.h5 1.h5 2.h5 --csv p.csv", ["0.h5 holds no predictions"]),
        ("sift.h5 sift.h5", ["both hold sift"]),
        ("sift.h5 dots.h5", ["sift.h5 and dots.h5 hold different photos", "across/00.png"]),
        ("sift.h5 other.h5", ["differ in the pixels of across/00.png"]),
    ],
)
def test_files_that_do_not_make_a_whole_are_named(nbnn, tmp_path, parts, words):
    said = nbnn("merge", *parts.split(), "-o", tmp_path / "whole.h5", code=1).stderr
    assert all(word in said for word in words), said
    assert not any(tmp_path.iterdir())


def test_merged_kinds_equal_kinds_extracted_together(nbnn, tmp_path):
    nbnn("merge", "sift.h5", "colour.h5", "-o", tmp_path / "merged.h5")
    kinds = ["--descriptor", "sift", "--descriptor", "color-histogram"]
    nbnn("extract", "photos", *kinds, "-o", tmp_path / "together.h5")
    merged, together = (contents(tmp_path / name) | {"digest": ""} for name in ("merged.h5", "together.h5"))
    assert merged == together


@pytest.mark.parametrize("imported", ["mine.h5", "alone.h5"])
def test_imported_descriptors_join_extracted_ones(nbnn, tmp_path, imported):
    merged, index = tmp_path / "merged.h5", tmp_path / "index.h5"
    nbnn("merge", imported, "sift.h5", "-o", merged)
    arrays, ours, theirs = (contents(Path(path)) for path in (merged, "sift.h5", imported))
    assert arrays["descriptors/0/vectors"] == theirs["descriptors/0/vectors"]
    assert arrays["descriptors/1/vectors"] == ours["descriptors/0/vectors"]
    assert all(arrays[name] == ours[name] for name in ours if name.startswith("photos/"))
    assert info(merged)["folder"] == info("sift.h5")["folder"]
    nbnn("index", merged, "-o", index)
    nbnn("distances", merged, "--index", index, "-o", tmp_path / "distances.h5")
    assert info(tmp_path / "distances.h5")["channels"] == ["mine", "sift"]

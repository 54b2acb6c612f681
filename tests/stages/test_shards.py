"""However the work is divided, the arrays and the digest are those of one undivided run."""

from pathlib import Path

import pytest

from nbnn_cli.model.searches import Searches
from tests.faults.files import contents, enter_workplace

MARKED = "in/scenes --annotations in/scenes/masks"


@pytest.fixture
def here(nbnn, tmp_path_factory, monkeypatch):
    return enter_workplace(nbnn, tmp_path_factory, monkeypatch)


def merged(nbnn, command, total, *options):
    parts = [f"out/{number}.h5" for number in range(total)]
    for number, part in enumerate(parts):
        nbnn(*command.split(), "--shard", f"{number}/{total}", "-o", part)
    nbnn("merge", *reversed(parts), "-o", "merged.h5", *options)
    return contents(Path("merged.h5"))


def whole(nbnn, command):
    nbnn(*command.split(), "-o", "whole.h5")
    return contents(Path("whole.h5"))


@pytest.mark.parametrize(
    ("command", "total"),
    [
        ("extract in/photos --descriptor sift --descriptor color-histogram", 3),
        ("extract in/photos/dots/00.png in/photos/dots/01.png --sampling keypoints", 4),
        (f"extract {MARKED} --step 16", 3),
        ("index in/features.h5 --split in/split.csv --regions 1x1+1x2", 2),
        ("index in/features.h5 --split in/split.csv --backend hnsw", 5),
        ("index in/features.h5 --split in/split.csv --backend ivf --position 0.5", 3),
        ("index in/object-features.h5 --object across", 3),
        ("distances in/features.h5 --index in/ivf.h5", 3),
        ("distances in/features.h5 --index in/hnsw.h5 --split in/split.csv --part train", 2),
        ("distances in/object-features.h5 --index in/object-index.h5", 3),
        ("predict in/model.h5 in/photos --labels folders", 2),
        ("predict in/model.h5 in/photos/dots/00.png", 3),
        ("predict in/object-model.h5 in/scenes/across/across00.png", 2),
        (f"predict in/object-model.h5 {MARKED} --labels folders --max-objects 2", 3),
    ],
)
def test_merged_shards_equal_the_whole(here, nbnn, command, total):
    assert merged(nbnn, command, total) == whole(nbnn, command)
    nbnn("info", "merged.h5")


@pytest.mark.parametrize(("features", "index"), [("features", "hnsw"), ("object-features", "object-index")])
def test_shards_of_distances_may_be_empty(here, nbnn, features, index):
    photo = "dots/00.png" if features == "features" else "across/across00.png"
    Path("one.csv").write_text(f"path,part\n{photo},test\n")
    command = f"distances in/{features}.h5 --index in/{index}.h5 --split one.csv --part test"
    assert merged(nbnn, command, 3) == whole(nbnn, command)


def test_shards_of_distances_give_shards_of_predictions(here, nbnn):
    merged(nbnn, "distances in/features.h5 --index in/index.h5", 2)
    for number in range(2):
        nbnn("classify", f"out/{number}.h5", "--weights", "in/weights.h5", "-o", f"p{number}.h5")
    nbnn("merge", "p0.h5", "p1.h5", "-o", "predictions.h5", "--csv", "predictions.csv")
    for name in ("predictions.h5", "predictions.csv"):
        assert contents(Path(name)) == contents(Path("in", name))


@pytest.mark.parametrize(
    "command",
    [
        "distances in/features.h5 --index in/index.h5",
        "distances in/features.h5 --index in/hnsw.h5",
        "distances in/features.h5 --index in/ivf.h5",
        "distances in/object-features.h5 --index in/object-index.h5",
        "predict in/model.h5 in/photos",
    ],
)
def test_results_depend_neither_on_threads_nor_on_the_index_in_memory(here, nbnn, command):
    expected = whole(nbnn, f"{command} --jobs 1")
    assert whole(nbnn, f"{command} --jobs 4") == expected
    assert whole(nbnn, f"{command} --index-memory 0") == expected


@pytest.mark.parametrize(
    "command",
    [
        "extract in/photos",
        "index in/features.h5 --split in/split.csv --backend hnsw",
        "index in/features.h5 --backend ivf",
        "train in/photos --preset fast",
    ],
)
def test_what_is_built_does_not_depend_on_threads(here, nbnn, command):
    assert whole(nbnn, f"{command} --jobs 1") == whole(nbnn, f"{command} --jobs 7")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("index in/features.h5 --local 5 --shard 0/2 -o out/r.h5", "--local cannot go with --shard"),
        ("predict in/model.h5 in/photos --shard 0/2 --csv out/r.csv", "--shard needs -o"),
        ("extract in/photos --shard 2/2 -o out/r.h5", "I from 0 to N-1"),
    ],
)
def test_shards_that_make_no_sense_are_wrong_usage(here, nbnn, command, message):
    assert message in nbnn(*command.split(), code=2).stderr


@pytest.mark.parametrize(
    ("making", "using"),
    [
        ("extract in/photos", "index part.h5 -o out/r.h5"),
        ("extract in/photos", "split part.h5 --train 2 -o out/r.csv"),
        ("index in/features.h5", "distances in/features.h5 --index part.h5 -o out/r.h5"),
        ("distances in/features.h5 --index in/index.h5", "learn part.h5 -o out/r.h5"),
    ],
)
def test_a_stage_that_needs_the_whole_refuses_a_shard(here, nbnn, making, using):
    nbnn(*making.split(), "--shard", "0/2", "-o", "part.h5")
    assert "part.h5 is only shard 0/2" in nbnn(*using.split(), code=1).stderr


@pytest.mark.parametrize("options", ["--regions 1x1+1x2", "--local 3", "--peaks"])
def test_an_index_larger_than_the_memory_is_read_once(here, nbnn, monkeypatch, options):
    nbnn(*f"index in/features.h5 {options} -o large.h5".split())
    command = "distances in/features.h5 --index large.h5"
    expected, loaded, load = whole(nbnn, command), [], Searches._load
    monkeypatch.setattr("nbnn_cli.model.searches._QUERIES_PER_BATCH", 1)
    monkeypatch.setattr(Searches, "_load", lambda self, slot: loaded.append(slot) or load(self, slot))
    Path("whole.h5").unlink()
    assert whole(nbnn, f"{command} --index-memory 0.001") == expected
    assert loaded and len(loaded) == len(set(loaded))

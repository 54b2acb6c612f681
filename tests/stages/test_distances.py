"""`index` and `distances` against eq. 11 written out, with every file read by h5py alone."""

import shutil

import h5py
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from nbnn_cli.heads.examples import Examples
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.distances import DistancesFile
from tests.photos import save, texture, write_classes


def plain_distances(grids=((1, 1),), position=0.0, local=0, kind=0):
    """Every photo of features.h5 against all of them but itself."""
    with h5py.File("features.h5") as file:
        labels, sizes = file["photos/label"].asstr()[()], file["photos/size"][()]
        table = file[f"descriptors/{kind}"]
        owner = np.repeat(np.arange(len(labels)), np.diff(table["offsets"]))
        places = table["xy"][()] / sizes[owner]
        points = np.hstack([table["vectors"][()] / 250, position * places])
    farthest, classes = 2 + 2 * position**2, sorted(set(labels))
    sums, counts = [], []
    for grid in grids:
        cell = np.floor(places * grid) @ (1, grid[0])
        for number in range(grid[0] * grid[1]):
            photo = owner[cell == number]
            gaps = cdist(points[cell == number], points[cell == number], "sqeuclidean")
            gaps[photo[:, None] == photo] = farthest
            least = np.stack(
                [gaps[:, labels[photo] == name].min(axis=1, initial=farthest) for name in classes]
            )
            if local:
                least = np.minimum(least, np.sort(gaps, axis=1)[:, local])
            sums.append([np.bincount(photo, each, len(labels)) for each in least])
            counts.append(np.bincount(photo, minlength=len(labels)))
    return np.transpose(sums), np.transpose(counts)


def measured(run, options):
    run(f"index features.h5 -o index.h5 {options}")
    run("distances features.h5 --index index.h5 -o distances.h5")
    with h5py.File("distances.h5") as file:
        return file["distances/sums"][()], file["distances/counts"][()]


@pytest.fixture
def features(run, tmp_path):
    write_classes(tmp_path / "photos", 4)
    run("extract photos --step 12 -o features.h5")


@pytest.mark.parametrize(
    ("options", "plain", "tolerance"),
    [
        ("--backend exact", {}, 1e-12),
        ("--backend exact --regions 1x1+2x3", {"grids": [(1, 1), (2, 3)]}, 1e-12),
        ("--backend exact --position 0.7", {"position": 0.7}, 5e-3),
        ("--backend exact --local 3", {"local": 3}, 1e-12),
        ("--backend ivf --recall 1", {}, 1e-3),
        ("--backend ivf", {}, 0.04),
        ("--backend hnsw", {}, 0.04),
        ("--backend hnsw --local 3 --position 0.7", {"local": 3, "position": 0.7}, 0.04),
    ],
)
def test_sums_and_counts(run, features, options, plain, tolerance):
    sums, counts = measured(run, options)
    expected_sums, expected_counts = plain_distances(**plain)
    np.testing.assert_array_equal(counts, expected_counts)
    np.testing.assert_allclose(sums, expected_sums, rtol=tolerance)


def test_an_empty_region_is_as_far_as_can_be_and_wins_nothing(run, rows, tmp_path):
    write_classes(tmp_path / "photos", 4, ("across", "dots"))
    write_classes(tmp_path / "photos", 4, ("upright",), size=(96, 20))  # One row of points, in one band.
    run("extract photos -o features.h5")
    sums, counts = measured(run, "--backend exact --regions 1x3")
    assert counts[-1].tolist() == [0, 11, 0]
    assert sums[-1, :, 0].tolist() == [0, 0, 0]
    assert sums[0, 2, 0] == 2 * counts[0, 0] > 0
    for method in ("shrunk", "paper"):
        run(f"learn distances.h5 --method {method} -o weights.h5")
        run("classify distances.h5 --weights weights.h5 -o predictions.h5 --csv labels.csv")
        assert all(row["path"].startswith(row["label"]) for row in rows(tmp_path / "labels.csv"))


@pytest.mark.parametrize("backend", ["exact", "ivf", "hnsw"])
def test_a_photo_matches_neither_its_copy_nor_its_named_group(run, tmp_path, backend):
    photos = write_classes(tmp_path / "photos", 3, ("across", "dots"))
    shutil.copy(photos / "across/00.png", photos / "across/copy.png")
    burst = texture("dots", np.random.default_rng(5))
    save(photos / "dots/burst7_a.png", burst)
    save(photos / "dots/burst7_b.png", burst // 2)

    def mean_distances(options):
        run(f"extract photos -o features.h5 {options}")
        sums, counts = measured(run, f"--backend {backend} --no-group-copies")
        return sums.min(axis=1)[:, 0] / counts[:, 0]

    assert (mean_distances("") < 0.02).tolist() == [False] * 7 + [True] * 2
    assert mean_distances(r"--group-by burst\d+").min() > 0.02


def test_descriptors_are_picked_and_a_global_one_has_no_regions(run):
    run(
        "extract @/photos -o features.h5 --descriptor c-sift --descriptor sift "
        "--descriptor global-color-histogram"
    )
    _, counts = measured(
        run, "--regions 1x2 --position 1 --descriptor sift --descriptor global-color-histogram"
    )
    with h5py.File("distances.h5") as file:
        assert file["axes/channels"].asstr()[()].tolist() == [
            "sift@1x2.0",
            "sift@1x2.1",
            "global-color-histogram",
        ]
    assert (counts[:, 2] == 1).all()


def test_like_makes_features_that_fit(run):
    run("extract @/photos --step 20 --max-side 64 --no-root-sift -o features.h5")
    run("index features.h5 -o index.h5")
    run("extract @/photos --like index.h5 -o again.h5")
    with h5py.File("features.h5") as first, h5py.File("again.h5") as second:
        np.testing.assert_array_equal(first["descriptors/0/vectors"], second["descriptors/0/vectors"])
    run("distances again.h5 --index index.h5 -o distances.h5")


def test_the_measured_thinning_evens_out_leave_one_out_distances(run, tmp_path):
    random = np.random.default_rng(0)
    for number in range(12):  # Three classes of one texture: a new photo is equally far from each.
        save(tmp_path / f"photos/{number % 3}/{number}.png", texture("dots", random, (160, 160)))
    run("extract photos -o features.h5")
    measured(run, "")
    with Reader(tmp_path / "distances.h5") as reader:
        source = DistancesFile(reader).measured()
        raw, corrected = (Examples.of(source, range(12), each) for each in (False, True))
    own = np.eye(3, dtype=bool)[raw.truth]
    before, after = (
        each.distances.sums[own].mean() / each.distances.sums[~own].mean() - 1 for each in (raw, corrected)
    )
    assert abs(after) < before / 4


def test_new_photos_that_share_a_group_name_with_the_index_draw_a_warning(run, tmp_path):
    write_classes(tmp_path / "new", 2, seed=1)
    run("extract @/photos --group-by folder -o features.h5")
    run("extract new --group-by folder -o new.h5")
    run("index features.h5 -o index.h5")
    assert "6 new photos share a group" in run("distances new.h5 --index index.h5 -o d.h5").stderr
    assert run("distances features.h5 --index index.h5 -o d.h5").stderr == ""


@pytest.mark.parametrize("options", ["", "--local 3"])
def test_class_means_leave_the_photo_out_and_the_patches_alone(run, options):
    run("extract @/photos --descriptor sift --descriptor global-color-histogram -o features.h5")
    nearest, _ = measured(run, options)
    sums, _ = measured(run, f"--class-means {options}")
    np.testing.assert_array_equal(sums[:, :, 0], nearest[:, :, 0])
    with h5py.File("features.h5") as file:
        vectors = file["descriptors/1/vectors"][()] / 250
    for photo, vector in enumerate(vectors):
        totals = (vectors * (np.arange(30) != photo)[:, None]).reshape(3, 10, -1).sum(axis=1)
        means = totals / np.linalg.norm(totals, axis=1, keepdims=True)
        np.testing.assert_allclose(
            sums[photo, :, 1], ((vector - means) ** 2).sum(axis=1), rtol=0.01, atol=1e-4
        )

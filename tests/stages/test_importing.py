import h5py
import numpy as np
import pytest
from PIL import Image

from nbnn_cli.core.descriptors import BYTE_UNIT, unit_rows
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.features import FeaturesFile

VECTORS = np.array([[3, 4, 0], [0, 0, 9]])
XY = np.array([[1.5, 2.5], [30, 20]])


def placed(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def save(path, vectors=VECTORS, **more):
    np.savez(placed(path), descriptors=vectors, **more)


def photograph(path):
    Image.new("RGB", (40, 30)).save(placed(path))


@pytest.fixture
def imported(nbnn, tmp_path):
    """Runs the command. Returns the features and what was logged."""
    readers = []

    def run(*arguments):
        output = tmp_path / f"features{len(readers)}.h5"
        result = nbnn("import", *arguments, "-o", output)
        readers.append(Reader(output, "features"))
        return FeaturesFile(readers[-1]), result.stderr

    yield run
    for reader in readers:
        reader.close()


def test_the_files_of_the_papers_release(imported, data):
    folder = data / "colordescriptor"
    features, _ = imported(folder)
    (photo,) = features.photos
    assert (photo.path, photo.status) == ("image_0001.jpg", "ok")
    assert (photo.width, photo.height) == Image.open(folder / photo.path).size
    kinds = [(kind.name, kind.dimensions, kind.dtype) for kind in features.kinds]
    assert kinds == [("opponentsift", 384, "uint8"), ("sift", 128, "uint8")]
    for kind in features.kinds:
        lines = (folder / f"image_0001___{kind.name}.txt").read_text().splitlines()[3:]
        stated = np.array([line.split(";")[1].split() for line in lines], float)
        patches = features.patches(0, kind.name)
        assert np.abs(patches.vectors - unit_rows(stated) * BYTE_UNIT).max() <= 0.501
    assert patches.xy[0].tolist() == [187.5, 141.5]


def test_subfolders_are_classes_and_other_files_are_ignored(imported, tmp_path):
    save(tmp_path / "in/cat/1.jpg.sift.npz", xy=XY)
    photograph(tmp_path / "in/cat/1.jpg")
    save(tmp_path / "in/dog/1.npz", xy=XY, size=[64, 48])
    (tmp_path / "in/README").write_text("Notes")
    features, log = imported(tmp_path / "in", "--descriptor", "mine")
    assert [(photo.path, photo.label, photo.width) for photo in features.photos] == [
        ("cat/1.jpg", "cat", 40),
        ("dog/1", "dog", 64),
    ]
    assert features.patches(1, "mine").vectors.tolist() == [[150, 200, 0], [0, 0, 250]]
    assert "Ignored 1 other file" in log and "Warning" not in log


def test_photos_may_lie_elsewhere(imported, tmp_path):
    save(tmp_path / "in/cat/1.npz", xy=XY)
    photograph(tmp_path / "photos/cat/1.PNG")
    features, log = imported(tmp_path / "in")
    assert features.photos[0].width == 0 and "see --photos" in log
    features, _ = imported(tmp_path / "in", "--photos", tmp_path / "photos")
    assert (features.photos[0].path, features.photos[0].width) == ("cat/1.PNG", 40)
    assert features.reader.header.folder == str(tmp_path / "photos")


def test_points_outside_the_photo_draw_a_warning(imported, tmp_path):
    save(tmp_path / "in/1.npz", xy=XY * 4)
    photograph(tmp_path / "in/1.jpg")
    assert "outside the photo" in imported(tmp_path / "in")[1]


def test_a_plain_array_has_no_positions_and_so_no_size(imported, tmp_path):
    np.save(placed(tmp_path / "in/1.npy"), VECTORS)
    photograph(tmp_path / "in/1.jpg")
    features, _ = imported(tmp_path / "in")
    assert (features.photos[0].width, features.count("imported")) == (0, 2)


def test_one_signed_file_makes_the_whole_kind_float(imported, tmp_path):
    save(tmp_path / "in/1.npz")
    save(tmp_path / "in/2.npz", -VECTORS)
    features, _ = imported(tmp_path / "in")
    assert features.kinds[0].dtype == "float16"
    np.testing.assert_allclose(features.patches(1, "imported").vectors, -unit_rows(VECTORS), atol=1e-3)


def test_photos_may_lack_a_kind_or_all(imported, tmp_path):
    for name, vectors in {"1___a": VECTORS, "1___b": VECTORS, "2___b": VECTORS, "3___a": VECTORS[:0]}.items():
        save(tmp_path / f"in/{name}.npz", vectors)
    features, log = imported(tmp_path / "in")
    assert [photo.status for photo in features.photos] == ["ok", "ok", "no-descriptors"]
    assert [len(features.patches(row, "a")) for row in range(3)] == [2, 0, 0]
    assert "1 photo (2): no a descriptors" in log


def test_the_result_does_not_depend_on_jobs(imported, tmp_path):
    for number in range(9):
        save(tmp_path / f"in/{number}.npz", VECTORS + number)
    assert len({imported(tmp_path / "in", "--jobs", jobs)[0].reader.digest for jobs in (1, 3)}) == 1


def test_hloc(imported, tmp_path):
    with h5py.File(tmp_path / "feats.h5", "w") as file:
        for name in ("cat/1.jpg", "dog/1.jpg"):
            file[f"{name}/descriptors"] = -unit_rows(VECTORS).T.astype(np.float16)
            file[f"{name}/keypoints"] = np.array([[1, 2], [1500, 20]], np.float16)
            file[f"{name}/image_size"] = [1600, 1200]
    features, _ = imported(tmp_path / "feats.h5")
    assert [(photo.label, photo.width) for photo in features.photos] == [("cat", 1600), ("dog", 1600)]
    patches = features.patches(1, "imported")
    assert patches.xy.tolist() == [[1.5, 2.5], [1500.5, 20.5]]
    np.testing.assert_allclose(patches.vectors, -unit_rows(VECTORS), atol=2e-3)


def test_hloc_with_a_huge_header(nbnn, tmp_path):
    with h5py.File(tmp_path / "feats.h5", "w") as file:
        file.create_dataset("1.jpg/descriptors", (256, 10**10), np.float16, chunks=(256, 64))
    assert "the data are not there" in nbnn("import", tmp_path, "-o", tmp_path / "f.h5", code=1).stderr


def test_format_chooses_between_rivals(imported, nbnn, tmp_path):
    save(tmp_path / "in/1.npz")
    (tmp_path / "in/1.key").write_text("1 2\n1 1 1 0\n3 4\n")
    assert "both describe 1" in nbnn("import", tmp_path / "in", "-o", tmp_path / "f.h5", code=1).stderr
    assert imported(tmp_path / "in", "--format", "lowe")[0].kinds[0].dimensions == 2


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"1": VECTORS, "2": VECTORS[:, :2]}, "2.npz has descriptors of 2 values"),
        ({"1": VECTORS, "2": VECTORS * np.nan}, "2.npz: the descriptors hold NaN"),
        ({"1": VECTORS[:0]}, "has any descriptor"),
        ({"train/a/1": VECTORS, "test/a/1": VECTORS}, "which are not classes"),
        ({}, "holds no descriptor file"),
    ],
)
def test_a_failure_is_explained_and_writes_nothing(nbnn, tmp_path, files, cause):
    (tmp_path / "in").mkdir()
    for name, vectors in files.items():
        save(tmp_path / f"in/{name}.npz", vectors)
    assert cause in nbnn("import", tmp_path / "in", "-o", tmp_path / "f.h5", code=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_an_input_is_never_overwritten(nbnn, tmp_path):
    save(tmp_path / "1.npz")
    assert "both an input and an output" in nbnn("import", tmp_path, "-o", tmp_path / "1.npz", code=1).stderr


@pytest.mark.parametrize(("spike", "searched_as"), [(0, "int8"), (30, "float16")])
def test_signed_descriptors_are_searched_as_bytes_where_those_fit(
    imported, nbnn, tmp_path, spike, searched_as
):
    vectors = np.random.default_rng(0).standard_normal((3, 40, 256))
    vectors[1, -1, 7] += spike
    for name, rows in zip(("known/a/1", "known/b/1", "new/1"), vectors, strict=True):
        save(tmp_path / f"{name}.npz", rows)
    (known, _), (new, _) = imported(tmp_path / "known"), imported(tmp_path / "new")
    assert (known.kinds[0].searched_as, new.kinds[0].searched_as) == (searched_as, "int8")

    nbnn("index", known.reader.path, "-o", tmp_path / "index.h5")
    nbnn("distances", new.reader.path, "--index", tmp_path / "index.h5", "-o", tmp_path / "distances.h5")
    units = unit_rows(vectors)
    expected = (2 - 2 * (units[:2] @ units[2].T).max(axis=1)).sum(axis=1)
    with h5py.File(tmp_path / "distances.h5") as file:
        assert file["distances/sums"][0, :, 0] == pytest.approx(expected, rel=0.005)


RANDOM = np.random.default_rng(0)
GRID = RANDOM.standard_normal((3, 4, 20)).astype(np.float32)


def stored_units(features, kind):
    return features.kinds[kind].unit_vectors(features.patches(0, features.kinds[kind].name).vectors)


@pytest.mark.parametrize(
    "array", [GRID, GRID[None], np.moveaxis(GRID, 2, 0)[None]], ids=["", "batch", "torch"]
)
def test_a_grid_tiles_the_photo(imported, tmp_path, array):
    np.save(placed(tmp_path / "in/1.npy"), array)
    features, log = imported(tmp_path / "in")
    assert features.photos[0].width == 4 and "counted in patches" in log
    photograph(tmp_path / "in/1.jpg")
    features, log = imported(tmp_path / "in")
    assert features.kinds[0].is_grid and "Warning" not in log
    assert features.patches(0, "imported").xy[[0, 1, -1]].tolist() == [[5, 5], [15, 5], [35, 25]]
    np.testing.assert_allclose(stored_units(features, 0), unit_rows(GRID.reshape(12, -1)), atol=1e-3)


LATTICE = np.array([(x, y) for y in (5, 15, 25) for x in (5, 15, 25, 35)])
SCATTERED = RANDOM.uniform(0, 30, (12, 2))


@pytest.mark.parametrize(
    ("vectors", "more", "tokens", "grid"),
    [
        (GRID.reshape(12, -1), {"xy": LATTICE}, True, True),
        (GRID.reshape(12, -1), {"xy": LATTICE * 7, "size": (280, 210)}, True, True),  # Of a resized copy.
        (GRID.reshape(12, -1), {"xy": LATTICE / 2 + 8}, True, False),  # Of a crop.
        (RANDOM.standard_normal((12, 384)), {}, True, False),
        (RANDOM.random((3, 4, 512)), {}, True, True),  # After a ReLU.
        (RANDOM.standard_normal((12, 256)), {"xy": SCATTERED}, False, False),  # SuperPoint.
        (RANDOM.random((12, 128)), {"xy": LATTICE}, False, False),  # Dense RootSIFT.
        (RANDOM.integers(0, 99, (3, 4, 384)), {}, False, False),  # Dense colour SIFT.
    ],
)
def test_what_is_taken_for_tokens(imported, tmp_path, vectors, more, tokens, grid):
    save(tmp_path / "in/1.npz", vectors, **more)
    photograph(tmp_path / "in/1.jpg")
    [kind] = imported(tmp_path / "in")[0].kinds
    assert (kind.is_tokens, kind.is_grid) == (tokens, grid)


def test_later_files_correct_what_the_first_suggests(imported, tmp_path):
    save(tmp_path / "in/1.npz", GRID[0, :1], xy=XY[:1], size=(40, 30))
    save(tmp_path / "in/2.npz", GRID[0, :2], xy=XY, size=(40, 30))
    [kind] = imported(tmp_path / "in")[0].kinds
    assert not (kind.whole_image or kind.is_tokens)


@pytest.mark.parametrize("shape", [(20,), (1, 20), (20, 1), (1, 20, 1, 1)])
def test_a_vector_for_the_whole_photo_leaves_regions_to_the_patches(imported, nbnn, tmp_path, shape):
    for name in ("a/1", "b/1"):
        save(tmp_path / f"in/{name}___local.npz", xy=XY, size=(40, 30))
        np.save(tmp_path / f"in/{name}___whole.npy", GRID[0, 0].reshape(shape))
    features, log = imported(tmp_path / "in")
    assert [(kind.dimensions, kind.whole_image) for kind in features.kinds] == [(3, False), (20, True)]
    said = nbnn("index", features.reader.path, "--regions", "2x1", "-o", tmp_path / "index.h5").stdout
    assert "Warning" not in log and "local@2x1.1" in said and "whole@" not in said


def test_hloc_with_global_descriptors_and_arrays_that_are_not_used(imported, tmp_path):
    with h5py.File(tmp_path / "feats.h5", "w") as file:
        file["cat/1.jpg/descriptors"], file["cat/1.jpg/keypoints"] = VECTORS, XY  # As rows, unlike hloc.
        file["cat/1.jpg/global_descriptor"], file["cat/1.jpg/scores"] = GRID[0, 0], [1, 2]
    features, log = imported(tmp_path / "feats.h5")
    assert [(kind.name, kind.dimensions) for kind in features.kinds] == [
        ("imported", 3),
        ("imported-global", 20),
    ]
    assert "does not use: scores" in log


@pytest.mark.parametrize("names", ["names.txt", "array", "photos"])
def test_one_matrix_for_all_photos_is_refused(nbnn, tmp_path, names):
    save(tmp_path / "in/all.npz", GRID[0], **({"names": list("abcd")} if names == "array" else {}))
    if names == "names.txt":
        (tmp_path / "in/names.txt").write_text("a\nb\nc\nd\n")
    for name in "abcd" * (names == "photos"):
        photograph(tmp_path / f"in/cat/{name}.jpg")
    assert "Save a file per photo" in nbnn("import", tmp_path / "in", "-o", tmp_path / "f.h5", code=1).stderr


def test_packed_bits_are_compared_by_hamming_distance(imported, tmp_path):
    bits = RANDOM.random((6, 256)) < 0.5
    np.save(placed(tmp_path / "in/1.npy"), np.packbits(bits, axis=1))
    features, log = imported(tmp_path / "in")
    units = stored_units(features, 0)
    assert np.array_equal(64 * (2 - 2 * units @ units.T), (bits[:, None] != bits).sum(axis=2))
    assert "256 packed bits" in log and not features.kinds[0].is_tokens


@pytest.mark.parametrize(
    ("name", "options", "xy", "swapped"),
    [
        ("1.jpg.txt", [], [35, 8], False),
        ("1.txt", ["--format", "colmap"], [35, 8], False),
        ("1.txt", [], [8.5, 35.5], True),
    ],
)
def test_colmap_gives_x_before_y(imported, tmp_path, name, options, xy, swapped):
    placed(tmp_path / "in" / name).write_text("2 3\n35 8 1 0 3 4 0\n2 2 1 0 0 0 9\n")
    photograph(tmp_path / "in/1.jpg")
    features, log = imported(tmp_path / "in", *options)
    assert features.patches(0, "imported").xy[0].tolist() == xy
    assert ("x and y seem swapped" in log) == swapped and "does not use: orientations" in log


@pytest.mark.parametrize("options", [{}, {"delimiter": ",", "fmt": "%g"}, {"header": "tokens"}])
def test_rows_of_text(imported, tmp_path, options):
    np.savetxt(placed(tmp_path / "in/1.txt"), GRID[0], **options)
    (tmp_path / "in/outline.txt").write_text("0" + " 0.25 0.5" * 10)
    features, log = imported(tmp_path / "in")
    np.testing.assert_allclose(stored_units(features, 0), unit_rows(GRID[0]), atol=1e-3)
    assert "Ignored 1 other file" in log


def test_rows_of_text_may_start_with_their_keypoints(imported, tmp_path):
    np.savetxt(placed(tmp_path / "in/1.sift"), np.c_[XY, [2, 2], [0, 1], np.ones((2, 128))], "%g")
    features, _ = imported(tmp_path / "in")
    patches = features.patches(0, "imported")
    assert (patches.vectors.shape, patches.xy.tolist()) == ((2, 128), (XY + 0.5).tolist())


def test_a_format_that_is_not_read_is_named(nbnn, saved, tmp_path):
    folder = saved("in/1.pt", b"\x80\x02").parent
    assert "no PyTorch files" in nbnn("import", folder, "-o", tmp_path / "f.h5", code=1).stderr


def test_annotations_need_photos_and_positions(nbnn, saved, tmp_path):
    save(tmp_path / "in/cat/1.npz")
    boxes = saved("boxes.csv", "filename,class,xmin,ymin,xmax,ymax\n1.jpg,cat,1,1,20,20\n")
    command = ("import", tmp_path / "in", "--annotations", boxes, "-o", tmp_path / "f.h5")
    assert "Give --photos" in nbnn(*command, code=1).stderr
    photograph(tmp_path / "in/cat/1.jpg")
    assert "has no positions" in nbnn(*command, code=1).stderr

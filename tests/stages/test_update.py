"""`nbnn update`, held to training anew."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from nbnn_cli.search.cells import Cells
from tests.photos import CLASSES, save, texture, write_classes, write_objects

EXACT = "--preset fast --backend exact"


def info(run, model):
    return json.loads(run(f"info {model} --json").stdout)


def assert_same(run, first, second, photos="new"):
    """The two models hold the same distances, and say the same of new photos."""
    with h5py.File(first) as one, h5py.File(second) as other:
        for name in ("photos/path", "photos/label", "distances/sums", "distances/thinning"):
            np.testing.assert_array_equal(one[name], other[name])
    for number, model in enumerate((first, second)):
        run(f"predict {model} {photos} --csv {number}.csv")
    assert Path("0.csv").read_text() == Path("1.csv").read_text()


def divide(source, into, taken):
    """Copy the photos that are `taken` to `b`, and the others to `a`. Returns the names of the former."""
    names = []
    for file in sorted(source.glob("*/*.png")):
        name = file.relative_to(source).as_posix()
        target = into / "ab"[taken(name)] / name
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, target)
        names += [name] * taken(name)
    return names


@pytest.fixture
def photos(run, tmp_path):
    write_classes(tmp_path / "new", 2, seed=1)
    return write_classes(tmp_path / "photos", 7)


@pytest.mark.parametrize(
    "options",
    [
        EXACT,
        f"{EXACT} --regions 2x1+1x2",
        f"{EXACT} --local 3",
        f"{EXACT} --descriptor sift --descriptor keypoint-sift --peaks",
        f"{EXACT} --sampling harris-laplace",
        f"{EXACT} --descriptor sift --descriptor global-color-histogram --class-means",
        f"{EXACT} --group-by 0[0156]",
        f"{EXACT} --method paper",
    ],
)
def test_adding_and_removing_give_what_training_gives(run, photos, tmp_path, options):
    added = divide(
        photos, tmp_path, lambda name: "upright" in name or name.endswith(("3.png", "dots/06.png"))
    )
    run(f"train photos {options} -o both.h5")
    run(f"train a {options} -o a.h5")
    shutil.rmtree("a")
    run("update a.h5 b -o added.h5")
    assert_same(run, "added.h5", "both.h5")
    run("update added.h5 -o removed.h5 " + " ".join(f"--remove {name}" for name in added))
    assert_same(run, "removed.h5", "a.h5")


def test_a_detector_is_updated_alike(run, tmp_path):
    write_objects(tmp_path / "scenes", 5, size=(128, 112))
    shutil.move(tmp_path / "scenes/masks", "masks")
    added = divide(tmp_path / "scenes", tmp_path, lambda name: name.endswith("2.png"))
    options = f"{EXACT} --step 12 --annotations masks --object across"
    run(f"train scenes {options} -o both.h5")
    run(f"train a {options} -o a.h5")
    run("update a.h5 b --annotations masks -o added.h5")
    assert_same(run, "added.h5", "both.h5", "scenes")
    run("update added.h5 -o removed.h5 " + " ".join(f"--remove {name}" for name in added))
    assert_same(run, "removed.h5", "a.h5", "scenes")
    run("update both.h5 --rename across=zebra -o renamed.h5")
    assert info(run, "renamed.h5")["objects"] == ["zebra"]
    assert "names all that is no object" in run("update a.h5 --rename background=x -o x.h5", code=1).stderr
    assert "no object left" in run("update a.h5 --remove-class across -o x.h5", code=1).stderr


@pytest.mark.parametrize(("backend", "step"), [("ivf", 6), ("ivf", 3), ("hnsw", 6)])
def test_approximate_searches_stay_close_to_exact_ones(run, photos, tmp_path, backend, step):
    divide(photos, tmp_path, lambda name: name.endswith("3.png"))
    run(f"train photos {EXACT} --step {step} -o both.h5")
    run(f"train a --preset fast --step {step} --backend {backend} -o a.h5")
    run("update a.h5 b -o added.h5")
    run("update added.h5 -o removed.h5 " + " ".join(f"--remove {name}/03.png" for name in CLASSES))
    sums = {}
    for name in ("a", "both", "added", "removed"):
        with h5py.File(f"{name}.h5") as file:
            sums[name] = file["distances/sums"][()][[b"03" not in path for path in file["photos/path"]]]
    np.testing.assert_allclose(sums["added"], sums["both"], rtol=0.03)
    change = (sums["a"] - sums["both"]).mean()
    assert (sums["a"] - sums["added"]).mean() > change / 2 < (sums["removed"] - sums["added"]).mean()


def test_only_what_changed_is_searched(run, tmp_path, monkeypatch):
    photos = write_classes(tmp_path / "photos", 40)
    divide(photos, tmp_path, lambda name: name.endswith("/07.png"))
    compared, scan = [], Cells.scan

    def counting(self, queries, cells, k):
        compared.append(len(queries) * self.size)
        return scan(self, queries, cells, k)

    def sized(self, references, *rest, make=Cells.__init__):
        self.size = len(references)
        make(self, references, *rest)

    monkeypatch.setattr(Cells, "__init__", sized)
    monkeypatch.setattr(Cells, "scan", counting)
    run(f"train a {EXACT} --step 6 -o model.h5")
    training = sum(compared)
    run("update model.h5 photos -o model.h5")
    assert sum(compared) - training < training / 5
    assert info(run, "model.h5")["photos"] == 120


def test_a_corrected_table_relabels_and_adds(run, photos, tmp_path):
    run(f"train photos {EXACT} -o model.h5")
    shutil.copy(photos / "dots/00.png", "new/held.png")
    Path("new/broken.png").write_text("no photo")
    run("predict model.h5 new --csv labels.csv")
    table = Path("labels.csv").read_text().replace("held.png,dots", "held.png,across")
    Path("labels.csv").write_text(table.replace(",", ";").replace("\n", "\r\n"), "utf-8-sig")

    assert "--photos DIR" in run("update model.h5 labels.csv -o model.h5", code=1).stderr
    result = run("update model.h5 labels.csv --photos new -o model.h5")
    assert "Added 6 photos, relabelled 1 and removed 0" in result.stderr and "broken.png" in result.stderr
    assert result.stdout.startswith("Estimate before  100.0%  on 21 photos\nEstimate after")
    found = info(run, "model.h5")
    assert found["labels"] == {"across": 10, "dots": 8, "upright": 9}
    assert {"dots/00.png", "dots/00~2.png"} <= set(found["paths"]) and "held.png" not in found["paths"]

    run(f"train labels.csv --photos new {EXACT} -o again.h5")
    assert info(run, "again.h5")["labels"] == {"across": 3, "dots": 2, "upright": 2}


def test_relabelling_and_renaming_give_what_training_gives(run, photos):
    def listing(name, label_of):
        rows = (f"{file.relative_to(photos)},{label_of(file)}\n" for file in photos.glob("*/*.png"))
        Path(name).write_text("path,label\n" + "".join(rows))

    swapped = {"across": "zebra", "dots": "upright", "upright": "dots"}
    listing("all.csv", lambda file: "zebra" if file.match("dots/01.png") else swapped[file.parent.name])
    Path("one.csv").write_text("path,label\nphotos/dots/01.png,zebra\n")
    run(f"train all.csv --photos photos {EXACT} --priors zebra=1,upright=2,dots=5 -o anew.h5")
    run(f"train photos {EXACT} --priors across=1,dots=2,upright=5 -o model.h5")
    run("update model.h5 one.csv -o model.h5 " + " ".join(f"--rename {a}={b}" for a, b in swapped.items()))
    assert_same(run, "model.h5", "anew.h5")


def test_relabelling_by_name_needs_no_photo_and_gives_what_training_gives(run, photos):
    rows = (f"{file.relative_to(photos)},{file.parent.name}\n" for file in photos.glob("*/*.png"))
    table = "path,label\n" + "".join(rows)
    (photos / "all.csv").write_text(table.replace("dots/01.png,dots", "dots/01.png,across"))
    run(f"train photos/all.csv {EXACT} -o anew.h5")
    run(f"train photos {EXACT} -o model.h5")
    shutil.rmtree(photos)
    for mistyped, advice in (("dots/01.pn across", "'dots/01.png'?"), ("dots/01.png acros", "'across'?")):
        assert advice in run(f"update model.h5 --relabel {mistyped} -o model.h5", code=1).stderr
    assert "relabelled 1 and" in run("update model.h5 --relabel dots/01.png across -o model.h5").stderr
    assert_same(run, "model.h5", "anew.h5")


def test_a_new_photo_that_links_two_groups_takes_both_out_together(run, photos, tmp_path):
    shutil.copy(photos / "dots/00.png", photos / "dots/copy.png")
    rows = [f"{file.relative_to(photos)},{file.parent.name}," for file in sorted(photos.glob("*/*.png"))]
    grouped = [row + "g" * row.startswith(("dots/copy", "dots/01")) for row in rows]
    (photos / "before.csv").write_text("path,label,group\n" + "\n".join(grouped))
    (photos / "after.csv").write_text(
        "path,label,group\n" + "\n".join(each for each in grouped if "copy" not in each)
    )
    run(f"train photos/before.csv {EXACT} -o model.h5")
    run(f"train photos/after.csv {EXACT} -o anew.h5")
    run("update model.h5 --remove dots/copy.png -o model.h5")
    assert_same(run, "model.h5", "anew.h5")


def test_a_model_without_thumbnails_gets_none(run, photos, tmp_path):
    save(tmp_path / "more/dots/9.png", texture("dots", np.random.default_rng(5)))
    run(f"train photos {EXACT} --no-thumbnails -o model.h5")
    run("update model.h5 more -o model.h5 --report report.html --json scores.json")
    with h5py.File("model.h5") as file:
        assert "thumbnails" not in file
    assert json.loads(Path("scores.json").read_text())["support"] == [7, 8, 7]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--remove dots/0.png", "holds no photo 'dots/0.png' to remove"),
        ("--remove-class dot", "no class 'dot' to remove. Did you mean 'dots'?"),
        ("--rename dot=spots", "no class 'dot' to rename"),
        ("--rename dots=across", "would have two classes of that name"),
        ("--rename dots=x --rename across=x", "would have two classes of that name"),
        ("--remove-class dots --remove-class across --remove-class upright", "no labelled photo"),
        ("@/model.h5", "is an HDF5 file, such as a model, not a photo"),
        ("@/photos/dots", "has no labelled photo. Give the folder above"),
        ("--json @/model.h5", "Give the output another name"),
    ],
)
def test_mistakes_are_explained_and_write_nothing(run, tmp_path, words, message):
    assert message in run(f"update @/model.h5 {words} -o new.h5", code=1).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["alpha", "beta", "bias"])
def test_weights_that_do_not_fit_their_index_are_refused(run, staged, name):
    with h5py.File(shutil.copy(staged / "model.h5", "model.h5"), "r+") as file:
        values = file["weights"].pop(name)[: len(CLASSES) - 1]
        file["weights"][name] = values
    for command in ("predict model.h5 @/photos", "update model.h5 -o new.h5"):
        assert f"do not fit its index: {name} has the shape (2," in run(command, code=1).stderr

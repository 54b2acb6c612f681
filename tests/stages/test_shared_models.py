"""A model that is shared gives away neither its training photos nor its owner's folders."""

import pickle
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

import nbnn_cli
from nbnn_cli.search.sketches import sketch_of
from tests.network.checkpoints import write_checkpoint
from tests.photos import write_classes

SECRET = "ann-private"


def everything(path):
    """All names, attributes and datasets of a file, uncompressed, as bytes."""
    found = []

    def add(name, item):
        found.append(repr((name, dict(item.attrs))).encode())
        if isinstance(item, h5py.Dataset):
            values = np.asarray(item[()])
            found.append(repr(values.tolist()).encode() if values.dtype == object else values.tobytes())

    with h5py.File(path) as file:
        add("/", file)
        file.visititems(add)
    return b"".join(found)


def holds_pixels(path):
    with h5py.File(path) as file:
        return "thumbnails" in file or "photos/sketches" in file or b"JFIF" in everything(path)


@pytest.fixture
def owner(run, tmp_path):
    """Photos and a network in a private folder, more photos far from them, and an empty `shared`."""
    write_classes(tmp_path / SECRET / "pictures/photos", 4, ["across", "dots"])
    write_classes(tmp_path / f"card-{SECRET}/camera/more", 4, ["upright"])
    write_checkpoint(tmp_path / SECRET / "tiny")
    (tmp_path / "shared").mkdir()
    return tmp_path / SECRET


@pytest.mark.parametrize(
    "commands",
    [
        ["train {near} --preset fast -o {model}"],
        ["train {near} {far} --preset fast -o {model}"],
        ["train {near} --deep-model {owner}/tiny -o {model}"],
        ["train {near} --preset fast -o {owner}/first.h5", "update {owner}/first.h5 {far} -o {model}"],
        ["extract {near} {far} --step 24 -o {owner}/f.h5", "train {owner}/f.h5 -o {model}"],
        [
            "extract {near} {far} --descriptor dinov2 --deep-model {owner}/tiny -o {owner}/f.h5",
            "index {owner}/f.h5 -o {owner}/i.h5",
            "distances {owner}/f.h5 --index {owner}/i.h5 -o {owner}/d.h5",
            "learn {owner}/d.h5 -o {owner}/w.h5",
            "merge {owner}/i.h5 {owner}/d.h5 {owner}/w.h5 -o {model}",
        ],
    ],
)
def test_a_model_holds_no_pixels_and_no_path_above_its_folder(run, owner, tmp_path, commands):
    near, far = owner / "pictures/photos", tmp_path / f"card-{SECRET}/camera/more"
    for command in commands:
        run(command.format(near=near, far=far, owner=owner, model="shared/model.h5"))
    stored = everything("shared/model.h5")
    assert b"dots/01.png" in stored
    assert SECRET.encode() not in stored and tmp_path.name.encode() not in stored
    assert not holds_pixels("shared/model.h5")
    run(f"predict shared/model.h5 {near} --csv labels.csv")


@pytest.mark.parametrize(
    ("listing", "model"),
    [("shared/list.csv", "shared/model.h5"), ("list.csv", f"{SECRET}/model.h5")],
)
def test_a_list_of_absolute_paths_gives_no_folder_away(run, owner, listing, model):
    photos = sorted(owner.glob("pictures/photos/*/*"))
    Path(listing).write_text("path,label\n" + "".join(f"{each},{each.parent.name}\n" for each in photos))
    run(f"train {listing} --preset fast -o {model}")
    assert b"dots/01.png" in everything(model) and SECRET.encode() not in everything(model)


def test_a_model_that_python_has_updated_gives_away_no_more(run, owner, tmp_path):
    run(f"train {owner}/pictures/photos --preset fast -o {owner}/first.h5")
    model, more = nbnn_cli.Model(owner / "first.h5"), sorted(tmp_path.glob("card-*/camera/more/*/*"))
    model.update(more, ["upright"] * len(more))
    model.save("shared/model.h5")
    assert SECRET.encode() not in everything("shared/model.h5") and not holds_pixels("shared/model.h5")


def test_a_pickle_gives_away_no_more_than_a_file(run, owner):
    photos = sorted(owner.glob("pictures/photos/*/*"))
    run(f"train {owner}/pictures/photos --preset fast -o {owner}/model.h5")
    estimator = nbnn_cli.NBNNClassifier(preset="fast").fit(photos, [each.parent.name for each in photos])
    sketch = sketch_of(np.asarray(Image.open(photos[0])))
    for model in (estimator, nbnn_cli.Model(owner / "model.h5")):
        pickled = pickle.dumps(model)
        assert SECRET.encode() not in pickled and sketch not in pickled
        assert len(pickle.loads(pickled).predict(photos)) == len(photos)


def shows_training_patches(run, model):
    run(f"predict {model} new --reject 0 --report report.html")
    return "--thumbnails" not in Path("report.html").read_text()  # The report's advice where it has none.


def test_thumbnails_are_kept_on_request_and_through_an_update(run, tmp_path):
    write_classes(tmp_path / "photos", 4, ["across", "dots"], seed=101)
    write_classes(tmp_path / "more", 4, ["upright"], seed=102)
    write_classes(tmp_path / "new", 1, seed=1)
    run("train photos --preset fast --thumbnails -o model.h5")
    run("update model.h5 more -o model.h5")
    shutil.rmtree("photos")
    shutil.rmtree("more")
    assert holds_pixels("model.h5") and shows_training_patches(run, "model.h5")


def test_explanations_take_their_patches_from_the_photos_while_those_are_found(run, tmp_path):
    write_classes(tmp_path / "project/photos", 4, seed=103)
    write_classes(tmp_path / "new", 1, seed=1)
    run("train project/photos --preset fast -o project/model.h5")
    Path("project").rename("moved")
    assert shows_training_patches(run, "moved/model.h5")
    write_classes(tmp_path / "moved/photos", 4, seed=104)  # Other photos under the same names.
    assert not shows_training_patches(run, "moved/model.h5")

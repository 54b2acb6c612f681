"""`Model`, with photos in every form that Python programs hold them in."""

import inspect
import io
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageOps

import nbnn_cli
from nbnn_cli import Model, NbnnError
from tests.photos import CLASSES, save, texture, write_classes


def energies(predictions):
    return [each.energies.tolist() for each in predictions]


@pytest.fixture
def upright():
    return texture("upright", np.random.default_rng(3))


@pytest.mark.parametrize(
    ("mode", "suffix"), [("RGB", "jpg"), ("CMYK", "jpg"), ("P", "png"), ("LA", "png"), ("L", "tif")]
)
def test_every_form_of_a_turned_photo_gives_the_file_s_result(model, upright, tmp_path, mode, suffix):
    path, exif = tmp_path / f"turned.{suffix}", Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(upright).convert(mode).transpose(Image.Transpose.ROTATE_90).save(path, exif=exif)
    with path.open("rb") as file, Image.open(io.BytesIO(path.read_bytes())) as image:
        forms = [path, str(path), path.read_bytes(), file, file, image, image, ImageOps.exif_transpose(image)]
        found = model.predict(forms)
        assert file.tell() == 0
        assert energies(model.predict(form)[0] for form in forms) == energies(found)
    assert energies(found) == energies(found[:1]) * len(forms)
    assert (found[0].label, found[0].photo.width, found[3].path) == ("upright", 96, str(path))


def test_collections_keep_their_order(model, photos):
    paths = sorted(map(str, photos.glob("*/00.png")))
    pixels = np.stack([np.asarray(Image.open(path)) for path in paths])
    for form in (
        np.array(paths),
        iter(paths),
        pd.Series(paths, index=[7, 0, 3]),
        pd.Series(list(pixels)),
        pd.DataFrame({"path": paths}),
        pixels,
    ):
        assert [each.label for each in model.predict(form)] == list(CLASSES)
    assert model.predict([]) == model.predict(pd.Series([], dtype=str)) == []


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([None], "None is not a photo"),
        (pd.Series(["a.jpg", float("nan")]), "nan is not a photo"),
        (pd.DataFrame({"path": ["a.jpg"], "label": ["cat"]}), "only the column of photos"),
        (io.StringIO("text"), 'with the mode "rb"'),
        (np.zeros((3, 40, 50), np.uint8), "with the colours last"),
    ],
)
def test_what_is_no_photo_is_refused(model, given, message):
    with pytest.raises(NbnnError, match=message):
        model.predict(given)


def test_predictions_make_a_table(model, photos):
    table = pd.DataFrame(model.predict([photos / "dots/00.png", b"no photo"]))
    assert table["path"].tolist() == [str(photos / "dots/00.png"), ""]
    assert table[["label", "status"]].to_numpy().tolist() == [["dots", "ok"], ["", "unreadable"]]
    assert table["probabilities"][0].sum() == pytest.approx(1)
    assert table["probabilities"][0][model.classes.index("dots")] == table["probability"][0]


@pytest.mark.parametrize("backend", ["exact", "ivf", "hnsw"])
def test_a_model_outlives_its_file_in_a_pickle(photos, upright, tmp_path, backend):
    file = nbnn_cli.train(photos, tmp_path / "model.h5", nbnn_cli.Preset.named("fast", backend=backend))
    model = Model(file)
    file.unlink()
    before = model.predict(upright)
    copy, same = pickle.loads(pickle.dumps((model, before)))
    assert energies(copy.predict(upright)) == energies(before) == energies(same)
    assert energies(Model(copy.save(file)).predict(upright)) == energies(before)


def test_update_makes_a_new_model_like_the_command_s(model, model_file, upright, tmp_path):
    more = write_classes(tmp_path / "more", 3, ("dots",), seed=4)
    shutil.move(more / "dots", more / "spots")
    changes = {"remove": "dots/00.png", "rename": {"across": "zebra"}}
    updated = model.update(more, **changes)
    assert (model.classes, updated.classes) == (list(CLASSES), ["dots", "spots", "upright", "zebra"])
    from_command = Model(nbnn_cli.update(model_file, more, tmp_path / "new.h5", **changes))
    assert energies(updated.predict(upright)) == energies(from_command.predict(upright))


def test_photos_from_memory_are_added_and_removed(model, upright):
    checked = [
        np.kron(np.random.default_rng(seed).integers(0, 2, (9, 12)), np.full((8, 8), 255))
        for seed in range(5)
    ]
    *taught, new = (each.astype(np.uint8) for each in checked)
    updated = model.update(taught, "checked")
    assert updated.predict(new)[0].label == "checked"
    undone = updated.update(remove=[each.photo.digest for each in updated.predict(taught)])
    assert energies(undone.predict(upright)) == energies(model.predict(upright))
    for labels, message in (
        (None, "Give `labels`"),
        (["a"], "1 label for 4"),
        (["a", "a", None, "a"], "missing"),
    ):
        with pytest.raises(NbnnError, match=message):
            model.update(taught, labels)


def test_the_evidence_lies_on_what_decided(model, upright):
    mixed = texture("across", np.random.default_rng(1), (192, 72))
    mixed[:, 96:] = upright
    why = model.update(remove_classes="dots").explain(mixed)
    assert {why.label, why.rival} == {
        "across",
        "upright",
    } and why.prediction.status == "unknown"  # It is neither.
    for_upright = why.evidence * (1 if why.label == "upright" else -1)
    assert for_upright[why.xy[:, 0] > 96].mean() > 0 > for_upright[why.xy[:, 0] < 96].mean()
    assert {(each.label, each.training_photo.split("/")[0], each.xy[0] > 96) for each in why.matches} == {
        ("across", "across", False),
        ("upright", "upright", True),
    }


def test_whole_photos_have_matches_and_no_evidence(photos, tmp_path):
    preset = nbnn_cli.Preset.named("fast", descriptors="global-color-histogram")
    why = Model(nbnn_cli.train(photos, tmp_path / "model.h5", preset)).explain(photos / "dots/00.png")
    assert ([each.label for each in why.matches], len(why.evidence)) == ([why.label, why.rival], 0)


def test_like_warns_that_it_replaces_the_settings(photos, model_file, tmp_path):
    with pytest.warns(UserWarning, match="`like` replaces `settings`"):
        nbnn_cli.extract(photos, tmp_path / "f.h5", nbnn_cli.ExtractSettings(step=4), like=model_file)


def test_public_functions_document_their_parameters():
    functions = [getattr(nbnn_cli, name) for name in nbnn_cli.__all__ if name.islower()]
    functions += [Model, Model.predict, Model.update, Model.explain, Model.save, nbnn_cli.NBNNClassifier]
    for function in functions:
        for name in set(inspect.signature(function).parameters) - {"self"}:
            assert f"    {name}: " in function.__doc__, (function, name)


HOST = """
import sys, warnings, cv2, numpy, sklearn.linear_model, scipy.optimize, threadpoolctl
from PIL import Image, ImageFile, PngImagePlugin

def state():
    pools = {each["filepath"]: each["num_threads"] for each in threadpoolctl.threadpool_info()}
    pillow = Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES, PngImagePlugin.MAX_TEXT_CHUNK
    silenced = [each for each in warnings.filters if "PIL" in str(each)]
    return cv2.getNumThreads(), pools, pillow, silenced, "HEIF" in Image.OPEN, numpy.random.get_state()[2]

cv2.setNumThreads(3)
before = state()
import nbnn_cli
nbnn_cli.Model(nbnn_cli.train(sys.argv[1], "model.h5", "fast")).predict(sys.argv[2])
assert state() == before, (before, state())
"""


def test_the_host_process_stays_as_it_was(photos, upright, tmp_path):
    arguments = [sys.executable, "-c", HOST, photos, save(tmp_path / "one.png", upright)]
    result = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr

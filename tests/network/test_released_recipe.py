"""What the release wrote with PyTorch gives its numbers without it."""

import shutil
import sys
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest

from nbnn_cli.core.descriptors import FLOAT_STEPS, DescriptorKind
from nbnn_cli.core.settings import ExtractSettings
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.network.checkpoint import digest_of_tensors
from nbnn_cli.network.hub import locate
from nbnn_cli.stages.info import info
from tests.network.checkpoints import tiny_tensors, write_checkpoint
from tests.storage.test_released_files import cells

ARCHIVE = Path(__file__).parents[1] / "storage" / "version-1-dinov2.tar.xz"


@pytest.fixture
def run(nbnn, tmp_path, monkeypatch):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    for name in ("torch", "transformers"):
        monkeypatch.setitem(sys.modules, name, None)
    return lambda command, code=0: nbnn(*command.split(), code=code)


def recorded(table):
    # A token on the edge between two stored values may round the other way.
    return cells(table, lambda cell: pytest.approx(float(cell), rel=2e-3))


@pytest.mark.parametrize(
    ("table", "command"),
    [
        ("model.csv", "predict model.h5 new"),
        ("object-model.csv", "predict object-model.h5 scenes/across scenes/empty"),
        ("weights.csv", "classify distances.h5 --weights weights.h5 -o again.h5"),
    ],
)
def test_the_predictions_are_the_recorded_ones(run, table, command):
    run(f"{command} --csv again.csv")
    assert cells("again.csv") == recorded(table)


def test_the_network_may_have_moved_to_a_folder(run):
    shutil.copytree(locate(ExtractSettings.deep_model).folder, "moved")
    run("predict model.h5 new --deep-model moved --csv again.csv")
    assert cells("again.csv") == recorded("model.csv")


def test_extract_gives_the_released_descriptors(run):
    run("extract photos --like features.h5 -o again.h5")
    kinds = [[kind["recipe"] for kind in info(name)["descriptors"]] for name in ("again.h5", "features.h5")]
    assert kinds[0] == kinds[1]
    with h5py.File("again.h5") as again, h5py.File("features.h5") as released:
        for group in ("descriptors/0", "descriptors/1"):
            assert again[f"{group}/xy"][()].tolist() == released[f"{group}/xy"][()].tolist()
            gaps = np.abs(again[f"{group}/vectors"][()] - released[f"{group}/vectors"][()])
            assert gaps.max() <= 1 / FLOAT_STEPS
            assert np.mean(gaps > 0) < 0.005
    run("distances again.h5 --index index.h5 -o again-distances.h5")


def test_released_features_give_the_released_distances(run):
    run("distances features.h5 --index index.h5 -o again.h5")
    with h5py.File("again.h5") as again, h5py.File("distances.h5") as released:
        assert again["distances/sums"][()].tolist() == released["distances/sums"][()].tolist()


def test_the_two_recipes_are_never_compared(run):
    run("extract photos --descriptor dinov2 --deep-patches 35 --deep-precision float32 -o new.h5")
    assert "--like" in run("distances new.h5 --index index.h5 -o x.h5", code=1).stderr


def test_either_order_of_the_registers_names_the_same_network(tmp_path):
    """transformers 4.56 to 5.16 list the registers before the positions, and 5.22 to 5.27 after them."""
    tensors = tiny_tensors(registers=True)
    layer = (
        "norm1 attention.attention.query attention.attention.key attention.attention.value "
        "attention.output.dense layer_scale1 norm2 mlp.fc1 mlp.fc2 layer_scale2"
    )
    modules = [f"encoder.layer.{number}.{name}" for number in (0, 1) for name in layer.split()]
    rest = [
        name
        for module in ("embeddings.patch_embeddings.projection", *modules, "layernorm")
        for part in ("weight", "bias", "lambda1")
        if (name := f"{module}.{part}") in tensors
    ]
    recipe = {"max_side": 320, "deep_model": write_checkpoint(tmp_path, tensors), "revision": ""}
    [ours, _] = Extractor.like([DescriptorKind("dinov2", 24, "float16", recipe=recipe)], "old.h5").kinds

    def released(order):
        names = [f"embeddings.{name}" for name in order.split()] + rest
        digest = digest_of_tensors(tensors[name] for name in names)
        recipe = {"max_side": 320, "deep_model": "elsewhere", "revision": "", "weights": digest}
        return DescriptorKind("dinov2", ours.dimensions, "float16", recipe=recipe)

    assert ours.difference(released("cls_token mask_token register_tokens position_embeddings")) is None
    assert ours.difference(released("cls_token mask_token position_embeddings register_tokens")) is None
    assert "weights" in ours.difference(released("mask_token cls_token position_embeddings"))[0]

"""The network through the commands: `--preset auto`, weights in the model, and results that repeat."""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import pytest
from huggingface_hub import constants

from nbnn_cli import Model, NBNNClassifier, NbnnError, Preset, train
from nbnn_cli.stages.info import info
from tests.network.checkpoints import tiny_tensors, write_checkpoint
from tests.network.hub import MODEL
from tests.photos import write_classes


@pytest.fixture
def run(nbnn, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_classes(tmp_path / "photos", 3)
    return lambda command, code=0: nbnn(*command.split(), code=code)


def preset_lines(result):
    return [line for line in result.stderr.splitlines() if "Preset:" in line]


def test_auto_is_deep_and_the_model_records_that(run):
    [line] = preset_lines(run("train photos -o auto.h5"))
    assert line == "Preset: deep, since the network facebook/dinov2-small is at hand."
    found = info("auto.h5")
    assert found["settings"]["preset"] == "deep"
    assert [kind["dtype"] for kind in found["descriptors"]] == ["int8", "float16", "float16"]


@pytest.mark.parametrize(
    "option",
    [
        "--descriptor sift",
        "--sampling keypoints",
        "--step 20",
        "--cell-size 6",
        "--no-root-sift",
        "--method paper",
    ],
)
def test_an_option_for_sift_makes_auto_balanced(run, hub, option):
    [line] = preset_lines(run(f"train photos {option} -o auto.h5"))
    assert "balanced" in line
    assert option.split()[0].removeprefix("--no-") in line
    assert preset_lines(run(f"train photos {option} --preset balanced -o named.h5")) == []
    assert info("auto.h5")["digest"] == info("named.h5")["digest"]
    assert hub.requests == []


@pytest.mark.parametrize(
    "command",
    ["train photos -o m.h5", "train photos --preset deep -o m.h5", "label photos --csv m.csv --suggest 2"],
)
def test_without_the_network_a_command_stops_and_its_advice_works(run, hub, command):
    said = run(command, code=1).stderr
    assert "Cannot load the model 'facebook/dinov2-small'" in said and "--preset balanced" in said
    assert not list(Path().glob("m.h5*"))
    run(f"{command} --preset balanced")


def test_python_stops_too(run, hub):
    files = sorted(Path("photos").glob("*/*"))
    with pytest.raises(NbnnError, match="--preset balanced"):
        train("photos", "model.h5")
    with pytest.raises(NbnnError, match="--preset balanced"):
        NBNNClassifier().fit(files, [file.parent.name for file in files])
    assert Preset.named() == Preset.named("balanced")


def test_download_fills_the_cache_for_a_machine_with_no_connection(run, hub, monkeypatch):
    folder = Path(run(f"download --deep-model {MODEL}").stdout.strip())
    assert (folder / "model.safetensors").is_file()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    run(f"train photos --deep-model {MODEL} -o model.h5")
    assert "Run `nbnn download` without it" in run("train photos -o other.h5", code=1).stderr


def test_the_descriptor_alone_takes_the_current_recipe(run):
    run("extract photos --descriptor dinov2 --deep-model tiny -o features.h5")
    kind = info("features.h5")["descriptors"][0]
    assert (kind["version"], kind["recipe"]["deep_patches"]) == (2, 256)


def test_max_side_still_sets_the_resolution_of_deep():
    patches = [Preset.named("deep", max_side=side).extract.deep_patches for side in (16, 224, 448, 4000)]
    assert patches == [16, 192, 768, 1024]


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_a_model_needs_no_checkpoint_after_updates_and_pickling(run, tiny, precision):
    options = f"--deep-model tiny --deep-precision {precision}"
    run(f"train photos {options} -o model.h5")
    run(f"train photos {options} --no-network-weights -o light.h5")
    run("predict light.h5 photos --csv light.csv")
    assert [info(name)["holds_network"] for name in ("model.h5", "light.h5")] == [True, False]
    assert "in this file" in run("info model.h5").stdout
    shutil.move(tiny, "moved")

    run("predict model.h5 photos --csv model.csv")
    run("predict light.h5 photos --deep-model moved --csv moved.csv")
    assert Path("model.csv").read_text() == Path("light.csv").read_text() == Path("moved.csv").read_text()
    assert "'tiny': there is no such folder" in run("predict light.h5 photos --csv x.csv", code=1).stderr

    run("update model.h5 --remove dots/00.png -o model.h5")
    run("update model.h5 photos -o model.h5")
    pickle.loads(pickle.dumps(Model("model.h5").update("photos/dots/00.png", "dots"))).save("saved.h5")
    run("predict saved.h5 photos --csv saved.csv")
    assert Path("saved.csv").read_text() == Path("model.csv").read_text()
    run("extract photos --like saved.h5 -o features.h5")


def test_another_network_is_refused(run, tmp_path):
    run("train photos --deep-model tiny -o model.h5")
    write_checkpoint(tmp_path / "other", tiny_tensors(seed=1))
    assert "with weights" in run("predict model.h5 photos --deep-model other --csv x.csv", code=1).stderr


def test_tokens_depend_on_no_shard_or_number_of_threads(run):
    extract = "extract photos --descriptor dinov2 --deep-patches 30"
    run(f"{extract} --jobs 3 -o whole.h5")
    for shard in range(2):
        run(f"{extract} --jobs 1 --shard {shard}/2 -o {shard}.h5")
    run("merge 0.h5 1.h5 -o merged.h5")
    with h5py.File("whole.h5") as whole, h5py.File("merged.h5") as merged:
        for kind in ("descriptors/0/vectors", "descriptors/1/vectors"):
            assert whole[kind][()].tobytes() == merged[kind][()].tobytes()


def test_the_library_leaves_its_host_alone_and_imports_no_torch(run):
    program = """
import os, sys, cv2, nbnn_cli
cv2.setNumThreads(3)
before = dict(os.environ)
nbnn_cli.train("photos", "sift.h5", "fast")
nbnn_cli.train("photos", "model.h5", nbnn_cli.Preset.named("deep", deep_model="tiny"))
nbnn_cli.Model("model.h5").predict("photos/dots/00.png")
assert cv2.getNumThreads() == 3
assert not {"torch", "transformers"} & set(sys.modules)
assert {key for key, _ in os.environ.items() - before.items() if not key.startswith("KMP_")} == set()
"""
    subprocess.run([sys.executable, "-c", program], check=True)

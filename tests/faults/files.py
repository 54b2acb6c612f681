"""Small files of every kind, and a view of their content that does not go through our own reader."""

import contextlib
import functools

import h5py
import numpy as np

from nbnn_cli.runtime.csv_files import write_csv
from nbnn_cli.storage.container import Header, Reader, writing
from tests.photos import write_classes, write_objects


def contents(path):
    """Every dataset's type, shape and bytes, and the digest. For any other file, its bytes."""
    if path.suffix != ".h5":
        return path.read_bytes()
    with h5py.File(path) as file:
        # A model's paths depend on where the model lies.
        found, is_model = {"digest": file.attrs["digest"]}, file.attrs["kind"] == b"model"

        def note(name, item):
            if isinstance(item, h5py.Dataset) and not (is_model and name == "photos/file"):
                found[name] = item.dtype.str, item.shape, item[()].tobytes()

        file.visititems(note)
    return found


def names(folder):
    """What a folder holds, hidden files too, but for the record of digests."""
    return sorted(path.name for path in folder.iterdir() if path.name != ".nbnn-digests")


def write_old_output(path, like):
    """An unedited output with next to no content, of the kind of the file `like`. Returns its bytes."""
    if like.suffix == ".csv":
        write_csv(path, like.read_text().splitlines()[0].split(","), [])
    else:
        with Reader(like) as reader, writing(path, Header(reader.header.kind)):
            pass
    return path.read_bytes()


def write_table(path):
    random = np.random.default_rng(0)
    rows = (
        f"{random.normal(3 * (row % 2)):.2f},{random.normal():.2f},{'ab'[row % 2]}\n" for row in range(40)
    )
    path.write_text("x,y,label\n" + "".join(rows))


def enter_workplace(nbnn, tmp_path_factory, monkeypatch):
    """Go into a new folder, in which `in/` has the files of every kind and `out/` is empty."""
    folder = tmp_path_factory.mktemp("work")
    (folder / "in").symlink_to(_made_once(nbnn, tmp_path_factory.getbasetemp() / "every-kind"))
    (folder / "out").mkdir()
    monkeypatch.chdir(folder)
    return folder


@functools.cache
def _made_once(nbnn, folder):
    return make_every_kind(nbnn, folder, 22)  # 66 photos are three batches of a search.


def make_every_kind(nbnn, folder, count):
    write_classes(folder / "photos", count, size=(48, 40))
    write_objects(folder / "scenes", 4, size=(112, 96))
    write_table(folder / "table.csv")
    marked = "scenes --annotations scenes/masks --step 16"
    with contextlib.chdir(folder):
        for command in (
            "extract photos -o features.h5",
            "split features.h5 --train 3 -o split.csv",
            "index features.h5 --split split.csv -o index.h5",
            "index features.h5 --split split.csv --backend hnsw -o hnsw.h5",
            "index features.h5 --split split.csv --backend ivf -o ivf.h5",
            "distances features.h5 --index index.h5 -o distances.h5",
            "learn distances.h5 -o weights.h5",
            "classify distances.h5 --weights weights.h5 -o predictions.h5 --csv predictions.csv",
            "evaluate predictions.h5 --json scores.json",
            "train photos --preset fast -o model.h5",
            f"extract {marked} -o object-features.h5",
            "index object-features.h5 --object across -o object-index.h5",
            "distances object-features.h5 --index object-index.h5 -o object-distances.h5",
            "learn object-distances.h5 -o object-weights.h5",
            "detect object-distances.h5 --weights object-weights.h5 -o detections.h5 --csv detections.csv",
            "evaluate detections.h5 --json object-scores.json",
            f"train {marked} --preset fast --object across -o object-model.h5",
            "bayes fit table.csv -o bayes.h5",
        ):
            nbnn(*command.split())
    return folder

"""What a second run costs, beside the first: `--only-new`, `extract`, the cache, folds and `update`."""

import os
import shutil
from pathlib import Path
from unittest import mock

from scripts.bench.commands import Shell, open_shell
from scripts.bench.results import Row, Section, Target
from scripts.bench.workbench import Workbench

_NEW, _ADDED = 10, 5
_ESTIMATOR = """
import csv, sys
from sklearn.model_selection import cross_val_score
from nbnn_cli import NBNNClassifier
photos, labels = zip(*list(csv.reader(open("known.csv")))[1:])
if sys.argv[1] == "fit":
    NBNNClassifier().fit(photos, labels)
else:
    cross_val_score(NBNNClassifier(cache="empty"), photos, labels, cv=5, error_score="raise")
"""


def second_runs(bench: Workbench) -> Section:
    photos = sorted((bench.data / "caltech101").glob("*/*.jpg"))
    old, known = bench.size(2000), bench.mixed_photos()[: max(25, bench.size(600))]
    with open_shell(bench) as shell:
        shell.write_list("known", [(photo, photo.parent.name) for photo in known])
        shell.nbnn("train known.csv -o model.h5 --cache cache")
        _copy(photos[:old], shell.folder / "pile")
        shell.nbnn("predict model.h5 pile --csv labels.csv --cache cache")
        shell.nbnn("extract pile --like model.h5 -o features.h5 --cache cache")
        pairs = {
            f"`predict` of {old:,} photos with a warm cache, against none": (
                shell.nbnn("predict model.h5 pile --csv warm.csv --cache cache"),
                shell.nbnn("predict model.h5 pile --csv cold.csv"),
                0.2,
            )
        }
        for folder in ("pile", "new"):
            _copy(photos[old : old + _NEW], shell.folder / folder)
        pairs |= {
            f"`predict --only-new` with {_NEW} new photos, against those alone": (
                shell.nbnn("predict model.h5 pile --csv labels.csv --only-new"),
                shell.nbnn("predict model.h5 new --csv new.csv"),
                2,
            ),
            f"`extract` with {_NEW} new photos, against a fresh run": (
                shell.nbnn("extract pile --like model.h5 -o features.h5"),
                shell.nbnn("extract pile --like model.h5 -o fresh.h5"),
                0.1,
            ),
            f"Five folds of {len(known)} photos with a cache that starts empty, against one fit": (
                shell.python("-c", _ESTIMATOR, "folds"),
                shell.python("-c", _ESTIMATOR, "fit"),
                2,
            ),
        }
    rows: list[Row] = [
        {"Work": work, "Seconds": ours.seconds, "Against, s": other.seconds}
        for work, (ours, other, _) in pairs.items()
    ]
    targets = [
        Target(work, ours.seconds / other.seconds, most, at_most=True)
        for work, (ours, other, most) in pairs.items()
    ]
    return Section("Caltech-101, with the preset `deep`. Times are of whole commands.", rows, targets)


def small_update(bench: Workbench) -> Section:
    """NBNN_RELEASE names a checkout of release 0.2.0, with its kernel built, to compare with."""
    photos = sorted((bench.data / "scenes").glob("*/*.jpg"))[:: 25 if bench.tiny else 1]
    added = photos[:: len(photos) // _ADDED][:_ADDED]
    versions = {"This release": str(Path(__file__).parents[2]), "0.2.0": os.environ.get("NBNN_RELEASE")}
    seconds = {}
    with open_shell(bench) as shell:
        shell.write_list("known", [(photo, photo.parent.name) for photo in photos if photo not in added])
        shell.write_list("added", [(photo, photo.parent.name) for photo in added])
        for number, (name, code) in enumerate(versions.items()):
            if code:
                with mock.patch.dict(os.environ, PYTHONPATH=code):
                    seconds[name] = _update_seconds(shell, f"{number}.h5")
    rows: list[Row] = [{"Release": name, "Seconds": each} for name, each in seconds.items()]
    ours, *released = seconds.values()
    targets = [Target("`update` against release 0.2.0", each / ours, 5) for each in released]
    return Section(f"Adding {_ADDED} photos to a model of {len(photos) - _ADDED:,} scenes.", rows, targets)


def _update_seconds(shell: Shell, model: str) -> float:
    shell.nbnn(f"train known.csv -o {model}")
    return min(shell.nbnn(f"update {model} added.csv -o updated-{model}").seconds for _ in range(2))


def _copy(photos: list[Path], folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for photo in photos:
        shutil.copyfile(photo, folder / f"{photo.parent.name}-{photo.name}")

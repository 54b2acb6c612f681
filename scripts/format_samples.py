"""Make the sample files by which the tests prove that later releases open this format version.

python -m scripts.format_samples

Once a version is released, its archive must never be made again.
"""

import contextlib
import shutil
import tarfile
import tempfile
from dataclasses import replace
from pathlib import Path

from nbnn_cli.cli.main import cli
from nbnn_cli.storage.container import FORMAT_VERSION, Reader, writing
from tests.faults.files import make_every_kind
from tests.network.checkpoints import write_checkpoint

ARCHIVES = Path(__file__).resolve().parents[1] / "tests" / "storage"

# The archive holds the table that each of these writes.
RECORDED = {
    "model.csv": "predict model.h5 photos --csv {}",
    "object-model.csv": "predict object-model.h5 scenes/across scenes/empty --csv {}",
    "weights.csv": "classify distances.h5 --weights weights.h5 -o again.h5 --csv {}",
    "object-weights.csv": "detect object-distances.h5 --weights object-weights.h5 -o again.h5 --csv {}",
    "predictions.csv": "merge predictions.h5 -o again.h5 --csv {}",
    "detections.csv": "merge detections.h5 -o again.h5 --csv {}",
    "bayes.csv": "bayes predict bayes.h5 table.csv -o {}",
}
# Format version 2 and later. Their network is a tiny random one, and the models hold it.
WITH_A_NETWORK = {
    "deep-model": "photos",
    "deep-object-model": "scenes --class across --class empty --object across",
    "one-class-model": "photos/dots",
}
RECORDED_WITH_A_NETWORK = {
    "deep-model.csv": "predict deep-model.h5 scenes/empty photos --reject 0.25 --top 2 --csv {}",
    "deep-object-model.csv": "predict deep-object-model.h5 scenes/across --all-objects --csv {}",
    "one-class-model.csv": "predict one-class-model.h5 photos --csv {}",
    "deep-weights.csv": "classify deep-distances.h5 --weights deep-model.h5 -o again.h5 --csv {}",
}
# Format version 3 and later: a detector of centres in tiles, and a model of one class with bad examples.
WITH_TILES_OR_BAD_EXAMPLES = {
    "tiled-model": "scenes/across --annotations scenes/masks --object across --object-size 6",
    "inspection-model": "photos/dots --deep-patches 36 --bad photos/across",
}
RECORDED_SINCE_3 = {
    "tiled-model.csv": "predict tiled-model.h5 tiled-model-features.h5 --csv {}",
    "inspection-model.csv": "predict inspection-model.h5 inspection-model-features.h5 --csv {}",
}
INDEXES = ("index", "hnsw", "ivf")


def nbnn(*arguments: str) -> None:
    cli(arguments, standalone_mode=False)


def forget_folder(path: Path) -> None:
    with Reader(path) as reader:
        if reader.header.folder:
            with writing(path, replace(reader.header, folder=Path(reader.header.folder).name)) as writer:
                writer.extend(reader)


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


def main() -> None:
    archive = ARCHIVES / f"version-{FORMAT_VERSION}.tar.xz"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        make_every_kind(nbnn, Path(folder), 4)
        for name in INDEXES:
            nbnn("distances", "features.h5", "--index", f"{name}.h5", "-o", f"{name}-distances.h5")
        write_checkpoint(Path("network"))
        for name, photos in WITH_A_NETWORK.items():
            nbnn(*f"train {photos} --deep-model network --deep-patches 36 -o {name}.h5".split())
        for name, photos in WITH_TILES_OR_BAD_EXAMPLES.items():
            nbnn(*f"train {photos} --deep-model network -o {name}.h5".split())
        shutil.rmtree("network")
        for name in WITH_TILES_OR_BAD_EXAMPLES:
            nbnn(*f"extract photos --like {name}.h5 -o {name}-features.h5".split())
        nbnn(*["extract", "photos", "--like", "deep-model.h5", "-o", "deep-features.h5"])
        nbnn(*["distances", "deep-features.h5", "--index", "deep-model.h5", "-o", "deep-distances.h5"])
        for table, command in (RECORDED | RECORDED_WITH_A_NETWORK | RECORDED_SINCE_3).items():
            nbnn(*command.format(table).split())
        for path in (Path("again.h5"), *Path().rglob(".nbnn-*"), *Path().glob("*.bak")):
            path.unlink()
        for path in list(Path().glob("*.h5")):
            forget_folder(path)
        with tarfile.open(archive, "w:xz") as packed:
            for path in sorted(Path().iterdir()):
                packed.add(path, filter=anonymous)
    print(f"{archive.name}: {archive.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    main()

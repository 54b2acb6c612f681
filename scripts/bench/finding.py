"""`nbnn find`: its time and memory on a large pile whose descriptors are in the cache."""

from pathlib import Path

from nbnn_cli.core.photos import Photo
from nbnn_cli.core.presets import PRESETS
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.inputs.cache import DescriptorCache
from nbnn_cli.inputs.descriptions import describe
from scripts.bench.commands import open_shell
from scripts.bench.results import Row, Section, Target
from scripts.bench.workbench import Workbench
from scripts.finding_accuracy import largest_object
from scripts.parts import photos_by_class


def measure(bench: Workbench) -> Section:
    photos, count = photos_by_class(bench.data, "graz02", "tune")["cars"], bench.size(10_000)
    with open_shell(bench) as shell:
        _cached_pile(photos, count, shell.folder / "pile", shell.folder / "cache")
        (shell.folder / "query.jpg").write_bytes(photos[0].read_bytes())
        line = f"find query.jpg pile --cache cache --jobs {bench.threads} --csv found.csv"
        box = ",".join(map(str, largest_object(photos[0])))
        photo, detail = shell.nbnn(line), shell.nbnn(f"{line} --box {box}")
    megabytes = max(photo.megabytes, detail.megabytes)
    targets = [
        Target(f"A photo among {count:,}", photo.seconds, 3, " s", at_most=True),
        Target(f"A detail among {count:,}", detail.seconds, 10, " s", at_most=True),
        Target("Memory", megabytes, 1024, " MB", at_most=True),
    ]
    rows: list[Row] = [{"A photo, s": photo.seconds, "A detail, s": detail.seconds, "MB": megabytes}]
    return Section(f"`find` among {count:,} cached photos.", rows, targets)


def _cached_pile(photos: list[Path], count: int, folder: Path, cache: Path) -> None:
    """Fill a folder and the cache with copies. A number appended to each file gives it its own entry."""
    extractor = Extractor(PRESETS["deep"].extract)
    kept = DescriptorCache(cache, extractor)
    describe([Photo("")] * len(photos), photos, extractor, cache=kept)
    folder.mkdir()
    for number in range(count):
        photo = photos[number % len(photos)]
        content = photo.read_bytes() + str(number).encode()
        (folder / f"{number}.jpg").write_bytes(content)
        kept.put(kept.key(content), kept.get(kept.key(photo)))

"""`nbnn find`: its time on a cached pile, and how often it finds the kind of object that a box shows."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from nbnn_cli import find
from nbnn_cli.core.photos import Photo
from nbnn_cli.core.presets import PRESETS
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.inputs.cache import DescriptorCache
from nbnn_cli.inputs.descriptions import describe
from scripts.bench.commands import open_shell
from scripts.bench.results import Row, Section, Target
from scripts.bench.workbench import Workbench
from scripts.parts import photos_by_class

_QUERIES_PER_CLASS, _FIRST = 15, 10


def measure(bench: Workbench) -> Section:
    classes = photos_by_class(bench.data, "graz02", "tune" if bench.tiny else "report")
    labels = {
        photo: label for label, photos in classes.items() for photo in photos[: 3 if bench.tiny else None]
    }
    count = bench.size(10_000)
    with open_shell(bench) as shell:
        rows = precision(labels, shell.folder / "cache", bench.size(_QUERIES_PER_CLASS))
        _cached_pile(list(labels), count, shell.folder / "pile", shell.folder / "cache")
        query = next(iter(labels))
        (shell.folder / "query.jpg").write_bytes(query.read_bytes())
        line = f"find query.jpg pile --cache cache --jobs {bench.threads} --csv found.csv"
        box = ",".join(map(str, _largest_object(query)))
        photo, detail = shell.nbnn(line), shell.nbnn(f"{line} --box {box}")
    ours, *tokens = (np.mean([row[column] for row in rows]) for column in list(rows[0])[1:])
    targets = [
        Target(f"A photo among {count:,}", photo.seconds, 3, " s", at_most=True),
        Target(f"A detail among {count:,}", detail.seconds, 10, " s", at_most=True),
        Target("Memory", max(photo.megabytes, detail.megabytes), 1024, " MB", at_most=True),
        Target("Photos with the object, of the first ten", ours, 9, ""),
        Target("The same, less what the better class token finds", ours - max(tokens), 0, ""),
    ]
    note = (
        f"How many of the first ten are of the query's class, among the {len(labels)} photos of Graz-02's "
        f"`report` half, for boxes around the largest object of {_QUERIES_PER_CLASS} photos per class. The "
        f"query itself does not count. Among {count:,} cached copies of those photos, a photo takes "
        f"{photo.seconds:.1f} s and a detail {detail.seconds:.1f} s, in "
        f"{max(photo.megabytes, detail.megabytes):.0f} MB."
    )
    return Section(note, rows, targets)


def precision(labels: dict[Path, str], cache: Path, queries: int) -> list[Row]:
    """A row per class, for `find` and for the cosine of class tokens."""
    extractor, files = Extractor(PRESETS["deep"].extract), list(labels)
    kept, rows = DescriptorCache(cache, extractor), []

    def class_tokens(sources: list) -> np.ndarray:
        described = describe([Photo("")] * len(sources), sources, extractor, cache=kept)
        return np.concatenate([each.described["dinov2-global"].vectors for each in described]).astype(
            np.float32
        )

    tokens, by_name = class_tokens(files), {file.name: label for file, label in labels.items()}
    for label in ("bike", "cars", "person"):
        masked, hits = [file for file in files if labels[file] == label and _mask_of(file).exists()], []
        for query in masked[:: max(1, len(masked) // queries)][:queries]:
            box = _largest_object(query)
            found = find(query, [file for file in files if file != query], box=box, top=_FIRST, cache=cache)
            rankings = [[match.path for match in found]]
            for token in class_tokens([Image.open(query).crop(box), query]):
                rankings.append(
                    [files[row].name for row in np.argsort(-tokens @ token) if files[row] != query]
                )
            hits.append([sum(by_name[name] == label for name in names[:_FIRST]) for names in rankings])
        columns = "`find --box`", "Class token of the box", "Class token of the photo"
        rows.append({"Object": label} | dict(zip(columns, np.mean(hits, axis=0).tolist(), strict=True)))
    return rows


def _mask_of(photo: Path) -> Path:
    return photo.parents[1] / "groundtruth" / f"{photo.stem}_gt.jpg"


def _largest_object(photo: Path) -> tuple[int, int, int, int]:
    on_object = np.asarray(Image.open(_mask_of(photo)).convert("L")) < 128
    regions = cv2.connectedComponentsWithStats(on_object.astype(np.uint8))[2][1:].tolist()
    x, y, width, height, _ = max(regions, key=lambda region: region[-1])
    return x, y, x + width, y + height


def _cached_pile(photos: list[Path], count: int, folder: Path, cache: Path) -> None:
    """Copies that differ in some bytes after the picture, so that each has an entry of its own."""
    kept = DescriptorCache(cache, Extractor(PRESETS["deep"].extract))
    folder.mkdir()
    for number in range(count):
        photo = photos[number % len(photos)]
        content = photo.read_bytes() + str(number).encode()
        (folder / f"{number}.jpg").write_bytes(content)
        kept.put(kept.key(content), kept.get(kept.key(photo)))

"""How often `nbnn find --box` returns photos of the kind of object that the box shows, in Graz-02.

python -m scripts.finding_accuracy DATA [--out DIR] [--part tune]
"""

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
from scripts.parts import photos_by_class
from scripts.results import studies
from scripts.results.runs import Json
from scripts.results.saving import cache_of, saved_run, study_parser

_QUERIES_PER_CLASS, _FIRST = 15, 10
_METHODS = "`find --box`", "Class token of the box", "Class token of the photo"


def hits_by_class(labels: dict[Path, str], cache: Path) -> Json:
    """By class and method, for each query: how many of the first ten photos are of its class."""
    extractor, files = Extractor(PRESETS["deep"].extract), list(labels)
    kept, by_class = DescriptorCache(cache, extractor), {}

    def class_tokens(sources: list) -> np.ndarray:
        described = describe([Photo("")] * len(sources), sources, extractor, cache=kept)
        return np.concatenate([each.described["dinov2-global"].vectors for each in described]).astype(
            np.float32
        )

    tokens, by_name = class_tokens(files), {file.name: label for file, label in labels.items()}
    for label in ("bike", "cars", "person"):
        masked, hits = [file for file in files if labels[file] == label and _mask_of(file).exists()], []
        for query in masked[:: len(masked) // _QUERIES_PER_CLASS][:_QUERIES_PER_CLASS]:
            box = largest_object(query)
            found = find(query, [file for file in files if file != query], box=box, top=_FIRST, cache=cache)
            rankings = [[match.path for match in found]]
            for token in class_tokens([Image.open(query).crop(box), query]):
                rankings.append(
                    [files[row].name for row in np.argsort(-tokens @ token) if files[row] != query]
                )
            hits.append([sum(by_name[name] == label for name in names[:_FIRST]) for names in rankings])
        by_class[label] = dict(zip(_METHODS, np.transpose(hits).tolist(), strict=True))
    return by_class


def _mask_of(photo: Path) -> Path:
    return photo.parents[1] / "groundtruth" / f"{photo.stem}_gt.jpg"


def largest_object(photo: Path) -> tuple[int, int, int, int]:
    on_object = np.asarray(Image.open(_mask_of(photo)).convert("L")) < 128
    regions = cv2.connectedComponentsWithStats(on_object.astype(np.uint8))[2][1:].tolist()
    x, y, width, height, _ = max(regions, key=lambda region: region[-1])
    return x, y, x + width, y + height


def main() -> None:
    options = study_parser(__doc__).parse_args()
    classes = photos_by_class(options.data, "graz02", options.part)
    labels = {photo: label for label, photos in classes.items() for photo in photos}
    with saved_run("finding", options) as run:
        run |= {"photos": len(labels), "hits": hits_by_class(labels, cache_of(options))}
    print(studies.finding(run))


if __name__ == "__main__":
    main()

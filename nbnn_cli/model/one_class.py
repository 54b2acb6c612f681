"""A model of one class gains a second."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Picture
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.model.changes import Entry, TrainingPhoto
from nbnn_cli.model.index import Index
from nbnn_cli.runtime.progress import log
from nbnn_cli.runtime.threads import threaded_map


def with_all_patches(
    entries: Sequence[Entry],
    index: Index,
    thumbnails: Sequence[bytes],
    extractor: Extractor,
    jobs: int | None,
) -> list[Entry]:
    """The entries, with the held photos described again from their thumbnails.

    The patches that a model of one class keeps are its photos' least typical ones. A classifier would learn
    to tell the classes apart by that.
    """
    if not thumbnails:
        raise NbnnError(
            f"{index.name} has one class, and keeps neither all its photos' patches nor thumbnails, so it "
            "cannot gain a second. Train a new model on both classes."
        )
    log.warning(
        f"{index.name} was made to find flaws, so its photos are described again from their thumbnails. A "
        "model trained anew on all the classes may be faster and better."
    )

    def restored(entry: Entry) -> Entry:
        if entry.held_row is None:
            return entry
        photo, thumbnail = entry.photo, thumbnails[entry.held_row]
        with Image.open(io.BytesIO(thumbnail), formats=["JPEG"]) as image:
            picture = Picture(np.asarray(image.convert("RGB")), photo.width, photo.height, photo.digest)
        return Entry(photo, None, TrainingPhoto(photo, extractor.describe([picture])[0], thumbnail))

    return list(threaded_map(restored, entries, jobs))

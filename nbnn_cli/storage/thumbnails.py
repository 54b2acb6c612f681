"""Small JPEG copies of a model's training photos, one for each row of its photo table."""

from collections.abc import Sequence

import numpy as np

from nbnn_cli.storage.container import Reader, Writer
from nbnn_cli.storage.on_demand import RowsOnDemand


def append_thumbnails(writer: Writer, images: Sequence[bytes]) -> None:
    joined = np.frombuffer(b"".join(images), np.uint8)
    writer.append_table("thumbnails", [len(image) for image in images], {"jpeg": joined})


def read_thumbnails(reader: Reader) -> Sequence[bytes]:
    """A model's thumbnails, read on demand. Empty if it was trained without them."""
    offsets = reader.array("thumbnails/offsets") if reader.has("thumbnails") else np.zeros(1, int)
    return RowsOnDemand(
        len(offsets) - 1,
        lambda row: reader.array("thumbnails/jpeg", slice(*offsets[row : row + 2])).tobytes(),
    )

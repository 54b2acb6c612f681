"""Small JPEG copies of a model's training photos, one for each row of its photo table."""

from collections.abc import Iterable

import numpy as np

from nbnn_cli.storage.container import Reader, Writer


def put_thumbnails(writer: Writer, images: Iterable[bytes]) -> None:
    for image in images:
        writer.append_table("thumbnails", [len(image)], {"jpeg": np.frombuffer(image, np.uint8)})


def read_thumbnail(reader: Reader, row: int) -> bytes | None:
    """None if the model was trained without them."""
    if not reader.has("thumbnails"):
        return None
    start, stop = reader.array("thumbnails/offsets", slice(row, row + 2))
    return reader.array("thumbnails/jpeg", slice(start, stop)).tobytes()

"""Point annotations, which mark only an object's centre, and are given a box of its class's usual size."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.core.photos import Album, AnnotatedObject, Photo, area_of
from nbnn_cli.model.object_classes import usual_sizes


def with_sized_points(album: Album, size: float | None, examples: Sequence[Photo] = ()) -> Album:
    """Give each point a square box.

    Its width is the first available of: the usual size of its class's boxes in the album, `size`, the usual
    size of its class in `examples`, and the smallest usual size there.
    """
    own, known = usual_sizes(album.photos), usual_sizes(examples)

    def sized(each: AnnotatedObject) -> AnnotatedObject:
        if area_of(each.box):
            return each
        half = (own.get(each.label) or size or known.get(each.label) or min(known.values(), default=0)) / 2
        x0, y0, x1, y1 = np.add(each.box, (-half, -half, half, half)).astype(np.float32).tolist()
        return replace(each, box=(x0, y0, x1, y1))

    return replace(
        album, photos=[replace(photo, objects=tuple(map(sized, photo.objects))) for photo in album.photos]
    )


def require_sized_points(photos: Sequence[Photo]) -> None:
    if names := {each.label for photo in photos for each in photo.objects if not area_of(each.box)}:
        raise NbnnError(
            f"The points of {listed(sorted(names))} have no size. Draw a box around one of them, or give "
            "--object-size PX, their width in pixels, with the annotations."
        )

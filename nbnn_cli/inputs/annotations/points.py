"""Objects of which only the centre was marked. They get a box of their class's usual size."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.core.photos import Album, AnnotatedObject, Photo, area_of
from nbnn_cli.model.object_classes import usual_sizes


def with_sized_points(album: Album, size: float | None, examples: Sequence[Photo] = ()) -> Album:
    """A point is as wide as its class's boxes, or else `size`, or else as its class in the `examples`."""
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

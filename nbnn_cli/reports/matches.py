"""The report of `nbnn find`: each match beside the query."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from PIL import ImageDraw

from nbnn_cli.core.photos import Album, Box, Photo, Picture, clean_name
from nbnn_cli.inputs.image_files import UnreadablePhoto
from nbnn_cli.inputs.pictures import read_picture
from nbnn_cli.reports.exports.contents import encoded
from nbnn_cli.reports.outlines import FOUND
from nbnn_cli.reports.page import image_uri, write_page
from nbnn_cli.reports.painting import draw_box, scaled_photo
from nbnn_cli.runtime.threads import threaded_map

_SIDE = 400
_MOST_SHOWN = 500


def write_matches(
    path: Path,
    name: str,
    query: Picture,
    box: Box | None,
    matches: Sequence[tuple[Photo, float, Box | None]],
    album: Album,
    jobs: int | None,
) -> None:
    """`matches` are photos of the album, best first, each with its score and where the detail was found."""

    def card(match: tuple[Photo, float, Box | None]) -> tuple[str, float, str]:
        (photo, score, found), picture = match, None
        with contextlib.suppress(UnreadablePhoto):  # A photo that has gone since the search is grey.
            picture = read_picture(photo.location(album.folder), _SIDE)
        return photo.path, score, _drawn(picture, photo, found)

    write_page(
        path,
        "matches.html",
        name=clean_name(Path(name).name) or "the query",
        query=_drawn(query, Photo("", width=query.width, height=query.height), box),
        is_detail=box is not None,
        cards=list(threaded_map(card, matches[:_MOST_SHOWN], jobs)),
        total=len(album.photos),
    )


def _drawn(picture: Picture | None, photo: Photo, box: Box | None) -> str:
    image = scaled_photo(picture, photo, _SIDE)
    if box is not None:
        draw_box(ImageDraw.Draw(image), box, _SIDE / max(photo.width, photo.height), FOUND.colour)
    return image_uri(encoded(image, "JPEG", quality=80))

"""The photos that a file names, read again in order to draw them."""

import contextlib
from pathlib import Path

from PIL import ExifTags, Image

from nbnn_cli.core.errors import NbnnError, counted, listed
from nbnn_cli.core.photos import Photo, Picture
from nbnn_cli.inputs.image_files import UnreadablePhoto, opened
from nbnn_cli.inputs.pictures import read_picture
from nbnn_cli.runtime.progress import log
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.features import read_kinds

_TIME_TAGS = (
    ExifTags.Base.DateTimeOriginal,
    ExifTags.Base.SubsecTimeOriginal,
    ExifTags.Base.OffsetTimeOriginal,
)


class PhotoFinder:
    """Reads the photos of a predictions file, and collects the missing ones for one warning. Thread-safe."""

    def __init__(self, reader: Reader, moved_to: Path | None) -> None:
        if moved_to is not None and not moved_to.is_dir():
            raise NbnnError(f"{moved_to} is not a folder. Give --photos the folder that holds the photos.")
        self.folder = moved_to or Path(reader.header.folder)
        self._decoder = read_kinds(reader)[0].decoder
        self._missing: list[str] = []

    def picture(self, photo: Photo, max_side: int) -> Picture | None:
        """The photo as the model saw it. None if the file is gone, or has another size than it had."""
        try:
            picture = read_picture(photo.location(self.folder), max_side, self._decoder)
        except UnreadablePhoto:
            picture = None
        if picture and (not photo.width or (photo.width, photo.height) == (picture.width, picture.height)):
            return picture
        self._missing.append(photo.file or photo.path)
        return None

    def capture_time(self, photo: Photo) -> bytes:
        """An EXIF block with the photo's time of capture, and no other tag, such as its location."""
        kept = Image.Exif()
        with (
            contextlib.suppress(UnreadablePhoto),
            opened(photo.location(self.folder), all_planes=False) as image,
        ):
            exif = image.getexif()
            tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
            if times := {int(tag): tags[tag] for tag in _TIME_TAGS if isinstance(tags.get(tag), str)}:
                kept.get_ifd(ExifTags.IFD.Exif).update(times)
            if isinstance(tags.get(ExifTags.Base.DateTime), str):  # Some trail cameras write only this tag.
                kept[ExifTags.Base.DateTime] = tags[ExifTags.Base.DateTime]
            return kept.tobytes() if times or kept else b""
        return b""

    def warn_of_missing(self, consequence: str = "Drew a placeholder") -> None:
        if self._missing:
            log.warning(
                f"{consequence} for {counted(len(self._missing), 'photo')} missing or changed in "
                f"{self.folder}: {listed(sorted(self._missing), 3)}. If they have moved, give --photos DIR."
            )

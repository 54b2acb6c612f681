"""Loading the photos of `--bad`: examples of defects for a one-class model."""

from collections.abc import Sequence
from pathlib import Path

from nbnn_cli.core.errors import none_readable
from nbnn_cli.core.photos import OK, Album, Photo, clean_name
from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.inputs.annotations.collection import annotated_album
from nbnn_cli.inputs.descriptions import describe
from nbnn_cli.model.changes import TrainingPhoto
from nbnn_cli.runtime.threads import single_threaded_blas, threaded_map


class BadPhotos:
    """All the photos in the folders and lists `sources`, ignoring labels. `sources` may be empty."""

    def __init__(self, sources: Sequence[Path], starts: Sequence[Path] = ()) -> None:
        self._sources, self._album = sources, Album(Path(), [])
        if sources:
            self._album = annotated_album(sources, (), PhotoSettings(labels="none"), starts).album
        self.files = [photo.location(self._album.folder) for photo in self._album.photos]

    def described(self, extractor: Extractor, strict: bool, jobs: int | None) -> list[TrainingPhoto]:
        """Compute the descriptors of the readable photos, which are named `bad/FILENAME`."""

        def one(file: Path) -> TrainingPhoto:
            photo = Photo(f"bad/{clean_name(file.name)}")
            return describe([photo], [file], extractor, strict, sketches=False)[0]

        with single_threaded_blas():
            usable = [each for each in threaded_map(one, self.files, jobs) if each.photo.status == OK]
        if self.files and not usable:
            raise none_readable(self._sources)
        return usable

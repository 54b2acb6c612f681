import zlib

import pytest
from PIL import Image

from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.inputs.annotations.collection import annotated_album


@pytest.fixture
def annotated(tmp_path, saved, caplog):
    """Saves files, with None for a photo of 100x80 pixels, and gives the annotated photos by their paths."""
    caplog.set_level("INFO", "nbnn")

    def read(files, photos="photos", annotations="truth", **settings):
        for name, content in files.items():
            image = (
                Image.new("RGB", (100, 80), zlib.crc32(name.encode()) >> 8) if content is None else content
            )
            if isinstance(image, Image.Image):
                image.save(saved(name), exif=image.getexif())
            else:
                saved(name, content)
        sources, marks = ([tmp_path / each for each in names.split()] for names in (photos, annotations))
        album = annotated_album(sources, marks, PhotoSettings(**settings)).album
        return {photo.path: photo for photo in album.photos}

    return read

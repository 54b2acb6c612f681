import numpy as np

from nbnn_cli.core.masks import Mask
from nbnn_cli.core.photos import AnnotatedObject, Photo
from nbnn_cli.storage.container import Header, Reader, writing
from nbnn_cli.storage.photos import append_photos, read_photos

COVERED = np.random.default_rng(0).random((5, 7)) < 0.5


def test_run_lengths_give_the_pixels_back():
    for covered in (COVERED, ~COVERED, np.ones((2, 3), bool), np.zeros((2, 3), bool)):
        mask = Mask.from_pixels(covered)
        centres = np.argwhere(np.ones_like(covered))[:, ::-1] + 0.5
        assert mask.pixels().tolist() == covered.tolist()
        assert mask.covers(centres).tolist() == covered.ravel().tolist()
        assert mask.area == covered.sum()


def test_annotated_objects_survive_a_file_and_its_copy(tmp_path):
    cat = AnnotatedObject("cat", (0, 0, 7, 5), Mask.from_pixels(COVERED))
    dog = AnnotatedObject("dög", (1, 2, 3.5, 4), difficult=True)
    kinds = [{}, {"objects": (dog, cat)}, {"objects": (cat,), "crowds": (cat,)}]
    photos = [Photo(f"{row}.jpg", "cat", width=7, height=5, **kinds[row % 3]) for row in range(1100)]
    with writing(tmp_path / "a.h5", Header("features")) as writer:
        for some in ([], photos[:1], photos[1:]):
            append_photos(writer, some)
    with Reader(tmp_path / "a.h5") as reader, writing(tmp_path / "b.h5", Header("features")) as writer:
        writer.extend(reader)
        writer.extend(reader)
    with Reader(tmp_path / "b.h5") as reader:
        reader.verify()
        assert read_photos(reader) == photos * 2

"""Near copies are grouped, and photos that are merely alike are not."""

import io
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageOps

from nbnn_cli.core.descriptors import DescriptorKind, Patches
from nbnn_cli.core.photos import Photo
from nbnn_cli.inputs.pictures import read_picture
from nbnn_cli.model.copies import group_copies
from nbnn_cli.search.sketches import sketch_of
from scripts.parts import photos_by_class
from tests.photos import clouds


def photo(path, image, label="a"):
    return Photo(path, label, digest=path, sketch=sketch_of(np.asarray(image.convert("RGB"))))


def grouped(photos):
    """By their pixels alone: each photo's one descriptor is unlike every other's."""
    kind, vectors = DescriptorKind("own", len(photos), "uint8"), np.eye(len(photos), dtype=np.uint8)
    return group_copies(
        photos, [kind], lambda row, _: Patches.at(vectors[[row]], np.zeros((1, 2)), np.ones(1))
    )


def groups(photos):
    members = defaultdict(list)
    for each in grouped(photos):
        members[each.copy_of].append(each.path)
    return sorted(sorted(paths) for key, paths in members.items() if key)


def resaved(image):
    image.resize((128, 96)).save(stream := io.BytesIO(), "JPEG", quality=40)
    return Image.open(stream)


def in_a_jig(seed, own=0.25):
    """What a fixed camera sees: the same picture each time, but for a share of its own."""
    return Image.blend(clouds(1000), clouds(seed), own)


CHANGES = {
    "resaved": resaved,
    "darker": lambda image: image.point(lambda level: level * 0.4),
    "tilted": lambda image: image.rotate(10, Image.Resampling.BILINEAR),
    "mirrored": ImageOps.mirror,
    "upside down": ImageOps.flip,
    "turned": lambda image: image.transpose(Image.Transpose.ROTATE_90),
    "cropped": lambda image: image.crop((20, 6, 240, 172)),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_changed_copy_joins_its_original(change):
    photos = [photo(str(seed), clouds(seed)) for seed in range(8)]
    assert groups([*photos, photo("copy", change(clouds(3)), "b")]) == [["3", "copy"]]


def test_a_fixed_camera_makes_no_group_but_of_true_copies(caplog):
    photos = [photo(f"{seed:02}", in_a_jig(seed)) for seed in range(30)]
    assert groups(photos[:3]) == groups(photos) == []
    assert "30 photos look nearly the same" in caplog.text
    photos.append(photo("copy", in_a_jig(7).point(lambda level: level * 0.9)))
    assert groups(photos) == groups(photos[::-1]) == [["07", "copy"]]


def test_the_frames_of_a_film_are_not_chained_into_one_group():
    keys = [clouds(seed) for seed in range(13)]
    frames = [Image.blend(keys[step // 5], keys[step // 5 + 1], step % 5 / 5) for step in range(60)]
    others = [clouds(seed) for seed in range(100, 180)]
    found = groups([photo(str(number), image) for number, image in enumerate(frames + others)])
    assert max(map(len, found), default=0) < len(frames) / 2


def test_a_burst_is_one_group_and_blank_photos_are_none():
    burst = [photo(f"burst{shot:02}", in_a_jig(shot, 0.1)) for shot in range(15)]
    others = [photo(str(seed), clouds(seed)) for seed in range(20, 40)]
    blank = [photo(f"blank{level}", Image.new("L", (64, 64), level)) for level in (0, 99, 255)]
    assert groups(burst + others + blank) == [[each.path for each in burst]]


def test_roboflow_s_names_group_copies_that_pixels_cannot():
    names = ["a/1_jpg.rf.0a.jpg", "a/1_jpg.rf.1b.jpg", "a/2_jpg.rf.2c.jpg", "b/1_jpg.rf.3d.jpg"]
    assert groups([photo(name, clouds(seed)) for seed, name in enumerate(names)]) == [names[:2]]


def test_groups_outlive_their_sketches():
    photos = [photo(str(seed), clouds(seed)) for seed in range(4)] + [photo("copy", resaved(clouds(0)))]
    assert groups([replace(each, sketch=b"") for each in grouped(photos)]) == [["0", "copy"]]


def read(files):
    return [
        Photo(file.stem, digest=str(file), sketch=sketch_of(read_picture(file, 320).pixels)) for file in files
    ]


def test_the_exposures_of_a_tile_are_its_group(data):
    found = groups(read((data / "tiles/tune/train/good").iterdir()))
    for names in found:  # One tile's exposures have close numbers, and each another prefix.
        assert np.ptp([int(name.split("_")[-1]) for name in names]) < 500
        assert len({name[:4] for name in names}) == len(names)
    assert len(found) == 12 and sum(map(len, found)) >= 63


def test_photos_of_one_kind_of_thing_stay_apart(data):
    classes = photos_by_class(data, "caltech101", "tune")
    for name in ("Faces", "Motorbikes", "airplanes", "car_side"):
        assert max(map(len, groups(read(classes[name]))), default=0) <= 3, name

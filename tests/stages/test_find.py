"""`nbnn find`, on a tiny network, and on real photos with the real one."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import nbnn_cli
from nbnn_cli.core.descriptors import DescriptorKind, Patches, stored_vectors, unit_rows
from nbnn_cli.core.photos import area_of
from nbnn_cli.search.likeness import likeness
from scripts.parts import photos_by_class
from tests.network.checkpoints import write_checkpoint
from tests.photos import write_classes


@pytest.fixture
def find(nbnn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_classes(Path("pile"), 3)
    write_checkpoint(Path("tiny"))
    return lambda line, code=0: nbnn("find", *line.split(), "--deep-model", "tiny", code=code)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "float16"])
def test_likeness_is_one_less_half_of_nbnn_s_distance(dtype):
    random, kind = np.random.default_rng(0), DescriptorKind("a", 64, dtype)
    query, *photos = (unit_rows(random.random((count, 64)) ** 4) for count in (5, 1, 9, 30))

    def described(vectors):
        return {"a": Patches.at(stored_vectors(vectors, dtype), vectors[:, :2], vectors[:, 0])}

    distances = [np.square(query[:, None] - photo).sum(axis=2).min(axis=1).mean() for photo in photos]
    found = likeness(described(query), [*map(described, photos), {}], [kind])
    assert found == pytest.approx([*(1 - np.array(distances) / 2), -1], abs=0.01)


def test_a_photo_finds_itself_first_and_names_stay_text(find, rows):
    Path("pile/dots/01.png").rename("pile/=<b>.png")
    Path("pile/broken.png").write_text("no photo")
    result = find("pile/=<b>.png pile --top 4 --csv found.csv --report found.html")
    found = rows(Path("found.csv"))
    assert list(found[0]) == ["path", "score", "x0", "y0", "x1", "y1"]
    assert (found[0]["path"], found[0]["x0"], len(found)) == ("'=<b>.png", "", 4)
    scores = [float(row["score"]) for row in found]
    assert scores == sorted(scores, reverse=True) and scores[0] == pytest.approx(1, abs=0.01)
    assert "=<b>.png" in result.stdout and "broken.png" in result.stderr
    page = Path("found.html").read_text()
    assert page.count("<img") == 5 and "=&lt;b&gt;.png" in page and "=<b>" not in page


def test_it_shares_the_cache_of_the_preset_deep(find, nbnn, described):
    plain = find("pile/dots/00.png pile").stdout
    nbnn("train", "pile", "--deep-model", "tiny", "--cache", "cache", "-o", "model.h5")
    described.clear()
    assert find("pile/dots/00.png pile --cache cache").stdout == plain
    assert len(described) == 1  # The query.


@pytest.mark.parametrize("box", [(0, 0, 96, 72), (95, 71, 96, 72), (10, 0, 11, 72)])
def test_any_box_within_the_query_gives_boxes_within_the_photos(find, box):
    matches = nbnn_cli.find(np.array(Image.open("pile/dots/00.png")), "pile", box=box, deep_model="tiny")
    assert len(matches) == 9
    assert all(0 <= each.x0 < each.x1 <= 96 and 0 <= each.y0 < each.y1 <= 72 for each in matches)


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("pile/dots/00.png pile --box 50,10,97,20", 1, "which is 96 by 72 pixels"),
        ("pile/dots/00.png pile --box 50,10,20,20", 1, "left, top, right and bottom"),
        ("pile/dots/00.png pile --box nan,10,20,20", 1, "not within pile/dots/00.png"),
        ("pile/dots/00.png pile --box 0.2,0.2,0.8,1", 2, "in fractions"),
        ("pile/dots/00.png pile --box 1,2,3", 2, "four numbers"),
        ("pile pile/dots/00.png", 1, "pile is a folder. Give the photo to look for first"),
        ("pile/dots/00.png pile/across --csv pile/dots/00.png", 1, "both an input and an output"),
    ],
)
def test_slips_are_named(find, line, code, words):
    assert words in find(line, code).stderr


def test_a_detail_is_found_at_half_and_twice_its_size(data, tmp_path):
    grounds = photos_by_class(data, "graz02", "tune")["none"]
    detail = Image.open(photos_by_class(data, "flowers", "tune").popitem()[1][0])
    boxes = {"query": (40, 40, 200, 180), "half": (380, 300, 460, 370), "twice": (120, 150, 440, 430)}
    for (name, box), ground in zip(boxes.items(), grounds, strict=False):
        with Image.open(ground) as photo:
            photo.paste(detail.resize((box[2] - box[0], box[3] - box[1])), box[:2])
            photo.save(tmp_path / f"{name}.png")
    cache = tmp_path / "cache"
    pile = [tmp_path / "half.png", tmp_path / "twice.png", *grounds[:5]]
    matches = nbnn_cli.find(tmp_path / "query.png", pile, box=boxes["query"], top=2, cache=cache)
    assert matches == nbnn_cli.find(tmp_path / "query.png", pile, box=boxes["query"], top=2, cache=cache)
    assert {each.path for each in matches} == {"half.png", "twice.png"}
    for path, _, *found in matches:
        true = boxes[path.removesuffix(".png")]
        shared = area_of((*np.maximum(found[:2], true[:2]), *np.minimum(found[2:], true[2:])))
        assert shared / (area_of(found) + area_of(true) - shared) > 0.4

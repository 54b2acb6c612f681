import pytest

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Photo
from nbnn_cli.inputs.splits import read_split

PHOTOS = [Photo("a/1.jpg", "a"), Photo("a/é.jpg", "a"), Photo("b/1.jpg", "b"), Photo("b/2.jpg", "b")]


def test_a_split_typed_by_hand(saved):
    rows = "Path;Part;Label\nC:\\photos\\b\\1.jpg;Train;other\na/e\u0301.jpg;test\n./a/1.jpg;train\nb/2.jpg;"
    assert read_split(saved("split.csv", rows), PHOTOS) == {
        "train": [(0, PHOTOS[0]), (2, Photo("b/1.jpg", "other"))],
        "test": [(1, PHOTOS[1])],
    }


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1.jpg,train\n", "line 2: '1.jpg' matches no photo.*such as 'a/1.jpg'"),
        ("a/1.jpg,train\na/1.jpg,test\n", "line 3: a/1.jpg is on line 2 too"),
        ("a/1.jpg,\n", "puts no photo in any part"),
    ],
)
def test_a_bad_split_is_explained(saved, rows, cause):
    with pytest.raises(NbnnError, match=cause):
        read_split(saved("split.csv", "path,part\n" + rows), PHOTOS)

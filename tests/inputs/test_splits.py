import pytest

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Photo
from nbnn_cli.inputs.splits import chosen_part, read_split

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


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ("trian", "left out 1 photo in the part 'trian', first on line 3. Did you mean 'train'?"),
        ("Testing", "left out 1 photo in the part 'testing', first on line 3. Did you mean 'test'?"),
        ("other", "left out 1 photo in the part 'other', first on line 3."),
        ("", "left out 1 photo with no part, first on line 3."),
        ("tune", ""),
        ("mine", ""),
    ],
)
def test_photos_in_an_unexpected_part_are_mentioned(saved, caplog, part, message):
    caplog.set_level("INFO", "nbnn")
    split = saved("split.csv", f"path,part\na/1.jpg,mine\nb/1.jpg,{part}\nb/2.jpg,train\n")
    assert chosen_part(PHOTOS, split, "Mine")[0][0] == (0, PHOTOS[0])
    assert "".join(caplog.messages).removeprefix(f"{split}: ") == message


def test_other_names_for_columns_and_photos(saved):
    split = saved("split.csv", "image_id,class,split\na/1,0,train\n2,1,test\n")
    assert read_split(split, PHOTOS) == {"train": [(0, PHOTOS[0])], "test": [(3, PHOTOS[3])]}
    with pytest.raises(NbnnError, match="'1' matches no photo"):  # Two have that name.
        read_split(saved("split.csv", "id,set\n1,train\n"), PHOTOS)


def test_a_name_may_start_at_the_split_or_lack_its_folder(saved):
    saved("photos/a/1.jpg")
    split = saved("split.csv", "path,part\nphotos/a/1.jpg,train\n2.jpg,test\n")
    assert read_split(split, PHOTOS) == {"train": [(0, PHOTOS[0])], "test": [(3, PHOTOS[3])]}
    with pytest.raises(NbnnError, match="matches no photo"):
        read_split(saved("split.csv", "path,part\nelsewhere/2.jpg,test\n"), PHOTOS)

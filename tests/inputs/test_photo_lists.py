import pytest

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.inputs.albums import find_photos


def test_paths_start_at_the_list_however_they_are_typed(saved):
    files = [saved("set/a/1.jpg"), saved("set/a/e\u0301.jpg"), saved("set/b/3.jpg")]
    rows = f"path,label,group\n.\\a\\1.jpg,cat,g\na/é.jpg,007,g\n{files[2]},,\na/1.jpg,cat,g\n"
    album = find_photos([saved("set/list.csv", rows)], PhotoSettings())
    assert [(photo.path, photo.label, photo.group) for photo in album.photos] == [
        ("a/1.jpg", "cat", "g"),
        ("a/é.jpg", "007", "g"),
        ("b/3.jpg", "", ""),
    ]
    assert all(photo.location(album.folder).exists() for photo in album.photos)


def test_names_never_leave_the_album_and_missing_photos_are_kept_to_be_reported(saved, tmp_path):
    saved("photos/1.jpg")
    album = find_photos([saved("lists/a.csv", "path\n../photos/1.jpg\ngone.jpg\n")], PhotoSettings())
    assert album.folder == tmp_path
    assert [photo.path for photo in album.photos] == ["lists/gone.jpg", "photos/1.jpg"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("", "lists no photos"),
        (",cat\n", "line 2: the path is empty"),
        ("1.jpg,cat\n1.jpg,dog\n", "line 3: 1.jpg is on line 2 too"),
        ("gone.jpg,cat\n", "Relative paths start at the list's own folder"),
    ],
)
def test_a_bad_list_is_explained(saved, rows, cause):
    saved("1.jpg")
    with pytest.raises(NbnnError, match=cause):
        find_photos([saved("list.csv", "path,label\n" + rows)], PhotoSettings())


def listed_photos(saved, text, files, name="list.csv"):
    for file in files.split():
        saved(file)
    return {photo.path: photo.label for photo in find_photos([saved(name, text)], PhotoSettings()).photos}


@pytest.mark.parametrize(
    "text",
    [
        "File Name,Class\n1.jpg,Cat\n2.5.PNG,dog\n3.jpg,dog\n",
        "id,width,Bild,category\n7,640,1.jpg,Cat\n8,640,2.5.PNG,dog\n9,640,3.jpg,dog\n",
        "Bild;Tier\n1.jpg;Cat\n2.5.PNG;dog\n3.jpg;dog\n",
        "1.jpg,Cat\n2.5.PNG,dog\n3.jpg,dog\n",
        "1.jpg Cat\n2.5.PNG dog\n3.jpg dog\n",
        "image_id,animal\n1,Cat\n2.5,dog\n3,dog\n",
        "path,label\n1,Cat\n2.5,dog\n3.jpg,dog\n",
        "filename, Cat, dog\n1.jpg, 1, 0\n2.5.PNG, 0, 1\n3.jpg, 0, 1\n",
        "image,age,Cat,dog,bird\n1,3,1.0,0.0,0.0\n2.5,4,0.0,1.0,0.0\n3,9,0.0,1.0,0.0\n",
        "file,class,blurred,dark\n1.jpg,Cat,1,0\n2.5.PNG,dog,0,1\n3.jpg,dog,0,1\n",
    ],
)
def test_lists_as_other_tools_write_them(saved, text):
    assert listed_photos(saved, text, "1.jpg 2.5.PNG 3.jpg 1.txt") == {
        "1.jpg": "Cat",
        "2.5.PNG": "dog",
        "3.jpg": "dog",
    }


@pytest.mark.parametrize(
    "text",
    [
        "1.jpg\n2.jpg\n",
        "path,split\n1.jpg,a\n2.jpg,a\n",
        "path,x\n1.jpg,3\n2.jpg,4\n",
        "path,a,b\n1.jpg,x,y\n2.jpg,x,y\n",
    ],
)
def test_other_columns_are_not_taken_for_labels(saved, text):
    assert listed_photos(saved, text, "1.jpg 2.jpg") == {"1.jpg": "", "2.jpg": ""}


def test_a_row_with_several_classes_has_no_label(saved, caplog):
    text = "filename,date,fig,Unlabeled\n1,1,1,0\n2,1,0,0\n3,0,0,1\n4,#N/A,1,0\n5,0,1.0E+00,0\n"
    labels = listed_photos(saved, text, "1.jpg 2.jpg 3.jpg 4.jpg 5.jpg")
    assert list(labels.values()) == ["", "date", "", "", "fig"]
    assert "in 2 rows, first on line 2. Those have no label" in caplog.text


@pytest.mark.parametrize(
    ("name", "found", "others"),
    [
        ("labels.csv", "train/1.jpg train/2.jpg", "test/1.jpg"),
        ("train.csv", "train_images/1.jpg train_images/2.jpg", "test_images/1.jpg test_images/2.jpg"),
        ("labels.csv", "train/train/1.jpg train/train/2.jpg", ""),
        ("labels.csv", "images/a/1.jpg images/b/2.jpg", "images/b/1.jpg"),
        ("labels.csv", "part_1/1.jpg part_2/2.jpg", ""),
    ],
)
@pytest.mark.parametrize("suffix", ["", ".jpg"])
def test_photos_are_found_in_the_folders_beside_a_list(saved, name, found, others, suffix):
    text = f"id,label\n1{suffix},a\n2{suffix},b\n"
    assert listed_photos(saved, text, f"{found} {others}", name) == dict(
        zip(found.split(), "ab", strict=True)
    )


@pytest.mark.parametrize(
    ("text", "files", "cause"),
    [
        ("id,label\n1,a\n", "1.jpg 1.png", "line 2: 1 could be 1.jpg or 1.png"),
        ("id,label\n1,a\n", "train/1.jpg test/1.jpg", r"could be those in \S+test or in \S+train"),
        ("path,label,probability,status\n1.jpg,a,0.9,ok\n", "others/1.jpg", "None of the photos"),
    ],
)
def test_a_photo_is_never_guessed(saved, text, files, cause):
    with pytest.raises(NbnnError, match=cause):
        listed_photos(saved, text, files)

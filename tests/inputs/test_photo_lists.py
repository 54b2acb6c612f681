import sys

import pytest

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.inputs.albums import find_photos
from nbnn_cli.inputs.stamps import Stamp, content_of
from nbnn_cli.runtime.csv_files import write_csv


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
        "path,label,mask\n1,Cat,m.png\n2.5,dog,m.png\n3,dog,m.png\n",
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


def test_a_row_with_a_damaged_mark_has_no_label(saved, caplog):
    text = "filename,date,fig,Unlabeled\n2,1,0,0\n3,0,0,1\n4,#N/A,1,0\n5,0,1.0E+00,0\n6,1,0,0\n"
    labels = listed_photos(saved, text, "2.jpg 3.jpg 4.jpg 5.jpg 6.jpg")
    assert list(labels.values()) == ["date", "", "", "fig", "date"]
    assert "in 1 row, first on line 4. Those have no label" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "path,sea,sunset\n1.jpg,1,0\n2.jpg,1,1\n3.jpg,0,1\n",
        "path,sea,sunset\n1.jpg,1,0\n2.jpg,1,1\n3.jpg,1,1\n",
        *(
            f"path,label\n1.jpg,sea\n2.jpg,{cell}\n3.jpg,sunset\n"
            for cell in ("sea;sunset", "boat | sky", '"sea, sky"', "sea sunset", "\"['boat', 'sky']\"")
        ),
        "path,label\n1.jpg,sea\n1.jpg,sunset\n",
    ],
)
def test_several_labels_stop_training(saved, text):
    with pytest.raises(NbnnError, match=r"line 3: .*one model per label"):
        listed_photos(saved, text, "1.jpg 2.jpg 3.jpg")


def test_several_labels_do_not_stop_a_prediction(saved):
    saved("1.jpg"), saved("2.jpg")
    album = find_photos([saved("a.csv", "path,label\n1.jpg,a\n2.jpg,a;b\n")], PhotoSettings(labels="none"))
    assert [photo.label for photo in album.photos] == ["a", ""]


def test_a_missing_value_is_no_label_unless_a_folder_has_that_name(saved):
    text = "path,label\n1.jpg,NA\n2.jpg,?\n3.jpg,sea lion\nnan/4.jpg,nan\n5.jpg,sea\n"
    labels = listed_photos(saved, text, "1.jpg 2.jpg 3.jpg nan/4.jpg 5.jpg")
    assert list(labels.values()) == ["", "", "sea lion", "sea", "nan"]


def test_a_list_beside_folders_takes_their_spelling_of_a_number(saved, tmp_path):
    saved("photos/007/1.jpg"), saved("photos/2/2.jpg"), saved("3.jpg"), saved("4.jpg")
    sources = [tmp_path / "photos", saved("more.csv", "path,label\n3.jpg,7\n4.jpg,2.0\n")]
    assert [photo.label for photo in find_photos(sources, PhotoSettings()).photos] == ["007", "2", "007", "2"]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("File,RelativePath,DeleteFlag,Species", "{name},site\\{camera},false,{label}"),
        ("RootFolder,File,RelativePath,Species", "survey,{name},site/{camera},{label}"),
        ("Directory,FileName,Tier", "D:\\survey\\site\\{camera},{name},{label}"),
        ("path,filename,label", "site/{camera},{name},{label}"),
        ("Station,Camera,file,label", "site,{camera},{name},{label}"),
        ("filename,SourceFile,label", "{name},./site/{camera}/{name},{label}"),
        ("file,folder,label", "{name},{camera},{label}"),
        ("image,label", "/home/ann/survey/site/{camera}/{name},{label}"),
        ("image,label", "C:\\Users\\Ann\\site\\{camera}\\{name},{label}"),
        ("image,choice", "/data/local-files/?d=my%20survey/site/{camera}/{name},{label}"),
        ("image,label", "https://store.example/site/{camera}/{name}?expires=1,{label}"),
    ],
)
def test_cameras_that_number_their_photos_alike(saved, header, row):
    labels = {"site/north/1.JPG": "fox", "site/north/2.JPG": "fox", "site/south/1.JPG": "deer"}
    rows = [row.format(camera=path[5:10], name=path[11:], label=label) for path, label in labels.items()]
    assert listed_photos(saved, "\n".join([header, *rows]), " ".join(labels)) == labels


def test_a_folder_column_counts_though_the_names_exist_without_it(saved):
    text = "File,RelativePath,Species\n1.jpg,,fox\n1.jpg,south,deer\n"
    assert listed_photos(saved, text, "1.jpg south/1.jpg") == {"1.jpg": "fox", "south/1.jpg": "deer"}


@pytest.mark.parametrize("files", ["pile/a b.jpg,pile/c.jpg", "pile/x/a b.jpg,pile/y/c.jpg"])
def test_uploads_are_found_under_photos(saved, tmp_path, files):
    paths = [saved(file) for file in files.split(",")]
    text = "image,label\n/data/upload/1/0a1b2c3d-a%20b.jpg,x\n/data/upload/1/4e5f6a7b-c.jpg,y\n"
    album = find_photos([saved("lists/a.csv", text)], PhotoSettings(), starts=[tmp_path / "pile"])
    assert [photo.location(album.folder) for photo in album.photos] == paths


def test_a_moved_photo_takes_no_other_photos_label(saved, tmp_path):
    saved("north/1.jpg")
    source = saved("a.csv", "path,label\n/old/south/1.jpg,deer\n/old/north/1.jpg,fox\n")
    album = find_photos([source], PhotoSettings(), starts=[tmp_path / "north"])
    assert [photo.label for photo in album.photos if photo.location(album.folder).exists()] == ["fox"]
    saved("west/1.jpg")
    with pytest.raises(NbnnError, match="either could be"):
        find_photos([source], PhotoSettings(), starts=[tmp_path / "west"])


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse or merge these names")
def test_names_that_were_changed_on_the_way_out_are_found(saved, tmp_path):
    names = [
        "caf\udce9.jpg",
        "d\udce9/1.jpg",
        "é.jpg",
        "e\u0301.jpg",
        "ü/1.jpg",
        "u\u0308/1.jpg",
        "o\u0308.jpg",
    ]
    for name in (*names, "a.jpg", "a.JPG", "b\\c.jpg", "b/c.jpg", "d\\\udce9.jpg", "x~.jpg"):
        saved(f"pile/{name}")
    out = find_photos([tmp_path / "pile"], PhotoSettings())
    table = write_csv(
        tmp_path / "a.csv", ["path", "label"], ((each.path, n) for n, each in enumerate(out.photos))
    )
    back = find_photos([table], PhotoSettings(), starts=[tmp_path / "pile"])
    found = {int(photo.label): photo.location(back.folder) for photo in back.photos}
    assert found == {number: photo.location(out.folder) for number, photo in enumerate(out.photos)}


def test_an_extension_may_be_in_another_case(saved):
    assert listed_photos(saved, "path,label\n1.jpg,a\n", "1.JPG") == {"1.JPG": "a"}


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


def test_a_second_label_in_its_own_column_is_an_error(saved):
    saved("1.jpg"), saved("2.jpg")
    with pytest.raises(NbnnError, match="line 3: 'sea;sunset' is several labels"):
        find_photos(
            [saved("list.csv", "path,label,label_2\n1.jpg,sea,\n2.jpg,sea,sunset\n")], PhotoSettings()
        )


def test_a_no_break_space_is_a_space(saved):
    saved("1.jpg"), saved("2.jpg")
    listing = saved("list.csv", "path,label\n1.jpg,red\xa0fox\n2.jpg,red fox\u200b\n")
    assert [photo.label for photo in find_photos([listing], PhotoSettings()).photos] == ["red fox"] * 2


@pytest.mark.parametrize("source_column", ["kept", "emptied", "deleted"])
def test_a_corrected_guess_is_a_label_but_no_other_guess_is(saved, caplog, source_column):
    rows = [  # The source, what `nbnn label` wrote, and what the spreadsheet saved.
        ("user", "007", "7"),
        ("model", "007", "7"),
        ("model", "007", "cat"),
        ("user", "cat", "cat"),
        ("model", "cat", "cat"),
        ("model", "cat", "dog"),
    ]
    lines = ["path,label,nbnn_stamp" + ("" if source_column == "deleted" else ",source")]
    for number, (source, written, label) in enumerate(rows):
        name = saved(f"{number}.jpg").name
        cell = {"kept": f",{source}", "emptied": ",", "deleted": ""}[source_column]
        lines.append(f"{name},{label},{Stamp(1, content_of(written, source)).text(name)}{cell}")
    album = find_photos([saved("labels.csv", "\n".join(lines))], PhotoSettings())
    assert [photo.label for photo in album.photos] == ["7", "", "cat", "cat", "", "dog"]
    assert "replaced throughout by '7'" in caplog.text

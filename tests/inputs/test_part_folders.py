import pytest

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import class_names
from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.inputs.albums import find_photos


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("training_set", "test_set"),
        ("Train Images", "Validation"),
        ("TrainingData", "TestingData"),
        ("seg_train", "seg_test"),
        ("train2017", "val2017"),
        ("trainset", "testset"),
        ("train", "test1"),
        ("archive/train", "archive/test"),
    ],
)
def test_parts_are_refused_with_the_commands_to_run(saved, tmp_path, train, test):
    for part in (train, test):
        saved(f"{part}/cat/1.jpg")
    with pytest.raises(NbnnError, match=f"nbnn train .*/{train}'? -o .*/{test}'? --labels folders"):
        find_photos([tmp_path], PhotoSettings())


@pytest.mark.parametrize(
    "classes", [["bullet_train", "test_tube"], ["strain", "testudo"], ["train", "valley"], ["toy_train"]]
)
def test_classes_with_such_words_stay_classes(saved, tmp_path, classes):
    for name in classes:
        saved(f"{name}/1.jpg")
    assert class_names(find_photos([tmp_path], PhotoSettings()).photos) == classes

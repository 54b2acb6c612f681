"""The default preset is held to floors for finding objects in real photos: those of the tuning parts."""

import pytest

from scripts.object_accuracy import Study


class SmallStudy(Study):
    def files(self, name):
        return super().files(name)[: 6 if name == "none" else 28]


@pytest.fixture(scope="module")
def study(data):
    return SmallStudy(data, "tune")


def test_objects_are_found_from_five_photos_with_and_five_without(study):
    bikes, raccoons = (study.from_labels(name, 5, seed=0) for name in ("bike", "raccoon"))
    assert bikes["corloc"] >= 0.85 and raccoons["corloc"] >= 0.78 and bikes["mask_iou"] >= 0.68


def test_neighbours_are_told_apart_with_annotations(study):
    scores, _ = study.from_boxes(14, seed=0)
    raccoons, kangaroos = (scores["per_object"][name] for name in ("raccoon", "kangaroo"))
    assert raccoons["ap50"] >= 0.9 and kangaroos["ap50"] >= 0.65 and kangaroos["count_error"] <= 0.72

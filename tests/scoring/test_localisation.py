import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from nbnn_cli.core.axes import OBJECT, Axes, ReferenceSet
from nbnn_cli.core.masks import Mask
from nbnn_cli.core.photos import AnnotatedObject, Photo
from nbnn_cli.core.predictions import Detection, FoundObject, Prediction
from nbnn_cli.scoring.box_metrics import PhotoBoxes, average_precision, best_overlap
from nbnn_cli.scoring.evaluation import Evaluation
from nbnn_cli.scoring.localisation import mask_overlaps

CLASSES = ("cat", "dog")
AXES = Axes((ReferenceSet("background"), *(ReferenceSet(name, OBJECT) for name in CLASSES)), (), ())
LEFT, RIGHT = (0, 0, 10, 10), (50, 50, 60, 60)


def predicted(label, found=(), true=(), crowds=(), true_label=None, path=""):
    true_label = true_label or next((each.label for each in (*true, *crowds)), "background")
    photo = Photo(path, true_label, width=100, height=100, objects=tuple(true), crowds=tuple(crowds))
    best = {each.label: Detection(each.score, *each.box) for each in reversed(found)}
    windows = tuple(best.get(name, Detection(0, 0, 0, 0, 0)) for name in CLASSES)
    boxes = (best[label],) if label in best else ()
    return Prediction(photo, label, None, np.zeros(3), boxes, windows, objects=tuple(found))


def scores(*predictions):
    return Evaluation.of(predictions, AXES).as_json()


def test_overlap():
    assert best_overlap(LEFT, [(20, 20, 30, 30), (5, 0, 15, 10)]) == pytest.approx(1 / 3)
    assert best_overlap(LEFT, [(10, 0, 20, 10)]) == best_overlap(LEFT, []) == 0


def test_average_precision_finds_each_true_box_once():
    photos = [
        PhotoBoxes([Detection(9, *LEFT), Detection(8, *LEFT)], [LEFT, RIGHT]),
        PhotoBoxes([Detection(7, *LEFT)], []),
        PhotoBoxes([Detection(6, *LEFT)], [LEFT]),
    ]
    assert average_precision(photos) == pytest.approx((1 + 2 / 4) / 3)
    assert average_precision([PhotoBoxes([], [LEFT])]) == 0


def random_prediction(random, number):
    def box(side):
        corner = random.uniform(0, 40, 2)
        return (*corner, *(corner + random.uniform(side / 2, side, 2)))

    true = [AnnotatedObject(random.choice(CLASSES), box(40)) for _ in range(random.integers(4))]
    crowds = [AnnotatedObject(each.label, box(60)) for each in true[:1] if random.random() < 0.4]
    near = [(each.label, tuple(each.box + random.normal(0, 3, 4))) for each in true * 2]
    stray = [(random.choice(CLASSES), box(30)) for _ in range(3)]
    found = [FoundObject(name, random.random(), where, counted=False) for name, where in near + stray]
    return predicted(
        "background", sorted(found, key=lambda each: -each.score), true, crowds, path=str(number)
    )


def as_coco(image, each, **more):
    x0, y0, x1, y1 = each.box
    category, area = CLASSES.index(each.label), (x1 - x0) * (y1 - y0)
    return {
        "image_id": image,
        "category_id": category,
        "bbox": [x0, y0, x1 - x0, y1 - y0],
        "area": area,
    } | more


@pytest.mark.parametrize("seed", range(3))
def test_ap50_is_that_of_pycocotools(seed):
    random = np.random.default_rng(seed)
    predictions = [random_prediction(random, number) for number in range(25)]
    true, found = [], []
    for image, each in enumerate(predictions):
        true += [as_coco(image, one, iscrowd=0) for one in each.photo.objects]
        true += [as_coco(image, one, iscrowd=1) for one in each.photo.crowds]
        found += [as_coco(image, one, score=one.score) for one in each.objects]
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(len(predictions))],
        "categories": [{"id": 0}, {"id": 1}],
        "annotations": [each | {"id": number} for number, each in enumerate(true, 1)],
    }
    truth.createIndex()
    reference = COCOeval(truth, truth.loadRes(found), "bbox")
    for step in (reference.evaluate, reference.accumulate, reference.summarize):
        step()
    assert 0.2 < reference.stats[1] < 0.9
    assert scores(*predictions)["ap50"] == pytest.approx(reference.stats[1], abs=1e-6)


def test_ap50_ranks_boxes_whatever_the_label_and_average_precision_keeps_its_meaning():
    result = scores(
        predicted("background", [FoundObject("cat", 1, LEFT, False)], [AnnotatedObject("cat", LEFT)])
    )
    assert [result[key] for key in ("ap50", "average_precision", "corloc", "count_error")] == [1, 0, 1, 1]
    assert result["mask_iou"] is None


def test_by_centre_a_loose_box_is_right_once_and_false_counts_add_to_the_error():
    loose = [FoundObject("cat", score, (4, 4, 6, 6), True) for score in (3, 2)]
    true = [AnnotatedObject("cat", LEFT), AnnotatedObject("cat", RIGHT)]
    stray = predicted("cat", [FoundObject("cat", 1, LEFT, True)], path="b")
    result = scores(predicted("cat", loose, true, path="a"), stray)
    assert (result["ap50"], result["ap_centre"]) == (0, pytest.approx(51 / 101))
    assert (result["count_error"], result["relative_count_error"]) == (0, 1 / 2)

    points = [AnnotatedObject("cat", LEFT, point=True)]
    result = scores(predicted("cat", loose[:1], points))
    assert (result["ap50"], result["corloc"], result["ap_centre"]) == (None, None, 1)


def test_a_difficult_object_is_neither_hit_nor_missed_nor_counted():
    true = [AnnotatedObject("cat", LEFT), AnnotatedObject("cat", RIGHT, difficult=True)]
    both = [FoundObject("cat", 2, RIGHT, True), FoundObject("cat", 1, LEFT, True)]
    for found in (both, both[1:]):
        result = scores(predicted("cat", found, true))
        assert (result["ap50"], result["count_error"]) == (1, 0)
    assert scores(predicted("cat", both, true[1:]))["ap50"] is None


def test_a_photo_with_two_classes_is_scored_for_both_and_either_label_is_right():
    true = [AnnotatedObject("cat", LEFT), AnnotatedObject("dog", RIGHT)]
    found = [FoundObject("dog", 2, RIGHT, True), FoundObject("cat", 1, RIGHT, True)]
    result = scores(predicted("dog", found, true))
    assert result["accuracy"] == 1
    assert {name: each["corloc"] for name, each in result["per_object"].items()} == {"cat": 0, "dog": 1}


def test_boxes_in_an_object_s_photo_with_no_annotation_do_not_count_against_it():
    hit = predicted("cat", [FoundObject("cat", 1, LEFT, True)], [AnnotatedObject("cat", LEFT)])
    stray = [FoundObject("cat", 2, LEFT, True)]
    assert scores(hit, predicted("cat", stray, true_label="cat"))["ap50"] == 1
    assert scores(hit, predicted("cat", stray))["ap50"] == 0.5


def test_masks_are_compared_class_by_class():
    true, numbered = np.zeros((100, 100), bool), np.zeros((100, 100), np.uint16)
    true[:10, :30], numbered[:10, :10], numbered[:10, 10:20], numbered[:10, 30:40] = True, 1, 2, 3
    found = [FoundObject(name, 1, LEFT, True) for name in ("cat", "dog", "cat")]
    objects = [AnnotatedObject("cat", LEFT, Mask.from_pixels(true)), AnnotatedObject("dog", RIGHT)]
    assert mask_overlaps(predicted("cat", true=objects).photo, found, numbered) == {"cat": 0.25}

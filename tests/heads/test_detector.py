"""The parts of a detector against plain twins, and the whole on tokens whose meaning is known."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from nbnn_cli.core.photos import AnnotatedObject, Photo, Picture
from nbnn_cli.core.predictions import FoundObject
from nbnn_cli.core.segmentation import _EPSILON, _guided_filter, instance_mask
from nbnn_cli.heads.objects import grids
from nbnn_cli.heads.objects.discovery import otsu_threshold
from nbnn_cli.heads.objects.fit import fit_detector
from nbnn_cli.heads.objects.grids import Grid, non_maximum_suppression, pairwise_overlaps
from nbnn_cli.learning.logistic import fit_logistic
from nbnn_cli.scoring.box_metrics import best_overlap, overlaps

ROWS, COLUMNS, PIXELS = 12, 20, 10


def test_the_logistic_regression_is_scikit_learns():
    random = np.random.default_rng(0)
    inputs, shares = random.normal(size=(200, 4)), random.uniform(0.2, 2, 200)
    targets = inputs @ [3, -2, 0, 1] + random.normal(size=200) > 1
    twin = LogisticRegression(C=2, fit_intercept=False, tol=1e-10)
    twin.fit(np.column_stack([inputs, np.ones(200)]), targets, shares)
    assert fit_logistic(inputs, targets, shares, 0.5) == pytest.approx(twin.coef_[0], abs=1e-3)


def test_otsus_threshold_leaves_the_least_variance():
    random = np.random.default_rng(0)
    values = np.concatenate([random.normal(size=90), random.normal(3, 0.5, 20)])

    def left_over(cut):
        return sum(side.var() * len(side) for side in (values[values <= cut], values[values > cut]))

    assert left_over(otsu_threshold(values)) == pytest.approx(min(map(left_over, np.sort(values)[:-1])))


def test_pairwise_overlaps_are_those_of_the_scores():
    corners = np.random.default_rng(0).uniform(0, 10, (12, 2, 2))
    boxes = np.sort(corners, axis=1).reshape(-1, 4)
    assert pairwise_overlaps(boxes[:5], boxes) == pytest.approx(
        np.array([overlaps(b, boxes) for b in boxes[:5]])
    )


def test_the_guided_filter_averages_a_ridge_regression_per_window():
    random = np.random.default_rng(0)
    colours, values = random.random((9, 9, 3), np.float32), random.random((9, 9), np.float32)
    guesses = []
    for y, x in np.ndindex(3, 3):
        window = np.s_[y + 2 : y + 5, x + 2 : x + 5]
        inputs, targets = colours[window].reshape(9, 3), values[window].ravel()
        centred = inputs - inputs.mean(axis=0)
        slopes = np.linalg.solve(centred.T @ centred / 9 + _EPSILON * np.eye(3), centred.T @ targets / 9)
        guesses.append(targets.mean() + (colours[4, 4] - inputs.mean(axis=0)) @ slopes)
    assert _guided_filter(colours, 1)(values)[4, 4] == pytest.approx(np.mean(guesses), abs=1e-4)


def test_a_mask_follows_the_outline_and_not_the_grid():
    y, x = np.mgrid[:600, :800]
    true = abs(x - 410) + abs(y - 290) < 170
    picture = Picture(np.where(true[..., None], (200, 60, 40), (70, 120, 70)).astype(np.uint8), 800, 600, "")
    coverage = (true[20::40, 20::40] * 255).astype(np.uint8)
    found, photo = FoundObject("kite", 1, (0, 0, 800, 600), True, coverage), Photo("a", width=800, height=600)
    rough, traced = (instance_mask([found], photo, each) == 1 for each in (None, picture))
    assert (traced != true).sum() < 0.02 * true.sum() < (rough != true).sum() / 3


def row_of_objects(seed, count):
    """Objects that touch. Their tokens show, under noise, that they are on one, and where on it."""
    random = np.random.default_rng(seed)
    tokens, boxes = random.normal(0, 0.1, (ROWS, COLUMNS, 16)), []
    tokens[..., 0] += 1
    left = random.integers(1, 4)
    for _ in range(count):
        top, width, height = random.integers(1, 4), random.integers(4, 6), random.integers(6, 9)
        part = tokens[top : top + height, left : left + width]
        part[..., :2] += -1, 1
        part[..., 2] += np.linspace(-0.5, 0.5, width)
        part[..., 3] += np.linspace(-0.5, 0.5, height)[:, None]
        boxes.append(tuple(float(PIXELS * edge) for edge in (left, top, left + width, top + height)))
        left += width
    objects = tuple(AnnotatedObject("thing", box) for box in boxes)
    label = "thing" if count else "background"
    return Grid(
        Photo(str(seed), label, width=COLUMNS * PIXELS, height=ROWS * PIXELS, objects=objects), tokens
    )


def counted_in(grid, teaching):
    rows = np.arange(len(teaching))
    detector = fit_detector(teaching, "thing", rows, rows % 3, 0, "rows").detector
    return [each.box for each in detector.objects("thing", grid, detector.scan(grid), 1.0) if each.counted]


def test_annotations_tell_neighbours_apart_which_labels_merge():
    teaching, new = [row_of_objects(seed, seed % 4) for seed in range(16)], row_of_objects(99, 3)
    found = counted_in(new, teaching)
    assert len(found) == 3 and all(best_overlap(box, found) > 0.7 for box in new.photo.boxes)

    [merged] = counted_in(new, [grid._replace(photo=replace(grid.photo, objects=())) for grid in teaching])
    true = np.array(new.photo.boxes)
    assert best_overlap(merged, [(*true[:, :2].min(axis=0), *true[:, 2:].max(axis=0))]) > 0.8


def test_a_crowd_does_not_teach_that_objects_are_background():
    teaching = [row_of_objects(seed, 3 if seed > 3 else 1) for seed in range(16)]
    for row, grid in enumerate(teaching[4:], 4):
        teaching[row] = grid._replace(photo=replace(grid.photo, objects=(), crowds=grid.photo.objects))
    new = row_of_objects(99, 1)
    [found] = counted_in(new, teaching)
    assert best_overlap(found, new.photo.boxes) > 0.7


def test_suppression_is_the_plain_greedy_one():
    random = np.random.default_rng(0)
    corners = random.uniform(0, 30, (300, 2))
    boxes, kept = np.column_stack([corners, corners + random.uniform(3, 12, (300, 2))]), []
    for number, box in enumerate(boxes):
        if best_overlap(box, boxes[kept]) < 0.4:
            kept.append(number)
    assert np.flatnonzero(non_maximum_suppression(boxes, 0.4)).tolist() == kept and len(kept) < 200


def test_bands_change_nothing(monkeypatch):
    teaching, new = [row_of_objects(seed, seed % 4) for seed in range(8)], row_of_objects(99, 3)
    whole = counted_in(new, teaching)
    monkeypatch.setattr(grids, "_PATCHES_PER_BAND", 50)
    assert len(new.bands()) == 4 and counted_in(new, teaching) == whole


def test_a_few_marks_teach_where_the_other_objects_are_unknown():
    teaching, new = [row_of_objects(seed, 3) for seed in range(6)], row_of_objects(99, 3)
    for row, grid in enumerate(teaching):
        teaching[row] = grid._replace(
            photo=replace(grid.photo, objects=(grid.photo.objects[row % 3],), partial=True)
        )
    found = counted_in(new, teaching)
    assert len(found) == 3 and all(best_overlap(box, found) > 0.5 for box in new.photo.boxes)

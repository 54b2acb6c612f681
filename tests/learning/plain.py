"""Plain twins of the clever routines."""

import itertools

import numpy as np
import scipy.optimize


def highs_hinge_loss(distances, truth):
    """Eq. 13–16 as the paper prints them, with every constraint and no scaling."""
    photos, classes, channels = distances.sums.shape
    rows = []
    for photo, own in enumerate(truth):
        for rival in set(range(classes)) - {own}:
            omega = np.zeros((classes, 2 * channels))
            omega[own] = [*distances.sums[photo, own], *distances.counts[photo]]
            omega[rival] = [*-distances.sums[photo, rival], *-distances.counts[photo]]
            rows.append([*omega.ravel(), *-np.eye(photos)[photo]])
    bounds = ([(0, None)] * channels + [(None, None)] * channels) * classes + [(0, None)] * photos
    objective = [0] * (2 * channels * classes) + [1] * photos
    result = scipy.optimize.linprog(objective, rows, -np.ones(len(rows)), bounds=bounds)
    assert result.success
    return result.fun


def best_window_total(xy, evidence):
    """Every window that holds a point."""
    spans = (itertools.combinations_with_replacement(np.unique(values), 2) for values in xy.T)
    x, y = xy.T
    masks = (
        (x >= x0) & (x <= x1) & (y >= y0) & (y <= y1) for (x0, x1), (y0, y1) in itertools.product(*spans)
    )
    return max(evidence[inside].sum() for inside in masks if inside.any())

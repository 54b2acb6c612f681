"""Detection of objects by their centres, which separates touching objects. It learns from boxes or points.

A patch's input is its token, concatenated with the principal components of its eight neighbours' tokens. From
that, a kernel ridge regression with the kernel exp(γ (cosine − 1)) predicts eight numbers:

    heat      a heatmap at 2 × 2 positions in the patch, with a Gaussian of height 1 at each object's centre
    to_sides  for a patch on an object, log(1 + the distance in patches) to each of the four sides of its box

peaks.py turns those into boxes. The kernel is evaluated only against a sample of the training patches, the
landmarks (Nyström's method), so the cost per patch does not grow with the number of training photos.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.heads.objects.grids import (
    OUTWARDS,
    Candidates,
    Floats,
    Grid,
    centre_of,
    gaussian,
    l2_normalised,
)
from nbnn_cli.heads.objects.peaks import HEAT_POSITIONS, large_objects, small_objects
from nbnn_cli.heads.stored import ANY, Stored

# These constants were chosen on the tuning photos of cars, cells, raccoons and kangaroos.
_COMPONENTS = 16
"""The number of principal components kept of each neighbour's token."""
_FEW_OBJECTS, _MANY_OBJECTS = 25, 90
"""With few annotated objects, only a nearly linear regression generalises, and its heatmap is noisy. So each
of the next three constants has two values, for these two numbers of objects, and is interpolated between
them. Classes of large objects always take the second."""
_GAMMAS = 0.3, 2.0
"""The kernel's γ. The smaller it is, the closer the regression is to a linear one."""
_NEIGHBOURS_WEIGHTS = 0.5, 0.8
"""The typical norm of all eight neighbours' components, where the patch's own token has norm 1."""
_BLURS = 0.2, 0.0
"""The standard deviation of the Gaussian that smooths the heatmap, as a share of the objects' width."""
_HEAT_RIDGE, _SIDES_RIDGE = 0.3, 0.3
"""The ridge penalties of the two regressions."""
_BACKGROUND, _MARKED, _UNKNOWN, _UNUSED = range(4)
"""The kinds of training patch:

    background  away from the objects, in a fully annotated photo
    marked      on or beside an object, or at a mark of another class or of the background
    unknown     unmarked, in a partly annotated photo
    unused      in a crowd or a difficult object, or in a photo of the class that has no annotation
"""
_QUOTAS = np.array([3000, 3000, 1000, 0])
"""About how many patches of each kind are sampled for training, at most."""
_LANDMARKS, _FEWEST_LANDMARKS = 900, 300
"""The number of landmarks. If all photos are partly annotated, it is the second number plus one per four
marked patches, up to the first. That keeps refitting after a click fast."""
_PEAK_STD, _MIN_PEAK_STD = 0.2, 0.35
"""The standard deviation of an object's Gaussian, as a share of its box's sides, and its minimum in
patches."""
_UNKNOWN_PATCHES = 1200
"""All unknown patches together weigh at most as much as this many known ones."""
_LIKELY_OBJECT = 0.25
"""The heatmap is fitted twice. An unknown patch is left out of the second fit if the first gives it more than
this share of the mean heat on the objects, since it probably is an unmarked object."""
LARGE = 7
"""The width in patches from which objects count as large. The centre of a large object looks like the rest of
it, so the foreground classifier helps to find its box."""

_NEIGHBOUR_OFFSETS = np.delete(np.array(list(np.ndindex(3, 3))) - 1, 4, axis=0)
"""(8, 2): the row and column of a patch's neighbours, relative to its own."""


@dataclass(frozen=True)
class Centres:
    """The fitted regression for one class."""

    size: Floats
    """(1,): the median width of its objects, in patches."""
    smoothness: Floats
    """(2,): the kernel's γ, and the standard deviation in patches of the blur on small objects' heatmap."""
    mean: Floats
    """(dimensions,): subtracted from each token."""
    components: Floats
    """(dimensions, components): projects a neighbour's token on the scaled principal components."""
    landmarks: NDArray[np.float16]
    """(landmarks, dimensions + 8 × components): the inputs with which the kernel compares a patch's input."""
    coefficients: Floats
    """(landmarks, 8): four columns for the heatmap, and four for the distances to the sides."""
    intercepts: Floats
    """(8,): 0 for the heatmap, and the mean targets for the sides."""

    @classmethod
    def from_arrays(cls, stored: Stored, group: str, dimensions: int) -> Self:
        components = stored.array(f"{group}/components", dimensions, ANY)
        landmarks = stored.array(f"{group}/landmarks", ANY, dimensions + 8 * components.shape[1])
        shapes = {
            "size": (1,),
            "smoothness": (2,),
            "mean": (dimensions,),
            "coefficients": (len(landmarks), 8),
            "intercepts": (8,),
        }
        others = {name: stored.array(f"{group}/{name}", *shape) for name, shape in shapes.items()}
        return cls(components=components, landmarks=landmarks, **others)

    @property
    def is_large(self) -> bool:
        """Whether the objects are large, so that `candidates` should be given the foreground's log-odds."""
        return self.size.item() >= LARGE

    def candidates(
        self, grid: Grid, odds: Floats | None = None, only: NDArray[np.bool_] | None = None
    ) -> Candidates:
        """The candidate objects in a photo. There is at least one.

        `odds` holds each patch's log-odds of being foreground, and is used only for large objects. `only` is
        a mask of the patches to scan, by default all. Both have the shape (patches,).
        """
        landmarks, (gamma, blur) = self.landmarks.astype(np.float32), self.smoothness.tolist()
        outputs = np.tile(self.intercepts, (grid.size, 1))
        for band in grid.bands():
            patches = np.arange(band.start, band.stop)[slice(None) if only is None else only[band]]
            inputs = _inputs(grid, patches, self.mean, self.components)
            outputs[patches] += _kernel(inputs, landmarks, gamma) @ self.coefficients
        heat, to_sides = outputs[:, :4], np.expm1(outputs[:, 4:].clip(max=10)).clip(0.1)
        if odds is None or not self.is_large:
            return small_objects(grid, heat, to_sides, blur)
        return large_objects(grid, heat, to_sides, odds, self.size.item())


class _Targets(NamedTuple):
    """The regression's targets for some patches. Every field has a row per patch."""

    heat: NDArray[Any]
    """(patches, 4): the heatmap at the 2 × 2 positions."""
    to_sides: NDArray[Any]
    """(patches, 4): log(1 + the distance) to the sides of the nearest object's box."""
    share: NDArray[Any]
    """1 / the number of patches on the patch's object, or 0 if it is on none. So each object sums to 1."""
    kind: NDArray[Any]
    """_BACKGROUND, _MARKED, _UNKNOWN or _UNUSED."""


class CentreSamples:
    """The training samples of one class, and their kernel matrix.

    They are computed once, so that each fold of the cross-validation only has to solve a linear system.
    """

    def __init__(self, grids: Sequence[Grid], name: str, seed: int) -> None:
        """At least one photo must have a box or a point of class `name`. Zoomed views are sampled too."""
        boxes = np.concatenate([grid.boxes_of(name) for grid in grids])
        owners = np.array([row for row, grid in enumerate(grids) for _ in grid.views()])
        grids = [view for grid in grids for view in grid.views()]
        random, by_photo = np.random.default_rng(seed), [_targets(grid, name) for grid in grids]
        counts = np.sum([np.bincount(each.kind, minlength=4) for each in by_photo], axis=0)
        rates = np.minimum(1, _QUOTAS / np.maximum(counts, 1))
        drawn = [random.random(len(each.kind)) < rates[each.kind] for each in by_photo]
        parts = ([column[own] for column in each] for each, own in zip(by_photo, drawn, strict=True))
        self._targets = targets = _Targets(*map(np.concatenate, zip(*parts, strict=True)))
        # The weights undo the different sampling rates of the kinds.
        weights = np.array([1, 1, min(0.5, _UNKNOWN_PATCHES / max(counts[_UNKNOWN], 1))])
        self._weights = (weights * rates[:3][counts[:3] > 0].max() / rates[:3])[targets.kind]
        self._owners = np.repeat(owners, [own.sum() for own in drawn])

        size = np.sqrt(np.median((boxes[:, 2:] - boxes[:, :2]).prod(axis=1), keepdims=True))
        objects = np.inf if size >= LARGE else len(boxes)
        gamma, neighbours, blur = (
            np.interp(objects, (_FEW_OBJECTS, _MANY_OBJECTS), ends)
            for ends in (_GAMMAS, _NEIGHBOURS_WEIGHTS, _BLURS)
        )

        tokens = np.concatenate([grid.tokens(own) for grid, own in zip(grids, drawn, strict=True)])
        centred = l2_normalised(tokens - (mean := tokens.mean(axis=0)))
        variances, directions = np.linalg.eigh(centred.T @ centred / len(centred))
        length = neighbours / np.sqrt(8 * variances[-_COMPONENTS:].sum() + 1e-6)
        components = (directions[:, -_COMPONENTS:] * length).astype(np.float32)
        inputs = np.concatenate(
            [
                _inputs(grid, np.flatnonzero(own), mean, components)
                for grid, own in zip(grids, drawn, strict=True)
            ]
        )

        # Draw the landmarks by weighted sampling without replacement. Marked patches get two thirds of the
        # weight, and among them those of small objects get more.
        marked = targets.kind == _MARKED
        odds = np.sqrt(np.where(targets.share, targets.share, targets.share.max() / 16)) * marked
        odds = np.where(marked, 2 * odds / odds.sum(), 1 / max(int(np.sum(~marked)), 1))
        count = _LANDMARKS if counts[_BACKGROUND] else min(_LANDMARKS, _FEWEST_LANDMARKS + marked.sum() // 4)
        self._landmark_rows = np.argsort(random.exponential(size=len(odds)) / odds)[:count]
        landmarks = inputs[self._landmark_rows].astype(np.float16)
        self._kernel = _kernel(inputs, landmarks.astype(np.float32), gamma)
        smoothness, empty = np.array([gamma, blur * size.item()], np.float32), np.empty(0, np.float32)
        self._unfitted = Centres(size, smoothness, mean, components, landmarks, empty, empty)

    def fit(self, training: NDArray[np.bool_]) -> Centres:
        """Fit on the photos selected by the mask `training`. At least one of them must have an object."""
        used, targets = training[self._owners], self._targets
        columns, on = used[self._landmark_rows], used & (targets.share > 0)
        kernel = self._kernel[:, columns]
        penalty = kernel[self._landmark_rows[columns]].astype(float) + 1e-3 * np.eye(columns.sum())

        def solve(
            rows: NDArray[Any], values: NDArray[Any], weights: NDArray[Any], ridge: float
        ) -> NDArray[Any]:
            # In float32, a small γ makes the system singular.
            roots = np.sqrt(weights[rows], dtype=float)[:, None]
            design = kernel[rows] * roots
            return np.linalg.solve(design.T @ design + ridge * penalty, design.T @ (values[rows] * roots))

        weights = np.sqrt(targets.share) / np.sqrt(targets.share[targets.share > 0]).mean()
        mean_sides = (
            np.average(targets.to_sides[on], axis=0, weights=weights[on]) if on.any() else np.zeros(4)
        )
        # Scale the penalty by the fold's share of the objects, so that its peaks are as high as those of the
        # final fit, and a threshold carries over.
        ridge = _HEAT_RIDGE * max(targets.share[used].sum() / targets.share.sum(), 0.1)
        heat = solve(used, targets.heat, self._weights, ridge)
        # Fit again without the unknown patches that look like objects.
        if (unknown := targets.kind == _UNKNOWN).any():
            predicted = (kernel @ heat).max(axis=1)
            likely = unknown & (predicted > _LIKELY_OBJECT * predicted[on].mean())
            heat = solve(used & ~likely, targets.heat, self._weights, ridge)
        to_sides = solve(on, targets.to_sides - mean_sides, weights, _SIDES_RIDGE)
        return replace(
            self._unfitted,
            landmarks=self._unfitted.landmarks[columns],
            coefficients=np.column_stack([heat, to_sides]).astype(np.float32),
            intercepts=np.append(np.zeros(4), mean_sides).astype(np.float32),
        )


def _kernel(inputs: Floats, landmarks: Floats, gamma: float) -> Floats:
    """The kernel matrix, of shape (inputs, landmarks). All rows have norm 1."""
    return np.exp(np.float32(gamma) * (inputs @ landmarks.T - 1))


def _inputs(grid: Grid, patches: NDArray[np.intp], mean: Floats, components: Floats) -> Floats:
    """The regression's inputs, of shape (patches, dimensions + 8 × components), with rows of norm 1.

    The components of a neighbour outside the photo are 0.
    """
    places = np.stack(np.divmod(patches, grid.shape[1]), axis=-1)[:, None] + _NEIGHBOUR_OFFSETS
    inside = ((places >= 0) & (places < grid.shape)).all(axis=2)
    numbers = np.where(inside, places @ (grid.shape[1], 1), patches[:, None])
    needed, positions = np.unique(np.append(patches, numbers), return_inverse=True)
    tokens = l2_normalised(grid.tokens(needed) - mean)
    around = (tokens @ components)[positions[len(patches) :]] * inside.reshape(-1, 1)
    around = around.reshape(len(patches), 8 * components.shape[1])
    return l2_normalised(np.hstack([tokens[positions[: len(patches)]], around]))


def _targets(grid: Grid, name: str) -> _Targets:
    """The targets for every patch of a photo, for class `name`."""
    photo, boxes, places = grid.photo, grid.boxes_of(name), grid.centres()
    numbers = np.arange(grid.size).reshape(grid.shape)
    heat, to_sides = np.zeros((2, grid.size, 4), np.float32)
    nearest, owners = np.full(grid.size, np.inf), np.zeros(grid.size, int)
    for number, (near, far) in enumerate(boxes.reshape(-1, 2, 2)):
        (x0, y0), (x1, y1) = np.maximum(near - 1, 0).astype(int), (far + 2).astype(int)
        window, sides = numbers[y0:y1, x0:x1].ravel(), far - near
        offsets = places[window] - (near + far) / 2
        bump = gaussian(
            (offsets[:, None] + HEAT_POSITIONS - 0.5) / np.maximum(_PEAK_STD * sides, _MIN_PEAK_STD)
        )
        heat[window] = np.maximum(heat[window], bump)
        # The 4-norm is below 1 inside a box with rounded corners. Few objects fill the corners.
        distances = np.linalg.norm(offsets / np.maximum(sides / 2, 0.75), 4, axis=1)
        own = window[distances < nearest[window]]
        nearest[window], owners[own] = np.minimum(nearest[window], distances), number
        to_sides[own] = np.log1p(((boxes[number] - np.tile(places[own], 2)) * OUTWARDS).clip(-0.5))

    on, marked = nearest < 1, nearest < 1.3  # A rim around each object is marked too, as not being a centre.
    others = [centre_of(each.box) for each in photo.objects if each.label != name]
    for x, y in grid.in_patches([*photo.empty_places, *others]).astype(int):
        marked[numbers[min(y, grid.shape[0] - 1), min(x, grid.shape[1] - 1)]] = True
    rest = _UNKNOWN if photo.partial else _BACKGROUND if len(boxes) or not grid.holds(name) else _UNUSED
    kind = np.where(marked, _MARKED, rest)
    for each in (*photo.crowds, *(each for each in photo.objects if each.difficult)):
        if each.label == name:
            kind[each.covers(places * grid.pixels_per_patch[:2]) & ~on] = _UNUSED
    return _Targets(heat, to_sides, on / np.maximum(np.bincount(owners, on)[owners], 1), kind)

"""Finding objects by their centres, which tells neighbours apart. It learns from boxes and from points.

A patch's input is its token, joined with the principal components of its eight neighbours. A kernel ridge
regression, with the kernel exp(γ (cosine − 1)), learns from it:

    heat      at 2 × 2 places in the patch: a Gaussian bump of height 1 at the centre of each object
    reaches   for a patch on an object: log(1 + the distance) to each side of its box

peaks.py turns those into boxes. The regression is expanded on a sample of the patches, the landmarks
(Nyström's method), so its cost per patch does not grow with the training photos.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.heads.objects.grids import OUTWARDS, Candidates, Floats, Grid, at_norm_one, bell
from nbnn_cli.heads.objects.peaks import PLACES, large_objects, small_objects
from nbnn_cli.heads.stored import ANY, Stored

# These constants were chosen on the tuning photos of cars, cells, raccoons and kangaroos.
_COMPONENTS = 16
"""Of each neighbour."""
_FEW, _MANY = 25, 90
"""Of a small class's objects. From few, only a nearly linear regression generalises, and its heat is
noisy. So each of the next three constants has a value for so few or fewer, and one for so many or
more."""
_GAMMAS = 0.3, 2.0
_NEIGHBOURS_WEIGHTS = 0.5, 0.8
"""The length of all eight, against that of the patch's own token."""
_BLURS = 0.2, 0.0
"""The deviation by which the heat is smoothed, as a share of the objects' width."""
_HEAT_RIDGE, _REACH_RIDGE = 0.3, 0.3
_BACKGROUND, _MARKED, _UNKNOWN, _UNUSED = range(4)
"""The kinds of patch. A marked one is on or beside an object, or at a mark of something else. An unknown
one is any other in a partly annotated photo."""
_QUOTAS = np.array([3000, 3000, 1000, 0])
"""The most patches of each kind to learn from."""
_LANDMARKS, _FEWEST_LANDMARKS = 900, 300
"""Partial marks get the fewest, and one more for four marked patches, so that a click is learned quickly."""
_BUMP, _LEAST_BUMP = 0.2, 0.35
"""The deviation of a bump: as a share of its object's sides, and at least, in patches."""
_UNKNOWN_PATCHES = 1200
"""In partly annotated photos, all the unmarked patches weigh as much as this many known ones."""
_LIKELY = 0.25
"""Such a patch is left out of a second fit if the first gives it this share of the objects' mean heat."""
LARGE = 7
"""In patches. The centre of an object this wide looks like the rest of it, so its outline has to help."""

_AROUND = np.delete(np.array(list(np.ndindex(3, 3))) - 1, 4, axis=0)


@dataclass(frozen=True)
class Centres:
    """The fitted regression for one class."""

    size: Floats
    """(1,): the median width of its objects, in patches."""
    smoothness: Floats
    """(2,): the kernel's γ, and the deviation in patches by which the heat of small objects is smoothed."""
    mean: Floats
    """(dimensions,): subtracted from each token."""
    components: Floats
    """(dimensions, components)."""
    landmarks: NDArray[np.float16]
    """(landmarks, dimensions + 8 × components): the inputs with which the kernel compares a patch's."""
    coefficients: Floats
    """(landmarks, 8): for the heat, and then for the reaches."""
    intercepts: Floats
    """(8,)."""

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
        """Whether `candidates` can use a foreground."""
        return self.size.item() >= LARGE

    def candidates(
        self, grid: Grid, odds: Floats | None = None, only: NDArray[np.bool_] | None = None
    ) -> Candidates:
        """At least one. `odds` are each patch's of the foreground, and `only` marks the patches to scan."""
        landmarks, (gamma, blur) = self.landmarks.astype(np.float32), self.smoothness.tolist()
        outputs = np.tile(self.intercepts, (grid.size, 1))
        for band in grid.bands():
            patches = np.arange(band.start, band.stop)[slice(None) if only is None else only[band]]
            inputs = _inputs(grid, patches, self.mean, self.components)
            outputs[patches] += _kernel(inputs, landmarks, gamma) @ self.coefficients
        heat, reaches = outputs[:, :4], np.expm1(outputs[:, 4:].clip(max=10)).clip(0.1)
        if odds is None or not self.is_large:
            return small_objects(grid, heat, reaches, blur)
        return large_objects(grid, heat, reaches, odds, self.size.item())


class _Targets(NamedTuple):
    """What is known of some patches."""

    heat: NDArray[Any]
    reaches: NDArray[Any]
    share: NDArray[Any]
    """One over the number of patches on its object, or 0 if it is on none."""
    kind: NDArray[Any]


class CentreSamples:
    """The training patches of one class, drawn once so that any subset of the photos can be learned from."""

    def __init__(self, grids: Sequence[Grid], name: str, seed: int) -> None:
        """Some photo must have a box or a point of the class. Every view of a photo is learned from."""
        boxes = np.concatenate([grid.boxes_of(name) for grid in grids])
        owners = np.array([row for row, grid in enumerate(grids) for _ in grid.views()])
        grids = [view for grid in grids for view in grid.views()]
        random, by_photo = np.random.default_rng(seed), [_targets(grid, name) for grid in grids]
        counts = np.sum([np.bincount(each.kind, minlength=4) for each in by_photo], axis=0)
        rates = np.minimum(1, _QUOTAS / np.maximum(counts, 1))
        drawn = [random.random(len(each.kind)) < rates[each.kind] for each in by_photo]
        parts = ([column[own] for column in each] for each, own in zip(by_photo, drawn, strict=True))
        self._targets = targets = _Targets(*map(np.concatenate, zip(*parts, strict=True)))
        weights = np.array([1, 1, min(0.5, _UNKNOWN_PATCHES / max(counts[_UNKNOWN], 1))])
        self._weights = (weights * rates[:3][counts[:3] > 0].max() / rates[:3])[targets.kind]
        self._owners = np.repeat(owners, [own.sum() for own in drawn])

        size = np.sqrt(np.median((boxes[:, 2:] - boxes[:, :2]).prod(axis=1), keepdims=True))
        objects = np.inf if size >= LARGE else len(boxes)
        gamma, neighbours, blur = (
            np.interp(objects, (_FEW, _MANY), ends) for ends in (_GAMMAS, _NEIGHBOURS_WEIGHTS, _BLURS)
        )

        tokens = np.concatenate([grid.tokens(own) for grid, own in zip(grids, drawn, strict=True)])
        centred = at_norm_one(tokens - (mean := tokens.mean(axis=0)))
        variances, directions = np.linalg.eigh(centred.T @ centred / len(centred))
        length = neighbours / np.sqrt(8 * variances[-_COMPONENTS:].sum() + 1e-6)
        components = (directions[:, -_COMPONENTS:] * length).astype(np.float32)
        inputs = np.concatenate(
            [
                _inputs(grid, np.flatnonzero(own), mean, components)
                for grid, own in zip(grids, drawn, strict=True)
            ]
        )

        # Weighted sampling without replacement, in which the patches of small objects are likelier.
        marked = targets.kind == _MARKED
        odds = np.sqrt(np.where(targets.share, targets.share, targets.share.max() / 16)) * marked
        odds = np.where(marked, 2 * odds / odds.sum(), 1 / max(int(np.sum(~marked)), 1))
        count = _LANDMARKS if counts[_BACKGROUND] else min(_LANDMARKS, _FEWEST_LANDMARKS + marked.sum() // 4)
        self._landmark_rows = np.argsort(random.exponential(size=len(odds)) / odds)[:count]
        landmarks = inputs[self._landmark_rows].astype(np.float16)
        self._kernel = _kernel(inputs, landmarks.astype(np.float32), gamma)
        self._unfitted = Centres(
            size,
            np.array([gamma, blur * size.item()], np.float32),
            mean,
            components,
            landmarks,
            mean[:0],
            mean[:0],
        )

    def fit(self, training: NDArray[np.bool_]) -> Centres:
        """The regression on the photos that `training` marks, of which one must have an object."""
        used, targets = training[self._owners], self._targets
        columns, on = used[self._landmark_rows], used & (targets.share > 0)
        kernel = self._kernel[:, columns]
        penalty = kernel[self._landmark_rows[columns]].astype(float) + 1e-3 * np.eye(columns.sum())

        def solved(
            rows: NDArray[Any], values: NDArray[Any], weights: NDArray[Any], ridge: float
        ) -> NDArray[Any]:
            roots = np.sqrt(weights[rows], dtype=float)[:, None]  # In float32, a small γ makes this singular.
            design = kernel[rows] * roots
            return np.linalg.solve(design.T @ design + ridge * penalty, design.T @ (values[rows] * roots))

        weights = np.sqrt(targets.share) / np.sqrt(targets.share[targets.share > 0]).mean()
        usual = np.average(targets.reaches[on], axis=0, weights=weights[on]) if on.any() else np.zeros(4)
        # A fold's ridge follows its share of the objects, so that its peaks are as high as the final ones.
        ridge = _HEAT_RIDGE * max(targets.share[used].sum() / targets.share.sum(), 0.1)
        heat = solved(used, targets.heat, self._weights, ridge)
        # Unmarked patches that look like objects are not background.
        if (unknown := targets.kind == _UNKNOWN).any():
            predicted = (kernel @ heat).max(axis=1)
            likely = unknown & (predicted > _LIKELY * predicted[on].mean())
            heat = solved(used & ~likely, targets.heat, self._weights, ridge)
        reaches = solved(on, targets.reaches - usual, weights, _REACH_RIDGE)
        return replace(
            self._unfitted,
            landmarks=self._unfitted.landmarks[columns],
            coefficients=np.column_stack([heat, reaches]).astype(np.float32),
            intercepts=np.append(np.zeros(4), usual).astype(np.float32),
        )


def _kernel(inputs: Floats, landmarks: Floats, gamma: float) -> Floats:
    return np.exp(np.float32(gamma) * (inputs @ landmarks.T - 1))


def _inputs(grid: Grid, patches: NDArray[np.intp], mean: Floats, components: Floats) -> Floats:
    """Those of some patches. A neighbour beyond the photo's edge is all zeros."""
    places = np.stack(np.divmod(patches, grid.shape[1]), axis=-1)[:, None] + _AROUND
    inside = ((places >= 0) & (places < grid.shape)).all(axis=2)
    numbers = np.where(inside, places @ (grid.shape[1], 1), patches[:, None])
    needed, positions = np.unique(np.append(patches, numbers), return_inverse=True)
    tokens = at_norm_one(grid.tokens(needed) - mean)
    around = (tokens @ components)[positions[len(patches) :]] * inside.reshape(-1, 1)
    around = around.reshape(len(patches), 8 * components.shape[1])
    return at_norm_one(np.hstack([tokens[positions[: len(patches)]], around]))


def _targets(grid: Grid, name: str) -> _Targets:
    """Of every patch in a photo."""
    photo, boxes, places = grid.photo, grid.boxes_of(name), grid.centres()
    numbers, (heat, reaches) = (
        np.arange(grid.size).reshape(grid.shape),
        np.zeros((2, grid.size, 4), np.float32),
    )
    nearest, owners = np.full(grid.size, np.inf), np.zeros(grid.size, int)
    for number, (near, far) in enumerate(boxes.reshape(-1, 2, 2)):
        (x0, y0), (x1, y1) = np.maximum(near - 1, 0).astype(int), (far + 2).astype(int)
        window, sides = numbers[y0:y1, x0:x1].ravel(), far - near
        offsets = places[window] - (near + far) / 2
        bump = bell((offsets[:, None] + PLACES - 0.5) / np.maximum(_BUMP * sides, _LEAST_BUMP))
        heat[window] = np.maximum(heat[window], bump)
        # Below 1 within the box, whose corners are rounded, since few objects fill them.
        distances = np.linalg.norm(offsets / np.maximum(sides / 2, 0.75), 4, axis=1)
        own = window[distances < nearest[window]]
        nearest[window], owners[own] = np.minimum(nearest[window], distances), number
        reaches[own] = np.log1p(((boxes[number] - np.tile(places[own], 2)) * OUTWARDS).clip(-0.5))

    on, marked = nearest < 1, nearest < 1.3
    others = [np.add(each.box[:2], each.box[2:]) / 2 for each in photo.objects if each.label != name]
    for x, y in (np.reshape([*photo.empty_places, *others], (-1, 2)) / grid.pixels_per_patch[:2]).astype(int):
        marked[numbers[min(y, grid.shape[0] - 1), min(x, grid.shape[1] - 1)]] = True
    rest = _UNKNOWN if photo.partial else _BACKGROUND if len(boxes) or not grid.holds(name) else _UNUSED
    kind = np.where(marked, _MARKED, rest)
    for each in (*photo.crowds, *(each for each in photo.objects if each.difficult)):
        if each.label == name:
            kind[each.covers(places * grid.pixels_per_patch[:2]) & ~on] = _UNUSED
    return _Targets(heat, reaches, on / np.maximum(np.bincount(owners, on)[owners], 1), kind)

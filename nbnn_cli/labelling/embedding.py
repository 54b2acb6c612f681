"""An embedding of the pile's photos as unit vectors, computed without labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.linalg
import scipy.sparse
from numpy.typing import NDArray

from nbnn_cli.core.descriptors import unit_rows
from nbnn_cli.labelling.vocabulary import Profiles

Points = NDArray[np.float32]
"""(photos, dimensions), with rows of norm 1."""

_DIMENSIONS = 384
"""A view keeps at most this many principal components."""
_AXES_FROM = 4000
"""The principal components are computed from at most this many photos."""
_CLASS_TOKEN_WEIGHT = 1.15
"""The same weight as in the model's ridge probes."""
_NEIGHBOURS = 8
_SMOOTHING_STEPS = 3
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Embedding:
    """Several embeddings of the same photos, called views. guesses.py weighs them by cross-validation."""

    views: tuple[Points, ...]
    """Two or three views, followed by a copy of each that is smoothed over the nearest-neighbour graph."""
    neighbours: NDArray[np.intp]
    """(photos, 8): the most similar other photos, or fewer in a tiny pile."""

    @classmethod
    def of(cls, profiles: Profiles) -> Self:
        # Squaring emphasises a photo's best-matching words, which suits a subject that fills the frame.
        views = [_view(profiles, power=2, whole_weight=1.0), _view(profiles, power=1, whole_weight=0.3)]
        if profiles.pooled:
            # The inputs of the saved model's probes, so that the questions find its mistakes too.
            inputs = np.hstack([*(_CLASS_TOKEN_WEIGHT * each for each in profiles.whole), *profiles.pooled])
            views.append(_reduced(_centred(inputs)))
        neighbours = _nearest(views[0])
        graph = _mutual_graph(neighbours)
        return cls((*views, *(_smoothed(view, graph) for view in views)), neighbours)

    @property
    def points(self) -> Points:
        """The view that is used wherever photos are compared by similarity."""
        return self.views[0]


def _view(profiles: Profiles, power: int, whole_weight: float) -> Points:
    """The word similarities raised to `power`, joined with the weighted descriptors of the whole photo."""
    blocks = [_centred(each**power) for each in profiles.nearness]
    blocks += [whole_weight * _centred(each) for each in profiles.whole]
    return _reduced(np.hstack(blocks))


def _reduced(joined: NDArray[np.float32]) -> Points:
    """The rows projected on their principal axes, and scaled to norm 1."""
    sample = joined[:_AXES_FROM]
    if len(sample) <= _DIMENSIONS:
        return unit_rows(joined @ np.linalg.qr(sample.T).Q)
    axes = scipy.linalg.eigh(sample.T @ sample, driver="evd")[1][:, -_DIMENSIONS:]
    return unit_rows(joined @ axes)


def _centred(values: NDArray[np.float32]) -> Points:
    return unit_rows(values - values.mean(axis=0))


def _nearest(points: Points) -> NDArray[np.intp]:
    """Each photo's nearest other photos by cosine, in no particular order."""
    count, found = min(_NEIGHBOURS, len(points) - 1), []
    for start in range(0, len(points), _ROWS_AT_ONCE):
        gaps = -points[start : start + _ROWS_AT_ONCE] @ points.T
        np.fill_diagonal(gaps[:, start:], np.inf)
        found.append(np.argpartition(gaps, count, axis=1)[:, :count].copy())
    return np.concatenate(found)


def _mutual_graph(neighbours: NDArray[np.intp]) -> scipy.sparse.csr_array:
    """The row-normalised graph of mutual nearest neighbours, in which each photo is its own neighbour too."""
    photos, count = neighbours.shape
    ends = np.repeat(np.arange(photos), count), neighbours.ravel()
    links = scipy.sparse.csr_array((np.ones(neighbours.size, np.float32), ends), shape=(photos, photos))
    mutual = links * links.T + scipy.sparse.eye_array(photos, dtype=np.float32)
    return (mutual / mutual.sum(axis=1)[:, None]).tocsr()


def _smoothed(points: Points, graph: scipy.sparse.csr_array) -> Points:
    """Diffuse the points over the graph. This tightens distinct classes, but blurs overlapping ones."""
    smooth = points
    for _ in range(_SMOOTHING_STEPS):
        smooth = (points + graph @ smooth) / 2
    return unit_rows(smooth)

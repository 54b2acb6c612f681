"""Where the photos of a pile lie relative to each other, whatever their labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.linalg
import scipy.sparse
from numpy.typing import NDArray

from nbnn_cli.core.descriptors import unit_rows
from nbnn_cli.labelling.vocabulary import Profiles

Points = NDArray[np.float32]
"""A unit vector for each photo."""

_DIMENSIONS = 384
_AXES_FROM = 4000
"""Photos enough to find the principal axes."""
_CLASS_TOKEN_WEIGHT = 1.15
"""As in the model's probes."""
_NEIGHBOURS = 8
_SMOOTHING_STEPS = 3
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Layout:
    """Views of one pile. Which of them suits the user's classes is for cross-validation to say."""

    views: tuple[Points, ...]
    neighbours: NDArray[np.intp]
    """(photos, 8): the most similar other photos, or fewer in a tiny pile."""

    @classmethod
    def of(cls, profiles: Profiles) -> Self:
        # Squaring leaves a photo's best words to speak, which suits a subject that fills the frame.
        views = [_view(profiles, power=2, whole_weight=1.0), _view(profiles, power=1, whole_weight=0.3)]
        if profiles.pooled:
            # What the saved model's probes see. With it, the questions also find that model's mistakes.
            inputs = np.hstack([*(_CLASS_TOKEN_WEIGHT * each for each in profiles.whole), *profiles.pooled])
            views.append(_reduced(_centred(inputs)))
        neighbours = _nearest(views[0])
        graph = _mutual_graph(neighbours)
        return cls((*views, *(_smoothed(view, graph) for view in views)), neighbours)

    @property
    def points(self) -> Points:
        """The view in which photos are said to be alike."""
        return self.views[0]


def _view(profiles: Profiles, power: int, whole_weight: float) -> Points:
    blocks = [_centred(each**power) for each in profiles.nearness]
    blocks += [whole_weight * _centred(each) for each in profiles.whole]
    return _reduced(np.hstack(blocks))


def _reduced(joined: NDArray[np.float32]) -> Points:
    """On the principal axes."""
    sample = joined[:_AXES_FROM]
    if len(sample) <= _DIMENSIONS:
        return unit_rows(joined @ np.linalg.qr(sample.T).Q)
    axes = scipy.linalg.eigh(sample.T @ sample, driver="evd")[1][:, -_DIMENSIONS:]
    return unit_rows(joined @ axes)


def _centred(values: NDArray[np.float32]) -> Points:
    return unit_rows(values - values.mean(axis=0))


def _nearest(points: Points) -> NDArray[np.intp]:
    count, found = min(_NEIGHBOURS, len(points) - 1), []
    for start in range(0, len(points), _ROWS_AT_ONCE):
        gaps = -points[start : start + _ROWS_AT_ONCE] @ points.T
        np.fill_diagonal(gaps[:, start:], np.inf)
        found.append(np.argpartition(gaps, count, axis=1)[:, :count].copy())
    return np.concatenate(found)


def _mutual_graph(neighbours: NDArray[np.intp]) -> scipy.sparse.csr_array:
    """Each row averages a photo and those of its neighbours that have it for a neighbour too."""
    photos, count = neighbours.shape
    ends = np.repeat(np.arange(photos), count), neighbours.ravel()
    links = scipy.sparse.csr_array((np.ones(neighbours.size, np.float32), ends), shape=(photos, photos))
    mutual = links * links.T + scipy.sparse.eye_array(photos, dtype=np.float32)
    return (mutual / mutual.sum(axis=1)[:, None]).tocsr()


def _smoothed(points: Points, graph: scipy.sparse.csr_array) -> Points:
    """Draws tight classes together, and blurs the border between loose ones."""
    smooth = points
    for _ in range(_SMOOTHING_STEPS):
        smooth = (points + graph @ smooth) / 2
    return unit_rows(smooth)

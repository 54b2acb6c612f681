"""The least effort at which an approximate search is good enough, judged against exact search."""

from dataclasses import dataclass

import numpy as np

from nbnn_cli.search.exact import ExactSearch
from nbnn_cli.search.vectors import NOT_FOUND, Neighbours, Searcher, Vectors

SUM_ERROR_PER_MISS = 0.1
"""Recall ignores the size of a miss. So a recall of 0.9 also requires distance sums within 1%, and so on."""


@dataclass(frozen=True)
class Quality:
    """A search's effort, and what was measured at it."""

    effort: int = 0
    recall: float = 1.0
    """The share of the true neighbours found. One at the same distance counts."""
    sum_error: float = 0.0
    """By how much the sum of the distances is too large, as a fraction."""

    def reaches(self, recall: float) -> bool:
        return self.recall >= recall and self.sum_error <= SUM_ERROR_PER_MISS * (1 - recall)


def measured_quality(found: Neighbours, truth: Neighbours, effort: int) -> Quality:
    exists = truth.distances < NOT_FOUND
    if not exists.any():
        return Quality(effort)
    true_sum = int(truth.distances[exists].sum(dtype=np.int64))
    excess = int(found.distances[exists].sum(dtype=np.int64)) - true_sum
    recall = (found.distances <= truth.distances[:, -1:])[exists].mean()
    return Quality(effort, float(recall), excess / max(true_sum, 1))


def tuned_quality(searcher: Searcher, references: Vectors, sample: Vectors, k: int, recall: float) -> Quality:
    """The quality at the first effort that reaches `recall` on the sample, or at the last there is."""
    quality = Quality()
    if searcher.efforts:
        truth = ExactSearch(references).nearest(sample, k)
        for effort in searcher.efforts:
            quality = measured_quality(searcher.nearest(sample, k, effort), truth, effort)
            if quality.reaches(recall):
                break
    return quality

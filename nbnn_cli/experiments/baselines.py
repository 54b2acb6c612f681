"""The baselines with which NBNN is compared: SVMs on bags of visual words, and a linear probe.

Each chooses its hyperparameters by cross-validation on the training photos, and is then fitted to all of
them.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.svm import SVC

from nbnn_cli.core.descriptors import DescriptorKind, unit_rows
from nbnn_cli.core.photos import OK, group_numbers
from nbnn_cli.experiments.parts import Parts, open_parts
from nbnn_cli.experiments.settings import BaselineSettings
from nbnn_cli.experiments.steps import write_json
from nbnn_cli.runtime.threads import single_threaded_blas, threaded_map
from nbnn_cli.scoring.folds import stratified_folds
from nbnn_cli.scoring.metrics import Scores


class _Candidate(NamedTuple):
    """One choice of hyperparameters, with its unfitted classifier."""

    settings: dict[str, float]
    classifier: SVC | LogisticRegression
    inputs: NDArray[Any]
    """The features or the precomputed kernel, with a row per photo and the training photos first."""


def svm(
    features: Path,
    split: Path,
    words: Path,
    chi2: bool,
    settings: BaselineSettings,
    seed: int,
    output: Path,
    jobs: int | None,
) -> None:
    """Train and score a linear or χ² SVM on the histograms that `count_words` wrote to `words`."""
    with open_parts(features, split) as parts, np.load(words) as stored, single_threaded_blas():

        def kernels(histograms: NDArray[np.float32]) -> Iterator[tuple[dict[str, float], NDArray[Any]]]:
            training = histograms[: parts.training]
            if chi2:
                distances = chi2_distances(histograms, training, jobs)
                mean = distances[: parts.training].mean() or 1
                yield from (
                    ({"width": width}, np.exp(-distances / (width * mean))) for width in settings.widths
                )
            else:
                # Scale the kernel to a total variance of 1, so that one grid of C suits all codebook sizes.
                yield {}, histograms @ training.T / (training.var(axis=0).sum() or 1)

        candidates = (
            _Candidate(
                {"codebook_size": size, **named, "cost": cost}, SVC(C=cost, kernel="precomputed"), gram
            )
            for size in settings.codebook_sizes
            for named, gram in kernels(stored[str(size)])
            for cost in settings.costs
        )
        _choose_and_score(candidates, parts, settings.folds, seed, output, jobs)


def probe(
    features: Path,
    split: Path,
    descriptors: Sequence[str],
    settings: BaselineSettings,
    seed: int,
    output: Path,
    jobs: int | None,
) -> None:
    """Train and score a logistic regression on each photo's mean descriptor of each kind.

    For DINOv2, those are the class token and the mean patch token.
    """
    with open_parts(features, split) as parts, single_threaded_blas():
        inputs = np.hstack([_mean_descriptors(parts, kind) for kind in parts.kinds(descriptors)])
        training = inputs[: parts.training]
        inputs = (inputs - training.mean(axis=0)) / np.sqrt(training.var(axis=0).sum() or 1)
        candidates = [
            _Candidate({"cost": cost}, LogisticRegression(C=cost, max_iter=1000), inputs)
            for cost in settings.costs
        ]
        _choose_and_score(candidates, parts, settings.folds, seed, output, jobs)


def chi2_distances(first: NDArray[np.float32], second: NDArray[np.float32], jobs: int | None) -> NDArray[Any]:
    """The χ² distance Σ (x − y)² / (x + y) between all rows, of shape (len(first), len(second)).

    It is computed as Σx + Σy − 4 Σ xy / (x + y). The last sum skips the words for which x is 0, which are
    most, so this is faster than scikit-learn's `additive_chi2_kernel`.
    """
    by_word = np.ascontiguousarray(second.T)

    def overlap(histogram: NDArray[np.float32]) -> NDArray[np.float32]:
        held = np.flatnonzero(histogram)
        ours, theirs = histogram[held], by_word[held]
        theirs /= theirs + ours[:, None]
        return ours @ theirs

    overlaps = np.array(list(threaded_map(overlap, first, jobs)))
    return np.maximum(first.sum(axis=1)[:, None] + second.sum(axis=1) - 4 * overlaps, 0)


def _mean_descriptors(parts: Parts, kind: DescriptorKind) -> NDArray[np.float32]:
    totals = [
        parts.patches(number, kind).vectors.sum(axis=0, dtype=float) for number in range(len(parts.photos))
    ]
    return unit_rows(np.array(totals))


def _choose_and_score(
    candidates: Iterable[_Candidate], parts: Parts, folds: int, seed: int, output: Path, jobs: int | None
) -> None:
    """Pick the candidate with the best cross-validated accuracy, refit it, and write its test scores."""
    train, test = parts.photos[: parts.training], parts.photos[parts.training :]
    truth = np.array([parts.classes.index(photo.label) for photo in train])
    fold_of = stratified_folds(truth, group_numbers(train), folds, seed)
    # Cross-validation is impossible if some fold leaves only one class to train on.
    can_validate = all(len(set(truth[fold_of != fold])) > 1 for fold in set(fold_of))

    def validated(candidate: _Candidate) -> tuple[Scores, _Candidate]:
        held_out = np.zeros_like(truth)
        if can_validate:
            inputs = candidate.inputs[: len(train)]
            held_out = cross_val_predict(candidate.classifier, inputs, truth, cv=PredefinedSplit(fold_of))
        return Scores.from_numbers(parts.classes, truth, held_out), candidate

    estimate, best = max(threaded_map(validated, candidates, jobs), key=lambda pair: pair[0].accuracy)
    numbers = best.classifier.fit(best.inputs[: len(train)], truth).predict(best.inputs[len(train) :])
    labels = [
        parts.classes[number] if photo.status == OK else ""
        for photo, number in zip(test, numbers, strict=True)
    ]
    scores = Scores.from_labels([photo.label for photo in test], labels, parts.classes)
    training = {"chosen": best.settings, "estimate": estimate.as_json(), "photos": len(train)}
    write_json(output, {"scores": scores.as_json(), "training": training, "confidences": []})

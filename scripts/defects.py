"""How well a model of good parts finds defects, in magnetic tiles and solar cells.

python -m scripts.defects DATA [--out DIR] [--part tune]
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

import nbnn_cli as api
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.inputs.albums import find_photos
from nbnn_cli.inputs.annotations.detectors import for_scoring
from nbnn_cli.model.bad_examples import with_bad
from nbnn_cli.model.trained import TrainedModel
from nbnn_cli.scoring.novelty_metrics import novelty_scores
from scripts.novelty import Photos, Trials
from scripts.results import studies
from scripts.results.runs import Json
from scripts.results.saving import saved_run, study_parser

SETS = {"tiles": "Magnetic tiles", "solar": "Solar cells"}
_DRAWS, _EXAMPLES, _RESAMPLES = 5, 5, 200
_SAME_TILE = 400
"""Two photos whose file numbers differ by less than this are exposures of the same tile."""


def described_set(trials: Trials, root: Path, every: int = 1) -> tuple[Photos, Photos]:
    """The good photos to train on, and one in `every` of the test photos, with any masks."""
    settings = api.PhotoSettings()
    good, test = (find_photos([root / name], settings) for name in ("train", "test"))
    if (root / "ground_truth").exists():
        test = for_scoring(test, [root / "ground_truth"], settings, [], None)[0]
    return trials.described(good.photos, good.folder), trials.described(test.photos[::every], test.folder)


def part_numbers(photos: Photos) -> np.ndarray:
    """A number per photo, shared by the exposures of one tile. Each solar cell was photographed once."""
    found = [re.search(r"num_(\d+)", each.photo.path) for each in photos]
    if not all(found):
        return np.arange(len(photos))
    numbers = np.array([int(each[1]) for each in found])
    order = np.argsort(numbers)
    return np.cumsum(np.diff(numbers[order], prepend=0) >= _SAME_TILE)[np.argsort(order)]


def resamples(parts: np.ndarray) -> Iterator[np.ndarray]:
    """Bootstrap samples of the photos. Parts are drawn with replacement, each with all its exposures."""
    random, rows = np.random.default_rng(0), [np.flatnonzero(parts == each) for each in np.unique(parts)]
    for _ in range(_RESAMPLES):
        yield np.concatenate([rows[each] for each in random.integers(len(rows), size=len(rows))])


def with_interval(figure, parts: np.ndarray) -> list[float]:
    """The figure of all the photos, and its 95% interval."""
    low, high = np.quantile([figure(rows) for rows in resamples(parts)], [0.025, 0.975])
    return [figure(np.arange(len(parts))), low, high]


def good_only(
    runs: Sequence[tuple[TrainedModel, list[Prediction]]], bad: np.ndarray, parts: np.ndarray
) -> Json:
    """The figures of models that saw only good photos, averaged over `runs`."""
    novelty = np.array([[each.novelty for each in found] for _, found in runs])
    scores = [novelty_scores(found, model.axes, True) for model, found in runs]
    model, found = runs[0]

    def pixels(rows: np.ndarray) -> float:
        return novelty_scores([found[row] for row in rows], model.axes, True)["pixel_auroc"]

    def auroc(rows: np.ndarray) -> float:
        return np.mean([roc_auc_score(bad[rows], each[rows]) for each in novelty])

    figures = {
        "auroc": with_interval(auroc, parts),
        "lost": np.mean([each["false_reject_rate"] for each in scores]),
        "caught": 1 - np.mean([each["false_accept_rate"] for each in scores]),
    }
    if scores[0]["pixel_auroc"]:  # Resampling pixels is slow, so only a single model gets an interval.
        mean = np.mean([each["pixel_auroc"] for each in scores])
        figures["pixel_auroc"] = with_interval(pixels, parts) if len(runs) == 1 else [mean]
    return figures


def with_examples(
    model: TrainedModel, found: list[Prediction], test: Photos, bad: np.ndarray, parts: np.ndarray
) -> Json:
    """The means over draws of bad examples from the test photos. Their parts are left out of the test."""
    novelty, flagged, kept = np.array([each.novelty for each in found]), [], []
    for seed in range(_DRAWS):
        rows = np.random.default_rng(seed).choice(np.flatnonzero(bad), _EXAMPLES, replace=False)
        flagged.append(novelty > with_bad(model, [test[row] for row in rows], None).head.threshold)
        kept.append(~np.isin(parts, parts[rows]))

    def shares(rows: np.ndarray) -> np.ndarray:
        """Of the good parts that are lost, and of the bad ones that are caught."""
        draws = [(each[rows], keep[rows]) for each, keep in zip(flagged, kept, strict=True)]
        return np.mean(
            [[each[keep & (bad[rows] == kind)].mean() for kind in (0, 1)] for each, keep in draws], axis=0
        )

    lost, caught = shares(np.arange(len(test)))
    margin = with_interval(lambda rows: np.diff(shares(rows))[0], parts)
    return {"lost": lost, "caught": caught, "caught_less_lost": margin}


def measured(trials: Trials, root: Path) -> Json:
    good, test = described_set(trials, root)
    labels, parts = np.array([each.photo.label for each in test]), part_numbers(test)
    bad, whole = labels != "good", trials.decided(good, test)
    draws = (np.random.default_rng(seed).permutation(len(good))[:4] for seed in range(_DRAWS))
    few = [trials.decided([good[row] for row in rows], test) for rows in draws]
    novelty = np.array([each.novelty for each in whole[1]])
    kinds = {kind: ~bad | (labels == kind) for kind in sorted(set(labels[bad]))}
    return {
        "trained_on": {
            "4 good": good_only(few, bad, parts),
            f"{len(good)} good": good_only([whole], bad, parts),
            f"{len(good)} good, {_EXAMPLES} bad": with_examples(*whole, test, bad, parts),
        },
        "distinct_good_parts": len(set(part_numbers(good))),
        "auroc_by_kind": {kind: roc_auc_score(bad[rows], novelty[rows]) for kind, rows in kinds.items()},
    }


def main() -> None:
    options = study_parser(__doc__).parse_args()
    trials = Trials(api.Preset.named("deep", one_class=True))
    with saved_run("defects", options) as run:
        run["sets"] = {
            title: measured(trials, options.data / name / options.part) for name, title in SETS.items()
        }
    print(studies.defects(run))


if __name__ == "__main__":
    main()

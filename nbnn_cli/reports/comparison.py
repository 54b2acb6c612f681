"""The scores of several files side by side, with the settings in which they differ."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from nbnn_cli.core.errors import counted
from nbnn_cli.reports.text import table

Json = Mapping[str, Any]

_RATES = {
    "accuracy": "Accuracy",
    "mean_class_accuracy": "Mean per class",
    "corloc": "CorLoc",
    "ap50": "AP50",
    "novelty_auroc": "Novelty AUROC",
}
_DIGESTS = ("training.features", "training.split")


def comparison_text(results: Sequence[Json]) -> str:
    """A row per file. Then, if some differ in nothing but the seed, a row for each such set of files."""
    settings = [_flat(each["settings"]) for each in results]
    keys = dict.fromkeys(key for each in settings for key in each)
    differing = [key for key in keys if len({each[key] for each in settings if key in each}) > 1]
    shown = [key for key in differing if key not in _DIGESTS and not key.endswith(".seed")]
    rates = [rate for rate in _RATES if any(each.get(rate) is not None for each in results)]
    titles = [_RATES[rate] for rate in rates]

    rows, by_settings = [], defaultdict(list)
    for each, own in zip(results, settings, strict=True):
        values = [own.get(key, "") for key in shown]
        scores = ["" if each.get(rate) is None else f"{each[rate]:.1%}" for rate in rates]
        interval = "{:.0%}-{:.0%}".format(*each["accuracy_interval"])
        seed = "" if each["seed"] is None else each["seed"]
        rows.append([each["file"], *values, seed, sum(each["support"]), scores[0], interval, *scores[1:]])
        by_settings[(own.get("training.features"), tuple(each["settings"]), *values)].append(each)
    text = table(
        [["File", *shown, "Seed", "Photos", titles[0], "95% interval", *titles[1:]], *rows], 1 + len(shown)
    )

    means = [
        [
            f"{runs[0]['file']}, …",
            *key[2:],
            counted(len(runs), "seed"),
            *(_spread(runs, rate) for rate in rates),
        ]
        for key, runs in by_settings.items()
        if 1 < len(runs) == len({each["seed"] for each in runs})
    ]
    if means:
        text += "\n\n" + table(
            [["Mean ± standard deviation", *shown, "Over", *titles], *means], 1 + len(shown)
        )
    return text


def _flat(settings: Json) -> dict[str, str]:
    """Each value as text, by a key such as `index.regions`. Plain NBNN has the learning method "none"."""
    plain = {} if "learn" in settings else {"learn.method": "none"}
    return plain | {
        f"{command}.{key}": "+".join(map(str, value)) if isinstance(value, list) else str(value)
        for command, own in settings.items()
        for key, value in own.items()
    }


def _spread(runs: Sequence[Json], rate: str) -> str:
    values = [100 * each[rate] for each in runs if each.get(rate) is not None]
    return (
        f"{statistics.fmean(values):.1f}% ± {statistics.stdev(values):.1f}"
        if len(values) == len(runs)
        else ""
    )

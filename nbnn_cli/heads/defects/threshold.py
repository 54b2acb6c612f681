"""The threshold of novelty that a few bad examples suggest, and what it and its neighbours would cost."""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.errors import counted
from nbnn_cli.core.novelty import LEAST_SPREAD, NoveltyScale

_RATES = 0.3, 0.005
"""The threshold lies between those that lose these shares of good parts. The first guards against examples
that look good, and the second against glaring ones, which would let subtler kinds of defect pass."""
_PRIOR_EXAMPLES, _PRIOR_SPREAD = 2, 2.0
"""The bad parts' spread is noisy, so it is shrunk towards so many times the good parts', with the weight
of so many examples. On the tuning photos, that beat the threshold that separates the examples themselves
best."""
_RATES_SHOWN = 0.2, 0.05, 0.01


def best_threshold(good: NoveltyScale, bad: NDArray[np.float64], least: float) -> float:
    """The one at which the share of bad parts caught exceeds the share of good ones lost by the most.

    Each kind's novelty is taken to be log-normal, above the `least` that it can be.
    """
    good_logs, bad_logs = (np.log(np.maximum(each - least, LEAST_SPREAD)) for each in (good.held_out, bad))
    spread = max(good_logs.std(ddof=1), LEAST_SPREAD)
    variance = np.average(
        [bad_logs.var(), (_PRIOR_SPREAD * spread) ** 2], weights=[len(bad), _PRIOR_EXAMPLES]
    )
    goods, bads = NormalDist(good_logs.mean(), spread), NormalDist(bad_logs.mean(), np.sqrt(variance))
    candidates = np.linspace(good.threshold(_RATES[0]), good.threshold(_RATES[1]), 200)
    logs = np.log(np.maximum(candidates - least, LEAST_SPREAD))
    return round(float(candidates[np.argmax([goods.cdf(each) - bads.cdf(each) for each in logs])]), 2)


def trade_offs(good: NoveltyScale, bad: NDArray[np.float64], chosen: float) -> list[str]:
    """Sentences on how many held-out parts a few thresholds would flag."""
    lines = [
        f"{counted(len(bad), 'bad example')} set the threshold of novelty to {chosen:.2f}. "
        "`predict --max-novelty` sets another. Held out, the training photos give:"
    ]
    for each in sorted({chosen, *(round(good.threshold(rate), 2) for rate in _RATES_SHOWN)}):
        lines.append(
            f"  At {each:5.2f}, {np.sum(good.held_out > each):,} of {len(good.held_out):,} good parts are "
            "lost, "
            f"and {np.sum(bad > each):,} of {len(bad):,} bad ones caught{' (in force)' * (each == chosen)}."
        )
    return [*lines, "These photos also chose the threshold, so check it on parts kept aside."]

"""Choosing the threshold on novelty from a few examples of defects (--bad), and reporting its trade-off."""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.errors import counted
from nbnn_cli.core.novelty import LEAST_SPREAD, NoveltyScale

_RATES = 0.3, 0.005
"""The threshold is kept between those that reject these shares of the good parts. The first limit guards
against bad examples that look good. The second guards against glaring ones, which would let subtler defects
pass."""
_PRIOR_EXAMPLES, _PRIOR_SPREAD = 2, 2.0
"""The variance of a few bad examples is noisy. So it is shrunk, with the weight of _PRIOR_EXAMPLES examples,
towards a standard deviation of _PRIOR_SPREAD times the good parts'. On the tuning photos, that beat the
threshold that best separates the examples themselves."""
_RATES_SHOWN = 0.2, 0.05, 0.01
"""`trade_offs` also shows the thresholds that reject these shares of the good parts."""


def best_threshold(good: NoveltyScale, bad: NDArray[np.float64], least: float) -> float:
    """The threshold that maximises the share of bad parts caught minus that of good ones lost (Youden's J).

    `bad` is the novelty of each bad example, and `least` a lower bound on novelty. For good and for bad
    parts, novelty − least is modelled as log-normal.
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
    """Lines of text that say how many good and bad parts each of a few thresholds would flag."""
    lines = [
        f"{counted(len(bad), 'bad example')} set the threshold of novelty to {chosen:.2f}. "
        "`predict --max-novelty` sets another. Held out, the training photos give:"
    ]
    for each in sorted({chosen, *(round(good.threshold(rate), 2) for rate in _RATES_SHOWN)}):
        lines.append(
            f"  At {each:5.2f}, {np.sum(good.held_out > each):,} of {len(good.held_out):,} good parts are "
            f"flagged, and {np.sum(bad > each):,} of {len(bad):,} bad ones caught"
            f"{' (in force)' * (each == chosen)}."
        )
    return [*lines, "These photos also chose the threshold, so check it on parts kept aside."]

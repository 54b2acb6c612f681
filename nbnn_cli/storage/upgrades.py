"""What files of format versions 1 and 2 hold, turned into today's values as they are read.

Where an old file merely lacks a dataset, the module that reads that dataset fills in its default.
"""

from typing import Any

import numpy as np

from nbnn_cli.core.axes import Axes
from nbnn_cli.heads.base import Head


def upgraded_head(values: dict[str, Any], axes: Axes) -> dict[str, Any]:
    """Old files do not name their head, whose kind shows in the arrays that they have."""
    if "weights@head" in values:
        return values
    if "weights/detectors/0/cover" not in values:
        name = "defects" if axes.one_class else "window" if axes.objects else "nbnn"
        return values | {"weights@head": "probes" if "weights/probe" in values else name}
    # A detector's novelty had a signal for the channel of its tokens, which was always 0.
    unused = {"centres": 0, "gains": 0, "profile": 1, "profile_spreads": 0}
    return (
        values
        | {"weights@head": "objects"}
        | {
            f"novelty/{name}": np.delete(values[f"novelty/{name}"], axes.token_channel or 0, axis)
            for name, axis in unused.items()
            if f"novelty/{name}" in values
        }
    )


def upgraded_record(values: dict[str, Any], head: Head) -> dict[str, Any]:
    """Old records do not name their learner."""
    learners = {"defects": "nearest good patch", "objects": "token detector", "probes": "ridge probes"}
    by_program = f"Optimal NBNN ({values.get('method')}){', with windows' * (head.name == 'window')}"
    return {"learner": learners.get(head.name, by_program if "before" in values else "plain NBNN")} | values


def upgraded_index_settings(values: dict[str, Any], kind: str) -> dict[str, Any]:
    """`group_copies` could be null or absent, which meant yes in a model, and no in an index."""
    return values | {"group_copies": kind == "model"} if values.get("group_copies") is None else values

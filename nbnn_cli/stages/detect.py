"""`nbnn detect`: distances per point and weights become labels and boxes."""

from pathlib import Path

from nbnn_cli.core.settings import DetectSettings
from nbnn_cli.runtime.outputs import AnyPath
from nbnn_cli.stages.classify import decide_all


def detect(
    distances: AnyPath,
    output: AnyPath,
    settings: DetectSettings = DetectSettings(),
    *,
    weights: AnyPath | None = None,
    csv: AnyPath | None = None,
) -> Path:
    """Give each photo a class, and boxes around its objects (eq. 19), as `nbnn detect` does.

    Args:
        distances: A file from `distances`, measured against an index with objects.
        output: The detections file to write.
        settings: How many boxes to find, and how.
        weights: A file from `learn`, or a model. Without it, this is plain NBNN.
        csv: A table to write as well.

    Returns:
        The path of `output`.

    Example:
        >>> detect("test.h5", "detections.h5", DetectSettings(max_objects=3), weights="weights.h5")
    """
    return decide_all(Path(distances), Path(output), weights, csv, settings)

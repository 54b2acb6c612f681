"""`nbnn learn`: labelled distances become weights."""

from pathlib import Path

from nbnn_cli.core.settings import LearnSettings
from nbnn_cli.model.learned import learn_head
from nbnn_cli.runtime.outputs import AnyPath, check_outputs
from nbnn_cli.storage.axes import put_axes
from nbnn_cli.storage.container import Header, Reader, settings_of, stored_kind, writing
from nbnn_cli.storage.distances import DistancesFile
from nbnn_cli.storage.head import put_learned


def learn(distances: AnyPath, output: AnyPath, settings: LearnSettings = LearnSettings()) -> Path:
    """Learn the weights from labelled distances, as `nbnn learn` does.

    Args:
        distances: A file from `distances`: of the indexed photos, or of a part that was kept for learning.
        output: The weights file to write.
        settings: The method, the priors and the folds.

    Returns:
        The path of `output`.

    Example:
        >>> learn("train.h5", "weights.h5", LearnSettings(method="paper"))
    """
    check_outputs([(output, stored_kind("weights"))], [distances])
    with Reader(Path(distances), "distances") as reader:
        reader.require_whole()
        learned = learn_head(DistancesFile(reader).training_set(), settings)
        inputs = {"distances": reader.digest, "index": reader.header.inputs["index"]}
    with writing(Path(output), Header("weights", settings_of(settings), inputs)) as writer:
        put_axes(writer, learned.head.axes)
        put_learned(writer, learned)
    return Path(output)

"""`nbnn learn`: labelled distances become weights."""

from pathlib import Path

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.settings import LearnSettings, require
from nbnn_cli.model.learned import learn_head
from nbnn_cli.runtime.outputs import AnyPath, check_outputs, replacing
from nbnn_cli.storage.axes import put_axes
from nbnn_cli.storage.container import Header, Reader, settings_of, stored_kind, writing
from nbnn_cli.storage.distances import DistancesFile
from nbnn_cli.storage.head import put_learned


def learn(
    distances: AnyPath,
    output: AnyPath,
    settings: LearnSettings = LearnSettings(),
    *,
    lp: AnyPath | None = None,
) -> Path:
    """Learn the weights from labelled distances, as `nbnn learn` does.

    Args:
        distances: A file from `distances`: of the indexed photos, or of a part that was kept for learning.
        output: The weights file to write.
        settings: The method, the priors and the folds.
        lp: A file for the linear program of the method "paper", in CPLEX's LP format.

    Returns:
        The path of `output`.

    Example:
        >>> learn("train.h5", "weights.h5", LearnSettings(method="paper"))
    """
    require(
        lp is None or settings.method == "paper",
        "--lp needs --method paper. The default's weights are the mean of several programs' solutions.",
    )
    check_outputs([(output, stored_kind("weights")), lp], [distances])
    with Reader(Path(distances), "distances") as reader:
        reader.require_whole()
        learned = learn_head(DistancesFile(reader).training_set(), settings)
        inputs = {"distances": reader.digest, "index": reader.header.inputs["index"]}
    if lp is not None:
        if learned.record.program is None:
            raise NbnnError(f"{distances} has too few classes for a linear program. Leave out --lp.")
        with replacing(Path(lp)) as temporary, temporary.open("w", encoding="ascii") as stream:
            stream.writelines(f"{line}\n" for line in learned.record.program())
    with writing(Path(output), Header("weights", settings_of(settings), inputs)) as writer:
        put_axes(writer, learned.head.axes)
        put_learned(writer, learned)
    return Path(output)

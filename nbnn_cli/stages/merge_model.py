"""`nbnn merge` of an index, its distances and its weights: the stages end in a model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.inputs.private_paths import FAR_APART, located, must_hide_folders
from nbnn_cli.model.changes import private_names
from nbnn_cli.model.trained import TrainedModel
from nbnn_cli.stages.training_sources import available_network
from nbnn_cli.storage.container import Reader, settings_of
from nbnn_cli.storage.distances import DistancesFile
from nbnn_cli.storage.head import read_learned
from nbnn_cli.storage.index import read_index
from nbnn_cli.storage.model import write_model

PARTS = ("index", "distances", "weights")


def merge_model(paths: Sequence[Path], kinds: Sequence[str], target: Path) -> None:
    """`kinds` are those of the files. The index is copied set by set, so it need not fit in memory."""
    if sorted(kinds) != sorted(PARTS):
        given = listed(f"{path} ({kind})" for path, kind in zip(paths, kinds, strict=True))
        raise NbnnError(
            f"A model is merged from one index, one distances file and one weights file, not from {given}. "
            "Merge any shards first, and make the weights with `nbnn learn`."
        )
    index, distances, weights = (paths[kinds.index(kind)] for kind in PARTS)
    with Reader(index) as references, Reader(distances) as measurements, Reader(weights) as learning:
        for reader, role, source, command in (
            (measurements, "index", references, f"distances` with --index {index}, and `nbnn learn` again"),
            (learning, "distances", measurements, f"learn` on {distances}"),
        ):
            source.require_whole()
            if reader.header.inputs[role] != source.digest:
                raise NbnnError(f"{reader.path} was not made from {source.path}. Run `nbnn {command}.")
        found, learned, file = read_index(references), read_learned(learning), DistancesFile(measurements)
        # Under the paper's protocol, the distances are those of other photos, and of no use to an update.
        is_own = [(each.path, each.digest) for each in file.photos] == [
            (each.path, each.digest) for each in found.photos
        ]
        measured = file.measured(on_demand=True) if is_own and learned.head.learns_from_distances else None
        origin = settings_of(PhotoSettings()) | references.header.earlier.get("extract", {})
        folder = Path(references.header.folder)
        hide = must_hide_folders(found.photos, folder, bool(origin.get(FAR_APART)), target)
        named = private_names([located(photo, folder, hide) for photo in found.photos])
        names = {old.path: new.path for old, new in zip(found.photos, named, strict=True)}
        findings: dict[str, Any] = {
            key: [each | {"path": names[each["path"]]} for each in doubtful if each["path"] in names]
            for key in ("suspects", "other_mistakes")
            if (doubtful := getattr(learned.record, key))
        }
        learned = replace(learned, record=replace(learned.record, **findings))
        measured = measured and replace(measured, photos=named)
        model = TrainedModel.joined(replace(found, photos=named), measured, learned, origin)
        inputs = {"features": references.header.inputs["features"], "stages": references.digest}
        write_model(target, replace(model, network=available_network(found.axes.kinds, index)), inputs)

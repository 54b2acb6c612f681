"""What both pages share at the end of a run: training or updating the model, and writing it."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.presets import Preset
from nbnn_cli.core.settings import LearnSettings, PhotoSettings
from nbnn_cli.inputs.private_paths import are_far_apart, for_model
from nbnn_cli.labelling.pile import Pile
from nbnn_cli.model.changes import TrainingPhoto
from nbnn_cli.model.trained import TrainedModel, Work
from nbnn_cli.storage.container import Header, settings_of
from nbnn_cli.storage.model import write_model
from nbnn_cli.storage.model_versions import UPDATED_FROM, ModelVersion


@dataclass
class BaseFinish:
    """The outputs that a run was asked for, and whether it has been finished."""

    output: Path | None
    """Where to write the model."""
    json: Path | None
    start: Preset | Header
    """The preset of a new model, or the header of the model that --model names."""
    read: ModelVersion | None
    """The version of that model's file when it was read."""
    sources: Sequence[Path]
    """The folders and lists in which the photos were given."""
    summary: list[str] = field(default_factory=list, init=False)
    """The closing sentences for the user. It is empty until the run has been finished."""
    lock: threading.Lock = field(default_factory=threading.Lock, init=False)
    """Held while finishing."""

    def require_unfinished(self) -> None:
        """Refuse a change once finishing has begun, since it would be missing from the model."""
        if self.summary or self.lock.locked():
            raise NbnnError("Not saved: labelling has been finished. Start it again to go on.")

    def _with_model_paths(self, photos: list[TrainingPhoto], pile: Pile) -> list[TrainingPhoto]:
        """The photos under the paths that the model will store."""
        folder = pile.album.folder
        return for_model(photos, folder, are_far_apart(self.sources, folder), self.output or Path())

    def _write(self, file: Path, model: TrainedModel, inputs: dict[str, str]) -> None:
        """Write the model. `inputs` are the digests for its header, to which an update adds its origin."""
        if self.read and isinstance(self.start, Header):
            inputs = self.start.inputs | inputs | {UPDATED_FROM: self.read.digest}
        written = write_model(file, model, inputs, self.read)
        # If a later step fails, finishing is tried again, and must not take this file for another's change.
        if self.read and self.read.path == written.path:
            self.read = written


def new_model(
    photos: list[TrainingPhoto], pile: Pile, preset: Preset, settings: PhotoSettings, work: Work, **notes: Any
) -> TrainedModel:
    """Train as `nbnn train` would. `notes` are stored with the model's settings."""
    origin = settings_of(settings, preset.extract) | {"preset": preset.name} | notes
    model = TrainedModel.fit(photos, pile.extractor.kinds, preset.index, LearnSettings(), origin, work)
    return replace(model, network=pile.extractor.network_weights)

"""The end of a run: the model, and on request the table of counts and the exports."""

import contextlib
import io
import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from nbnn_cli.core.errors import counted, listed
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.core.presets import Preset
from nbnn_cli.core.settings import DetectSettings, require
from nbnn_cli.heads.objects.detector import Detector
from nbnn_cli.heads.objects.head import ObjectDetector
from nbnn_cli.inputs.annotations.detectors import EVERY_ANNOTATED_CLASS
from nbnn_cli.inputs.cache import facts_of
from nbnn_cli.inputs.private_paths import are_far_apart, for_model
from nbnn_cli.labelling.objects import views
from nbnn_cli.labelling.objects.session import ObjectsSession
from nbnn_cli.model.changes import Changes, TrainingPhoto
from nbnn_cli.model.object_classes import marked
from nbnn_cli.model.trained import TrainedModel, Work
from nbnn_cli.reports.count_table import count_rows
from nbnn_cli.reports.exports.targets import Exports, check_exports
from nbnn_cli.reports.exports.writing import write_exports
from nbnn_cli.runtime.atomic import scratch
from nbnn_cli.runtime.csv_files import write_csv, write_rows
from nbnn_cli.runtime.digests import digest_of
from nbnn_cli.runtime.file_kinds import CSV
from nbnn_cli.runtime.outputs import check_outputs, write_json
from nbnn_cli.runtime.progress import log, progress
from nbnn_cli.stages.predict import predict
from nbnn_cli.storage.axes import put_axes
from nbnn_cli.storage.container import Header, Reader, settings_of, writing
from nbnn_cli.storage.head import put_head
from nbnn_cli.storage.model import write_model
from nbnn_cli.storage.model_versions import UPDATED_FROM, ModelVersion
from nbnn_cli.storage.predictions import append_predictions, read_predictions


def exports_beside(csv: Path) -> dict[str, Path]:
    """What the page offers to write at the end, and where."""
    endings = {"counts": "counts.csv", "coco": "coco.json", "yolo": "yolo"}
    return {kind: csv.with_name(f"{csv.stem}-{ending}") for kind, ending in endings.items()}


@dataclass
class ObjectsFinish:
    session: ObjectsSession
    output: Path | None
    start: Preset | Header
    """What a new model is trained with, or the header of the model that is updated."""
    read: ModelVersion | None
    """The file of the model that is updated."""
    sources: Sequence[Path]
    json: Path | None
    summary: list[str] = field(default_factory=list)
    """Sentences for the user. There are none until the run has been finished."""
    counts: list[list[object]] = field(default_factory=list)
    """The table of counts with its header, if it has been written."""
    lock: threading.Lock = field(default_factory=threading.Lock)
    """Held while finishing. A mark that came in meanwhile would be missing from the model."""

    def suggest(self, count: int) -> list[str]:
        """Lines of `path,x,y`: the centres of the finds to ask about."""
        session, lines = self.session, io.StringIO()
        with progress("Describing", len(session.names)) as bar:
            while session.describe_next():
                bar.update()
        session.hold_out()
        way_out = "Add a row with a class and the box around one object, or with a point, and --object-size."
        require(
            bool(session.lesson().detectors),
            f"{session.ledger.file.path} has no mark to learn from. {way_out}",
        )
        for sentence in [*self._write_results(()), *views.notices(session)]:
            log.info(sentence)
        for each in views.sheet(session, count):
            write_rows(lines, [(each["path"], *each["centre"])])
        return lines.getvalue().splitlines()

    def run(self, patience: float | None, wanted: Collection[str] = ()) -> None:
        """`wanted` are keys of `exports_beside`. After an error, it can be tried again."""
        with self.lock:
            if not self.summary:
                self.session.save()
                self.session.stop()
                try:
                    self.summary = self._write_results(wanted)
                finally:
                    if not self.summary:
                        self.session.start()

    def _write_results(self, wanted: Collection[str]) -> list[str]:
        session, csv = self.session, self.session.ledger.file.path
        while session.describe_next(sample=False) or session.hold_out():
            pass
        if self.json:
            write_json(self.json, views.figures(session))
        figures = views.figures(session)
        sentences = [
            f"{csv} has {counted(figures['marks'], 'mark')} on {counted(figures['marked_photos'], 'photo')}.",
            *filter(None, [views.error_sentence(session)]),
        ]
        if not session.lesson().detectors:
            return [*sentences, "No model was written: that takes a box around one object."]
        if not (self.output or wanted):
            return [
                *sentences,
                f"No model was asked for with -o. `nbnn train` makes one with --annotations {csv} --partial.",
            ]
        model, inputs = self._model()
        with contextlib.nullcontext(self.output) if self.output else scratch(csv) as file:
            written = write_model(file, model, inputs, self.read)
            if self.read and self.read.path == written.path:  # Finishing is tried again if an export fails.
                self.read = written
            if self.output:
                sentences.append(
                    f"{file} finds {listed(model.axes.objects)}. To count in other photos: nbnn predict "
                    f"{file} PHOTOS --counts counts.csv"
                )
            if paths := {kind: path for kind, path in exports_beside(csv).items() if kind in wanted}:
                self._export(model, file, paths)
                sentences.append(
                    f"Wrote {listed(paths.values())}, for {counted(len(session.names), 'photo')}, with "
                    "your corrections."
                )
        return sentences

    def _model(self) -> tuple[TrainedModel, dict[str, str]]:
        """As `train` or `update` would fit it, with the page's thresholds. Also its header's inputs."""
        session, lesson = self.session, self.session.lesson()
        pile, preset, rows = (
            lesson.zoom.pile,
            lesson.zoom.preset,
            [row for row in lesson.photos if row in lesson.zoom.grids],
        )
        photos = []
        for row, (bare, described, thumbnail) in zip(rows, pile.described(rows), strict=True):
            photo = replace(lesson.photos[row], sketch=bare.sketch, **facts_of(bare))
            patches = {kind: marked(photo, each) for kind, each in described.items()}
            photos.append(
                TrainingPhoto(photo, patches, thumbnail if session.base and session.base.thumbnails else b"")
            )
        photos = for_model(
            photos, pile.album.folder, are_far_apart(self.sources, pile.album.folder), self.output or Path()
        )
        inputs, work, detectors = (
            {"annotations": digest_of(sorted(lesson.marks))},
            Work("The marks", pile.jobs),
            lesson.detectors or {},
        )
        if preset:
            origin = settings_of(session.settings, preset.extract) | {
                "preset": preset.name,
                EVERY_ANNOTATED_CLASS: True,
            }
            index = replace(preset.index, objects=tuple(detectors))
            model = TrainedModel.fit(
                photos, pile.extractor.kinds, index, session.learn_settings, origin, work
            )
            model = replace(model, network=pile.extractor.network_weights)
        else:
            assert session.base and self.read and isinstance(self.start, Header)
            digests = {each.photo.digest for each in photos}
            replaced = [photo.path for photo in session.base.index.photos if photo.digest in digests]
            model = session.base.update(photos, Changes(remove=replaced), work) if photos else session.base
            inputs = self.start.inputs | inputs | {UPDATED_FROM: self.read.digest}
        head = model.head
        assert isinstance(head, ObjectDetector)
        moved, final = session.ledger.marking.min_scores, []
        for name, trained in zip(model.axes.objects, head.detectors, strict=True):
            if isinstance(trained, Detector) and isinstance(shown := detectors[name], Detector):
                trained = replace(trained, scoring=shown.scoring, min_score=moved.get(name, shown.min_score))
            final.append(trained)
        return replace(
            model, learned=replace(model.learned, head=replace(head, detectors=tuple(final)))
        ), inputs

    def _export(self, model: TrainedModel, file: Path, paths: dict[str, Path]) -> None:
        session, lesson = self.session, self.session.lesson()
        csv, pile, exports = (
            session.ledger.file.path,
            lesson.zoom.pile,
            Exports(coco=paths.get("coco"), yolo=paths.get("yolo")),
        )
        check_outputs([(paths.get("counts"), CSV)], [csv, *self.sources])
        check_exports(exports, session.album, model.axes, [csv], file)
        rows = {photo.path: row for row, photo in lesson.photos.items()}

        def corrected(prediction: Prediction) -> Prediction:
            if (row := rows.get(prediction.path)) is None:
                return prediction
            shown = views.shown_objects(lesson, row, prediction.objects)
            return replace(prediction, objects=tuple(shown))

        def write(predictions: Path) -> None:
            with scratch(csv) as final:
                with Reader(predictions) as reader, writing(final, reader.header) as writer:
                    put_axes(writer, model.axes)
                    put_head(writer, model.head)
                    append_predictions(writer, model.axes, list(map(corrected, read_predictions(reader))))
                write_exports(final, exports, jobs=pile.jobs)
                if "counts" in paths:
                    self.counts = list(count_rows(final, jobs=pile.jobs))
                    write_csv(paths["counts"], list(map(str, self.counts[0])), self.counts[1:])

        predict(
            file,
            self.sources,
            settings=DetectSettings(all_objects=True),
            cache=pile.cache_folder,
            jobs=pile.jobs,
            then=write,
        )

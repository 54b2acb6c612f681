"""Finishing a run of the page for objects: writing the model, and on request the counts and the exports."""

import contextlib
import io
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from nbnn_cli.core.errors import counted, listed
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.core.settings import DetectSettings, require
from nbnn_cli.heads.objects.detector import Detector
from nbnn_cli.heads.objects.head import ObjectDetector
from nbnn_cli.inputs.annotations.detectors import EVERY_ANNOTATED_CLASS
from nbnn_cli.inputs.cache import facts_of
from nbnn_cli.labelling.base_finish import BaseFinish, new_model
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
from nbnn_cli.storage.container import Reader, writing
from nbnn_cli.storage.head import put_head
from nbnn_cli.storage.predictions import append_predictions, read_predictions


def exports_beside(csv: Path) -> dict[str, Path]:
    """The path of each output that the page offers to write at the end, by its kind."""
    endings = {"counts": "counts.csv", "coco": "coco.json", "yolo": "yolo"}
    return {kind: csv.with_name(f"{csv.stem}-{ending}") for kind, ending in endings.items()}


@dataclass
class ObjectsFinish(BaseFinish):
    """Finishes a run of the page for objects."""

    session: ObjectsSession
    counts: list[list[object]] = field(default_factory=list)
    """The table of counts with its header, once it has been written."""

    def suggest(self, count: int) -> list[str]:
        """The output of --suggest: lines of `path,x,y` with the centres of the finds to ask about."""
        session, lines = self.session, io.StringIO()
        with progress("Describing", len(session.names)) as bar:
            while session.describe_next():
                bar.update()
        session.cross_validate()
        way_out = "Add a row with a class and the box around one object, or with a point, and --object-size."
        csv = session.ledger.file.path
        require(bool(session.training().detectors), f"{csv} has no mark to learn from. {way_out}")
        for sentence in [*self._write_results(()), *views.notices(session)]:
            log.info(sentence)
        for each in views.sheet(session, count):
            write_rows(lines, [(each["path"], *each["centre"])])
        return lines.getvalue().splitlines()

    def run(self, patience: float | None, wanted: Collection[str] = ()) -> None:
        """Write the outputs, and fill `summary`. After an error it can be called again.

        `wanted` are keys of `exports_beside`. `patience` is ignored, since the marked photos must be
        described.
        """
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
        """Write the JSON, the model and the wanted exports. Returns sentences on the result."""
        session, csv = self.session, self.session.ledger.file.path
        while session.describe_next(sample=False) or session.cross_validate():
            pass
        figures = views.figures(session)
        if self.json:
            write_json(self.json, figures)
        sentences = [
            f"{csv} has {counted(figures['marks'], 'mark')} on {counted(figures['marked_photos'], 'photo')}.",
            *filter(None, [views.error_sentence(session)]),
        ]
        if not session.training().detectors:
            return [*sentences, "No model was written: that takes a box around one object."]
        if not (self.output or wanted):
            return [
                *sentences,
                f"No model was asked for with -o. `nbnn train` makes one with --annotations {csv} --partial.",
            ]
        model = self._with_page_thresholds(self._model())
        with contextlib.nullcontext(self.output) if self.output else scratch(csv) as file:
            self._write(file, model, {"annotations": digest_of(sorted(session.training().marks))})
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

    def _model(self) -> TrainedModel:
        """The model that `train` or `update` would make from the marks."""
        session, training, base = self.session, self.session.training(), self.session.base
        pile, preset = training.zoom.pile, training.zoom.preset
        rows, photos = [row for row in training.photos if row in training.zoom.grids], []
        for row, (bare, described, thumbnail) in zip(rows, pile.described(rows), strict=True):
            photo = replace(training.photos[row], sketch=bare.sketch, **facts_of(bare))
            patches = {kind: marked(photo, each) for kind, each in described.items()}
            photos.append(TrainingPhoto(photo, patches, thumbnail if base and base.thumbnails else b""))
        photos, work = self._with_model_paths(photos, pile), Work("The marks", pile.jobs)
        if preset:
            preset = replace(preset, index=replace(preset.index, objects=tuple(training.detectors or ())))
            return new_model(photos, pile, preset, session.settings, work, **{EVERY_ANNOTATED_CLASS: True})
        assert base is not None
        digests = {each.photo.digest for each in photos}
        replaced = [photo.path for photo in base.index.photos if photo.digest in digests]
        return base.update(photos, Changes(remove=replaced), work) if photos else base

    def _with_page_thresholds(self, model: TrainedModel) -> TrainedModel:
        """The model with the scores and thresholds that the page showed, including moved sliders."""
        head, detectors = model.head, self.session.training().detectors or {}
        assert isinstance(head, ObjectDetector)
        moved, final = self.session.ledger.decisions.min_scores, []
        for name, trained in zip(model.axes.objects, head.detectors, strict=True):
            if isinstance(trained, Detector) and isinstance(shown := detectors[name], Detector):
                trained = replace(trained, scoring=shown.scoring, min_score=moved.get(name, shown.min_score))
            final.append(trained)
        return replace(model, learned=replace(model.learned, head=replace(head, detectors=tuple(final))))

    def _export(self, model: TrainedModel, file: Path, paths: dict[str, Path]) -> None:
        """Predict the whole pile with the model in `file`, apply the marks, and write the exports."""
        session, training = self.session, self.session.training()
        csv = session.ledger.file.path
        pile = training.zoom.pile
        exports = Exports(coco=paths.get("coco"), yolo=paths.get("yolo"))
        check_outputs([(paths.get("counts"), CSV)], [csv, *self.sources])
        check_exports(exports, session.album, model.axes, [csv], file)
        rows = {photo.path: row for row, photo in training.photos.items()}

        def corrected(prediction: Prediction) -> Prediction:
            if (row := rows.get(prediction.path)) is None:
                return prediction
            shown = views.shown_objects(training, row, prediction.objects)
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

        settings = DetectSettings(all_objects=True)
        predict(file, self.sources, settings=settings, cache=pile.cache_folder, jobs=pile.jobs, then=write)

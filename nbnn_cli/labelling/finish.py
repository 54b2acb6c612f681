"""The end of a run: the CSV with the last guesses, the model, and the sorted folders."""

import functools
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from nbnn_cli.core.errors import counted, listed
from nbnn_cli.core.photos import OK, UNREADABLE, class_names
from nbnn_cli.core.predictions import UNSURE
from nbnn_cli.core.presets import Preset
from nbnn_cli.core.settings import LearnSettings, PhotoSettings
from nbnn_cli.inputs.private_paths import are_far_apart, for_model
from nbnn_cli.labelling.session import Session
from nbnn_cli.model.changes import Changes, TrainingPhoto
from nbnn_cli.model.trained import TrainedModel, Work
from nbnn_cli.reports.sorted_folder import check_sorting, copy_sorted
from nbnn_cli.runtime.digests import digest_of
from nbnn_cli.runtime.outputs import write_json
from nbnn_cli.runtime.progress import log
from nbnn_cli.storage.container import Header, settings_of
from nbnn_cli.storage.model import write_model
from nbnn_cli.storage.model_versions import UPDATED_FROM, ModelVersion
from nbnn_cli.storage.training_photos import TrainingPhotos


@dataclass
class Finish:
    session: Session
    output: Path | None
    sorted_folder: Path
    start: Preset | Header
    """What a new model is trained with, or the header of the model that is updated."""
    read: ModelVersion | None
    """The file of the model that is updated."""
    sources: Sequence[Path] = ()
    """The folders and lists that the photos were given as."""
    json: Path | None = None
    summary: list[str] = field(default_factory=list)
    """Sentences for the user. There are none until the run has been finished."""
    lock: threading.Lock = field(default_factory=threading.Lock)
    """Held while finishing. A decision that came in meanwhile would be missing from the model."""

    def run(self, patience: float | None, sort: bool = False, with_guesses: bool = False) -> None:
        """Wait at most `patience` seconds for the last guesses. After an error, it can be tried again."""
        with self.lock:
            if not self.summary:
                self.session.wait(patience, for_all_photos=True)
                self.session.save()
                self.write_figures()
                self.summary = [
                    *standing_sentences(self.session),
                    self.write_model(),
                    *([self._sort(with_guesses)] if sort else []),
                ]

    def write_figures(self) -> None:
        """For `--json`. Without guesses, the estimate is null."""
        session = self.session
        standing, estimate = session.standing(), session.advice.estimate if session.advice else None
        figures = {
            "photos": len(session.pile),
            "labelled": sum(map(bool, standing.decided.values())),
            "guessed": len(standing.guessed),
            "estimate": estimate and estimate.share,
            "estimate_interval": estimate and [estimate.low, estimate.high],
            "suspects": [session.pile.names[row] for row in session.suspects(standing)],
        }
        if self.json:
            write_json(self.json, figures)

    def write_model(self) -> str:
        """From the user's labels alone. Returns a sentence that says what was done."""
        if self.output is None:
            return "No model was asked for with -o. `nbnn train` makes one from the CSV."
        pile, photos = self.session.pile, self._training_photos()
        classes, work = class_names(each.photo for each in photos), Work("The labels", pile.jobs)
        if len(classes) < 2:
            return f"{self.output} was not written: a model needs labelled photos of two classes."
        inputs = {"labels": digest_of([(each.photo.digest, each.photo.label) for each in photos])}
        if isinstance(self.start, Preset):
            origin = settings_of(PhotoSettings(), self.start.extract) | {"preset": self.start.name}
            model = TrainedModel.fit(
                photos, pile.extractor.kinds, self.start.index, LearnSettings(), origin, work
            )
            model = replace(model, network=pile.extractor.network_weights)
        else:
            assert pile.base is not None and self.read is not None
            base, near = pile.base, [self.read.path.parent, pile.album.folder]
            sketched = functools.partial(TrainingPhotos(base, near).sketched, jobs=pile.jobs)
            kept = {each.photo.digest for each in photos}
            taken_back = [photo.path for photo in pile.inherited if photo.digest not in kept]
            model = base.update(photos, Changes(remove=taken_back), work, _priors(base, classes), sketched)
            inputs = self.start.inputs | inputs | {UPDATED_FROM: self.read.digest}
        written = write_model(self.output, model, inputs, self.read)
        if self.read and self.read.path == written.path:  # Finishing is tried again if sorting fails.
            self.read = written
        return (
            f"{self.output} holds {counted(len(model.index.photos), 'labelled photo')} "
            f"in {len(model.axes.classes)} classes."
        )

    def _training_photos(self) -> list[TrainingPhoto]:
        """The starting model's photos are given again, which is how they take their classes' new names."""
        pile, others = self.session.pile, self.session.ledger.file.others
        earlier = {self.session.rows.get(name, len(pile)) for name in self.session.ledger.labelled_before}
        rows = sorted(row for row in {*self.session.teachers(), *earlier} if row < len(pile))
        described = dict(zip(rows, pile.described(rows), strict=True))
        photos, inherited = [], []
        for row, label in self.session.teachers().items():  # Asked again, now that the digests are known.
            if row >= len(pile):
                inherited.append(TrainingPhoto(replace(pile.inherited[row - len(pile)], label=label), {}))
            elif row in described and (photo := described[row].photo).status == OK:
                photo = replace(
                    photo, label=label, group=others.get(pile.names[row], {}).get("group", photo.group)
                )
                thumbnail = described[row].thumbnail if pile.base and pile.base.thumbnails else b""
                photos.append(described[row]._replace(photo=photo, thumbnail=thumbnail))
        far_apart = are_far_apart(self.sources, pile.album.folder)
        photos = [*inherited, *for_model(photos, pile.album.folder, far_apart, self.output or Path())]
        return sorted(photos, key=lambda each: each.photo.path)

    def _sort(self, with_guesses: bool) -> str:
        pile, (decided, guessed) = self.session.pile, self.session.standing()
        labels = {row: guess.label for row, guess in guessed.items() if with_guesses} | decided
        photos = [
            replace(photo, label=labels.get(row, ""), status=UNREADABLE if row in pile.problems else UNSURE)
            for row, photo in enumerate(pile.album.photos)
        ]
        classes = list(self.session.ledger.decisions.keys)
        check_sorting(self.sorted_folder, classes)
        stale = copy_sorted(photos, classes, pile.album.folder, self.sorted_folder)
        by = "labels and guesses" if with_guesses else "labels, with the other photos in _unsure"
        sentence = f"{self.sorted_folder} has a copy of each photo, sorted by the {by}."
        if stale:
            sentence += (
                f" It has {counted(len(stale), 'copy', 'copies')} under another label, which nbnn did "
                f"not put there and so has not moved: {listed(stale, len(stale))}."
            )
        return sentence


def standing_sentences(session: Session) -> list[str]:
    standing, advice = session.standing(), session.advice
    labelled = sum(map(bool, standing.decided.values()))
    sentences = [
        f"{session.ledger.file.path}: {labelled:,} of {counted(len(session.pile), 'photo')} labelled."
    ]
    if advice and (estimate := advice.estimate):
        guesses = counted(len(standing.guessed), "guess", "guesses")
        caveat = ", or fewer if more classes turn up" if advice.is_early else ""
        sentences.append(
            f"About {min(estimate.share, 0.99):.0%} of the {guesses} should be right "
            f"(likely between {estimate.low:.0%} and {estimate.high:.0%}){caveat}."
        )
    if offered := session.ledger.decisions.offered.keys() & session.rows.keys():
        sentences.append(
            f"The page still offers back {counted(len(offered), 'label')}, under “Changed in the CSV”: "
            f"{listed(sorted(offered), 3)}."
        )
    if left := session.to_describe - session.described:
        sentences.append(
            f"{counted(left, 'photo')} had not been looked at yet. Run the same command to go on."
        )
    return sentences


def _priors(base: TrainedModel, classes: list[str]) -> str | None:
    if "=" in base.learned.settings.priors and classes != list(base.axes.classes):
        log.warning("The model's priors name its earlier classes, so the new model has equal ones.")
        return LearnSettings.priors
    return None

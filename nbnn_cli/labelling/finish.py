"""Finishing a run: writing the CSV with the last guesses, the model, and the sorted folders."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path

from nbnn_cli.core.errors import counted, listed
from nbnn_cli.core.photos import OK, UNREADABLE, class_names
from nbnn_cli.core.predictions import UNSURE
from nbnn_cli.core.presets import Preset
from nbnn_cli.core.settings import LearnSettings, PhotoSettings
from nbnn_cli.features.augmentation import suits_augmentation
from nbnn_cli.labelling.base_finish import BaseFinish, new_model
from nbnn_cli.labelling.pile import Pile
from nbnn_cli.labelling.session import Session
from nbnn_cli.model.changes import Changes, TrainingPhoto
from nbnn_cli.model.trained import TrainedModel, Work
from nbnn_cli.reports.sorted_folder import check_sorting, copy_sorted
from nbnn_cli.runtime.digests import digest_of
from nbnn_cli.runtime.outputs import write_json
from nbnn_cli.runtime.progress import log
from nbnn_cli.storage.training_photos import TrainingPhotos


@dataclass
class Finish(BaseFinish):
    """Finishes a run of the page for classes."""

    session: Session
    sorted_folder: Path

    def run(self, patience: float | None, sort: bool = False, with_guesses: bool = False) -> None:
        """Write all outputs, and fill `summary`. After an error it can be called again.

        It first waits for the last guesses, for at most `patience` seconds unless that is None. With `sort`
        it copies the photos into a folder per class, and `with_guesses` includes the guessed ones.
        """
        with self.lock:
            if not self.summary:
                self.session.wait(patience, for_all_photos=True)
                self.session.save()
                self.write_figures()
                sentences = [*status_sentences(self.session), self.write_model()]
                self.summary = [*sentences, self._sort(with_guesses)] if sort else sentences

    def write_figures(self) -> None:
        """Write the file of --json, if one was asked for. Without guesses, its estimate is null."""
        session = self.session
        status, estimate = session.status(), session.advice.estimate if session.advice else None
        figures = {
            "photos": len(session.pile),
            "labelled": sum(map(bool, status.decided.values())),
            "guessed": len(status.guessed),
            "estimate": estimate and estimate.share,
            "estimate_interval": estimate and [estimate.low, estimate.high],
            "suspects": [session.pile.names[row] for row in session.suspects(status)],
        }
        if self.json:
            write_json(self.json, figures)

    def write_model(self) -> str:
        """Train and write the model on the user's labels, never on guesses.

        Returns a sentence on the result.
        """
        if self.output is None:
            return "No model was asked for with -o. `nbnn train` makes one from the CSV."
        pile, photos = self._training_photos()
        classes, work = class_names(each.photo for each in photos), Work("The labels", pile.jobs)
        if len(classes) < 2:
            return f"{self.output} was not written: a model needs labelled photos of two classes."
        inputs = {"labels": digest_of([(each.photo.digest, each.photo.label) for each in photos])}
        if isinstance(self.start, Preset):
            model = new_model(photos, pile, self.start, PhotoSettings(), work)
        else:
            assert pile.base is not None and self.read is not None
            base, near = pile.base, [self.read.path.parent, pile.album.folder]
            sketched = functools.partial(TrainingPhotos(base, near).sketched, jobs=pile.jobs)
            kept = {each.photo.digest for each in photos}
            taken_back = [photo.path for photo in pile.inherited if photo.digest not in kept]
            model = base.update(photos, Changes(remove=taken_back), work, _priors(base, classes), sketched)
        self._write(self.output, model, inputs)
        return (
            f"{self.output} holds {counted(len(model.index.photos), 'labelled photo')} "
            f"in {len(model.axes.classes)} classes."
        )

    def _training_photos(self) -> tuple[Pile, list[TrainingPhoto]]:
        """The pile as it describes training photos, and the photos for the model, sorted by path.

        They include the starting model's, without descriptors, so that those get their classes' new names.
        """
        pile, others = self.session.pile, self.session.ledger.file.others
        earlier = {self.session.rows.get(name, len(pile)) for name in self.session.ledger.labelled_before}
        rows = sorted(row for row in {*self.session.labelled_rows(), *earlier} if row < len(pile))
        pile.described(rows)  # `labelled_rows` compares digests, which are known only after this.
        labels = self.session.labelled_rows()
        pile = pile.for_training(
            pile.base.augments(len(rows)) if pile.base else suits_augmentation(labels.values())
        )
        described = dict(zip(rows, pile.described(rows), strict=True))
        photos, inherited = [], []
        for row, label in labels.items():
            if row >= len(pile):
                inherited.append(TrainingPhoto(replace(pile.inherited[row - len(pile)], label=label), {}))
            elif row in described and (photo := described[row].photo).status == OK:
                group = others.get(pile.names[row], {}).get("group", photo.group)
                photo = replace(photo, label=label, group=group)
                thumbnail = described[row].thumbnail if pile.base and pile.base.thumbnails else b""
                photos.append(described[row]._replace(photo=photo, thumbnail=thumbnail))
        return pile, sorted(
            [*inherited, *self._with_model_paths(photos, pile)], key=lambda each: each.photo.path
        )

    def _sort(self, with_guesses: bool) -> str:
        """Copy the photos into a folder per class. Returns a sentence on the result."""
        pile, (decided, guessed) = self.session.pile, self.session.status()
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


def status_sentences(session: Session) -> list[str]:
    """Sentences on how far the labelling has got, and how good the guesses are."""
    status, advice = session.status(), session.advice
    labelled = sum(map(bool, status.decided.values()))
    sentences = [
        f"{session.ledger.file.path}: {labelled:,} of {counted(len(session.pile), 'photo')} labelled."
    ]
    if advice and (estimate := advice.estimate):
        guesses = counted(len(status.guessed), "guess", "guesses")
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
    """The priors for an update: None to keep the model's own, or equal ones if those name other classes."""
    if "=" in base.learned.settings.priors and classes != list(base.axes.classes):
        log.warning("The model's priors name its earlier classes, so the new model has equal ones.")
        return LearnSettings.priors
    return None

"""Scores and training records as text for the terminal."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nbnn_cli.core.errors import counted, listed
from nbnn_cli.core.photos import BACKGROUND, Photo
from nbnn_cli.heads.record import Record, count_sentences
from nbnn_cli.model.learned import Learned
from nbnn_cli.reports.commands import MOVE_FILES_TOO, Commands, duplicate_sets
from nbnn_cli.scoring.metrics import Scores, wilson_interval

_MOST_CLASSES_SHOWN = 20
_MOST_LISTED = 10
_MOST_COPIES_IN_COMMAND = 5
_NO_LABEL = "no label"
_AUGMENTED = {
    "none": "the photos as they are",
    "crop": "the photos and cropped copies of them, but no mirrored or turned ones",
    "mirror": "the photos and cropped and mirrored copies of them, but no turned ones",
    "turns": "the photos and cropped, mirrored and turned copies of them",
}


def table(rows: Sequence[Sequence[object]], left: int = 1) -> str:
    """Rows as aligned columns. The first `left` columns are aligned left, and the others right."""
    cells = [[_printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    aligned = (
        [
            cell.ljust(width) if number < left else cell.rjust(width)
            for number, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        for row in cells
    )
    return "\n".join("  ".join(row).rstrip() for row in aligned)


def scores_text(scores: Mapping[str, Any]) -> str:
    """The scores of `evaluate`, given as its JSON."""
    parts = [_rates(scores), _per_class(scores), _confusion(scores), _novelty(scores)]
    if "corloc" in scores:
        counts = "\n".join(count_sentences(scores, "The counts are"))
        parts = [counts, _boxes(scores), *_about_labels(scores, parts)]
    return "\n\n".join(filter(None, parts))


def training_text(
    learned: Learned, model: Path | None = None, photos: Sequence[Photo] = (), with_losses: bool = True
) -> str:
    """What to expect of a model or of weights, what to check in the training photos, and the scores.

    With the `model` file and its `photos`, each finding comes with the command that corrects it.
    """
    record, commands = learned.record, Commands(model) if model else None
    findings = [_doubtful_labels(record, commands), _duplicates(record, photos, commands)]
    parts = ["\n".join([headline(learned), *method_lines(record)]), *findings]
    if commands and (record.suspects or record.duplicates):
        parts.append(MOVE_FILES_TOO)
    if estimate := record.estimate:
        labels = [_rates(estimate), _per_class(estimate, _MOST_CLASSES_SHOWN)]
        boxes = _boxes(estimate) if estimate.get("per_object") else ""
        parts += [boxes, *_about_labels(estimate, labels)] if "corloc" in estimate else labels
    if record.before and record.after and (with_losses or not record.estimate):
        losses = ("Before (plain NBNN)", record.before), ("After learning", record.after)
        rows = [[title, f"{loss['hinge_loss']:.4f}", f"{loss['accuracy']:.1%}"] for title, loss in losses]
        parts.append(
            table([[f"Learned from {record.photos:,} photos", "Hinge loss", "Training accuracy"], *rows])
        )
    return "\n\n".join(filter(None, parts))


def method_lines(record: Record) -> list[str]:
    """How the model was learned, for the terminal and for the page."""
    lines = [f"Learner: {record.learner}."]
    if augmentation := record.details.get("augmentation"):
        texture = " It also uses their fine texture." if record.details["texture"] else ""
        reason = " This was chosen by testing on held-out photos." if record.estimate else ""
        lines.append(f"It learned from {_AUGMENTED[augmentation]}.{texture}{reason}")
    return lines


def update_text(before: Learned, after: Learned, summary: str) -> str:
    """The estimates before and after an update, above the new model's `summary`."""

    def cells(estimate: Mapping[str, Any] | None) -> list[str]:
        if estimate and (error := estimate.get("relative_count_error")) is not None:
            return [f"counts off by {error:.1%}", f"on {estimate['true_count']:,} objects"]
        # The accuracy of a detector says something only if its photos have several labels.
        least_classes = 2 if estimate and "corloc" in estimate else 1
        if estimate and not estimate.get("per_object") and len(estimate["per_class"]) >= least_classes:
            return [f"{estimate['accuracy']:.1%}", f"on {sum(estimate['support']):,} photos"]
        return ["none", ""]

    rows = [
        ["Estimate before", *cells(before.record.estimate)],
        ["Estimate after", *cells(after.record.estimate)],
    ]
    return (
        f"{table(rows, left=3)}\n\n{summary}" if before.record.estimate or after.record.estimate else summary
    )


def headline(learned: Learned) -> str:
    return "\n".join(map(_printable, learned.head.headline(learned.record)))


def _printable(value: object) -> str:
    """The text with its control characters escaped, so that a name cannot control the terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in str(value))


def _about_labels(scores: Mapping[str, Any], parts: Sequence[str]) -> list[str]:
    """A detector's scores for the photos' labels, unless all are right and no photo is background."""
    title = "Scores for each photo's overall label (these do not measure the counts or boxes):"
    return [title, *parts] if BACKGROUND in scores["per_class"] or scores["accuracy"] < 1 else []


def _interval(scores: Mapping[str, Any], correct: int, total: int) -> str:
    effect = scores.get("design_effect", 1)
    return "{:.0%}-{:.0%}".format(*wilson_interval(correct / effect, total / effect))


def _rates(scores: Mapping[str, Any]) -> str:
    correct, total = int(np.trace(scores["confusion"])), sum(scores["support"])
    interval = _interval(scores, correct, total)
    worst = min(scores["per_class"], key=scores["per_class"].get)
    title = "Training score" if scores.get("training_score") else "Accuracy"
    return "\n".join(
        [
            f"{title:<16}{scores['accuracy']:6.1%}  ({correct:,} of {total:,}; 95% interval {interval})",
            f"Mean per class  {scores['mean_class_accuracy']:6.1%}",
            f"Worst class     {scores['min_class_accuracy']:6.1%}  ({_printable(worst)})",
        ]
    )


def _novelty(scores: Mapping[str, Any]) -> str:
    lines = {
        "false_reject_rate": "False rejects   {:6.1%}  (photos of known classes that were called unknown)",
        "false_accept_rate": "False accepts   {:6.1%}  (photos of other classes that were not)",
        "novelty_auroc": "Novelty AUROC   {:6.3f}  (known against other classes: 1 is perfect, 0.5 chance)",
        "pixel_auroc": "Pixel AUROC     {:6.3f}  (sound against flawed pixels)",
    }
    return "\n".join(line.format(scores[key]) for key, line in lines.items() if scores.get(key) is not None)


def _per_class(scores: Mapping[str, Any], most: int | None = None) -> str:
    """With more than `most` classes, only the weakest are listed."""
    counts = list(Scores.from_json(scores).counts.items())
    title = "Class"
    if most and len(counts) > most:
        title = f"Weakest {most} of {len(counts)} classes"
        counts = sorted(counts, key=lambda each: scores["per_class"][each[0]])[:most]
    rows = [
        [name, total, f"{correct / total:.1%}", _interval(scores, correct, total)]
        for name, (correct, total) in counts
    ]
    return table([[title, "Photos", "Right", "95% interval"], *rows])


def _confusion(scores: Mapping[str, Any]) -> str:
    """The confusion matrix, or with many classes its fullest wrong cells. Every scored photo is in a cell."""
    classes, matrix = scores["classes"], np.array(scores["confusion"])
    matrix = np.column_stack([matrix, scores["support"] - matrix.sum(axis=1)])
    if len(classes) > _MOST_CLASSES_SHOWN:
        np.fill_diagonal(matrix, 0)
        fullest = np.argsort(-matrix, axis=None, kind="stable")[:_MOST_LISTED]
        rows = [
            [classes[true], [*classes, f"({_NO_LABEL})"][taken], matrix[true, taken]]
            for true, taken in (divmod(cell, len(classes) + 1) for cell in fullest)
            if matrix[true, taken]
        ]
        return table([["Most confused", "Taken for", "Photos"], *rows], left=2) if rows else ""

    # The JSON has a rightly rejected photo on the diagonal, though it got no label.
    lacking = [number for number, name in enumerate(classes) if name in scores.get("unknown_classes", ())]
    rejected = matrix[lacking, lacking].sum()
    matrix[lacking, -1] += matrix[lacking, lacking]
    known = [number for number in range(len(classes)) if number not in lacking]
    columns = [*known, -1] if matrix[:, -1].any() else known
    titles = [f"{place:>2} {classes[number]}" for place, number in enumerate(known, 1)]
    titles += [f" * {classes[number]}" for number in lacking]
    rows = [
        [title, *(count or "." for count in matrix[number, columns])]
        for title, number in zip(titles, known + lacking, strict=True)
    ]
    heading = ["True \\ predicted", *range(1, len(known) + 1), _NO_LABEL][: len(columns) + 1]
    note = "\n * Not a class of the model." + " Its photos are right if they are called unknown." * bool(
        rejected
    )
    return table([heading, *rows]) + note * bool(lacking)


def _boxes(scores: Mapping[str, Any]) -> str:
    if not scores["per_object"]:
        return "No photo of an object class has an annotation, so the boxes are not scored."
    titles = {
        "found_count": "Found",
        "true_count": "True",
        "relative_count_error": "Count error",
        "ap_centre": "AP by centre",
        "ap50": "AP50",
        "corloc": "CorLoc",
        "corloc_whole_image": "Whole-image CorLoc",
        "mask_iou": "Mask IoU",
    }
    styles = {"found_count": ",", "true_count": ",", "relative_count_error": ".1%"}
    keys = [key for key in titles if scores.get(key) is not None]
    objects = list(scores["per_object"].items()) + (
        [("All", scores)] if len(scores["per_object"]) > 1 else []
    )
    rows = [
        [
            name,
            "" if each is scores else each["annotated_photos"],  # A photo may hold several classes.
            *("" if each[key] is None else format(each[key], styles.get(key, ".3f")) for key in keys),
        ]
        for name, each in objects
    ]
    return table([["Object", "Photos", *(titles[key] for key in keys)], *rows])


def _doubtful_labels(record: Record, commands: Commands | None) -> str:
    entries = [
        [
            "{path}: {label}, but looks like {looks_like} ({probability:.0%})".format_map(each),
            *([commands.relabel(each)] if commands else []),
        ]
        for each in record.suspects
    ]
    advice = ". Look at each photo, and run its command only if the label is wrong:" if commands else ""
    parts = [_findings(f"Possibly mislabelled{advice}", entries)]
    if record.other_mistakes:
        count = counted(len(record.other_mistakes), "other photo" if entries else "photo")
        parts.append(f"When held out, {count} got another class, but may only be hard to tell.")
    if commands and (record.other_mistakes or len(entries) > _MOST_LISTED):
        parts.append(f"To see every mistake as a picture:\n    {commands.report()}")
    return "\n".join(filter(None, parts))


def _duplicates(record: Record, photos: Sequence[Photo], commands: Commands | None) -> str:
    labels, entries = {photo.path: photo.label for photo in photos}, []
    for each in duplicate_sets(record.duplicates, labels):
        lines = [
            f"{listed(each['paths'])}: {'the same pixels' if each['same_pixels'] else 'nearly the same'}"
        ]
        if commands and len(each["paths"]) <= _MOST_COPIES_IN_COMMAND:
            choices = commands.keep_one(each["paths"], labels)
            if len(choices) > 1:
                lines[0] += f", under different labels. Run one of these, to keep {' or '.join(choices)}:"
            lines += choices.values()
        entries.append(lines)
    parts = [
        _findings(
            "Duplicates" + ". The command below a set keeps one of its photos:" * bool(commands), entries
        )
    ]
    if commands and any(len(lines) == 1 for lines in entries[:_MOST_LISTED]):
        parts.append(f"The commands for large sets are in the report:\n    {commands.report()}")
    if record.copies_grouped and entries:
        parts.append("Each set of duplicates was held out together, so none flatters the estimate.")
    elif any(not each["same_pixels"] for each in record.duplicates):
        advice = f" To group them, and estimate anew:\n    {commands.update()}" if commands else ""
        parts.append(f"Near copies make the estimate too good.{advice}")
    return "\n".join(filter(None, parts))


def _findings(title: str, entries: Sequence[Sequence[str]]) -> str:
    """Each entry is a line about some photos, and then any commands."""
    lines = [title]
    for finding, *commands in entries[:_MOST_LISTED]:
        lines += [f"  {_printable(finding)}", *(f"    {each}" for each in commands)]
    if len(entries) > _MOST_LISTED:
        lines.append(f"  and {len(entries) - _MOST_LISTED:,} more, which `nbnn info --json` lists")
    return "\n".join(lines) if entries else ""

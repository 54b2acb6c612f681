"""Scores and training records as text for the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nbnn_cli.core.errors import counted, listed
from nbnn_cli.core.photos import BACKGROUND
from nbnn_cli.heads.record import count_sentences
from nbnn_cli.model.learned import Learned
from nbnn_cli.scoring.metrics import wilson_interval

_MOST_CLASSES_IN_MATRIX = 20
_MOST_LISTED = 10


def table(rows: Sequence[Sequence[object]], left: int = 1) -> str:
    """Columns in line. The first `left` of them are text, and the others numbers."""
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
    """From the JSON of `evaluate`."""
    parts = [_rates(scores), _novelty(scores), _per_class(scores), _confusion(scores)]
    if "corloc" in scores:
        lead = "\n".join(count_sentences(scores, "The counts are"))
        parts = [lead, _boxes(scores), *_about_labels(scores, parts)]
    return "\n\n".join(filter(None, parts))


def training_text(learned: Learned, with_losses: bool = True) -> str:
    """What to expect of a model or of weights, and what was noticed in the training photos."""
    record = learned.record
    parts = [f"{headline(learned)}\nLearner: {record.learner}."]
    if estimate := record.estimate:
        labels = [_rates(estimate), _per_class(estimate)]
        boxes = _boxes(estimate) if estimate.get("per_object") else ""
        parts += [boxes, *_about_labels(estimate, labels)] if "corloc" in estimate else labels
    if record.before and record.after and (with_losses or not record.estimate):
        losses = ("Before (plain NBNN)", record.before), ("After learning", record.after)
        rows = [[title, f"{loss['hinge_loss']:.4f}", f"{loss['accuracy']:.1%}"] for title, loss in losses]
        parts.append(
            table([[f"Learned from {record.photos:,} photos", "Hinge loss", "Training accuracy"], *rows])
        )
    suspects = [
        f"{each['path']}: {each['label']}, but looks like {each['looks_like']} ({each['probability']:.0%})"
        for each in record.suspects
    ]
    copies = [
        f"{listed(each['paths'])}: {'the same pixels' if each['same_pixels'] else 'nearly the same'}"
        for each in record.duplicates
    ]
    parts.append(_findings("Possibly mislabelled", suspects))
    if record.other_mistakes:
        count = counted(len(record.other_mistakes), "other photo" if suspects else "photo")
        parts.append(f"Held out, {count} got another class. `nbnn train --report` ranks all such labels.")
    parts.append(_findings("Duplicates", copies))
    if record.copies_grouped:
        parts.append("Each set of duplicates was held out together, so none flatters the figures above.")
    elif any(not each["same_pixels"] for each in record.duplicates):
        parts.append("Near copies make the estimate too good. `nbnn update` groups them, and estimates anew.")
    return "\n\n".join(filter(None, parts))


def update_text(before: Learned, after: Learned) -> str:
    def figure(estimate: Mapping[str, Any] | None) -> list[str]:
        if estimate and (error := estimate.get("relative_count_error")) is not None:
            return [f"counts off by {error:.1%}", f"on {estimate['true_count']:,} objects"]
        if (
            estimate
            and not estimate.get("per_object")
            and len(estimate["per_class"]) > ("corloc" in estimate)
        ):
            return [f"{estimate['accuracy']:.1%}", f"on {sum(estimate['support']):,} photos"]
        return ["none", ""]

    rows = [
        ["Estimate before", *figure(before.record.estimate)],
        ["Estimate after", *figure(after.record.estimate)],
    ]
    text = training_text(after, with_losses=False)
    return f"{table(rows, left=3)}\n\n{text}" if before.record.estimate or after.record.estimate else text


def headline(learned: Learned) -> str:
    return "\n".join(map(_printable, learned.head.headline(learned.record)))


def _printable(value: object) -> str:
    """A name's control characters are shown, and not sent to the terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in str(value))


def _about_labels(scores: Mapping[str, Any], parts: Sequence[str]) -> list[str]:
    """A detector's scores for whole photos. They are left out where no photo could fail and none did."""
    title = "The photos' labels, which say nothing of the counts and boxes:"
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
        "false_reject_rate": "False rejects   {:6.1%}  (known photos that were rejected)",
        "false_accept_rate": "False accepts   {:6.1%}  (photos of other classes that were not)",
        "novelty_auroc": "Novelty AUROC   {:6.3f}",
        "pixel_auroc": "Pixel AUROC     {:6.3f}",
    }
    shown = [line.format(scores[key]) for key, line in lines.items() if scores.get(key) is not None]
    if scores.get("false_accept_rate") is not None:
        shown.append("Rejected photos of classes that the model lacks count as right, on the diagonal.")
    return "\n".join(shown)


def _per_class(scores: Mapping[str, Any]) -> str:
    counts = zip(scores["classes"], np.diagonal(scores["confusion"]).tolist(), scores["support"], strict=True)
    rows = [
        [name, total, f"{correct / total:.1%}", _interval(scores, correct, total)]
        for name, correct, total in counts
        if total
    ]
    return table([["Class", "Photos", "Right", "95% interval"], *rows])


def _confusion(scores: Mapping[str, Any]) -> str:
    classes, matrix = scores["classes"], np.array(scores["confusion"])
    if len(classes) <= _MOST_CLASSES_IN_MATRIX:
        rows = [
            [f"{number + 1:>2} {name}", *(count or "." for count in matrix[number])]
            for number, name in enumerate(classes)
        ]
        return table([["True \\ predicted", *range(1, len(classes) + 1)], *rows])
    np.fill_diagonal(matrix, 0)
    cells = [
        divmod(cell, len(classes)) for cell in np.argsort(-matrix, axis=None, kind="stable")[:_MOST_LISTED]
    ]
    rows = [
        [classes[true], classes[taken], matrix[true, taken]] for true, taken in cells if matrix[true, taken]
    ]
    return table([["Most confused", "Taken for", "Photos"], *rows], left=2) if rows else ""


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


def _findings(title: str, lines: Sequence[str]) -> str:
    more = [f"and {len(lines) - _MOST_LISTED} more, which `nbnn info --json` lists"] * (
        len(lines) > _MOST_LISTED
    )
    return "\n  ".join([title, *map(_printable, lines[:_MOST_LISTED]), *more]) if lines else ""

"""Scores and training records as text for the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nbnn_cli.core.errors import counted, listed
from nbnn_cli.core.novelty import USUAL_RATE
from nbnn_cli.model.answers import shortfall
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
        parts.append(_boxes(scores))
    return "\n\n".join(filter(None, parts))


def training_text(record: Mapping[str, Any], with_losses: bool = True) -> str:
    """From the record in a weights or model file."""
    if not record:
        return ""
    parts = [estimate_sentence(record)]
    if "estimate" in record:
        parts += [_rates(record["estimate"]), _per_class(record["estimate"])]
        if record["estimate"].get("per_object"):
            parts.append(_boxes(record["estimate"]))
    if "before" in record and (with_losses or "estimate" not in record):
        rows = [
            [title, f"{record[key]['hinge_loss']:.4f}", f"{record[key]['accuracy']:.1%}"]
            for title, key in (("Before (plain NBNN)", "before"), (f"After ({record['method']})", "after"))
        ]
        parts.append(
            table([[f"Learned from {record['photos']:,} photos", "Hinge loss", "Training accuracy"], *rows])
        )
    suspects = [
        f"{each['path']}: {each['label']}, but looks like {each['looks_like']} ({each['probability']:.0%})"
        for each in record.get("suspects", ())
    ]
    parts.append(_findings("Possibly mislabelled", suspects))
    copies = [
        f"{listed(each['paths'])}: {'the same pixels' if each['same_pixels'] else 'nearly the same'}"
        for each in record.get("duplicates", ())
    ]
    parts.append(_findings("Duplicates", copies))
    if record.get("copies_grouped"):
        parts.append("Each set of duplicates was held out together, so none flatters the figures above.")
    elif any(not each["same_pixels"] for each in record.get("duplicates", ())):  # Format version 1.
        parts.append("Near copies make the estimate too good. `nbnn update` groups them, and estimates anew.")
    return "\n\n".join(filter(None, parts))


def update_text(before: Mapping[str, Any], after: Mapping[str, Any]) -> str:
    """From the records of a model before and after an update."""
    rows = [
        [title, f"{record['estimate']['accuracy']:.1%}", f"on {sum(record['estimate']['support']):,} photos"]
        if "estimate" in record
        else [title, "none", ""]
        for title, record in (("Estimate before", before), ("Estimate after", after))
    ]
    return f"{table(rows, left=3)}\n\n{training_text(after, with_losses=False)}"


def estimate_sentence(record: Mapping[str, Any]) -> str:
    """The accuracy to expect, in plain words, or why there is no such figure."""
    if "one_class" in record:
        return _one_class_text(record)
    if (estimate := record.get("estimate")) is None:
        if "before" in record:
            return f"--method {record['method']} gives no estimate. Score the model on photos kept aside."
        if "detectors" in record:
            return "Each object has one photo, so there is no estimate."
        if "cost" in record:
            return "Each class has one photo, so there is no estimate, and there are no probabilities."
        return "Too few photos to learn from: this is plain NBNN, with no estimate and no probabilities."
    low, high = estimate["accuracy_interval"]
    sentence = (
        f"Expect about {estimate['accuracy']:.0%} of new photos like these to get the right label "
        f"(likely between {low:.0%} and {high:.0%})"
    )
    if missing := [name for name in estimate["classes"] if name not in estimate["per_class"]]:
        sentence += f", leaving out {_printable(listed(missing))} (too few photos), which will score lower"
    return "\n".join([f"{sentence}.", *_box_sentences(record)])


def _box_sentences(record: Mapping[str, Any]) -> list[str]:
    """A right label says nothing of the box, so a model with objects says what to expect of those too."""
    estimate, taught, lines = record["estimate"], record.get("detectors", {}), []
    if any(not each["without"] for each in taught.values()) and len(taught) == 1:
        lines.append("That says only how often the object is noticed, since no photo was without it.")
    if estimate.get("corloc") is not None:
        photos = estimate["annotated_photos"]
        low, high = wilson_interval(round(estimate["corloc"] * photos), photos)
        lines.append(
            f"Expect the best box to fit the object in about {estimate['corloc']:.0%} of its photos "
            f"(likely between {low:.0%} and {high:.0%})."
        )
    if guessed := [name for name, each in taught.items() if not each["annotated"]]:
        lines.append(
            f"Without annotations, the boxes of {_printable(listed(guessed))} cannot be estimated. "
            "`nbnn train --report` shows what was taken for the object."
        )
    return lines


def _one_class_text(record: Mapping[str, Any]) -> str:
    lines = [
        f"This is a model of one class, '{_printable(record['one_class'])}', from "
        f"{counted(record['photos'], 'photo')}. It finds what is unlike them, such as defects.",
        "If you meant several classes, put each in its own subfolder, and train on the folder above them.",
        shortfall(record["independent_photos"], USUAL_RATE)
        or f"Expect about {USUAL_RATE:.0%} of new photos like these to be rejected: --reject sets that.",
    ]
    return "\n".join(lines)


def _printable(value: object) -> str:
    """A name's control characters are shown, and not sent to the terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in str(value))


def _interval(correct: int, total: int) -> str:
    low, high = wilson_interval(correct, total)
    return f"{low:.0%}-{high:.0%}"


def _rates(scores: Mapping[str, Any]) -> str:
    correct, total = int(np.trace(scores["confusion"])), sum(scores["support"])
    interval = _interval(correct, total)
    worst = min(scores["per_class"], key=scores["per_class"].get)
    return "\n".join(
        [
            f"Accuracy        {scores['accuracy']:6.1%}  ({correct:,} of {total:,}; 95% interval {interval})",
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
        [name, total, f"{correct / total:.1%}", _interval(correct, total)]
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
        "corloc": "CorLoc",
        "corloc_whole_image": "Whole-image CorLoc",
        "average_precision": "Average precision",
        "ap50": "AP50",
        "mask_iou": "Mask IoU",
        "count_error": "Count error",
    }
    keys = [key for key in titles if scores.get(key) is not None]
    objects = list(scores["per_object"].items()) + (
        [("All", scores)] if len(scores["per_object"]) > 1 else []
    )
    rows = [
        [name, each["annotated_photos"], *("" if each[key] is None else f"{each[key]:.3f}" for key in keys)]
        for name, each in objects
    ]
    return table([["Object", "Annotated", *(titles[key] for key in keys)], *rows])


def _findings(title: str, lines: Sequence[str]) -> str:
    more = [f"and {len(lines) - _MOST_LISTED} more, which `nbnn info --json` lists"] * (
        len(lines) > _MOST_LISTED
    )
    return "\n  ".join([title, *map(_printable, lines[:_MOST_LISTED]), *more]) if lines else ""

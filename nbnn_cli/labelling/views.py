"""What the page shows, as JSON values."""

import random
from collections import Counter
from collections.abc import Iterable
from typing import Any

from nbnn_cli.labelling.evidence import evidence_for
from nbnn_cli.labelling.label_file import SKIPPED
from nbnn_cli.labelling.questions import PER_SCREEN
from nbnn_cli.labelling.session import Session, Standing

Json = dict[str, Any]

LISTS = ("next", "check", "suspects", "skipped", "unreadable", "guessed", "labelled")

_SPOT_CHECKS = 20
_PHOTOS_PER_PAGE = 40
_WAIT_SECONDS = 5.0
"""After this long, a list is made from guesses that lag behind the labels."""


def state(session: Session) -> Json:
    """All but the photos."""
    pile, ledger, advice = session.pile, session.ledger, session.advice
    # Read before what they describe, so that they never claim too much.
    revision, is_current = ledger.revision, session.is_current
    decisions, standing = ledger.decisions, session.standing()
    labelled, guessed = (
        Counter(standing.decided.values()),
        Counter(each.label for each in standing.guessed.values()),
    )
    inherited = Counter(decisions.inherited[photo.label] for photo in pile.inherited)
    return {
        "revision": revision,
        "isCurrent": is_current,
        "csv": ledger.file.path.name,
        "photos": len(pile),
        "described": session.described,
        "toDescribe": session.to_describe,
        "labelled": len(standing.decided) - labelled[SKIPPED],
        "guessed": len(standing.guessed),
        "skipped": labelled[SKIPPED],
        "suspects": len(_suspects(session, standing)),
        "unreadable": len(pile.problems),
        "hasQuestions": bool(session.undecided(standing)),
        "estimate": standing.estimate,
        "isEarly": advice is None or advice.is_early,
        "classes": [
            {
                "name": name,
                "key": key,
                "labelled": labelled[name],
                "guessed": guessed[name],
                "inherited": inherited[name],
            }
            for name, key in sorted(decisions.keys.items(), key=lambda item: item[0].casefold())
        ],
        "lastStep": ledger.last_step,
        "notice": ledger.notice,
        "trouble": ledger.trouble or session.failure or pile.trouble,
    }


def photo_list(session: Session, kind: str, label: str, start: int) -> Json:
    """One page of one of LISTS. `label` is the class of the last two."""
    session.wait(_WAIT_SECONDS)
    standing, notes = session.standing(), {}
    decided, guessed = standing
    rows: Iterable[int]
    if kind == "next":
        rows = notes = session.questions(PER_SCREEN)
    elif kind == "check":
        rows = random.sample(list(guessed), min(_SPOT_CHECKS, len(guessed)))
    elif kind == "suspects":
        rows = _suspects(session, standing)
    elif kind == "unreadable":
        notes = dict(session.pile.problems)
        rows = sorted(notes)
    elif kind == "guessed":
        rows = sorted(
            (row for row in guessed if guessed[row].label == label), key=lambda row: -guessed[row].chance
        )
    else:
        rows = sorted(row for row in decided if decided[row] == (SKIPPED if kind == "skipped" else label))
    rows, guesses = list(rows), session.advice.guesses if session.advice else {}
    start = start if start < len(rows) else 0
    photos = [
        {
            "id": row,
            "path": session.pile.names[row],
            "label": decided.get(row),
            "guess": guesses[row].label if row in guesses else None,
            "chance": guesses[row].chance if row in guesses else None,
            "note": notes.get(row),
        }
        for row in rows[start : start + _PHOTOS_PER_PAGE]
    ]
    return {"photos": photos, "start": start, "total": len(rows), "pageSize": _PHOTOS_PER_PAGE}


def evidence(session: Session, row: int) -> Json:
    found = evidence_for(session.pile, session.advice, row) if session.advice else None
    if found is None:
        return {"sides": []}
    shown, width, height = found
    sides = [
        {
            "label": label,
            "pairs": [
                {
                    "own": pair.query._asdict(),
                    "match": pair.reference._asdict(),
                    "path": pair.source,
                    "crop": pair.crop,
                }
                for pair in pairs
            ],
        }
        for label, pairs in shown.sides
    ]
    return {"width": width, "height": height, "heat": shown.heat, "sides": sides}


def _suspects(session: Session, standing: Standing) -> list[int]:
    advice = session.advice
    return (
        [row for row in advice.suspects if standing.decided.get(row) == advice.labels[row]] if advice else []
    )

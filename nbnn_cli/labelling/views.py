"""The content of the page for classes, as JSON values."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from nbnn_cli.labelling.evidence import evidence_for
from nbnn_cli.labelling.label_file import SKIPPED
from nbnn_cli.labelling.questions import PER_SCREEN
from nbnn_cli.labelling.session import Session
from nbnn_cli.search.likeness import likeness

Json = dict[str, Any]

LISTS = ("next", "check", "suspects", "offered", "skipped", "unreadable", "guessed", "labelled", "like")

_SPOT_CHECKS = 20
_PHOTOS_PER_PAGE = 40
_SHORTLIST = 200
""""More like this" re-ranks this many photos patch by patch, for which it reads their descriptors from
disk."""
_WAIT_SECONDS = 5.0
"""How long a list waits for the guesses to catch up with the labels, before it uses the older ones."""


def state(session: Session, tab: str) -> Json:
    """The state that the page polls: everything but the lists of photos."""
    pile, ledger, advice = session.pile, session.ledger, session.advice
    # Read these first, so that the data below is at least as new as they say.
    revision, is_current = ledger.revision, session.is_current
    decisions, status = ledger.decisions, session.status()
    labelled = Counter(status.decided.values())
    guessed = Counter(each.label for each in status.guessed.values())
    inherited = Counter(decisions.inherited[photo.label] for photo in pile.inherited)
    checked = [
        guess == label
        for name, guess in decisions.spot_checked.items()
        if (label := decisions.labels.get(name))
    ]
    return {
        "revision": revision,
        "isCurrent": is_current,
        "csv": ledger.file.path.name,
        "photos": len(pile),
        "described": session.described,
        "toDescribe": session.to_describe,
        "labelled": len(status.decided) - labelled[SKIPPED],
        "guessed": len(status.guessed),
        "skipped": labelled[SKIPPED],
        "suspects": len(session.suspects(status)),
        "offered": len(decisions.offered.keys() & session.rows.keys()),
        "spotCheck": {"checked": len(checked), "right": sum(checked)},
        "unreadable": len(pile.problems),
        "hasQuestions": bool(session.undecided(status)),
        "estimate": advice.estimate._asdict() if advice and advice.estimate and status.guessed else None,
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
        "lastStep": ledger.last_step(tab),
        "notice": ledger.notice,
        "trouble": ledger.trouble or session.failure or pile.trouble,
    }


def photo_list(session: Session, kind: str, label: str, row: int, start: int) -> Json:
    """One page of the list `kind`, from position `start`.

    `label` selects the class of "guessed" and "labelled", and `row` the photo of "like".
    """
    session.wait(_WAIT_SECONDS)
    status, notes = session.status(), {}
    decided, guessed = status
    rows: Iterable[int]
    if kind == "next":
        rows = notes = session.questions(PER_SCREEN)
    elif kind == "check":
        rows = [row for row in session.undecided(status) if row in guessed][:_SPOT_CHECKS]
    elif kind == "suspects":
        rows = session.suspects(status)
    elif kind == "offered":
        rows = sorted(session.rows[name] for name in session.ledger.decisions.offered if name in session.rows)
    elif kind == "like":
        rows = _most_like(session, row)
    elif kind == "unreadable":
        notes = dict(session.pile.problems)
        rows = sorted(notes)
    elif kind == "guessed":
        rows = sorted(
            (row for row in guessed if guessed[row].label == label), key=lambda row: -guessed[row].chance
        )
    else:
        rows = sorted(row for row in decided if decided[row] == (SKIPPED if kind == "skipped" else label))
    rows = list(rows)
    start = start if start < len(rows) else 0
    photos = cards(session, rows[start : start + _PHOTOS_PER_PAGE], notes)
    return {"photos": photos, "start": start, "total": len(rows), "pageSize": _PHOTOS_PER_PAGE}


def cards(session: Session, rows: Iterable[int], notes: Mapping[int, str] | None = None) -> list[Json]:
    """What the page shows of each photo. `notes` are the reasons for asking, or why a photo is unreadable."""
    decisions, names = session.ledger.decisions, session.pile.names
    guesses = session.advice.guesses if session.advice else {}
    return [
        {
            "id": row,
            "path": names[row],
            "label": decisions.labels.get(names[row]),
            "earlier": decisions.earlier_label(names[row]),
            "isOffered": names[row] in decisions.offered,
            "isVouched": names[row] in decisions.vouched,
            "guess": guesses[row].label if row in guesses else None,
            "chance": guesses[row].chance if row in guesses else None,
            "note": notes and notes.get(row),
        }
        for row in rows
    ]


def _most_like(session: Session, row: int) -> list[int]:
    """The photo itself, followed by the most similar others, ranked as `nbnn find` ranks them."""
    advice, pile = session.advice, session.pile
    if not advice or not (others := advice.nearest(row, advice.shuffled, _SHORTLIST)):
        return []
    query, *described = (each.described for each in pile.described([row, *others]))
    scores = dict(zip(others, likeness(query, described, pile.extractor.kinds), strict=True))
    return [row, *sorted(others, key=lambda other: -scores[other])]


def evidence(session: Session, row: int, label: str) -> Json:
    """The patches that speak for `label` and for its closest rival, with their matches in labelled photos."""
    pile = session.pile
    found = evidence_for(pile, session.advice, row, label) if session.advice else None
    if found is None:
        return {"sides": []}
    shown, width, height = found
    paths = [*pile.names, *(photo.path for photo in pile.inherited)]
    sides = [
        {
            "label": side,
            "pairs": [
                {
                    "own": pair.query._asdict(),
                    "match": pair.reference._asdict(),
                    "id": int(pair.source),
                    "path": paths[int(pair.source)],
                    "crop": pair.crop,
                }
                for pair in pairs
            ],
        }
        for side, pairs in shown.sides
    ]
    return {"width": width, "height": height, "heat": shown.heat, "sides": sides}

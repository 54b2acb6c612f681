"""Killing `nbnn label` while decisions stream in."""

import http.client
import signal
import threading

from tests.labelling.running import Labelling, Refused, labels_in
from tests.photos import CLASSES


def kill_while_labelling(folder, photos, kills, dice):
    """Check after each kill that the CSV has every confirmed decision. Returns how many there were."""
    names = [f"pile/{row:05}.png" for row in range(photos)]
    confirmed, count = {}, 0
    for _ in range(kills):
        page = Labelling(folder, "pile", "--preset", "fast", "--jobs", 1)
        threading.Timer(dice.uniform(0, 0.5), page.run.send, [signal.SIGKILL]).start()
        while True:
            row, label = dice.randrange(photos), dice.choice([*CLASSES, "", None])
            try:
                page.give(label, row, was=confirmed.get(names[row]))
            except Refused as refusal:
                raise AssertionError("the restart did not have the confirmed decisions") from refusal
            except (OSError, http.client.HTTPException):
                break
            confirmed, count = _with(confirmed, names[row], label), count + 1
        assert page.run.wait().code == -signal.SIGKILL
        # The decision that was under way may or may not have been written.
        on_disk = labels_in(page.csv) if page.csv.exists() else {}
        assert on_disk in (confirmed, _with(confirmed, names[row], label))
        confirmed = on_disk
    return count


def _with(labels, name, label):
    return {key: value for key, value in (labels | {name: label}).items() if value is not None}

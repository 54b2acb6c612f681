"""The real `nbnn label` in a process of its own, and a client that talks to it as the page does."""

import csv
import http.client
import json
import re
import signal
import time
from urllib.parse import urlencode, urlsplit

import numpy as np

from tests.faults.launcher import Run
from tests.photos import CLASSES, save, texture

_PATIENCE_SECONDS = 120


def write_pile(folder, count=36, size=(64, 48), seed=0):
    """A flat folder. Photo number n is `n.png`, has the row n, and is of the class `truth(n)`."""
    random = np.random.default_rng(seed)
    for number in range(count):
        save(folder / f"{number:05}.png", texture(truth(number), random, size))
    return folder


def truth(number):
    return CLASSES[number % len(CLASSES)]


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def labels_in(path, source="user"):
    return {row["path"]: row["label"] for row in rows_of(path) if row["source"] == source}


class Refused(Exception):
    """The arguments are the status and the text."""


class Labelling:
    def __init__(self, folder, *arguments, **conditions):
        self.csv = folder / "labels.csv"
        self.run = Run(folder, "label", *arguments, "--csv", "labels.csv", "--no-browser", **conditions)
        self.address = re.search(r"http://\S+", self.run.printed())[0]
        self.port, self.prefix = urlsplit(self.address).port, urlsplit(self.address).path

    def request(self, path, body=None, **headers):
        """The status and the bytes of the answer. The path is sent as it is."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=_PATIENCE_SECONDS)
        try:
            method, text = ("GET", None) if body is None else ("POST", json.dumps(body))
            connection.request(method, path, text, {"Content-Type": "application/json", **headers})
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def call(self, route, body=None, **query):
        status, text = self.request(f"{self.prefix}{route}?{urlencode(query)}", body)
        if status != 200:
            raise Refused(status, text.decode())
        return json.loads(text)

    def give(self, label, *rows, was=None, tab=""):
        """A label, which may be a new class, or "" to skip, or None to take a decision back."""
        photos = [{"id": row, "label": label, "was": was} for row in rows]
        return self.call("labels", {"photos": photos, "newClass": label or None}, tab=tab)

    def teach(self, count=6):
        for row in range(count):
            self.give(truth(row), row)
        return self.settled()

    def settled(self, patience=_PATIENCE_SECONDS):
        """The state, once every photo is described and the guesses follow from all labels."""
        deadline = time.monotonic() + patience
        while not ((state := self.call("state"))["isCurrent"] and state["described"] == state["toDescribe"]):
            assert time.monotonic() < deadline, state
            time.sleep(0.02)
        return state

    def interrupt(self):
        return self.run.send(signal.SIGINT).ends()

    def kill(self):
        self.run.send(signal.SIGKILL).wait()

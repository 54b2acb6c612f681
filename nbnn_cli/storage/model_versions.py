"""Putting a model file in place without losing what `update` has added to the one that is there.

`train` can be run again, but the photos of an update may be gone, so an updated model is kept as a copy
unless the new one continues it. If two commands update one model at once, a lock orders their writes,
and the second fails because the model has changed since it was read.
"""

from pathlib import Path
from typing import NamedTuple

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.runtime.atomic import locked
from nbnn_cli.runtime.output_record import Record
from nbnn_cli.runtime.outputs import keep_copy, publish
from nbnn_cli.storage.container import Reader, reason_to_keep
from nbnn_cli.storage.photos import read_photos

UPDATED_FROM = "model"
"""The role, among a header's inputs, of the model that an update started from."""

_LOCK_TIMEOUT_SECONDS = 30
"""How long to wait for another writer, which holds the lock only while it checks and renames."""


class ModelVersion(NamedTuple):
    """A model file as it was when a writer read it."""

    path: Path
    digest: str

    @classmethod
    def of(cls, reader: Reader) -> "ModelVersion":
        return cls(reader.path.resolve(), reader.digest)


def publish_model(temporary: Path, target: Path, read: ModelVersion | None) -> ModelVersion:
    """Make a finished model file the output `target`. `read` is the model that the writer started from."""
    with Reader(temporary) as new:
        written = ModelVersion(target.resolve(), new.stated_digest)
    try:
        with locked(target, _LOCK_TIMEOUT_SECONDS):
            reason = None
            if target.exists() and read and read.path == written.path:
                if _digest_of(target) not in (read.digest, written.digest):
                    raise _conflict_error(temporary, target)
            elif target.exists():
                reason = reason_to_keep(target, "model") or _updates_lost(target, temporary)
            publish(temporary, target, reason)
            Record(target.parent).stamp(target)
    except TimeoutError:
        raise _conflict_error(temporary, target) from None
    return written


def _digest_of(model: Path) -> str | None:
    try:
        with Reader(model) as reader:
            return reader.digest
    except NbnnError:
        return None


def _updates_lost(old: Path, new: Path) -> str | None:
    """Why to keep the model `old`, unless it was never updated, or `new` is an update with its photos."""
    with Reader(old) as before, Reader(new) as after:
        roles = set(before.header.inputs)
        # Before format version 3, `label --model` only added the digest of its labels to that of the photos.
        if before.digest == after.digest or not (UPDATED_FROM in roles or {"labels", "photos"} <= roles):
            return None
        had, has = ({(photo.digest, photo.label) for photo in read_photos(each)} for each in (before, after))
        return None if UPDATED_FROM in after.header.inputs and had <= has else "holds changes from an update"


def _conflict_error(temporary: Path, target: Path) -> NbnnError:
    return NbnnError(
        f"Another command changed {target} after this one had read it, so it was not replaced. Run this "
        "command again to make its change to the newer model. Its result so far is in "
        f"{keep_copy(temporary, target, 'new')}."
    )

"""Digests of content, by which files and jobs are recognised."""

import hashlib
import json
from pathlib import Path

DIGEST_LENGTH = 32


def digest_of(value: object) -> str:
    """The digest of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:DIGEST_LENGTH]


def file_digest(path: Path) -> str:
    """The digest of a file's bytes, or "" if it cannot be read: its reader will say why."""
    try:
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()[:DIGEST_LENGTH]
    except OSError:
        return ""
